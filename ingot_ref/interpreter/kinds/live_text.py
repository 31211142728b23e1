"""The text of an answer that is still arriving (Runtime 0.3 §2). It is no part of the stream."""

from typing import Self

from ingot_ref.interpreter.protocols import EventSink


class LiveText:
    """Shows pieces inside a `with` block, and then says whether they became a value."""

    def __init__(self, sink: EventSink, node: str) -> None:
        self._sink, self._node = sink, node
        self._has_shown = False

    def __enter__(self) -> Self:
        return self

    def show(self, text: str) -> None:
        self._has_shown = True
        self._sink.delta(self._node, text)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._has_shown:
            self._sink.settled(self._node, error is None)
