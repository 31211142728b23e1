"""Reading reports back from disk, and joining the shards of each backend."""

from collections.abc import Iterable
from typing import TypeAlias

from msgspec.structs import replace

from ingot_conform.errors import CannotJudge
from ingot_conform.judge.results import CaseResult
from ingot_conform.report.model import Report
from ingot_conform.report.scores import status
from ingot_conform.suite.versions import RUNTIMES
from ingot_ref.errors import FormatError
from ingot_ref.io import files, jsonio

Shard: TypeAlias = tuple[str, Report]
"""The path of a report file, and the report in it."""


def load_report(path: str) -> Report:
    data = files.read_text(path)
    try:
        report = jsonio.decode(data, Report)
        for version in (report.spec, *(case.since for case in report.cases if case.since)):
            if version not in RUNTIMES:
                raise FormatError(f"this release does not know Runtime {version}; upgrade it")
        for case in report.cases:
            if case.passed != (case.verdict == "pass") or (case.passed and case.known):
                raise FormatError(f"the entry for `{case.case}` says both that it passed and not")
    except FormatError as error:
        raise FormatError(f"{path}: not a report of ingot-conform: {error}", error.line) from None
    return report


def merge(shards: Iterable[Shard]) -> list[Report]:
    """Return one report for each backend, in the order in which they first come."""
    backends: dict[str, list[Shard]] = {}
    for shard in shards:
        backends.setdefault(shard[1].backend, []).append(shard)
    return [_join(own) for own in backends.values()]


def _join(shards: list[Shard]) -> Report:
    first_path, first = shards[0]
    cases: dict[str, tuple[str, CaseResult]] = {}
    for path, report in shards:
        if (report.compare, report.strict) != (first.compare, first.strict):
            raise _not_one_run(f"{first_path} and {path} differ in --compare or --strict")
        if report.spec != first.spec:
            raise _not_one_run(f"{first_path} and {path} differ in --spec")
        for case in report.cases:
            seen_in, seen = cases.setdefault(case.case, (path, case))
            if (seen.verdict, status(seen)) != (case.verdict, status(case)):
                raise _not_one_run(
                    f"`{case.case}` is `{_verdict(seen)}` in {seen_in} "
                    f"and `{_verdict(case)}` in {path}"
                )
    reports = [report for _, report in shards]
    _refuse_missing_shards(reports)
    return replace(
        first,
        shard=None,
        cases=[cases[name][1] for name in sorted(cases)],
        stale=dict(sorted(entry for report in reports for entry in report.stale.items())),
        new_causes=dict(sorted(entry for report in reports for entry in report.new_causes.items())),
        # Each shard's command updates only its own part of the baseline.
        mend=" && ".join(sorted({report.mend for report in reports if report.mend})) or None,
        not_run=sum(report.not_run for report in reports),
    )


def _refuse_missing_shards(reports: list[Report]) -> None:
    """Raise `CannotJudge` if a shard is missing, so that a part never passes for the whole."""
    present = {report.shard for report in reports if report.shard}
    for total in sorted({total for _, total in present}):
        if missing := next((n for n in range(1, total + 1) if (n, total) not in present), None):
            raise CannotJudge(
                f"shard {missing}/{total} of `{reports[0].backend}` is missing; "
                "pass the reports of all the shards"
            )


def _verdict(case: CaseResult) -> str:
    return f"{case.verdict}, known" if case.known else case.verdict


def _not_one_run(why: str) -> CannotJudge:
    return CannotJudge(
        f"{why}, so they are not shards of one run; to lay them side by side, "
        "give each a label, as in LABEL=FILE"
    )
