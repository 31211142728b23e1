"""Writing down what models, tools and people answer, as a cassette that `Replay` can play."""

from collections.abc import Callable, Mapping

import msgspec

from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import (
    BilledPastBudget,
    FormatError,
    IngotError,
    ProviderError,
    RunError,
    ToolError,
)
from ingot_ref.events import Event
from ingot_ref.formats.cassette import (
    INTERRUPTED,
    Cassette,
    Consultation,
    Interaction,
    ToolExchange,
)
from ingot_ref.hosts.overlap import Overlap
from ingot_ref.hosts.redaction import Redactor
from ingot_ref.hosts.replay import failed_attempt
from ingot_ref.hosts.rows import consultation_row, interaction_row, tool_row
from ingot_ref.hosts.scripted import DenyAllTools, ScriptedProvider
from ingot_ref.hosts.sinks import TeeSink
from ingot_ref.interpreter import RunOptions, RunReport, run
from ingot_ref.interpreter.protocols import (
    Completion,
    CompletionRequest,
    Consultant,
    EventSink,
    ModelProvider,
    NullSink,
    Question,
    ToolHost,
    ToolInvocation,
)
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

NOT_THE_FIRST_HALF = (
    "a replay starts from the first row, so a resumed run can only be recorded onto the cassette "
    "of the run that stopped"
)


class RecordingProvider:
    """Passes requests to `provider`, and keeps each answer, of whatever type, in `rows`."""

    def __init__(self, provider: ModelProvider) -> None:
        self._provider = provider
        self.name, self.streams = provider.name, provider.streams
        self.rows: list[Interaction] = []
        self.lost: list[str] = []
        """Nodes whose failed attempt no row can stand for."""
        self.last_failure: ProviderError | None = None
        self._last_was_lost = False

    def complete(self, request: CompletionRequest, on_delta: Callable[[str], None]) -> Completion:
        try:
            answer = self._provider.complete(request, on_delta)
        except ProviderError as error:
            self.last_failure = error
            self._add_failure(request)
            raise
        self._add(request, answer)
        return answer

    def forget_last_failure(self) -> None:
        """A failure that ended the run needs no row: a replay ends there for want of one."""
        (self.lost if self._last_was_lost else self.rows).pop()

    def _add_failure(self, request: CompletionRequest) -> None:
        answer = failed_attempt(request)  # Leaving it out would shift every later row.
        self._last_was_lost = answer is None
        if answer:
            self._add(request, answer)
        else:
            self.lost.append(request.node)

    def _add(self, request: CompletionRequest, answer: Completion) -> None:
        self.rows.append(interaction_row(len(self.rows), request, answer))


class RecordingTools:
    """Passes calls to `tools`, and keeps each result or failure in `rows`."""

    def __init__(self, tools: ToolHost) -> None:
        self._tools = tools
        self.rows: list[ToolExchange] = []

    def provides(self, tool: str) -> bool:
        return self._tools.provides(tool)

    def call(self, invocation: ToolInvocation) -> Json:
        try:
            value = self._tools.call(invocation)
        except ToolError as error:
            self.rows.append(tool_row(len(self.rows), invocation, error))
            raise
        self.rows.append(tool_row(len(self.rows), invocation, value))
        return value


class RecordingConsultant:
    """Passes questions to `consultant`, and keeps each answer in `rows`."""

    def __init__(self, consultant: Consultant) -> None:
        self._consultant = consultant
        self.rows: list[Consultation] = []

    def answer(self, question: Question) -> str:
        answer = self._consultant.answer(question)
        self.rows.append(consultation_row(len(self.rows), question, answer))
        return answer


class Recorder(EventSink):
    """One run, recorded. `cassette()` holds all that it was told, however it ended."""

    def __init__(
        self,
        ir: AgentIr,
        *,
        provider: ModelProvider | None = None,
        tools: ToolHost | None = None,
        options: RunOptions | None = None,
        first_half: Cassette | None = None,
        max_concurrency: int = 1,
    ) -> None:
        """A resumed run continues `first_half`, the cassette of the run that stopped."""
        self._keys = Redactor()
        tools, options = self._keys.guard(tools or DenyAllTools(), options or RunOptions())
        provider = provider or ScriptedProvider()
        self._overlap = None
        if max_concurrency > 1:
            provider = tools = overlap = Overlap(provider, tools, max_concurrency)
            options = msgspec.structs.replace(options, fan_out=overlap.fan_out)
            self._overlap = overlap
        self._ir = ir
        self.provider = RecordingProvider(provider)
        self.tools = RecordingTools(tools)
        self.consultant = RecordingConsultant(options.consultant)
        self._options = msgspec.structs.replace(options, consultant=self.consultant)
        self._unfinished: str | None = None
        self.has_started = False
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

    def run(
        self, *, agents: Mapping[str, AgentIr] | None = None, sink: EventSink | None = None
    ) -> RunReport:
        try:
            return run(
                self._ir,
                agents=agents,
                provider=self.provider,
                tools=self.tools,
                sink=TeeSink(self, sink or NullSink()),
                options=self._options,
            )
        except RunError as error:
            cause = error.root_cause
            if cause is self.provider.last_failure:
                self.provider.forget_last_failure()
            if cause is self.provider.last_failure or _leaves_no_row(cause):
                self._unfinished = self._keys.message(f"it failed {error}")
            raise
        except KeyboardInterrupt:
            self._unfinished = INTERRUPTED
            self._add_answers_ahead()
            raise

    def _add_answers_ahead(self) -> None:
        answers, results = self.provider.rows, self.tools.rows
        for outcome in self._overlap.unused if self._overlap else ():
            request, result = outcome.request, outcome.result
            if isinstance(request, CompletionRequest) and isinstance(result, Completion):
                answers.append(interaction_row(len(answers), request, result))
            elif isinstance(request, ToolInvocation) and not isinstance(result, Exception):
                results.append(tool_row(len(results), request, result))

    def cassette(self) -> Cassette:
        inputs = (self._options.resume or self._options).inputs
        lost = (f"no row can hold its failed call at `{node}`" for node in self.provider.lost)
        return Cassette(
            cassette_version="0.3",
            agent=self._ir.agent,
            inputs={name: jsonio.from_python(value) for name, value in inputs.items()},
            interactions=list(self.provider.rows),
            tool_calls=list(self.tools.rows),
            consultations=list(self.consultant.rows),
            unfinished=self._unfinished or next(lost, None),
        )


def _leaves_no_row(cause: IngotError) -> bool:
    """Whether a replay may go on past this failure, and so run out of rows."""
    return cause.is_operator_error or isinstance(cause, BilledPastBudget)
