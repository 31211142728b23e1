"""The text of an answer that is still arriving (Runtime 0.3 §2). It is no part of the stream."""

import msgspec

from ingot_ref.interpreter.protocols import EventSink


class LiveText(msgspec.Struct):
    """Shows pieces, and then says whether they became a value."""

    sink: EventSink
    node: str
    has_shown: bool = False

    def show(self, text: str) -> None:
        self.has_shown = True
        self.sink.delta(self.node, text)  # [model.deltas]

    def settle(self, kept: bool) -> None:
        if self.has_shown:
            self.sink.settled(self.node, kept)
