"""Tracing the failures of a run to the clauses that they offend.

1. A finding that shows its clause, such as a key out of order, is blamed on that.
2. Of the other differences in a case, the first is kept. Those that look like one mistake, by
   their symptoms and by what their cases have in common, form a group (`evidence.py`).
3. Clauses are weighed for each group (`suspects.py`), and groups with one mistake behind them are
   joined (`joining.py`). The likeliest clause of each is guilty.
4. A case over the wire takes the clause that scripted cases show (`wire.py`).
"""

from collections.abc import Sequence

from msgspec.structs import replace

from ingot_conform.judge.blame.evidence import Evidence, Failure, named_clauses
from ingot_conform.judge.blame.joining import mistakes
from ingot_conform.judge.blame.suspects import Group
from ingot_conform.judge.blame.wire import narrowed
from ingot_conform.judge.results import CaseResult

_ENOUGH = 100
"""So many cases must run for their passing and failing to tell one rule from another."""
_POSSIBLE, _CLEAR = 0.25, 0.6
"""The share of the suspicion that a clause needs among so many cases, and among fewer."""
_HABIT = 3
"""A backend that crashes where so many rules end a run keeps them, and only fails the wrong way."""


def blame(cases: Sequence[CaseResult]) -> list[CaseResult]:
    """`cases`, with the guilty clauses of each that failed."""
    traced = _trace([case for case in cases if _is_judged(case)])
    return narrowed(
        [
            replace(
                case, guilty=(*dict.fromkeys([*traced.get(case.case, ()), *named_clauses(case)]),)
            )
            if case.falls_short()
            else case
            for case in cases
        ]
    )


def _is_judged(case: CaseResult) -> bool:
    return case.verdict != "unsupported" and case.basis != "advice"


def _trace(judged: list[CaseResult]) -> dict[str, list[str]]:
    if not any(case.clauses for case in judged):
        return {}
    if all(case.details and case.details[0].kind == "no-answer" for case in judged):
        return {}  # A backend that never answers shows nothing of any rule.
    traced = [
        (failure, clause)
        for group in mistakes(Evidence(judged))
        if (clause := _guilty(group, is_scant=len(judged) < _ENOUGH))
        for failure in group.failures
    ]
    if len({clause for failure, clause in traced if _crashes_to_fail(failure)}) >= _HABIT:
        traced = [(failure, clause) for failure, clause in traced if not _crashes_to_fail(failure)]
    return {failure.case.case: [clause] for failure, clause in traced}


def _crashes_to_fail(failure: Failure) -> bool:
    return failure.case.verdict == "crash" and "fails" in failure.traits


def _guilty(group: Group, is_scant: bool) -> str | None:
    share = group.shares.get(group.likeliest, 0)
    if group.is_plain:
        return group.likeliest
    if is_scant:
        return group.likeliest if share >= _CLEAR and not group.is_a_budget_in_doubt() else None
    if any(failure.case.against_specs for failure in group.failures):
        return group.likeliest if share >= _POSSIBLE else None
    if sum(group.shares.values()) >= _CLEAR:
        return group.likeliest
    # These two cover any difference that no spec speaks of.
    place = group.failures[0].finding.place
    return "artifacts.files" if place.artifact else "events.fields" if place.event else None
