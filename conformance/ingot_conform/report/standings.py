"""The standing of each clause, which rests on what the backend did with the clause's own cases."""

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
    return {
        clause: _blockers(clause, related)
        for clause, related in by_clause(cases).items()
        if found.get(clause) == "blocked"
    }


def reasons_untested(cases: Sequence[CaseResult], found: dict[str, Standing]) -> dict[str, str]:
    """Return why each untested clause is so, as a phrase."""
    was_live = any(case.area.startswith("live-") for case in cases)
    return {
        clause: _why_untested(clause, related, was_live)
        for clause, related in by_clause(cases).items()
        if found.get(clause) == "untested"
    }


def _standing(clause: str, related: Sequence[CaseResult]) -> Standing:
    if any(_breaks(clause, case) for case in related):
        return "broken"
    own = own_cases(clause, related)
    unmet = [case for case in own if not is_met(clause, case)]
    if any(case.verdict == "advice" for case in unmet):
        return "advice"
    if any(case.falls_short() for case in unmet):
        return "blocked"
    if own and not unmet:
        return "held"
    return "untestable" if register()[clause].untestable else "untested"


def _breaks(clause: str, case: CaseResult) -> bool:
    """Return whether a finding names `clause`, or it is the only explanation of its own case."""
    if clause not in case.guilty or is_met(clause, case):
        return False
    return case.suspects[:1] != (clause,) or case.clauses[:1] == (clause,)


def _blockers(clause: str, related: Sequence[CaseResult]) -> list[str]:
    unmet = [case for case in own_cases(clause, related) if not is_met(clause, case)]
    groups = by_blame(case for case in unmet if case.falls_short())
    names = [group.cause if group.clause in (None, clause) else group.clause for group in groups]
    return [name for name in names if name]


def _why_untested(clause: str, related: Sequence[CaseResult], was_live: bool) -> str:
    if own_cases(clause, related):
        return "its cases were not compared on their bytes"
    if lacking := {feature for case in related for feature in case.lacks}:
        return f"its cases need {listing(lacking)}"
    if register()[clause].live and not was_live:
        return "only a live run can test it"
    return "none of its cases was run"
