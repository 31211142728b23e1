"""`ingot-conform diff`."""

import sys

import click

from ingot_conform.cli import options
from ingot_conform.compare.events import Mode, compare_events
from ingot_conform.errors import CannotJudge
from ingot_conform.report.views import terminal
from ingot_conform.suite.streams import read_capture
from ingot_ref.io import files, jsonio


@click.command("diff")
@click.argument("expected", metavar="A")
@click.argument("actual", metavar="B")
@options.compare
@options.as_json
def command(expected: str, actual: str, compare: Mode, as_json: bool) -> None:
    """Compare two event streams or run records.

    A is taken as expected, and either may be `-` for standard input. Record lines, live lines and
    logs are left out. Exits 0 if the events are the same and 1 if they are not.
    """
    left, right = _events(expected), _events(actual)
    if not left and not right:
        raise CannotJudge(f"neither {expected} nor {actual} holds an event")
    findings = compare_events(left, right, compare)
    if as_json:
        click.echo(jsonio.document({"same": not findings, "findings": findings}), nl=False)
    else:
        click.echo("\n".join(terminal.findings(findings)) or f"the same {len(left)} event(s)")
    sys.exit(1 if findings else 0)


def _events(path: str) -> list[bytes]:
    with files.naming(path), click.open_file(path, "rb") as file:
        return read_capture(file)
