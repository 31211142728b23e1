"""The tool host that serves a run's tools from MCP servers (MCP Binding 0.1 §5, §6, §8)."""

import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from ingot_ref.document.ir import AgentIr
from ingot_ref.document.types import Types
from ingot_ref.errors import HostError, ToolError, ToolServerUnusable, listing
from ingot_ref.hosts.redaction import Redactor
from ingot_ref.hosts.scripted import DenyAllTools, ScriptedApprovals
from ingot_ref.hosts.tools.config import McpConfig, McpServer
from ingot_ref.hosts.tools.grants import Grants
from ingot_ref.hosts.tools.messages import McpTransport
from ingot_ref.hosts.tools.results import read_content, value_of
from ingot_ref.hosts.tools.session import McpSession
from ingot_ref.interpreter.protocols import Approver, ToolHost, ToolInvocation
from ingot_ref.io.files import PathLike
from ingot_ref.io.jsonio import Json


class _Route(NamedTuple):
    server: McpServer
    session: McpSession
    name: str
    """The server's name for the tool."""


class McpTools:
    """Serves the tools of `agents` inside a `with` block, which starts and stops the servers.

    `project` is the manifest's folder. `beside` is another tool host, whose tools take precedence.
    `approvals` decides whether an agent under `network require approval` may use a remote server.
    By default it may not.
    """

    def __init__(
        self,
        config: McpConfig,
        agents: Iterable[AgentIr] | Mapping[str, AgentIr],
        *,
        project: PathLike = ".",
        beside: ToolHost | None = None,
        approvals: Approver | None = None,
        keys: Redactor | None = None,
        warn: Callable[[str], None] | None = None,
    ) -> None:
        self._config, self._project = config, Path(project)
        documents = agents.values() if isinstance(agents, Mapping) else agents
        self._agents = {ir.agent: ir for ir in documents}
        self._types = {name: Types(ir.types) for name, ir in self._agents.items()}
        self._beside = beside or DenyAllTools()
        self._grants = Grants(approvals or ScriptedApprovals())
        self._keys = keys or config.redactor()
        self._warn = warn or warnings.warn
        self._routes: dict[str, _Route] = {}
        self._one_call = threading.Lock()  # Runtime 0.6 §2.3.
        self._open = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as opened:
            opened.callback(self._routes.clear)
            wanted = self._wanted_servers()
            for server in wanted:
                if any(self._grants.allows(ir, server) for ir in self._possible_users(server)):
                    self._add_routes(server, *self._connect(server, opened))
            self._check_grants(wanted)
            self._open = opened.pop_all()
        return self

    def __exit__(self, *details: object) -> None:
        self._open.close()

    def provides(self, tool: str) -> bool:
        return tool in self._routes or self._beside.provides(tool)

    def call(self, invocation: ToolInvocation) -> Json:
        tool = invocation.tool
        if tool.name not in self._routes:
            return self._beside.call(invocation)
        server, session, name = self._routes[tool.name]
        if invocation.agent not in self._agents:
            raise ToolServerUnusable(f"the servers were not started for `{invocation.agent}`")
        self._grants.demand(self._agents[invocation.agent], server)
        subject = f"`{name}` on the MCP server `{server.name}`"
        declared, types = tool.signature.result, self._types[invocation.agent]
        with self._one_call, self._naming(subject):
            result = session.call(name, invocation.arguments)
            value = value_of(result, declared, types)
        if ignored := read_content(result)[1]:
            warning = f"{subject} also gave {listing(ignored)} content, which was left out"
            self._warn(self._keys.message(warning))
        if types.mismatch(value, declared):
            # Return the value anyway, so that it is recorded. The interpreter will reject it but
            # cannot name the server, so this warning does (§8).
            self._warn(f"{subject} gave a result that is not of type `{declared}`")
        return self._keys.result(value, f"the result of {subject}", self._warn)

    def _needs(self, ir: AgentIr) -> set[str]:
        return {tool.name for tool in ir.tools if not self._beside.provides(tool.name)}

    def _wanted_servers(self) -> list[McpServer]:
        """Return the servers that the agents may need.

        A server with aliases is needed only if an agent uses one of them. Any other server must be
        asked which tools it has.
        """
        wanted = []
        for server in self._config.server:
            users = [ir for ir in self._agents.values() if self._needs(ir) & server.tools.keys()]
            for ir in users:  # Check the policy before any server is started or contacted.
                self._grants.demand(ir, server)
            if users or not server.tools:  # [mcp.unused-server]
                wanted.append(server)
        return wanted

    def _possible_users(self, server: McpServer) -> list[AgentIr]:
        return [
            ir
            for ir in self._agents.values()
            if (self._needs(ir) & server.tools.keys() if server.tools else self._needs(ir))
        ]

    def _connect(self, server: McpServer, opened: ExitStack) -> tuple[McpSession, list[str]]:
        transport = self._transport(server)
        opened.callback(transport.close)
        session = McpSession(transport, self._config.timeout_seconds)
        with self._naming(f"the MCP server `{server.name}` cannot be used", ToolServerUnusable):
            session.open()
            published = session.tool_names()
            for alias, name in server.tools.items():
                if name not in published:
                    raise ToolError(
                        f"`{alias}` is an alias of `{name}`, which it does not publish; it "
                        f"publishes {listing(published)}"
                    )
        return session, published

    def _transport(self, server: McpServer) -> McpTransport:
        if server.url is None:
            from ingot_ref.hosts.tools.stdio import StdioTransport

            return StdioTransport(server, self._project, self._keys.message)
        from ingot_ref.hosts.tools.http import HttpTransport

        if not server.is_encrypted and not server.is_loopback:  # [mcp.deployment]
            self._warn(
                f"the MCP server `{server.name}` is reached over plain http, so anyone on the way "
                "can read its token, its arguments and its results"
            )
        return HttpTransport(server, self._config.timeout_seconds, self._keys.message)

    def _add_routes(self, server: McpServer, session: McpSession, published: list[str]) -> None:
        needed = {tool for ir in self._agents.values() for tool in self._needs(ir)}
        served = {name: name for name in published} | server.tools  # [mcp.routing]
        for tool in sorted(needed & served.keys()):
            if rival := self._routes.get(tool):
                raise ToolServerUnusable(
                    f"the MCP servers `{rival.server.name}` and `{server.name}` would both serve "
                    f"`{tool}`; remove one, or declare the tool under another name and alias it"
                )
            self._routes[tool] = _Route(server, session, served[tool])

    def _check_grants(self, wanted: list[McpServer]) -> None:
        """Raise an error if an agent needs a tool from a server that its policy does not allow."""
        for ir in self._agents.values():
            for tool in sorted(self._needs(ir)):
                route = self._routes.get(tool)
                for server in [route.server] if route else [s for s in wanted if not s.tools]:
                    self._grants.demand(ir, server)

    @contextmanager
    def _naming(self, subject: str, kind: type[HostError] | None = None) -> Iterator[None]:
        """Prefix any `HostError` with `subject`, and redact the keys in it."""
        try:
            yield
        except HostError as error:
            # The original error stays visible as the context.
            error.args = (self._keys.message(str(error)),)
            raise (kind or type(error))(f"{subject}: {error}") from None  # [mcp.server-named]
