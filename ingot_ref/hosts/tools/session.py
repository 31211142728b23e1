"""A session with one MCP server: the handshake, then one request at a time (Binding 0.1 §2, §3).

Error messages here call the server "it". `servers.py` puts the server's name in front.
"""

import itertools
import re

from ingot_ref.errors import FormatError, HostError, ToolError
from ingot_ref.hosts.tools.arguments import without_refused_nulls
from ingot_ref.hosts.tools.messages import McpTransport, Outgoing, SessionExpired
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

REVISIONS = ("2025-06-18", "2025-03-26", "2024-11-05")
"""The MCP revisions that this client supports, newest first."""

# The binding's version, because looking up our own is slow.
_CLIENT = {"name": "ingot-ref", "version": "0.2"}
_PARSE_ERROR, _INVALID_REQUEST, _METHOD_NOT_FOUND = -32700, -32600, -32601
_MOST_PAGES = 1000
_BROKEN_REPLY = re.compile(rb'\s*\{(?=.*"jsonrpc"\s*:)(?=.*"(result|error)"\s*:)', re.DOTALL)


class McpSession:
    """A JSON-RPC session with one server. Call `open` first."""

    def __init__(self, transport: McpTransport, timeout: float) -> None:
        self._transport, self._timeout = transport, timeout
        self._ids = itertools.count(1)
        self._awaited: Outgoing | None = None
        self._has_expired = False
        self._input_schemas: dict[str, Json] = {}

    def open(self) -> None:
        self._transport.open(self._receive)
        self._shake_hands()

    def _shake_hands(self) -> None:
        # [mcp.no-capabilities]
        offer = {"protocolVersion": REVISIONS[0], "capabilities": {}, "clientInfo": _CLIENT}
        answer = self._request("initialize", offer)  # [mcp.handshake]
        revision = answer.get("protocolVersion")
        if revision not in REVISIONS:  # [mcp.revision]
            raise ToolError(
                f"it speaks the MCP revision {jsonio.compact(revision).decode()}, and this client "
                f"speaks {', '.join(REVISIONS)}"
            )
        self._transport.revision = revision
        capabilities = answer.get("capabilities")
        # [mcp.capability]
        if type(capabilities) is not dict or capabilities.get("tools") in (None, False):
            raise ToolError("it does not declare the `tools` capability")
        self._exchange(Outgoing(method="notifications/initialized"))

    def tool_names(self) -> list[str]:
        """Return the names of the server's tools, reading every page of `tools/list`."""
        params: dict[str, Json] = {}
        for _ in range(_MOST_PAGES):
            known = len(self._input_schemas)
            # An empty cursor may lead to a page, though some servers mean that there is none.
            may_be_past_the_end = params.get("cursor") == ""
            try:
                cursor = self._read_page(params)
            except ToolError:
                if not may_be_past_the_end:
                    raise
                cursor = None
            if cursor is None or (may_be_past_the_end and len(self._input_schemas) == known):
                return list(self._input_schemas)
            params = {"cursor": cursor}  # [mcp.paging]
        raise ToolError(f"its reply to `tools/list` goes on past {_MOST_PAGES} pages")

    def _read_page(self, params: dict[str, Json]) -> Json:
        """Store the tools on one page of `tools/list`, and return the next page's cursor."""
        page = self._request("tools/list", params)
        tools = page.get("tools")
        if type(tools) is not list or not all(map(_has_name, tools)):
            raise ToolError("its reply to `tools/list` is not a list of named tools")
        self._input_schemas.update((tool["name"], tool.get("inputSchema")) for tool in tools)
        return page.get("nextCursor")

    def call(self, name: str, arguments: dict[str, Json]) -> dict[str, Json]:
        if self._has_expired:  # [mcp.expired-session]
            self._shake_hands()
            self._has_expired = False
        schema = self._input_schemas.get(name)
        params = {"name": name, "arguments": without_refused_nulls(arguments, schema, schema)}
        try:
            return self._request("tools/call", params)  # [mcp.calling]
        except SessionExpired:
            self._has_expired = True  # This call is not sent again, since it may have run.
            raise

    def _request(self, method: str, params: dict[str, Json]) -> dict[str, Json]:
        self._awaited = Outgoing(id=next(self._ids), method=method, params=params)
        match self._exchange(self._awaited):
            case {"error": {"code": code, "message": message}}:
                raise ToolError(f"it refused `{method}` with the JSON-RPC error {code}: {message}")
            case {"error": error} if error is not None:
                raise ToolError(f"it refused `{method}`: {jsonio.compact(error).decode()}")
            case {"result": dict(result)}:
                return result
        raise ToolError(f"its reply to `{method}` holds no result object")

    def _exchange(self, message: Outgoing) -> dict[str, Json] | None:
        """Send `message` and return its reply. Raise an error if it fails or times out."""
        self._transport.send(message)
        if not message.wait(self._timeout):  # [mcp.deadline]
            message.settle(
                ToolError(
                    f"it did not answer `{message.method}` within {self._timeout} s "
                    f"(`timeout-seconds` in `[mcp]`){self._transport.recent_output()}"
                )
            )
            if message.method == "tools/call":  # After a fallback, the session may be used again.
                params = {"requestId": message.request_id, "reason": "timed out"}
                self._transport.send(Outgoing(method="notifications/cancelled", params=params))
            message.wait(1)  # Another thread may have been settling it at that moment.
        if isinstance(message.outcome, HostError):
            raise message.outcome
        return message.outcome

    def _receive(self, data: bytes) -> bool:
        try:
            received = jsonio.parse(data)
        except FormatError as error:
            awaited = self._awaited
            if awaited is None or not _BROKEN_REPLY.match(data):
                return False
            awaited.settle(ToolError(f"it sent a message that is {error}"))
            return True
        # Revision 2025-03-26 allows batches.
        batch = received if type(received) is list else [received]
        return any([self._dispatch(message) for message in batch])  # noqa: C419

    def _dispatch(self, message: Json) -> bool:
        """Handle one received value, and return whether it was a JSON-RPC message."""
        if not _is_json_rpc(message):
            return False
        awaited = self._awaited
        match message:
            case {"method": "ping", "id": id_}:  # It needs no capability.
                self._transport.send(Outgoing(id=id_, result={}))
            case {"method": str(), "id": id_}:  # [mcp.server-requests]
                refusal = {"code": _METHOD_NOT_FOUND, "message": "this client takes no requests"}
                self._transport.send(Outgoing(id=id_, error=refusal))
            case {"method": str()}:  # [mcp.notifications]
                pass
            case {"id": id_} if id_ is not None:  # [mcp.own-ids]
                if awaited and jsonio.equal(id_, awaited.request_id):  # [mcp.reply-ids]
                    awaited.settle(message)
            case {"error": {"code": code}} if code in (_PARSE_ERROR, _INVALID_REQUEST):
                # The server could not read the request's id. But just after the handshake, it may
                # mean our notification.
                if awaited is None or awaited.method == "tools/list":
                    return False
                awaited.settle(message)
            case _:
                return False
        return True


def _is_json_rpc(message: Json) -> bool:
    """Return whether this is a JSON-RPC message, rather than a log line in JSON."""
    match message:
        case {"jsonrpc": "2.0"}:
            return True
        case {"id": _, "result": dict()} | {"id": _, "error": {"code": _}}:
            return len(message) == 2  # Some servers leave out the version.
    return False


def _has_name(tool: Json) -> bool:
    return type(tool) is dict and type(tool.get("name")) is str
