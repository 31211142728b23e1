"""Checks of the MCP binding."""

from ingot_conform.backend import keys
from ingot_conform.live.checks import exhibits
from ingot_conform.live.checks.base import ObservedRun, Offence, Offences, check
from ingot_conform.live.log import Exchange
from ingot_conform.live.servers.connection import EVENT_STREAM, JSON, json_or_text
from ingot_conform.live.servers.dialects.common import at
from ingot_conform.live.servers.tools import REVISIONS

_NO_MESSAGE = ("start", "end-of-input", "killed", "DELETE", "GET", "PUT")
_PROBE = "server/discover"
"""Since MCP 2026-07-28 a client sends this first, and `initialize` once it has been refused."""
_BEFORE_A_SESSION = (_PROBE, "initialize")


def _messages(observed: ObservedRun) -> list[Exchange]:
    return [e for e in observed.received("tools") if e.method not in _NO_MESSAGE]


def _conversations(observed: ObservedRun) -> list[list[Exchange]]:
    """Return the messages that each process, or each HTTP session, received."""
    found: dict[object, list[Exchange]] = {}
    latest: dict[str, str | None] = {}
    for exchange in _messages(observed):
        if exchange.method == _PROBE:
            continue
        if exchange.method == "initialize":
            latest[exchange.server] = exchange.session
        session = exchange.headers.get("mcp-session-id")
        if not any(session == e.session for e in observed.log if e.session):
            session = latest.get(exchange.server)  # `session_echoed` reports a missing id.
        found.setdefault((exchange.server, exchange.process, session), []).append(exchange)
    return list(found.values())


def _over_http(observed: ObservedRun) -> list[Exchange]:
    return [exchange for exchange in observed.received("tools") if exchange.process is None]


@check
def json_rpc(observed: ObservedRun) -> Offences:
    """Each line or POST is one JSON-RPC 2.0 message, with an id unless it is a notification."""
    for exchange in _messages(observed):
        if at(exchange.body, "jsonrpc") != "2.0":
            cause = "a tool server gets what is not one JSON-RPC 2.0 message"
            yield Offence(cause, "", exchange, shows=[exhibits.body_at(exchange, "jsonrpc")])
        elif exchange.method.startswith("notifications/") == ("id" in exchange.body):
            cause = "a notification has an id, or a request has none"
            yield Offence(cause, "", exchange, shows=[exhibits.body_at(exchange, "id")])


@check
def handshake(observed: ObservedRun) -> Offences:
    """A whole `initialize` comes first, and `notifications/initialized` is next."""
    for conversation in _conversations(observed):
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
def no_capabilities(observed: ObservedRun) -> Offences:
    """`initialize` advertises nothing that would let the server send requests."""
    for initialize in observed.received("tools", "initialize"):
        for name in ("roots", "sampling", "elicitation"):
            if at(initialize.body, "params", "capabilities", name) is not None:
                cause = "`initialize` advertises a capability"
                shows = [exhibits.body_at(initialize, "params", "capabilities", name)]
                yield Offence(cause, f"`{name}`", initialize, shows=shows)


@check
def revision_sent(observed: ObservedRun) -> Offences:
    """Once MCP 2025-06-18 is agreed, each POST names it in `mcp-protocol-version`."""
    for greeting, *later in _conversations(observed):
        if f'"protocolVersion":"{REVISIONS[0]}"' not in greeting.reply:
            continue  # The header came with that revision.
        for exchange in later:
            if exchange.headers.get("mcp-protocol-version") != REVISIONS[0]:
                cause = "a request does not name the agreed revision"
                detail = f"send `mcp-protocol-version: {REVISIONS[0]}`"
                shows = [exhibits.header(exchange, "mcp-protocol-version")]
                yield Offence(cause, detail, exchange, shows=shows)


@check
def names_offer(observed: ObservedRun) -> Offences:
    """A failure's text holds the revision that the runtime offered."""
    if not observed.has_failed:
        return
    for exchange in observed.received("tools", "initialize"):
        offer = at(exchange.body, "params", "protocolVersion")
        if type(offer) is str and offer not in observed.reasons:
            cause = "the failure does not name the runtime's own revision"
            shows = [observed.failure_without(f'"{offer}"')]
            yield Offence(cause, f"`{offer}`", exchange, shows=shows)


@check
def connected_once(observed: ObservedRun) -> Offences:
    """All calls go to one process or session, which is greeted and asked for its tools once."""
    used = [c for c in _conversations(observed) if any(e.method == "tools/call" for e in c)]
    if len(used) > 1:
        again = used[1][0]
        shows = [exhibits.arrivals(observed.received("tools", server=again.server), again)]
        yield Offence("a server is started again between calls", f"`{again.server}`", shows=shows)
    for conversation in used:
        for method in ("initialize", "tools/list"):
            if len(sent := [e for e in conversation if e.method == method]) > 1:
                shows = [exhibits.arrivals(conversation, *sent[1:])]
                yield Offence(f"a server gets `{method}` more than once", "", sent[1], shows=shows)


@check
def refuses_requests(observed: ObservedRun) -> Offences:
    """A request from the server gets a JSON-RPC error with its id."""
    responses = observed.received("tools", "response")
    refused = [at(response.body, "id") for response in responses if at(response.body, "error")]
    for exchange in observed.received("tools"):
        for sent in map(json_or_text, exchange.reply.encode().splitlines()):
            if at(sent, "method") and at(sent, "id") not in (None, *refused):
                cause, due = "a request from the server is not refused", "error in reply to it"
                shows = [exhibits.body_at(response, "error") for response in responses[:1]]
                shows = shows or [exhibits.arrivals(_messages(observed), absent=due)]
                yield Offence(cause, f"`{sent['method']}`", exchange, shows=shows)


@check
def input_closed(observed: ObservedRun) -> Offences:
    """A server that exits at the end of its input is not killed before that."""
    for exchange in observed.received("tools", "killed"):
        cause = "a server is killed before its input is closed"
        shows = [exhibits.arrivals(observed.received("tools", server=exchange.server), exchange)]
        yield Offence(cause, f"`{exchange.server}`", shows=shows)


@check
def not_left_running(observed: ObservedRun) -> Offences:
    """A server that stays after its input is closed has been killed when the run is over."""
    killed = {exchange.process for exchange in observed.received("tools", "killed")}
    for start in observed.received("tools", "start"):
        if start.process not in killed:
            cause = "a server that does not exit is left running"
            received = observed.received("tools", server=start.server)
            shows = [exhibits.arrivals(received, absent="kill")]
            yield Offence(cause, f"`{start.server}`", shows=shows)


@check
def working_folder(observed: ObservedRun, folder: str) -> Offences:
    """A server's process starts in `folder`, which is relative to the manifest's folder."""
    for start in observed.received("tools", "start"):
        if start.path != folder:
            found = f"`{start.path}`" if start.path else "a folder outside the project"
            detail = f"it is in {found}, and must be in `{folder}`, from the manifest's folder"
            yield Offence("a server is started in the wrong folder", detail)


@check
def environment(
    observed: ObservedRun, has: list[str], lacks: list[str], server: str | None = None
) -> Offences:
    """A server's process has the variables `has`, with their values, and none of `lacks`."""
    for start in observed.received("tools", "start", server=server):
        for name in has:
            if start.body.get(name) != keys.VARIABLES[name]:
                cause = "a server lacks a variable that `pass-env` names"
                yield Offence(cause, name, shows=[exhibits.variable(start, name)])
        for name in lacks:
            if name in start.body:
                cause = "a server gets a variable that is not meant for it"
                yield Offence(cause, name, shows=[exhibits.variable(start, name)])


@check
def accepts_both(observed: ObservedRun) -> Offences:
    """Every POST says that it is JSON, and accepts both JSON and an event stream."""
    for exchange in (e for e in _messages(observed) if e.process is None):
        kind, accept = (exchange.headers.get(n, "").lower() for n in ("content-type", "accept"))
        if JSON not in kind:
            shows = [exhibits.header(exchange, "content-type")]
            yield Offence(f"a POST lacks `content-type: {JSON}`", "", exchange, shows=shows)
        if JSON not in accept or EVENT_STREAM not in accept:
            cause = "a POST does not accept both kinds of reply"
            detail = f"`{JSON}` and `{EVENT_STREAM}`"
            yield Offence(cause, detail, exchange, shows=[exhibits.header(exchange, "accept")])


@check
def session_echoed(observed: ObservedRun) -> Offences:
    """Every request after `initialize` has the session id that its server gave out, if any."""
    for exchange in _over_http(observed):
        given = {
            e.session for e in observed.received("tools", "initialize", server=exchange.server)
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
def session_ended(observed: ObservedRun) -> Offences:
    """Each session is ended by a DELETE with its id."""
    deletes = observed.received("tools", "DELETE")
    ended = {(delete.server, delete.headers.get("mcp-session-id")) for delete in deletes}
    for exchange in observed.log:
        if exchange.session and (exchange.server, exchange.session) not in ended:
            cause = "a session is not ended with a DELETE"
            received = observed.received("tools", server=exchange.server)
            shows = [exhibits.arrivals(received, absent=f"DELETE with the id {exchange.session}")]
            yield Offence(cause, f"that of `{exchange.server}`", shows=shows)


@check
def bearer(observed: ObservedRun) -> Offences:
    """The token is the bearer of every request to a server with `auth-env`, and nowhere else."""
    guarded = {server.name for server in observed.script.servers if "auth-env" in server.settings}
    for exchange in _over_http(observed):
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
