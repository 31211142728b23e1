"""The one report. Every output format is a view of it."""

from collections.abc import Iterable
from typing import Literal

from ingot_conform.compare.events import Mode
from ingot_conform.judge.results import CaseResult
from ingot_ref.io.jsonio import Structure, always_written


class Report(Structure, frozen=True, kw_only=True):
    """One backend's results. It holds no clock, so the same verdicts give the same bytes."""

    contract: Literal["0.1"] = always_written("0.1")
    backend: str
    cases: list[CaseResult]
    report_version: Literal[1]
    compare: Mode = always_written("bytes")
    strict: bool = False
    """Whether `unsupported` counts as a failure."""
    stale: dict[str, str] = {}
    """Entries of the baseline that no longer hold, and why."""
    new_causes: dict[str, str] = {}
    """Cases in the baseline that now fail for a cause which it does not record, and that cause."""
    mend: str | None = None
    """The command that brings the baseline up to date."""
    shard: tuple[int, int] | None = None
    """Which of how many, if this is one shard of a run."""
    not_run: int = 0
    """How many chosen cases `--fail-fast` left out."""

    @property
    def failures(self) -> list[CaseResult]:
        """The cases that fall short and that no baseline excuses."""
        return [case for case in self.cases if case.falls_short(self.strict) and not case.known]

    @property
    def ok(self) -> bool:
        return not self.failures and not self.stale


def by_cause(cases: Iterable[CaseResult]) -> list[list[CaseResult]]:
    """Cases grouped by the cause of their first finding, the most common first."""
    groups: dict[str, list[CaseResult]] = {}
    for case in cases:
        groups.setdefault(case.cause, []).append(case)
    return sorted(groups.values(), key=len, reverse=True)
