"""Several backends side by side, for a person at a terminal."""

from collections.abc import Iterator, Sequence

from click import style

from ingot_conform.report import matrix
from ingot_conform.report.gaps import not_tested
from ingot_conform.report.groups import by_blame
from ingot_conform.report.model import Report
from ingot_conform.report.views import terminal
from ingot_ref.io.text import printable

_MOST_CASES = 20


def render(reports: Sequence[Report], *, verbose: bool = False) -> str:
    """Return the tables. They list the cases on which backends differ, or with `verbose` all."""
    names = [printable(report.backend) for report in reports]
    cases, rest = matrix.difference_table(reports), []
    if verbose:
        cases = [[row.case.case, *row.statuses] for row in matrix.rows(reports)]
    elif len(cases) > _MOST_CASES:
        rest = [f"and {len(cases) - _MOST_CASES} more, which --verbose lists"]
        del cases[_MOST_CASES:]
    left_out = "" if verbose else matrix.left_out(reports)
    results = ["result", *("ok" if report.ok else "FAILED" for report in reports)]
    blocks = [
        [*_table(["case" if verbose else "where they differ", *names], cases), *rest],
        [*_table(["area", *names], matrix.area_table(reports))],
        [*_table(["", *names], [*matrix.summary_table(reports), results])],
    ]
    blocks = [block for block in blocks if len(block) > 1]
    if left_out:
        blocks.insert(1 if cases else 0, [f"{left_out} --verbose lists every case."])
    blocks.insert(-1, [line for report in reports for line in _gaps(report)])
    blocks.insert(-1, [line for report in reports for line in _fix_first(report)])
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _gaps(report: Report) -> Iterator[str]:
    if gaps := not_tested(report):
        yield printable(f"Not tested in {report.backend}: {'; '.join(gaps)}")


def _fix_first(report: Report) -> Iterator[str]:
    if line := terminal.no_new_failures(report):
        yield f"{printable(report.backend)}: {line}"
    if not report.ok:
        groups = by_blame(report.failures)
        what = terminal.headline(groups[0]) if groups else "the baseline is stale"
        yield f"{style(f'Fix first in {printable(report.backend)}:', fg='red', bold=True)} {what}"


def _table(heading: list[str], body: matrix.Table) -> Iterator[str]:
    rows = [heading, *([printable(name), *cells] for name, *cells in body)]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for number, (name, *cells) in enumerate(rows):
        line = "  ".join([name.ljust(first), *map(str.rjust, cells, widths)])
        yield line if number else style(line, bold=True)
