"""Which rule is blamed for each seeded fault: `PYTHONPATH=tools python -m seeded_faults.blame`."""

import shlex
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import click
import msgspec

from corpus import in_process
from ingot_conform.backend import Backend
from ingot_conform.judge import attempts
from ingot_conform.judge.results import CaseResult
from ingot_conform.oracle import reference
from ingot_conform.report.model import Report, with_blame
from ingot_conform.suite.case import Case
from ingot_conform.suite.selection import find_cases
from ingot_conform.trial import try_case

from . import FAULTS, held_out
from .patching import Call, Fault, seeded

_SKELETON = Path(__file__).parent.parent / "adapters" / "node"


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


def _in_node(cases: list[Case], old: str = "", new: str = "") -> list[CaseResult]:
    """Of a copy of the Node skeleton with one edit."""
    with tempfile.TemporaryDirectory() as folder:
        for source in _SKELETON.glob("*.mjs"):
            Path(folder, source.name).write_bytes(
                source.read_bytes().replace(old.encode(), new.encode())
            )
        command = shlex.join(["node", str(Path(folder, "adapter.mjs"))])
        with Backend(command, worker=True) as backend:
            return [try_case(backend, case) for case in cases]


def _rows(names: Sequence[str], is_held_out: bool) -> Iterator[tuple[str, str | None, list[str]]]:
    """Each fault, its guilty clause and those that are called broken."""
    for name in names:
        yield name, FAULTS[name].clause, broken(results(name))
    if is_held_out:
        # The skeleton is unfinished, so only the cases that it passes show one fault alone.
        cases = [known.case for known in _corpus()]
        cases = [case for case, result in zip(cases, _in_node(cases), strict=True) if result.passed]
        for name, (clause, old, new) in held_out.IN_NODE.items():
            yield f"node: {name}", clause, broken(_in_node(cases, old, new))


def batch(is_held_out: bool) -> list[str]:
    return [
        name
        for name, fault in FAULTS.items()
        if fault.clause and (fault.faulty.__module__ == held_out.__name__) == is_held_out
    ]


@click.command()
@click.option("--held-out", "is_held_out", is_flag=True, help="Those that the tests leave out.")
def main(is_held_out: bool) -> None:
    """List the clauses that are called broken for each fault. Exits 1 if the target is missed."""
    sizes, right = [], []
    for name, guilty, clauses in _rows(batch(is_held_out), is_held_out):
        sizes.append(len(clauses))
        right += [len(clauses)] if clauses[:1] == [guilty] else []
        note = "" if clauses[:1] == [guilty] else f" (guilty: {guilty})"
        click.echo(f"{name:40} {', '.join(clauses)}{note}")
    counts = f"{len(right)} of {len(sizes)} first, {right.count(1)} alone"
    click.echo(f"{counts}; at most {max(sizes)} broken")
    sys.exit(len(right) < 0.95 * len(sizes) or max(sizes) > 3)


if __name__ == "__main__":
    main()
