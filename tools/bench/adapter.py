"""`ingot-ref` beside Ingot's Rust runtime and its generated Python program."""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

from bench import workloads
from bench.timing import INGOT_REF, Command, Row, race, seconds

COUNTER = """language 0.4
agent Counter() -> out<text> {
  memory { working ephemeral { n: int } }
  flow {
    state.n = 0
    loop max 100000 { state.n = state.n + 1 }
    emit out = "done"
  }
}
"""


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
    yield _run_with_history(scratch / "run")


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


def _run_with_history(folder: Path) -> Row:
    folder.mkdir()
    source, cassette = folder / "main.ing", folder / "cassette.json"
    source.write_text(COUNTER)
    cassette.write_text('{"cassetteVersion": "0.3", "agent": "Counter", "interactions": []}')
    seconds(["ingot", "build", source])
    flags: Command = ["--provider", "replay", "--cassette", cassette, "--events", "json"]
    ours: Command = [INGOT_REF, "run", *folder.rglob("*.ir.json"), *flags]
    return race("`run`, with history: 400,000 events", ours, ["ingot", "run", source, *flags], None)
