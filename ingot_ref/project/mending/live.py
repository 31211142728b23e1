"""Asking live models, tools and people for the answers that a cassette lacks."""

import threading
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ingot_ref.document.ir import AgentIr, ModelRequirement
from ingot_ref.errors import Abandoned, ProviderError, ToolError, listing
from ingot_ref.formats.cassette import AnyRow, RowList, ToolExchange
from ingot_ref.formats.journal import JournalLine, line_for
from ingot_ref.hosts.manifest import load_keys, load_model_config
from ingot_ref.hosts.rows import row_of
from ingot_ref.hosts.scripted import DenyAllTools
from ingot_ref.hosts.spending import SpendingGuard, billed_for
from ingot_ref.interpreter.protocols import (
    Completion,
    CompletionRequest,
    Consultant,
    ModelProvider,
    Question,
    ToolHost,
    ToolInvocation,
)
from ingot_ref.io.jsonio import Json
from ingot_ref.project.live_hosts import HostChoices, model_provider, open_tools
from ingot_ref.project.mending.recordings import is_failure, writes
from ingot_ref.project.mending.run import Call, MendingJob, MendingRun
from ingot_ref.project.mending.writes import Consent, NotCalled, NotFetched, check_call
from ingot_ref.project.storage.journal import Journal
from ingot_ref.project.testing.rows import list_for
from ingot_ref.usage import NO_USAGE, Usage


class NeedsTheMainThread(Exception):
    """A worker thread needs a tool or a person. Only the main thread may ask, since all the
    cassettes share them.
    """


class Spending(msgspec.Struct):
    """The live calls that were made to mend one cassette."""

    calls: Counter[RowList] = msgspec.field(default_factory=Counter)
    """The number of calls of each kind."""
    usage: dict[str, Usage] = {}
    """The tokens that each model used."""


class Models:
    """A project's model providers, shared by all threads. They are set up at the first call."""

    def __init__(
        self, manifest: Path | None, choices: HostChoices, warn: Callable[[str], None]
    ) -> None:
        self.config, self._choices, self._warn = load_model_config(manifest), choices, warn
        self._provider: ModelProvider | None = None
        self._lock, self._is_abandoned = threading.Lock(), False

    def provider(self, ir: AgentIr) -> ModelProvider:
        with self._lock:
            if self._is_abandoned:
                raise Abandoned("the mend was interrupted")
            if self._provider is None:
                self._provider = model_provider(ir, self.config, self._choices, self._warn)
            return self._provider

    def abandon(self) -> None:
        """End every call that is under way, and refuse any more."""
        self._is_abandoned = True
        if abandon := getattr(self._provider, "abandon", None):
            abandon()


class LiveSettings(msgspec.Struct, frozen=True, kw_only=True):
    """What `mend --live` needs to make the calls for one cassette."""

    manifest: Path | None
    models: Models
    choices: HostChoices
    consent: Consent
    consultant: Callable[[], Consultant]
    """Returns a new consultant, which answers the questions of one run."""
    has_answers: bool
    """Whether the operator gave answers, which then replace those of an earlier mend."""
    refreshes: bool
    allow_unenforced_scopes: bool
    spending: Spending
    say: Callable[[str], None]
    on_call: Callable[[Call], None]
    """Called just before each live call."""


class Fetcher:
    """Makes the live calls of one run, and writes each answer to `journal` as it arrives."""

    name, streams = "mend", True

    def __init__(
        self,
        job: MendingJob,
        settings: LiveSettings,
        journal: Journal,
        interrupted: Collection[str],
        opened: ExitStack,
    ) -> None:
        self._job, self._settings, self._journal = job, settings, journal
        self._interrupted, self._opened = interrupted, opened
        self._options = replace(
            job.options,
            approvals=settings.consent.approver,
            consultant=settings.consultant(),
            memory=job.conditions.memory_for(job.ir),
            max_steps=job.conditions.max_steps,
            allow_unenforced_scopes=settings.allow_unenforced_scopes,
        )
        self._keys = load_keys(settings.manifest)
        self.guard = SpendingGuard(self, job.agents, self._options, self._model_for, settings.say)
        self._writes_noted = 0

    def __call__(self, played: MendingRun, call: Call) -> AnyRow:
        """Make the call and return its row. Raise `NotFetched` if it fails."""
        request = call.request
        self._keys.check_inputs(self._options.inputs)
        is_main_thread = threading.current_thread() is threading.main_thread()
        if not (isinstance(request, CompletionRequest) or is_main_thread):
            raise NeedsTheMainThread
        self._journal.prepare()
        if isinstance(request, ToolInvocation):
            self._prepare_tool_call(played, request)
        elif isinstance(request, CompletionRequest):
            self._settings.models.provider(self._job.ir)  # Without a key, no call is counted.
        self._settings.on_call(call)
        self._settings.spending.calls[list_for(request)] += 1
        try:
            outcome, why = self._ask(call), "its answer is not of the declared type"
        except (ProviderError, ToolError) as error:
            outcome, why = error, str(error)
        if bill := billed_for(request, outcome):
            (model, usage), spent = bill, self._settings.spending.usage
            spent[model] = spent.get(model, NO_USAGE) + usage
        if isinstance(request, Question):
            why = f"`{outcome}` is not among the choices {listing(request.choices)}"
        if row := row_of(request, outcome):
            self._journal.add(line_for(row, signature=call.signature))
        if row is None or (is_failure(row, played.types) and not _failed_before(played, call)):
            raise NotFetched(why)
        return row

    def complete(self, request: CompletionRequest, on_delta: Callable[[str], None]) -> Completion:
        return self._settings.models.provider(self._job.ir).complete(request, on_delta)

    def _model_for(self, requirement: ModelRequirement) -> str | None:
        provider = self._settings.models.provider(self._job.ir)
        name: str | None = getattr(provider, "model_for", lambda _: None)(requirement)
        return name

    def _ask(self, call: Call) -> Json:
        request = call.request
        if isinstance(request, CompletionRequest):
            return self.guard.complete(request, lambda piece: None)
        hosts = self._tools if isinstance(request, ToolInvocation) else DenyAllTools()
        tools, options = self._keys.guard(hosts, self._options, self._warn)
        if isinstance(request, ToolInvocation):
            return tools.call(request)
        assert isinstance(request, Question)
        return options.consultant.answer(request)

    def _prepare_tool_call(self, played: MendingRun, call: ToolInvocation) -> None:
        """Check that the tool may be called, and note in the journal any write it will make."""
        check_call(played, call, self._settings.consent, self._interrupted)
        if not self._tools.provides(call.tool.name):
            why = (
                "nothing serves it; add an `[[mcp.server]]` to ingot.toml, or pass --tools FILE.py"
            )
            raise NotCalled(call, why)
        # The next mend must know which writes came before this call's answer.
        for write, row, _ in played.replayed_writes[self._writes_noted :]:
            self._journal.add(line_for(row, signature=write.signature))
        self._writes_noted = len(played.replayed_writes)
        if writes(call.tool):
            self._journal.add(JournalLine(calling=call.tool.name))
            self._journal.prepare()  # It refuses the call if that line is not on disk.

    @cached_property
    def _tools(self) -> ToolHost:
        """The run's tool host. Its servers are started when this is first used."""
        tools = open_tools(
            self._job.ir,
            self._job.agents,
            manifest=self._settings.manifest,
            choices=self._settings.choices,
            options=self._options,
            keys=self._keys,
            say=self._settings.say,
            needs_all=False,
        )
        return self._opened.enter_context(tools)

    def _warn(self, warning: str) -> None:
        self._settings.say(f"warning: {warning}")


def _failed_before(played: MendingRun, call: Call) -> bool:
    """Return whether the same tool call failed in the old cassette. If so, it is not an outage."""
    if not isinstance(call.request, ToolInvocation):
        return False
    for old in played.recordings[0].rows_for(call.request):
        if isinstance(old.row, ToolExchange) and old.row.error is not None and not old.is_taken:
            old.is_taken = True  # One old failure stands for one new one.
            return True
    return False
