import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from ref.agents import HARBOUR, LOGBOOK, REPLAY_LOGBOOK, agent, write, write_agent
from support import ingot_ref

from ingot_ref import History, IngotError, run

RECORD = (LOGBOOK / "run-finished.jsonl").read_text()
LINES = RECORD.splitlines(keepends=True)


def plant(run_id, text=RECORD):
    return write(f"target/ingot/runs/{run_id}.jsonl", text)


@pytest.fixture
def history():
    return History("target/ingot")


def test_the_commands_list_show_and_delete_ingots_records(history):
    plant("1798781590-9", (LOGBOOK / "run-failed.jsonl").read_text())
    shutil.copy(HARBOUR / "run-finished.jsonl", "target/ingot/runs/1798781590-10.jsonl")
    finished, failed = json.loads(ingot_ref("runs", "list", "--json").stdout)
    assert finished == {
        "id": "1798781590-10",
        "agent": "samples.harbour.Bulletin",
        "provider": "router",
        "contained": False,
        "startedUnix": 1798781590,
        "finishedUnix": 1798781590,
        "state": "finished",
        "steps": 7,
        "usage": {"inputTokens": 240, "outputTokens": 60, "cacheReadTokens": 40},
        "cost": "0.00081 USD",
        "reason": None,
        "eventCount": 46,
    }
    assert (failed["state"], failed["steps"]) == ("failed", None)

    shown = json.loads(ingot_ref("runs", "show", failed["id"], "--json").stdout)
    events = [json.dumps(event, separators=(",", ":")) for event in shown.pop("events")]
    assert events == (LOGBOOK / "run-failed.jsonl").read_text().splitlines()[1:-1]
    assert shown == failed

    trace = ingot_ref("runs", "show", finished["id"]).stdout
    assert "\n    run samples.harbour.Headline (openai)\n      n0 llm.call\n" in trace
    assert "{" not in trace
    assert ingot_ref("runs", "delete", failed["id"]).returncode == 0
    assert history.count() == 1


def test_a_list_is_cut_at_the_newest_500_and_says_so():
    for second in range(1, 503):
        plant(f"{second}-1", LINES[0])
    plant("999-1", "".join(LINES[1:]))
    result = ingot_ref("runs", "list")
    ids = [line.split()[0] for line in result.stdout.splitlines()[1:]]
    assert ids == [f"{second}-1" for second in range(502, 2, -1)]
    assert "newest 500 of 502" in result.stderr
    assert "999-1.jsonl: the record has no opening" in result.stderr


def test_every_prefix_of_a_record_is_listed_and_shown_alike(history):
    short = "".join([*LINES[:2], *LINES[-2:]])
    for length in range(len(LINES[0]), len(short) + 1):
        plant("1-1", short[:length])
        [listed], shown = history.list().runs, history.show("1-1")
        state = "finished" if length >= len(short) - 1 else "unfinished"
        assert (listed.state, listed.event_count) == (state, len(shown.events))
        assert shown.state == state


def test_a_record_reads_the_same_however_it_was_saved(history):
    plant("1-1")
    clean = history.list(), history.show("1-1")
    plant("1-1", "\ufeff\r\n" + RECORD.replace("\n", "\r\n\r\n"))
    assert (history.list(), history.show("1-1")) == clean


def test_a_long_record_is_counted_whatever_its_strings_hold(history):
    tricky = json.dumps({"event": "runFailed", "reason": '\u2028{"event":1}'}, ensure_ascii=False)
    plant("1-1", LINES[0] + f"{tricky}\n" * 50_000 + LINES[-1])
    [listed] = history.list().runs
    assert (listed.state, listed.event_count) == ("finished", 50_000)


@pytest.mark.parametrize("text", ["", "".join(LINES[1:]), LINES[0][:30], LINES[-1], "\0\0\n"])
def test_a_record_with_no_opening_line_fails_show_but_not_list(text, history):
    plant("1-1")
    plant("2-1", text)
    assert ([run.id for run in history.list().runs], history.count()) == (["1-1"], 2)
    with pytest.raises(IngotError, match=r"2-1\.jsonl: the record has no opening"):
        history.show("2-1")


def test_a_broken_line_in_the_middle_is_an_error_that_names_it(history):
    plant("1-1", "".join([*LINES[:3], "oops\n", *LINES[3:]]))
    with pytest.raises(IngotError, match="line 4 is not valid JSON"):
        history.show("1-1")


@pytest.mark.parametrize("run_id", ["../1-1", "1-1/..", "1-1\n", "١-١", "1", "1-1-1", "", "-1"])
def test_an_id_of_another_form_never_becomes_a_path(run_id, history):
    plant("1-1")
    outside = write("target/ingot/1-1.jsonl", RECORD)
    for action in (history.show, history.delete):
        with pytest.raises(IngotError, match="is not a run id"):
            action(run_id)
    assert outside.exists()


def test_what_a_record_holds_cannot_drive_the_terminal():
    unknown = '{"event":"later","x":"\\u009b"}\n{"event":"runFailed","reason":"\\u001b[2J"}\n'
    plant("1-1", LINES[0].replace("Logbook", "\\u001b]0;x") + unknown)
    shown = ingot_ref("runs", "show", "1-1").stdout
    assert "later" in shown
    assert not re.search("[\x1b\x9b]", shown)


def test_runs_in_one_second_get_a_record_each_in_order(history, monkeypatch):
    """Process ids gain a digit and wrap around, and a coarse clock gives one time twice."""
    ids = []
    starts = [(9998, 7), (10003, 7), (32760, 7), (305, 10), (4, 999999), (3, 999999)]
    for pid, microsecond in starts:
        monkeypatch.setattr(os, "getpid", lambda pid=pid: pid)
        now = 1_700_000_000 * 10**9 + microsecond * 1000
        monkeypatch.setattr(time, "time_ns", lambda now=now: now)
        with history.record() as record:
            record.finish(run(agent(), sink=record))
        ids.append(record.id)
    assert sorted(set(ids)) == ids
    plant("1699999999-32760")
    plant("1700000002-305")
    listed = [run.id for run in history.list().runs]
    assert listed == ["1700000002-305", *reversed(ids), "1699999999-32760"]


def test_a_history_that_cannot_be_written_does_not_fail_the_run():
    write("target/ingot/runs", "a file in the way")
    result = ingot_ref(*REPLAY_LOGBOOK)
    assert (result.returncode, result.stdout) == (0, (LOGBOOK / "entry.md").read_text())
    assert "history was not written" in result.stderr


def test_a_record_can_be_read_while_it_grows_and_survives_a_kill(history):
    question = {"kind": "consult", "prompt": {"kind": "template", "parts": []}}
    artifact = write_agent(question, policy={"human": {"decision": "allow"}})
    argv = ["ingot-ref", "run", artifact, "--events", "json", "--approvals", "stdin"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        events = [process.stderr.readline() for _ in range(3)]
        [live] = history.list().runs
        process.kill()
    assert b"consultationAsked" in events[-1]
    assert (live.state, live.event_count) == ("unfinished", 3)
    assert history.list().runs == [live]
    assert Path(history.folder, f"{live.id}.jsonl").read_bytes().endswith(b"".join(events))
