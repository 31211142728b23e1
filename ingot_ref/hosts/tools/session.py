"""One conversation with one server: the handshake, then a request at a time (Binding 0.1 §2, §3).

A failure here says what "it", the server, did. `servers.py` adds the names.
"""

import itertools

from ingot_ref.errors import FormatError, HostError, ToolError
from ingot_ref.hosts.tools.messages import McpTransport, Outgoing
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

REVISIONS = ("2025-06-18", "2025-03-26", "2024-11-05")
"""Newest first."""

_CLIENT = {"name": "ingot-ref", "version": "0.2"}  # The binding's version; ours is slow to find.
_METHOD_NOT_FOUND = -32601
_MOST_PAGES = 1000


class McpSession:
    def __init__(self, transport: McpTransport, timeout: float) -> None:
        self._transport, self._timeout = transport, timeout
        self._ids = itertools.count(1)
        self._awaited: Outgoing | None = None

    def open(self) -> None:
        self._transport.open(self._receive)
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
        names: list[str] = []
        params: dict[str, Json] = {}
        for _ in range(_MOST_PAGES):
            page = self._request("tools/list", params)
            tools = page.get("tools")
            if type(tools) is not list or not all(map(_has_name, tools)):
                raise ToolError("its reply to `tools/list` is not a list of named tools")
            names += [tool["name"] for tool in tools]
            if not page.get("nextCursor"):
                return names
            params = {"cursor": page["nextCursor"]}
        raise ToolError(f"its reply to `tools/list` goes on past {_MOST_PAGES} pages")

    def call(self, name: str, arguments: dict[str, Json]) -> dict[str, Json]:
        return self._request("tools/call", {"name": name, "arguments": arguments})  # [mcp.calling]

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
        self._transport.send(message)
        if not message.wait(self._timeout):  # [mcp.deadline]
            message.settle(
                ToolError(
                    f"it did not answer `{message.method}` within {self._timeout} s "
                    f"(`timeout-seconds` in `[mcp]`){self._transport.recent_output()}"
                )
            )
            if message.method == "tools/call":  # A fallback may keep the session in use.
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
            is_message = data.lstrip().startswith(b"{") and b'"jsonrpc"' in data
            if is_message and self._awaited:
                self._awaited.settle(ToolError(f"it sent a message that is {error}"))
            return is_message
        batch = received if type(received) is list else [received]  # Revision 2025-03-26 has them.
        return any([self._dispatch(message) for message in batch])  # noqa: C419

    def _dispatch(self, message: Json) -> bool:
        match message:
            case {"method": "ping", "id": id_}:  # It needs no capability.
                self._transport.send(Outgoing(id=id_, result={}))
            case {"method": str(), "id": id_}:  # [mcp.server-requests]
                refusal = {"code": _METHOD_NOT_FOUND, "message": "this client takes no requests"}
                self._transport.send(Outgoing(id=id_, error=refusal))
            case {"method": str()}:  # [mcp.notifications]
                pass
            case {"id": id_} if id_ is not None:
                awaited = self._awaited
                if awaited and jsonio.equal(id_, awaited.request_id):  # [mcp.reply-ids]
                    awaited.settle(message)
            case _:
                return False
        return True


def _has_name(tool: Json) -> bool:
    return type(tool) is dict and type(tool.get("name")) is str
