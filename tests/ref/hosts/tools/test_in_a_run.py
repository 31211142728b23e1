"""MCP servers through `ingot-ref run`."""

import subprocess
from pathlib import Path

import msgspec
import pytest
import tomlkit
from ref.agents import agent, ask, emit, events_in, literal, read_json, ref, write, write_agent
from ref.hosts.tools.helpers import (
    TOKEN,
    call_node,
    eventually,
    is_gone,
    local,
    log_of,
    text,
    tool,
)
from ref.servers import KEY
from support import SCRIPTS, ingot_ref

from ingot_ref import RunOptions
from ingot_ref.interpreter.startup import prepare
from ingot_ref.project.needed_tools import needed_tools


def configure(*servers):
    write("ingot.toml", tomlkit.dumps({"mcp": {"server": msgspec.to_builtins(servers)}}))


def test_a_recording_replays_with_no_server_and_no_tools_starts_none():
    configure(local())
    failing = call_node(text("down", isError=True), fallback=literal(""))
    nodes = failing, call_node(name="own"), call_node(text("high water")), emit()
    run = "run", write_agent(*nodes, tools=[tool(), tool("own")]), "--events", "json"
    write("own.py", 'TOOLS = {"own": lambda steps: "mine"}')
    live = ingot_ref(*run, "--tools", "own.py", "--record", "c.json")
    assert (live.returncode, live.stdout) == (0, '"high water"\n')
    rows = [row.get("value") or row["error"] for row in read_json("c.json")["toolCalls"]]
    assert rows == [
        "the tool failed: `t` on the MCP server `s`: it reported an error: down",
        "mine",
        "high water",
    ]

    Path("s.log").unlink()
    assert events_in(ingot_ref(*run, "--cassette", "c.json").stderr) == events_in(live.stderr)
    for flags in (), ("--cassette", "c.json"):
        without = ingot_ref(*run, "--no-tools", *flags)
        assert without.returncode == 1
        assert "at node `n0`: no host provides the tool `t`" in without.stderr
    assert not Path("s.log").exists()


def test_a_tool_that_nothing_serves_is_found_before_the_first_paid_call(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    configure(local(settings={"tools": ["other"]}))
    node = call_node(fallback=literal(""))
    result = ingot_ref("run", write_agent(ask(), node, emit(), tools=[tool()]))
    assert result.returncode == 1
    assert "no host provides the tool `t`" in result.stderr
    assert server.received == []


def test_a_run_that_is_refused_starts_no_server():
    configure(local())
    scoped = tool() | {"scopes": {"network": ["tools.test"]}}
    assert "declared reach" in ingot_ref("run", write_agent(call_node(), tools=[scoped])).stderr
    assert not Path("s.log").exists()


def test_require_approval_is_asked_and_the_token_is_kept_nowhere(remote, monkeypatch):
    monkeypatch.setenv("AUTH", TOKEN)
    configure(remote.config(auth_env="AUTH"))
    remote.settings["tools/call"] = [{"error": {"code": 1, "message": f"bad {TOKEN}"}}]
    policy = {"network": {"decision": "requireApproval"}}
    run = "run", write_agent(call_node(), tools=[tool()], policy=policy), "--events", "json"
    for flags in (), ("--approvals", "stdin"):
        refused = ingot_ref(*run, *flags, input='{"node":"mcp:r","allowed":true}\n')
        assert (refused.returncode, remote.received) == (2, [])
        assert "no approval was given" in refused.stderr

    result = ingot_ref(*run, "--yes", "--record", "c.json")
    assert "bad [redacted AUTH]" in result.stderr and TOKEN not in result.stderr
    assert not [p for p in Path().rglob("*") if p.is_file() and TOKEN.encode() in p.read_bytes()]


@pytest.mark.parametrize("end", [subprocess.Popen.terminate, subprocess.Popen.kill])
def test_no_server_outlives_the_run(end):
    configure(local())
    artifact = write_agent(call_node(["spawn"], ["sleep", 60]), tools=[tool()])
    with subprocess.Popen([SCRIPTS / "ingot-ref", "run", artifact]) as run:
        eventually(lambda: Path("s.log").exists() and any("child" in m for m in log_of()))
        end(run)
    eventually(lambda: is_gone(log_of()[0]["pid"]) and is_gone(log_of()[-1]["child"]))


@pytest.mark.parametrize(
    ("scope", "options", "needed"),
    [
        ("input", {"inputs": {"go": True}}, "first then last callee"),
        ("input", {"inputs": {"go": False}}, "first last callee"),
        ("binding", {"inputs": {"go": False}}, "first then last callee"),
        ("input", {"inputs": {"go": False}, "stop_at": "half"}, "first"),
    ],
)
def test_a_run_needs_the_tools_that_it_may_call(scope, options, needed):
    ir = agent(
        call_node(name="first"),
        {"kind": "branch", "condition": ref("go", scope), "then": "n5"},
        {"kind": "checkpoint", "label": "half", "resumable": True},
        {"kind": "agent.call", "agent": "test.Callee"},
        {"kind": "loop", "maxIterations": 1, "body": "n6", "next": None},
        call_node(name="then", next=None),
        call_node(name="last"),
        inputs={"go": "bool"},
        tools=[tool(name) for name in ("first", "then", "last", "never")],
    )
    callee = agent(call_node(name="callee"), agent="test.Callee", tools=[tool("callee")])
    frame, entry, _ = prepare(ir, {callee.agent: callee}, options=RunOptions(**options))
    assert needed_tools(frame, entry) == set(needed.split())
