"""Answering a run from a cassette: by position, checked by digest, with no effect performed."""

from collections.abc import Callable, Mapping, Sequence
from typing import Generic, TypeVar

import msgspec

from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import ReplayMismatch, ToolError, Unreachable
from ingot_ref.formats.cassette import (
    INTERRUPTED,
    Cassette,
    Consultation,
    Interaction,
    ToolExchange,
)
from ingot_ref.formats.resumption import Resumption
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

TOOL_ERROR_PREFIX = "the tool failed: "
NO_ANSWER = "no-answer"
"""The `model` of a row that stands for a failed attempt."""

Row = TypeVar("Row", Interaction, ToolExchange, Consultation)


def failed_attempt(request: CompletionRequest) -> Completion | None:
    """What fails `request` on any runtime, or `None` if its type takes every answer.

    A row cannot hold an error. An ill-typed answer replays to the same events: a fallback absorbs
    it, and it costs no tokens.
    """
    candidates: list[Json] = [None, [], {}]
    misfits = [c for c in candidates if request.types.mismatch(c, request.response_type)]
    return Completion(misfits[0], model=NO_ANSWER) if misfits else None


class NoFittingRow(ReplayMismatch):
    """Row `index` of the list for `request` is of another request, or is `None`: there is none."""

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

    def next(self, request: Request) -> Row:
        if self.position >= len(self.rows):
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
        self.position += 1
        return self.rows[self.position - 1]

    def expect(self, request: Request, what: str, recorded: str, asked: str) -> None:
        if recorded != asked:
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
        models, tools, questions = resume.counts if resume else (0, 0, 0)
        why = cassette.unfinished
        self._models = _Tape("interaction", cassette.interactions, models, why)
        self._tools = _Tape("tool call", cassette.tool_calls, tools, why)
        self._questions = _Tape("consultation", cassette.consultations, questions, why)
        self._resume = resume

    def run(
        self,
        ir: AgentIr,
        *,
        agents: Mapping[str, AgentIr] | None = None,
        sink: EventSink | None = None,
        options: RunOptions | None = None,
    ) -> RunReport:
        """Run `ir` with every answer taken from the cassette."""
        options = msgspec.structs.replace(
            options or RunOptions(),
            consultant=self,
            resume=self._resume,
            allow_unenforced_scopes=True,  # A replay reaches nothing, so it keeps every reach.
        )
        return run(ir, agents=agents, provider=self, tools=self, sink=sink, options=options)

    def complete(self, request: CompletionRequest, on_delta: Callable[[str], None]) -> Completion:
        row = self._models.next(request)
        self._models.expect(request, "response type", row.response_type, request.response_type)
        self._models.expect(request, "digest", row.request_digest, request.digest())
        if row.model == NO_ANSWER and not row.usage.total:
            raise Unreachable("the cassette holds a failed attempt here")
        return Completion(row.value, row.usage, "replay" if row.model is None else row.model)

    def provides(self, tool: str) -> bool:
        return True

    def call(self, invocation: ToolInvocation) -> Json:
        row = self._tools.next(invocation)
        self._tools.expect(invocation, "tool", row.tool, invocation.tool.name)
        self._tools.expect(invocation, "digest", row.invocation_digest, invocation.digest())
        if (row.value is msgspec.UNSET) == (row.error is None):
            raise ReplayMismatch("its cassette row must have exactly one of `value` and `error`")
        if row.error is not None:
            raise ToolError(row.error.removeprefix(TOOL_ERROR_PREFIX))
        return row.value

    def answer(self, question: Question) -> str:
        row = self._questions.next(question)
        self._questions.expect(question, "digest", row.question_digest, question.digest())
        return row.answer

    def left_over(self) -> str | None:
        """The rows that were never played, in words, or `None` if there are none."""
        unplayed = [
            f"{len(tape.rows) - tape.position} of {len(tape.rows)} {tape.noun}(s)"
            for tape in (self._models, self._tools, self._questions)
            if tape.position < len(tape.rows)
        ]
        return f"left over in the cassette: {', '.join(unplayed)}" if unplayed else None
