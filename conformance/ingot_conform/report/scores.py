"""How a backend did in all, by area and by clause."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias, get_args

from ingot_conform.judge.results import CaseResult, Verdict
from ingot_conform.report.groups import by_blame
from ingot_conform.suite.clauses import register

Standing: TypeAlias = Literal["held", "broken", "blocked", "advice", "untested", "untestable"]
STANDINGS: tuple[Standing, ...] = get_args(Standing)

Status: TypeAlias = Verdict | Literal["known"]
WORDS: dict[Status, str] = {
    "pass": "passed",
    "fail": "failed",
    "crash": "crashed",
    "timeout": "timed out",
    "known": "known to fail",
    "unsupported": "unsupported",
    "advice": "with advice",
}
NOT_RUN = "not run"


def status(case: CaseResult) -> Status:
    return "known" if case.known else case.verdict


def counts(cases: Iterable[CaseResult]) -> dict[Status, int]:
    found = Counter(map(status, cases))
    return {name: found[name] for name in WORDS if found[name]}


def by_area(cases: Iterable[CaseResult]) -> dict[str, list[CaseResult]]:
    areas: dict[str, list[CaseResult]] = {}
    for case in cases:
        areas.setdefault(case.area, []).append(case)
    return dict(sorted(areas.items()))


def by_clause(cases: Iterable[CaseResult]) -> dict[str, list[CaseResult]]:
    """Every clause of the register, with the cases that pin it or are traced to it."""
    clauses: dict[str, list[CaseResult]] = {clause: [] for clause in register()}
    for case in cases:
        for clause in clauses.keys() & {*case.clauses, *case.guilty}:
            clauses[clause].append(case)
    return clauses


def standings(cases: Sequence[CaseResult]) -> dict[str, Standing]:
    """Of every clause. The broken ones come first, in the order of their groups."""
    groups = by_blame(case for case in cases if case.guilty)
    found: dict[str, Standing] = {group.clause: "broken" for group in groups if group.clause}
    for clause, pinning in by_clause(cases).items():
        found.setdefault(clause, _unbroken(clause, pinning))
    return found


def _unbroken(clause: str, pinning: list[CaseResult]) -> Standing:
    if any(case.verdict == "advice" and case.clauses[:1] == (clause,) for case in pinning):
        return "advice"
    if any(case.passed for case in pinning):
        return "held"
    if any(case.falls_short() for case in pinning):
        return "blocked"
    return "untestable" if register()[clause].untestable else "untested"


def ratio(cases: Iterable[CaseResult]) -> str:
    """How many passed, of those that were judged."""
    judged = [case for case in cases if case.verdict not in ("unsupported", "advice")]
    return f"{sum(case.passed for case in judged)}/{len(judged)}" if judged else "-"
