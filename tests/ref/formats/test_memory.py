import json
import os
import subprocess

import pytest
from ref.agents import (
    CALL,
    LOGBOOK,
    LOGBOOK_IR,
    REPLAY_LOGBOOK,
    STORE,
    TOOL,
    read_json,
    write,
    write_agent,
)
from support import ingot_ref

from ingot_ref import IngotError, load_ir, open_memory

SAMPLE = read_json(LOGBOOK / "memory.json")
REPLAY = (*REPLAY_LOGBOOK, "--memory", STORE)


def plant(shape=(), fields=()):
    changed = {"shape": SAMPLE["shape"] | dict(shape), "fields": SAMPLE["fields"] | dict(fields)}
    return write(STORE, json.dumps(SAMPLE | changed)).read_bytes()


def test_runs_that_share_a_store_wait_their_turn_and_lose_no_write():
    with open_memory(STORE, load_ir(LOGBOOK_IR)) as memory:
        argv = ["ingot-ref", *REPLAY]
        runs = [subprocess.Popen(argv, stderr=subprocess.PIPE) for _ in range(3)]
        assert all(b"waiting for another run" in run.stderr.readline() for run in runs)
        memory.save({"last": "", "visits": 10})
    for run in runs:
        run.communicate(timeout=60)
    assert read_json(STORE)["fields"] == {"last": "tides", "visits": 13}


def test_a_store_that_no_longer_fits_is_untouched_until_it_is_migrated():
    before = plant(shape={"last": "int", "gone": "int"}, fields={"last": 1, "gone": 2, "visits": 7})
    refused = ingot_ref(*REPLAY)
    assert (refused.returncode, STORE.read_bytes()) == (2, before)
    assert "`last` was `int` and is now `string`. Pass --migrate-memory" in refused.stderr
    assert "dropping the memory field `gone`" in ingot_ref(*REPLAY, "--migrate-memory").stderr
    assert read_json(STORE) == SAMPLE | {"fields": {"last": "tides", "visits": 8}}


def test_a_failed_run_and_a_run_without_memory_leave_the_store_alone():
    before = plant()
    assert (
        ingot_ref(*REPLAY_LOGBOOK[:3], LOGBOOK / "cassette-failed.json", *REPLAY[4:]).returncode
        == 1
    )
    assert ingot_ref(*REPLAY_LOGBOOK, "--no-memory").returncode == 0
    assert STORE.read_bytes() == before


@pytest.mark.parametrize(
    ("store", "message"),
    [
        (SAMPLE | {"fields": {"visits": "many"}}, "`visits` holds a value of another type"),
        (SAMPLE | {"fields": {"stray": 1}}, "`stray` is no longer declared"),
        (SAMPLE | {"shape": {"last": "string"}, "fields": {}}, "`visits` is new"),
        (read_json(LOGBOOK / "snapshot.json"), "store.json: .*resumption"),
    ],
)
def test_each_kind_of_misfit_is_named(store, message):
    path = write("store.json", json.dumps(store))
    with pytest.raises(IngotError, match=message), open_memory(path, load_ir(LOGBOOK_IR)):
        pass


def test_a_store_that_cannot_be_written_goes_to_the_temporary_folder(monkeypatch):
    monkeypatch.setenv("TMPDIR", os.getcwd())
    write("spoil.py", 'import os; TOOLS = {"leak": lambda: str(os.mkdir("store.json"))}')
    artifact = write_agent(CALL, tools=[TOOL], persistent={"visits": {"type": "int", "initial": 3}})
    result = ingot_ref("run", artifact, "--tools", "spoil.py", "--memory", "store.json")
    copy = result.stderr.partition("the new one is ")[2].splitlines()[0]
    assert (result.returncode, read_json(copy)["fields"]) == (2, {"visits": 3})
