import pytest
from ref.agents import agent
from ref.hosts.tools.helpers import (
    ANYWHERE,
    TOKEN,
    eventually,
    local,
    serving,
    shorten_deadlines,
    text,
    tool,
)

from ingot_ref import McpConfig, McpServer, McpTools, ScriptedApprovals
from ingot_ref.errors import ToolError, ToolServerUnusable
from ingot_ref.hosts.tools import http
from ingot_ref.hosts.tools.grants import Grants

STREAM = {"content-type": "Text/Event-Stream; charset=utf-8"}


def network(decision, *values):
    return {"network": {"decision": decision, "values": values}}


@pytest.mark.filterwarnings("ignore:.*held the secret")
def test_a_session_from_start_to_end(remote, monkeypatch):
    monkeypatch.setenv("AUTH", f"{TOKEN}\r\n")
    monkeypatch.delenv("no_proxy")
    for variable in ("http_proxy", "HTTP_PROXY", "all_proxy"):
        monkeypatch.setenv(variable, "http://127.0.0.1:0")
    stream = (
        '\ufeffdata:\r\n\r\n: keep-alive\r\nevent: message\r\nid: 1\r\nretry: 5\r\ndata: {"id":ID,'
        '\r\ndata: "result":{"content":[{"type":"text","text":"a\u2028b"}]}}\r\n\r\n'
    )
    with serving(remote.config(auth_env="AUTH")) as call:
        assert call(text(TOKEN)) == "[redacted AUTH]"
        assert call(["http", 200, STREAM, stream]) == "a\u2028b"
        assert call(text("early"), ["sleep", 60]) == "early"
    handshake = ["initialize", "notifications/initialized", "tools/list"]
    assert remote.methods == [*handshake, *["tools/call"] * 3, "DELETE"]
    for index, (headers, _) in enumerate(remote.received):
        assert headers["accept"] == "application/json, text/event-stream"
        assert headers["authorization"] == f"Bearer {TOKEN}"
        assert headers["mcp-session-id"] == ("id-1" if index else None)
        assert headers["mcp-protocol-version"] == ("2025-06-18" if index else None)


def test_an_expired_session_is_replaced_and_the_failed_call_is_not_sent_again(remote):
    with serving(remote.config()) as call:
        with pytest.raises(ToolError, match="its session has expired"):
            call(["http", 404, {}, ""])
        assert call(text("a")) + call(text("b")) == "ab"
    sent = [(m["method"], headers["mcp-session-id"]) for headers, m in remote.received[3:]]
    assert sent == [
        ("tools/call", "id-1"),
        ("initialize", None),
        ("notifications/initialized", "id-5"),
        ("tools/call", "id-5"),
        ("tools/call", "id-5"),
        ("DELETE", "id-5"),
    ]


def test_a_failure_names_no_path_or_query_since_they_may_hold_a_key(remote):
    server = McpServer(name="r", url=f"{remote.url}/made-up?k=made-up")
    with serving(server) as call, pytest.raises(ToolError, match=f"{remote.server_port} answered"):
        call(["http", 500, {}, ""])


def test_a_request_in_a_stream_is_refused(remote):
    with serving(remote.config()) as call:
        assert call({"method": "roots/list"}, {"id": 9, **text("stray")}, text("true")) == "true"
        eventually(lambda: any("error" in message for _, message in remote.received))


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ([["http", 503, {"retry-after": "0"}, "busy"]], "HTTP 503: busy"),
        ([["drop"]], "the connection to .* failed in `tools/call`"),
        ([["http", 307, {"location": "/other"}, ""]], "redirects to /other"),
        ([["http", 202, {}, ""]], "HTTP 202.*held no reply"),
        ([["http", 200, STREAM, 'data: {"id":ID,"result":{}']], "held no reply"),
        ([["http", 500, {}, '"' + TOKEN.replace("/", "\\/") + '"']], r"\[redacted AUTH\]"),
        ([{"error": {"code": 1, "message": TOKEN}}], r"error 1: \[redacted AUTH\]"),
        ([{"id": None, "error": {"code": -32600, "message": "no berth"}}], "no berth"),
        ([{"id": None, "error": {"code": -32000, "message": "no berth"}}], "no berth"),
        ([text("x" * 2000)], "larger than the limit"),
    ],
)
def test_a_failed_call_is_made_once(remote, monkeypatch, steps, said):
    monkeypatch.setenv("AUTH", TOKEN)
    monkeypatch.setattr(http, "MESSAGE_BYTES", 2000)
    with (
        serving(remote.config(auth_env="AUTH")) as call,
        pytest.raises(ToolError, match=f"`t`.*`r`.*{said}"),
    ):
        call(*steps)
    assert remote.methods.count("tools/call") == 1


def test_a_stream_that_trickles_meets_the_deadline_and_is_cancelled(remote, monkeypatch):
    with serving(remote.config()) as call:
        shorten_deadlines(monkeypatch)
        with pytest.raises(ToolError, match="did not answer `tools/call`"):
            call(*[{"id": "none", "method": "notifications/progress"}, ["sleep", 0.05]] * 2000)
        eventually(lambda: "notifications/cancelled" in remote.methods)


def test_no_fallback_stands_in_for_a_credential(remote):
    with (
        pytest.raises(ToolServerUnusable, match=r"UNSET.*is not set"),
        serving(remote.config(auth_env="UNSET")),
    ):
        pass
    assert remote.received == []
    with serving(remote.config()) as call, pytest.raises(ToolServerUnusable, match="401"):
        call(["http", 401, {}, ""])


def test_the_deprecated_transport_is_named(remote):
    remote.settings["initialize"] = [["http", 405, {}, ""]]
    remote.settings["GET"] = [["http", 200, STREAM, "event: endpoint\ndata: /messages\n\n"]]
    with pytest.raises(ToolServerUnusable, match=r"deprecated HTTP\+SSE"), serving(remote.config()):
        pass


def test_plain_http_draws_a_warning_unless_it_is_loopback(remote, monkeypatch):
    monkeypatch.setenv("http_proxy", remote.url.removesuffix("/mcp"))  # So no name is looked up.
    warnings = []
    for server in remote.config("near"), McpServer(name="far", url="http://tools.test/mcp"):
        with serving(server, warn=warnings.append) as call:
            assert call(text("a")) == "a"
    [warning] = warnings
    assert "`far` is reached over plain http" in warning


@pytest.mark.parametrize(
    ("policy", "said"),
    [
        ({}, "no `network` rule"),
        (network("deny"), "`network deny`"),
        (network("allow", "tools.test"), "only to `tools.test`"),
        (network("requireApproval"), "no approval was given"),
    ],
)
@pytest.mark.parametrize("aliases", [{}, {"t": "t"}])
def test_a_server_that_is_not_granted_is_not_reached(remote, policy, said, aliases):
    whole = f"`test.Agent`.*`r` at {remote.url}.*{said}.*network allow.*`command`"
    with (
        pytest.raises(ToolServerUnusable, match=whole),
        serving(remote.config(tools=aliases), policy=policy),
    ):
        pass
    assert remote.received == []


@pytest.mark.parametrize(
    ("granted", "host", "is_allowed"),
    [
        ("tools.test", "TOOLS.test.:8443", True),
        ("Tools.Test", "a.b.tools.test", True),
        ("tools.test", "mytools.test", False),
        ("tools.test", "tools.test.other.test", False),
        ("0.0.1", "127.0.0.1", False),
        ("::1", "[::1]", True),
    ],
)
def test_a_grant_covers_a_host_and_its_subdomains(granted, host, is_allowed):
    ir, server = agent(policy=network("allow", granted)), McpServer("r", url=f"https://{host}/")
    assert Grants(ScriptedApprovals()).allows(ir, server) is is_allowed


def test_approval_is_asked_once(remote):
    approvals = ScriptedApprovals([True])
    with serving(remote.config(), policy=network("requireApproval"), approvals=approvals) as call:
        assert call(text("a")) + call(text("b")) == "ab"


def test_one_agents_grant_does_not_admit_another(remote):
    caller = agent(tools=[tool()], policy=ANYWHERE)
    callee = agent(agent="test.Callee", tools=[tool()], policy=network("deny"))
    with (
        pytest.raises(ToolServerUnusable, match=r"`test\.Callee` may not"),
        McpTools(McpConfig(30, (remote.config(),)), {ir.agent: ir for ir in (caller, callee)}),
    ):
        pass
    assert "tools/call" not in remote.methods


def test_an_agent_with_local_tools_needs_no_grant(remote):
    with serving(remote.config(), local(), policy={}) as call:
        assert call(text("local")) == "local"
    assert remote.received == []
