"""Ctrl-C, a closed terminal and a request to terminate: each ends a run in good order."""

import math
import signal
import time
from pathlib import Path

from ingot_ref.cli.terminal import say
from ingot_ref.events import Event, RunFailed, RunFinished, RunStarted, RunStopped
from ingot_ref.interpreter.protocols import EventSink
from ingot_ref.project.paths import journal_notes

_SECONDS_TO_TIDY_UP = 2


def recover_noted(build: Path) -> None:
    """Say what killed runs left. Mostly there is nothing, and then nothing more is loaded."""
    if any(journal_notes(build).glob("*")):
        from ingot_ref.project.storage.recovery import recover

        recover(build, say)


class Interrupts(EventSink):
    """Raises `KeyboardInterrupt` for each, except while the run's files are being written.

    That is just after one, and from the run's end until `files_are_written`: tool servers may take
    seconds to close in between.
    """

    def __init__(self) -> None:
        self._open_runs = 0
        self._ignore_until = 0.0
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) != signal.SIG_IGN:  # As `nohup` leaves it.
                signal.signal(number, self._interrupt)

    def emit(self, event: Event) -> None:
        if type(event) is RunStarted:
            self._open_runs += 1
        elif type(event) in (RunFinished, RunFailed, RunStopped):
            self._open_runs -= 1
            if not self._open_runs:
                self._ignore_until = math.inf

    def files_are_written(self) -> None:
        self._ignore_until = time.monotonic() + _SECONDS_TO_TIDY_UP  # Outputs are still to come.

    def _interrupt(self, number: int, frame: object) -> None:
        if time.monotonic() >= self._ignore_until:
            self._ignore_until = time.monotonic() + _SECONDS_TO_TIDY_UP
            raise KeyboardInterrupt
