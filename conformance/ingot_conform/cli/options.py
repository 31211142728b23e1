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
    """Return one decorator that adds all of `options` to a command."""

    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


suite = click.option(
    "--suite", metavar="DIR", help="Use the cases in this folder instead of the built-in ones."
)
cases = click.option(
    "--case",
    "globs",
    metavar="GLOB",
    multiple=True,
    help="Select cases by name or area, such as models/prose, loops or 'json/*'. May be repeated.",
)
compare = click.option(
    "--compare",
    type=click.Choice(["bytes", "fields", "spec"]),
    default="bytes",
    show_default=True,
    help="What must match. bytes: every byte. fields: the events as JSON values, however they are "
    "written. spec: only what the specs state.",
)
spec = click.option(
    "--spec",
    type=click.Choice(list(RUNTIMES)),
    default=NEWEST,
    metavar="VERSION",
    help=f"The version of the Runtime spec that your runtime implements, from {OLDEST} to "
    f"{NEWEST}. By default, {NEWEST}.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
backend: Callable[[Any], Any] = together(
    click.option(
        "--backend",
        "command_line",
        metavar="CMD",
        help='The command that runs your runtime on one request, such as "node adapter.mjs". '
        "By default, the reference interpreter.",
    ),
    click.option(
        "--worker",
        is_flag=True,
        help="Start the backend as `CMD --worker` and send it many requests, which is faster. "
        "The backend must implement worker mode.",
    ),
    click.option(
        "--unsupported",
        type=click.Choice(DECLINABLE),
        metavar="FEATURE",
        multiple=True,
        help="Skip the cases that need a feature which the backend lacks: "
        f"{', '.join(DECLINABLE)}. May be repeated.",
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
    """Show a progress bar if stderr is a terminal.

    Yields a function that takes how much more is done, and a note to show beside the bar.
    """
    if not sys.stderr.isatty():
        yield lambda amount, note: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=total)
        yield lambda amount, note: bar.update(task, advance=amount, description=note)
