"""The report as one page that needs no other file and no network. Its parts are in `page/`."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, zip_longest
from typing import TypeAlias
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from ingot_conform.compare.findings import first_difference
from ingot_conform.judge.results import CaseResult
from ingot_conform.report import matrix, scores
from ingot_conform.report.groups import by_blame
from ingot_conform.report.model import Report
from ingot_conform.suite.clauses import cite, register
from ingot_ref.io.text import printable

OPENING = "<!DOCTYPE html>\n<!-- Written by ingot-conform. -->"

Marked: TypeAlias = tuple[str, str, str]
"""A line in three parts, of which the middle one is where it differs from its neighbour."""


def render(reports: Sequence[Report]) -> str:
    loader = jinja2.PackageLoader(__package__, "page")
    environment = jinja2.Environment(
        loader=loader,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=_visible,
    )
    # A browser hashes a script with its line endings made LF, as the loader gives them.
    style, script = (loader.get_source(environment, f"report.{e}")[0] for e in ("css", "js"))
    causes = [
        by_blame(c for c in report.cases if c.falls_short(report.strict)) for report in reports
    ]
    titles: dict[str, list[str]] = {}
    for group in chain.from_iterable(causes):
        for case in group.cases:
            titles.setdefault(case.case, []).append(printable(group.title))
    return environment.get_template("report.html").render(
        opening=Markup(OPENING),
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        reports=reports,
        rows=matrix.rows(reports),
        areas=matrix.areas(reports),
        clauses=matrix.clauses(reports),
        causes=causes,
        register=register(),
        matrix=matrix,
        scores=scores,
        facets=lambda row: _facets(row, reports) | {"cause": titles.get(row.case.case, [])},
        cite=cite,
        link=lambda **filters: "#" + urlencode({k: printable(v) for k, v in filters.items()}),
        side_by_side=_side_by_side,
    )


def _visible(value: object) -> object:
    """Escaping keeps text from becoming markup. This keeps it from hiding or reordering itself."""
    return printable(value) if type(value) is str else value


def _facets(row: matrix.Row, reports: Sequence[Report]) -> dict[str, list[str]]:
    """For each filter of the page, the values that keep this row in sight."""
    short: dict[int, CaseResult] = {
        column: case
        for column, (case, report) in enumerate(zip(row.results, reports, strict=True))
        if case and case.falls_short(report.strict)
    }
    holds = {
        "failing": bool(short),
        "new": any(not case.known for case in short.values()),
        "differ": row.differs,
        "unsupported": "unsupported" in row.statuses,
        "passing": set(row.statuses) == {"pass"},
    }
    return {
        "show": [name for name in holds if holds[name]] + [f"failing-{n}" for n in short],
        "area": [printable(row.case.area)],
        "basis": [row.case.basis or ""],
        "clause": [*row.case.clauses, *(id_ for case in short.values() for id_ in case.guilty)],
    }


def _side_by_side(diff: Sequence[str]) -> Iterator[tuple[bool, Marked | None, Marked | None]]:
    """A finding's diff as rows: whether the row is a change, the expected and the actual line."""
    for is_change, group in groupby(diff, lambda line: line.startswith(("-", "+"))):
        lines = list(group)
        left, right = ([line[2:] for line in lines if line[:1] != other] for other in "+-")
        for expected, actual in zip_longest(left, right):
            yield is_change, _marked(expected, actual), _marked(actual, expected)


def _marked(line: str | None, neighbour: str | None) -> Marked | None:
    if line is None:
        return None
    if neighbour is None:
        return line, "", ""
    start = first_difference(line, neighbour)
    end = len(line) - first_difference(line[start:][::-1], neighbour[start:][::-1])
    return line[:start], line[start:end], line[end:]
