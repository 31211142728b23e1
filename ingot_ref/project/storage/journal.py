"""The journal, which saves each answer to disk as it arrives."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ingot_ref.errors import FormatError, NotRecorded, ProviderError, ToolError
from ingot_ref.formats.cassette import AnyRow, Cassette
from ingot_ref.formats.journal import SUFFIX, JournalLine, as_cassette, line_for
from ingot_ref.hosts.replay import NO_ANSWER
from ingot_ref.hosts.rows import row_of
from ingot_ref.hosts.wrapper import Wrapper
from ingot_ref.interpreter.protocols import (
    Consultant,
    ModelProvider,
    Request,
    ToolHost,
)
from ingot_ref.io import files
from ingot_ref.io.jsonio import Json

if sys.platform != "win32":
    import fcntl


class Journal:
    """A file beside `target` to which any thread can append. It is locked while it is open.

    If `notes` is given, the journal's path is noted in that folder, so that a later command can
    find it. `infix` follows the target's name, and tells the journals of `mend` from those of
    `run`.
    """

    def __init__(self, target: Path, notes: Path | None, infix: str = "") -> None:
        token = os.urandom(4).hex()
        self.path = target.with_name(f"{target.name}{infix}.{token}{SUFFIX}")
        self._target = target
        self._note = notes / token if notes else None
        self._lines: list[JournalLine] = []
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()
        self._is_closed = False
        self.fault: str | None = None

    def begin(self, start: Cassette) -> None:
        """Set what the recording holds before its first call. The file is created at that call."""
        self._start = start

    def prepare(self) -> None:
        """Create the file if need be. Raise `NotRecorded` if an answer could not be saved."""
        with self._lock:
            if self._file is None and self.fault is None and not self._is_closed:
                self._open()
        if self.fault:
            raise NotRecorded(f"it was not made, since it could not be recorded: {self.fault}")

    def add(self, line: JournalLine) -> None:
        with self._lock:
            self._lines.append(line)
            self._write(line)

    def cassette(self) -> Cassette:
        """Return every answer so far as a cassette, including any that could not be written."""
        with self._lock:
            return as_cassette(self._start, self._lines)

    @property
    def has_anything_to_keep(self) -> bool:
        """Whether the journal holds an answer, or a note that a tool was asked to write."""
        return count_answers(self.cassette()) > 0 or any(line.calling for line in self._lines)

    def close(self, *, is_needed: bool) -> None:
        """Close the file, and delete it unless it `is_needed` (no cassette has its answers)."""
        with self._lock:
            file, self._file, self._is_closed = self._file, None, True
        if file is None:
            return
        with file:
            if sys.platform == "win32":  # Windows cannot delete an open file.
                file.close()
            if is_needed:
                return
            for path in filter(None, (self.path, self._note)):
                with suppress(OSError):
                    path.unlink()

    def _open(self) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = files.create_private(self.path, self._target, buffering=0)
        except OSError as error:
            self.fault = f"{self.path.parent}: {error.strerror}"
            return
        if sys.platform != "win32":
            with suppress(OSError):
                fcntl.flock(self._file, fcntl.LOCK_EX)
        self._write(JournalLine(1, self._start))
        if self._note:
            with suppress(FormatError):
                files.write_atomically(self._note, os.fsencode(self.path))

    def _write(self, line: JournalLine) -> None:
        if self._file is None or self.fault:
            return
        try:
            data = memoryview(line.line())
            while data:
                data = data[self._file.write(data) :]
            os.fsync(self._file.fileno())
        except OSError as error:
            self.fault = f"{self.path.parent}: {error.strerror}"


def count_answers(cassette: Cassette) -> int:
    """Return the number of rows, without those that stand for a failed model call."""
    return sum(cassette.counts) - sum(row.model == NO_ANSWER for row in cassette.interactions)


@contextmanager
def lock_if_abandoned(path: Path) -> Iterator[bool]:
    """Yield whether the process that wrote this journal has ended.

    If so, hold the journal's lock.
    """
    if sys.platform == "win32":
        try:
            os.rename(path, path)  # Windows cannot rename an open file.
        except OSError:
            yield False
        else:
            yield True
        return
    with open(path, "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            yield False
        else:
            # An empty one may be about to be locked, and another command may have been quicker.
            yield path.exists() and path.stat().st_size > 0


class JournalledHosts(Wrapper):
    """A provider, a tool host and a consultant that put every answer in `journal`."""

    def __init__(
        self, provider: ModelProvider, tools: ToolHost, consultant: Consultant, journal: Journal
    ) -> None:
        super().__init__(provider, tools, consultant)
        self._journal = journal
        self.concurrent = getattr(provider, "concurrent", False)
        self.abandon = getattr(provider, "abandon", None)
        self.position: Callable[[], tuple[int, ...]] = tuple
        """Where the call that this thread is making belongs."""

    def serve(self, request: Request, forward: Callable[[], Json]) -> Json:
        self._journal.prepare()
        position = self.position()
        try:
            answer = forward()
        except (ProviderError, ToolError) as error:
            self._add(position, row_of(request, error))
            raise
        self._add(position, row_of(request, answer))
        return answer

    def _add(self, position: tuple[int, ...], row: AnyRow | None) -> None:
        if row:
            self._journal.add(line_for(row, position))
