"""Checks of the MCP binding."""

from collections.abc import Iterator

from ingot_conform.backend import keys
from ingot_conform.live.checks.evidence import Evidence, Offence, Offences, check
from ingot_conform.live.log import Exchange
from ingot_conform.live.servers.dialects.common import at

_OF_THE_PROCESS = ("start", "end-of-input", "killed")


def _conversations(evidence: Evidence) -> Iterator[list[Exchange]]:
    """What each process, or each HTTP session, received."""
    found: dict[object, list[Exchange]] = {}
    for exchange in evidence.received("tools"):
        session = exchange.session or exchange.headers.get("mcp-session-id")
        found.setdefault((exchange.server, exchange.process, session), []).append(exchange)
    return iter(found.values())


def _over_http(evidence: Evidence) -> list[Exchange]:
    return [exchange for exchange in evidence.received("tools") if exchange.process is None]


@check
def handshake(evidence: Evidence) -> Offences:
    """`initialize` comes first, and `notifications/initialized` before any other request."""
    for conversation in _conversations(evidence):
        said = [e for e in conversation if e.method not in (*_OF_THE_PROCESS, "response", "DELETE")]
        for exchange, due in zip(said, ("initialize", "notifications/initialized"), strict=False):
            if exchange.method != due:
                yield Offence("the handshake is out of order", f"`{due}` is due", exchange)


@check
def refuses_requests(evidence: Evidence) -> Offences:
    """A request from the server gets a JSON-RPC error."""
    responses = evidence.received("tools", "response")
    calls = evidence.received("tools", "tools/call")
    if calls and not any(at(response.body, "error") for response in responses):
        yield Offence("a request from the server is not refused", "", (responses or calls)[0])


@check
def input_closed(evidence: Evidence) -> Offences:
    """A server that exits at the end of its input is not killed before that."""
    for exchange in evidence.received("tools", "killed"):
        yield Offence("a server is killed before its input is closed", f"`{exchange.server}`")


@check
def environment(evidence: Evidence, has: list[str], lacks: list[str]) -> Offences:
    """A server's process has the variables `has`, with their values, and none of `lacks`."""
    for start in evidence.received("tools", "start"):
        for name in has:
            if start.body.get(name) != keys.VARIABLES[name]:
                yield Offence("a server lacks a variable that `pass-env` names", name)
        for name in lacks:
            if name in start.body:
                yield Offence("a server gets a variable that is not meant for it", name)


@check
def accepts_both(evidence: Evidence) -> Offences:
    """Every POST accepts both JSON and an event stream."""
    for exchange in _over_http(evidence):
        accept = exchange.headers.get("accept", "")
        is_open = "application/json" in accept and "text/event-stream" in accept
        if exchange.method not in ("DELETE", "GET") and not is_open:
            yield Offence("a POST does not accept both kinds of reply", f"`{accept}`", exchange)


@check
def session_echoed(evidence: Evidence) -> Offences:
    """Every request after `initialize` has a session id that the server gave out."""
    given = {exchange.session for exchange in evidence.log if exchange.session}
    for exchange in _over_http(evidence):
        if exchange.method != "initialize" and exchange.headers.get("mcp-session-id") not in given:
            yield Offence("a request lacks the session id", "", exchange)


@check
def session_ended(evidence: Evidence) -> Offences:
    """Each session is ended by a DELETE with its id."""
    ended = {e.headers.get("mcp-session-id") for e in evidence.received("tools", "DELETE")}
    if any(exchange.session and exchange.session not in ended for exchange in evidence.log):
        yield Offence("a session is not ended with a DELETE")


@check
def bearer(evidence: Evidence) -> Offences:
    """Every request has the token that `auth-env` names."""
    for exchange in _over_http(evidence):
        scheme, _, token = exchange.headers.get("authorization", "").partition(" ")
        if (scheme.lower(), token) != ("bearer", keys.TOOL_TOKEN):
            yield Offence("a request lacks the bearer token", "", exchange)
