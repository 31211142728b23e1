import os
from pathlib import Path

import pytest
from ref.hosts.tools.helpers import (
    TOKEN,
    eventually,
    is_gone,
    local,
    log_of,
    serving,
    shorten_deadlines,
    text,
)
from ref.hosts.tools.scripted_server import HELLO

from ingot_ref import McpServer, StaticToolHost
from ingot_ref.errors import ToolError, ToolServerUnusable
from ingot_ref.hosts.tools import process, stdio


def test_a_session_from_start_to_end(monkeypatch):
    for name in ("LISTED", "UNLISTED", "OPENAI_API_KEY", "USER"):
        monkeypatch.setenv(name, "set")
    Path("project/work").mkdir(parents=True)
    server = local(
        aliases={"t": "its"},
        settings={"tools": ["t", "its"]},
        cwd="work",
        pass_env=("LISTED", "UNSET"),
    )
    with serving(server, project="project") as call:
        assert call(text("a\u2028ç")) == "a\u2028ç"
    start, *messages = log_of()
    assert Path(start["cwd"]).samefile("project/work")
    assert {"LISTED", "PATH"} <= set(start["env"])
    assert not {"UNLISTED", "UNSET", "OPENAI_API_KEY", "USER"} & set(start["env"])
    assert [message["method"] for message in messages] == [
        "initialize",
        "notifications/initialized",
        "tools/list",
        "tools/call",
        "end of input",
    ]
    assert messages[0]["params"]["capabilities"] == {}
    assert messages[3]["params"] == {"name": "its", "arguments": {"steps": [text("a\u2028ç")]}}


def test_only_the_awaited_reply_is_the_answer():
    noise = [
        ["stdout", "Listening..."],
        ["stdout", '{"level":"info","id":3,"result":{}}'],
        ["stdout", '{"method":"GET","id":3}'],
        ["stdout", '{"jsonrpc":"2.0","id":3,"method":"tools/ca... was received'],
        ["stderr", "x" * 200_000],
        {"id": "none", "method": "notifications/message"},
        *({"id": id, **text("stray")} for id in (2, "3", 3.0, None)),
        {"method": "sampling/createMessage"},
        {"id": "p", "method": "ping"},
    ]
    with serving(local()) as call:
        assert call(*noise, text("true")) == "true"
        assert call(["stdout", '[{"jsonrpc":"2.0","id":4,"result":{}}]']) == ""
    refusal, pong = (message for message in log_of()[1:] if "method" not in message)
    assert (refusal["id"], refusal["error"]["code"]) == (3, -32601)
    assert pong == {"jsonrpc": "2.0", "id": "p", "result": {}}


def page(name, **fields):
    return [{"result": {"tools": [{"name": name}], **fields}}]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (page("other", nextCursor=""), page("t")),
        (page("t", nextCursor=""), page("t", nextCursor="")),
        (page("t", nextCursor=""), [{"error": {"code": -32602, "message": "bad cursor"}}]),
    ],
    ids=["leads-to-a-page", "starts-again", "is-refused"],
)
def test_an_empty_cursor_is_followed_once(first, second):
    with serving(local(settings={"tools/list": first, "": second})) as call:
        assert call(text("found")) == "found"
    assert [message.get("method") for message in log_of()].count("tools/list") == 2


def test_content_that_is_left_out_is_mentioned():
    blocks = [{"type": "text", "text": "a"}, {"type": "resource", "resource": {"text": "b"}}]
    warnings = []
    with serving(local(), warn=warnings.append) as call:
        assert call({"result": {"content": blocks}}) == "a"
    assert warnings == [
        "`t` on the MCP server `s` also gave `resource` content, which was left out"
    ]


@pytest.mark.filterwarnings("ignore:.*held the secret")
def test_each_failed_call_names_the_server_and_the_tool_and_no_key(monkeypatch):
    monkeypatch.setenv("SEARCH_TOKEN", TOKEN)
    key = "[redacted SEARCH_TOKEN]"
    failures = [
        ([text("no $SEARCH_TOKEN", isError=True)], f"it reported an error: no {key}"),
        ([{"error": {"code": -32602, "message": "bad"}}], "JSON-RPC error -32602: bad"),
        ([{"id": None, "error": {"code": -32600, "message": "odd"}}], "error -32600: odd"),
        ([{"result": 7}], "holds no result object"),
        ([["stdout", '{"jsonrpc":"2.0","result":NaN}']], "not valid JSON"),
        ([["stderr", "x" * 290 + "$SEARCH_TOKEN"], ["stderr", "bye"], ["exit", 3]], "code 3"),
        ([text("too late")], "xxx[redacted  | bye"),
    ]
    with serving(local(pass_env=("SEARCH_TOKEN",))) as call:
        assert call(text("$SEARCH_TOKEN")) == key
        for steps, said in failures:
            with pytest.raises(ToolError, match=r"^`t` on the MCP server `s`: ") as failure:
                call(*steps)
            assert said in str(failure.value)


def test_a_deadline_holds_against_chatter_and_a_server_that_stops_reading(monkeypatch):
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.05)
    chatter = [{"id": "none", "method": "notifications/progress"}, ["sleep", 0.05]] * 2000
    with serving(local()) as call:
        call(["spawn"], text())
        shorten_deadlines(monkeypatch)
        for steps in chatter, [text("x" * 2**20)]:
            with pytest.raises(ToolError, match="did not answer `tools/call` within"):
                call(*steps)
    eventually(
        lambda: all(is_gone(m.get("pid") or m["child"]) for m in log_of() if "method" not in m)
    )


def test_a_message_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(stdio, "MESSAGE_BYTES", 1000)
    with serving(local()) as call, pytest.raises(ToolError, match="larger than the limit"):
        call(text("x" * 1000))


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"initialize": [["stderr", "no config"], ["exit", 1]]}, "`initialize`.*no config"),
        ({"initialize": [{"result": HELLO | {"protocolVersion": "1999"}}]}, "1999.*2025-06-18"),
        ({"initialize": [{"result": HELLO | {"capabilities": {}}}]}, "`tools` capability"),
        ({"tools/list": [{"result": {"tools": [7]}}]}, "not a list of named tools"),
        ({"tools": ["a", "b"]}, "`t` is an alias of `its`.*publishes `a`, `b`"),
    ],
)
def test_a_server_that_cannot_be_used_is_refused_and_ended(settings, said):
    servers = local("first", settings={"tools": []}), local("s", {"t": "its"}, settings)
    with pytest.raises(ToolServerUnusable, match=f"`s`.*{said}"), serving(*servers):
        pass
    assert is_gone(log_of("first")[0]["pid"]) and is_gone(log_of("s")[0]["pid"])


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"command": "no-such-program"}, "`no-such-program` cannot be started: it is not on PATH"),
        ({"command": "./missing"}, "`./missing` cannot be started"),
        ({"command": "python", "cwd": "nowhere"}, "nowhere, is not a folder"),
    ],
)
def test_a_command_that_cannot_start_is_named(fields, said):
    with pytest.raises(ToolServerUnusable, match=said), serving(McpServer(name="s", **fields)):
        pass


@pytest.mark.skipif(os.name == "nt", reason="the wrapper is a shell script")
def test_a_relative_command_is_found_from_the_project():
    Path("project").mkdir()
    Path("project/serve").write_text('#!/bin/sh\nexec "$@"\n')
    Path("project/serve").chmod(0o755)
    server = McpServer(name="s", command="./serve", args=(local().command, *local().args))
    with serving(server, project="project") as call:
        assert call(text("found")) == "found"


def test_routing_follows_pages_and_starts_only_what_is_needed():
    pages = {
        "tools/list": [{"result": {"tools": [{"name": "spare"}], "nextCursor": "next"}}],
        "next": [{"result": {"tools": [{"name": "t"}, {"name": "own"}]}}],
    }
    servers = (
        local(settings=pages),
        local("b", settings={"tools": ["spare"]}),
        local("unused", {"other": "t", "own": "t"}),
    )
    beside = StaticToolHost({"own": lambda steps: "from Python"})
    with serving(*servers, tools={"t": "text", "own": "text"}, beside=beside) as call:
        assert (call(text("paged")), call(name="own")) == ("paged", "from Python")
    assert not Path("unused.log").exists()


def test_a_tool_that_two_servers_would_serve_is_refused():
    servers = local("a"), local("b", {"t": "x"}, {"tools": ["x"]})
    with (
        pytest.raises(ToolServerUnusable, match="`a` and `b` would both serve `t`"),
        serving(*servers),
    ):
        pass
