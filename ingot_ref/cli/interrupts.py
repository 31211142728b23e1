"""Ending a run cleanly on Ctrl-C, a closed terminal or a request to terminate."""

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
    """Recover the journals of killed runs. The code for that is imported only if there are any."""
    if any(journal_notes(build).glob("*")):
        from ingot_ref.project.storage.recovery import recover

        recover(build, say)


class Interrupts(EventSink):
    """Turns each of those signals into `KeyboardInterrupt`, except while files are being saved.

    Signals are ignored for two seconds after the first one. They are also ignored from the end of
    the run until `files_are_written`, since tool servers may take seconds to close.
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
