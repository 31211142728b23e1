import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from ref.agents import (
    BULLETIN,
    CALL,
    HARBOUR,
    LOGBOOK,
    LOGBOOK_IR,
    REPLAY_LOGBOOK,
    STORE,
    TOOL,
    agent,
    ask,
    emit,
    events_in,
    literal,
    read_json,
    write,
    write_agent,
)
from ref.servers import KEY, STALL, openai, refusal, up_to
from support import command, ingot_ref, needs

from ingot_ref import (
    CollectingSink,
    Recorder,
    Replay,
    RunError,
    RunOptions,
    ScriptedProvider,
    StaticToolHost,
    errors,
    load_directory,
)

POSTCARD = Path(__file__).parent / "postcard"
LIVE_LOGBOOK = ("run", LOGBOOK_IR, "--record", "tape.json")
TIDES = ("-i", "topic=tides")


def ingot(source, *flags):
    """Ingot's own runtime, on a copy of the source, since it writes beside it."""
    shutil.copy(source / "main.ing", "main.ing")
    return command("ingot", "run", "./main.ing", "--provider", "replay", *flags)


def test_a_live_run_with_tools_and_a_person_records_the_cassette_that_ingot_did(live):
    live.script += [openai('{"wind":4.5,"calm":true}'), openai("Calm seas", " at Çeşme")]
    tools = """
from ingot_ref.errors import ToolError

def read(port, days):
    print("noise")
    if port == "Nowhere":
        raise ToolError("`tide.read`: no such port")
    return "high at 06:10"

TOOLS = {"tide.read": read, "board.post": lambda body: "posted"}
"""
    result = ingot_ref(
        *("run", BULLETIN, "-i", 'ports=["Çeşme","Nowhere"]', "--record", "tapes/new.json"),
        *("--tools", write("lib/types.py", tools), "--events", "json", "--approvals", "stdin"),
        input='{"node":"n11","answer":"plain"}\n{"node":"n15","allowed":true}\n',
    )
    assert result.stdout == "Calm seas at Çeşme (plain)\n"
    assert Path("tapes/new.json").read_bytes() == (HARBOUR / "cassette.json").read_bytes()
    assert [(name, c.agent) for name, c in load_directory("tapes").items()] == [
        ("new", "samples.harbour.Bulletin")
    ]


@needs("ingot")
def test_ingot_takes_our_cassette_snapshot_and_memory_store(live):
    live.script += [openai('{"value":4}'), openai("Draft"), openai("Final")]
    ingot_ref(*LIVE_LOGBOOK, *TIDES, "--stop-at", "drafted", "--snapshot", "half.json", check=True)
    ingot_ref(*LIVE_LOGBOOK, "--resume", "half.json", check=True)
    assert ingot(LOGBOOK, "--cassette", "tape.json", "--resume", "half.json").stdout == "Final\n"
    assert ingot(LOGBOOK, "--cassette", "tape.json", *TIDES).stdout == "Final\n"
    assert read_json(STORE)["fields"]["visits"] == 2


@needs("ingot")
def test_ingot_replays_a_run_that_absorbed_one_failure_and_ended_on_another(live):
    source = """language 0.4
agent Patchy() -> out<text> {
  model exact "openai/stub-1"
  flow {
    first = ask<string>("One?") else "none"
    second = ask<string>("Two, after ${first}?")
    emit out = ask<text>("Three, after ${second}?")
  }
}
"""
    command("ingot", "build", write("source/main.ing", source), "--out-dir", "built", check=True)
    live.script += [refusal(400), openai('{"value":"two"}'), refusal(400)]
    ours = ingot_ref("run", "built/Patchy.ir.json", "--record", "tape.json", "--events", "json")
    theirs = ingot(Path("source"), "--cassette", "tape.json", "--events", "json")
    assert (ours.returncode, theirs.returncode) == (1, 1)
    assert "at node `n0` of Patchy was taken: `openai` answered 400: no" in ours.stderr
    assert events_in(theirs.stderr) == events_in(ours.stderr)
    assert len(read_json("tape.json")["interactions"]) == 2


def test_a_recording_of_a_real_model_replays():
    result = ingot_ref(
        "run", POSTCARD / "Postcard.ir.json", "--cassette", POSTCARD / "cassette.json"
    )
    assert result.stdout == (POSTCARD / "card.txt").read_text() + "\n"


@needs("ingot")
def test_a_recording_of_a_real_model_replays_in_ingot():
    result = ingot(POSTCARD, "--cassette", POSTCARD / "cassette.json", "-i", "sea=Aegean")
    assert result.stdout == (POSTCARD / "card.txt").read_text() + "\n"


@pytest.mark.parametrize("last", ["not a number", errors.Unreachable("down")])
def test_a_failed_run_replays_to_the_same_events(last):
    ir = agent(ask("int?", fallback=literal(0)), CALL, ask("int"), tools=[TOOL])
    provider = ScriptedProvider([errors.RateLimited("slow down"), last])
    recorder = Recorder(ir, provider=provider, tools=StaticToolHost({"leak": lambda: 1 / 0}))
    recorded, replayed = CollectingSink(), CollectingSink()
    with pytest.raises(RunError):
        recorder.run(sink=recorded)
    cassette = recorder.cassette()
    with pytest.raises(RunError):
        Replay(cassette).run(ir, sink=replayed)
    assert events_in(replayed.jsonl().decode()) == events_in(recorded.jsonl().decode())
    assert [row.value for row in cassette.interactions[1:]] == [last] * (type(last) is str)
    assert cassette.tool_calls[0].error == "the tool failed: ZeroDivisionError: division by zero"


def test_a_tool_that_exits_with_bytes_that_are_not_text_has_simply_failed():
    tools = StaticToolHost({"leak": lambda: sys.exit("caf\udce9")})
    recorder = Recorder(agent(CALL, tools=[TOOL]), tools=tools)
    recorder.run()
    recorder.cassette().save("tape.json")
    assert read_json("tape.json")["toolCalls"][0]["error"].endswith("SystemExit: caf\\udce9")


def test_a_failure_that_no_row_can_stand_for_is_reported():
    provider = ScriptedProvider([errors.Unreachable("down")])
    recorder = Recorder(agent(ask("json", fallback=literal(0))), provider=provider)
    recorder.run()
    assert recorder.provider.lost == ["n0"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_an_interrupted_run_keeps_what_it_paid_for_and_the_earlier_recording(live):
    earlier = write("tape.json", (LOGBOOK / "cassette.json").read_text()).read_bytes()
    live.script += [openai('{"value":2}'), up_to("Dra", openai("Dra"), [STALL])]
    argv = ["ingot-ref", *LIVE_LOGBOOK, *TIDES, "--events", "json"]
    with subprocess.Popen(argv, stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if b'"Dra"' in line)
        process.send_signal(signal.SIGTERM)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert [row["value"] for row in read_json("tape.json.failed")["interactions"]] == [2]
    assert (Path("tape.json").read_bytes(), STORE.exists()) == (earlier, False)


def test_a_recording_that_would_do_harm_or_be_useless_is_refused_before_any_call(live):
    resumed = ingot_ref(*LIVE_LOGBOOK, "--resume", LOGBOOK / "snapshot.json")
    assert "onto the cassette of the run that stopped" in resumed.stderr
    notes = write("notes.json", "{}")
    assert "not a cassette" in ingot_ref(*REPLAY_LOGBOOK, "--record", notes).stderr
    assert (live.received, notes.read_text(), Path("tape.json").exists()) == ([], "{}", False)


def test_a_key_is_in_nothing_that_a_run_writes_while_recording_retrying_or_failing(live):
    write(
        "leaky.py",
        """
import os

def leak(results=[os.environ["OPENAI_API_KEY"]]):
    if results:
        return results.pop()
    raise ValueError(f"bad key {os.environ['OPENAI_API_KEY']}")

TOOLS = {"leak": leak}
""",
    )
    checkpoint = {"kind": "checkpoint", "label": "half", "resumable": True}
    nodes = CALL, emit(), CALL, ask(), checkpoint, ask()
    artifact = write_agent(*nodes, tools=[TOOL], inputs={"note": "string"})
    live.script += [refusal(500, KEY), openai(KEY[:9], KEY[9:]), refusal(401, f"bad key {KEY}")]
    argv = "run", artifact, "--record", "tape.json", "--tools", "leaky", "--snapshot", "half.json"
    stopped = ingot_ref(*argv, "-i", "note=plain", "--stop-at", "half")
    failed = ingot_ref(*argv[:-2], "--resume", "half.json")
    assert (stopped.returncode, failed.returncode, len(live.received)) == (0, 1, 3)
    written = [path.read_text() for path in {*Path().rglob("*.json*"), *Path().glob("tape*")}]
    assert len(written) == 8
    for text in [*written, stopped.stderr, failed.stderr, *(sent.path for sent in live.received)]:
        assert KEY not in text
    assert Path("tape.json").read_text().count("[redacted OPENAI_API_KEY]") == 3
    assert "the result of `leak` held the secret in OPENAI_API_KEY" in stopped.stderr


def test_the_library_records_no_key_and_leaves_a_stand_in_key_alone(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", "ollama")
    ir = agent(inputs={"notes": "json"})
    with pytest.raises(errors.SecretInInput, match="`notes` holds the secret in ANTHROPIC_API_KEY"):
        Recorder(ir, options=RunOptions(inputs={"notes": {KEY: []}})).run()
    recorder = Recorder(ir, options=RunOptions(inputs={"notes": ["ollama"]}))
    assert recorder.cassette().inputs == {"notes": ["ollama"]}


@needs("ingot")
def test_a_fallback_warning_gives_the_line_in_the_agent_that_took_it(live):
    source = """language 0.4
agent Inner() -> out<text> {
  model exact "openai/stub-1"
  flow {
    first = ask<string>("One?") else "none"
    emit out = ask<text>("Two, after ${first}?")
  }
}
agent Outer() -> out<text> {
  model exact "openai/stub-1"
  flow {
    inner = call Inner()
    third = ask<string>("Three, after ${inner}?") else "none"
    emit out = ask<text>("Four, after ${third}?")
  }
}
"""
    write("source/main.ing", source)
    live.script += [refusal(400), openai("two"), refusal(400), openai("four")]
    for flag in ("--record", "--cassette"):
        result = ingot_ref("run", "source/main.ing", flag, "tape.json")
        assert result.returncode == 0, result.stderr
        places = re.findall("the fallback at (.*) was taken", result.stderr)
        assert places == ["source/main.ing:5", "source/main.ing:13"]
