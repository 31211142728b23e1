import re
import shlex
from pathlib import Path

import pytest
from msgspec.structs import replace
from ref.agents import (
    LOGBOOK,
    LOGBOOK_IR,
    REPLAY_LOGBOOK,
    STORE,
    emit,
    literal,
    read_json,
    write,
    write_agent,
)
from ref.servers import openai
from support import command, ingot_ref

from ingot_ref import load_resumption
from ingot_ref.project.storage.snapshots import Snapshots

SAMPLE = load_resumption(LOGBOOK / "snapshot.json")


def topics():
    return {path.name: read_json(path)["inputs"]["topic"] for path in Path().glob("half*")}


@pytest.mark.parametrize(
    ("is_named", "expected"),
    [
        (False, {"half.json": "a", "half.2.json": "b", "half.3.json": "c"}),
        (True, {"half.json": "c", "half.2.json": "a", "half.3.json": "b"}),
    ],
)
def test_a_snapshot_that_was_never_resumed_is_kept(is_named, expected):
    snapshots = Snapshots(Path("build"), print)
    for topic in "abcc":
        snapshot = replace(SAMPLE, inputs={"topic": topic})
        path = snapshots.save(snapshot, Path("half.json"), is_named=is_named)
        assert load_resumption(path) == snapshot
    assert topics() == expected


def test_a_snapshot_makes_way_once_a_live_run_has_gone_on_from_it(live):
    write("half.json", (LOGBOOK / "snapshot.json").read_text())
    live.script.append(openai("Final"))
    ingot_ref("run", LOGBOOK_IR, "--resume", "half.json", check=True)
    snapshots = Snapshots(Path("target/ingot"), print)
    for snapshot in SAMPLE, replace(SAMPLE, inputs={"topic": "fog"}):
        snapshots.save(snapshot, Path("half.json"), is_named=False)
    assert topics() == {"half.json": "tides", "half.2.json": "fog"}  # It was stopped at again.
    snapshots.mark_resumed(Path("half.json"), SAMPLE)
    snapshots.save(replace(SAMPLE, inputs={"topic": "ice"}), Path("half.json"), is_named=False)
    assert topics() == {"half.json": "ice", "half.2.json": "fog"}


def test_the_command_to_go_on_keeps_every_limit_and_decision():
    kept = "--yes --max-steps 0 --events quiet --no-history --allow-unenforced-scopes --no-tools"
    kept += " --max-output-tokens 9 --no-memory"
    artifact = write_agent({"kind": "checkpoint", "label": "half", "resumable": True})
    said = ingot_ref("run", artifact, "--stop-at", "half", *kept.split()).stderr
    assert sorted(shlex.split(re.search("to go on: (.*)", said)[1])[5:]) == sorted(kept.split())


def test_a_replay_in_halves_equals_the_whole_and_touches_no_store():
    field = {"field": "visits", "scope": "memory"}
    artifact = write_agent(
        {"kind": "state.write", "value": literal(7), **field},
        {"kind": "checkpoint", "label": "half", "resumable": True},
        {"kind": "state.read", "binding": "answer", **field},
        emit(),
        persistent={"visits": {"type": "int", "initial": 0}},
    )
    write("tape.json", '{"cassetteVersion": "0.3", "agent": "test.Agent", "interactions": []}')
    stopped = ingot_ref("run", artifact, "--cassette", "tape.json", "--stop-at", "half")
    assert command(*shlex.split(re.search("to go on: (.*)", stopped.stderr)[1])).stdout == "7\n"
    assert not STORE.parent.exists()
    write(STORE, "not even JSON")
    assert (ingot_ref(*REPLAY_LOGBOOK).returncode, STORE.read_text()) == (0, "not even JSON")
