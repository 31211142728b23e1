"""One running backend: starting it, reading its output, and ending it whatever it does."""

import errno
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO, Any, Literal

import msgspec

from ingot_conform.backend import panics
from ingot_conform.backend.command_line import NO_WINDOWS_PROGRAM
from ingot_conform.backend.process import descendants
from ingot_conform.backend.process.pipes import read_within
from ingot_conform.backend.stderr import StderrReader
from ingot_conform.compare.findings import in_general
from ingot_conform.errors import CannotJudge

if sys.platform == "win32":
    from ingot_ref.io.job_objects import JobObject

_CHECK_SECONDS = 0.05
"""How often a backend is polled. It is also how long a helper such as `tee` has, after the
backend has exited, to pass on the last of the output."""
_SECONDS_FOR_SERVERS = 2

_SIGNAL_NAMES = {member.value: member.name for member in signal.Signals}
_FATAL_SIGNALS = (
    "SIGILL",
    "SIGABRT",
    "SIGBUS",
    "SIGFPE",
    "SIGKILL",
    "SIGSEGV",
    "SIGTERM",
    "SIGTRAP",
)
_WINDOWS_ERROR_STATUS = 0xC0000000
_ABORTS = (-signal.SIGABRT, 128 + signal.SIGABRT, 0xC0000409, 0xE0434352)
"""The signal, a shell's report of it, and on Windows those of the C runtime and of .NET."""
_NO_PROGRAM = (
    f"it {NO_WINDOWS_PROGRAM}"
    if sys.platform == "win32"
    else "its first line must be `#!` and a program that exists, and end in LF"
)


class ProcessEnding(msgspec.Struct, frozen=True):
    """How a request ended: with an exit code, or with a crash or timeout that `how` describes."""

    code: int = 0
    fault: Literal["crash", "timeout"] | None = None
    how: str = ""
    has_retired: bool = False
    """A worker exited with 0 and wrote no event, as one may between two requests."""
    panic: panics.Panic | None = None
    """The stack trace that came with a failing `code`."""


class Process:
    """A process that answers one request or, as a worker, many in turn."""

    def __init__(
        self,
        argv: Sequence[str],
        environment: Mapping[str, str],
        mark: descendants.Mark,
        *,
        worker: bool,
        live: bool,
        stdout: IO[bytes] | None,
    ) -> None:
        def start(**options: Any) -> subprocess.Popen[bytes]:
            return subprocess.Popen(
                argv,
                bufsize=0,
                stdin=subprocess.PIPE if worker else subprocess.DEVNULL,
                stdout=stdout or subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env=environment,
                **options,
            )

        try:
            if sys.platform == "win32":
                self._family = JobObject()
                self._child = self._family.adopt(start)
            else:
                self._child = start(start_new_session=True)
        except OSError as error:
            # The file is known to exist, so ENOENT means that its interpreter does not.
            why = _NO_PROGRAM if error.errno in (errno.ENOENT, errno.ENOEXEC) else error.strerror
            raise CannotJudge(f"the backend `{argv[0]}` cannot start: {why}") from None
        assert self._child.stderr
        self._stderr = self._child.stderr
        self._mark, self._worker, self._live = mark, worker, live
        self.has_ended = False

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def send(self, request: str) -> None:
        """Give a worker its next request."""
        assert self._child.stdin
        with suppress(OSError):  # If it has died, `listen` says so.
            self._child.stdin.write(os.fsencode(request) + b"\n")

    def listen(
        self, reader: StderrReader, timeout: float, excess: Callable[[], str | None]
    ) -> ProcessEnding:
        """Read stderr until the request is done, and return how it ended.

        `excess` returns what the backend has written too much of to disk, if anything.
        """
        deadline = time.monotonic() + timeout
        ending = None
        while not ending and not self._read_for(_CHECK_SECONDS, reader):
            if not self.alive:
                # Something that it started holds the pipe open. What was written is still read.
                self._read_for(_CHECK_SECONDS, reader)
                self.kill()
                self._read_for(_CHECK_SECONDS, reader)
                break
            if written := excess():
                ending = _flood(written)
            elif time.monotonic() > deadline:
                what = 'write {"done":CODE} to stderr' if self._worker else "end"
                ending = ProcessEnding(
                    fault="timeout", how=f"did not {what} within {timeout:g} seconds"
                )
        reader.end_line()
        if reader.overflow:
            ending = _flood(reader.overflow)
        if self._worker and reader.done is not None and not ending:
            return _ending(reader.done, reader)
        self.end()
        ending = ending or _ending(self._child.returncode, reader)
        if self._worker and not ending.fault and not ending.panic:
            how = f'exited with {ending.code} before it wrote {{"done":CODE}}, which a worker must'
            has_retired = ending.code == 0 and not reader.events
            return ProcessEnding(fault="crash", how=how, has_retired=has_retired)
        return ending

    def _read_for(self, seconds: float, reader: StderrReader) -> bool:
        """Read for about `seconds`, and return whether there is nothing more to wait for."""
        until = time.monotonic() + seconds
        while (chunk := read_within(self._stderr.fileno(), seconds)) is not None:
            if not chunk:
                return self._exits_by(until)
            reader.feed(chunk)
            if reader.overflow or (self._worker and reader.done is not None):
                return True
            if time.monotonic() > until:
                break
        return False

    def _exits_by(self, until: float) -> bool:
        # `Popen.wait` first sleeps for longer than an exiting process needs.
        pause = 0.00002
        while self.alive and time.monotonic() < until:
            time.sleep(pause := 2 * pause)
        return not self.alive

    def end(self) -> None:
        """End the backend and all that it started."""
        self.has_ended = True
        self.kill()
        self._mark.sweep_if_due()
        self._stderr.close()
        if self._child.stdin:
            self._child.stdin.close()

    def terminate(self) -> None:
        with suppress(OSError):
            if sys.platform == "win32":
                self._family.terminate()
            else:
                os.killpg(self.pid, signal.SIGTERM)  # A wrapper script would not pass it on.

    def kill(self) -> None:
        if sys.platform == "win32":
            if self._live and not self.alive:
                # Tool servers are in the job too, and would log our kill as the backend's.
                self._family.wait(_SECONDS_FOR_SERVERS)
            self._family.terminate()
            self._family.kill()
        elif self.alive:
            descendants.kill_with_descendants(self.pid)
        else:
            descendants.kill_group(self.pid)
        self._child.wait()


def _ending(code: int, reader: StderrReader) -> ProcessEnding:
    """Return how a request ended, given its exit code and the backend's last words."""
    if code == 0:
        return ProcessEnding()
    panic, death = panics.find(reader.final_text), _death(code, reader)
    if death is None:
        return ProcessEnding(code, panic=panic)
    # C++ and .NET abort on an error that nothing handles, where other languages exit with a code.
    if panic and _is_an_abort(code, reader):
        return ProcessEnding(abs(code), panic=panic)
    return ProcessEnding(fault="crash", how=death)


def _death(code: int, reader: StderrReader) -> str | None:
    """Return how the backend was killed, if it was."""
    if code < 0:
        return f"was killed by {_signal_name(-code)}"
    # A wrapper script outlives its runtime's crash, and reports the signal as 128 + N.
    if _signal_name(code - 128) in _FATAL_SIGNALS:
        return f"exited with {code}, which is how a shell reports {_signal_name(code - 128)}"
    if code >= _WINDOWS_ERROR_STATUS:
        return f"ended with the status {code:#x}"
    if line := panics.reported_signal(reader.final_text):
        return f"was killed by a signal, as its launcher says: {in_general(line)}"
    return None


def _is_an_abort(code: int, reader: StderrReader) -> bool:
    line = panics.reported_signal(reader.final_text) or ""
    return code in _ABORTS or bool(re.search(r"SIGABRT|[Aa]borted|\b134$", line))


def _flood(what: str) -> ProcessEnding:
    return ProcessEnding(fault="crash", how=f"was stopped, because it wrote {what}")


def _signal_name(number: int) -> str:
    return _SIGNAL_NAMES.get(number, f"signal {number}")
