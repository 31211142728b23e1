"""The interface between an MCP session and its transport (Binding 0.2 §2)."""

import threading
import time
from collections.abc import Callable
from typing import Protocol, TypeAlias

from ingot_ref.errors import HostError, ToolError, ToolServerUnusable
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

MESSAGE_BYTES = 64 * 2**20
TOO_LARGE = f"it sent a message larger than the limit of {MESSAGE_BYTES >> 20} MiB"

Receiver: TypeAlias = Callable[[bytes], bool]
"""Handles bytes from a server, on any thread, and returns whether they were JSON-RPC."""


class SessionExpired(ToolError):
    """The server has forgotten the session, so the next request needs a new handshake."""


class Outgoing:
    """A message to a server, and its outcome: a reply, an error, or `None` if it needs no reply."""

    def __init__(self, **fields: Json) -> None:
        self.data = jsonio.compact({"jsonrpc": "2.0", **fields})
        self.method: str | None = fields.get("method")
        self.request_id: int | None = fields.get("id") if self.method else None
        self.outcome: dict[str, Json] | HostError | None = None
        self._first = threading.Lock()
        self._settled = threading.Event()

    @property
    def is_settled(self) -> bool:
        return self._settled.is_set()

    def settle(self, outcome: dict[str, Json] | HostError | None) -> None:
        """Set the outcome and wake any waiting thread. Only the first call has an effect."""
        if self._first.acquire(blocking=False):
            self.outcome = outcome
            self._settled.set()

    def wait(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if self._settled.wait(min(left, 0.2)):  # On Windows, Ctrl-C does not end a wait.
                return True
        return self.is_settled


class McpTransport(Protocol):
    """Carries JSON-RPC messages between a session and its server."""

    revision: str | None
    """The MCP revision that the handshake agreed on."""

    def open(self, receive: Receiver) -> None: ...

    def send(self, message: Outgoing) -> None:
        """Send `message` once, without blocking. Settle it if that fails, or it needs no reply."""

    def recent_output(self) -> str:
        """Return the server's recent log output, worded to be appended to an error message."""

    def close(self) -> None: ...


def in_background(work: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    try:
        thread.start()
    except RuntimeError:
        raise ToolServerUnusable(
            "this process cannot start another thread; lower `max-concurrency` in ingot.toml, or "
            "raise the system's limit on memory or processes"
        ) from None
    return thread
