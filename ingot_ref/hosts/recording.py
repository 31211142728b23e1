"""Writing down what models, tools and people answer, as a cassette that `Replay` can play."""

from collections.abc import Callable, Mapping

import msgspec

from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import CallFailed, FormatError, ProviderError, ToolError
from ingot_ref.formats.cassette import Cassette, Consultation, Interaction, ToolExchange
from ingot_ref.hosts.redaction import Redactor
from ingot_ref.hosts.replay import TOOL_ERROR_PREFIX, failed_attempt
from ingot_ref.hosts.scripted import DenyAllTools, ScriptedProvider
from ingot_ref.interpreter import RunOptions, RunReport, run
from ingot_ref.interpreter.protocols import (
    Completion,
    CompletionRequest,
    Consultant,
    EventSink,
    ModelProvider,
    Question,
    ToolHost,
    ToolInvocation,
)
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json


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
        asked = len(self.rows), request.node, request.digest(), request.response_type
        self.rows.append(Interaction(*asked, answer.value, answer.usage, answer.model))


class RecordingTools:
    """Passes calls to `tools`, and keeps each result or failure in `rows`."""

    def __init__(self, tools: ToolHost) -> None:
        self._tools = tools
        self.rows: list[ToolExchange] = []

    def provides(self, tool: str) -> bool:
        return self._tools.provides(tool)

    def call(self, invocation: ToolInvocation) -> Json:
        tool = invocation.tool
        row = ToolExchange(
            len(self.rows), invocation.node, tool.name, invocation.digest(), tool.signature.result
        )
        try:
            value = self._tools.call(invocation)
        except ToolError as error:
            self.rows.append(msgspec.structs.replace(row, error=f"{TOOL_ERROR_PREFIX}{error}"))
            raise
        self.rows.append(msgspec.structs.replace(row, value=value))
        return value


class RecordingConsultant:
    """Passes questions to `consultant`, and keeps each answer in `rows`."""

    def __init__(self, consultant: Consultant) -> None:
        self._consultant = consultant
        self.rows: list[Consultation] = []

    def answer(self, question: Question) -> str:
        answer = self._consultant.answer(question)
        self.rows.append(
            Consultation(
                index=len(self.rows),
                node=question.node,
                question_digest=question.digest(),
                question=question.text,
                choices=question.choices,
                answer=answer,
            )
        )
        return answer


class Recorder:
    """One run, recorded. `cassette()` holds all that it was told, however it ended."""

    def __init__(
        self,
        ir: AgentIr,
        *,
        provider: ModelProvider | None = None,
        tools: ToolHost | None = None,
        options: RunOptions | None = None,
        first_half: Cassette | None = None,
    ) -> None:
        """A resumed run continues `first_half`, the cassette of the run that stopped."""
        tools, options = Redactor().guard(tools or DenyAllTools(), options or RunOptions())
        self._ir = ir
        self.provider = RecordingProvider(provider or ScriptedProvider())
        self.tools = RecordingTools(tools)
        self.consultant = RecordingConsultant(options.consultant)
        self._options = msgspec.structs.replace(options, consultant=self.consultant)
        if resume := options.resume:
            played = resume.model_calls, resume.tool_calls, resume.consultations
            if first_half:
                self.provider.rows += first_half.interactions[: resume.model_calls]
                self.tools.rows += first_half.tool_calls[: resume.tool_calls]
                self.consultant.rows += first_half.consultations[: resume.consultations]
            same_run = first_half is None or (
                first_half.agent == resume.agent and jsonio.equal(first_half.inputs, resume.inputs)
            )
            if self.counts != played or not same_run:
                raise FormatError(
                    "a replay starts from the first row, so a resumed run can only be recorded "
                    "onto the cassette of the run that stopped"
                )

    @property
    def counts(self) -> tuple[int, int, int]:
        """How many model calls, tool calls and consultations it holds."""
        return len(self.provider.rows), len(self.tools.rows), len(self.consultant.rows)

    def run(
        self, *, agents: Mapping[str, AgentIr] | None = None, sink: EventSink | None = None
    ) -> RunReport:
        try:
            return run(
                self._ir,
                agents=agents,
                provider=self.provider,
                tools=self.tools,
                sink=sink,
                options=self._options,
            )
        except CallFailed as error:
            if error.root_cause is self.provider.last_failure:
                self.provider.forget_last_failure()
            raise

    def cassette(self) -> Cassette:
        inputs = (self._options.resume or self._options).inputs
        return Cassette(
            cassette_version="0.3",
            agent=self._ir.agent,
            inputs={name: jsonio.from_python(value) for name, value in inputs.items()},
            interactions=list(self.provider.rows),
            tool_calls=list(self.tools.rows),
            consultations=list(self.consultant.rows),
        )
