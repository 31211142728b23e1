"""Failures, grouped so that each group is one thing to fix."""

from collections import Counter
from collections.abc import Iterable

import msgspec

from ingot_conform.compare.findings import Finding
from ingot_conform.judge.results import CaseResult
from ingot_ref.io.text import counted

_MOST_SYMPTOMS = 3


class FailureGroup(msgspec.Struct, frozen=True):
    """The cases that are blamed on one clause, or that share a cause and blame no clause."""

    clause: str | None
    cases: list[CaseResult]
    """The case that shows the mistake best comes first."""

    @property
    def findings(self) -> list[Finding]:
        """The first case's findings, without those that belong to another group."""
        return _findings(self.cases[0], self.clause)

    @property
    def suspects(self) -> tuple[str, ...]:
        """The likely clause and the runners-up. Empty if a finding names the clause for certain."""
        if all(case.suspects[:1] == (self.clause,) for case in self.cases):
            return self.cases[0].suspects
        return ()

    @property
    def cause(self) -> str:
        """What goes wrong in the first case, in words that hold for all the cases like it."""
        if not self.findings:
            return self.cases[0].cause
        first = self.findings[0]
        causes = {found.cause for case in self.cases for found in _findings(case, self.clause)[:1]}
        # With no clause beside it, a symptom alone would not tell two groups apart.
        return first.title if causes == {first.title} or not self.clause else first.symptom

    @property
    def symptoms(self) -> dict[str, int]:
        """How many of the cases go wrong in each way. The rarer ways are counted together."""
        counts = Counter(_symptom(case, self.clause) for case in self.cases).most_common()
        if len(counts) == 1:
            return {self.cause: len(self.cases)}
        if len(counts) > _MOST_SYMPTOMS:
            rare = sum(count for _, count in counts[_MOST_SYMPTOMS - 1 :])
            counts[_MOST_SYMPTOMS - 1 :] = [("other symptoms", rare)]
        return dict(counts)

    @property
    def summary(self) -> str:
        """The symptoms, each with its number of cases if there are several."""
        if len(self.symptoms) == 1:
            return self.cause
        return "; ".join(f"{how} ({counted(n, 'case')})" for how, n in self.symptoms.items())

    @property
    def title(self) -> str:
        return f"{self.clause}: {self.summary}" if self.clause else self.summary


def by_blame(cases: Iterable[CaseResult]) -> list[FailureGroup]:
    """Return the groups, the largest first. A case that shows two mistakes is in two groups."""
    found: dict[tuple[str | None, str], list[CaseResult]] = {}
    for case in sorted(cases, key=lambda case: (len(case.guilty) > 1, case.size)):
        for clause in case.guilty or [None]:
            found.setdefault((clause, "" if clause else case.cause), []).append(case)
    groups = [FailureGroup(clause, _best_first(own, clause)) for (clause, _), own in found.items()]
    return sorted(groups, key=lambda group: len(group.cases), reverse=True)


def _best_first(cases: list[CaseResult], clause: str | None) -> list[CaseResult]:
    """Sort the cases, starting with a small one that has the usual symptom and no other mistake."""
    counts = Counter(_symptom(case, clause) for case in cases)
    return sorted(cases, key=lambda case: (len(case.guilty) > 1, -counts[_symptom(case, clause)]))


def _findings(case: CaseResult, clause: str | None) -> list[Finding]:
    """Return the findings of `case` that concern `clause`, if the case shows several mistakes."""
    if len(case.guilty) < 2:
        return list(case.details)
    own = [found for found in case.details if found.clause in (clause, None)]
    return [found for found in own if found.clause] or list(case.against_specs or own)


def _symptom(case: CaseResult, clause: str | None) -> str:
    return next((found.symptom for found in _findings(case, clause)), case.cause)
