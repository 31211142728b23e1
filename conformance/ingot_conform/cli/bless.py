"""`ingot-conform bless`, which updates the expected results of a user's own cases."""

import os
import sys

import click

from ingot_conform.cli import options
from ingot_conform.cli.add import FAILING_HELP, golden_differences, looks_like_a_mistake
from ingot_conform.compare.findings import Finding, shown
from ingot_conform.errors import CannotJudge
from ingot_conform.oracle import reference
from ingot_conform.report.views import terminal
from ingot_conform.suite import layout
from ingot_conform.suite.case import Golden
from ingot_conform.suite.selection import Entry, find_cases, select
from ingot_ref.errors import IngotError
from ingot_ref.io.terminals import is_terminal
from ingot_ref.io.text import counted, printable


@click.command("bless")
@click.option("--suite", metavar="DIR", required=True, help="The folder of your own cases.")
@options.cases
@click.option("--yes", "-y", is_flag=True, help="Write without asking first.")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if anything would change.")
@click.option("--failing", is_flag=True, help=FAILING_HELP)
def command(suite: str, globs: tuple[str, ...], yes: bool, check: bool, failing: bool) -> None:
    """Update the expected results of your own cases.

    Each case is run on the reference interpreter, and its expected events and outputs (its goldens)
    are replaced by what that does. The differences are shown first.

    If a run now ends in another way than its case.toml says, such as by failing, nothing is
    written.
    """
    entries = select(find_cases(suite, live=True), globs)
    changes = [change for entry in entries for change in _changes(entry, failing)]
    for folder, _, findings in changes:
        click.secho(printable(os.path.normpath(folder)), bold=True)
        click.echo("\n".join(f"  {line}" for line in terminal.findings(findings)) + "\n")
    if check or not changes:
        click.echo(f"{counted(len(changes), 'golden')} out of date")
        sys.exit(1 if changes else 0)
    if not yes and is_terminal(sys.stdin):
        click.confirm(f"Rewrite {counted(len(changes), 'golden')}?", abort=True)
    for folder, golden, _ in changes:
        layout.replace_golden(folder, golden)
    click.echo(f"{counted(len(changes), 'golden')} rewritten")


def _changes(entry: Entry, failing: bool) -> list[tuple[str, Golden, list[Finding]]]:
    """Return the folder, the new golden and the differences for each run that has changed."""
    case = entry.load(goldens=False)
    changes = []
    for number, (run, played) in enumerate(zip(case.runs, reference.play(case), strict=True)):
        stated, outcome = run.terms.outcome, played.run.terms.outcome
        if outcome != stated:
            why = f" ({played.error})" if played.error else ""
            raise CannotJudge(
                f"{entry.name}: the run has {outcome}{why}, "
                f"and its {layout.MANIFEST} says `{stated}`. If that is meant, change `outcome`"
            )
        folder = os.path.join(entry.folder, layout.run_prefix(number))
        old = Golden()
        try:
            old = layout.read_golden(folder, run.terms)
            findings = golden_differences(old, played.run.golden)
        except IngotError as error:
            findings = [Finding("no golden", f"a new golden, in place of: {shown(str(error))}")]
        if played.error:
            fails_anew = bool(findings) and old.events[-1:] != played.run.golden.events[-1:]
            if fails_anew and looks_like_a_mistake(played.error) and not failing:
                raise CannotJudge(
                    f"{entry.name}: the run now fails: {played.error}. "
                    "If the case should expect that, pass --failing"
                )
            if run.terms.names and not run.terms.has_name(str(played.error)):
                raise CannotJudge(  # The reference itself would fail such a case.
                    f"{entry.name}: the run now fails: {played.error}. Its {layout.MANIFEST} says "
                    f"that the failure names `{run.terms.names[0]}`. If that is no longer meant, "
                    "change `failure-names`"
                )
        if findings:
            changes.append((folder, played.run.golden, findings))
    return changes
