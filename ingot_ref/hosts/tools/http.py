"""The Streamable HTTP transport: one POST for each message, with no retries (Binding 0.2 §2)."""

import ssl
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

import httpx
from httpx_sse import EventSource, ServerSentEvent

from ingot_ref.errors import FormatError, HostError, ToolError, ToolServerUnusable
from ingot_ref.hosts.models.http.proxies import proxy_for
from ingot_ref.hosts.models.http.transport import error_body
from ingot_ref.hosts.redaction import key_in
from ingot_ref.hosts.tools.config import McpServer
from ingot_ref.hosts.tools.messages import (
    MESSAGE_BYTES,
    TOO_LARGE,
    Outgoing,
    Receiver,
    SessionExpired,
    in_background,
)
from ingot_ref.io import jsonio

_EVENT_STREAM = "text/event-stream"
_SESSION = "mcp-session-id"
_OLD_TRANSPORT = "it offers only the deprecated HTTP+SSE transport, and not Streamable HTTP"
_ERROR_SHOWN = 500
_CLOSING_SECONDS = 2
_LONGEST_SOCKET_WAIT = 10**6
# httpx raises RuntimeError if the client was closed in the meantime.
_FAILURES = httpx.HTTPError, httpx.InvalidURL, UnicodeError, RuntimeError


class HttpTransport:
    """Sends each POST on its own thread, so that a slow reply cannot outlast the deadline."""

    revision: str | None = None

    def __init__(self, server: McpServer, timeout: float, hide: Callable[[str], str]) -> None:
        self._server, self._url, self._hide = server, server.url or "", hide
        self._timeout = min(timeout + 1, _LONGEST_SOCKET_WAIT)  # The session times out first.
        self._session: bytes | None = None
        self._client: httpx.Client | None = None
        self._last_notice: Outgoing | None = None
        """The last message that needs no reply. `close` gives it time to arrive."""

    def open(self, receive: Receiver) -> None:
        server, self._receive = self._server, receive
        headers = {"accept": f"application/json, {_EVENT_STREAM}"}
        if server.auth_env:
            token = key_in(server.auth_env)  # [mcp.unset-token]
            if not (token and token.isascii() and token.isprintable()):
                why = "holds a character that no header can carry" if token else "is not set"
                raise ToolError(f"{server.auth_env}, its `auth-env`, {why}")
            headers["authorization"] = f"Bearer {token}"  # [mcp.token]
        self._client = httpx.Client(
            transport=self._connections(), headers=headers, timeout=self._timeout, trust_env=False
        )

    def _connections(self) -> httpx.HTTPTransport:
        server = self._server
        try:
            url = httpx.URL(self._url)
        except httpx.InvalidURL as error:
            raise ToolError(f"its `url` is not valid: {error}") from None
        proxy = None if server.is_loopback else proxy_for(url)  # A proxy cannot reach our loopback.
        origin = f"{url.scheme}://{url.netloc.decode()}"  # Some servers take a key in the path.
        self._place = f"{origin} through {proxy}" if proxy else origin
        try:
            return httpx.HTTPTransport(
                # The platform's trust store, which is slow to load and of no use to plain http.
                verify=ssl.create_default_context() if server.is_encrypted else False,
                proxy=proxy.url if proxy else None,
                # A reused connection may have gone stale, and a call is never retried.
                limits=httpx.Limits(max_keepalive_connections=0),
            )
        except (ImportError, ValueError, httpx.InvalidURL):
            raise ToolError(f"{proxy} cannot be used; add {url.host} to NO_PROXY") from None

    def send(self, message: Outgoing) -> None:
        if message.request_id is None:
            self._last_notice = message
        if client := self._client:
            in_background(lambda: message.settle(self._post(client, message)))
        else:
            message.settle(ToolError("its session has ended"))

    def recent_output(self) -> str:
        return ""

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            with closing(client):
                in_background(lambda: self._end_session(client)).join(_CLOSING_SECONDS)

    def _end_session(self, client: httpx.Client) -> None:
        if self._last_notice:
            self._last_notice.wait(_CLOSING_SECONDS / 2)
        if self._session:
            request = client.build_request("DELETE", self._url, headers=self._headers())
            with suppress(*_FAILURES):  # The run is over, whatever the answer.
                client.send(request, stream=True).close()

    def _headers(self) -> dict[bytes, bytes]:
        revision = self.revision.encode() if self.revision else None
        # [mcp.revision-header]
        known = {_SESSION.encode(): self._session, b"mcp-protocol-version": revision}
        return {name: value for name, value in known.items() if value}

    def _post(self, client: httpx.Client, message: Outgoing) -> HostError | None:
        """POST `message`. Return the error to report if the server sent no JSON-RPC reply to it.

        A notification needs no reply, so the result is `None` once the server has accepted it.
        """
        headers = {**self._headers(), b"content-type": b"application/json"}
        try:
            # [mcp.http] [mcp.no-retry]
            with client.stream("POST", self._url, headers=headers, content=message.data) as reply:
                if not reply.is_success:
                    return self._refusal(client, reply, message)
                if message.request_id is None:
                    return None
                if message.method == "initialize" and _SESSION in reply.headers:  # [mcp.session]
                    self._session = reply.headers[_SESSION].encode(reply.headers.encoding)
                other = self._read(reply, message).decode(errors="replace")
                return ToolError(
                    f"its answer to `{message.method}` (HTTP {reply.status_code}, "
                    f"{_media_type(reply) or 'no content type'}) held no reply{self._quoted(other)}"
                )
        except ToolError as error:
            return error
        except _FAILURES as error:
            why = str(error) or type(error).__name__
            return ToolError(f"the connection to {self._place} failed in `{message.method}`: {why}")

    def _read(self, reply: httpx.Response, message: Outgoing) -> bytes:
        """Pass each received message to the session. Return the last one that was not JSON-RPC."""
        if _media_type(reply) != _EVENT_STREAM:
            body = b"".join(_chunks(reply, message))
            return b"" if self._receive(body) else body
        other = b""
        for event in _events(reply, message):
            if event.event == "endpoint" and message.method == "initialize":
                raise ToolError(_OLD_TRANSPORT)
            if not self._receive(event.data.encode()):  # [mcp.foreign-reply]
                other = event.data.encode()
        return other

    def _quoted(self, body: str) -> str:
        """Return a server's text, redacted and shortened, to append to an error message."""
        with suppress(FormatError):
            body = jsonio.compact(jsonio.parse(body.encode())).decode()  # An escape may hide a key.
        said = " ".join(self._hide(body).split())
        return f": {said[:_ERROR_SHOWN]}" if said else ""

    def _refusal(self, client: httpx.Client, reply: httpx.Response, message: Outgoing) -> HostError:
        """Return the error for a reply whose HTTP status is not a success."""
        status = reply.status_code
        why = f"{self._place} answered `{message.method}` with HTTP {status}"
        why += self._quoted(error_body(reply.iter_bytes()))
        if reply.has_redirect_location:  # The grant and the token apply only to this URL.
            return ToolError(f"{why}; it redirects to {reply.headers['location']}")
        if status in (401, 403):  # A fallback must not hide a bad credential.
            return ToolServerUnusable(f"{why}; check its `auth-env`")
        if status == 404 and message.request_id and _SESSION in reply.request.headers:
            self._session = self.revision = None
            return SessionExpired(f"{why}; its session has expired")
        if message.method == "initialize" and status in (400, 404, 405):
            with suppress(httpx.HTTPError):
                if self._offers_old_transport(client, message):
                    return ToolError(_OLD_TRANSPORT)
        return ToolError(why)

    def _offers_old_transport(self, client: httpx.Client, message: Outgoing) -> bool:
        with client.stream("GET", self._url, timeout=_CLOSING_SECONDS) as reply:
            first = next(_events(reply, message), None)
            return first is not None and first.event == "endpoint"


def _media_type(reply: httpx.Response) -> str:
    return str(reply.headers.get("content-type", "")).partition(";")[0].strip().lower()


def _chunks(reply: httpx.Response, message: Outgoing) -> Iterator[bytes]:
    """Yield the body's chunks until `message` is settled, since a server may leave it open."""
    size = 0
    for chunk in reply.iter_bytes():
        size += len(chunk)
        if size > MESSAGE_BYTES:
            raise ToolError(TOO_LARGE)
        yield chunk
        if message.is_settled:
            return


def _events(reply: httpx.Response, message: Outgoing) -> Iterator[ServerSentEvent]:
    headers = {"content-type": f"{_EVENT_STREAM}; charset=utf-8-sig"}
    bounded = httpx.Response(200, headers=headers, content=_chunks(reply, message))
    return EventSource(bounded).iter_sse()
