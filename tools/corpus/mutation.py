"""`python -m corpus.mutation`: how many mutants of the semantics a suite kills.

mutmut's own runner skips module-level code, where the operators and the types are. So each of its
mutants is tried here, on a fresh import of the package, until a case fails.
"""

import difflib
import gc
import multiprocessing
import resource
import signal
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, TypeAlias
from unittest import mock

import click

from corpus import ROOT, semantics
from corpus.in_process import Copy
from corpus.mutants import Mutant, mutants
from ingot_conform.suite.case import Case
from ingot_conform.suite.selection import find_cases
from ingot_conform.trial import try_case

FLOOR = 74
"""Percent of the mutants that change no string. It is kept just under what the corpus kills."""

_CPU_SECONDS, _BYTES = 2, 2**31
"""What one case may take. The slowest needs a small part of each."""

_get_code = SourceFileLoader.get_code
Line: TypeAlias = tuple[str, int]


class Trial:
    """Tries each mutant on the cases that reach it, and first on those that killed the last."""

    def __init__(self, suite: str | None) -> None:
        self._cases = {entry.name: entry.load() for entry in find_cases(suite)}
        self._order = list(self._cases)
        self._reaching: dict[Line, set[str]] = defaultdict(set)
        reached: set[Line] = set()
        backend = Copy(partial(_tracing, reached))
        on_import = set(reached)
        for name, case in self._cases.items():
            reached.clear()
            backend.clear_caches()  # Or only the first case to need a line would reach it.
            if not _passes(backend, case):
                raise click.ClickException(f"{name} fails with no mutant in place")
            for line in on_import | reached:
                self._reaching[line].add(name)

    def reaching(self, mutant: Mutant) -> set[str]:
        return set().union(*(self._reaching[str(mutant.path), n] for n in mutant.statement))

    def kills(self, mutant: Mutant) -> bool:
        if not (names := self.reaching(mutant)):
            return False
        try:
            with _importing(mutant):
                backend = Copy()
        except Exception:
            return True
        for name in self._order:
            if name in names and not _passes(backend, self._cases[name]):
                self._order.remove(name)
                self._order.insert(0, name)
                return True
        return False


def _passes(backend: Copy, case: Case) -> bool:
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)  # It ends the process, even inside C.
    try:
        return try_case(backend, case).passed
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


@cache
def _trial(suite: str | None) -> Trial:
    return Trial(suite)


def _kills(suite: str | None, mutant: Mutant) -> bool:
    return _trial(suite).kills(mutant)


def _verdicts(suite: str | None, tried: Iterable[Mutant]) -> Iterator[tuple[Mutant, bool]]:
    """Whether each is killed. One fork tries them, and another takes over if a mutant hangs."""
    new_fork = partial(ProcessPoolExecutor, 1, multiprocessing.get_context("fork"))
    fork = new_fork()
    for mutant in tried:
        try:
            is_killed = fork.submit(_kills, suite, mutant).result()
        except BrokenProcessPool:
            is_killed = True
            fork.shutdown()
            fork = new_fork()
        yield mutant, is_killed
    fork.shutdown()


def _importing(mutant: Mutant) -> AbstractContextManager[object]:
    def code(loader: SourceFileLoader, name: str) -> CodeType | None:
        is_mutant = loader.path == str(mutant.path)
        return compile(mutant.source, name, "exec") if is_mutant else _get_code(loader, name)

    return mock.patch.object(SourceFileLoader, "get_code", code)


@contextmanager
def _tracing(reached: set[Line]) -> Iterator[None]:
    package = str(ROOT / "ingot_ref")

    def trace(frame: FrameType, event: str, argument: object) -> Any:
        if not (file := frame.f_code.co_filename).startswith(package):
            return None
        reached.add((file, frame.f_lineno))
        return trace

    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(None)


def _show(mutant: Mutant, how: str) -> None:
    before = mutant.path.read_text(encoding="utf-8").splitlines()
    changes = list(difflib.unified_diff(before, mutant.source.splitlines(), n=0, lineterm=""))[3:]
    click.echo(f"{mutant.path.relative_to(ROOT)}:{mutant.line}: {how}")
    click.echo("".join(f"  {line[0]} {line[1:].strip()}\n" for line in changes), nl=False)


@click.command()
@click.argument("files", nargs=-1, type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--suite", metavar="DIR", help="Measure this suite, and not the corpus.")
def main(files: tuple[Path, ...], suite: str | None) -> None:
    """Show the mutants of FILES, or of all the semantics, that survive. Fail below the floor."""
    raw, adjusted, unreached = [], [], 0
    resource.setrlimit(resource.RLIMIT_AS, (_BYTES, _BYTES))
    with tempfile.TemporaryDirectory() as tempfile.tempdir:  # A fork may leave its folder behind.
        trial = _trial(suite)  # Before any fork, which then has it too.
        gc.freeze()  # Each import leaves much to collect, and the cases are none of it.
        for mutant, is_killed in _verdicts(suite, mutants(files or semantics.FILES)):
            raw.append(is_killed)
            is_reached = bool(trial.reaching(mutant))
            if not mutant.changes_a_string:
                adjusted.append(is_killed)
                unreached += not is_reached
            if not is_killed:
                how = "survived" if is_reached else "not reached"
                _show(mutant, f"{how}, a string" if mutant.changes_a_string else how)

    click.echo(f"raw: killed {semantics.score(raw)}")
    click.echo(f"adjusted, less strings: killed {semantics.score(adjusted)}")
    click.echo(f"of the adjusted survivors, no case reaches {unreached:,}")
    sys.exit(100 * sum(adjusted) < FLOOR * len(adjusted))


if __name__ == "__main__":
    main(prog_name="python -m corpus.mutation")
