"""A replay of a cassette that is written as the run goes."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from ingot_ref.events import Event
from ingot_ref.formats.cassette import AnyRow, Cassette
from ingot_ref.hosts.replay import Replay
from ingot_ref.interpreter.protocols import (
    Completion,
    CompletionRequest,
    EventSink,
    Question,
    Request,
    ToolInvocation,
)
from ingot_ref.io.jsonio import Json
from ingot_ref.project.testing.call_stack import CallStack


class GrowingReplay(Replay, EventSink):
    """Adds each row to `cassette` just before it plays it. It must be a sink of its own run."""

    def __init__(self, cassette: Cassette) -> None:
        super().__init__(cassette)
        self.cassette, self._where = cassette, CallStack()

    def row_for(self, request: Request) -> AnyRow | None:
        """With `None`, the replay runs out of rows here."""
        raise NotImplementedError

    def emit(self, event: Event) -> None:
        self._where.emit(event)

    def complete(self, request: CompletionRequest, on_delta: Callable[[str], None]) -> Completion:
        self._add(self.cassette.interactions, request)
        return super().complete(request, on_delta)

    def call(self, invocation: ToolInvocation) -> Json:
        self._add(self.cassette.tool_calls, invocation)
        return super().call(invocation)

    def answer(self, question: Question) -> str:
        self._add(self.cassette.consultations, question)
        return super().answer(question)

    def _add(self, rows: list[Any], request: Request) -> None:
        if row := self.row_for(request):
            rows.append(replace(row, index=len(rows)))
