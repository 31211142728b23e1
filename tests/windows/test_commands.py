"""The corpus, the live suite, and every command once."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from ref.agents import read_json, write
from ref.live import record_many, values
from ref.servers import openai
from support import ROOT, conform, ingot_ref, make_project
from windows.helpers import LOGBOOK, REPLAY, python, succeeds

import ingot_ref as package


def test_the_package_is_an_installed_one():
    assert Path(package.__file__).is_relative_to(sys.prefix)


def test_the_reference_passes_the_corpus_and_the_live_suite():
    succeeds(conform("--strict", "--live", "--report", "all.json", timeout=1200))
    names = {case["case"] for case in read_json("all.json")["cases"]}
    cases = ROOT / "conformance/cases"
    stored = {p.parent.relative_to(cases).as_posix() for p in cases.glob("*/*/case.toml")}
    assert {name.removeprefix("live-wire/") for name in names} == stored
    assert "live-wire/models/prose" in names


def test_run_stop_resume_and_runs():
    entry = Path("logbook/entry.md").read_bytes()
    assert ingot_ref(*REPLAY, encoding=None).stdout.rstrip(b"\n") == entry.rstrip(b"\n")
    succeeds(ingot_ref(*REPLAY, "--memory", "m.json", "--stop-at", "drafted", "--snapshot", "h"))
    succeeds(ingot_ref(*REPLAY, "--memory", "m.json", "--resume", "h", "--out-dir", r"out\deep"))
    assert Path("out/deep/entry.md").read_bytes() == entry
    ids = [run["id"] for run in json.loads(succeeds(ingot_ref("runs", "list", "--json")))]
    assert "samples.logbook.Logbook" in succeeds(ingot_ref("runs", "show", ids[0]))
    assert conform("diff", ids[0], ids[2]).returncode == 1
    succeeds(conform("validate", "target", "logbook"))
    succeeds(ingot_ref("runs", "delete", ids[0]))
    assert len(list(Path("target/ingot/runs").iterdir())) == 2


def test_a_fan_out_is_recorded_and_leaves_no_journal(live):
    live.reply = lambda prompt: openai(f"ş{prompt}")
    succeeds(record_many(6))
    assert values("tape.json") == [f"ş{number}" for number in range(6)]
    assert b"\r" not in Path("tape.json").read_bytes()
    assert not list(Path().glob("*.journal"))


def test_test_and_mend(folder):
    make_project(folder / "project", "logbook")
    cassette = Path("project/tests/cassettes/example.json")
    succeeds(ingot_ref("test", "project", "--faults", "--lcov", "l.info", "--junit", "j.xml"))
    assert b"\nSF:project/main.ing\n" in Path("l.info").read_bytes()
    recording = read_json(cassette)
    recording["interactions"].append(recording["interactions"][-1] | {"index": 3})
    write(cassette, json.dumps(recording))
    assert (
        "`ingot-ref mend project/tests/cassettes/example.json`"
        in ingot_ref("test", "project").stderr
    )
    succeeds(ingot_ref("mend", cassette))
    succeeds(ingot_ref("test", "project"))


def test_test_in_several_processes(folder):
    cassettes = make_project(folder / "project", "logbook") / "tests/cassettes"
    with (cassettes / "example.json").open("ab") as file:
        file.write(b" " * 2**21)
    shutil.copy(cassettes / "example.json", cassettes / "other.json")
    assert "2 passed" in succeeds(ingot_ref("test", "project", "--coverage"))


def test_a_suite_of_ones_own():
    succeeds(conform("add", *LOGBOOK, "--suite", "suite", "--name", "area/tides"))
    succeeds(conform("add", *LOGBOOK, "--suite", "suite", "--name", "area/tides", "--update"))
    golden = Path("suite/cases/area/tides/expected/outputs/entry.md")
    golden.write_bytes(b"stale")
    assert conform("--suite", "suite").returncode == 1
    succeeds(conform("--suite", "suite", "--baseline", "known.toml", "--update-baseline"))
    assert '"area/tides"' in Path("known.toml").read_text("utf-8")
    succeeds(conform("bless", "--suite", "suite"))  # Its input is NUL, which is no terminal.
    assert golden.read_bytes() == Path("logbook/entry.md").read_bytes()
    succeeds(conform("validate", "suite"))
    succeeds(conform("--suite", "suite", "--export", "exported"))
    succeeds(conform("--suite", "exported", "--backend", "ingot-conform --adapter"))


def test_reports():
    for shard in ("1", "2"):
        succeeds(conform("--case", "models", "--shard", f"{shard}/2", "--report", shard))
    succeeds(conform("report", "1", "2", "--html", "h", "--junit", "j", "--markdown", "m"))
    assert all(b"\r\n" not in Path(name).read_bytes() for name in "hjm")
    assert succeeds(conform("report", "1", "2", "--markdown", "-")) == Path("m").read_text("utf-8")
    assert "<testsuite" in succeeds(conform("report", "1", "2", "--junit", "-", "--html", "NUL"))


@pytest.mark.parametrize(
    ("argv", "shown"),
    [
        (["coverage"], "clauses"),
        (["explain", "models/prose"], "runFinished"),
        (["diff", LOGBOOK[1], LOGBOOK[1]], "same"),
        (["fuzz", "--programs", "20", "--seconds", "100", "--seed", "1"], "no findings"),
    ],
)
def test_the_other_commands(argv, shown):
    assert shown in succeeds(conform(*argv))


def test_the_pytest_plugin(folder):
    make_project(folder, "logbook")
    succeeds(conform("add", *LOGBOOK, "--suite", "suite"))
    write(
        "test_agent.py",
        f"""
import pytest
from ingot_conform.pytest_plugin import corpus, project

test_corpus = corpus("ingot-ref adapter", suite="suite", worker=True)
test_project = project()

@pytest.mark.parametrize("name", ['a:b*"c"?', "nul"])
def test_logbook(name, ingot_replay, ingot_snapshot):
    assert ingot_replay(*{LOGBOOK!r}) == ingot_snapshot
""",
    )
    assert python("-m", "pytest").returncode == 1
    succeeds(python("-m", "pytest", "--snapshot-update"))
    snapshots = list(Path("__ingot_snapshots__/test_agent").iterdir())
    assert len(snapshots) == 9
    assert all(b"\r" not in path.read_bytes() for path in snapshots)
    assert "4 passed" in succeeds(python("-m", "pytest", "--ingot-backend", "ingot-ref adapter"))
