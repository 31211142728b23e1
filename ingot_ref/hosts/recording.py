"""Recording what models, tools and people answer, as a cassette that `Replay` can play."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import (
    BilledPastBudget,
    FormatError,
    HostError,
    IngotError,
    ProviderError,
    RunError,
    ToolError,
)
from ingot_ref.events import ApprovalDecided, ApprovalRequested, Event
from ingot_ref.formats.cassette import (
    INTERRUPTED,
    Cassette,
)
from ingot_ref.hosts.overlap import Overlap
from ingot_ref.hosts.redaction import Redactor
from ingot_ref.hosts.rows import row_of
from ingot_ref.hosts.scripted import DenyAllTools, ScriptedProvider
from ingot_ref.hosts.sinks import TeeSink
from ingot_ref.hosts.step_cap import step_cap
from ingot_ref.hosts.wrapper import Wrapper
from ingot_ref.interpreter import RunOptions, RunReport, run
from ingot_ref.interpreter.protocols import (
    Consultant,
    EventSink,
    ModelProvider,
    NullSink,
    Request,
    ToolHost,
    ToolInvocation,
)
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

NOT_THE_FIRST_HALF = (
    "a replay starts from the first row, so a resumed run can only be recorded onto the cassette "
    "of the run that stopped"
)


class _Recording(Wrapper):
    """Keeps a row for each answer, and for each failure that a fallback may absorb."""

    def __init__(self, **hosts: Any) -> None:
        super().__init__(**hosts)
        self.rows: list[Any] = []
        self.lost: list[str] = []
        """Nodes whose failed attempt no row can stand for."""
        self.last_failure: HostError | None = None
        self._last_was_lost = False

    def serve(self, request: Request, forward: Callable[[], Json]) -> Json:
        try:
            answer = forward()
        except (ProviderError, ToolError) as error:
            self.last_failure = error
            # [cassettes.recorded-failures]
            self.add(request, error)  # Leaving it out would shift every later row.
            raise
        self.add(request, answer)
        return answer

    def add(self, request: Request, outcome: Json) -> None:
        row = row_of(request, outcome, len(self.rows))
        self._last_was_lost = row is None
        if row:
            self.rows.append(row)
        else:
            self.lost.append(request.node)

    def forget_last_failure(self) -> None:
        """Drop the row of the failure that ended the run. A replay ends there by running out of
        rows.
        """
        (self.lost if self._last_was_lost else self.rows).pop()


class RecordingProvider(_Recording):
    """Passes requests to `provider`, and keeps each answer in `rows`."""

    def __init__(self, provider: ModelProvider) -> None:
        super().__init__(provider=provider)


class RecordingTools(_Recording):
    """Passes calls to `tools`, and keeps each result or failure in `rows`."""

    def __init__(self, tools: ToolHost) -> None:
        super().__init__(tools=tools)


class RecordingConsultant(_Recording):
    """Passes questions to `consultant`, and keeps each answer in `rows`."""

    def __init__(self, consultant: Consultant) -> None:
        super().__init__(consultant=consultant)


class Recorder(EventSink):
    """Runs an agent and records it. `cassette()` returns every answer, however the run ended."""

    def __init__(
        self,
        ir: AgentIr,
        *,
        provider: ModelProvider | None = None,
        tools: ToolHost | None = None,
        options: RunOptions | None = None,
        first_half: Cassette | None = None,
        max_concurrency: int = 1,
        redacts: bool = True,
    ) -> None:
        """A resumed run continues `first_half`, the cassette of the run that stopped.

        Set `redacts` to false if the hosts replay a cassette, whose values must stay as they are.
        """
        self._keys = Redactor()
        tools, options = tools or DenyAllTools(), options or RunOptions()
        if redacts:
            tools, options = self._keys.guard(tools, options)
        provider = provider or ScriptedProvider()
        self._overlap = None
        if max_concurrency > 1:
            provider = tools = overlap = Overlap(provider, tools, max_concurrency)
            options = msgspec.structs.replace(options, hooks=overlap.hooks)
            self._overlap = overlap
        self.ir = ir
        # [cassettes.element-order] [cassettes.same-as-live]
        self.provider = RecordingProvider(provider)
        self.tools = RecordingTools(tools)
        self.consultant = RecordingConsultant(options.consultant)
        self.options = msgspec.structs.replace(options, consultant=self.consultant)
        self._unfinished: str | None = None
        self.has_started = False
        self.denied_gate: ApprovalRequested | None = None
        """The gate that ended the run, if one did. A cassette cannot hold that."""
        if resume := options.resume:
            if first_half:
                self.provider.rows += first_half.interactions
                self.tools.rows += first_half.tool_calls
                self.consultant.rows += first_half.consultations
            same_run = first_half is None or (
                first_half.agent == resume.agent and jsonio.equal(first_half.inputs, resume.inputs)
            )
            if self.cassette().counts != resume.counts or not same_run:
                raise FormatError(NOT_THE_FIRST_HALF)

    def emit(self, event: Event) -> None:
        self.has_started = True
        if type(event) is ApprovalRequested:
            self._last_gate = event
        elif type(event) is ApprovalDecided and not event.allowed:
            self.denied_gate = self._last_gate

    def run(
        self, *, agents: Mapping[str, AgentIr] | None = None, sink: EventSink | None = None
    ) -> RunReport:
        cap = step_cap(self.ir, agents, self.provider, self.options)
        if self._overlap:
            self._overlap.ledger = cap
        try:
            return run(
                self.ir,
                agents=agents,
                provider=self.provider,
                tools=self.tools,
                sink=TeeSink(self, sink or NullSink(), cap or NullSink()),
                options=self.options,
            )
        except RunError as error:
            cause = error.root_cause
            if cause is self.provider.last_failure:
                self.provider.forget_last_failure()
            if cause is self.provider.last_failure or _leaves_no_row(cause):
                self._unfinished = self._keys.message(f"it failed {error}")
            raise
        except KeyboardInterrupt:  # [resumption.interrupted]
            self._unfinished = INTERRUPTED
            self._add_answers_ahead()
            raise

    def _add_answers_ahead(self) -> None:
        """Record the answers that a fan-out fetched early and the interrupted run never used."""
        if self._overlap is None:
            return
        for outcome in self._overlap.unused:
            if not isinstance(outcome.result, Exception):
                is_a_tool = isinstance(outcome.request, ToolInvocation)
                (self.tools if is_a_tool else self.provider).add(outcome.request, outcome.result)

    def cassette(self) -> Cassette:
        inputs = (self.options.resume or self.options).inputs
        lost = (f"no row can hold its failed call at `{node}`" for node in self.provider.lost)
        return Cassette(  # [cassettes.recording]
            cassette_version="0.3",
            agent=self.ir.agent,
            inputs={name: jsonio.from_python(value) for name, value in inputs.items()},
            interactions=list(self.provider.rows),
            tool_calls=list(self.tools.rows),
            consultations=list(self.consultant.rows),
            unfinished=self._unfinished or next(lost, None),
        )


def _leaves_no_row(cause: IngotError) -> bool:
    """Return whether the cassette has no row for this failure, so that a replay would not repeat
    it.
    """
    return cause.is_operator_error or isinstance(cause, BilledPastBudget)
