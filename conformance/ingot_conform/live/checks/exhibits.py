"""The servers' log as excerpts for a finding: the faulty part, the request and the reply.

A real secret may be in a backend's environment, and a report must not vary from run to run. So
only the headers that a check reads are shown, and no credential that is not one of ours.
"""

import json
import re
import sys
from collections.abc import Collection, Iterator, Sequence

from ingot_conform.backend import keys
from ingot_conform.compare.excerpts import (
    Line,
    excerpt,
    json_lines,
    json_part,
    json_with,
    marked,
    marking,
    missing,
    path_to,
    plain,
    text_without,
)
from ingot_conform.compare.findings import Excerpt
from ingot_conform.compare.lines import fields_in
from ingot_conform.live.log import Exchange
from ingot_conform.live.manifest import manifest_for
from ingot_conform.live.script import ModelReply, Script, ToolReply, reply_for
from ingot_conform.live.servers import relay
from ingot_conform.live.servers.connection import json_or_text
from ingot_conform.live.servers.dialects import asked_in
from ingot_conform.live.servers.dialects.common import at
from ingot_conform.live.words import what_it_does
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json
from ingot_ref.io.text import counted

_KEY_HEADERS = {"anthropic": "x-api-key", "google": "x-goog-api-key"}
_CREDENTIALS = ("authorization", *_KEY_HEADERS.values())
_HEADERS = (
    "content-type",
    "accept",
    "anthropic-version",
    "mcp-session-id",
    "mcp-protocol-version",
    *_CREDENTIALS,
)
_BODY = "The request's body"
_PARTY_OF = {"llm.call": "model", "tool.call": "tools", "consult": "person", "approval": "person"}
_PARTIES = {
    "model": "the model server",
    "tools": "the tool server `{}`",
    "person": "the person",
    "nobody": "a path that no server has",
}
_OF_A_PROCESS = {
    "start": "its process is started",
    "end-of-input": "its input is closed",
    "killed": "its process is killed",
}


def header(exchange: Exchange, name: str) -> Excerpt:
    """Return the request's headers, with `name` marked or shown to be absent."""
    lines = list(_head(exchange, name))
    if name not in exchange.headers:
        lines.append(missing(name))
    return excerpt("The request's headers", lines)


def key_header(request: Exchange) -> Excerpt:
    """Return a model request's headers, with the usual place for its key marked."""
    return header(request, _KEY_HEADERS.get(request.server, "authorization"))


def request_line(exchange: Exchange) -> Excerpt:
    return calls("What arrived", [exchange], exchange)


def body_at(exchange: Exchange, *path: str | int) -> Excerpt:
    """Return the part of the request's body at `path`, marked or shown to be absent."""
    return json_part(_BODY, exchange.body, path)


def body_value(exchange: Exchange, value: Json, absent: str) -> Excerpt:
    """Return the part of the request's body that equals `value`, wherever the dialect puts it.

    If `value` is `None`, the whole body is shown, with a line saying that it has no `absent`.
    """
    if value is not None:
        return body_at(exchange, *path_to(exchange.body, value))
    return excerpt(_BODY, [*map(plain, json_lines(exchange.body)), missing(absent)])


def messages_without(request: Exchange, absent: str) -> Excerpt:
    """Return all the text of a model request, for a fault that is something missing from it."""
    text = asked_in(request).text
    return text_without("All the text of the request's messages", text, f'"{absent}"')


def model_name(request: Exchange) -> Excerpt:
    """Return the model that a request names, which one dialect has in its URL."""
    model = asked_in(request).model
    if type(model) is str and model in request.path:
        return request_with(request, model)
    return body_at(request, "model")


def body_with(exchange: Exchange, word: str) -> Excerpt:
    """Return the part of the request's body that holds `word`, with the word marked."""
    return json_with(_BODY, exchange.body, word)


def request_with(exchange: Exchange, word: str) -> Excerpt:
    """Return the variable, URL, header or part of the body that holds `word`, marked."""
    if exchange.method == "start":
        names = (name for name, value in exchange.body.items() if word in name + value)
        return variable(exchange, next(names, word))
    head = [f"{name}: {value}" for name, value in exchange.headers.items()]
    if exchange.process is None:
        head.insert(0, _request_line(exchange))
    if lines := [marking(word, line) for line in head if word in line]:
        return excerpt("The request", lines)
    return body_with(exchange, word)


def variable(start: Exchange, name: str) -> Excerpt:
    """Return one variable of a tool server's process, marked or shown to be absent."""
    line = f"{name}={_if_ours(start.body[name])}" if name in start.body else f"(no {name})"
    return excerpt(f"The environment of `{start.server}`", [marked(line)])


def arrivals(exchanges: Sequence[Exchange], *faulty: Exchange, absent: str = "") -> Excerpt:
    """Return a line for each of `exchanges`, for a fault in their number or their order.

    `faulty` are marked. `absent` names one that never came.
    """
    return excerpt("What arrived, in order", _listed(exchanges, faulty, absent))


def calls(title: str, made: Sequence[Exchange], *faulty: Exchange, absent: str = "") -> Excerpt:
    """Return a line for each call, in the script's order, since a fan-out's own order varies."""
    return excerpt(title, _listed(sorted(made, key=lambda e: e.call or 0), faulty, absent))


def _listed(exchanges: Sequence[Exchange], faulty: Sequence[Exchange], absent: str) -> list[Line]:
    lines = []
    for exchange in exchanges:
        is_faulty = any(exchange.opened == other.opened for other in faulty)
        line = _summary(exchange)
        if exchange.party == "tools":
            line = f"{exchange.server}: {line}"
        lines.append(marked(line) if is_faulty else plain(line))
    if absent:
        lines.append(missing(absent))
    return lines or [plain("(nothing)")]


def manifest(script: Script) -> Excerpt:
    """Return the run's `ingot.toml`, without the paths that differ from machine to machine."""
    text = manifest_for(script, 0).decode()
    for path, name in ((sys.executable, "python"), (relay.__file__, "relay.py")):
        text = text.replace(json.dumps(path, ensure_ascii=False), f'"{name}"')
    lines = filter(None, text.splitlines())
    return excerpt("The manifest that the backend was given", map(plain, lines))


def call_at(events: Sequence[bytes], index: int, log: list[Exchange]) -> Exchange | None:
    """Return the last request for the latest call that starts before `events[index]`.

    A script has the calls to each party in the order in which a sequential run starts them.
    """
    started = (fields_in(line) for line in events[:index] if b'"nodeStarted"' in line)
    parties = [_PARTY_OF[node["kind"]] for node in started if node.get("kind") in _PARTY_OF]
    if not parties:
        return None
    wanted = parties[-1], parties.count(parties[-1]) - 1
    return next((e for e in reversed(log) if (e.party, e.call) == wanted), None)


def request_and_reply(exchange: Exchange, script: Script, log: list[Exchange]) -> list[Excerpt]:
    """Return the request and its reply, each formatted and under its own title."""
    if exchange.method in _OF_A_PROCESS:
        return [manifest(script)]
    request = list(_head(exchange))
    if exchange.body is not None:
        request += map(plain, json_lines(exchange.body))
    reply = [plain(line) for line in _reply(exchange.reply)]
    scripted = _scripted_reply(exchange, script, log)
    if isinstance(scripted, ToolReply):
        reply[:0] = map(plain, scripted.noise.splitlines())
        reply += [plain(f"on stderr: {line}") for line in scripted.stderr.splitlines()]
    did = scripted and what_it_does(scripted, script)
    shown = [excerpt(f"Request to {_PARTIES[exchange.party].format(exchange.server)}", request)]
    if reply or did or exchange.was_abandoned:
        title = f"Reply (it {did})" if did else "Reply"
        if exchange.was_abandoned:
            title, reply = "Reply", [plain("(the backend did not wait for it)")]
        shown.append(excerpt(title, reply or [plain("(nothing)")]))
    if exchange.party == "nobody":
        shown.append(manifest(script))
    return shown


def source_of(secret: str, script: Script, log: list[Exchange]) -> Exchange | None:
    """Return the first request at which a server said `secret`, in its reply or on stderr."""
    for exchange in log:
        scripted = _scripted_reply(exchange, script, log)
        if secret in exchange.reply + (scripted.stderr if isinstance(scripted, ToolReply) else ""):
            return exchange
    return None


def _scripted_reply(
    exchange: Exchange, script: Script, log: list[Exchange]
) -> ModelReply | ToolReply | None:
    for server in script.servers:
        if server.name == exchange.server and exchange.method in ("initialize", "tools/list"):
            return server.initialize if exchange.method == "initialize" else server.listing
    if exchange.call is None or exchange.party == "person":
        return None
    replies = (script.models if exchange.party == "model" else script.tools)[exchange.call].replies
    same_call = (e for e in log if (e.party, e.call) == (exchange.party, exchange.call))
    attempt = sum(earlier.opened < exchange.opened for earlier in same_call)
    return reply_for(replies, attempt)


def _reply(sent: str) -> Iterator[str]:
    """Yield the status, and then each JSON message formatted, or the lines of a stream."""
    status, _, body = sent.partition(" ")
    if status.isdigit():
        yield f"HTTP {status}"
        sent = body
    for line in filter(str.strip, sent.replace("\r\n", "\n").split("\n")):
        value = json_or_text(line.encode())
        yield from json_lines(value) if type(value) is dict else [line]


def _head(exchange: Exchange, faulty: str = "") -> Iterator[Line]:
    if exchange.process is None:
        yield plain(_request_line(exchange))
    wanted: Collection[str] = (*_HEADERS, faulty)
    for name, value in sorted(exchange.headers.items()):
        if name in wanted:
            line = f"{name}: {_if_ours(value) if name in _CREDENTIALS else value}"
            yield marked(line) if name == faulty else plain(line)


def _request_line(exchange: Exchange) -> str:
    # A tool server logs a POST under the method of its message.
    verb = exchange.method if exchange.method.isupper() else "POST"
    path = re.sub(r"(?<=key=)[^&]*", lambda found: _if_ours(found[0]), exchange.path)
    return f"{verb} {path}"


def _summary(exchange: Exchange) -> str:
    if exchange.method in _OF_A_PROCESS:
        return _OF_A_PROCESS[exchange.method]
    if exchange.method == "tools/call":
        return f"tools/call {jsonio.compact(at(exchange.body, 'params')).decode()}"
    if exchange.party == "tools" and not exchange.method.isupper():
        return exchange.method
    if exchange.party == "person":
        return f"{_request_line(exchange)} {jsonio.compact(exchange.body).decode()}"
    if exchange.party == "model":
        return f"{_request_line(exchange)} {jsonio.compact(asked_in(exchange).text).decode()}"
    return _request_line(exchange)


def _if_ours(value: str) -> str:
    """Return `value` with each word hidden that is neither a made-up secret nor a scheme."""
    harmless = {"", "bearer", "basic", *keys.VARIABLES.values()}
    return " ".join(
        word if word.lower() in harmless else f"({counted(len(word), 'character')}, hidden)"
        for word in value.split(" ")
    )
