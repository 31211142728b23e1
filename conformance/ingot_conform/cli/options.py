"""Options that several commands share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import click

from ingot_conform.backend import DEFAULT_TIMEOUT
from ingot_conform.oracle.choices import DECLINABLE
from ingot_conform.suite.versions import NEWEST, OLDEST, RUNTIMES
from ingot_ref.io.process_pool import cores

F = TypeVar("F", bound=Callable[..., Any])


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


suite = click.option(
    "--suite", metavar="DIR", help="A folder of cases. By default, the corpus that is built in."
)
cases = click.option(
    "--case",
    "globs",
    metavar="GLOB",
    multiple=True,
    help="Only the cases, or the area, with such a name. May be repeated.",
)
compare = click.option(
    "--compare",
    type=click.Choice(["bytes", "fields", "spec"]),
    default="bytes",
    show_default=True,
    help="What must match: every byte, events as typed JSON values, or only what the specs state.",
)
spec = click.option(
    "--spec",
    type=click.Choice(list(RUNTIMES)),
    default=NEWEST,
    metavar="VERSION",
    help=f"The version of the Runtime spec, from {OLDEST} to {NEWEST}. By default, {NEWEST}.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
backend: Callable[[Any], Any] = together(
    click.option(
        "--backend",
        "command_line",
        metavar="CMD",
        help="The command that runs one request, quoted as for a shell. By default, the reference.",
    ),
    click.option("--worker", is_flag=True, help="Put many requests to each backend process."),
    click.option(
        "--unsupported",
        type=click.Choice(DECLINABLE),
        metavar="FEATURE",
        multiple=True,
        help=f"A feature that the backend declines: {', '.join(DECLINABLE)}. May be repeated.",
    ),
    click.option(
        "--jobs",
        "-j",
        type=click.IntRange(min=1),
        metavar="N",
        default=cores,
        help="How many requests to run at once. By default, one for each core.",
    ),
    click.option(
        "--timeout",
        type=click.FloatRange(min=0, min_open=True),
        metavar="SECONDS",
        default=DEFAULT_TIMEOUT,
        help=f"How long one request may take. By default, {DEFAULT_TIMEOUT:g}.",
    ),
)


@contextmanager
def progress(total: float) -> Iterator[Callable[[float, str], None]]:
    """A bar on a terminal, and nothing elsewhere. Tell it how much more is done, and a note."""
    if not sys.stderr.isatty():
        yield lambda amount, note: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=total)
        yield lambda amount, note: bar.update(task, advance=amount, description=note)
