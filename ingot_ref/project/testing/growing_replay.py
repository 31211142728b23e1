"""A replay whose rows are chosen one at a time, as the run asks for them."""

from typing import Any

from msgspec.structs import replace

from ingot_ref.events import Event
from ingot_ref.formats.cassette import AnyRow, Cassette, lists_of
from ingot_ref.hosts.replay import Replay
from ingot_ref.interpreter.protocols import (
    EventSink,
    Request,
)
from ingot_ref.project.call_stack import CallStack
from ingot_ref.project.testing.rows import list_for


class GrowingReplay(Replay, EventSink):
    """Appends the row from `row_for` to `cassette`, and then plays it.

    Pass it as an event sink of the run too, so that it knows where the run is.
    """

    def __init__(self, cassette: Cassette) -> None:
        super().__init__(cassette)
        self.cassette, self._where = cassette, CallStack()

    def row_for(self, request: Request) -> AnyRow | None:
        """Return the row that answers `request`, or `None` to end the replay there."""
        raise NotImplementedError

    def emit(self, event: Event) -> None:
        self._where.emit(event)

    def note(self, request: Request) -> None:
        super().note(request)
        if row := self.row_for(request):
            rows: Any = lists_of(self.cassette)[list_for(request)]
            rows.append(replace(row, index=len(rows)))
