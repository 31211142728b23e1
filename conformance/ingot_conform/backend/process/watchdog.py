"""Ending a backend whose runner was killed before it could do so itself.

One process waits on a pipe from the runner, which closes however the runner dies. Asking the kernel
to watch each backend instead would take a full `fork` at every start, and miss its children.
"""

import os
import shutil
import subprocess
import sys
from contextlib import suppress

from ingot_conform.backend.process import descendants

_NOTE = "job-"
_WAIT_IN_A_SHELL = ["/bin/sh", "-c", 'read _; exec "$@"', "sh"]
"""A shell does the waiting, so that Python starts only if the runner has died."""


class Watchdog:
    """A process that ends the jobs noted in `folder`, and removes it, if the runner dies."""

    def __init__(self, folder: str) -> None:
        has_shell = sys.platform != "win32" and os.path.exists(_WAIT_IN_A_SHELL[0])
        wait = _WAIT_IN_A_SHELL if has_shell else []
        program = f"import sys; from {__name__} import watch; watch(sys.argv[1])"
        self._child = subprocess.Popen(
            [*wait, sys.executable, "-P", "-c", program, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            **descendants.APART,
        )

    def dismiss(self) -> None:
        self._child.kill()
        self._child.communicate()


class JobNote:
    """A file that is named for a job's mark, and holds the id of its process, or 0."""

    def __init__(self, folder: str, mark: descendants.Mark) -> None:
        self._path = os.path.join(folder, _NOTE + mark.value)
        self.write(0)

    def write(self, pid: int) -> None:
        with suppress(FileNotFoundError):  # The run is over, and its folder has gone.
            descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600)
            try:
                os.write(descriptor, b"%10d" % pid)
            finally:
                os.close(descriptor)


def watch(folder: str) -> None:
    sys.stdin.buffer.read()
    for name in os.listdir(folder):
        if name.startswith(_NOTE):
            with open(os.path.join(folder, name), "rb") as note:
                if pid := int(note.read() or 0):
                    descendants.kill_with_descendants(pid)
            descendants.Mark(name.removeprefix(_NOTE)).sweep()
    shutil.rmtree(folder, ignore_errors=True)
