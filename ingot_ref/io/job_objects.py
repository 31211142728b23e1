"""Windows job objects, which group a process with its descendants like a POSIX process group."""

import sys

if sys.platform == "win32":
    import ctypes
    import subprocess
    import threading
    import time
    from collections.abc import Callable
    from ctypes import wintypes
    from subprocess import Popen

    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE
    _ACCOUNTING, _EXTENDED_LIMITS, _KILL_ON_JOB_CLOSE = 1, 9, 0x2000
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

    class _JobCounts(ctypes.Structure):
        """JOBOBJECT_BASIC_ACCOUNTING_INFORMATION."""

        _fields_ = [
            ("times", ctypes.c_int64 * 4),
            ("page_faults", wintypes.DWORD),
            ("started", wintypes.DWORD),
            ("running", wintypes.DWORD),
            ("terminated", wintypes.DWORD),
        ]

    class JobObject:
        """A group of processes that Windows kills when its handle closes, also if we crash."""

        def __init__(self) -> None:
            self._job = wintypes.HANDLE(_kernel.CreateJobObjectW(None, None))
            self._closing = threading.Lock()
            limits = _JobLimits(flags=_KILL_ON_JOB_CLOSE)
            if not _kernel.SetInformationJobObject(
                self._job, _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits)
            ):
                raise ctypes.WinError(ctypes.get_last_error())

        def adopt(self, start: Callable[..., Popen[bytes]]) -> Popen[bytes]:
            """Start a process inside this job, by calling `start` with extra `Popen` options."""
            import psutil

            # Start the process suspended, so that it has no children before it joins the job.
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

        def wait(self, seconds: float) -> None:
            """Wait until all of the job's processes have ended, or for at most `seconds`."""
            until = time.monotonic() + seconds
            while self._running() and time.monotonic() < until:
                time.sleep(0.005)

        def _running(self) -> int:
            counts = _JobCounts()
            with self._closing:
                if self._job:
                    place, size = ctypes.byref(counts), ctypes.sizeof(counts)
                    _kernel.QueryInformationJobObject(self._job, _ACCOUNTING, place, size, None)
            return int(counts.running)

        def terminate(self) -> None:
            with self._closing:
                _kernel.TerminateJobObject(self._job, 1)

        def kill(self) -> None:
            with self._closing:  # Never close a handle twice: Windows may have reused it.
                _kernel.CloseHandle(self._job)
                self._job = wintypes.HANDLE()
