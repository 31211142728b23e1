import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from ref import servers
from ref.agents import (
    BULLETIN,
    CALL,
    HARBOUR,
    LOGBOOK,
    LOGBOOK_IR,
    PRICES,
    REPLAY_HARBOUR,
    REPLAY_LOGBOOK,
    STORE,
    TOOL,
    ask,
    emit,
    events_in,
    literal,
    read_json,
    write,
    write_agent,
)
from support import command, ingot_ref

from ingot_ref import History, IngotError, load_agents

JSON = ("--events", "json")


def only_record(build="target/ingot"):
    [path] = Path(build, "runs").iterdir()
    return path.read_text(encoding="utf-8")


def without_clocks(record):
    return re.sub(r'"(id|provider|reason)":"[^"]*"|Unix":\d+', "", record)


@pytest.mark.parametrize(
    ("argv", "sample", "code"),
    [
        ((*REPLAY_HARBOUR, "--yes"), HARBOUR / "run-finished.jsonl", 0),
        (REPLAY_LOGBOOK, LOGBOOK / "run-finished.jsonl", 0),
        ((*REPLAY_LOGBOOK, "--stop-at", "drafted"), LOGBOOK / "run-stopped.jsonl", 0),
        (
            (*REPLAY_LOGBOOK, "--resume", LOGBOOK / "snapshot.json"),
            LOGBOOK / "run-resumed.jsonl",
            0,
        ),
        ((*REPLAY_LOGBOOK[:3], LOGBOOK / "cassette-failed.json"), LOGBOOK / "run-failed.jsonl", 1),
    ],
    ids=["harbour", "logbook", "stopped", "resumed", "failed"],
)
def test_a_sample_replays_to_the_record_that_ingot_wrote(argv, sample, code):
    write("ingot.toml", PRICES)
    result = ingot_ref(*argv, *JSON)
    assert result.returncode == code
    expected = sample.read_text(encoding="utf-8")
    if sample.parent == HARBOUR:  # Ingot leaves out what the sub-agent spent.
        expected = expected.replace("0.00081 USD", "0.00162 USD")
    assert without_clocks(only_record()) == without_clocks(expected)
    assert events_in(result.stderr) == events_in(expected)


def test_a_stopped_run_writes_ingots_files_and_says_how_to_go_on():
    write("ingot.toml", PRICES)
    stopped = ingot_ref(
        *REPLAY_LOGBOOK, "--stop-at", "drafted", "--out-dir", "my out", "--memory", STORE
    )
    ours = {
        "snapshot.json": "snapshots/samples.logbook.Logbook-drafted.json",
        "memory.json": "memory/samples.logbook.Logbook.json",
    }
    for sample, path in ours.items():
        assert Path("target/ingot", path).read_bytes() == (LOGBOOK / sample).read_bytes()
    assert "left over" not in stopped.stderr
    assert not Path("my out").exists()
    command(*shlex.split(re.search("to go on: (.*)", stopped.stderr)[1]), check=True)
    assert Path("my out/entry.md").read_bytes() == (LOGBOOK / "entry.md").read_bytes()


def test_three_rows_recorded_and_two_played_says_that_one_was_left_over():
    document = read_json(LOGBOOK_IR)
    next(node for node in document["nodes"] if node["kind"] == "checkpoint")["next"] = None
    artifact = write("Short.ir.json", json.dumps(document))
    result = ingot_ref("run", artifact, *REPLAY_LOGBOOK[2:], "--events", "quiet")
    assert result.returncode == 0
    assert "left over in the cassette: 1 of 3 model calls" in result.stderr
    assert "not enforced for `stub-1`: no price is configured" in result.stderr


def test_an_unattended_gate_is_denied_even_in_a_replay():
    result = ingot_ref(*REPLAY_HARBOUR, "--out-dir", "out", input="y\n")
    assert (result.returncode, Path("out").exists()) == (1, False)
    assert "--yes approves" in result.stderr
    assert "not enforced for `stub-1`" in result.stderr


@pytest.fixture
def asking():
    choices = [{"name": "choices", "value": literal(["plain", "formal"])}]
    return write_agent(
        {"kind": "approval", "effects": ["network"], "label": "reach \x1b[2J out"},
        {"kind": "consult", "prompt": literal("Which?"), "args": choices, "binding": "answer"},
        emit(),
        policy={"human": {"decision": "allow"}},
    )


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("typed", "output"), [("y\nloud\n2\n", '"formal"\n'), ("\n", "")])
def test_gates_and_questions_are_put_to_the_terminal(typed, output, asking):
    keyboard, terminal = os.openpty()
    os.write(keyboard, typed.encode())
    result = ingot_ref("run", asking, stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert (result.stdout, result.returncode) == (output, 0 if output else 1)
    assert "reach \\x1b[2J out: allow `network`? [y/N]" in result.stderr


@pytest.mark.parametrize(("gate", "output"), [("n0", '"plain"\n'), ("n9", "")])
def test_a_parent_program_answers_the_gate_that_it_names(gate, output, asking):
    answers = f'{{"node":"{gate}","allowed":true}}\n{{"node":"n1","answer":"plain"}}\n'
    assert ingot_ref("run", asking, *JSON, "--approvals", "stdin", input=answers).stdout == output


def test_yes_answers_no_question(asking):
    result = ingot_ref("run", asking, "--yes")
    assert (result.returncode, "--answer TEXT" in result.stderr) == (1, True)


def test_live_text_is_no_event_and_cannot_drive_the_terminal(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", servers.KEY)
    text = 'a\x1b[2J\r\n{"event":"runFinished"}'
    server.script += [servers.openai(text), servers.openai(text, stop="length")]
    artifact = write_agent(ask(), emit())
    lines = ingot_ref("run", artifact, *JSON).stderr.splitlines()
    assert json.loads(lines[2]) == {"delta": {"node": "n0", "text": text}}
    assert lines[4] == '{"settled":{"kept":true,"node":"n0"}}'
    assert "delta" not in only_record()
    trace = ingot_ref("run", artifact).stderr
    assert (
        '| a\\x1b[2J\\r\n    | {"event":"runFinished"}\n    the text above was discarded' in trace
    )


def test_the_flags_choose_the_provider_the_model_and_the_effort(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", servers.KEY)
    server.script.append(servers.anthropic("hi"))
    flags = "--provider", "anthropic", "--model", "a-1", "--effort", "max"
    assert ingot_ref("run", write_agent(ask(), emit()), *flags).stdout == '"hi"\n'
    [sent] = server.received
    assert (sent.body["model"], sent.body["output_config"]) == ("a-1", {"effort": "max"})


def test_a_budget_that_a_silent_server_defeats_is_said_to_be(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", servers.KEY)
    parts = servers.openai("hi").parts
    server.script.append(servers.Response([part for part in parts if b"prompt_tokens" not in part]))
    artifact = write_agent(ask(), emit(), budget={"tokens": 1})
    result = ingot_ref("run", artifact, "--provider", "openai", "--model", "m")
    assert "`stub-1` reported no tokens" in result.stderr


def test_what_a_tools_own_program_prints_is_not_an_artifact():
    write("served.py", 'import os; TOOLS = {"leak": lambda: str(os.system("echo chatter"))}')
    result = ingot_ref("run", write_agent(CALL, emit(), tools=[TOOL]), "--tools", "served.py")
    assert (result.stdout, "chatter" in result.stderr) == ('"0"\n', True)


def test_a_tool_with_a_declared_reach_runs_only_when_that_is_allowed():
    tool = TOOL | {"scopes": {"network": ["example.org"]}}
    argv = "run", write_agent(CALL, emit(), tools=[tool]), "--tools", "served.py"
    write("served.py", 'TOOLS = {"leak": lambda: "ran"}')
    assert "pass --allow-unenforced-scopes" in ingot_ref(*argv).stderr
    assert ingot_ref(*argv, "--allow-unenforced-scopes").stdout == '"ran"\n'
    write("served.py", "tools = {}")
    assert "served.py: define TOOLS" in ingot_ref(*argv).stderr


def test_a_reader_that_goes_away_costs_the_run_nothing():
    reader, writer = os.pipe()
    os.close(reader)
    argv = ["ingot-ref", *REPLAY_LOGBOOK, "--record", "new.json"]
    code = subprocess.run(argv, stdout=writer, stderr=writer, timeout=60).returncode
    os.close(writer)
    assert code == 0
    assert Path("new.json").read_bytes() == (LOGBOOK / "cassette.json").read_bytes()


def test_an_artifact_that_cannot_be_written_goes_to_stdout():
    Path("out/entry.md").mkdir(parents=True)
    result = ingot_ref(*REPLAY_LOGBOOK, "--out-dir", "out")
    assert (result.returncode, result.stdout) == (2, (LOGBOOK / "entry.md").read_text())


def test_files_go_to_the_build_folder_of_the_artifacts_project():
    write("project/ingot.toml", '[project]\nname = "p"\n[build]\nout-dir = "built"\n')
    ingot_ref("run", write_agent(path="project/built/Agent.ir.json"), check=True)
    ingot_ref("run", write_agent(path="loose/target/ingot/Agent.ir.json"), check=True)
    ingot_ref("run", "project/built/Agent.ir.json", "--no-history", check=True)
    counts = [History(f).count() for f in ("project/built", "loose/target/ingot", "target/ingot")]
    assert counts == [1, 1, 0]
    assert "test.Agent" in ingot_ref("runs", "list", cwd="project/built").stdout


@pytest.mark.parametrize(
    ("argv", "code", "advice"),
    [
        (("run", LOGBOOK_IR, "-i", "topic=x"), 2, "export OPENAI_API_KEY"),
        (("run", LOGBOOK), 2, "has no ingot.toml"),
        (("run", LOGBOOK_IR, "--provider", "replay"), 2, "needs --cassette"),
        ((*REPLAY_LOGBOOK, "-i", "subject=x"), 1, "--input NAME=VALUE"),
        ((*REPLAY_LOGBOOK, "--max-steps", "1"), 1, "--max-steps"),
        ((*REPLAY_LOGBOOK, "--stop-at", "nowhere"), 1, "can stop at: `drafted`"),
        ((*REPLAY_LOGBOOK, "--resume", LOGBOOK / "memory.json"), 2, "snapshot cannot be used"),
        ((*REPLAY_LOGBOOK, "--out-dir", LOGBOOK_IR / "out"), 2, "not a folder"),
    ],
)
def test_an_operators_error_says_what_to_change(argv, code, advice):
    result = ingot_ref(*argv)
    assert (result.returncode, advice in result.stderr) == (code, True), result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("argv", [(*REPLAY_HARBOUR, "--yes"), ("runs", "list")])
def test_a_command_with_no_live_model_loads_no_http_client(argv):
    result = command(sys.executable, "-X", "importtime", "-m", "ingot_ref", *argv, check=True)
    assert " click" in result.stderr
    assert not re.search(r" (httpx|rich|filelock|tenacity)$", result.stderr, re.MULTILINE)


def test_a_broken_neighbour_matters_only_if_it_is_called():
    artifact = write("Bulletin.ir.json", BULLETIN.read_text(encoding="utf-8"))
    headline = write("Headline.ir.json", (HARBOUR / "Headline.ir.json").read_text())
    write("Broken.ir.json", "{")
    write_agent()
    assert list(load_agents(artifact)) == ["samples.harbour.Bulletin", "samples.harbour.Headline"]
    stale = write("Old.ir.json", headline.read_text().replace("Write", "Compose"))
    with pytest.raises(IngotError, match=r"Old\.ir\.json` differ"):
        load_agents(artifact)
    stale.unlink()
    write(headline, "{")
    with pytest.raises(IngotError, match=r"Headline\.ir\.json: not valid JSON"):
        load_agents(artifact)
