"""Each check that a script can add passes one log, and fails another."""

import threading
from http.client import HTTPConnection

import pytest
from msgspec.structs import replace
from support import ROOT

from ingot_conform.backend import keys
from ingot_conform.live.checks import CHECKS, ObservedRun
from ingot_conform.live.checks.schemas import schema_fault
from ingot_conform.live.log import Exchange
from ingot_conform.live.script import Hold, ModelAsk, ModelReply, Script, ToolServer
from ingot_conform.live.servers import HOST, Servers, traffic
from ingot_conform.live.servers.dialects import asked_in


def model(call=0, opened=1, closed=2, **fields):
    fields = {"server": "openai", "method": "POST", **fields}
    return Exchange(party="model", call=call, opened=opened, closed=closed, **fields)


def tools(method, **fields):
    return Exchange(party="tools", server="toolbox", method=method, **fields)


def log(*exchanges):
    return {"log": list(exchanges)}


def headers(method="tools/call", **values):
    return tools(method, headers={name.replace("_", "-"): values[name] for name in values})


def response(id_, **fields):
    return tools("response", body={"id": id_, **fields})


def called(process):
    return tools("tools/call", process=process)


ASKED = tools("tools/call", reply='{"id":7,"method":"roots/list"}\n')
OFFER = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {}}
OFFERED = tools("initialize", body={"params": OFFER})
PROBE = tools("server/discover")
AGREED = tools("initialize", reply='{"result":{"protocolVersion":"2025-06-18"}}')
STARTED = tools("start", process=1, path=".")
PING = {"jsonrpc": "2.0", "id": 1}


def asking(text):
    return model(body={"messages": [{"content": text}]})


def offering(**changes):
    return tools("initialize", body={"params": OFFER | changes})


BOTH = "text/event-stream, application/json"
JSON_MODE = {"type": "json_object"}
KEYED = {"x-api-key": keys.MODEL_KEY}
STREAMED = model(body={"stream": True}, reply="200 data")
OPENED = tools("initialize", session="s")
LISTED = {keys.LISTED_VARIABLE: keys.VARIABLES[keys.LISTED_VARIABLE]}
VARIABLES = {"has": [keys.LISTED_VARIABLE], "lacks": ["OTHER"]}
ROW = b'{"toolCalls":[{"value":7}]}'
VALUE = ["toolCalls", 0, "value"]

PAIRS = [
    ("peak", {"most": 1}, log(model(), model(1, 3, 4)), log(model(0, 1, 3), model(1, 2, 4))),
    ("in-order", {}, log(model(0), model(1)), log(model(1), model(0))),
    ("drained", {}, log(model()), log(model(was_abandoned=True))),
    ("stream-not-retried", {}, log(model(), model()), log(STREAMED, model())),
    ("untouched", {"server": "toolbox"}, log(model()), log(tools("start", process=1))),
    (
        "names",
        {"words": ["A", ["b", "c"]]},
        {"reasons": "a C"},
        {"reasons": "a", "plain_text": "c"},
    ),
    ("sent", {"spellings": ["é", "e9"]}, log(asking("u00E9")), log(asking("?"))),
    ("sent-in-order", {"words": ["a", "b"]}, log(asking("a b")), log(asking("b a"))),
    ("unconstrained", {}, log(model()), log(model(body={"response_format": JSON_MODE}))),
    ("not-sent", {"words": ["Cork"]}, log(asking("Hull")), log(asking("Hull, Cork"))),
    ("key-sent", {}, log(model(path=f"/?key={keys.MODEL_KEY}")), log(model())),
    ("key-sent", {}, log(model(headers=KEYED)), log(model(headers=KEYED, body=KEYED))),
    ("followed", {"call": 1, "by": 0}, log(model(1), model(0)), log(model(1))),
    ("reports-first", {"first": "a", "later": "b"}, {"reasons": "a, b"}, {"reasons": "b"}),
    ("token-unsaid", {}, {}, {"plain_text": keys.TOOL_TOKEN}),
    ("never-ends-well", {}, {}, {"events": [b'{"event":"runStopped"}']}),
    (
        "handshake",
        {},
        log(OFFERED, tools("notifications/initialized"), tools("tools/list")),
        log(OFFERED, tools("tools/list")),
    ),
    ("handshake", {}, {}, log(offering(clientInfo=None))),
    ("handshake", {}, log(PROBE, OFFERED), log(PROBE, tools("tools/list"))),
    ("no-capabilities", {}, log(OFFERED), log(offering(capabilities={"sampling": {}}))),
    (
        "revision-sent",
        {},
        log(AGREED, headers(mcp_protocol_version="2025-06-18")),
        log(AGREED, headers()),
    ),
    ("not-left-running", {}, log(STARTED, tools("killed", process=1)), log(STARTED)),
    ("working-folder", {"folder": "out"}, log(replace(STARTED, path="out")), log(STARTED)),
    ("says", {"words": ["eur"]}, {"plain_text": "in EUR"}, {"reasons": "in EUR"}),
    ("refuses-requests", {}, log(ASKED, response(7, error={"code": 1})), log(ASKED)),
    ("refuses-requests", {}, {}, log(ASKED, response(7, result={}))),
    ("refuses-requests", {}, {}, log(ASKED, response(8, error={"code": 1}))),
    ("json-rpc", {}, log(tools("ping", body=PING)), log(tools("response", body="{"))),
    ("json-rpc", {}, {}, log(tools("notifications/initialized", body=PING))),
    ("names-offer", {}, log(OFFERED) | {"reasons": "not 2025-06-18"}, log(OFFERED)),
    ("connected-once", {}, log(called(1), called(1)), log(called(1), called(2))),
    ("connected-once", {}, {}, log(tools("tools/list"), tools("tools/list"), called(None))),
    ("input-closed", {}, log(tools("end-of-input")), log(tools("killed"))),
    ("environment", VARIABLES, log(tools("start", body=LISTED)), log(tools("start", body={}))),
    ("environment", VARIABLES, {}, log(tools("start", body={**LISTED, "OTHER": ""}))),
    (
        "accepts-both",
        {},
        log(headers(accept=BOTH, content_type="application/json")),
        log(headers(accept="application/json", content_type="application/json")),
    ),
    ("accepts-both", {}, {}, log(headers(accept=BOTH, content_type="text/plain"))),
    ("headers", {}, log(model(headers={"content-type": "Application/JSON; a=b"})), log(model())),
    ("session-echoed", {}, log(PROBE, OPENED, headers(mcp_session_id="s")), log(OPENED, headers())),
    (
        "session-echoed",
        {},
        log(OPENED, headers("GET")),
        log(OPENED, headers("GET", mcp_session_id="made-up")),
    ),
    ("session-ended", {}, log(OPENED, headers("DELETE", mcp_session_id="s")), log(OPENED)),
    ("bearer", {}, log(headers(authorization=f"Bearer {keys.TOOL_TOKEN}")), log(headers())),
    (
        "recorded",
        {"path": VALUE, "value": 7},
        {"recording": ROW},
        {"recording": ROW.replace(b"7", b"7.0")},
    ),
    ("same-recording", {}, {"recording": ROW, "earlier_recording": ROW}, {"recording": ROW}),
]


@pytest.mark.parametrize(("name", "arguments", "right", "wrong"), PAIRS)
def test_a_check_tells_right_from_wrong(name, arguments, right, wrong):
    script = Script(models=(ModelAsk(prompt="", replies=(ModelReply(text="So"),)),))
    script = replace(script, servers=(ToolServer(settings={"auth-env": "TOKEN"}),))
    blank = {"case": None, "number": 0, "script": script, "log": [], "events": []}
    blank |= {"has_failed": True, "reasons": "", "plain_text": ""}
    found = [list(CHECKS[name](ObservedRun(**blank | run), **arguments)) for run in (right, wrong)]
    assert [bool(offences) for offences in found] == [False, True]


@pytest.mark.parametrize(
    ("value", "required", "fits"),
    [
        ({"type": ["integer"]}, ["value"], True),
        ({"allOf": [{"$ref": "#/$defs/n"}], "description": "Depth"}, ["value"], True),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, ["value"], False),
        ({"type": "INTEGER", "nullable": True}, ["value"], False),
        ({"type": "integer"}, ["value", "reasoning"], False),
    ],
)
def test_a_schema_is_judged_by_what_it_admits(value, required, fits):
    wanted = {"type": "object", "properties": {"value": {"type": "integer"}}, "required": ["value"]}
    sent = wanted | {"properties": {"value": value}, "required": required}
    sent["$defs"] = {"n": {"type": "integer"}}
    assert (schema_fault(wanted, sent, "openai") is None) == fits


def test_every_check_is_tested_and_documented():
    assert CHECKS.keys() - {name for name, *_ in PAIRS} == {"reference-resumes"}  # With a backend.
    page = (ROOT / "docs/live.md").read_text(encoding="utf-8")
    assert [name for name in CHECKS if f"`{name}`" not in page] == []


def post(servers, prompt):
    connection = HTTPConnection(HOST, servers.port)
    body = b'{"messages":[{"content":"Answer in 1 word.\\n%b"}]}' % prompt.encode()
    connection.request("POST", "/v1/chat/completions", iter([body]))  # In chunks, as Node sends.
    with connection.getresponse() as response:
        return response.read()


def reversed_replies():
    first = ModelAsk(prompt="Item 1", replies=(ModelReply(text="one", hold=Hold(after=(1,))),))
    return Servers(
        Script(models=(first, ModelAsk(prompt="Item 12", replies=(ModelReply(text="two"),))))
    )


def test_a_held_reply_comes_after_the_one_that_it_waits_for(monkeypatch):
    monkeypatch.setattr(traffic, "FIRST_PATIENCE", 60)
    with reversed_replies() as servers:
        first = threading.Thread(target=post, args=(servers, "Item 1"))
        first.start()
        assert b'"two"' in post(servers, "Item 12")
        first.join()
    assert [e.call for e in sorted(servers.log, key=lambda e: e.closed)] == [1, 0]


def test_a_held_reply_does_not_deadlock_a_sequential_runtime(monkeypatch):
    monkeypatch.setattr(traffic, "FIRST_PATIENCE", 0.01)
    with reversed_replies() as servers:
        assert b'"one"' in post(servers, "Item 1")
        assert b'"two"' in post(servers, "Item 12")


@pytest.mark.parametrize("mime_type", ["APPLICATION_JSON", "application/json"])
def test_geminis_response_format_is_a_schema_in_force(mime_type):
    form = {"text": {"mimeType": mime_type, "schema": {"type": "object"}}}
    body = {"generationConfig": {"responseFormat": form}}
    asked = asked_in(model(server="google", path="/v1/models/m:generateContent", body=body))
    assert (asked.schema, asked.is_constrained) == ({"type": "object"}, True)
