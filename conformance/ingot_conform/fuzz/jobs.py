"""A process that makes programs and puts them to a backend of its own.

Making a program takes longer than a fast backend needs to run it, so threads would not do.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Collection
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Literal, TypeAlias

import msgspec

from ingot_conform.backend import Backend
from ingot_conform.backend.process import strays
from ingot_conform.compare.events import Mode
from ingot_conform.errors import CannotJudge
from ingot_conform.fuzz.bugs import FailedProgram, Traits
from ingot_conform.fuzz.programs.assemble import Generated, assemble
from ingot_conform.fuzz.programs.fairness import is_fair
from ingot_conform.fuzz.programs.generate import numbered
from ingot_conform.fuzz.programs.sketch import NOTHING, Avoided, Sketch
from ingot_conform.fuzz.programs.traits import traits_of
from ingot_conform.oracle.choices import DECLINABLE
from ingot_conform.trial import try_case
from ingot_ref.errors import IngotError

ProgramResult: TypeAlias = (
    FailedProgram | Literal["passed", "other-bytes", "unsupported", "skipped"]
)
"""`other-bytes` is a pass, under a comparison that allows bytes other than Ingot's."""

_SERVE = f"from {__name__} import serve; serve()"
_SECONDS_TO_END = 5


class Target(msgspec.Struct, frozen=True):
    """What is under test, and with which programs."""

    command: str | None
    worker: bool
    timeout: float
    unsupported: tuple[str, ...]
    compare: Mode
    seed: int
    avoided: Avoided = NOTHING
    extensions: frozenset[str] = frozenset()

    def backend(self) -> Backend:
        return Backend(
            self.command, worker=self.worker, timeout=self.timeout, unsupported=self.unsupported
        )


class _Numbered(msgspec.Struct, frozen=True):
    number: int
    unless: Collection[Traits]


class _Sketched(msgspec.Struct, frozen=True):
    sketch: Sketch
    timeout: float


_Task: TypeAlias = _Numbered | _Sketched


def try_program(backend: Backend, program: Generated, compare: Mode) -> ProgramResult:
    result = try_case(backend, program.case, compare=compare)
    if result.falls_short():
        return FailedProgram(program.sketch, program.case, traits_of(program), result)
    if result.passed:
        return "passed" if result.same_bytes else "other-bytes"
    # It need not be asked again, unless it may have the feature when the extension is used.
    declined = set(result.lacks).intersection(DECLINABLE)
    backend.unsupported |= declined - (backend.extensions or set())
    return "unsupported"


class JobProcess:
    """It ends, and so does its backend, when its input closes: also if this process is killed."""

    def __init__(self) -> None:
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-c", _SERVE],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            **strays.APART,
        )
        assert self._child.stdin and self._child.stdout
        self._tasks, self._outcomes = self._child.stdin, self._child.stdout

    def set_up(self, target: Target) -> None:
        _send(self._tasks, target)

    def try_number(self, number: int, unless: Collection[Traits]) -> ProgramResult:
        """Run the seed's program of that number, unless it has all of one set of traits."""
        return self._ask(_Numbered(number, unless))

    def try_sketch(self, sketch: Sketch, timeout: float) -> FailedProgram | None:
        outcome = self._ask(_Sketched(sketch, timeout))
        return outcome if isinstance(outcome, FailedProgram) else None

    def _ask(self, task: _Task) -> ProgramResult:
        try:
            _send(self._tasks, task)
            outcome: ProgramResult | CannotJudge = pickle.load(self._outcomes)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            raise CannotJudge("a process of the fuzzer ended before its time") from None
        if isinstance(outcome, CannotJudge):
            raise outcome
        return outcome

    def stop(self) -> None:
        with suppress(OSError):
            self._tasks.close()

    def wait(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(_SECONDS_TO_END)
        self._child.kill()
        self._child.wait()
        self._outcomes.close()


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def serve() -> None:
    """This thread only listens, so that it hears its input close while the backend hangs."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)  # The fuzzer gets the same signal, and closes it.
    tasks: SimpleQueue[_Task] = SimpleQueue()
    with suppress(EOFError):
        target: Target = pickle.load(sys.stdin.buffer)
        with target.backend() as backend:
            backend.extensions, backend.can_run = target.extensions, True  # The fuzzer has asked.
            threading.Thread(target=_work, args=(target, backend, tasks), daemon=True).start()
            while True:
                tasks.put(pickle.load(sys.stdin.buffer))


def _work(target: Target, backend: Backend, tasks: SimpleQueue[_Task]) -> None:
    # Whatever ends this thread closes the pipe, so that the fuzzer never waits for it in vain.
    with suppress(OSError), open(os.dup(1), "wb") as outcomes:
        os.dup2(2, 1)
        while True:
            try:
                _send(outcomes, _perform(target, backend, tasks.get()))
            except IngotError as error:
                _send(outcomes, CannotJudge(str(error)))


def _perform(target: Target, backend: Backend, task: _Task) -> ProgramResult:
    match task:
        case _Sketched(sketch, timeout):
            program, backend.timeout = assemble(sketch), timeout
            is_wanted = is_fair(program)
        case _Numbered(number, unless):
            program, backend.timeout = (
                numbered(target.seed, number, target.extensions, target.avoided),
                target.timeout,
            )
            is_wanted = not unless or not any(map(traits_of(program).issuperset, unless))
    return try_program(backend, program, target.compare) if is_wanted else "skipped"
