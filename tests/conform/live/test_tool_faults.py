"""Each runtime with one fault in its tools, its recorder or its people is caught, and blamed.

A fault is the clause that must be blamed first, a case that shows it, and code for tampering.py.
"""

import pytest
from msgspec.structs import replace

from ingot_conform.judge.blame import blame

PRELUDE = """
import json
from msgspec.structs import replace
from ingot_ref import errors
from ingot_ref.hosts import remote_person
from ingot_ref.hosts.tools import config, grants, http, servers, session, stdio
from ingot_ref.hosts.redaction import Redactor
from ingot_ref.interpreter import policy
from ingot_ref.io import files
Session, Http, Tools = session.McpSession, http.HttpTransport, servers.McpTools
Person = remote_person.RemotePerson

def arguments(change):
    wrap(Session, "call")(lambda call, self, name, given: call(self, name, change(given)))

def result(change):
    wrap(Session, "call")(lambda call, *given: change(call(*given)))

def rewriting(key, change):
    def after(stderr):
        if key in request and Path(request[key]).exists():
            content = json.loads(Path(request[key]).read_bytes())
            change(content)
            Path(request[key]).write_text(json.dumps(content))
        return stderr
    if key in request and "people" not in request:  # A person waits for events that it holds back.
        globals()["after"] = after

def cassette(change):
    rewriting("record", change)

def rows(name, change):
    cassette(lambda content: [change(row) for row in content.get(name, ())])
"""

FAULTS = {
    "retries a failed call": (
        "mcp.no-retry",
        "live-tools/unavailable-server-is-not-asked-again",
        """
@wrap(Session, "call")
def _(call, *given):
    try:
        return call(*given)
    except errors.ToolError:
        return call(*given)
""",
    ),
    "drops falsy arguments": (
        "mcp.calling",
        "live-tools/empty-arguments-are-sent",
        "arguments(lambda given: {name: value for name, value in given.items() if value})",
    ),
    "renames arguments": (
        "mcp.calling",
        "live-tools/arguments-go-by-parameter-name",
        "arguments(lambda given: {name.lower(): given[name] for name in given})",
    ),
    "sends arguments as text": (
        "mcp.calling",
        "live-tools/arguments-keep-their-types",
        "arguments(lambda given: {name: str(given[name]) for name in given})",
    ),
    "skips initialized": (
        "mcp.handshake",
        "live-tools/handshake-comes-first",
        """wrap(Session, "_exchange")(
    lambda send, self, message: send(self, message) if message.request_id else None)""",
    ),
    "takes any revision": (
        "mcp.revision",
        "live-tools/later-revision-is-refused",
        "patch(session, 'REVISIONS', (*session.REVISIONS, '1999-01-01', '2999-01-01'))",
    ),
    "forgets the session id": (
        "mcp.session",
        "live-tools/remote-session-is-kept-and-ended",
        "patch(Http, '_headers', lambda self: {})",
    ),
    "sends no DELETE": (
        "mcp.session",
        "live-tools/failed-run-ends-its-session",
        "patch(Http, '_end_session', lambda self, client: None)",
    ),
    "passes its environment on": (
        "model.secrets",
        "live-tools/server-does-not-inherit-the-environment",
        "patch(stdio, '_ESSENTIAL', list(os.environ))",
    ),
    "ignores pass-env": (
        "mcp.pass-env",
        "live-tools/listed-variable-reaches-its-own-server",
        "patch(config.McpServer, 'variables', [])",
    ),
    "repeats the token": (
        "model.secrets",
        "live-tools/token-in-an-absorbed-failure-is-not-recorded",
        "patch(Redactor, 'message', lambda self, text: text)",
    ),
    "takes any reply for the answer": (
        "mcp.reply-ids",
        "live-tools/second-reply-to-an-earlier-request-is-ignored",
        """wrap(Session, "_dispatch")(lambda dispatch, self, message: dispatch(
    self, message if "method" in message else message | {"id": self._awaited.request_id}))""",
    ),
    "grants a request from the server": (
        "mcp.server-requests",
        "live-tools/request-from-the-server-is-refused",
        """wrap(Session, "_dispatch")(lambda dispatch, self, message: dispatch(
    self, message | {"method": "ping"} if "method" in message else message))""",
    ),
    "ignores isError": (
        "mcp.errors",
        "live-tools/error-flag-wins-over-a-fitting-value",
        "result(lambda got: got | {'isError': False})",
    ),
    "reads only the first block": (
        "mcp.typed-results",
        "live-tools/text-blocks-are-joined-in-order",
        """result(lambda got: got | {
    "content": [block for block in got["content"] if block["type"] == "text"][:1] or got["content"]
})""",
    ),
    "trims text": (
        "mcp.prose-results",
        "live-tools/text-is-bound-verbatim",
        """wrap(servers, "value_of")(
    lambda read, *given: got.strip() if type(got := read(*given)) is str else got)""",
    ),
    "ignores the network rule": (
        "mcp.grant",
        "live-tools/network-deny-admits-no-remote-server",
        "patch(grants.Grants, '_decide', lambda *given: True)",
    ),
    "matches a host by its end": (
        "mcp.grant",
        "live-tools/part-of-a-host-admits-nothing",
        "patch(grants, '_covers', lambda granted, host: host.endswith(granted))",
    ),
    "starts every server": (
        "mcp.unused-server",
        "live-tools/server-with-only-unused-aliases-is-not-started",
        """
patch(Tools, "_wanted_servers", lambda self: self._config.server)
patch(Tools, "_possible_users", lambda self, server: self._agents.values())
""",
    ),
    "lets the last server win": (
        "mcp.routing",
        "live-tools/tool-that-two-servers-list-is-an-error",
        """
@wrap(Tools, "_add_routes")
def _(add, self, *given):
    earlier = dict(self._routes)
    self._routes.clear()
    add(self, *given)
    self._routes.update(earlier | self._routes)
""",
    ),
    "ignores scopes": (
        "policy.reach",
        "live-tools/reach-that-nothing-enforces-starts-no-server",
        "patch(policy, 'check_scopes', lambda *given: None)",
    ),
    "records no inputs": (
        "cassettes.recording",
        "live-recording/inputs-are-recorded",
        "cassette(lambda content: content.pop('inputs', None))",
    ),
    "records wrapped answers": (
        "cassettes.recording",
        "live-recording/recording-replays-here-and-on-the-reference",
        "rows('interactions', lambda row: row.update(value={'value': row['value']}))",
    ),
    "counts rows from one": (
        "cassettes.recording",
        "live-recording/tool-result-is-recorded",
        "rows('toolCalls', lambda row: row.update(index=row['index'] + 1))",
    ),
    "records no failure": (
        "cassettes.recorded-failures",
        "live-recording/failing-tool-is-recorded-as-an-error",
        """cassette(lambda content: content.update(
    toolCalls=[row for row in content.get("toolCalls", ()) if "error" not in row]))""",
    ),
    "records a fan-out in reverse": (
        "cassettes.element-order",
        "live-recording/rows-of-an-element-stay-together",
        """
if any(node["kind"] == "parallel" for node in artifact["nodes"]):
    cassette(lambda content: content["interactions"].reverse())
""",
    ),
    "shows only the argument called context": (
        "consult.asked",
        "live-people/every-argument-is-shown",
        """wrap(Person, "answer")(lambda ask, self, question: ask(self, replace(
    question, context=tuple(pair for pair in question.context if pair[0] == "context"))))""",
    ),
    "answers for a person who has left": (
        "consult.no-default",
        "live-people/person-who-leaves-gives-no-answer",
        """wrap(Person, "_post")(lambda post, *given: {"answer": "yes"} | post(*given))""",
    ),
    "takes silence for a grant": (
        "approvals.never-default",
        "live-people/person-who-leaves-grants-nothing",
        """wrap(Person, "_post")(lambda post, *given: {"allowed": True} | post(*given))""",
    ),
    "remembers a grant": (
        "approvals.each-time",
        "live-people/grant-does-not-cover-the-next-round",
        """
granted = []
@wrap(Person, "approve")
def _(ask, *given):
    granted.append(any(granted) or ask(*given))
    return granted[-1]
""",
    ),
    "caches results": (
        "tools.call",
        "live-tools/same-call-is-made-each-time",
        """
seen = {}
@wrap(Session, "call")
def _(call, self, name, given):
    key = json.dumps([name, given])
    if key not in seen:
        seen[key] = call(self, name, given)
    return seen[key]
""",
    ),
    "puts the token into the URL": (
        "mcp.token",
        "live-tools/token-is-sent-with-every-request",
        """
@wrap(Http, "open")
def _(open_, self, receive):
    open_(self, receive)
    if self._server.auth_env:
        self._url += "?token=" + os.environ[self._server.auth_env]
""",
    ),
    "rounds large results": (
        "json.integers",
        "live-tools/large-integer-result-is-exact",
        """wrap(servers, "value_of")(
    lambda read, *given: int(float(got)) if type(got := read(*given)) is int else got)""",
    ),
    "records both value and error": (
        "cassettes.recorded-failures",
        "live-recording/failing-tool-is-recorded-as-an-error",
        """rows('toolCalls', lambda row: row.setdefault('value', None))""",
    ),
    "records the fallback's value": (
        "cassettes.recorded-failures",
        "live-recording/failing-tool-is-recorded-as-an-error",
        """rows('toolCalls', lambda row: row.pop('error', None) and row.update(value=0))""",
    ),
    "records an ill-typed result as the fallback": (
        "cassettes.recorded-failures",
        "live-recording/ill-typed-tool-result-is-recorded",
        """rows("toolCalls", lambda row: row.get("value") == "deep" and row.update(value=0))""",
    ),
    "sends booleans as numbers": (
        "mcp.calling",
        "live-tools/arguments-keep-their-types",
        "arguments(lambda given: given | {'laden': 1})",
    ),
    "lowers a tool's name": (
        "mcp.routing",
        "live-tools/names-are-matched-as-they-are-spelt",
        "wrap(Session, 'call')(lambda call, self, name, given: call(self, name.lower(), given))",
    ),
    "records another question": (
        "cassettes.question-rows",
        "live-recording/questions-are-recorded-in-a-third-list",
        """
@wrap(files, "write_atomically")
def _(write, path, data, *others, **named):
    write(path, data.replace(b"Sail today?", b"Sail?"), *others, **named)
""",
    ),
    "lowers a person's answer": (
        "consult.asked",
        "live-people/question-past-the-budget-reaches-nobody",
        "wrap(Person, 'answer')(lambda ask, *given: ask(*given).lower())",
    ),
    "asks a person twice": (
        "consult.asked",
        "live-people/live-answer-outside-the-choices-is-refused",
        "wrap(Person, 'answer')(lambda ask, *given: ask(*given) and ask(*given))",
    ),
    "takes a failure for a result, and ends its session well": (
        "mcp.errors",
        "live-tools/failed-run-ends-its-session",
        "result(lambda given: given | {'isError': False})",
    ),
    "kills a server at once": (
        "mcp.shutdown",
        "live-tools/servers-are-stopped-by-closing-their-input",
        """
@wrap(stdio.StdioTransport, "close")
def _(close, self):
    if self._process:
        self._process.child.kill()
        self._process.child.wait()
    close(self)
""",
    ),
    "leaves the state out of a snapshot": (
        "resumption.shared",
        "live-recording/shared-snapshot-carries-inputs-and-state",
        """rewriting("snapshot", lambda content: content.pop("state", None))""",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_blamed_on_its_own_clause_first(judge, fault):
    clause, case, code = FAULTS[fault]
    (result,) = blame([judge(case, PRELUDE + code)], "0.7")
    assert (result.verdict, result.guilty[:1]) == ("fail", (clause,))


def test_the_prelude_alone_is_no_fault(judge):
    assert judge("live-recording/each-list-is-numbered-by-itself", PRELUDE).passed


def test_a_case_over_the_wire_takes_the_clause_that_a_scripted_case_shows(judge):
    code = PRELUDE + "result(lambda got: got | {'isError': False})"
    names = "live-wire/fallbacks/tool-error", "live-tools/error-flag-wins-over-a-fitting-value"
    wire, scripted = (replace(judge(name, code), case=name) for name in names)
    assert blame([wire], "0.7")[0].guilty == ("cassettes.same-as-live",)
    assert [case.guilty for case in blame([wire, scripted], "0.7")] == [("mcp.errors",)] * 2
