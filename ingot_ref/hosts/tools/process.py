"""A child process that ends, with all that it started, when this one does, even by SIGKILL."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

GRACE_SECONDS = 2
"""How long a server has to exit by itself once its input is closed."""

if sys.platform == "win32":
    import ctypes
    from ctypes import wintypes

    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE
    _EXTENDED_LIMITS, _KILL_ON_JOB_CLOSE = 9, 0x2000
    _CREATE_SUSPENDED, _SET_QUOTA_AND_TERMINATE = 0x4, 0x101

    class _JobLimits(ctypes.Structure):
        """JOBOBJECT_EXTENDED_LIMIT_INFORMATION."""

        _fields_ = [
            ("times", ctypes.c_int64 * 2),
            ("flags", wintypes.DWORD),
            ("working_set", ctypes.c_size_t * 2),
            ("processes", wintypes.DWORD),
            ("affinity", ctypes.c_size_t),
            ("priorities", wintypes.DWORD * 2),
            ("io_counters", ctypes.c_uint64 * 6),
            ("memory", ctypes.c_size_t * 4),
        ]

    class _Family:
        """A job object, whose processes Windows kills when its last handle closes."""

        def __init__(self) -> None:
            self._job = wintypes.HANDLE(_kernel.CreateJobObjectW(None, None))
            limits = _JobLimits(flags=_KILL_ON_JOB_CLOSE)
            if not _kernel.SetInformationJobObject(
                self._job, _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits)
            ):
                raise ctypes.WinError(ctypes.get_last_error())

        def adopt(self, start: Callable[..., Popen[bytes]]) -> Popen[bytes]:
            import psutil

            # Suspended, so that it starts nothing before it is in the job.
            child = start(creationflags=_CREATE_SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP)
            handle = wintypes.HANDLE(_kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, 0, child.pid))
            try:
                if not _kernel.AssignProcessToJobObject(self._job, handle):
                    child.kill()
                    raise ctypes.WinError(ctypes.get_last_error())
            finally:
                _kernel.CloseHandle(handle)
            psutil.Process(child.pid).resume()
            return child

        def terminate(self) -> None:
            _kernel.TerminateJobObject(self._job, 1)

        def kill(self) -> None:
            _kernel.CloseHandle(self._job)

else:
    _WATCHER = "trap '' HUP TERM TTIN TTOU; read -r line; sleep 1; kill -s KILL 0"

    class _Family:
        """A process group, led by a shell that kills it once our end of a pipe has closed.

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
    def __init__(self, command: list[str], folder: Path, environment: dict[str, str]) -> None:
        self._family = _Family()
        try:
            self.child = self._family.adopt(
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
            self._family.kill()
            raise

    def exit_code(self, within: float) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            return self.child.wait(within)
        return None

    def end(self) -> None:
        """Call this once its input is closed. Whatever it leaves behind is killed."""
        try:
            if self.exit_code(within=GRACE_SECONDS) is None:
                self._family.terminate()
                self.exit_code(within=1)
        finally:
            self._family.kill()
            self.child.kill()  # It may have left the group.
            self.child.wait()
