"""A runtime under test, as a command that many threads can put requests to."""

import os
import re
import shlex
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Collection
from itertools import count
from typing import IO, Self

from ingot_conform import strays
from ingot_conform.errors import CannotJudge
from ingot_conform.process import Ending, Process
from ingot_conform.transcript import Transcript

DEFAULT_TIMEOUT = 30.0
REFERENCE = "ingot-ref adapter"

_MODEL_KEY = re.compile(
    r"(ANTHROPIC|OPENAI|AZURE_OPENAI|GEMINI|GOOGLE|GOOGLE_GENERATIVE_AI|COHERE|CO|DEEPSEEK|FIREWORKS"
    r"|GROQ|MISTRAL|OPENROUTER|PERPLEXITY|TOGETHER|XAI)_(API_KEY|ADMIN_KEY|AUTH_TOKEN)",
    re.IGNORECASE,
)


class Backend:
    """Use it in a `with` block. Leaving the block ends every process that it started.

    With no `command` it is the reference, as a worker. `unsupported` lists the features that it
    is known to decline.
    """

    def __init__(
        self,
        command: str | None = None,
        *,
        worker: bool = False,
        timeout: float = DEFAULT_TIMEOUT,
        unsupported: Collection[str] = (),
    ) -> None:
        self.name = REFERENCE if command is None else command
        reference = [sys.executable, "-P", "-m", "ingot_ref", "adapter"]
        self.argv = reference if command is None else _split(command)
        self.worker = worker or command is None
        self.timeout = timeout
        self.unsupported = frozenset(unsupported)
        self.extensions: frozenset[str] | None = None
        """What it has of the extension, once it has been asked."""
        self.asking = threading.Lock()
        self._environment = {k: v for k, v in os.environ.items() if not _MODEL_KEY.fullmatch(k)}
        self._scratch = tempfile.TemporaryDirectory(prefix="ic-", ignore_cleanup_errors=True)
        self._numbers = count()
        self._jobs: list[_Job] = []
        self._idle: list[_Job] = []
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._closed = True
        for job in self._jobs:
            with job.starting:
                if job.process and job in self._idle:
                    job.process.end()
                elif job.process:
                    job.process.kill()  # The thread that is listening to it does the rest.
                job.mark.sweep()
        self._scratch.cleanup()

    def new_folder(self) -> str:
        """An unused private path. It says nothing of the case, so no failure can quote it."""
        return os.path.join(self._scratch.name, str(next(self._numbers)))

    def answer(
        self,
        request: str,
        transcript: Transcript,
        excess: Callable[[], str | None],
        stdout: IO[bytes] | None = None,
    ) -> Ending:
        """Have the request at the path `request` answered into `transcript`."""
        try:
            job = self._idle.pop()
        except IndexError:
            job = _Job(self._environment)
            self._jobs.append(job)
        try:
            with job.starting:
                if self._closed:
                    raise CannotJudge("the run was interrupted")
                if job.process and not job.process.alive:  # A worker died between requests.
                    job.process.end()
                    job.process = None
                process = job.process = job.process or Process(
                    [*self.argv, "--worker" if self.worker else request],
                    job.environment,
                    job.mark,
                    worker=self.worker,
                    stdout=None if self.worker else stdout,
                )
                if self.worker:
                    process.send(request)
            ending = process.listen(transcript, self.timeout, excess)
            if ending.fault or not self.worker:
                job.process = None
            return ending
        finally:
            self._idle.append(job)


class _Job:
    """One of the requests that are under way at once, and the process that serves it."""

    def __init__(self, environment: dict[str, str]) -> None:
        self.mark = strays.Mark()
        self.environment = {**environment, strays.VARIABLE: self.mark.value}
        self.process: Process | None = None
        self.starting = threading.Lock()


def _split(command: str) -> list[str]:
    # On Windows a backslash is part of a path, and escapes nothing.
    quoted = command.replace("\\", "\\\\") if sys.platform == "win32" else command
    try:
        words = [os.path.expanduser(word) for word in shlex.split(quoted)]
    except ValueError as error:
        raise CannotJudge(f"the backend command `{command}` cannot be read: {error}") from None
    if not words:
        raise CannotJudge("the backend command is empty")
    program = shutil.which(words[0])
    if program is None:
        why = "is not executable" if os.path.isfile(words[0]) else "was not found"
        raise CannotJudge(f"the backend `{words[0]}` {why}")
    return [os.path.abspath(program), *words[1:]]
