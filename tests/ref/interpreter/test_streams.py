"""The reference's streams and artifacts for the samples, as snapshots that Ingot's own must fit."""

import pytest
from support import SAMPLES

from ingot_ref import CollectingSink, Replay, RunOptions, load_cassette, load_ir, load_resumption

HARBOUR, LOGBOOK = SAMPLES / "harbour", SAMPLES / "logbook"
BULLETIN = HARBOUR / "Bulletin.ir.json", HARBOUR / "cassette.json"
ENTRY = LOGBOOK / "Logbook.ir.json", LOGBOOK / "cassette.json"


@pytest.fixture
def shared(ingot_snapshot):
    """One snapshot for Ingot's record and our run. The record comes first, so it is what stays."""
    return ingot_snapshot(name="ingot")


@pytest.mark.parametrize(
    ("files", "artifact"), [(BULLETIN, "bulletin.txt"), (ENTRY, "entry.md")], ids=["harbour", "log"]
)
def test_a_finished_run_is_ingots(ingot_replay, shared, files, artifact):
    folder = files[0].parent
    assert folder / "run-finished.jsonl" == shared
    assert {artifact: (folder / artifact).read_bytes()} == shared
    run = ingot_replay(*files, approve=True)
    assert run == shared
    assert run.outputs == shared
    assert run.left_over is None


def test_a_failed_check_is_ingots(ingot_replay, shared):
    assert shared == LOGBOOK / "run-failed.jsonl"
    assert ingot_replay(ENTRY[0], LOGBOOK / "cassette-failed.json", fails="Positive") == shared


@pytest.mark.parametrize("half", ["stopped", "resumed"])
def test_each_half_of_an_interrupted_run_is_ingots(shared, half):
    cassette, sink = load_cassette(ENTRY[1]), CollectingSink()
    if half == "stopped":
        replay, options = Replay(cassette), RunOptions(inputs=cassette.inputs, stop_at="drafted")
    else:
        replay, options = Replay(cassette, load_resumption(LOGBOOK / "snapshot.json")), None
    replay.run(load_ir(ENTRY[0]), sink=sink, options=options)
    assert LOGBOOK / f"run-{half}.jsonl" == shared
    assert sink == shared


def test_a_gate_is_denied_unless_approved(ingot_replay, ingot_snapshot):
    assert ingot_replay(*BULLETIN, fails="external_write") == ingot_snapshot


def test_the_step_cap_ends_a_run_inside_a_fan_out(ingot_replay, ingot_snapshot):
    assert ingot_replay(*BULLETIN, max_steps=1, fails="steps") == ingot_snapshot
