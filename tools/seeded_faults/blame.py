"""Which rule is blamed for each seeded fault: `PYTHONPATH=tools python -m seeded_faults.blame`."""

import random
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from types import CodeType
from typing import Any

import click
import msgspec

from corpus import in_process
from ingot_conform.judge import attempts
from ingot_conform.judge.results import CaseResult
from ingot_conform.oracle import reference
from ingot_conform.report.model import Report, with_blame
from ingot_conform.suite.case import Case
from ingot_conform.suite.selection import find_cases

from . import FAULTS, edits
from .patching import Call, Fault, seeded

_SHARDS = 4
_FEW = 10
"""The most cases that each of a runtime's other mistakes fails."""


class _Known(msgspec.Struct, frozen=True):
    """A case, what the sound reference does with it, and the faults whose code it reaches."""

    case: Case
    played: list[reference.Played]
    result: CaseResult
    reaches: set[str]


class Trial(msgspec.Struct, frozen=True):
    """A runtime with one mistake, and the cases that it fails, by name."""

    name: str
    clause: str
    failures: dict[str, CaseResult]


@cache
def _corpus() -> list[_Known]:
    reached: set[str] = set()

    def watch(name: str) -> Fault:
        def faulty(original: Call, *arguments: Any, **named: Any) -> Any:
            reached.add(name)
            return original(*arguments, **named)

        return Fault(faulty, None, FAULTS[name].places)

    cases, runs = [entry.load() for entry in find_cases()], []
    with seeded(*map(watch, FAULTS)):
        for case in cases:
            reached.clear()
            runs.append((list(reference.play(case)), set(reached)))
    return [
        _Known(case, played, _result(case, played), reaches)
        for case, (played, reaches) in zip(cases, runs, strict=True)
    ]


def _result(case: Case, played: list[reference.Played]) -> CaseResult:
    seen = [in_process.observed(run, one) for run, one in zip(case.runs, played, strict=False)]
    return attempts.result(case, attempts.judge_attempt(case, seen, "bytes", lambda: True))


def _failures(faults: AbstractContextManager[None], cases: list[_Known]) -> dict[str, CaseResult]:
    """Only `cases` can change, so only they are played again."""
    with faults:
        plays = [list(reference.play(known.case)) for known in cases]
    changed = (
        _result(known.case, played)
        for known, played in zip(cases, plays, strict=True)
        if not _same(played, known.played)
    )
    return {result.case: result for result in changed if not result.passed}


def _same(one: list[reference.Played], other: list[reference.Played]) -> bool:
    return all(
        (a.run, str(a.error)) == (b.run, str(b.error)) for a, b in zip(one, other, strict=True)
    )


def broken(cases: Sequence[CaseResult]) -> list[str]:
    """In the order of the report."""
    report = with_blame(Report(backend="", cases=list(cases), report_version=2))
    return [clause for clause, standing in report.clauses.items() if standing == "broken"]


@cache
def trial(*names: str) -> Trial:
    """Of the reference with these faults. The first gives the clause."""
    faults = [FAULTS[name] for name in names]
    cases = [known for known in _corpus() if known.reaches.intersection(names)]
    return Trial(",".join(names), faults[0].clause or "", _failures(seeded(*faults), cases))


def tested_trials() -> list[Trial]:
    """Those that are quick enough for the tests."""
    return [trial(name) for name, fault in FAULTS.items() if fault.clause]


def all_trials() -> list[Trial]:
    trials, calls = tested_trials(), [_functions_called(known.case) for known in _corpus()]
    for name, edit in edits.read().items():
        swaps = edit.swaps()
        changed = {function.__code__ for function, _ in swaps}
        cases = [known for known, own in zip(_corpus(), calls, strict=True) if own & changed]
        if failures := _failures(edits.swapped(swaps), cases):
            trials.append(Trial(name, edit.clause, failures))
        else:
            click.echo(f"{name}: {'no case fails' if swaps else 'it no longer fits'}", err=True)
    return trials


def _functions_called(case: Case) -> set[CodeType]:
    called: set[CodeType] = set()
    sys.setprofile(lambda frame, *_: called.add(frame.f_code))
    list(reference.play(case))
    sys.setprofile(None)
    return called


def together(*trials: Trial) -> list[CaseResult]:
    """The whole run. A case that several of the mistakes fail shows the last."""
    failures = {name: case for one in trials for name, case in one.failures.items()}
    return [failures.get(known.case.name, known.result) for known in _corpus()]


def other_mistakes(one: Trial, trials: list[Trial]) -> list[Trial]:
    narrow = [other for other in trials if len(other.failures) <= _FEW]
    return random.Random(one.name).sample([o for o in narrow if o.clause != one.clause], 2)


def _around_a_failure(
    one: Trial, keep: Callable[[list[CaseResult], CaseResult], Iterable[CaseResult]]
) -> list[CaseResult]:
    return [*keep(together(one), random.Random(one.name).choice([*one.failures.values()]))]


SETTINGS: dict[str, Callable[[Trial, list[Trial]], list[CaseResult]]] = {
    "whole": lambda one, _: together(one),
    "others": lambda one, trials: together(*other_mistakes(one, trials), one),
    "shard": lambda one, _: _around_a_failure(
        one, lambda cases, case: cases[cases.index(case) % _SHARDS :: _SHARDS]
    ),
    "area": lambda one, _: _around_a_failure(
        one, lambda cases, case: (other for other in cases if other.area == case.area)
    ),
    "rerun": lambda one, _: [min(one.failures.values(), key=lambda case: case.size)],
}
"""The cases that run: all; all, with two other mistakes; a shard; an area; the smallest failure."""


def measure(trials: list[Trial], setting: str, verbose: bool = False) -> str:
    first = alone = named = wrong = most = 0
    for one in trials:
        clauses = broken(SETTINGS[setting](one, trials))
        first += clauses[:1] == [one.clause]
        alone += clauses == [one.clause]
        named += one.clause in clauses
        wrong += bool(clauses) and one.clause not in clauses
        most = max(most, len(clauses))
        if verbose and clauses != [one.clause]:
            click.echo(f"{one.name:40} {one.clause}: {', '.join(clauses)}")
    counts = f"{first} first, {alone} alone, {named} among the broken, {wrong} only innocent ones"
    return f"{setting}: of {len(trials)}, {counts}; at most {most} broken"


@click.command()
@click.option("--verbose", "-v", is_flag=True, help="List the whole runs that blame another rule.")
def main(verbose: bool) -> None:
    """Count how often the guilty clause is called broken, in each setting."""
    trials = all_trials()
    for setting in SETTINGS:
        click.echo(measure(trials, setting, verbose and setting == "whole"))


if __name__ == "__main__":
    main()
