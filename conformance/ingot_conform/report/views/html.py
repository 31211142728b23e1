"""The report as one page that needs no other file and no network. Its parts are in `page/`."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby, zip_longest
from typing import TypeAlias
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from ingot_conform.compare.findings import first_difference, traffic_of
from ingot_conform.judge.results import CaseResult
from ingot_conform.report import matrix, scores
from ingot_conform.report.gaps import not_tested
from ingot_conform.report.groups import FailureGroup, by_blame
from ingot_conform.report.model import Report
from ingot_conform.report.views import terminal
from ingot_conform.report.views.standings import ABSENT, MEANINGS, reason_for, standing_of
from ingot_conform.suite.citations import url_of
from ingot_conform.suite.clauses import register
from ingot_ref.io.text import counted, printable

OPENING = "<!DOCTYPE html>\n<!-- Written by ingot-conform. -->"
_PARTS = jinja2.PackageLoader(__package__, "page")

Marked: TypeAlias = tuple[str, str, str]
"""A line in three parts, of which the middle one is where it differs from its neighbour."""
Facets: TypeAlias = dict[str, list[str]]
"""For each filter of the page, the values for which a row stays visible."""


class _Column:
    """One backend's failures, grouped by cause. Known failures are grouped apart from new ones."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self.new = by_blame(report.failures)
        self.known = by_blame(case for case in report.cases if case.known)
        self.titles: dict[str, list[str]] = {}
        self.ranks: dict[str, tuple[bool, int]] = {}
        for group in (*self.new, *self.known):
            for case in group.cases:
                self.titles.setdefault(case.case, []).append(printable(group.title))
                self.ranks.setdefault(case.case, (bool(case.known), len(self.ranks)))

    def facets(self, case: CaseResult | None) -> Facets:
        if case is None:
            return {}
        is_short = case.falls_short(self.report.strict)
        holds = {
            "failing": is_short,
            "new": is_short and not case.known,
            "known": bool(case.known),
            "unsupported": case.verdict == "unsupported",
            "advice": case.verdict == "advice",
            "passing": case.passed,
        }
        facets = {"show": [name for name in holds if holds[name]]}
        if is_short:
            facets |= {"cause": self.titles.get(case.case, []), "clause": [*case.guilty]}
        return facets


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=_PARTS,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=_visible,
    )


def render(reports: Sequence[Report]) -> str:
    environment = _environment()
    # A browser hashes a script with its line endings made LF, as the loader gives them.
    style, narrow, script = (
        _PARTS.get_source(environment, name)[0]
        for name in ("report.css", "narrow.css", "report.js")
    )
    columns = [_Column(report) for report in reports]
    causes: list[FailureGroup] = [group for own in columns for group in (*own.new, *own.known)]
    return environment.get_template("report.html").render(
        opening=Markup(OPENING),
        style=Markup(style),
        narrow=Markup(narrow),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        reports=reports,
        columns=columns,
        causes=causes,
        rows=sorted(matrix.rows(reports), key=lambda row: _urgency(row, columns)),
        areas=matrix.areas(reports),
        clauses=_clauses(reports),
        register=register(),
        matrix=matrix,
        scores=scores,
        case_facets=lambda row: _case_facets(row, columns),
        clause_facets=lambda id_: _clause_facets(id_, reports),
        clause_score=_clause_score,
        by_dialect=terminal.by_dialect,
        has_one_reason=lambda id_: len({reason_for(id_, report) for report in reports}) == 1,
        meanings=MEANINGS,
        standing_of=standing_of,
        url_of=url_of,
        counted=counted,
        not_tested=not_tested,
        traffic_of=traffic_of,
        link=_link,
        side_by_side=_side_by_side,
    )


def _visible(value: object) -> object:
    """Return `value` with control characters escaped, which could hide or reorder the text."""
    return printable(value) if type(value) is str else value


def _link(**filters: str | None) -> str:
    return "#" + urlencode({name: printable(value) for name, value in filters.items() if value})


def _urgency(row: matrix.Row, columns: Sequence[_Column]) -> tuple[int, int]:
    """Return a sort key: new failures in the order of their causes, known ones, then the rest."""
    name = row.case.case
    return min((own.ranks[name] for own in columns if name in own.ranks), default=(2, 0))


def _clauses(reports: Sequence[Report]) -> dict[str, list[list[CaseResult]]]:
    """Return each clause with its cases on each backend, those with the worst standing first."""
    clauses = matrix.clauses(reports)
    broken = [id_ for own in reports for id_ in own.clauses if own.clauses[id_] == "broken"]
    suspected = [id_ for own in reports for id_ in own.clauses if own.clauses[id_] == "suspected"]
    blocked = [id_ for own in reports for id_ in own.blocked_by]
    in_order = [*broken, *suspected, *blocked, *clauses]
    return {id_: clauses[id_] for id_ in in_order if id_ in clauses}


def _clause_score(id_: str, cases: list[CaseResult]) -> str:
    """Return how many of the clause's own cases are met, which is what its standing rests on."""
    own = scores.own_cases(id_, cases)
    return f"{sum(scores.is_met(id_, case) for case in own)}/{len(own)}" if own else ""


def _case_facets(row: matrix.Row, columns: Sequence[_Column]) -> list[Facets]:
    """Return the facets of a case's row, followed by those of each backend's cell in it."""
    case = row.case
    shared: Facets = {
        "area": [printable(case.area)],
        "basis": [case.basis or ""],
        "clause": [*case.clauses],
    }
    holds = {"differ": row.differs, "partly-run": row.is_run_by_some}
    if show := [name for name in holds if holds[name]]:
        shared["show"] = show
    reports = [column.report for column in columns]
    own = map(_Column.facets, columns, row.results)
    return [shared, *(a | b for a, b in zip(own, _versus(row.verdicts, reports), strict=True))]


def _clause_facets(id_: str, reports: Sequence[Report]) -> list[Facets]:
    standings = [standing_of(id_, report) for report in reports]
    shared: Facets = {"basis": [register()[id_].basis]}
    tested = [None if standing in ("untested", ABSENT) else standing for standing in standings]
    if matrix.differ(tested):
        shared["show"] = ["differ"]
    versus = _versus(tested, reports)
    return [shared, *({"show": [a]} | b for a, b in zip(standings, versus, strict=True))]


def _versus(results: Sequence[str | None], reports: Sequence[Report]) -> Iterator[Facets]:
    """Yield a facet for each backend that names the backends whose result differs from its own."""
    for own in results:
        pairs = zip(reports, results, strict=True)
        others = [printable(report.backend) for report, its in pairs if matrix.differ([own, its])]
        yield {"versus": others} if others else {}


def _side_by_side(diff: Sequence[str]) -> Iterator[tuple[bool, Marked | None, Marked | None]]:
    """Yield each row of a diff: whether it is a change, the expected line and the actual one."""
    for is_change, group in groupby(diff, lambda line: line.startswith(("-", "+"))):
        lines = list(group)
        left, right = ([line[2:] for line in lines if line[:1] != other] for other in "+-")
        for expected, actual in zip_longest(left, right):
            yield is_change, _marked(expected, actual), _marked(actual, expected)


def _event_name(line: str) -> str:
    """Return the start of an event's line, up to its name. Any other line gives "" instead."""
    return line.partition(",")[0] if line.startswith('{"event":') else ""


def _marked(line: str | None, neighbour: str | None) -> Marked | None:
    """Split `line` around the part that differs from `neighbour`, unless that is another event."""
    if line is None:
        return None
    if neighbour is None or len({_event_name(line), _event_name(neighbour)} - {""}) > 1:
        return line, "", ""
    start = first_difference(line, neighbour)
    end = len(line) - first_difference(line[start:][::-1], neighbour[start:][::-1])
    return line[:start], line[start:end], line[end:]
