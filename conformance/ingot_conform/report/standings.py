"""The standing of each clause, such as held or broken. It depends on the clause's own cases."""

from collections.abc import Sequence

from ingot_conform.judge.results import CaseResult
from ingot_conform.report.groups import by_blame
from ingot_conform.report.scores import Standing, by_clause, is_met, own_cases
from ingot_conform.suite.clauses import register
from ingot_ref.errors import listing


def standings(cases: Sequence[CaseResult]) -> dict[str, Standing]:
    """Return the standing of every clause. The broken ones come first, the largest group first."""
    found = {clause: _standing(clause, related) for clause, related in by_clause(cases).items()}
    blamed = [group.clause for group in by_blame(case for case in cases if case.guilty)]
    broken = [clause for clause in blamed if clause and found.get(clause) == "broken"]
    return {clause: found[clause] for clause in [*broken, *found]}


def blockers(cases: Sequence[CaseResult], found: dict[str, Standing]) -> dict[str, list[str]]:
    """Return what fails the cases of each blocked clause: other clauses, or else a cause."""
    # One case's message may quote a path or a name, so a cause is worded once for all its cases.
    causes = {
        case.case: group.cause
        for group in by_blame(case for case in cases if case.falls_short() and not case.guilty)
        for case in group.cases
    }
    return {
        clause: _blockers(clause, related, causes)
        for clause, related in by_clause(cases).items()
        if found.get(clause) == "blocked"
    }


def reasons_untested(cases: Sequence[CaseResult], found: dict[str, Standing]) -> dict[str, str]:
    """Return a phrase for each untested clause that says why it was not tested."""
    was_live = any(case.is_live for case in cases)
    return {
        clause: _why_untested(clause, related, was_live)
        for clause, related in by_clause(cases).items()
        if found.get(clause) == "untested"
    }


def _standing(clause: str, related: Sequence[CaseResult]) -> Standing:
    if evidence := [case for case in related if _points_to(clause, case)]:
        return "suspected" if all(_rivals(clause, case) for case in evidence) else "broken"
    own = own_cases(clause, related)
    unmet = [case for case in own if not is_met(clause, case)]
    if any(case.verdict == "advice" for case in unmet):
        return "advice"
    if any(case.falls_short() for case in unmet):
        return "blocked"
    if own and not unmet:
        return "held"
    return "untestable" if register()[clause].untestable else "untested"


def _points_to(clause: str, case: CaseResult) -> bool:
    """Return whether `case` is evidence that `clause` is broken.

    It does if a finding names the clause. If the clause is only the likeliest suspect, the case
    must also be one of the clause's own.
    """
    if clause not in case.guilty or is_met(clause, case):
        return False
    return case.suspects[:1] != (clause,) or case.clauses[:1] == (clause,)


def _rivals(clause: str, case: CaseResult) -> tuple[str, ...]:
    """Return the other suspects in `case`, if `clause` is only its likely cause."""
    return case.suspects[1:] if case.suspects[:1] == (clause,) else ()


def _blockers(clause: str, related: Sequence[CaseResult], causes: dict[str, str]) -> list[str]:
    unmet = [case for case in own_cases(clause, related) if not is_met(clause, case)]
    names = []
    for group in by_blame(case for case in unmet if case.falls_short()):
        if group.clause is None:
            names.append(causes[group.cases[0].case])
        else:
            names.append(group.cause if group.clause == clause else group.clause)
    return names


def _why_untested(clause: str, related: Sequence[CaseResult], was_live: bool) -> str:
    if own_cases(clause, related):
        return "its cases were not compared on their bytes"
    if lacking := {feature for case in related for feature in case.lacks}:
        return f"its cases need {listing(lacking)}"
    if register()[clause].live and not was_live:
        return "only a live run can test it"
    return "none of its cases was run"
