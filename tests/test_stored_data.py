"""Files that each release wrote still open. Add a folder for a new release, and never edit one."""

import json
import shutil

import pytest
from support import ROOT, SAMPLES, conform, ingot_ref

from ingot_conform.report.baseline import load_baseline
from ingot_ref import load_resumption


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """The first release. A later one holds only the formats that it changed."""
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/stored/0.1.0", tmp_path / "stored"))


def test_a_suite_its_baseline_and_its_report_open(stored):
    assert "2 cases: 2 passed" in conform("--suite", "suite").stdout
    known = conform("--suite", "suite", "--backend", "false", "--baseline", "baseline.toml")
    assert (known.returncode, "2 known to fail" in known.stdout) == (0, True)
    with open("report.json", encoding="utf-8") as file:
        before = json.load(file) | {"reportVersion": 2}
    after = json.loads(conform("report", "report.json", "--json").stdout)
    assert {key: after[key] for key in before} == before


def test_a_report_with_evidence_opens():
    printed = conform("report", ROOT / "tests/stored/0.3.0/report-with-evidence.json").stdout
    assert "^" * 35 in printed and "Reply (it answers with a JSON-RPC error):" in printed


def test_a_report_with_blame_opens():
    path = ROOT / "tests/stored/0.2.0/report.json"
    before, after = (
        json.loads(path.read_bytes()),
        json.loads(conform("report", path, "--json").stdout),
    )
    for case in after["cases"]:
        case.pop("suspects", None)  # They are worked out whenever a report is read.
    assert (after["cases"], after["specsKept"]) == (before["cases"], before["specsKept"])
    assert after["clauses"]["flow.loop-count"] == before["clauses"]["flow.loop-count"] == "broken"


def test_a_stopped_runs_cassette_record_snapshot_and_memory_open(stored):
    (record,) = json.loads(ingot_ref("runs", "list", "--dir", ".", "--json").stdout)
    assert (record["state"], record["steps"]) == ("finished", 2)
    logbook = "run", SAMPLES / "logbook/Logbook.ir.json", "--no-history", "--memory", "memory.json"
    assert (
        ingot_ref(*logbook, "--cassette", "cassette.json", "--stop-at", "drafted").returncode == 0
    )
    whole = "--cassette", SAMPLES / "logbook/cassette.json"
    resumed = ingot_ref(*logbook, *whole, "--resume", "snapshot.json")
    assert resumed.stdout == (SAMPLES / "logbook/entry.md").read_text(encoding="utf-8")
    with open("memory.json", encoding="utf-8") as file:
        assert json.load(file)["fields"]["visits"] == 2


def test_a_snapshot_with_a_granted_gate_and_a_suite_that_asks_for_words_open():
    folder = ROOT / "tests/stored/0.2.0"
    assert load_resumption(folder / "snapshot-after-a-gate.json").approved == ("external_write",)
    assert "2 cases: 2 passed" in conform("--suite", folder / "wording-suite").stdout


def test_a_report_with_advice_and_a_baseline_with_dialects_open():
    folder = ROOT / "tests/stored/0.3.0"
    report = json.loads(conform("report", folder / "report-with-advice.json", "--json").stdout)
    assert [case["verdict"] for case in report["cases"]].count("advice") == 1
    assert report["blockedBy"] == {"agents.fresh-run": ["artifacts.all-emitted"]}
    assert [*load_baseline(folder / "baseline-with-dialects.toml").dialects.values()] == [
        ["openai"]
    ]
