"""The results of one run, as data. Every output format is a view of a `Report`."""

from typing import Literal

from msgspec.structs import replace

from ingot_conform.compare.events import Mode
from ingot_conform.judge.results import CaseResult
from ingot_conform.report.answers import SAME_BYTES, SPECS_KEPT, RunAnswer, same_bytes, specs_kept
from ingot_conform.report.ladder import in_words, rungs
from ingot_conform.report.scores import Standing
from ingot_conform.report.standings import blockers, reasons_untested, standings
from ingot_conform.suite.versions import UNSTATED, in_force
from ingot_ref.io.jsonio import Structure, always_written


class Report(Structure, frozen=True, kw_only=True):
    """One backend's results. It has no timestamps, so the same verdicts give the same bytes."""

    contract: Literal["0.1"] = always_written("0.1")
    backend: str
    cases: list[CaseResult]
    report_version: Literal[1, 2]
    """Version 2 adds `specsKept`, `sameBytes` and `clauses`."""
    spec: str = always_written(UNSTATED)
    """The version of the Runtime spec that the backend was judged on."""
    ladder: dict[str, str] = {}
    """Whether the backend keeps that version of the spec, and each of the two before it."""
    specs_kept: RunAnswer | None = None
    """Whether the backend does what the specs state."""
    same_bytes: RunAnswer | None = None
    """Whether the backend writes the same bytes as Ingot."""
    clauses: dict[str, Standing] = {}
    """The standing of each clause. The broken ones come first, by their number of failures."""
    blocked_by: dict[str, list[str]] = {}
    """For each blocked clause, the clauses that fail its cases, or the cause if none is named."""
    why_untested: dict[str, str] = {}
    """For each untested clause, the reason."""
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
    """The I and N of `--shard I/N`, if this is one shard of a run."""
    not_run: int = 0
    """How many chosen cases `--fail-fast` left out."""

    @property
    def answers(self) -> dict[str, RunAnswer]:
        """The two overall answers, keyed by the words of their questions."""
        both = {SPECS_KEPT: self.specs_kept, SAME_BYTES: self.same_bytes}
        return {question: answer for question, answer in both.items() if answer}

    @property
    def ladder_line(self) -> str:
        return in_words(self.ladder)

    @property
    def failures(self) -> list[CaseResult]:
        """The cases that fall short and that no baseline excuses."""
        return [case for case in self.cases if case.falls_short(self.strict) and not case.known]

    @property
    def advice(self) -> list[CaseResult]:
        """The cases whose advice the backend does not follow. They never fail a run."""
        return [case for case in self.cases if case.verdict == "advice"]

    @property
    def ok(self) -> bool:
        return not self.failures and not self.stale


def with_blame(report: Report) -> Report:
    """Return `report` with the fields that are derived from its cases, such as the blame."""
    cases = report.cases
    if any(case.falls_short() for case in cases):
        from ingot_conform.judge.blame import blame  # Slow to import, and often not needed.

        cases = blame(cases, report.spec)
    clauses = {
        id_: standing
        for id_, standing in standings(cases).items()
        if standing == "broken" or in_force(id_, report.spec)
    }
    binding = [case for case in cases if case.basis != "advice"]
    return replace(
        report,
        report_version=2,
        cases=cases,
        clauses=clauses,
        blocked_by=blockers(cases, clauses),
        why_untested=reasons_untested(cases, clauses),
        ladder=rungs(binding, report.spec),
        specs_kept=specs_kept(binding),
        same_bytes=same_bytes(binding, report.compare),
    )
