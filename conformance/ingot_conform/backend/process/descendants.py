"""Ending the processes that a backend leaves behind, even those that leave its process group.

Each job gives its backend a mark in the environment, which every descendant inherits.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

import psutil

VARIABLE = "INGOT_CONFORM_JOB"
_INTERVAL_SECONDS = 0.03

APART: dict[str, Any] = {"start_new_session": True}
"""Options of `Popen` for a child that must not get our terminal's Ctrl-C."""
if sys.platform == "win32":
    APART = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}


class Mark:
    """A value in the environment that identifies a job's processes. A sweep kills them all."""

    def __init__(self, value: str | None = None) -> None:
        self.value = value or os.urandom(8).hex()
        # No process that is older than a mark has it, so a sweep need not look at those.
        self._others = set() if value else set(psutil.pids())
        self._swept_at = 0.0

    def sweep_if_due(self) -> None:
        """Sweep, unless that was just done. A sweep takes a tenth of a quick case's time."""
        if time.monotonic() - self._swept_at > _INTERVAL_SECONDS:
            self.sweep()

    def sweep(self) -> None:
        if sys.platform == "win32":
            return  # Nothing leaves a job object, so no other process's memory need be read.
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


def kill_with_descendants(pid: int) -> None:
    """Kill a process and its descendants, even those that have left its group and lost the mark."""
    family = []
    with suppress(psutil.Error):
        leader = psutil.Process(pid)
        family = [leader, *leader.children(recursive=True)]
    kill_group(pid)
    for process in family:
        with suppress(psutil.Error):
            process.kill()


def kill_group(leader: int) -> None:
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(leader, signal.SIGKILL)
