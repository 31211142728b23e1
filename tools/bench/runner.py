"""`ingot-conform` beside `ingot conform`, on the same exported cases."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from bench.timing import CONFORM, INGOT_REF, Command, Row, race, seconds

NATIVE = "ingot conform --adapter"
NODE = f"node {Path(__file__).parents[1] / 'adapters' / 'node' / 'adapter.mjs'}"
REFERENCE = f"{INGOT_REF} adapter"


def rows(scratch: Path) -> Iterator[Row]:
    export = scratch / "export"
    seconds([CONFORM, "--export", export])
    native = _passed_by(NATIVE, export)

    def both(work: str, cases: list[Path], count: int, target: float, *flags: str) -> Row:
        suite = suite_of(cases, count, scratch / work)
        theirs: Command = ["ingot", "conform", "--suite", suite, *flags[:2]]
        rounds = 3 if {NODE, REFERENCE} & {*flags} else 9
        ours: Command = [CONFORM, "--suite", suite, *flags]
        return race(f"runner: {work}, {count} cases", ours, theirs, target, rounds)

    yield both("a native backend", native, 700, 1.2, "--backend", NATIVE)
    yield both("a Node backend", _passed_by(NODE, export), 150, 1.7, "--backend", NODE)
    yield both("the reference as a worker", native, 150, 20, "--backend", REFERENCE, "--worker")
    yield both("bare", native, len(native), 1)


def _passed_by(backend: str, export: Path) -> list[Path]:
    """Only cases that pass are timed, so that neither runner spends its time on failures."""
    passed = []
    for runner in ([CONFORM], ["ingot", "conform"]):
        command = [*runner, "--suite", export, "--backend", backend, "--json"]
        report = json.loads(subprocess.run(command, capture_output=True).stdout)
        passed.append({case["case"] for case in report["cases"] if case["passed"]})
    return [export / "cases" / name for name in sorted(set.intersection(*passed))]


def suite_of(cases: list[Path], count: int, folder: Path) -> Path:
    """A suite of `count` cases, going round `cases` as often as it takes."""
    for number, case in enumerate(islice(cycle(cases), count)):
        shutil.copytree(case, folder / "cases" / f"{case.name}-{number}")
    return folder
