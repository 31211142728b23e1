"""How a backend did in all, by area and by clause."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, TypeAlias, get_args

from ingot_conform.judge.results import CaseResult, Verdict
from ingot_conform.suite.clauses import register

Standing: TypeAlias = Literal["held", "broken", "untested", "untestable"]
STANDINGS: tuple[Standing, ...] = get_args(Standing)

Status: TypeAlias = Verdict | Literal["known"]
WORDS: dict[Status, str] = {
    "pass": "passed",
    "fail": "failed",
    "crash": "crashed",
    "timeout": "timed out",
    "known": "known to fail",
    "unsupported": "unsupported",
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
    """Every clause of the register, with the cases that pin it."""
    clauses: dict[str, list[CaseResult]] = {clause: [] for clause in register()}
    for case in cases:
        for clause in clauses.keys() & case.clauses:
            clauses[clause].append(case)
    return clauses


def standing(clause: str, cases: list[CaseResult]) -> Standing:
    """One failing case breaks a clause. An unsupported one says nothing about it."""
    if any(case.falls_short() for case in cases):
        return "broken"
    if any(case.passed for case in cases):
        return "held"
    return "untestable" if register()[clause].untestable else "untested"


def ratio(cases: Iterable[CaseResult]) -> str:
    """How many passed, of those that were judged."""
    judged = [case for case in cases if case.verdict != "unsupported"]
    return f"{sum(case.passed for case in judged)}/{len(judged)}" if judged else "-"
