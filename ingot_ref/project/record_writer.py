"""Writing a run's record as the run goes."""

import os
import time
from contextlib import suppress
from typing import IO, Self

from ingot_ref.errors import RunError
from ingot_ref.events import Event, RunStarted
from ingot_ref.formats.run_record import FinishedLine, StartedLine
from ingot_ref.interpreter import RunReport
from ingot_ref.interpreter.protocols import EventSink
from ingot_ref.io import files, jsonio


class RecordWriter(EventSink):
    """Writes one run to a new record in `folder`, a line at a time. Use it in a `with` block.

    The file is made at the first event. A `RunError` that leaves the block ends the record as
    failed, and `finish` ends it as finished. Anything else leaves it unfinished. A record that
    cannot be written never fails the run: `fault` says why.
    """

    def __init__(self, folder: files.PathLike) -> None:
        self._folder, self._place = folder, os.path.abspath(folder)  # A tool may change folder.
        self._file: IO[bytes] | None = None
        self._started = 0
        self.id: str | None = None
        self.path: str | None = None
        self.fault: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, RunError):
            self._end(FinishedLine(False, self._started, int(time.time()), reason=str(error)))
        self._close()

    def emit(self, event: Event) -> None:
        if self.id is None and self.fault is None and isinstance(event, RunStarted):
            self._begin(event)
        self._write(jsonio.lines((event,)))

    def finish(self, report: RunReport) -> None:
        totals = report.steps, report.usage, report.spend.cost
        self._end(FinishedLine(True, self._started, int(time.time()), *totals))

    def _begin(self, event: RunStarted) -> None:
        try:
            os.makedirs(self._place, exist_ok=True)
            run_id = self._create()
        except OSError as error:
            self.fault = f"{self._folder}: {error.strerror}"
        else:
            opening = StartedLine(1, run_id, event.agent, event.provider, False, self._started)
            self._write(opening.line())

    def _create(self) -> str:
        """Create the record's file and return its id.

        The id is the time at a fixed width, so ids sort alike as numbers and as file names.
        """
        now = time.time_ns() // 1000
        while True:
            self._started, microseconds = divmod(now, 10**6)
            run_id = f"{self._started:010}-{microseconds:06}"
            name = f"{run_id}.jsonl"
            try:
                self._file = open(os.path.join(self._place, name), "xb")  # noqa: SIM115
            except FileExistsError:
                now += 1
            else:
                self.id, self.path = run_id, os.path.join(self._folder, name)
                return run_id

    def _end(self, line: FinishedLine) -> None:
        if self._file is not None:
            self._write(line.line())
        self._close()

    def _write(self, line: bytes) -> None:
        if self._file is None:
            return
        try:
            self._file.write(line)
            self._file.flush()
        except OSError as error:
            self.fault = f"{self.path}: {error.strerror}"
            self._close()  # Later lines would make a record with a gap look complete.

    def _close(self) -> None:
        if self._file is not None:
            with suppress(OSError):  # Only a write that has already failed can fail here.
                self._file.close()
        self._file = None
