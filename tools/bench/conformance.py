"""A whole conformance run, and `ingot-conform` beside `ingot conform` on the same cases."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from bench.timing import CONFORM, INGOT_REF, Command, Row, alone, race, seconds

NATIVE = "ingot conform --adapter"
NODE = f"node {Path(__file__).parents[1] / 'adapters' / 'node' / 'adapter.mjs'}"
REFERENCE = f"{INGOT_REF} adapter"
RUST = Path(__file__).parents[1] / "adapters/rust/target/release/ingot-rust-adapter"
KNOWN = Path(__file__).parents[2] / "conformance/baselines/ingot-rust.toml"
LIVE_SECONDS = 12
SAMPLE = 200
"""How many cases to try on the Node backend, which is slow to start."""


def rows(scratch: Path) -> Iterator[Row]:
    yield alone("the whole corpus, on the reference", [CONFORM], rounds=5)
    yield alone("the same with `--live`", [CONFORM, "--live"], rounds=1)

    if RUST.exists():
        live: Command = [CONFORM, "--live", "--worker", "--backend", RUST, "--baseline", KNOWN]
        row = alone("`--live` on Ingot's Rust runtime", live, rounds=1)
        yield Row(f"{row.work}, beside {LIVE_SECONDS} s", row.ours, LIVE_SECONDS, target=1)

    export = scratch / "export"
    seconds([CONFORM, "--export", export])
    everything = sorted(export.glob("cases/*"))
    native = _passed_by(NATIVE, everything, scratch / "native")
    node = _passed_by(NODE, everything[:: len(everything) // SAMPLE], scratch / "node")

    def both(work: str, cases: list[Path], target: float | None, *flags: str) -> Row:
        suite = suite_of(cases, len(cases), scratch / work.replace(" ", "-"))
        theirs: Command = ["ingot", "conform", "--suite", suite, *flags[:2]]
        ours: Command = [CONFORM, "--suite", suite, *flags]
        rounds = 1 if {NODE, REFERENCE} & {*flags} else 5  # These take ten seconds a turn.
        return race(f"{len(cases)} cases, {work}", ours, theirs, target, rounds)

    yield both("each runner on its own runtime", native, 1)
    yield both("a native backend", native, 1.2, "--backend", NATIVE)
    yield both("a native backend, one job", native, None, "--backend", NATIVE, "--jobs", "1")
    yield both("a Node backend", node, 1.7, "--backend", NODE)
    yield both("the reference as a worker", native[::4], 20, "--backend", REFERENCE, "--worker")


def _passed_by(backend: str, cases: list[Path], folder: Path) -> list[Path]:
    """Only cases that pass are timed, so that neither runner spends its time on failures."""
    suite, passed = suite_of(cases, len(cases), folder), []
    for runner in ([CONFORM], ["ingot", "conform"]):
        command = [*runner, "--suite", suite, "--backend", backend, "--json"]
        report = json.loads(subprocess.run(command, capture_output=True).stdout)
        passed.append({case["case"] for case in report["cases"] if case["passed"]})
    return [suite / "cases" / name for name in sorted(set.intersection(*passed))]


def suite_of(cases: list[Path], count: int, folder: Path) -> Path:
    """A suite of `count` cases, going round `cases` as often as it takes."""
    for number, case in enumerate(islice(cycle(cases), count)):
        shutil.copytree(case, folder / "cases" / f"{case.name}-{number}")
    return folder
