"""A conversation with a tool server through the official Python SDK's `Client`."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import httpx2
import mcp
from anyio.from_thread import start_blocking_portal
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import SessionNotFoundError
from mcp_types.version import LATEST_HANDSHAKE_VERSION

from ingot_ref.errors import ToolError
from ingot_ref.hosts.tools.config import McpServer
from ingot_ref.hosts.tools.servers import McpTools
from ingot_ref.io.jsonio import Json

_LAST_BYTES = 500


class SdkSession:
    """It stands in for both the reference's `McpSession` and its transport."""

    def __init__(self, tools: McpTools, server: McpServer) -> None:
        self._server, self._project = server, tools._project
        self._timeout = tools._config.timeout_seconds
        self._open = ExitStack()
        self._has_expired = False

    def open(self) -> None:
        self._log = self._open.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        self._portal = self._open.enter_context(start_blocking_portal())
        with self._failing_in("initialize"):
            client = mcp.Client(self._transport(), read_timeout_seconds=self._timeout)
            self._client = self._entered(client)
        if self._client.server_capabilities.tools is None:
            raise ToolError("it does not declare the `tools` capability")

    def tool_names(self) -> list[str]:
        with self._failing_in("tools/list"):
            pages = [self._portal.call(self._client.list_tools)]
            while (cursor := pages[-1].next_cursor) is not None:
                pages.append(self._portal.call(lambda: self._client.list_tools(cursor=cursor)))
        return [tool.name for page in pages for tool in page.tools]

    def call(self, name: str, arguments: dict[str, Json]) -> Json:
        if self._has_expired:
            self.close()
            self.open()
        with self._failing_in("tools/call"):
            result = self._portal.call(self._client.call_tool, name, arguments)
        return result.model_dump(mode="json", by_alias=True, exclude_unset=True)

    def close(self) -> None:
        self._has_expired = False
        with suppress(Exception):  # It raises a network error once more, which a call has had.
            self._open.close()

    def _entered(self, context: Any) -> Any:
        return self._open.enter_context(self._portal.wrap_async_context_manager(context))

    def _transport(self) -> Any:
        server = self._server
        given = {name: os.environ[name] for name in server.variables if name in os.environ}
        if server.url is None:
            program = mcp.StdioServerParameters(
                command=server.command,
                args=list(server.args or ()),
                env=given,
                cwd=self._project / (server.cwd or "."),
            )
            return mcp.stdio_client(program, errlog=self._log)
        if server.auth_env is None:
            return server.url
        if server.auth_env not in given:
            raise ToolError(f"{server.auth_env} is not set")
        http = httpx2.AsyncClient(headers={"authorization": f"Bearer {given[server.auth_env]}"})
        return streamable_http_client(server.url, http_client=self._entered(http))

    @contextmanager
    def _failing_in(self, method: str) -> Iterator[None]:
        """Add what the binding wants a failure to name, and the SDK's errors leave out."""
        try:
            yield
        except Exception as raised:
            error = raised
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            self._has_expired = isinstance(error, SessionNotFoundError)
            self._log.seek(0)
            facts = [
                f"`{method}` failed: {error}",
                f"code {getattr(error, 'code', None)}",
                f"command {self._server.command}",
                f"this client offers {LATEST_HANDSHAKE_VERSION}",
                self._log.read()[-_LAST_BYTES:].strip(),
            ]
            raise ToolError("; ".join(facts)) from None
