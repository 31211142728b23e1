"""`ingot-ref adapter` beside Ingot's Rust adapter and its generated Python program."""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

from bench import workloads
from bench.timing import INGOT_REF, Command, Row, race, seconds


def rows(scratch: Path) -> Iterator[Row]:
    large = []
    for shape, size in (workloads.LARGE | workloads.OTHERS).items():
        request = workloads.stage(shape(size), scratch / shape.__name__)
        work = f"adapter: {shape.__name__.replace('_', ' ')}, {size:,}"
        theirs: Command = ["ingot", "conform", "--adapter", request]
        target = 1 if shape in workloads.LARGE else None
        row = race(work, [INGOT_REF, "adapter", request], theirs, target)
        large += [row] if target else []
        yield row
    means = geometric_mean(r.ours for r in large), geometric_mean(r.theirs for r in large)
    yield Row("adapter: geometric mean of the loops and flows", *means, target=2)
    yield _one_call(scratch / "one-call")


def _one_call(folder: Path) -> Row:
    request = workloads.stage(workloads.one_call(), folder)
    build: Command = ["--from-ir", folder / "agent.ir.json", "--out-dir", folder]
    seconds(["ingot", "build", "--target", "python", *build])
    program: list[str | Path] = [
        sys.executable,
        *folder.glob("*.py"),
        "--input",
        "topic=tides",
        "--events",
        "json",
    ]
    program += ["--cassette", folder / "cassette.json", "--out-dir", folder / "out"]
    work = "adapter: one call, beside the generated Python program"
    return race(work, [INGOT_REF, "adapter", request], program, target=1, rounds=31)
