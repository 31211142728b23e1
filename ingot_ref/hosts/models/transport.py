"""Streaming one request, under the same rule for every vendor (Runtime 0.3 §1.1).

The timeout covers a whole attempt, and an attempt that runs out of time is the last. Any other
fault that may pass is tried again, unless text has been shown.
"""

import re
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from functools import cached_property
from typing import TypeVar

import httpx
import tenacity
from httpx_sse import EventSource

from ingot_ref.errors import (
    Abandoned,
    FormatError,
    HostError,
    ProviderMisconfigured,
    RateLimited,
    RequestRejected,
    Unreachable,
)
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

T = TypeVar("T")

ATTEMPTS = 4
FIRST_WAIT = 0.5
"""Seconds. It doubles with each attempt."""
LONGEST_WAIT = 120
"""A service that asks for a longer wait is not tried again."""

_ERROR_BYTES = 2**16
_STATUS_OF_ERROR_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
}


class Passing(Exception):
    """A fault that another attempt may not meet, and how long the service asked us to wait."""

    def __init__(self, error: HostError, wait: float = 0) -> None:
        self.error, self.wait = error, wait


def with_retries(attempt: Callable[[], T], has_shown_text: Callable[[], bool], line: "Line") -> T:
    def may_retry(fault: BaseException) -> bool:
        return isinstance(fault, Passing) and fault.wait <= LONGEST_WAIT and not has_shown_text()

    def wait(state: tenacity.RetryCallState) -> float:
        fault = state.outcome and state.outcome.exception()
        asked = fault.wait if isinstance(fault, Passing) else 0
        return max(asked, tenacity.wait_exponential(FIRST_WAIT)(state))

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(may_retry),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=wait,
        sleep=line.wait,
        reraise=True,
    )
    try:
        return retrying(attempt)
    except Passing as fault:
        raise fault.error from None


class Line:
    """The connections of one call, which another thread may close."""

    def __init__(self) -> None:
        self.abandoned, self.expired = threading.Event(), threading.Event()
        self._sockets: list[socket.socket] = []

    def trace(self, step: str, details: dict[str, Json]) -> None:
        if step.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._sockets.append(details["return_value"].get_extra_info("socket"))
        if self.abandoned.is_set() or self.expired.is_set():
            self._close()

    def abandon(self) -> None:
        self.abandoned.set()
        self._close()

    def expire(self) -> None:
        self.expired.set()
        self._close()

    def wait(self, seconds: float) -> None:
        if self.abandoned.wait(seconds):
            raise Abandoned("the model call was abandoned")

    def _close(self) -> None:
        for connection in self._sockets:
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)  # Beneath any TLS.


class Transport:
    """The connection to one provider. `hide` takes keys out of whatever the service says."""

    def __init__(self, name: str, timeout: float | None, hide: Callable[[str], str]) -> None:
        self._name, self._timeout, self._hide = name, timeout, hide

    @cached_property
    def _client(self) -> httpx.Client:
        # No connection outlives its request, so there is nothing for a caller to close.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        try:
            return httpx.Client(timeout=self._timeout, limits=limits)
        except (OSError, ImportError, ValueError, httpx.InvalidURL) as error:
            raise ProviderMisconfigured(
                f"no HTTP client could be made ({type(error).__name__}); check the environment's "
                "proxy variables and SSL_CERT_FILE"
            ) from None

    def stream(
        self,
        url: str,
        headers: dict[str, str],
        body: Json,
        receive: Callable[[str], bool],
        line: Line,
    ) -> None:
        """Make one attempt, giving `receive` each event's data until it returns false."""
        headers = {**headers, "accept": "text/event-stream"}
        try:
            with (
                self._deadline(line) as hooks,
                self._client.stream(
                    "POST", url, headers=headers, json=body, extensions=hooks
                ) as response,
            ):
                kind = response.headers.get("content-type", "")
                if not response.is_success or "text/event-stream" not in kind:
                    retry_after = response.headers.get("retry-after", "")
                    raise self._refusal(response.status_code, _start_of(response), retry_after)
                for event in EventSource(response).iter_sse():
                    if event.data and not receive(event.data):
                        return
        except httpx.TimeoutException:
            raise Unreachable(
                f"`{self._name}` did not finish within {self._timeout} s; raise its "
                "`timeout-seconds` in ingot.toml, or INGOT_MODEL_TIMEOUT_SECONDS"
            ) from None
        except httpx.RequestError as error:
            host = error.request.url.netloc.decode()
            message = f"the connection to `{self._name}` at {host} failed: {self._hide(str(error))}"
            raise Passing(Unreachable(message)) from None

    @contextmanager
    def _deadline(self, line: Line) -> Iterator[dict[str, Json]]:
        """httpx times each read alone, so a trickle would never time out."""
        timer = threading.Timer(self._timeout or 0, line.expire)
        timer.daemon = True
        if self._timeout:
            timer.start()
        try:
            yield {"trace": line.trace}
        except httpx.RequestError:
            if not (line.expired.is_set() or line.abandoned.is_set()):
                raise
        finally:
            timer.cancel()
        line.wait(0)
        if line.expired.is_set():
            raise httpx.ReadTimeout("past the deadline")

    def error_event(self, error: Json, data: str) -> Exception:
        """The fault that a stream reports after its status line has said that all is well."""
        details = error if type(error) is dict else {}
        code = details.get("code")
        status = _STATUS_OF_ERROR_TYPE.get(str(details.get("type")), 500)
        return self._refusal(code if type(code) is int and code >= 400 else status, data)

    def _refusal(self, status: int, body: str, retry_after: str = "") -> Exception:
        said = " ".join(self._hide(_message_in(body)).split())
        message = f"`{self._name}` answered {status}" + (f": {said[:500]}" if said else "")
        # Gemini reports a bad key as 400, and OpenAI an empty account as 429.
        if status in (401, 403) or "API_KEY_INVALID" in body:
            return ProviderMisconfigured(f"{message} (check its API key)")
        if status == 402 or '"insufficient_quota"' in body:
            return ProviderMisconfigured(f"{message} (check the account's billing)")
        if status == 404 or '"model_not_found"' in body:
            return ProviderMisconfigured(f"{message} (check the model's name, and the base URL)")
        if status < 400 or status == 405:
            return ProviderMisconfigured(f"{message} (that is no event stream; check the base URL)")
        if status not in (408, 429) and status < 500:
            return RequestRejected(message)
        wait = _wait_asked(retry_after, body)
        if wait > LONGEST_WAIT:
            message += f" (it asks for a wait of {wait:.0f} s)"
        return Passing((RateLimited if status == 429 else RequestRejected)(message), wait)


def _start_of(response: httpx.Response) -> str:
    text = ""
    with suppress(httpx.RequestError):  # The status is the news.
        for piece in response.iter_text():
            text += piece
            if len(text) > _ERROR_BYTES:
                break
    return text


def _message_in(body: str) -> str:
    try:
        parsed = jsonio.parse(body.encode())
    except FormatError:
        return body
    match parsed:
        case {"error": {"message": str(message)}} | {"error": str(message)}:
            return message
    return jsonio.compact(parsed).decode()  # Without escapes, behind which a key could hide.


def _wait_asked(retry_after: str, body: str) -> float:
    """Seconds, from `Retry-After` in either form, or from the `RetryInfo` that Gemini sends."""
    seconds = r"([0-9]{1,12}(?:\.[0-9]+)?)"
    delay = rf'"retryDelay":\s*"{seconds}s"'
    if match := re.fullmatch(seconds, retry_after) or re.search(delay, body):
        return float(match[1])
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(retry_after):
            return mktime_tz(date) - time.time()
    return 0
