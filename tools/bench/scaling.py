"""Every interface at a usual size and at ten times that, with time and peak memory."""

import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeAlias

from bench import workloads
from bench.runner import suite_of
from bench.timing import CONFORM, INGOT_REF, Command, seconds
from ingot_conform.suite.case import Run

Setup: TypeAlias = Callable[[int, Path], Command]
"""Prepares work of some size in an empty folder, and gives the command to time there."""

# A process starts with its parent's peak memory, so the parent has to be a small one.
METER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
megabytes = peak >> (20 if sys.platform == "darwin" else 10)
open("measured", "w").write(f"{time.perf_counter() - started:.2f} | {megabytes}")
"""
LIBRARY = """
from ingot_ref import Replay, load_cassette, load_ir
Replay(load_cassette("cassette.json")).run(load_ir("agent.ir.json"))
"""
SNAPSHOT_TEST = """
def test_agent(ingot_replay, ingot_snapshot):
    assert ingot_replay("agent.ir.json", "cassette.json") == ingot_snapshot
"""
RUN: Command = [INGOT_REF, "run", "agent.ir.json", "--cassette", "cassette.json", "--events=json"]


def adapter(shape: Callable[[int], Run], size: int, folder: Path) -> Command:
    return [INGOT_REF, "adapter", workloads.stage(shape(size), folder)]


def library(events: int, folder: Path) -> Command:
    workloads.stage(workloads.guarded_loop(events), folder)
    return [sys.executable, "-c", LIBRARY]


def run(events: int, folder: Path) -> Command:
    workloads.stage(workloads.guarded_loop(events), folder)
    return RUN


def _record(events: int, folder: Path) -> Path:
    seconds(run(events, folder), cwd=folder)
    return next(folder.rglob("runs/*.jsonl"))


def show(events: int, folder: Path) -> Command:
    record = _record(events, folder)
    return [INGOT_REF, "runs", "show", record.stem, "--dir", record.parents[1]]


def listing(records: int, folder: Path) -> Command:
    record = _record(100, folder)
    for number in range(records):
        shutil.copy(record, record.with_stem(f"{1_700_000_000 + number}-1"))
    return [INGOT_REF, "runs", "list", "--dir", record.parents[1]]


def validate(events: int, folder: Path) -> Command:
    return [CONFORM, "validate", _record(events, folder), "--ir", "agent.ir.json"]


def validate_flow(nodes: int, folder: Path) -> Command:
    workloads.stage(workloads.compiled_flow(nodes), folder)
    return [CONFORM, "validate", "agent.ir.json"]


def diff(events: int, folder: Path) -> Command:
    record = _record(events, folder)
    lines = record.read_bytes().splitlines(keepends=True)
    del lines[len(lines) // 3], lines[-len(lines) // 3]
    (folder / "other.jsonl").write_bytes(b"".join(lines))
    return ["sh", "-c", '"$@"; test $? = 1', "sh", CONFORM, "diff", record, "other.jsonl"]


def snapshot(events: int, folder: Path) -> Command:
    run(events, folder)
    (folder / "test_agent.py").write_text(SNAPSHOT_TEST)
    pytest = [sys.executable, "-m", "pytest", "-q"]
    seconds([*pytest, "--snapshot-update"], cwd=folder)
    return pytest


def suite(cases: int, folder: Path) -> Command:
    seconds([CONFORM, "--export", folder / "export"])
    return [CONFORM, "--suite", suite_of(sorted(folder.glob("export/*/*--*")), cases, folder)]


def reports(cases: int, folder: Path) -> Command:
    seconds([*suite(cases, folder), "--report", folder / "report.json"])
    return [CONFORM, "report", "report.json", "--html=r.html", "--junit=r.xml", "--markdown=r.md"]


WORK: dict[str, tuple[Setup, int]] = {
    "adapter: events of a loop": (partial(adapter, workloads.guarded_loop), 1_000_000),
    "adapter: nodes of a flow": (partial(adapter, workloads.compiled_flow), 20_000),
    "adapter: events of a fan-out": (partial(adapter, workloads.wide_fan_out), 400_000),
    "adapter: kilobytes of cassette": (partial(adapter, workloads.long_cassette), 10_000),
    "adapter: records in one value": (partial(adapter, workloads.big_value), 50_000),
    "library: events": (library, 1_000_000),
    "`run`, with history: events": (run, 100_000),
    "`runs show`: events": (show, 100_000),
    "`runs list`: records": (listing, 1_000),
    "`validate --ir`: events": (validate, 100_000),
    "`validate`: nodes": (validate_flow, 20_000),
    "`diff`: events": (diff, 100_000),
    "pytest snapshot: events": (snapshot, 100_000),
    "runner: cases": (suite, 1_000),
    "`report`, every format: cases": (reports, 1_000),
}


def report(scratch: Path) -> None:
    print(
        "\n| Work | Size | Seconds | MB | Seconds at 10× | MB at 10× |\n|---|--:|--:|--:|--:|--:|"
    )
    for work, (setup, size) in WORK.items():
        cells = []
        for scaled in (size, 10 * size):
            scratch.mkdir()
            seconds([sys.executable, "-S", "-c", METER, *setup(scaled, scratch)], cwd=scratch)
            cells.append((scratch / "measured").read_text())
            shutil.rmtree(scratch)
        print(f"| {work} | {size:,} | {' | '.join(cells)} |", flush=True)
