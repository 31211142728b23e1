import json
import re
import shlex
from pathlib import Path

import pytest
from msgspec.structs import replace
from ref.agents import (
    CALL,
    LOGBOOK,
    LOGBOOK_IR,
    STORE,
    TOOL,
    agent,
    ask,
    emit,
    literal,
    read_json,
    ref,
    write,
    write_agent,
)
from ref.live import values
from ref.servers import openai, refusal
from support import command, ingot_ref, needs

from ingot_ref import (
    IngotError,
    Recorder,
    RunOptions,
    ScriptedProvider,
    errors,
    load_cassette,
    load_ir,
)
from ingot_ref.hosts.first_half import resume_if_first_half
from ingot_ref.project.storage.cassette_file import CassetteFile

TAPE = Path("tape.json")
SOFT = agent(ask(fallback=literal("")), ask(fallback=literal("")))
DOWN = errors.Unreachable("down")


def recorded(*answers, ir=SOFT, **options):
    recorder = Recorder(ir, provider=ScriptedProvider(answers), options=RunOptions(**options))
    return recorder.run(), recorder.cassette()


def tape(*answers):
    return recorded(*answers)[1]


@pytest.mark.parametrize(
    ("earlier", "new", "ending", "place"),
    [
        (tape("a", "b"), tape("c", "d"), "finished", "tape.json"),
        (tape("a", DOWN), tape("c", DOWN), "finished", "tape.json"),
        (tape("a", "b"), tape("a", "b"), "replayed", "tape.json"),
        (tape("a", "b").first((1, 0, 0)), tape("a", "b"), "stopped", "tape.json"),
        (tape("a", "b"), tape("c", DOWN), "finished", "tape.json.new"),
        (tape("a", DOWN), tape(DOWN, "d"), "finished", "tape.json.new"),
        (tape("a", "b"), tape("c", "d"), "replayed", "tape.json.new"),
        (replace(tape("a", "b"), agent="Other"), tape("c", "d"), "finished", "tape.json.new"),
        (tape("a", "b"), tape("a", "b").first((1, 0, 0)), "stopped", "tape.json.stopped"),
        (tape("a", "b"), tape("c", "d"), "failed", "tape.json.failed"),
    ],
)
def test_a_cassette_is_replaced_only_by_one_as_good(earlier, new, ending, place):
    earlier.save(TAPE)
    said = []
    CassetteFile(TAPE, said.append).keep(new, ending)
    assert (load_cassette(place), said[-1].endswith(f" to {place}")) == (new, True)
    assert place == "tape.json" or load_cassette(TAPE) == earlier


def test_a_name_beside_it_overwrites_nothing():
    tape("a", "b").save(TAPE)
    write("tape.json.failed", "notes")
    for answer in "cd":
        CassetteFile(TAPE, print).keep(tape(answer, answer), "failed")
    assert Path("tape.json.failed").read_text() == "notes"
    assert [values(f"tape.json.failed.{n}") for n in (2, 3)] == [["c", "c"], ["d", "d"]]


def test_two_runs_that_record_to_one_file_both_keep_their_cassette():
    files = [CassetteFile(TAPE, print) for _ in range(2)]
    for file, answer in zip(files, "ab", strict=True):
        file.keep(tape(answer, answer), "finished")
    assert (values(TAPE), values("tape.json.new")) == (["a", "a"], ["b", "b"])


def test_an_outage_that_no_row_can_show_is_worse_too(live):
    artifact = write_agent(ask("json", fallback=literal(0)), emit())
    live.script += [openai("1"), refusal(400)]
    for _ in range(2):
        ingot_ref("run", artifact, "--record", TAPE, check=True)
    assert (values(TAPE), values("tape.json.new")) == ([1], [])


def test_a_cassette_that_cannot_be_written_goes_to_the_temporary_folder(monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(Path().absolute()))
    said = []
    file = CassetteFile(Path("gone/tape.json"), said.append)
    write("gone", "now a file")
    assert (file.keep(tape("a", "b"), "finished"), file.is_lost) == (True, True)
    assert values(said[-1].partition(" to ")[2]) == ["a", "b"]


@pytest.mark.parametrize("memory", [{}, {"visits": 7}])
@pytest.mark.parametrize(
    ("answers", "stop_at", "fits"),
    [
        ((4, "Draft"), "drafted", True),
        ((4, "Another draft"), "drafted", False),
        ((4, "Draft", "Final"), None, False),
    ],
)
def test_a_resumed_run_is_recorded_only_onto_its_own_first_half(answers, stop_at, fits, memory):
    run = {"ir": load_ir(LOGBOOK_IR), "inputs": {"topic": "fog"}, "memory": memory}
    snapshot = recorded(4, "Draft", stop_at="drafted", **run)[0].resumption
    recorded(*answers, stop_at=stop_at, **run)[1].save(TAPE)
    file = CassetteFile(TAPE, print)
    if fits:
        assert file.first_half(run["ir"], {}, snapshot) == (load_cassette(TAPE), snapshot)
    else:
        with pytest.raises(IngotError, match="the cassette of the run that stopped"):
            file.first_half(run["ir"], {}, snapshot)


def test_a_half_waits_beside_a_whole_cassette_until_it_is_whole_itself(live):
    earlier = write(TAPE, (LOGBOOK / "cassette.json").read_text()).read_bytes()
    live.script += [openai('{"value":4}'), openai("Draft"), openai("Final")]
    argv = "run", LOGBOOK_IR, "-i", "topic=tides", "--record", TAPE, "--stop-at", "drafted"
    stopped = ingot_ref(*argv, check=True)
    assert TAPE.read_bytes() == earlier
    command(*shlex.split(re.search("to go on: (.*)", stopped.stderr)[1]), check=True)
    assert (values(TAPE), list(Path().glob("tape.json.*"))) == ([4, "Draft", "Final"], [])


@needs("ingot")
def test_the_rows_of_a_sub_agent_that_ingots_snapshot_leaves_out_are_kept(live):
    source = """language 0.4
agent Inner() -> out<text> {
  model exact "openai/stub-1"
  flow { emit out = ask<text>("Inner?") }
}
agent Outer() -> out<text> {
  model exact "openai/stub-1"
  flow {
    first = call Inner()
    checkpoint "half"
    emit out = ask<text>("After ${first}?")
  }
}
"""
    write("main.ing", source)
    live.script += [openai("one"), openai("two")]
    theirs = "ingot", "run", "./main.ing", "--agent", "Outer", "--provider"
    stop = "--stop-at", "half", "--snapshot", "half.json", "--record", TAPE
    command(*theirs, "openai", *stop, check=True)
    command("ingot", "build", "./main.ing", "--out-dir", "built", check=True)
    assert read_json("half.json")["modelCalls"] == 0
    ours = "run", "built/Outer.ir.json", "--resume", "half.json"
    ingot_ref(*ours, "--record", TAPE, check=True)
    assert values(TAPE) == ["one", "two"]
    assert ingot_ref(*ours, "--cassette", TAPE).stdout == "two\n"
    assert command(*theirs, "replay", "--cassette", TAPE).stdout == "two\n"


@pytest.mark.parametrize("status", [400, 401])
def test_a_replay_says_that_the_recorded_run_failed_at_this_call(live, status):
    live.script.append(refusal(status, "not today"))
    ingot_ref("run", write_agent(ask()), "--record", TAPE)
    said = ingot_ref("run", "Agent.ir.json", "--cassette", TAPE).stderr
    assert re.search("recorded run got no further, because the model call failed.*not today", said)
    assert "record it again" not in said


def test_an_output_may_not_take_the_place_of_the_recording():
    argv = "run", write_agent(CALL, emit(), tools=[TOOL]), "--out-dir", "out"
    assert "would replace it" in ingot_ref(*argv, "--record", "out/out.json").stderr


def test_tools_that_change_folder_or_are_async_move_no_file():
    tools = """
import asyncio, os

os.chdir("elsewhere")
loops = []

async def leak():
    os.chdir("..")
    os.chdir("elsewhere")
    loops.append(asyncio.get_running_loop())
    if len(loops) == 2:
        raise asyncio.CancelledError
    return str(len(set(loops)))

TOOLS = {"leak": leak}
"""
    Path("elsewhere").mkdir()
    half = {"kind": "checkpoint", "label": "half", "resumable": True}
    persistent = {"visits": {"type": "int", "initial": 0}}
    artifact = write_agent(CALL, CALL, CALL, emit(), half, tools=[TOOL], persistent=persistent)
    argv = "run", artifact, "--tools", write("moving.py", tools), "--record", TAPE
    ingot_ref(*argv, "--stop-at", "half", "--snapshot", "half.json", check=True)
    ingot_ref(*argv, "--resume", "half.json", "--out-dir", "out", check=True)
    rows = [row.get("value", row.get("error")) for row in read_json(TAPE)["toolCalls"]]
    assert rows == ["1", "the tool failed: CancelledError: ", "1"]
    assert (json.loads(Path("out/out.json").read_text()), any(STORE.parent.iterdir())) == (
        "1",
        True,
    )
    assert not list(Path("elsewhere").iterdir())


def test_an_undercounted_half_is_known_though_its_prompts_held_stored_memory():
    read = {"kind": "state.read", "field": "last", "scope": "memory", "binding": "last"}
    ir = agent(
        read,
        ask(prompt=ref("last")),
        {"kind": "agent.call", "agent": "Callee"},
        {"kind": "checkpoint", "label": "half", "resumable": True},
        ask(),
        emit(),
        persistent={"last": {"type": "string", "initial": ""}},
    )
    agents = {"Callee": agent(ask(), emit(), agent="Callee")}

    def record(**options):
        options = RunOptions(memory={"last": "stored"}, **options)
        recorder = Recorder(ir, provider=ScriptedProvider("abc"), options=options)
        return recorder.run(agents=agents).resumption, recorder.cassette()

    (snapshot, half), (_, whole) = record(stop_at="half"), record()
    undercounted = replace(snapshot, model_calls=1)
    assert resume_if_first_half(ir, agents, half, undercounted) == snapshot
    assert resume_if_first_half(ir, agents, whole, undercounted) is None
