"""Event sinks that collect, copy or write a run's events."""

from typing import IO

from ingot_ref.events import Event
from ingot_ref.interpreter.protocols import EventSink
from ingot_ref.io import jsonio


class CollectingSink(EventSink):
    """Keeps the events in a list."""

    def __init__(self) -> None:
        self.events: list[Event] = []

    def emit(self, event: Event) -> None:
        self.events.append(event)

    def jsonl(self) -> bytes:
        return jsonio.lines(self.events)


class TeeSink(EventSink):
    """Passes everything to each of several sinks, in order."""

    def __init__(self, *sinks: EventSink) -> None:
        self.sinks = sinks

    def emit(self, event: Event) -> None:
        for sink in self.sinks:
            sink.emit(event)

    def delta(self, node: str, text: str) -> None:
        for sink in self.sinks:
            sink.delta(node, text)

    def settled(self, node: str, kept: bool) -> None:
        for sink in self.sinks:
            sink.settled(node, kept)


class BufferedSink(EventSink):
    """Writes JSONL in batches, for a run that nobody is watching. Call `flush` at the end."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._batch: list[Event] = []

    def emit(self, event: Event) -> None:
        self._batch.append(event)
        if len(self._batch) > 500:
            self.flush()

    def flush(self) -> None:
        self._file.write(jsonio.lines(self._batch))
        self._file.flush()
        self._batch.clear()
