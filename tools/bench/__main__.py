"""Print the tables of docs/performance.md. Exits 1 if a target is missed."""

import compileall
import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

import click

import ingot_conform
import ingot_ref
from bench import adapter, conformance, projects, recording, scaling

RACES = {
    "conformance": conformance.rows,
    "recording": recording.rows,
    "projects": projects.rows,
    "adapter": adapter.rows,
}
PARTS = (*RACES, "scaling")


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
def main(parts: tuple[str, ...]) -> None:
    if not (shutil.which("ingot") and shutil.which("node")):
        raise click.ClickException("the benchmark needs `ingot` and `node` on PATH")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for package in (ingot_ref, ingot_conform):  # As an installer would have.
        compileall.compile_dir(package.__path__[0], quiet=1)
    missed = False
    for part in parts or PARTS:
        print(f"\n{part}\n")
        with tempfile.TemporaryDirectory() as scratch:
            if part == "scaling":
                scaling.report(Path(scratch, "scaling"))
                continue
            print("| Work | Ours, s | Theirs, s | Ratio | Target |\n|---|--:|--:|--:|--:|")
            for row in RACES[part](Path(scratch)):
                missed |= row.is_missed
                print(row.markdown(), flush=True)
    sys.exit(missed)


main()
