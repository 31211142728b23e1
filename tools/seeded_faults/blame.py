"""Which rule is blamed for each seeded fault: `PYTHONPATH=tools python -m seeded_faults.blame`."""

import sys
from collections.abc import Sequence
from functools import cache

import click
import msgspec

from corpus import in_process
from ingot_conform.judge import attempts
from ingot_conform.judge.results import CaseResult
from ingot_conform.oracle import reference
from ingot_conform.report.model import Report, with_blame
from ingot_conform.suite.case import Case
from ingot_conform.suite.selection import find_cases

from . import FAULTS
from .patching import Fault, seeded


class _Known(msgspec.Struct, frozen=True):
    """A case, what the sound reference does with it, and the faults whose code it reaches."""

    case: Case
    played: list[reference.Played]
    result: CaseResult
    reaches: set[str]


@cache
def _corpus() -> list[_Known]:
    reached: set[str] = set()

    def watch(name: str) -> Fault:
        def faulty(original, *arguments, **named):  # type: ignore[no-untyped-def]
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


def results(*names: str) -> list[CaseResult]:
    """Of the reference with these faults. Only a case that they can change is played again."""
    corpus = _corpus()
    with seeded(*(FAULTS[name] for name in names)):
        plays = [
            list(reference.play(known.case)) if known.reaches.intersection(names) else known.played
            for known in corpus
        ]
    return [
        known.result if _same(played, known.played) else _result(known.case, played)
        for known, played in zip(corpus, plays, strict=True)
    ]


def _same(one: list[reference.Played], other: list[reference.Played]) -> bool:
    return all(
        (a.run, str(a.error)) == (b.run, str(b.error)) for a, b in zip(one, other, strict=True)
    )


def broken(cases: Sequence[CaseResult]) -> list[str]:
    """In the order of the report."""
    report = with_blame(Report(backend="", cases=list(cases), report_version=2))
    return [clause for clause, standing in report.clauses.items() if standing == "broken"]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(FAULTS)))
def main(names: tuple[str, ...]) -> None:
    """List the clauses that are called broken for each fault. Exits 1 if the target is missed."""
    names = names or tuple(name for name in FAULTS if FAULTS[name].clause)
    found, right = {}, []
    for name in names:
        clauses = found[name] = broken(results(name))
        right += [name] if clauses[:1] == [FAULTS[name].clause] else []
        note = "" if name in right else f" (guilty: {FAULTS[name].clause})"
        click.echo(f"{name:40} {', '.join(clauses)}{note}")
    alone, most = sum(len(found[name]) == 1 for name in right), max(map(len, found.values()))
    click.echo(f"{len(right)} of {len(names)} first, {alone} alone; at most {most} broken")
    sys.exit(len(right) < 0.95 * len(names) or most > 3)


if __name__ == "__main__":
    main()
