"""Tracing the failures of a run to the clauses that they break.

A finding that shows its clause, such as a key out of order, is blamed on that clause. The other
failures are shared out among their likeliest clauses by `ranking.py`. Neither step changes a
verdict or either of a run's two answers.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from ingot_conform.judge.blame.failures import named_clauses
from ingot_conform.judge.blame.ranking import suspects_by_case
from ingot_conform.judge.blame.wire import narrowed
from ingot_conform.judge.results import CaseResult
from ingot_conform.suite.versions import NEWEST


def blame(cases: Sequence[CaseResult], spec: str = NEWEST) -> list[CaseResult]:
    """Return `cases`, with `guilty` and `suspects` filled in for each that failed."""
    judged = [case for case in cases if case.verdict != "unsupported" and case.basis != "advice"]
    suspects = suspects_by_case(judged, spec) if _can_be_ranked(judged) else {}
    return narrowed([_blamed(case, suspects.get(case.case, ())) for case in cases])


def _can_be_ranked(judged: Sequence[CaseResult]) -> bool:
    """Return whether the cases pin any clause, and the backend answered any of them."""
    never_answers = all(case.details and case.details[0].kind == "no-answer" for case in judged)
    return any(case.clauses for case in judged) and not never_answers


def _blamed(case: CaseResult, suspects: tuple[str, ...]) -> CaseResult:
    if not case.falls_short():
        return case
    named = named_clauses(case)
    if suspects and suspects[0] in named:
        suspects = ()
    return replace(case, guilty=tuple(dict.fromkeys([*suspects[:1], *named])), suspects=suspects)
