"""Printing a report, and writing it in the forms that were asked for."""

from collections.abc import Callable
from typing import Any

import click

from ingot_conform.cli import options
from ingot_conform.report import Report
from ingot_conform.views import terminal
from ingot_ref import files, jsonio

flags: Callable[[Any], Any] = options.together(
    options.as_json,
    click.option("--verbose", "-v", is_flag=True, help="List every case, and group no failures."),
    click.option("--report", "json_file", metavar="FILE", help="Also write the JSON report."),
)


def publish(report: Report, *, as_json: bool, verbose: bool, json_file: str | None) -> None:
    if as_json:
        click.echo(jsonio.document(report), nl=False)
    else:
        click.echo(terminal.render(report, verbose=verbose))
    if json_file:
        files.write_atomically(json_file, jsonio.document(report))
