"""Starts a child process that dies with this one, even on SIGKILL, along with its descendants."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

GRACE_SECONDS = 2  # [mcp.grace]
"""How long a server gets to exit by itself after its input is closed."""

if sys.platform == "win32":
    from ingot_ref.io.job_objects import JobObject as _ProcessGroup

else:
    _WATCHER = "trap '' HUP TERM TTIN TTOU; read -r line; sleep 1; kill -s KILL 0"

    class _ProcessGroup:
        """A process group, led by a shell that kills the group when our end of a pipe closes.

        Linux's parent-death signal would reach `npx` or `uvx`, but not the server that they start.
        """

        def __init__(self) -> None:
            self._watcher = Popen(
                ["/bin/sh", "-c", _WATCHER],
                stdin=PIPE,
                stdout=DEVNULL,
                stderr=DEVNULL,
                env={"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath},
                process_group=0,
            )

        def adopt(self, start: Callable[..., Popen[bytes]]) -> Popen[bytes]:
            return start(process_group=self._watcher.pid)

        def terminate(self) -> None:
            self._signal(signal.SIGTERM)

        def kill(self) -> None:
            self._signal(signal.SIGKILL)
            self._watcher.communicate()

        def _signal(self, number: int) -> None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._watcher.pid, number)


class ServerProcess:
    """A server's process, in a process group of its own."""

    def __init__(self, command: list[str], folder: Path, environment: dict[str, str]) -> None:
        self._group = _ProcessGroup()
        try:
            self.child = self._group.adopt(
                lambda **options: Popen(
                    command,
                    cwd=folder,
                    env=environment,
                    stdin=PIPE,
                    stdout=PIPE,
                    stderr=PIPE,
                    **options,
                )
            )
        except BaseException:
            self._group.kill()
            raise

    def exit_code(self, within: float) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            return self.child.wait(within)
        return None

    def end(self) -> None:
        """Wait for the server to exit, then kill anything left. Close its input first."""
        try:
            if self.exit_code(within=GRACE_SECONDS) is None:  # [mcp.shutdown]
                self._group.terminate()  # [mcp.kill]
                self.exit_code(within=1)
        finally:
            self._group.kill()
            self.child.kill()  # It may have left the group.
            self.child.wait()
