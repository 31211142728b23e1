"""The report as GitHub-flavoured Markdown, for the page of a CI job.

Text from a user or a backend is always shown as code, so that it cannot become a link, a mention or
a tag.
"""

import html
import re
from collections.abc import Callable, Iterator, Sequence

from click import unstyle

from ingot_conform.report import matrix
from ingot_conform.report.gaps import not_tested
from ingot_conform.report.groups import FailureGroup, by_blame
from ingot_conform.report.model import Report
from ingot_conform.report.views import terminal
from ingot_conform.report.views.standings import reason_for
from ingot_ref.io.text import counted, printable

OPENING = "<!-- Written by ingot-conform. -->"
_MOST_BYTES = 2**20
"""GitHub drops the whole summary of a step that writes more."""

_MOST_CAUSES = 20
_MOST_ROWS = 200
_CUT = "_Some of this summary is left out, to fit the page. The HTML report has it all._\n\n"


def render(reports: Sequence[Report], used: int = 0) -> str:
    """Return the summary, for a file that already holds `used` bytes.

    The most important blocks come first, and a block that would pass GitHub's limit is left out.
    """
    room = _MOST_BYTES - used
    kept, ending, left = [], "", room - len(_CUT)
    for block in _blocks(reports):
        text = f"{block}\n\n"
        if (size := len(text.encode())) <= left:
            kept.append(text)
            left -= size
        elif room >= len(_CUT):
            ending = _CUT
    return "".join(kept) + ending


def _blocks(reports: Sequence[Report]) -> Iterator[str]:
    is_ok = all(report.ok for report in reports)
    part = " (one shard only)" if any(report.shard for report in reports) else ""
    yield f"{OPENING}\n\n## Ingot conformance: {'✅ as expected' if is_ok else '❌ failed'}{part}"
    yield from map(_verdict, reports)
    yield _table("", reports, matrix.summary_table(reports), name=str)
    yield _folded("Scores by area", _table("area", reports, matrix.area_table(reports)))
    if differing := matrix.difference_table(reports):
        title = f"{counted(len(differing), 'case')} on which the backends differ"
        yield _folded(title, _table("case", reports, differing))
    if left_out := matrix.left_out(reports):
        yield left_out
    for report in reports:
        yield from _faults(report)
    for report in reports:
        if changed := [f"{name}: {why}" for name, why in report.new_causes.items()]:
            title = f"{counted(len(changed), 'known failure')} of {_html_code(report.backend)}"
            yield _folded(f"{title} with a new cause", _fenced(changed), is_open=True)
        if known := [f"{case.case}: {case.known}" for case in report.cases if case.known]:
            title = f"{counted(len(known), 'known failure')} of {_html_code(report.backend)}"
            yield _folded(title, _fenced(known))
        if blocked := [f"{id_}: {reason_for(id_, report)}" for id_ in report.blocked_by]:
            title = f"{counted(len(blocked), 'blocked clause')} of {_html_code(report.backend)}"
            yield _folded(title, _fenced(blocked))
        if report.advice:
            cases = counted(len(report.advice), "case")
            title = f"{cases} with advice for {_html_code(report.backend)}"
            yield _folded(title, _fenced([unstyle(line) for line in terminal.advice(report)]))


def _verdict(report: Report) -> str:
    """Return a list of what to fix first, both answers, and what was not tested."""
    lines = []
    if groups := by_blame(report.failures):
        first = groups[0]
        likely = "likely " if first.suspects else ""
        lines.append(f"**Fix first:** {likely}{_code(first.title)}{terminal.size_of(first)}")
    elif report.stale:
        lines.append("**Fix first:** the baseline is stale")
    lines.append(report.ladder_line)
    if line := terminal.no_new_failures(report):
        lines.insert(0, f"**{line}**")
    lines += terminal.answer_lines(report.answers)
    lines += (f"Not tested: {_plain(gap)}" for gap in not_tested(report))
    return "\n".join([f"{_code(report.backend)}\n", *(f"- {line}" for line in lines)])


def _plain(text: str) -> str:
    """Return `text` as it is if Markdown cannot interpret any of it, and otherwise as code."""
    return text if re.fullmatch(r"[a-zA-Z0-9 ,/()-]*", text) else _code(text)


def _faults(report: Report) -> Iterator[str]:
    if report.ok:
        return
    yield f"### What to fix in {_code(report.backend)}"
    if report.stale:
        yield "The baseline is stale:\n\n" + _fenced([f"{n}: {w}" for n, w in report.stale.items()])
    groups = by_blame(report.failures)
    for number, group in enumerate(groups[:_MOST_CAUSES]):
        title = f"{counted(len(group.cases), 'case')}: {'likely ' if group.suspects else ''}"
        title += _html_code(group.title)
        yield _folded(title, _failure(group), is_open=number == 0)
    if rest := [
        f"{counted(len(group.cases), 'case')}: {group.title}" for group in groups[_MOST_CAUSES:]
    ]:
        yield _folded(f"{counted(len(rest), 'more cause')}", _fenced(rest))
    if report.mend:
        yield f"To bring the baseline up to date:\n\n{_fenced([report.mend])}"


def _failure(group: FailureGroup) -> str:
    # A diff is coloured by the first character of each line.
    lines = map(unstyle, terminal.group_of_failures(group))
    return _fenced([re.sub(r"^    ([-+]) ", r"\1     ", line) for line in lines], "diff")


def _table(
    corner: str,
    reports: Sequence[Report],
    body: matrix.Table,
    name: Callable[[str], str] | None = None,
) -> str:
    rows = [[corner, *(_code(report.backend) for report in reports)]]
    rows.append([":--", *["--:"] * len(reports)])
    rows += [[(name or _code)(first), *cells] for first, *cells in body[:_MOST_ROWS]]
    if len(body) > _MOST_ROWS:
        rows.append([f"and {len(body) - _MOST_ROWS} more", *[""] * len(reports)])
    return "\n".join(f"| {' | '.join(map(_cell, row))} |" for row in rows)


def _cell(text: str) -> str:
    return text.replace("|", r"\|")


def _folded(title: str, body: str, is_open: bool = False) -> str:
    return (
        f"<details{' open' if is_open else ''}><summary>{title}</summary>\n\n{body}\n\n</details>"
    )


def _html_code(text: str) -> str:
    return f"<code>{html.escape(printable(text))}</code>"


def _code(text: str) -> str:
    ticks = _ticks(text, at_least=1)
    space = " " if "`" in text or not text else ""
    return f"{ticks}{space}{printable(text)}{space}{ticks}"


def _fenced(lines: list[str], language: str = "text") -> str:
    body = "\n".join(map(printable, lines[:_MOST_ROWS]))
    if len(lines) > _MOST_ROWS:
        body += f"\nand {len(lines) - _MOST_ROWS} more"
    ticks = _ticks(body, at_least=3)
    return f"{ticks}{language}\n{body}\n{ticks}"


def _ticks(text: str, at_least: int) -> str:
    """Return a run of backticks that is longer than any in `text`."""
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
