"""Failures gathered by what there is to fix."""

from collections.abc import Iterable

import msgspec

from ingot_conform.compare.findings import Finding
from ingot_conform.judge.results import CaseResult


class FailureGroup(msgspec.Struct, frozen=True):
    """The cases that are traced to one clause or, if to none, that fail for one cause."""

    clause: str | None
    cases: list[CaseResult]
    """The smallest first."""

    @property
    def findings(self) -> list[Finding]:
        """Those of the smallest case, less any that belong to another group."""
        case = self.cases[0]
        own = [found for found in case.details if found.clause in (self.clause, None)]
        if len(case.guilty) < 2:
            return list(case.details)
        if shown := [found for found in own if found.clause]:
            return shown
        return list(case.against_specs or own)

    @property
    def suspects(self) -> tuple[str, ...]:
        """The clause and its close rivals. Empty if a finding names the clause."""
        if all(case.suspects[:1] == (self.clause,) for case in self.cases):
            return self.cases[0].suspects
        return ()

    @property
    def cause(self) -> str:
        return self.findings[0].cause if self.findings else self.cases[0].cause

    @property
    def title(self) -> str:
        return f"{self.clause}: {self.cause}" if self.clause else self.cause


def by_blame(cases: Iterable[CaseResult]) -> list[FailureGroup]:
    """The largest group first. A case that shows two mistakes is in two groups."""
    found: dict[tuple[str | None, str], list[CaseResult]] = {}
    # A case with a single mistake shows it best.
    for case in sorted(cases, key=lambda case: (len(case.guilty) > 1, case.size)):
        for clause in case.guilty or [None]:
            found.setdefault((clause, "" if clause else case.cause), []).append(case)
    groups = [FailureGroup(clause, own) for (clause, _), own in found.items()]
    return sorted(groups, key=lambda group: len(group.cases), reverse=True)
