"""Passes on a model's text while it arrives (Runtime 0.3 §2). This is separate from the events."""

import msgspec

from ingot_ref.interpreter.protocols import EventSink


class LiveText(msgspec.Struct):
    """Sends each piece of text to the sink, then tells the sink whether the answer was accepted."""

    sink: EventSink
    node: str
    has_shown: bool = False

    def show(self, text: str) -> None:
        self.has_shown = True
        self.sink.delta(self.node, text)  # [model.deltas]

    def settle(self, kept: bool) -> None:
        if self.has_shown:
            self.sink.settled(self.node, kept)
