"""`python -m corpus.branches`: branch coverage of the semantics, with a suite as the only test."""

import json
import sys
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import click
import coverage

from corpus import ROOT, semantics
from corpus.in_process import Copy
from ingot_conform.suite.selection import find_cases
from ingot_conform.trial import try_case


def _points(measurement: coverage.Coverage) -> Iterator[tuple[str, bool]]:
    """Each statement and each branch of the semantics, and whether it was reached."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        measurement.json_report([str(path) for path in semantics.FILES], outfile=str(report))
        files = json.loads(report.read_bytes())["files"]
    for name, file in files.items():
        path = Path(name).resolve()
        measured = semantics.lines(path)
        for kind in ("executed", "missing"):
            for way in [*([line] for line in file[f"{kind}_lines"]), *file[f"{kind}_branches"]]:
                if way[0] in measured:
                    place = f"{path.relative_to(ROOT)}:{'->'.join(map(str, way))}"
                    yield place, kind == "executed"


@click.command()
@click.option("--suite", metavar="DIR", help="Measure this suite, and not the corpus.")
def main(suite: str | None) -> None:
    """Print how much the cases reach, and fail if they miss what is not listed in NO_CASE."""
    files = [str(path) for path in semantics.FILES]
    measurement = coverage.Coverage(branch=True, include=files, data_file=None, config_file=False)
    backend = Copy(measurement.collect)
    failed = [e.name for e in find_cases(suite) if not try_case(backend, e.load()).passed]
    if failed:
        raise click.ClickException(f"the reference fails {', '.join(failed)}")

    raw = dict(_points(measurement))
    for pattern in chain(*semantics.NO_CASE.values()):
        measurement.exclude(pattern)
    adjusted = dict(_points(measurement))
    missed = [place for place, reached in adjusted.items() if not reached]
    for place in missed:
        click.echo(f"{place}: not reached")
    click.echo(f"raw: reached {semantics.score(raw.values())}")
    click.echo(f"adjusted, less NO_CASE: reached {semantics.score(adjusted.values())}")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main(prog_name="python -m corpus.branches")
