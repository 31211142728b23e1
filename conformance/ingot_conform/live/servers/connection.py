"""One HTTP request, and the ways to answer it or to fail to."""

import re
import select
import socket
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from ingot_conform.live.log import Exchange, Party
from ingot_conform.live.script import Framing
from ingot_ref.errors import FormatError
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

JSON, EVENT_STREAM = "application/json", "text/event-stream"
MOST_BYTES = 64 * 2**20
"""A request or a message is read no further."""


class Connection(BaseHTTPRequestHandler):
    """A connection that passes one request to `route`, and is then closed."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, client: socket.socket, route: Callable[["Connection"], None]) -> None:
        self._route = route
        super().__init__(client, ("127.0.0.1", 0), None)  # type: ignore[arg-type]

    def do_POST(self) -> None:
        self.close_connection = True
        self.path = re.sub("^http://[^/]*", "", self.path)  # HTTP lets a request give a whole URL.
        self._route(self)

    do_GET = do_DELETE = do_PUT = do_STDIO = do_POST

    def log_message(self, format: str, *args: object) -> None:
        return

    def exchange(self, party: Party, server: str = "") -> Exchange:
        """Read the request to its end, and return it as an entry for the log."""
        return Exchange(
            party=party,
            server=server,
            method=self.command,
            path=self.path,
            headers={
                name.lower(): ", ".join(self.headers.get_all(name, ())) for name in self.headers
            },
            body=json_or_text(self._body()),
        )

    def _body(self) -> bytes:
        if "chunked" not in self.headers.get("transfer-encoding", "").lower():
            return self.rfile.read(min(int(self.headers.get("content-length", 0)), MOST_BYTES))
        body = bytearray()
        while size := int(self.rfile.readline(100).partition(b";")[0], 16):
            body += self.rfile.read(max(min(size, MOST_BYTES - len(body)), 0))
            self.rfile.readline(2)
        self.rfile.readline(2)
        return bytes(body)

    def has_hung_up(self) -> bool:
        with suppress(OSError, ValueError):
            is_readable = select.select([self.connection], [], [], 0)[0]
            return bool(is_readable) and not self.connection.recv(1, socket.MSG_PEEK)
        return True

    def respond(
        self,
        status: int,
        body: bytes = b"",
        kind: str = JSON,
        headers: Mapping[str, str] | None = None,
        *,
        promised: int | None = None,
    ) -> None:
        """Send a reply. If `promised` exceeds the body's length, the client sees it cut short."""
        length = {"content-length": str(promised or len(body))}
        self.wfile.write(self._head(status, kind, {**length, **(headers or {})}) + body)

    def start_stream(self, headers: Mapping[str, str] | None = None) -> None:
        chunked = {"transfer-encoding": "chunked", **(headers or {})}
        self.wfile.write(self._head(200, EVENT_STREAM, chunked))

    def chunk(self, data: bytes, *, promised: int | None = None) -> None:
        """Send one chunk of a stream. An empty one ends the stream."""
        self.wfile.write(
            b"%x\r\n%b%b" % (promised or len(data), data, b"" if promised else b"\r\n")
        )

    def _head(self, status: int, kind: str, headers: Mapping[str, str]) -> bytes:
        fields = {"content-type": kind, "connection": "close", **headers}
        lines = [f"HTTP/1.1 {status} {self.responses.get(status, ('Error',))[0]}"]
        lines += [f"{name}: {value}" for name, value in fields.items()]
        return "\r\n".join([*lines, "", ""]).encode()


def framed(fields: Sequence[tuple[bytes, bytes]], framing: Framing) -> bytes:
    """Return one server-sent event that has `fields`."""
    if framing == "fields":
        fields = [(b"id", b"%d" % zlib.crc32(fields[-1][1])), (b"retry", b"60000"), *fields]
    colon = b":" if framing == "no-space" else b": "
    lines = [colon.join(field) for field in fields]
    if framing == "comments":
        lines = [b": keep-alive", b"", *lines]
    return (b"\r\n" if framing == "crlf" else b"\n").join([*lines, b"", b""])


def json_or_text(data: bytes) -> Json:
    try:
        return jsonio.parse(data)
    except FormatError:
        return data.decode(errors="replace") or None
