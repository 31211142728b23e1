"""One running backend: starting it, hearing it out, and ending it whatever it does."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO, Literal

import msgspec

from ingot_conform.errors import CannotJudge
from ingot_conform.strays import Mark
from ingot_conform.transcript import Transcript

_POLL_SECONDS = 0.05
_GRACE_SECONDS = 0.1
"""For a helper such as `tee` to pass on the last of the output, after the backend has exited."""

_FATAL_SIGNALS = ("SIGILL", "SIGABRT", "SIGBUS", "SIGFPE", "SIGKILL", "SIGSEGV")
_WINDOWS_ERROR_STATUS = 0xC0000000


class Ending(msgspec.Struct, frozen=True):
    """How a request ended: with an exit code, or with a `fault` described by `how`."""

    code: int = 0
    fault: Literal["crash", "timeout"] | None = None
    how: str = ""


class Process:
    """A process that answers one request or, as a worker, many in turn."""

    def __init__(
        self,
        argv: Sequence[str],
        environment: Mapping[str, str],
        mark: Mark,
        transcript: Transcript,
        *,
        worker: bool,
        stdout: IO[bytes] | None,
    ) -> None:
        try:
            self._child = subprocess.Popen(
                argv,
                bufsize=0,
                stdin=subprocess.PIPE if worker else subprocess.DEVNULL,
                stdout=stdout or subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env=environment,
                start_new_session=True,
            )
        except OSError as error:
            raise CannotJudge(f"the backend `{argv[0]}` cannot start: {error.strerror}") from None
        self._mark, self._worker = mark, worker
        self._transcript: Transcript | None = transcript
        self._listening = threading.Lock()
        self._answered = threading.Event()
        # A thread, because Windows cannot poll a pipe. A daemon, because a stray may hold it open.
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def send(self, request: str, transcript: Transcript) -> None:
        """Give a worker its next request."""
        assert self._child.stdin
        self._answered.clear()
        self._transcript = transcript
        with suppress(OSError):  # If it has died, `wait` says so.
            self._child.stdin.write(os.fsencode(request) + b"\n")

    def wait(self, timeout: float, excess: Callable[[], str | None]) -> Ending:
        """Wait for the answer. `excess` says when the backend has written too much to disk."""
        transcript = self._transcript
        assert transcript
        deadline = time.monotonic() + timeout
        ending = None
        while ending is None and not self._answered.wait(_POLL_SECONDS):
            if not self.alive:
                self._answered.wait(_GRACE_SECONDS)
                break
            if written := excess():
                ending = _flood(written)
            elif time.monotonic() > deadline:
                ending = Ending(fault="timeout", how=f"did not end within {timeout:g} seconds")
        if transcript.overflow:
            ending = _flood(transcript.overflow)
        answered = self._worker and transcript.done is not None and ending is None
        if not answered:
            self.end()
        with self._listening:
            self._transcript = None
            transcript.end_line()
        if answered:
            return Ending(transcript.done or 0)
        return ending or self._exit()

    def end(self) -> None:
        """End the backend and all that it started, and read what they had written."""
        self.kill()
        self._child.wait()
        self._mark.sweep()
        self._reader.join(1)
        if self._child.stdin:
            self._child.stdin.close()

    def kill(self) -> None:
        with suppress(OSError):
            if sys.platform == "win32":
                self._child.kill()
            else:
                os.killpg(self._child.pid, signal.SIGKILL)

    def _read(self) -> None:
        assert self._child.stderr
        with self._child.stderr as pipe:
            while chunk := pipe.read(65536):
                with self._listening:
                    transcript = self._transcript
                    if transcript and not transcript.overflow:
                        transcript.feed(chunk)
                        if transcript.overflow or (self._worker and transcript.done is not None):
                            self._answered.set()
        self._child.wait()
        self._answered.set()

    def _exit(self) -> Ending:
        code = self._child.returncode
        if code < 0:
            return Ending(fault="crash", how=f"was killed by {_signal_name(-code)}")
        # A wrapper script outlives its runtime's crash, and reports the signal as 128 + N.
        if _signal_name(code - 128) in _FATAL_SIGNALS:
            how = f"exited with {code}, which is how a shell reports {_signal_name(code - 128)}"
            return Ending(fault="crash", how=how)
        if code >= _WINDOWS_ERROR_STATUS:
            return Ending(fault="crash", how=f"ended with the status {code:#x}")
        if self._worker:
            how = f'exited with {code} before it wrote {{"done":CODE}}, which a worker must'
            return Ending(fault="crash", how=how)
        return Ending(code)


def _flood(what: str) -> Ending:
    return Ending(fault="crash", how=f"was stopped, because it wrote {what}")


def _signal_name(number: int) -> str:
    return _SIGNAL_NAMES.get(number, f"signal {number}")


_SIGNAL_NAMES = {member.value: member.name for member in signal.Signals}
