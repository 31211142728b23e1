"""Print our times beside Ingot's. Exits 1 if a target is missed."""

import compileall
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click

import ingot_conform
import ingot_ref
from bench import adapter, history, overlap, projects, runner, scaling, validate
from bench.timing import Row


def _readers(scratch: Path) -> Iterator[Row]:
    yield Row("`runs list`, beside parsing every line", *history.measure(), target=5)
    yield Row("`validate`, beside a `jsonschema` loop", *validate.measure(), target=10)


RACES = {
    "adapter": adapter.rows,
    "runner": runner.rows,
    "overlap": overlap.rows,
    "projects": projects.rows,
    "readers": _readers,
}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice([*RACES, "scaling"]))
def main(parts: tuple[str, ...]) -> None:
    if not shutil.which("ingot"):
        raise click.ClickException("the benchmark needs `ingot` on PATH")
    parts = parts or (*RACES, "scaling")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    missed = False
    for package in (ingot_ref, ingot_conform):  # As an installer would have.
        compileall.compile_dir(package.__path__[0], quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        print("| Work | Ours, s | Theirs, s | Ratio | Target |\n|---|--:|--:|--:|--:|")
        for row in (row for part in RACES if part in parts for row in RACES[part](Path(scratch))):
            missed |= row.ratio < (row.target or 0)
            times = f"{row.ours:.3f} | {row.theirs:.3f}"
            print(f"| {row.work} | {times} | {row.ratio:.2f} | {row.target or '-'} |", flush=True)
        if "scaling" in parts:
            scaling.report(Path(scratch, "scaling"))
    sys.exit(missed)


main()
