"""Answering a run from a cassette. Rows are played in order, and each digest is checked."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar

import msgspec

from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import IngotError, ReplayMismatch, ToolError, Unreachable
from ingot_ref.formats.cassette import (
    CALL_NAMES,
    INTERRUPTED,
    AnyRow,
    Cassette,
    Consultation,
    Interaction,
    ToolExchange,
)
from ingot_ref.formats.resumption import Resumption
from ingot_ref.hosts.scripted import ScriptedApprovals
from ingot_ref.interpreter import RunOptions, RunReport, run
from ingot_ref.interpreter.protocols import (
    Completion,
    CompletionRequest,
    EventSink,
    Question,
    Request,
    ToolInvocation,
)
from ingot_ref.io.jsonio import Json
from ingot_ref.io.text import counted

TOOL_ERROR_PREFIX = "the tool failed: "
NO_ANSWER = "no-answer"
"""The `model` of a row that stands for a failed attempt."""

Row = TypeVar("Row", Interaction, ToolExchange, Consultation)


def failed_attempt(request: CompletionRequest) -> Completion | None:
    """Return a wrongly typed answer to `request`, or `None` if its type accepts every value.

    A row cannot hold a model's error, so this answer is recorded in its place. It replays to the
    same events on any runtime: a fallback absorbs it, and it costs no tokens.
    """
    candidates: list[Json] = [None, [], {}]
    ill_typed = [c for c in candidates if request.types.mismatch(c, request.response_type)]
    return Completion(ill_typed[0], model=NO_ANSWER) if ill_typed else None


class NoFittingRow(ReplayMismatch):
    """The cassette's next row was recorded for another request, or (`row` is `None`) it has no
    more.
    """

    def __init__(
        self,
        message: str,
        request: Request,
        index: int,
        row: Interaction | ToolExchange | Consultation | None,
    ) -> None:
        super().__init__(message)
        self.request, self.index, self.row = request, index, row


class _Tape(Generic[Row]):
    """One of a cassette's lists, and how far it has been played."""

    def __init__(
        self, noun: str, rows: Sequence[Row], position: int, unfinished: str | None
    ) -> None:
        self.noun, self.position, self._unfinished = noun, position, unfinished
        self.rows: Sequence[Row] = rows
        self.is_checked = True

    def next(self, request: Request) -> Row:
        if self.position >= len(self.rows):  # [cassettes.exhausted]
            advice = "record it again"
            if self._unfinished:
                advice = f"the recorded run got no further, because {self._unfinished}"
            raise NoFittingRow(
                f"the cassette holds {len(self.rows)} {self.noun}(s), and the run needs another; "
                f"{advice}",
                request,
                self.position,
                None,
            )
        self.position += 1  # [cassettes.in-order]
        return self.rows[self.position - 1]

    def expect(self, request: Request, what: str, recorded: str, asked: str) -> None:
        if recorded != asked and self.is_checked:
            advice = "If the agent or its inputs were meant to change, record it again"
            if self._unfinished == INTERRUPTED:  # Later elements of a fan-out may have theirs.
                advice = "The recorded run was interrupted, perhaps before it had this answer"
            raise NoFittingRow(
                f"{self.noun} {self.position - 1} of the cassette was recorded for a different "
                f"request: its {what} is `{recorded}`, and this run's is `{asked}`. {advice}",
                request,
                self.position - 1,
                self.rows[self.position - 1],
            )


class Replay:
    """A provider, a tool host and a consultant in one. It never decides a gate."""

    name = "replay"
    streams = False

    def __init__(self, cassette: Cassette, resume: Resumption | None = None) -> None:
        # [resumption.positions] [cassettes.independent]
        models, tools, questions = resume.counts if resume else (0, 0, 0)
        why = cassette.unfinished
        self._models = _Tape("interaction", cassette.interactions, models, why)
        self._tools = _Tape("tool call", cassette.tool_calls, tools, why)
        self._questions = _Tape("consultation", cassette.consultations, questions, why)
        self._resume = resume
        self.requests: list[Request] = []
        """All that the run has asked, in order."""

    def run(
        self,
        ir: AgentIr,
        *,
        agents: Mapping[str, AgentIr] | None = None,
        sink: EventSink | None = None,
        options: RunOptions | None = None,
        runner: Callable[..., RunReport] = run,
    ) -> RunReport:
        """Run `ir` with every answer taken from the cassette."""
        options = msgspec.structs.replace(
            options or RunOptions(),
            consultant=self,
            resume=self._resume,
            allow_unenforced_scopes=True,  # A replay calls no tool.
        )
        return runner(ir, agents=agents, provider=self, tools=self, sink=sink, options=options)

    def note(self, request: Request) -> None:
        """Remember a request. This is called before its row is looked up."""
        self.requests.append(request)

    def complete(self, request: CompletionRequest, on_delta: Callable[[str], None]) -> Completion:
        self.note(request)
        row = self._models.next(request)
        # [cassettes.row-labels]
        self._models.expect(request, "response type", row.response_type, request.response_type)
        # [digests.request]
        self._models.expect(request, "digest", row.request_digest, request.digest())
        if row.model == NO_ANSWER and not row.usage.total:
            raise Unreachable("the cassette holds a failed attempt here")
        # [cassettes.recorded-value] [cassettes.parsed-value]
        return Completion(row.value, row.usage, "replay" if row.model is None else row.model)

    def provides(self, tool: str) -> bool:
        return True

    def call(self, invocation: ToolInvocation) -> Json:
        self.note(invocation)
        row = self._tools.next(invocation)
        self._tools.expect(invocation, "tool", row.tool, invocation.tool.name)
        self._tools.expect(invocation, "digest", row.invocation_digest, invocation.digest())
        # [tools.empty-row] [tools.ambiguous-row]
        if (row.value is msgspec.UNSET) == (row.error is None):
            raise ReplayMismatch("its cassette row must have exactly one of `value` and `error`")
        if row.error is not None:  # [tools.recorded-error]
            raise ToolError(row.error.removeprefix(TOOL_ERROR_PREFIX))
        return row.value  # [tools.value-or-error] [tools.no-effect]

    def answer(self, question: Question) -> str:
        self.note(question)
        row = self._questions.next(question)
        # [digests.question]
        self._questions.expect(question, "digest", row.question_digest, question.digest())
        return row.answer

    def next_row(self, request: Request) -> AnyRow | None:
        """Return the row that `request` would be checked against, without playing it."""
        tape = self._tape_for(request)
        row: AnyRow | None = tape.rows[tape.position] if tape.position < len(tape.rows) else None
        return row

    def last_row(self, request: Request) -> AnyRow:
        """Return the row that `request` has just been given."""
        tape = self._tape_for(request)
        row: AnyRow = tape.rows[tape.position - 1]
        return row

    def _tape_for(self, request: Request) -> _Tape[Any]:
        if isinstance(request, CompletionRequest):
            return self._models
        return self._tools if isinstance(request, ToolInvocation) else self._questions

    def accept_any_request(self) -> None:
        """Stop checking that each row was recorded for the request that it answers."""
        for tape in (self._models, self._tools, self._questions):
            tape.is_checked = False

    def left_over(self) -> str | None:
        """Return a message that counts the unplayed rows, or `None` if there are none."""
        tapes: list[_Tape[Any]] = [self._models, self._tools, self._questions]
        unplayed = [
            f"{len(tape.rows) - tape.position} of {counted(len(tape.rows), name)}"
            for tape, name in zip(tapes, CALL_NAMES.values(), strict=True)
            if tape.position < len(tape.rows)
        ]
        return f"left over in the cassette: {', '.join(unplayed)}" if unplayed else None


class ReplayResult(msgspec.Struct, frozen=True):
    """How a replay went. It has either a `report` or an `error`."""

    report: RunReport | None
    error: IngotError | None
    requests: list[Request]
    left_over: str | None
    """A message that counts the unplayed rows. `None` if the run stopped at a checkpoint."""

    def report_or_raise(self) -> RunReport:
        if self.error:
            raise self.error
        assert self.report
        return self.report


def replay(
    ir: AgentIr,
    cassette: Cassette,
    options: RunOptions,
    *,
    agents: Mapping[str, AgentIr] | None = None,
    sink: EventSink | None = None,
    approves_gates: bool = False,
    checks_requests: bool = True,
    runner: Callable[..., RunReport] = run,
) -> ReplayResult:
    """Run `ir` on the answers in `cassette`. Every command replays through this function.

    A cassette holds no decisions, so `options.approvals` decides the gates unless `approves_gates`
    grants them all. Without `checks_requests`, a row need not have been recorded for its request.
    `runner` takes the place of `ingot_ref.run`, for a caller that wraps the hosts.
    """
    if approves_gates:
        options = msgspec.structs.replace(options, approvals=ScriptedApprovals(otherwise=True))
    answers = Replay(cassette, options.resume)
    if not checks_requests:
        answers.accept_any_request()
    try:
        report = answers.run(ir, agents=agents, sink=sink, options=options, runner=runner)
    except IngotError as error:
        return ReplayResult(None, error, answers.requests, answers.left_over())
    left_over = None if report.resumption else answers.left_over()
    return ReplayResult(report, None, answers.requests, left_over)
