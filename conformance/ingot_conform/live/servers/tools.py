"""The MCP server: one set of answers, behind the stdio and the Streamable HTTP transports."""

import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ingot_conform.live.log import Exchange
from ingot_conform.live.script import Hold, Script, ToolReply, ToolServer, reply_for
from ingot_conform.live.servers.connection import (
    EVENT_STREAM,
    JSON,
    MOST_BYTES,
    Connection,
    framed,
    json_or_text,
)
from ingot_conform.live.servers.dialects.common import at
from ingot_conform.live.servers.traffic import Traffic, best_call
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

REVISIONS = ("2025-06-18", "2025-03-26", "2024-11-05")
OWN_ID, EARLIER_ID = "${ID}", "${EARLIER_ID}"

_PROGRESS = {
    "jsonrpc": "2.0",
    "method": "notifications/message",
    "params": {"level": "info", "data": "still working"},
}
_PROGRESS_SECONDS = 0.1
_LOG_LINE = b"debug: nothing to report".ljust(1023, b".")
_DEFAULT_TIMEOUT, _OVERDUE_SECONDS = 30, 4
"""A withheld reply is sent this long after the deadline, so that a runtime without one ends."""
_REFUSAL_SECONDS = 1.0
"""How long a reply waits for the client to answer a request that the server sent before it."""


class ToolService:
    """One `[[mcp.server]]`, however many times it is started or reached."""

    def __init__(self, server: ToolServer, script: Script, traffic: Traffic, project: str) -> None:
        self._server, self._calls, self._traffic = server, script.tools, traffic
        self._project = project
        self._expired_sessions: set[str] = set()
        overdue = (script.tool_timeout or _DEFAULT_TIMEOUT) + _OVERDUE_SECONDS
        self._overdue_ticks = round(overdue / _PROGRESS_SECONDS)

    def serve_stdio(self, connection: Connection) -> None:
        """Serve one process of a stdio server, whose lines `relay.py` carries here."""
        lines = _lines(connection)
        variables = {}
        while (line := next(lines, b"").decode(errors="replace").rstrip("\n")).startswith("v"):
            name, _, value = line[1:].partition("=")
            variables[name] = value
        start = Exchange(party="tools", server=self._server.name, method="start", body=variables)
        start.path = self._within_project(os.fsdecode(bytes.fromhex(line[1:])))
        self._traffic.note(start)
        start.process = start.opened
        writing = threading.Lock()

        def write(line: bytes) -> None:
            with writing, suppress(OSError, ValueError):
                connection.wfile.write(line + b"\n")

        def answer(exchange: Exchange, reply: ToolReply) -> None:
            own_id = jsonio.compact(exchange.body["id"])
            said = reply.stderr.encode().replace(OWN_ID.encode(), own_id).splitlines()
            for text in [_LOG_LINE] * (reply.stderr_padding // (len(_LOG_LINE) + 1)) + said:
                write(b"e" + text)
            if reply.noise:
                write(b"m" + reply.noise.encode())
            for message in self._messages(exchange, reply):
                write(b"m" + message)
            if reply.instead == "exit":
                write(b"x3")

        for message in lines:
            if message.startswith(b"x"):
                if self._server.lingers:
                    continue
                self._traffic.note(replace(start, method="end-of-input", path="", body=None))
                return write(b"x0")
            exchange = replace(start, path="", body=json_or_text(message[1:]), closed=None)
            if reply := self._receive(exchange):
                # On a thread of its own, so that a second call is seen while the first is held.
                threading.Thread(target=answer, args=(exchange, reply), daemon=True).start()
        return self._traffic.note(replace(start, method="killed", path="", body=None))

    def _within_project(self, folder: str) -> str:
        """Return `folder` relative to the project, or nothing if it is elsewhere."""
        with suppress(ValueError):
            return Path(folder).resolve().relative_to(Path(self._project).resolve()).as_posix()
        return ""

    def serve_http(self, connection: Connection) -> None:
        exchange, server = connection.exchange("tools", self._server.name), self._server
        if exchange.method != "POST":
            self._traffic.note(exchange)
            return connection.respond(server.delete_status if exchange.method == "DELETE" else 405)
        session = exchange.headers.get("mcp-session-id")
        reply = self._receive(exchange)
        if session in self._expired_sessions:
            reply = ToolReply(status=404)
        elif session and reply and reply.status == 404:
            self._expired_sessions.add(session)
        if reply is None:
            return connection.respond(202)
        if reply.status != 200:
            self._traffic.close(exchange)
            body = jsonio.compact({"error": reply.error}) if reply.error else b""
            exchange.reply = f"{reply.status} {body.decode()}"
            return connection.respond(reply.status, body)
        if exchange.method == "initialize" and server.session:
            exchange.session = f"Session/{exchange.opened}+a=="
        headers = {"Mcp-Session-Id": exchange.session} if exchange.session else {}
        streams = server.streams or reply.before or reply.instead == "notifications"
        if server.charset:
            headers["content-type"] = f"{EVENT_STREAM if streams else JSON}; charset=utf-8"
        messages = self._messages(exchange, reply)
        if not streams:
            for message in messages:
                connection.respond(200, message, headers=headers)
            return None
        connection.start_stream(headers)
        for message in messages:  # A client must take a keep-alive, a name, and data on two lines.
            fields = [(b"event", b"message"), (b"data", b"{"), (b"data", message[1:])]
            connection.chunk(b": keep-alive\n\n" + framed(fields, server.framing))
        if reply.instead != "exit":
            connection.chunk(b"")
        return None

    def _receive(self, exchange: Exchange) -> ToolReply | None:
        """Log a message, and find its reply if it is a request."""
        method, params = at(exchange.body, "method"), at(exchange.body, "params")
        exchange.method = method if type(method) is str else "response"
        if method is None or at(exchange.body, "id") is None:
            self._traffic.note(exchange)
            return None
        if method == "tools/call":
            attempt = self._traffic.open(exchange, lambda: self._choose(params))
            if exchange.call is None:
                return ToolReply(error={"code": -32602, "message": "The script has no such call."})
            return reply_for(self._calls[exchange.call].replies, attempt)
        self._traffic.open(exchange)
        if method == "initialize":
            scripted = self._server.initialize
            return replace(scripted, result=scripted.result or self._greeting(params))
        if method == "tools/list":
            scripted = self._server.listing
            return replace(scripted, result=scripted.result or self._page(at(params, "cursor")))
        unknown = {"code": -32601, "message": "Method not found"}
        return ToolReply(result={}) if method == "ping" else ToolReply(error=unknown)

    def _page(self, cursor: Json) -> Json:
        schema, cursors = self._server.input_schema or {"type": "object"}, self._server.cursors
        tools = [{"name": name, "inputSchema": schema} for name in self._server.tools]
        page = cursors.index(cursor) + 1 if cursor in cursors else 0
        if page == len(cursors):
            return {"tools": tools[page:]}
        return {"tools": [tools[page]], "nextCursor": cursors[page]}

    def _choose(self, params: Json) -> int | None:
        name, arguments = at(params, "name"), at(params, "arguments") or {}
        ranks = [
            (call.name == name, call.arguments == arguments, call.server == self._server.name)
            for call in self._calls
        ]
        return best_call(ranks, self._traffic.calls("tools"), any(map(all, ranks)))

    def _greeting(self, params: Json) -> Json:
        offered = at(params, "protocolVersion")
        agreed = offered if offered in REVISIONS else REVISIONS[0]
        return {
            "protocolVersion": self._server.revision or agreed,
            "capabilities": {"tools": {}} if self._server.has_tools else {"prompts": {}},
            "serverInfo": {"name": "scripted", "version": "1"},
        }

    def _messages(self, exchange: Exchange, reply: ToolReply) -> Iterator[bytes]:
        """Yield each message that is sent for one request, when it is due."""
        for message in self._replies(exchange, reply):
            whole = {"jsonrpc": "2.0", **message}
            if message is not _PROGRESS:
                exchange.reply += f"{jsonio.compact(whole).decode()}\n"
            if reply.padding and "result" in whole:
                whole["result"] = {"_meta": {"padding": "." * reply.padding}, **whole["result"]}
            yield jsonio.compact(whole)

    def _replies(self, exchange: Exchange, reply: ToolReply) -> Iterator[Json]:
        traffic, own_id = self._traffic, exchange.body["id"]

        def is_answered() -> bool:
            return any(
                e.method == "response" and e.opened > exchange.opened for e in traffic.exchanges
            )

        ids = {OWN_ID: own_id, EARLIER_ID: self._earlier_id(exchange)}
        for message in reply.before:
            if message.get("id") in ids:
                message = message | {"id": ids[message["id"]]}
            yield message
            if "id" in message and "method" in message:
                traffic.wait(is_answered, _REFUSAL_SECONDS)
        if reply.hold != Hold():
            traffic.hold(exchange, reply.hold)
        if reply.instead in ("silence", "notifications"):
            traffic.begin_waiting()
            for _ in range(self._overdue_ticks):
                if traffic.has_ended:
                    return
                if reply.instead == "notifications":
                    yield _PROGRESS
                traffic.wait(lambda: False, _PROGRESS_SECONDS)
        traffic.close(exchange)
        if reply.instead == "exit":
            return
        if reply.error:
            yield {"id": own_id, "error": reply.error}
        else:
            yield {"id": own_id, "result": reply.result}

    def _earlier_id(self, exchange: Exchange) -> Json:
        """Return the id of an earlier request, or a made-up one if the client reuses one id."""
        ids = [at(e.body, "id") for e in self._traffic.exchanges if e.server == exchange.server]
        others = [id_ for id_ in ids if id_ not in (None, exchange.body["id"])]
        return others[-1] if others else "stray"


def _lines(connection: Connection) -> Iterator[bytes]:
    with suppress(OSError):  # A process that is killed may reset its connection.
        yield from iter(lambda: connection.rfile.readline(MOST_BYTES), b"")
