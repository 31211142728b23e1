"""Fetching the answers that a cassette lacks, from the hosts of `ingot-ref run`."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ingot_ref.document.ir import ModelRequirement
from ingot_ref.errors import HostError, ProviderError, ToolError, listing
from ingot_ref.events import ApprovalRequested
from ingot_ref.formats.cassette import AnyRow, ToolExchange
from ingot_ref.hosts.manifest import load_keys, load_model_config
from ingot_ref.hosts.rows import row_of
from ingot_ref.hosts.spending import SpendingGuard
from ingot_ref.interpreter import RunOptions
from ingot_ref.interpreter.protocols import (
    Approver,
    Completion,
    CompletionRequest,
    Consultant,
    ModelProvider,
    Question,
    Request,
    ToolHost,
    ToolInvocation,
)
from ingot_ref.io.jsonio import Json
from ingot_ref.project.live_hosts import HostChoices, model_provider, open_tools
from ingot_ref.project.mending.old_rows import shape_of
from ingot_ref.project.mending.run import MendingJob, MendingRun, Miss
from ingot_ref.project.storage.journal import Journal, JournalledHosts
from ingot_ref.project.testing.call_stack import Site
from ingot_ref.project.testing.rows import list_for


class NotFetched(HostError):
    """A call was not allowed, or failed. No fallback absorbs it, or an outage would be recorded."""


class LiveSettings(msgspec.Struct, frozen=True, kw_only=True):
    choices: HostChoices
    approver: Approver
    consultant: Consultant
    allow_unenforced_scopes: bool
    say: Callable[[str], None]
    on_call: Callable[[Miss], None]
    """Told of each call, just before it is made."""


def play_live(
    job: MendingJob,
    pinned: Mapping[Site, str],
    settings: LiveSettings,
    manifest: Path | None,
    journal: Journal,
) -> MendingRun:
    """Calls are made one at a time, and each answer is in `journal` before the run goes on."""
    options = replace(
        job.options,
        approvals=settings.approver,
        consultant=settings.consultant,
        allow_unenforced_scopes=settings.allow_unenforced_scopes,
    )
    with ExitStack() as opened:
        hosts = _HostsOnDemand(job, options, settings, manifest, opened)
        tools, guarded = hosts.keys.guard(hosts, options)
        journal.begin(job.empty())
        kept = JournalledHosts(hosts, tools, guarded.consultant, journal)
        guard = SpendingGuard(kept, job.agents, options, hosts.model_for, settings.say)
        played = MendingRun(job, pinned, _Fetcher(guard, kept, settings))
        played.streams = hosts.streams  # It sets the output ceiling.
        return played.play(guard)


class _HostsOnDemand:
    """A key is looked for at the first model call, and servers start at the first tool call."""

    name, streams = "mend", True

    def __init__(
        self,
        job: MendingJob,
        options: RunOptions,
        settings: LiveSettings,
        manifest: Path | None,
        opened: ExitStack,
    ) -> None:
        self._job, self._options, self._settings = job, options, settings
        self._manifest, self._opened = manifest, opened
        self.keys = load_keys(manifest)

    @cached_property
    def _provider(self) -> ModelProvider:
        config = load_model_config(self._manifest)
        return model_provider(self._job.ir, config, self._settings.choices)

    @cached_property
    def _tools(self) -> ToolHost:
        tools = open_tools(
            self._job.ir,
            self._job.agents,
            manifest=self._manifest,
            choices=self._settings.choices,
            options=self._options,
            keys=self.keys,
            say=self._settings.say,
            needs_all=False,
        )
        return self._opened.enter_context(tools)

    def model_for(self, requirement: ModelRequirement) -> str | None:
        name: str | None = getattr(self._provider, "model_for", lambda _: None)(requirement)
        return name

    def complete(self, request: CompletionRequest, on_delta: Callable[[str], None]) -> Completion:
        return self._provider.complete(request, on_delta)

    def provides(self, tool: str) -> bool:
        return self._tools.provides(tool)

    def call(self, invocation: ToolInvocation) -> Json:
        return self._tools.call(invocation)


class _Fetcher:
    def __init__(
        self, provider: ModelProvider, hosts: JournalledHosts, settings: LiveSettings
    ) -> None:
        self._provider, self._hosts, self._settings = provider, hosts, settings

    def __call__(self, played: MendingRun, request: Request) -> AnyRow:
        if isinstance(request, ToolInvocation):
            self._check(played, request)
        self._settings.on_call(played.misses[-1])
        row, why = self._fetch(request)
        if row is None or (played.is_failure(row) and not _failed_before(played, request)):
            raise NotFetched(why)
        return row

    def _fetch(self, request: Request) -> tuple[AnyRow | None, str]:
        """The row, and what is wrong if it is a failure."""
        why = "its answer is not of the declared type"
        if isinstance(request, Question):
            reply = self._hosts.answer(request)
            why = f"`{reply}` is not among the choices {listing(request.choices)}"
            return row_of(request, reply), why
        if isinstance(request, ToolInvocation):
            try:
                return row_of(request, self._hosts.call(request)), why
            except ToolError as error:
                return row_of(request, error), str(error)
        assert isinstance(request, CompletionRequest)
        try:
            return row_of(request, self._provider.complete(request, lambda piece: None)), why
        except ProviderError as error:
            return row_of(request, error), str(error)

    def _check(self, played: MendingRun, call: ToolInvocation) -> None:
        tool = call.tool
        gates = [gate for gate in played.open_gates if {*gate.effects} & {*tool.effects}]
        objection = "its gate was not approved"
        if repeated := _repeated_effects(played, call):
            objection = "the recording has called it already, and its effect would be repeated"
            reason = f"the recording has called `{tool.name}` already, and this calls it again"
            effects = {*repeated, *(effect for gate in gates for effect in gate.effects)}
            gates = [ApprovalRequested(call.node, tuple(sorted(effects)), reason)]
        if not all(self._settings.approver.approve(gate) is True for gate in gates):
            raise NotFetched(f"it was not called, since {objection}; --yes allows the call")
        if not self._hosts.provides(tool.name):
            raise NotFetched("no host provides it; serve it by `[[mcp.server]]` or --tools FILE.py")


def _repeated_effects(played: MendingRun, call: ToolInvocation) -> list[str]:
    """Those that a call to this tool has had once, and that must not happen twice unasked.

    A second message is a second message, whatever its text. A file that is written with other
    contents is new work, and the policy's to allow.
    """
    rows = (old.row for old in played.old_rows.rows)
    made = [row for row in rows if isinstance(row, ToolExchange) and row.tool == call.tool.name]
    if not made:
        return []
    effects = {"external_write"}
    if any(_has_the_arguments_of(call, row) for row in made):
        effects.add("filesystem_write")
    return [effect for effect in call.tool.effects if effect in effects]


def _has_the_arguments_of(call: ToolInvocation, row: ToolExchange) -> bool:
    tool = replace(call.tool, signature=replace(call.tool.signature, result=row.result_type))
    return replace(call, tool=tool).digest() == row.invocation_digest


def _failed_before(played: MendingRun, request: Request) -> bool:
    """Whether the cassette had a failure in this place, which a new one may then stand for."""
    return any(
        (old.rows, shape_of(old.row)) == (list_for(request), shape_of(request))
        and played.is_failure(old.row)
        for old in played.old_rows.unused
    )
