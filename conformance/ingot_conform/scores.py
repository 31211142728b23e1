"""How a backend did by area and by clause."""

from collections.abc import Iterable
from typing import Literal, TypeAlias, get_args

from ingot_conform.clauses import register
from ingot_conform.report import CaseResult

Standing: TypeAlias = Literal["held", "broken", "untested", "untestable"]
STANDINGS: tuple[Standing, ...] = get_args(Standing)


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


def score(cases: Iterable[CaseResult]) -> tuple[int, int]:
    """How many passed, and how many were judged."""
    judged = [case for case in cases if case.verdict != "unsupported"]
    return sum(case.passed for case in judged), len(judged)
