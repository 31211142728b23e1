"""The reports of one or more backends as tables, with a column for each backend."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

import msgspec

from ingot_conform.judge.results import CaseResult
from ingot_conform.report import scores
from ingot_conform.report.model import Report
from ingot_conform.report.scores import NOT_RUN, WORDS, counts, ratio, status
from ingot_conform.suite.clauses import register
from ingot_conform.suite.versions import order
from ingot_ref.io.text import counted

Table: TypeAlias = list[list[str]]
"""Rows of text. Each starts with its own name, and goes on with a cell for each backend."""


class Row(msgspec.Struct, frozen=True):
    """One case, and each backend's result, or `None` where its report lacks the case."""

    case: CaseResult
    results: list[CaseResult | None]

    @property
    def statuses(self) -> list[str]:
        return [status(result) if result else NOT_RUN for result in self.results]

    @property
    def verdicts(self) -> list[str | None]:
        """Each backend's verdict, or `None` if it did not run the case or lacks a feature."""
        return [
            result.verdict if result and result.verdict != "unsupported" else None
            for result in self.results
        ]

    @property
    def differs(self) -> bool:
        """Whether the backends that ran the case differ. A baseline does not change a verdict."""
        return differ(self.verdicts)

    @property
    def is_run_by_some(self) -> bool:
        return None in self.verdicts and any(self.verdicts)


def differ(results: Sequence[str | None]) -> bool:
    """Return whether the results differ, apart from those that are `None`."""
    return len({*results} - {None}) > 1


def rows(reports: Sequence[Report]) -> list[Row]:
    columns = [{case.case: case for case in report.cases} for report in reports]
    cases = {name: case for column in reversed(columns) for name, case in column.items()}
    return [Row(cases[name], [column.get(name) for column in columns]) for name in sorted(cases)]


def areas(reports: Sequence[Report]) -> dict[str, list[list[CaseResult]]]:
    """Return each area, with each backend's results in it."""
    columns = [scores.by_area(report.cases) for report in reports]
    return {area: [own.get(area, []) for own in columns] for area in sorted(set().union(*columns))}


def clauses(reports: Sequence[Report]) -> dict[str, list[list[CaseResult]]]:
    """Return each backend's results on each clause. It is empty if no case names a clause."""
    columns = [scores.by_clause(report.cases) for report in reports]
    if not any(any(own.values()) for own in columns):
        return {}
    return {
        clause: [own[clause] for own in columns]
        for clause in register()
        if any(clause in report.clauses for report in reports)
    }


def totals(report: Report) -> dict[str, str]:
    """Return the report's overall scores by name, leaving out those that have no cases."""
    found = {
        f"{basis} cases": ratio(case for case in report.cases if case.basis == basis)
        for basis in ("spec", "de-facto")
    }
    standings = Counter(report.clauses.values())
    judged = sum(standings[name] for name in ("held", "broken", "suspected", "blocked"))
    found["clauses held"] = f"{standings['held']}/{judged}" if judged else "-"
    for name in ("broken", "suspected", "blocked"):
        found[f"clauses {name}"] = str(standings[name] or "-")
    return {name: score for name, score in found.items() if score != "-"}


def summary_table(reports: Sequence[Report]) -> Table:
    numbers = [
        {WORDS[name]: count for name, count in counts(report.cases).items()}
        | {NOT_RUN: report.not_run, "stale in the baseline": len(report.stale)}
        for report in reports
    ]
    names = [*WORDS.values(), NOT_RUN, "stale in the baseline"]
    table = [
        [name, *(str(own.get(name, 0)) for own in numbers)]
        for name in names
        if name == WORDS["pass"] or any(own.get(name) for own in numbers)
    ]
    scored = [totals(report) for report in reports]
    names = list(dict.fromkeys(name for own in scored for name in own))
    table += [[name, *(own.get(name, "-") for own in scored)] for name in names]
    table += [
        [question, *(report.answers[question].answer for report in reports)]
        for question in reports[0].answers
    ]
    versions = sorted({version for report in reports for version in report.ladder}, key=order)
    if len(specs := {report.spec for report in reports}) > 1:
        table.append(["judged on Runtime", *(report.spec for report in reports)])
        versions = [version for version in versions if order(version) >= min(map(order, specs))]
    for version in versions:
        table.append([f"Runtime {version}", *(r.ladder.get(version, "-") for r in reports)])
    if any(report.compare != "bytes" for report in reports):
        table.append(["compared as", *(report.compare for report in reports)])
    if any(report.shard for report in reports):
        table.append(["shard", *("{}/{}".format(*r.shard) if r.shard else "-" for r in reports)])
    return table


def area_table(reports: Sequence[Report]) -> Table:
    return [[area, *map(ratio, columns)] for area, columns in areas(reports).items()]


def difference_table(reports: Sequence[Report]) -> Table:
    """Return the cases on which backends differ, those that one of them gets wrong first."""
    differing = [row for row in rows(reports) if row.differs]
    differing.sort(key=lambda row: not any(case and case.falls_short() for case in row.results))
    return [[row.case.case, *row.statuses] for row in differing]


def left_out(reports: Sequence[Report]) -> str:
    """Return a sentence on the cases that `difference_table` leaves out, if there are any."""
    count = sum(row.is_run_by_some and not row.differs for row in rows(reports))
    if not count:
        return ""
    why = "a backend lacks a feature or did not run the case"
    return f"Left out: {counted(count, 'case')} on which the only difference is that {why}."
