"""`ingot-ref` beside Ingot's Rust runtime and its generated Python program."""

import sys
from collections.abc import Iterator
from pathlib import Path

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


WORK = {
    "one call": (workloads.calls, 1, None),
    "900 calls": (workloads.calls, 900, None),
    "20 MB of answers": (workloads.long_cassette, 20_000, None),
    "a value of 100,000 records": (workloads.big_value, 100_000, None),
    "a flow of 20,000 nodes": (workloads.compiled_flow, 20_000, 1),
    "a counting loop of 1,000,000 events": (workloads.counting_loop, 1_000_000, 1),
    "a loop with a branch and a check, 1,000,000 events": (workloads.guarded_loop, 1_000_000, 1),
}


def rows(scratch: Path) -> Iterator[Row]:
    for number, (work, (shape, size, target)) in enumerate(WORK.items()):
        request = workloads.stage(shape(size), scratch / str(number))
        ours: Command = [INGOT_REF, "adapter", request]
        rounds = 21 if shape is workloads.calls else 3
        yield race(work, ours, ["ingot", "conform", "--adapter", request], target, rounds)
    yield _beside_generated_python(scratch / "python")
    yield _run_with_history(scratch / "run")


def _beside_generated_python(folder: Path) -> Row:
    request = workloads.stage(workloads.calls(1), folder)
    build: Command = ["--from-ir", folder / "agent.ir.json", "--out-dir", folder]
    seconds(["ingot", "build", "--target", "python", *build])
    program: list[str | Path] = [sys.executable, *folder.glob("*.py"), "--events", "json"]
    program += ["--input", "topic=tides"]
    program += ["--cassette", folder / "cassette.json", "--out-dir", folder / "out"]
    work = "one call, beside Ingot's generated Python program"
    return race(work, [INGOT_REF, "adapter", request], program, target=1, rounds=21)


def _run_with_history(folder: Path) -> Row:
    folder.mkdir()
    source, cassette = folder / "main.ing", folder / "cassette.json"
    source.write_text(COUNTER)
    cassette.write_text('{"cassetteVersion": "0.3", "agent": "Counter", "interactions": []}')
    seconds(["ingot", "build", source])
    flags: Command = ["--provider", "replay", "--cassette", cassette, "--events", "json"]
    ours: Command = [INGOT_REF, "run", *folder.rglob("*.ir.json"), *flags]
    work = "`run` beside `ingot run`, with history, 400,000 events"
    return race(work, ours, ["ingot", "run", source, *flags], None, rounds=3)
