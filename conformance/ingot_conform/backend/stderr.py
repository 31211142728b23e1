"""Reading a backend's stderr as it comes, in bounded memory however much there is."""

import re
from collections.abc import Collection, Sequence
from typing import IO

from ingot_conform.suite import streams
from ingot_ref.errors import FormatError
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Structure

OUTPUT_BYTES = 128 * 2**20
EVENT_BYTES = 4 * 2**20
"""How much output, and how many bytes of events, a backend may write beyond twice the golden."""

_TEXT_BYTES = 4096
_FINAL_TEXT_BYTES = 2**18
_OBJECT_LINE = re.compile(rb"^(" + streams.OPENS_AN_OBJECT + rb".*)\n", re.MULTILINE)
_NOTE = re.compile(rb'\s*\{\s*"(delta|settled|features|unsupported|hashed|done)"')


class Hashed(Structure, frozen=True):
    node: str
    parts: list[str]


class Note(Structure, frozen=True):
    """A JSON line on stderr that is meant for the runner, and is not an event."""

    features: list[str] | None = None
    unsupported: str | None = None
    hashed: Hashed | None = None
    done: int | None = None


class StderrReader:
    """What a backend wrote to stderr: its events, its notes, and the ends of any other text.

    `golden` is the expected events, and `names` the words of which a failure must hold one. `copy`
    gets every byte. `usual_lines` are left out of the text. An ordinary event is any but
    `runFailed`.
    """

    def __init__(
        self,
        golden: Sequence[bytes],
        names: Sequence[str],
        copy: IO[bytes] | None = None,
        usual_lines: Collection[bytes] = (),
    ) -> None:
        self.events: list[bytes] = []
        self.notes: list[Note] = []
        self.done: int | None = None
        """A worker's exit code for this request."""
        self.named = False
        """Whether a plain line after the last ordinary event holds one of `names`."""
        self.final_text = b""
        """The end of the plain text after the last event."""
        self.failure_text = b""
        """The end of the plain text after the last ordinary event."""
        self.overflow: str | None = None
        """What the backend has written too much of, if anything."""
        self.plain_lines: set[bytes] = set()
        """The first plain lines, without their digits, in the form that `usual_lines` takes."""
        self._usual_lines = usual_lines
        self._known = set(golden)
        self._names = [name.lower().encode() for name in names]
        self._copy = copy
        self._allowance = 2 * sum(map(len, golden))
        self._received = self._event_bytes = self._note_bytes = 0
        self._unfinished = bytearray()
        self._head = self._tail = b""

    @property
    def text(self) -> bytes:
        return self._head + (b"\n...\n" if len(self._tail) == _TEXT_BYTES else b"") + self._tail

    def feed(self, chunk: bytes) -> None:
        if self._copy:
            self._copy.write(chunk)
        self._received += len(chunk)
        if self._received > OUTPUT_BYTES + self._allowance:
            self.overflow = f"more than {OUTPUT_BYTES >> 20} MiB to stderr"
        whole, newline, rest = chunk.rpartition(b"\n")
        if newline:
            self._read(b"".join((self._unfinished, whole, newline)))
            self._unfinished.clear()
        self._unfinished += rest
        if len(self._unfinished) > EVENT_BYTES + self._allowance:
            self.end_line()
            self._unfinished += b"..."  # What follows is not the start of a line.

    def replace(self, old: bytes, new: bytes) -> None:
        """Replace `old` with `new` in the events and the text."""
        self.events[:] = [line.replace(old, new) for line in self.events]
        self._head, self._tail = self._head.replace(old, new), self._tail.replace(old, new)
        self.failure_text = self.failure_text.replace(old, new)

    def end_line(self) -> None:
        if self._unfinished:
            self._read(bytes(self._unfinished) + b"\n")
            self._unfinished.clear()

    def _read(self, lines: bytes) -> None:
        pieces = _OBJECT_LINE.split(lines) if b"{" in lines else [lines]
        last_ordinary = last_event = 0
        for index in range(1, len(pieces), 2):
            line = pieces[index]
            if line in self._known or streams.is_event(line):
                self.events.append(line)
                self._event_bytes += len(line)
                last_event, self.final_text = index, b""
                if b'"runFailed"' not in line:  # The run went on, so what came before was a log.
                    last_ordinary, self.named, self.failure_text = index, False, b""
            elif not self._take_note(line):
                pieces[index] += b"\n"
                continue
            pieces[index] = b""
        pieces = [self._without_usual_lines(piece) if piece else piece for piece in pieces]
        if self._event_bytes > EVENT_BYTES + self._allowance:
            self.overflow = "far more events than the case has"
        if self._names and not self.named:
            words = b"".join(pieces[last_ordinary:]).lower()
            self.named = any(name in words for name in self._names)
        if text := b"".join(pieces):
            self._take_text(text)
            self.final_text = b"".join([self.final_text, *pieces[last_event:]])[-_FINAL_TEXT_BYTES:]
            since = b"".join([self.failure_text, *pieces[last_ordinary:]])
            self.failure_text = since[-_FINAL_TEXT_BYTES:]

    def _without_usual_lines(self, text: bytes) -> bytes:
        """Return `text` less the lines that the backend prints whatever it is asked."""
        is_collecting = self._received < _FINAL_TEXT_BYTES
        if not (is_collecting or self._usual_lines):
            return text
        # Times and the numbers of our folders differ from one request to the next.
        keys = text.translate(None, b"0123456789").split(b"\n")
        if is_collecting:
            self.plain_lines.update(filter(bytes.strip, keys))
        lines = zip(text.split(b"\n"), keys, strict=True)
        return b"\n".join(line for line, key in lines if key not in self._usual_lines)

    def _take_note(self, line: bytes) -> bool:
        match = _NOTE.match(line)
        if match is None:
            return False
        if match[1] in (b"delta", b"settled"):
            return True
        try:
            note = jsonio.decode(line, Note)
        except FormatError:
            return False  # A log line that happens to start with the same key.
        self._note_bytes += len(line)
        if note.done is not None:
            self.done = note.done
        elif self._note_bytes <= EVENT_BYTES:
            self.notes.append(note)
        return True

    def _take_text(self, text: bytes) -> None:
        room = _TEXT_BYTES - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:][-_TEXT_BYTES:])[-_TEXT_BYTES:]
