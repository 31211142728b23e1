"""`ingot-conform validate`, which checks that Ingot's and this kit's files are valid."""

import sys
from collections import Counter
from collections.abc import Iterator
from typing import get_args

import click

from ingot_conform.cli import options
from ingot_conform.validate import Kind, Validation, validate
from ingot_conform.validate.results import MAX_ERRORS
from ingot_ref.io import jsonio
from ingot_ref.io.text import counted, printable


@click.command("validate")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--kind",
    type=click.Choice(get_args(Kind)),
    metavar="KIND",
    help="Treat the files as this kind, instead of telling it from their content: "
    f"{', '.join(get_args(Kind))}.",
)
@click.option(
    "--ir",
    metavar="FILE",
    help="The compiled agent to check events, run records, cassettes, snapshots and memory stores "
    "against. Sub-agents are read from the *.ir.json files beside it. By default, the agent is "
    "looked up in each file's project or case.",
)
@click.option(
    "--max-errors",
    type=click.IntRange(min=1),
    metavar="N",
    default=MAX_ERRORS,
    help=f"How many errors to show for each file, by default {MAX_ERRORS}. The rest are counted.",
)
@click.option("--verbose", "-v", is_flag=True, help="List every file that was found in a folder.")
@options.as_json
def command(
    paths: tuple[str, ...],
    kind: Kind | None,
    ir: str | None,
    max_errors: int,
    verbose: bool,
    as_json: bool,
) -> None:
    """Check that Ingot's and this kit's files are valid.

    Each PATH is a file, a folder, or `-` for standard input. A file is checked against its schema,
    and for what a schema cannot express: that ids and types exist, that events come in a legal
    order, and that totals add up. In a folder, files of no known kind are skipped. A run record
    that stops before the end of its run is valid, and is reported as unfinished.

    Exits 0 if all are valid, 1 if not, and 2 if a path cannot be read.
    """
    sources = [sys.stdin.buffer if path == "-" else path for path in dict.fromkeys(paths)]
    summary = validate(*sources, kind=kind, ir=ir, max_errors=max_errors)
    if as_json:
        click.echo(jsonio.document(summary), nl=False)
    else:
        named = {*paths, "<stdin>"}
        lines = [
            line
            for result in summary.files
            if verbose or result.file in named or result.unfinished or not result.valid
            for line in _lines(result)
        ]
        if len(summary.files) > 1 or not lines:
            lines.append(_tally(summary.files))
        click.echo("\n".join(map(printable, lines)))
    sys.exit(0 if summary.valid else 1)


def _lines(result: Validation) -> Iterator[str]:
    if result.valid:
        state = f"{_state(result)} ({result.kind})" if result.checked else _state(result)
        yield f"{result.file}: " + "; ".join([state, *result.notes])
        return
    for error in result.errors:
        yield ": ".join(filter(None, [f"{result.file}:{error.line}", error.field, error.message]))
    if result.omitted:
        yield f"{result.file}: and {counted(result.omitted, 'more error')}; --max-errors shows more"
    if result.ir:
        yield f"{result.file}: its IR was taken from {result.ir}; --ir names another"
        if result.kind == "cassette" and result.ir.endswith(".ing"):
            yield f"{result.file}: after an edit of the source, `ingot-ref mend` updates it"


def _state(result: Validation) -> str:
    if not result.checked:
        return "not checked"
    if result.on_purpose:
        return "broken on purpose"
    if result.unfinished:
        return "valid but unfinished"
    return "valid" if result.valid else "invalid"


def _tally(results: list[Validation]) -> str:
    counts = Counter(map(_state, results)).most_common()
    return f"{counted(len(results), 'file')}: " + ", ".join(
        f"{count} {state}" for state, count in counts
    )
