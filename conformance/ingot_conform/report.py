"""The one report. Every output format is a view of it."""

from collections.abc import Iterable
from typing import Literal, TypeAlias, get_args

from ingot_conform.case import area_of
from ingot_conform.clauses import Basis
from ingot_conform.compare import Mode
from ingot_conform.findings import Finding
from ingot_ref.jsonio import Structure, always_written

Verdict: TypeAlias = Literal["pass", "fail", "crash", "timeout", "unsupported"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


class CaseResult(Structure, frozen=True, kw_only=True):
    """The verdict on one case. The first five fields are those of Ingot's own report."""

    case: str
    what: str
    pins: list[str]
    passed: bool
    findings: list[str]
    verdict: Verdict
    basis: Basis | None = None
    clauses: tuple[str, ...] = ()
    details: tuple[Finding, ...] = ()
    """The findings again, each with its cause and a diff."""
    backend_said: tuple[str, ...] = ()
    """The backend's own error text, and the plain lines of its stderr."""
    rerun: str | None = None
    known: str | None = None
    """The baseline's reason for this failure."""

    @property
    def area(self) -> str:
        return area_of(self.case)

    @property
    def cause(self) -> str:
        return self.details[0].cause if self.details else self.verdict

    @property
    def lacks(self) -> list[str]:
        """The features for want of which the case is unsupported."""
        return self.cause.split("`")[1::2] if self.verdict == "unsupported" else []

    def falls_short(self, strict: bool = False) -> bool:
        return not self.passed and (strict or self.verdict != "unsupported")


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
