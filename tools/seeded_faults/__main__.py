"""How soon the fuzzer finds and shrinks each seeded fault: `python -m tools.seeded_faults`."""

import statistics
import sys
import time
from contextlib import suppress

import click

from ingot_conform.backend import DEFAULT_TIMEOUT
from ingot_conform.fuzz.jobs import Target
from ingot_conform.fuzz.search import Search
from ingot_ref.io.process_pool import cores

from . import backend


class _Found(Exception):
    """Ends a search at its first shrunk finding."""


def _search(name: str, seed: int, seconds: float, programs: int | None) -> Search:
    target = Target(backend.command(name), bool(programs), DEFAULT_TIMEOUT, (), "bytes", seed)
    search = Search(target, seconds=seconds, programs=programs, adapts_timeout=True)

    def tick() -> None:
        if not programs and any(search.bugs.shrunk()):
            raise _Found

    with suppress(_Found):
        search.run(cores(), tick)
    return search


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(backend.FAULTS)))
@click.option("--seed", default=1, show_default=True)
@click.option("--seconds", default=60.0, show_default=True, help="For each fault.")
@click.option("--programs", type=int, help="Run so many on a worker, and count all the findings.")
def main(names: tuple[str, ...], seed: int, seconds: float, programs: int | None) -> None:
    """Fuzz each faulty backend, with a process for each program, up to its first shrunk finding.

    Exits 1 if a fault is missed.
    """
    times, sizes = [], []
    names = names or tuple(backend.FAULTS)
    click.echo(f"{'fault':32} seconds programs failed findings nodes")
    for name in names:
        started = time.monotonic()
        search = _search(name, seed, seconds, programs)
        took = time.monotonic() - started
        nodes = [bug.occurrences[0].failure.size[0] for bug in search.bugs if not bug.caveat]
        counts = f"{search.tried:8} {search.counts['failed']:6} {len(nodes):8}"
        click.echo(f"{name:32} {took:7.1f} {counts} {min(nodes, default='-'):>5}")
        if nodes:
            times.append(took)
            sizes.append(min(nodes))
    click.echo(f"{len(times)} of {len(names)} found and shrunk")
    for unit, figures in (("seconds", times), ("nodes", sizes)) if times else ():
        click.echo(f"{unit}: median {statistics.median(figures):.3g}, most {max(figures):.3g}")
    sys.exit(len(times) < len(names))


if __name__ == "__main__":
    main()
