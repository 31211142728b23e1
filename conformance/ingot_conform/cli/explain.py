"""`ingot-conform explain`, which shows what a case expects and why."""

import click

from ingot_conform.cli import options, outputs
from ingot_conform.errors import CannotJudge
from ingot_conform.live.cases import live_cases
from ingot_conform.report.views.explanation import explain
from ingot_conform.suite.case import WIRE_AREA


@click.command("explain")
@click.argument("name", metavar="CASE")
@options.suite
@outputs.earlier_run
def command(name: str, suite: str | None, source: str | None) -> None:
    """Show what a case expects, and why.

    This prints the rules that the case tests, its program and inputs, the expected events and
    outputs, and the bytes that go into each digest. For a live case it also prints what the
    scripted servers do. `ingot-conform --list` lists the cases.
    """
    entries = live_cases(suite, [name], wire=name.startswith(WIRE_AREA))
    entries = [entry for entry in entries if entry.name == name] or entries
    if len(entries) > 1:
        raise CannotJudge(
            f"`{name}` matches {len(entries)} cases, such as `{entries[0].name}`; name one of them"
        )
    report = None if source is None else outputs.read(source)
    click.echo("\n".join(explain(entries[0].load(), entries[0].folder, report)))
