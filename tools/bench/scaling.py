"""Every interface at a usual size and at ten times that, with its CPU time and peak memory."""

import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeAlias

from bench import projects, workloads
from bench.conformance import REFERENCE, suite_of
from bench.timing import CONFORM, INGOT_REF, Command, seconds
from ingot_conform.suite.case import Run

Setup: TypeAlias = Callable[[int, Path], Command]
"""Prepares work of some size in an empty folder, and gives the command to time there."""

# A process starts with its parent's peak memory, so the parent has to be a small one.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = used.ru_maxrss >> (20 if sys.platform == "darwin" else 10)
open("measured", "w").write(f"{used.ru_utime + used.ru_stime:.2f} | {megabytes}")
"""
LIBRARY = """
from ingot_ref import Replay, load_cassette, load_ir
Replay(load_cassette("cassette.json")).run(load_ir("agent.ir.json"))
"""
SNAPSHOT_TEST = """
def test_agent(ingot_replay, ingot_snapshot):
    assert ingot_replay("agent.ir.json", "cassette.json") == ingot_snapshot
"""
PYTEST: Command = [sys.executable, "-m", "pytest", "-q"]
RUN: Command = [INGOT_REF, "run", "agent.ir.json", "--cassette", "cassette.json", "--events=json"]
_PLUGIN_TEST = "from ingot_conform.pytest_plugin import {0}\ntest_all = {0}({1})"
_EXITS_1 = ["sh", "-c", '"$@"; test $? = 1', "sh"]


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
    return [*_EXITS_1, CONFORM, "diff", record, "other.jsonl"]


def snapshot(events: int, folder: Path) -> Command:
    run(events, folder)
    (folder / "test_agent.py").write_text(SNAPSHOT_TEST)
    seconds([*PYTEST, "--snapshot-update"], cwd=folder)
    return PYTEST


def on_project(command: Command, cassettes: int, folder: Path) -> Command:
    projects.write_project(folder, projects.chain(projects.CALLS), cassettes)
    return command


def faults(calls: int, folder: Path) -> Command:
    projects.write_project(folder, projects.chain(calls), 1)
    return [INGOT_REF, "test", "--faults"]


def mend(cassettes: int, calls: int, folder: Path) -> Command:
    """After a new first node, which moves the id in every row."""
    source = projects.write_project(folder, projects.chain(calls), cassettes) / "main.ing"
    projects.write_transcripts(folder)
    source.write_text(source.read_text().replace("flow {", 'flow {\ncheckpoint "new"'))
    return [INGOT_REF, "mend"]


def diff_cassettes(calls: int, folder: Path) -> Command:
    tapes = projects.write_project(folder, projects.chain(calls), 2).glob("tests/cassettes/*")
    return [*_EXITS_1, CONFORM, "diff", *tapes]


def project_in_pytest(cassettes: int, folder: Path) -> Command:
    (folder / "test_project.py").write_text(_PLUGIN_TEST.format("project", ""))
    seconds(on_project([*PYTEST, "--snapshot-update"], cassettes, folder), cwd=folder)
    return PYTEST


def corpus_in_pytest(cases: int, folder: Path) -> Command:
    suite(cases, folder)
    arguments = f'"{REFERENCE}", suite=".", worker=True'
    (folder / "test_corpus.py").write_text(_PLUGIN_TEST.format("corpus", arguments))
    return [*PYTEST, "test_corpus.py"]


def suite(cases: int, folder: Path) -> Command:
    export = folder.with_name("export")
    if not export.exists():
        seconds([CONFORM, "--export", export])
    return [CONFORM, "--suite", suite_of(sorted(export.glob("cases/*")), cases, folder)]


def reports(cases: int, folder: Path) -> Command:
    seconds([*suite(cases, folder), "--report", folder / "report.json"])
    return [CONFORM, "report", "report.json", "--html=r.html", "--junit=r.xml", "--markdown=r.md"]


WORK: dict[str, tuple[Setup, int]] = {
    "`test`: cassettes": (partial(on_project, [INGOT_REF, "test"]), 100),
    "`test --coverage`: cassettes": (partial(on_project, [INGOT_REF, "test", "--coverage"]), 100),
    "`test --faults`: cassettes": (partial(on_project, [INGOT_REF, "test", "--faults"]), 20),
    "`test --faults`: calls in one cassette": (faults, 30),
    "`mend`: cassettes": (lambda size, folder: mend(size, projects.CALLS, folder), 20),
    "`mend`: calls in one cassette": (partial(mend, 1), 90),
    "`run`, with history: events": (run, 30_000),
    "`runs show`: events": (show, 30_000),
    "`runs list`: records": (listing, 500),
    "adapter: events of a loop": (partial(adapter, workloads.guarded_loop), 300_000),
    "adapter: nodes of a flow": (partial(adapter, workloads.compiled_flow), 5_000),
    "adapter: events of a fan-out": (partial(adapter, workloads.wide_fan_out), 200_000),
    "adapter: kilobytes of cassette": (partial(adapter, workloads.long_cassette), 5_000),
    "adapter: records in one value": (partial(adapter, workloads.big_value), 20_000),
    "library: events": (library, 300_000),
    "`ingot-conform`: cases": (suite, 300),
    "`report`, every format: cases": (reports, 300),
    "`validate`: cassettes of a project": (partial(on_project, [CONFORM, "validate", "."]), 20),
    "`validate --ir`: events": (validate, 30_000),
    "`validate`: nodes": (validate_flow, 5_000),
    "`diff`: events": (diff, 30_000),
    "`diff`: calls in two cassettes": (diff_cassettes, 30),
    "pytest, `project()`: cassettes": (project_in_pytest, 20),
    "pytest, `corpus()`: cases": (corpus_in_pytest, 100),
    "pytest, a snapshot: events": (snapshot, 30_000),
}


def report(scratch: Path) -> None:
    print("| Work | Size | CPU, s | MB | CPU at 10× | MB at 10× |\n|---|--:|--:|--:|--:|--:|")
    for work, (setup, size) in WORK.items():
        cells = []
        for scaled in (size, 10 * size):
            scratch.mkdir()
            seconds([sys.executable, "-S", "-c", METER, *setup(scaled, scratch)], cwd=scratch)
            cells.append((scratch / "measured").read_text())
            shutil.rmtree(scratch)
        print(f"| {work} | {size:,} | {' | '.join(cells)} |", flush=True)
