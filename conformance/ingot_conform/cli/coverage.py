"""`ingot-conform coverage`."""

import click

from ingot_conform.cli import options, outputs
from ingot_conform.report.views import terminal
from ingot_conform.suite import citations
from ingot_conform.suite.clauses import BASES, register
from ingot_conform.suite.selection import find_cases
from ingot_ref.io import jsonio
from ingot_ref.io.text import printable


@click.command("coverage")
@options.suite
@click.option("--verbose", "-v", is_flag=True, help="Name the cases that pin each clause.")
@outputs.earlier_run
@options.as_json
def command(suite: str | None, verbose: bool, source: str | None, as_json: bool) -> None:
    """Show each clause, how many cases test it, and where its spec and its code are."""
    report = None if source is None else outputs.read(source)
    standings = report.clauses if report else {}
    pinning: dict[str, list[str]] = {clause: [] for clause in register()}
    for entry in find_cases(suite, live=True):
        for id_ in pinning.keys() & entry.manifest.clauses:
            pinning[id_].append(entry.name)
    if as_json:
        rows: dict[str, dict[str, object]] = {
            id_: {
                "clause": register()[id_],
                "cases": names,
                "url": citations.url_of(register()[id_]),
                "code": citations.cited_lines().get(id_, []),
            }
            for id_, names in pinning.items()
        }
        for id_, standing in standings.items():
            rows[id_]["standing"] = standing
        click.echo(jsonio.document(rows), nl=False)
        return
    width = max(map(len, pinning))
    section_width = max(len(clause.section) for clause in register().values())
    column = f"{'standing':12}" if report else ""
    click.secho(f"{'clause':{width}}  cases  {column}{'section':{section_width}}  rule", bold=True)
    for id_, clause in register().items():
        count = len(pinning[id_]) or "-"
        start = f"{id_:{width}}  {count:>5}  {standings.get(id_, '').ljust(len(column))}"
        start += f"{clause.section:{section_width}}  "
        click.echo(start + clause.rule)
        notes = [f"no case can exist: {clause.untestable}"] if clause.untestable else []
        notes += citations.sources(id_, clause)
        for note in notes + (pinning[id_] if verbose else []):
            click.secho(" " * len(start) + printable(note), dim=True)
    click.echo()
    for basis in BASES:
        ids = [id_ for id_, clause in register().items() if clause.basis == basis]
        pinned = sum(bool(pinning[id_]) for id_ in ids)
        untestable = sum(bool(register()[id_].untestable) for id_ in ids if not pinning[id_])
        click.echo(
            f"{basis}: {len(ids)} clauses, {pinned} pinned, {untestable} that no case can test, "
            f"{len(ids) - pinned - untestable} without a case"
        )
    if report:
        lines = [*terminal.clause_counts(report), *terminal.conclusion(report)]
        click.echo("\n".join([f"\nOn {printable(report.backend)}", *lines]))
