"""How a backend did in all, by area and by clause."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, TypeAlias, get_args

from ingot_conform.judge.results import CaseResult, Verdict
from ingot_conform.suite.clauses import register

Standing: TypeAlias = Literal[
    "held", "broken", "suspected", "blocked", "advice", "untested", "untestable"
]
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
    """Return every clause of the register, with the cases that pin it or are traced to it."""
    clauses: dict[str, list[CaseResult]] = {clause: [] for clause in register()}
    for case in cases:
        for clause in clauses.keys() & {*case.clauses, *case.guilty}:
            clauses[clause].append(case)
    return clauses


def own_cases(clause: str, cases: Iterable[CaseResult]) -> list[CaseResult]:
    """Return the cases that decide the standing of `clause`: those that ran and name it first.

    If there are none, the cases that name it later are used. If any of those meets the clause, the
    others are left out, since they probably fail for another reason.
    """
    ran = [case for case in cases if case.verdict != "unsupported" and clause in case.clauses]
    if own := [case for case in ran if case.clauses[0] == clause]:
        return own
    ran = [case for case in ran if case.verdict != "advice"]
    return [case for case in ran if is_met(clause, case)] or ran


def is_met(clause: str, case: CaseResult) -> bool:
    """Return whether the backend did what `clause` asks in `case`.

    A de-facto clause asks for Ingot's bytes. Any other asks only for what the specs state.
    """
    if register()[clause].basis == "de-facto":
        return case.passed and case.same_bytes is not False
    return case.passed or case.against_specs == ()


def ratio(cases: Iterable[CaseResult]) -> str:
    """Return how many passed, of those that were judged."""
    judged = [case for case in cases if case.verdict not in ("unsupported", "advice")]
    return f"{sum(case.passed for case in judged)}/{len(judged)}" if judged else "-"
