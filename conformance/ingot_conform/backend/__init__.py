"""A runtime under test, as a command that many threads can put requests to."""

import os
import shutil
import stat
import sys
import tempfile
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import IO, Literal, Self

from ingot_conform.backend import command_line, keys
from ingot_conform.backend.observation import Observation
from ingot_conform.backend.process import Process, ProcessEnding, descendants
from ingot_conform.backend.process.watchdog import JobNote, Watchdog
from ingot_conform.backend.request_files import OUT
from ingot_conform.backend.stderr import StderrReader
from ingot_conform.errors import CannotJudge
from ingot_conform.suite.versions import NEWEST

DEFAULT_TIMEOUT = 30.0
REFERENCE = "ingot-ref adapter"
_SECONDS_FOR_THREADS = 5


class Backend:
    """A backend command, and the processes that run it. Use it in a `with` block.

    Leaving the block ends every process that it started. With no `command`, the backend is the
    reference interpreter in worker mode. `unsupported` lists the features that the backend is known
    to lack. With `live`, its environment has the made-up keys and no proxy.
    """

    def __init__(
        self,
        command: str | None = None,
        *,
        worker: bool = False,
        timeout: float = DEFAULT_TIMEOUT,
        unsupported: Collection[str] = (),
        live: bool = False,
        spec: str = NEWEST,
    ) -> None:
        self.name = REFERENCE if command is None else command
        reference = [sys.executable, "-P", "-m", "ingot_ref", "adapter"]
        self.argv = reference if command is None else command_line.split(command)
        self.worker = worker or command is None
        self.timeout = timeout
        self.spec = spec
        """The version of the Runtime spec that it is judged on."""
        self.unsupported = frozenset(unsupported)
        self.extensions: frozenset[str] | None = None
        """The features that it declares, or `None` until `probes` has asked."""
        self.can_run: bool | None = None
        """Whether it finishes a trivial request, or `None` until `probes` has asked."""
        self.failed_probes: dict[Literal["plain", "extended"], Observation] = {}
        self.other_spec: str | None = None
        """A version whose formats it can run, if it cannot run those of `spec`."""
        self.usual_lines: frozenset[bytes] = frozenset()
        """What it also prints for a trivial request, such as a launcher's warnings."""
        self.probe_lock = threading.Lock()
        self._environment = command_line.environment()
        self._live = live
        if live:
            self._environment = keys.environment(self._environment)
        self._scratch = tempfile.TemporaryDirectory(prefix="ic-", ignore_cleanup_errors=True)
        _share_as_the_umask_allows(self._scratch.name)
        self._numbers = count()
        self._jobs: list[_Slot] = []
        self._idle: list[_Slot] = []
        self._closed = False
        self._folders_in_use: set[str] = set()
        self._spare_folders: list[str] = []
        self._folder_freed = threading.Condition()

    def __enter__(self) -> Self:
        self._watchdog = Watchdog(self._scratch.name)
        return self

    def __exit__(self, *exception: object) -> None:
        self._closed = True
        for job in self._jobs:
            with job.starting:
                if job.process and job in self._idle:
                    job.process.end()
                elif job.process:
                    job.process.kill()  # The thread that reads its output cleans up.
                job.mark.sweep()
        with self._folder_freed:  # A thread that still writes there would undo the cleanup.
            self._folder_freed.wait_for(lambda: not self._folders_in_use, _SECONDS_FOR_THREADS)
        self._watchdog.dismiss()
        self._scratch.cleanup()

    def new_folder(self) -> str:
        """Return an unused private path.

        The path is only a number. If it held the case's name, an error that quotes a path could
        seem to name the cause that the case expects.
        """
        return os.path.join(self._scratch.name, str(next(self._numbers)))

    @contextmanager
    def using(self, folder: str) -> Iterator[None]:
        """Reserve a path from `new_folder` for one case's requests, and empty it afterwards."""
        self._folders_in_use.add(folder)
        try:
            self._refuse_if_closed()
            with suppress(IndexError, OSError):
                os.rename(self._spare_folders.pop(), folder)
            yield
        finally:
            try:  # Reuse the folder: making and removing it takes a fifth of a quick case's time.
                _empty(folder)
                os.rename(folder, spare := self.new_folder())
                self._spare_folders.append(spare)
            except OSError:
                with suppress(RecursionError):
                    shutil.rmtree(folder, ignore_errors=True)
            with self._folder_freed:
                self._folders_in_use.remove(folder)
                self._folder_freed.notify()

    def answer(
        self,
        request: str,
        reader: StderrReader,
        excess: Callable[[], str | None],
        stdout: IO[bytes] | None = None,
    ) -> ProcessEnding:
        """Run the request file `request`, feed `reader`, and return how the run ended."""
        try:
            job = self._idle.pop()
        except IndexError:
            job = _Slot(self._environment, self._scratch.name)
            self._jobs.append(job)
        job.request = request
        try:
            is_reused = job.process is not None
            ending = self._start(job, request, stdout).listen(reader, self.timeout, excess)
            if is_reused and ending.has_retired:
                ending = self._start(job, request, stdout).listen(reader, self.timeout, excess)
            return ending
        finally:
            if job.process and job.process.has_ended:
                job.process = None
                job.note.write(0)  # The system may give its pid to another process.
            job.request = None
            self._idle.append(job)

    def interrupt(self, request: str) -> None:
        """Ask the process that is answering `request` to end, as an operator would."""
        for job in self._jobs:
            if job.request == request and (process := job.process):
                process.terminate()

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise CannotJudge("the run was interrupted")

    def _start(self, job: "_Slot", request: str, stdout: IO[bytes] | None) -> Process:
        with job.starting:
            self._refuse_if_closed()
            if job.process and not job.process.alive:  # The worker exited after its last answer.
                job.process.end()
            if job.process is None or job.process.has_ended:
                argv = [*self.argv, "--worker" if self.worker else request]
                output = None if self.worker else stdout
                job.process = Process(
                    argv,
                    job.environment,
                    job.mark,
                    worker=self.worker,
                    live=self._live,
                    stdout=output,
                )
                job.note.write(job.process.pid)
            if self.worker:
                job.process.send(request)
            return job.process


def _share_as_the_umask_allows(scratch: str) -> None:
    """Let other users through `scratch`, if the umask lets them write to the folders in it."""
    os.mkdir(sample := os.path.join(scratch, "umask"))  # `os.umask` would affect other threads.
    writers = os.stat(sample).st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    os.rmdir(sample)
    os.chmod(scratch, stat.S_IRWXU | writers >> 1)  # Each execute bit follows its write bit.


def _empty(folder: str) -> None:
    """Remove all but an empty `OUT` from `folder`. Raise `OSError` if it holds other folders."""
    for place, kept in ((folder, OUT), (os.path.join(folder, OUT), None)):
        status = os.lstat(place)
        is_link = getattr(status, "st_reparse_tag", 0)  # A junction, on Windows.
        if is_link or not stat.S_ISDIR(status.st_mode) or ~status.st_mode & stat.S_IRWXU:
            raise OSError
        for name in os.listdir(place):
            if name != kept:
                os.unlink(os.path.join(place, name))


class _Slot:
    """The state of one job: the request that it is running, and the process that serves it."""

    def __init__(self, environment: dict[str, str], scratch: str) -> None:
        self.mark = descendants.Mark()
        self.note = JobNote(scratch, self.mark)
        self.environment = {**environment, descendants.VARIABLE: self.mark.value}
        self.process: Process | None = None
        self.request: str | None = None
        self.starting = threading.Lock()
