"""A process that makes programs and puts them to a backend of its own.

Making a program takes longer than a fast backend needs to run it, so threads would not do.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Literal, TypeAlias

import msgspec

from ingot_conform.backend import Backend
from ingot_conform.compare.events import Mode
from ingot_conform.fuzz.bugs import FailedProgram, Traits, telling_traits
from ingot_conform.fuzz.programs.assemble import Generated, assemble
from ingot_conform.fuzz.programs.fairness import is_fair
from ingot_conform.fuzz.programs.generate import numbered
from ingot_conform.fuzz.programs.sketch import NOTHING, Avoided, Sketch
from ingot_conform.oracle.choices import DECLINABLE
from ingot_conform.trial import try_case
from ingot_ref.io.process_pool import ProcessPool

ProgramResult: TypeAlias = (
    FailedProgram | Literal["passed", "other-bytes", "unsupported", "skipped"]
)
"""`other-bytes` is a pass, under a comparison that allows bytes other than Ingot's."""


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
            self.command,
            worker=self.worker,
            timeout=self.timeout,
            unsupported=self.unsupported,
            spec=self.avoided.after,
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
        return FailedProgram(program.sketch, program.case, telling_traits(program.case), result)
    if result.passed:
        return "passed" if result.same_bytes else "other-bytes"
    # It need not be asked again, unless it may have the feature when the extension is used.
    declined = set(result.lacks).intersection(DECLINABLE)
    backend.unsupported |= declined - (backend.extensions or set())
    return "unsupported"


class JobProcess:
    """One process with a backend of its own. Closing it ends both."""

    def __init__(self, target: Target) -> None:
        self._pool = ProcessPool(1, partial(_worker, target), may_fork=False)
        self.close = self._pool.close

    def try_number(self, number: int, unless: Collection[Traits]) -> ProgramResult:
        """Run the seed's program of that number, unless it has all of one set of traits."""
        return self._ask(_Numbered(number, unless))

    def try_sketch(self, sketch: Sketch, timeout: float) -> FailedProgram | None:
        outcome = self._ask(_Sketched(sketch, timeout))
        return outcome if isinstance(outcome, FailedProgram) else None

    def _ask(self, task: _Task) -> ProgramResult:
        outcome: ProgramResult = next(self._pool.map([task]))
        return outcome


@contextmanager
def _worker(target: Target) -> Iterator[Callable[[_Task], ProgramResult]]:
    with target.backend() as backend:
        backend.extensions, backend.can_run = target.extensions, True  # The fuzzer has asked.
        yield partial(_perform, target, backend)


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
            is_wanted = not unless or not any(map(telling_traits(program.case).issuperset, unless))
    return try_program(backend, program, target.compare) if is_wanted else "skipped"
