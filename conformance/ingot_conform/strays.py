"""Ending the processes that a backend leaves behind, even those that leave its process group.

Each job gives its backend a mark in the environment, which every descendant inherits.
"""

import os
from contextlib import suppress

import psutil

VARIABLE = "INGOT_CONFORM_JOB"


class Mark:
    def __init__(self) -> None:
        self.value = os.urandom(8).hex()
        self._others = set(psutil.pids())  # So that a sweep looks only at what is new.

    def sweep(self) -> None:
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
