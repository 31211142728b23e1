"""A worker process that generates programs and runs them on its own backend.

Threads would not help, because generating a program takes longer than a fast backend needs to run
it.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Literal, TypeAlias

import msgspec

from ingot_conform.backend import Backend
from ingot_conform.compare.events import Mode
from ingot_conform.fuzz.bugs import FailedProgram, Traits, significant_traits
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
"""The result of one program. `other-bytes` is a pass with bytes that differ from Ingot's."""


class Target(msgspec.Struct, frozen=True):
    """The backend under test, and the settings for generating its programs."""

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
    """Run one generated program on the backend, and return the result."""
    result = try_case(backend, program.case, compare=compare)
    if result.falls_short():
        return FailedProgram(program.sketch, program.case, significant_traits(program.case), result)
    if result.passed:
        return "passed" if result.same_bytes else "other-bytes"
    # Do not try a declined feature again, unless the backend has an extension for it.
    declined = set(result.lacks).intersection(DECLINABLE)
    backend.unsupported |= declined - (backend.extensions or set())
    return "unsupported"


class JobProcess:
    """A worker process with its own backend. `close` ends both."""

    def __init__(self, target: Target) -> None:
        self._pool = ProcessPool(1, partial(_worker, target), may_fork=False)
        self.close = self._pool.close

    def try_number(self, number: int, unless: Collection[Traits]) -> ProgramResult:
        """Run the seed's program with this number, unless it has all the traits of a set in
        `unless`.
        """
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
        # The parent has probed these.
        backend.extensions, backend.can_run = target.extensions, True
        yield partial(_perform, target, backend)


def _perform(target: Target, backend: Backend, task: _Task) -> ProgramResult:
    match task:
        case _Sketched(sketch, timeout):
            program, backend.timeout = assemble(sketch), timeout
            is_wanted = is_fair(program)
        case _Numbered(number, unless):
            program = numbered(target.seed, number, target.extensions, target.avoided)
            backend.timeout = target.timeout
            is_wanted = not unless or not any(
                map(significant_traits(program.case).issuperset, unless)
            )
    return try_program(backend, program, target.compare) if is_wanted else "skipped"
