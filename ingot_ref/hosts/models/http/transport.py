"""Sends one HTTP request to any vendor, with a timeout that covers the whole exchange."""

import json
import socket
import ssl
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain
from typing import Any

import httpx
from httpx_sse import EventSource

from ingot_ref.errors import (
    Abandoned,
    InvalidResponse,
    ProviderError,
    ProviderMisconfigured,
    Unreachable,
)
from ingot_ref.hosts.models import server_table
from ingot_ref.hosts.models.http.proxies import proxy_for
from ingot_ref.hosts.models.http.refusals import Refusal
from ingot_ref.io.jsonio import Json

_ERROR_BYTES = 2**16
_REPLY_BYTES = 2**27
_LONGEST_WAIT = 0.2
"""Seconds to block at a time. On Windows, Ctrl-C is noticed only between waits or reads."""
_EVENT_STREAM = "text/event-stream"
_FIELDS = (b"data:", b"event:", b"id:", b"retry:", b":")  # [model.stream-framing]


class Retryable(Exception):
    """A temporary failure that is worth retrying, and the delay that the server asked for."""

    def __init__(self, error: ProviderError, wait: float | None = None) -> None:
        self.error, self.wait = error, wait


class Connections:
    """The connections of one call, which another thread may close."""

    def __init__(self) -> None:
        self.abandoned, self.expired = threading.Event(), threading.Event()
        self._sockets: list[socket.socket] = []

    def trace(self, step: str, details: dict[str, Json]) -> None:
        """Note each socket that httpx opens, so that another thread can close it."""
        if step.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._sockets.append(details["return_value"].get_extra_info("socket"))
            if sys.platform == "win32":
                self._read_in_short_waits(details["return_value"])
        if self.abandoned.is_set() or self.expired.is_set():
            self._close()

    def abandon(self) -> None:
        self.abandoned.set()
        self._close()

    def expire(self) -> None:
        self.expired.set()
        self._close()

    def wait(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while not self.abandoned.wait(min(until - time.monotonic(), _LONGEST_WAIT)):
            if time.monotonic() >= until:
                return
        raise Abandoned("the model call was abandoned")

    def _read_in_short_waits(self, stream: Any) -> None:
        """Make `stream` read in short waits, so that Ctrl-C works.

        `expire` enforces the deadline.
        """
        from httpcore import ReadTimeout

        read_once = stream.read

        def read(max_bytes: int, timeout: float | None = None) -> Any:
            while not (self.abandoned.is_set() or self.expired.is_set()):
                with suppress(ReadTimeout):
                    return read_once(max_bytes, _LONGEST_WAIT)
            raise ReadTimeout

        stream.read = read

    def _close(self) -> None:
        for connection in self._sockets:
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)  # Bypass any TLS layer.


class Transport:
    """The HTTP client for one provider. `quote` redacts the server's text for error messages."""

    def __init__(
        self, name: str, url: httpx.URL, timeout: float | None, quote: Callable[[str], str]
    ) -> None:
        self._name, self._url, self._timeout, self._quote = name, url, timeout, quote
        self.proxy = proxy_for(url)
        try:
            # Loading the trusted certificates takes longer than a call on loopback.
            trusted = httpx.create_ssl_context() if url.scheme == "https" else _empty_trust_store()
        except OSError as error:
            raise ProviderMisconfigured(f"SSL_CERT_FILE cannot be used: {error}") from None
        # No connection outlives its request, so there is nothing for a caller to close.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        try:
            proxy_url = self.proxy.url if self.proxy else None
            way = httpx.HTTPTransport(trusted, limits=limits, proxy=proxy_url)
        except ImportError:
            raise ProviderMisconfigured(
                f"{self.proxy} is SOCKS; `pip install socksio`, or add {url.host} to NO_PROXY"
            ) from None
        except (ValueError, httpx.InvalidURL):
            raise ProviderMisconfigured(
                f"{self.proxy} must be an http, https or socks5 URL"
            ) from None
        self._client = httpx.Client(transport=way, timeout=timeout, trust_env=False)

    @contextmanager
    def post(
        self, url: str, headers: dict[str, str], body: Json, connections: Connections
    ) -> Iterator[tuple[bool, Iterator[Json]]]:
        """Send a request.

        Yield whether the reply is streamed, and its events without null fields.
        """
        try:
            with (
                self._deadline(connections),
                self._client.stream(
                    "POST", url, headers=headers, json=body, extensions={"trace": connections.trace}
                ) as response,
            ):
                yield self._open(response)
        except httpx.TimeoutException:
            raise Unreachable(
                f"`{self._name}` did not finish within {self._timeout} s; raise its "
                "`timeout-seconds` in ingot.toml, or INGOT_MODEL_TIMEOUT_SECONDS"
            ) from None
        except httpx.RequestError as error:
            raise self._failed_connection(error) from None

    def broke_off(self) -> Retryable:
        return Retryable(Unreachable(f"the reply from `{self._name}` broke off"))

    @contextmanager
    def _deadline(self, connections: Connections) -> Iterator[None]:
        """Enforce one deadline on the whole request. httpx times only each separate read."""
        timer = threading.Timer(self._timeout or 0, connections.expire)
        timer.daemon = True
        if self._timeout:
            with suppress(RuntimeError):  # If no thread can be started, only each read is timed.
                timer.start()
        try:
            yield
        except (httpx.RequestError, Retryable):
            if not (connections.expired.is_set() or connections.abandoned.is_set()):
                raise
        finally:
            timer.cancel()
        connections.wait(0)
        if connections.expired.is_set():
            raise httpx.ReadTimeout("past the deadline")

    def _open(self, response: httpx.Response) -> tuple[bool, Iterator[Json]]:
        """Return whether the reply is streamed, and its events.

        The first bytes decide, because servers often send the wrong content type.
        """
        chunks = self._bounded(response.iter_bytes())
        if not response.is_success:
            refusal = Refusal(response.status_code, error_body(chunks), response.headers)
            # With https, a proxy only tunnels, so the reply cannot be its own.
            refusal.may_be_from_proxy = bool(self.proxy) and self._url.scheme == "http"
            raise refusal
        start = b""
        for chunk in chunks:
            start = (start + chunk).lstrip(b"\xef\xbb\xbf \t\r\n")
            if len(start) >= max(map(len, _FIELDS)):
                break
        # llama.cpp sent this until late 2025, and SSE parsers skip unknown fields.
        if start.startswith(b"error:"):
            start = b"event: error\ndata:" + start.removeprefix(b"error:")
        chunks = chain([start], chunks)
        if start.startswith((b"{", b"[")):
            return False, self._whole(b"".join(chunks).decode(errors="replace"))
        is_labelled = _EVENT_STREAM in response.headers.get("content-type", "")
        if is_labelled or not start or start.startswith(_FIELDS):
            return True, self._events(chunks)
        raise Refusal(response.status_code, error_body(chunks))

    def _bounded(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        size = 0
        for chunk in chunks:
            size += len(chunk)
            if size > _REPLY_BYTES:
                raise InvalidResponse(f"the reply is over {_REPLY_BYTES >> 20} MiB long")
            yield chunk

    def _whole(self, text: str) -> Iterator[Json]:
        try:
            value, end = _DECODER.raw_decode(text)
        except (ValueError, RecursionError):
            raise self.broke_off() from None
        if text[end:].strip():  # Several JSON values mean that this is some other protocol.
            raise Refusal(200, text[:_ERROR_BYTES])
        events = value if type(value) is list else [value]
        yield from events

    def _events(self, chunks: Iterator[bytes]) -> Iterator[Json]:
        """Yield the parsed JSON of each server-sent event."""
        has_ended = False

        def closed() -> Iterator[bytes]:
            nonlocal has_ended
            yield from chunks
            has_ended = True
            yield b"\n\n"  # Some servers leave out the last blank line.

        # An event stream is UTF-8, whatever its header says.
        stream = httpx.Response(200, headers={"content-type": _EVENT_STREAM}, content=closed())
        for event in EventSource(stream).iter_sse():
            data = event.data.strip()
            if data == "[DONE]":
                return
            if not data or event.event in ("ping", "keepalive"):
                continue
            try:
                value = _DECODER.decode(data)
            except (ValueError, RecursionError) as error:
                if has_ended:
                    raise self.broke_off() from None
                if event.event != "error":
                    message = f"`{self._name}` sent an unreadable event: {error}"
                    raise InvalidResponse(message) from None
                value = data
            is_bare_error = event.event == "error" and not Refusal.within(value)
            yield {"error": value} if is_bare_error else value

    def _failed_connection(self, error: httpx.RequestError) -> Exception:
        """Return the error for a failed connection. Only a wrong set-up is not retried."""
        way = f" through {self.proxy}" if self.proxy else ""
        message = (
            f"the connection to `{self._name}` at {self._url.netloc.decode()}{way} failed: "
            + self._quote(str(error))
        )
        cause: BaseException | None = error
        while cause and not isinstance(cause, ssl.SSLError):
            cause = cause.__cause__ or cause.__context__
        if isinstance(cause, ssl.SSLCertVerificationError):
            return ProviderMisconfigured(f"{message} (to trust it, set SSL_CERT_FILE)")
        if type(cause) is ssl.SSLError and isinstance(error, httpx.ConnectError):
            return ProviderMisconfigured(f"{message} (check that the server speaks https)")
        if isinstance(error, httpx.ProxyError) and str(error).startswith(("401", "403", "407")):
            return ProviderMisconfigured(f"{message} ({server_table.PROXY})")
        return Retryable(Unreachable(message))


def _without_nulls(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    return {name: value for name, value in pairs if value is not None}


# Unlike the parser for our own files, this one accepts half of a surrogate pair.
_DECODER = json.JSONDecoder(object_pairs_hook=_without_nulls, strict=False)


@cache
def _empty_trust_store() -> ssl.SSLContext:
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def error_body(chunks: Iterator[bytes]) -> str:
    """Return the start of an error reply's body as text."""
    data = b""
    with suppress(httpx.RequestError):  # The status is still worth reporting.
        for chunk in chunks:
            data += chunk
            if len(data) > _ERROR_BYTES:
                break
    return data.decode("utf-8-sig", "replace")
