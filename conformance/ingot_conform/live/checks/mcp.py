"""Checks of the MCP binding."""

from ingot_conform.backend import keys
from ingot_conform.live.checks import exhibits
from ingot_conform.live.checks.evidence import Evidence, Offence, Offences, check
from ingot_conform.live.log import Exchange
from ingot_conform.live.servers.connection import EVENT_STREAM, JSON, json_or_text
from ingot_conform.live.servers.dialects.common import at
from ingot_conform.live.servers.tools import REVISIONS

_NO_MESSAGE = ("start", "end-of-input", "killed", "DELETE", "GET", "PUT")
_PROBE = "server/discover"
"""Since MCP 2026-07-28 a client sends this first, and `initialize` once it has been refused."""
_BEFORE_A_SESSION = (_PROBE, "initialize")


def _messages(evidence: Evidence) -> list[Exchange]:
    return [e for e in evidence.received("tools") if e.method not in _NO_MESSAGE]


def _conversations(evidence: Evidence) -> list[list[Exchange]]:
    """Return the messages that each process, or each HTTP session, received."""
    found: dict[object, list[Exchange]] = {}
    latest: dict[str, str | None] = {}
    for exchange in _messages(evidence):
        if exchange.method == _PROBE:
            continue
        if exchange.method == "initialize":
            latest[exchange.server] = exchange.session
        session = exchange.headers.get("mcp-session-id")
        if not any(session == e.session for e in evidence.log if e.session):
            session = latest.get(exchange.server)  # `session_echoed` reports a missing id.
        found.setdefault((exchange.server, exchange.process, session), []).append(exchange)
    return list(found.values())


def _over_http(evidence: Evidence) -> list[Exchange]:
    return [exchange for exchange in evidence.received("tools") if exchange.process is None]


@check
def json_rpc(evidence: Evidence) -> Offences:
    """Each line or POST is one JSON-RPC 2.0 message, with an id unless it is a notification."""
    for exchange in _messages(evidence):
        if at(exchange.body, "jsonrpc") != "2.0":
            cause = "a tool server gets what is not one JSON-RPC 2.0 message"
            yield Offence(cause, "", exchange, shows=[exhibits.body_at(exchange, "jsonrpc")])
        elif exchange.method.startswith("notifications/") == ("id" in exchange.body):
            cause = "a notification has an id, or a request has none"
            yield Offence(cause, "", exchange, shows=[exhibits.body_at(exchange, "id")])


@check
def handshake(evidence: Evidence) -> Offences:
    """A whole `initialize` comes first, and `notifications/initialized` is next."""
    for conversation in _conversations(evidence):
        said = [e for e in conversation if e.method != "response"]
        for exchange, due in zip(said, ("initialize", "notifications/initialized"), strict=False):
            if exchange.method != due:
                cause, shows = "the handshake is out of order", [exhibits.arrivals(said, exchange)]
                yield Offence(cause, f"`{due}` is due", exchange, shows=shows)
            elif due == "initialize":
                yield from _incomplete(exchange)


def _incomplete(initialize: Exchange) -> Offences:
    """Yield an offence for each missing parameter of `initialize`. MCP's servers demand all."""
    for name, kind in {"protocolVersion": str, "capabilities": dict, "clientInfo": dict}.items():
        if type(at(initialize.body, "params", name)) is not kind:
            shows = [exhibits.body_at(initialize, "params", name)]
            yield Offence("`initialize` lacks a parameter", f"`{name}`", initialize, shows=shows)


@check
def no_capabilities(evidence: Evidence) -> Offences:
    """`initialize` advertises nothing that would let the server send requests."""
    for initialize in evidence.received("tools", "initialize"):
        for name in ("roots", "sampling", "elicitation"):
            if at(initialize.body, "params", "capabilities", name) is not None:
                cause = "`initialize` advertises a capability"
                shows = [exhibits.body_at(initialize, "params", "capabilities", name)]
                yield Offence(cause, f"`{name}`", initialize, shows=shows)


@check
def revision_sent(evidence: Evidence) -> Offences:
    """Once MCP 2025-06-18 is agreed, each POST names it in `mcp-protocol-version`."""
    for greeting, *later in _conversations(evidence):
        if f'"protocolVersion":"{REVISIONS[0]}"' not in greeting.reply:
            continue  # The header came with that revision.
        for exchange in later:
            if exchange.headers.get("mcp-protocol-version") != REVISIONS[0]:
                cause = "a request does not name the agreed revision"
                detail = f"send `mcp-protocol-version: {REVISIONS[0]}`"
                shows = [exhibits.header(exchange, "mcp-protocol-version")]
                yield Offence(cause, detail, exchange, shows=shows)


@check
def names_offer(evidence: Evidence) -> Offences:
    """A failure's text holds the revision that the runtime offered."""
    if not evidence.has_failed:
        return
    for exchange in evidence.received("tools", "initialize"):
        offer = at(exchange.body, "params", "protocolVersion")
        if type(offer) is str and offer not in evidence.reasons:
            cause = "the failure does not name the runtime's own revision"
            shows = [evidence.failure_without(f'"{offer}"')]
            yield Offence(cause, f"`{offer}`", exchange, shows=shows)


@check
def connected_once(evidence: Evidence) -> Offences:
    """All calls go to one process or session, which is greeted and asked for its tools once."""
    used = [c for c in _conversations(evidence) if any(e.method == "tools/call" for e in c)]
    if len(used) > 1:
        again = used[1][0]
        shows = [exhibits.arrivals(evidence.received("tools", server=again.server), again)]
        yield Offence("a server is started again between calls", f"`{again.server}`", shows=shows)
    for conversation in used:
        for method in ("initialize", "tools/list"):
            if len(sent := [e for e in conversation if e.method == method]) > 1:
                shows = [exhibits.arrivals(conversation, *sent[1:])]
                yield Offence(f"a server gets `{method}` more than once", "", sent[1], shows=shows)


@check
def refuses_requests(evidence: Evidence) -> Offences:
    """A request from the server gets a JSON-RPC error with its id."""
    responses = evidence.received("tools", "response")
    refused = [at(response.body, "id") for response in responses if at(response.body, "error")]
    for exchange in evidence.received("tools"):
        for sent in map(json_or_text, exchange.reply.encode().splitlines()):
            if at(sent, "method") and at(sent, "id") not in (None, *refused):
                cause, due = "a request from the server is not refused", "error in reply to it"
                shows = [exhibits.body_at(response, "error") for response in responses[:1]]
                shows = shows or [exhibits.arrivals(_messages(evidence), absent=due)]
                yield Offence(cause, f"`{sent['method']}`", exchange, shows=shows)


@check
def input_closed(evidence: Evidence) -> Offences:
    """A server that exits at the end of its input is not killed before that."""
    for exchange in evidence.received("tools", "killed"):
        cause = "a server is killed before its input is closed"
        shows = [exhibits.arrivals(evidence.received("tools", server=exchange.server), exchange)]
        yield Offence(cause, f"`{exchange.server}`", shows=shows)


@check
def not_left_running(evidence: Evidence) -> Offences:
    """A server that stays after its input is closed has been killed when the run is over."""
    killed = {exchange.process for exchange in evidence.received("tools", "killed")}
    for start in evidence.received("tools", "start"):
        if start.process not in killed:
            cause = "a server that does not exit is left running"
            received = evidence.received("tools", server=start.server)
            shows = [exhibits.arrivals(received, absent="kill")]
            yield Offence(cause, f"`{start.server}`", shows=shows)


@check
def working_folder(evidence: Evidence, folder: str) -> Offences:
    """A server's process starts in `folder`, which is relative to the manifest's folder."""
    for start in evidence.received("tools", "start"):
        if start.path != folder:
            found = f"`{start.path}`" if start.path else "a folder outside the project"
            detail = f"it is in {found}, and must be in `{folder}`, from the manifest's folder"
            yield Offence("a server is started in the wrong folder", detail)


@check
def environment(
    evidence: Evidence, has: list[str], lacks: list[str], server: str | None = None
) -> Offences:
    """A server's process has the variables `has`, with their values, and none of `lacks`."""
    for start in evidence.received("tools", "start", server=server):
        for name in has:
            if start.body.get(name) != keys.VARIABLES[name]:
                cause = "a server lacks a variable that `pass-env` names"
                yield Offence(cause, name, shows=[exhibits.variable(start, name)])
        for name in lacks:
            if name in start.body:
                cause = "a server gets a variable that is not meant for it"
                yield Offence(cause, name, shows=[exhibits.variable(start, name)])


@check
def accepts_both(evidence: Evidence) -> Offences:
    """Every POST says that it is JSON, and accepts both JSON and an event stream."""
    for exchange in (e for e in _messages(evidence) if e.process is None):
        kind, accept = (exchange.headers.get(n, "").lower() for n in ("content-type", "accept"))
        if JSON not in kind:
            shows = [exhibits.header(exchange, "content-type")]
            yield Offence(f"a POST lacks `content-type: {JSON}`", "", exchange, shows=shows)
        if JSON not in accept or EVENT_STREAM not in accept:
            cause = "a POST does not accept both kinds of reply"
            detail = f"`{JSON}` and `{EVENT_STREAM}`"
            yield Offence(cause, detail, exchange, shows=[exhibits.header(exchange, "accept")])


@check
def session_echoed(evidence: Evidence) -> Offences:
    """Every request after `initialize` has the session id that its server gave out, if any."""
    for exchange in _over_http(evidence):
        given = {
            e.session for e in evidence.received("tools", "initialize", server=exchange.server)
        }
        sent = exchange.headers.get("mcp-session-id")
        if exchange.method == "GET" and sent is None:
            continue  # A client may open this stream beside `initialize`, before it has an id.
        if exchange.method not in _BEFORE_A_SESSION and sent not in given:
            cause = (
                "has a session id that its server never gave" if sent else "lacks the session id"
            )
            shows = [exhibits.header(exchange, "mcp-session-id")]
            yield Offence(f"a request {cause}", "", exchange, shows=shows)


@check
def session_ended(evidence: Evidence) -> Offences:
    """Each session is ended by a DELETE with its id."""
    deletes = evidence.received("tools", "DELETE")
    ended = {(delete.server, delete.headers.get("mcp-session-id")) for delete in deletes}
    for exchange in evidence.log:
        if exchange.session and (exchange.server, exchange.session) not in ended:
            cause = "a session is not ended with a DELETE"
            received = evidence.received("tools", server=exchange.server)
            shows = [exhibits.arrivals(received, absent=f"DELETE with the id {exchange.session}")]
            yield Offence(cause, f"that of `{exchange.server}`", shows=shows)


@check
def bearer(evidence: Evidence) -> Offences:
    """The token is the bearer of every request to a server with `auth-env`, and nowhere else."""
    guarded = {server.name for server in evidence.script.servers if "auth-env" in server.settings}
    for exchange in _over_http(evidence):
        scheme, _, token = exchange.headers.get("authorization", "").partition(" ")
        if exchange.server in guarded and (scheme.lower(), token) != ("bearer", keys.TOOL_TOKEN):
            shows = [exhibits.header(exchange, "authorization")]
            yield Offence("a request lacks the bearer token", "", exchange, shows=shows)
        elif exchange.server not in guarded and keys.TOOL_TOKEN in token:
            cause = "a token is sent to a server that it is not for"
            yield Offence(cause, "", exchange, shows=[exhibits.header(exchange, "authorization")])
        elif keys.TOOL_TOKEN in f"{exchange.path} {exchange.body}":
            is_in_url = keys.TOOL_TOKEN in exchange.path
            show = exhibits.request_with if is_in_url else exhibits.body_with
            cause = "the token is in a request's URL or body"
            yield Offence(cause, "", exchange, shows=[show(exchange, keys.TOOL_TOKEN)])
