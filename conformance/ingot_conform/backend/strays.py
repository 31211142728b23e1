"""Ending the processes that a backend leaves behind, even those that leave its process group.

Each job gives its backend a mark in the environment, which every descendant inherits.
"""

import os
import time
from contextlib import suppress

import psutil

VARIABLE = "INGOT_CONFORM_JOB"
_INTERVAL_SECONDS = 0.03


class Mark:
    def __init__(self) -> None:
        self.value = os.urandom(8).hex()
        self._others = set(psutil.pids())  # So that a sweep looks only at what is new.
        self._swept_at = 0.0

    def sweep_if_due(self) -> None:
        """A sweep takes a tenth of a native runtime's whole case, so quick cases share one."""
        if time.monotonic() - self._swept_at > _INTERVAL_SECONDS:
            self.sweep()

    def sweep(self) -> None:
        self._swept_at = time.monotonic()
        while self._kill_marked():  # One may have forked while we were looking.
            pass

    def _kill_marked(self) -> bool:
        running = set(psutil.pids())
        self._others &= running
        killed = False
        for pid in running - self._others:
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                environment = process.environ()
                if environment.get(VARIABLE) == self.value:
                    process.kill()
                    killed = True
                if environment:  # It is empty for a moment while a program starts.
                    self._others.add(pid)
        return killed


def descendants(pid: int) -> list[psutil.Process]:
    """While their ancestor lives, even those that have shed the mark can be found."""
    with suppress(psutil.Error):
        return psutil.Process(pid).children(recursive=True)
    return []


def kill_all(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
