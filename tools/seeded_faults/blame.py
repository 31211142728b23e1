"""Which rule is blamed for each seeded fault: `PYTHONPATH=tools python -m seeded_faults.blame`."""

import random
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from types import CodeType, FunctionType
from typing import Any, TypeAlias

import click
import msgspec

from corpus import in_process
from ingot_conform.judge import attempts
from ingot_conform.judge.blame import blame
from ingot_conform.judge.results import CaseResult
from ingot_conform.oracle import reference
from ingot_conform.oracle.control import control_for
from ingot_conform.report.groups import FailureGroup, by_blame
from ingot_conform.report.model import Report, with_blame
from ingot_conform.report.standings import standings
from ingot_conform.suite.case import Case
from ingot_conform.suite.clauses import register
from ingot_conform.suite.selection import find_cases

from . import FAULTS, edits
from .patching import Call, Fault, seeded

_MIXES = 40
"""How many runtimes are drawn for each number of mistakes."""

_Faults: TypeAlias = Callable[[], AbstractContextManager[None]]
"""Puts some mistakes into the reference, for the length of a `with` block."""


class _Known(msgspec.Struct, frozen=True):
    """A case, what the unchanged reference does with it, and the faults whose code it reaches."""

    case: Case
    played: list[reference.Played]
    result: CaseResult
    reaches: set[str]


class Trial(msgspec.Struct, frozen=True):
    """A runtime with some mistakes, the clauses that they offend, and the cases that it fails."""

    name: str
    clauses: frozenset[str]
    failures: dict[str, CaseResult]


@cache
def _corpus() -> list[_Known]:
    reached: set[str] = set()

    def watch(name: str) -> Fault:
        def faulty(original: Call, *arguments: Any, **named: Any) -> Any:
            reached.add(name)
            return original(*arguments, **named)

        return Fault(faulty, None, FAULTS[name].places)

    # Advice is never blamed, and one of its loops would run for hours under some mistakes.
    cases = [entry.load() for entry in find_cases() if entry.manifest.basis != "advice"]
    runs = []
    with seeded(*map(watch, FAULTS)):
        for case in cases:
            reached.clear()
            runs.append((list(reference.play(case)), set(reached)))
    return [
        _Known(case, played, _result(seeded, case, played), reaches)
        for case, (played, reaches) in zip(cases, runs, strict=True)
    ]


def _attempt(case: Case, played: list[reference.Played]) -> attempts.Attempt:
    seen = [in_process.observed(run, one) for run, one in zip(case.runs, played, strict=False)]
    return attempts.judge_attempt(case, seen, "bytes", lambda: True)


def _failures(faults: _Faults, cases: list[_Known]) -> dict[str, CaseResult]:
    """Return the failures under `faults`. Only `cases` can change, so only they are played."""
    with faults():
        plays = [list(reference.play(known.case)) for known in cases]
    changed = (
        _result(faults, known.case, played)
        for known, played in zip(cases, plays, strict=True)
        if not _same(played, known.played)
    )
    return {result.case: result for result in changed if result.falls_short()}


def _result(faults: _Faults, case: Case, played: list[reference.Played]) -> CaseResult:
    """Return the verdict on `played`. As in the runner, a refusal on load is put to a control."""
    attempt = _attempt(case, played)
    was_refused = attempt.verdict == "unsupported"
    if was_refused and (control := control_for(case.runs[len(attempt.seen) - 1])):
        with faults():
            again = list(reference.play(control))
        if not any(b'"emitted"' in line for line in again[0].run.golden.events):
            attempt = _attempt(control, again)
    return attempts.result(case, attempt)


def _same(one: list[reference.Played], other: list[reference.Played]) -> bool:
    return all(
        (a.run, str(a.error)) == (b.run, str(b.error)) for a, b in zip(one, other, strict=True)
    )


def report_on(cases: Sequence[CaseResult]) -> Report:
    return with_blame(Report(backend="", cases=list(cases), report_version=2))


def broken(report: Report) -> list[str]:
    return [clause for clause, standing in report.clauses.items() if standing == "broken"]


@cache
def trial(*names: str) -> Trial:
    """Return the trial of the reference with these faults."""
    faults = [FAULTS[name] for name in names]
    cases = [known for known in _corpus() if known.reaches.intersection(names)]
    clauses = frozenset(fault.clause for fault in faults if fault.clause)
    return Trial(",".join(names), clauses, _failures(partial(seeded, *faults), cases))


def tested_trials() -> list[Trial]:
    """Those that are quick enough for the tests."""
    return [trial(name) for name, fault in FAULTS.items() if fault.clause]


def all_trials() -> list[Trial]:
    trials = tested_trials()
    for name, edit in edits.read().items():
        if (one := edit_trial(name)).failures:
            trials.append(one)
        else:
            why = "no case fails" if edit.swaps() else "it no longer fits"
            click.echo(f"{name}: {why}", err=True)
    return trials


def edit_trial(name: str) -> Trial:
    """Return the trial of the reference with one line of edits.txt."""
    edit = edits.read()[name]
    swaps = edit.swaps()
    changed = {function.__code__ for function, _ in swaps}
    cases = [known for known, own in zip(_corpus(), _calls(), strict=True) if own & changed]
    return Trial(name, frozenset([edit.clause]), _failures(partial(edits.swapped, swaps), cases))


@cache
def _calls() -> list[set[CodeType]]:
    return [_functions_called(known.case) for known in _corpus()]


def _functions_called(case: Case) -> set[CodeType]:
    called: set[CodeType] = set()
    sys.setprofile(lambda frame, *_: called.add(frame.f_code))
    list(reference.play(case))
    sys.setprofile(None)
    return called


def whole_run(one: Trial) -> list[CaseResult]:
    return [one.failures.get(known.case.name, known.result) for known in _corpus()]


def mixes(trials: Sequence[Trial], size: int, count: int, seed: int = 0) -> Iterator[Trial]:
    """Yield runtimes with `size` of the mistakes at once, each against another clause."""
    rng, all_edits = random.Random(10 * seed + size), edits.read()
    while count:
        chosen = rng.sample(trials, size)
        swaps = [
            swap for one in chosen if one.name in all_edits for swap in all_edits[one.name].swaps()
        ]
        clauses = {clause for one in chosen for clause in one.clauses}
        if len(clauses) < size or len(dict(swaps)) < len(swaps):
            continue  # Two edits of one function cannot be combined.
        faults = [FAULTS[one.name] for one in chosen if one.name in FAULTS]
        cases = [k for k in _corpus() if any(k.case.name in one.failures for one in chosen)]
        name = ",".join(one.name for one in chosen)
        yield Trial(name, frozenset(clauses), _failures(partial(_both, swaps, faults), cases))
        count -= 1


@contextmanager
def _both(swaps: list[tuple[FunctionType, CodeType]], faults: list[Fault]) -> Iterator[None]:
    with edits.swapped(swaps), seeded(*faults):
        yield


def score(one: Trial, cases: Sequence[CaseResult]) -> dict[str, int]:
    """Return what the report on `cases` gets right and wrong about the mistakes of `one`."""
    blamed = blame(cases)
    groups = by_blame(case for case in blamed if case.falls_short())
    first, clauses = groups[0] if groups else FailureGroup(None, []), standings(blamed)
    found = {id_ for id_, standing in clauses.items() if standing == "broken"}
    suspected = {id_ for id_, standing in clauses.items() if standing == "suspected"}
    innocent = {id_ for id_, clause in register().items() if clause.basis == "spec"} - one.clauses
    return {
        "runs": 1,
        "mistakes": len(one.clauses),
        "a guilty clause first": first.clause in one.clauses,
        "or among its suspects": not one.clauses.isdisjoint([first.clause, *first.suspects]),
        "guilty clauses broken": len(found & one.clauses),
        "guilty clauses suspected": len(suspected & one.clauses),
        "guilty clauses held": sum(clauses[id_] == "held" for id_ in one.clauses),
        "other spec clauses broken": len(found & innocent),
        "runs with any": bool(found & innocent),
        "other spec clauses suspected": len(suspected & innocent),
        "runs with either": bool((found | suspected) & innocent),
    }


def _measure(title: str, runs: Iterable[tuple[Trial, Sequence[CaseResult]]], verbose: bool) -> None:
    total: Counter[str] = Counter()
    for one, cases in runs:
        total.update(counts := score(one, cases))
        if verbose and (counts["runs with any"] or not counts["a guilty clause first"]):
            click.echo(f"  {one.name} {sorted(one.clauses)}: {broken(report_on(cases))}")
    click.echo(f"{title}: " + ", ".join(f"{name} {count}" for name, count in total.items()))


@click.command()
@click.option("--verbose", "-v", is_flag=True, help="List the runs that blame another rule.")
@click.option("--seed", default=0, help="Draw other mixes. The ranking was tuned on seed 0.")
def main(verbose: bool, seed: int) -> None:
    """Count how often the guilty clauses are found, for single mistakes and for mixes."""
    trials = all_trials()
    _measure("one mistake", ((one, whole_run(one)) for one in trials), verbose)
    for size in range(2, 6):
        mixed = mixes(trials, size, _MIXES, seed)
        _measure(f"{size} mistakes", ((one, whole_run(one)) for one in mixed), verbose)
    smallest = ((one, [min(one.failures.values(), key=lambda case: case.size)]) for one in trials)
    _measure("one mistake, smallest failing case alone", smallest, verbose=False)


if __name__ == "__main__":
    main()
