"""`python -m corpus.branches`: branch coverage of the semantics, with a suite as the only test."""

import sys
from itertools import chain

import click
import coverage

from corpus import semantics


@click.command()
@click.option("--suite", metavar="DIR", help="Measure this suite, and not the corpus.")
def main(suite: str | None) -> None:
    """Print what the cases leave unreached, and fail unless that is nothing."""
    files = [str(path) for path in semantics.FILES]
    measurement = coverage.Coverage(branch=True, include=files, data_file=None, config_file=False)
    for pattern in chain(*semantics.NO_CASE.values()):
        measurement.exclude(pattern)
    with measurement.collect():
        # Imported here, so that the lines which run on import are counted.
        from corpus.in_process import passes
        from ingot_conform.suite.selection import find_cases

        failed = [entry.name for entry in find_cases(suite) if not passes(entry.load())]
    if failed:
        raise click.ClickException(f"the reference fails {', '.join(failed)}")
    percent = measurement.report(files, show_missing=True, skip_covered=True, precision=1)
    sys.exit(percent < 100)


if __name__ == "__main__":
    main(prog_name="python -m corpus.branches")
