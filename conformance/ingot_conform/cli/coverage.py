"""`ingot-conform coverage`, which lists the rules and how many cases test each."""

import click

from ingot_conform.cli import options, outputs
from ingot_conform.report.model import Report
from ingot_conform.report.views import terminal
from ingot_conform.report.views.standings import reason_for
from ingot_conform.suite import citations
from ingot_conform.suite.clauses import BASES, register
from ingot_conform.suite.selection import find_cases
from ingot_conform.suite.versions import in_force, range_of_clauses
from ingot_ref.io import jsonio
from ingot_ref.io.text import printable


@click.command("coverage")
@options.suite
@options.spec
@click.option("--verbose", "-v", is_flag=True, help="Name the cases that test each rule.")
@outputs.earlier_run
@options.as_json
@click.pass_context
def command(
    context: click.Context,
    suite: str | None,
    spec: str,
    verbose: bool,
    source: str | None,
    as_json: bool,
) -> None:
    """List the rules, and how many cases test each.

    Each rule (a clause) is shown with its id, its place in the specs, and the lines of the
    reference interpreter that implement it.
    """
    report = None if source is None else outputs.read(source)
    if report and report.spec != spec:
        if context.get_parameter_source("spec") is not click.core.ParameterSource.DEFAULT:
            raise click.UsageError(
                f"{source} is a report on Runtime {report.spec}, not {spec}; leave out --spec"
            )
        spec = report.spec
    pinning: dict[str, list[str]] = {id_: [] for id_ in register() if in_force(id_, spec)}
    for entry in find_cases(suite, live=True):
        if not entry.applies_to(spec):
            continue
        for id_ in pinning.keys() & entry.manifest.clauses:
            pinning[id_].append(entry.name)
    if as_json:
        _print_json(pinning, report)
    else:
        _print_table(pinning, report, verbose)
        _print_totals(pinning, report)


def _print_json(pinning: dict[str, list[str]], report: Report | None) -> None:
    rows: dict[str, dict[str, object]] = {}
    for id_, names in pinning.items():
        rows[id_] = {
            "clause": register()[id_],
            "since": range_of_clauses([id_]).since,
            "cases": names,
            "url": citations.url_of(register()[id_]),
            "code": citations.cited_lines().get(id_, []),
        }
        if report and id_ in report.clauses:
            rows[id_]["standing"] = report.clauses[id_]
    click.echo(jsonio.document(rows), nl=False)


def _print_table(pinning: dict[str, list[str]], report: Report | None, verbose: bool) -> None:
    standings = report.clauses if report else {}
    clauses = {id_: register()[id_] for id_ in pinning}
    width = max(map(len, pinning))
    section_width = max(len(clause.section) for clause in clauses.values())
    column = f"{'standing':12}" if report else ""
    heading = f"{'clause':{width}}  cases  {column}{'section':{section_width}}  since  rule"
    click.secho(heading, bold=True)
    for id_, clause in clauses.items():
        count = len(pinning[id_]) or "-"
        start = f"{id_:{width}}  {count:>5}  {standings.get(id_, '').ljust(len(column))}"
        start += f"{clause.section:{section_width}}  {range_of_clauses([id_]).since:5}  "
        click.echo(start + clause.rule)
        notes = []
        if clause.untestable:
            notes.append(f"no case can exist: {clause.untestable}")
        if report and (reason := reason_for(id_, report)):
            notes.append(reason)
        notes += [f"changed in {version}: {how}" for version, how in clause.changed.items()]
        if clause.withdrawn:
            notes.append(f"withdrawn in {clause.withdrawn}")
        notes += citations.sources(id_, clause)
        if verbose:
            notes += pinning[id_]
        for note in notes:
            click.secho(" " * len(start) + printable(note), dim=True)


def _print_totals(pinning: dict[str, list[str]], report: Report | None) -> None:
    click.echo()
    for basis in BASES:
        ids = [id_ for id_ in pinning if register()[id_].basis == basis]
        pinned = sum(bool(pinning[id_]) for id_ in ids)
        untestable = sum(bool(register()[id_].untestable) for id_ in ids if not pinning[id_])
        click.echo(
            f"{basis}: {len(ids)} clauses, {pinned} pinned, {untestable} that no case can test, "
            f"{len(ids) - pinned - untestable} without a case"
        )
    if report:
        lines = [*terminal.clause_counts(report), *terminal.conclusion(report)]
        click.echo("\n".join([f"\nOn {printable(report.backend)}", *lines]))
