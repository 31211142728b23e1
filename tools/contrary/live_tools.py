"""An MCP client and a cassette layout that take the other side of each choice that is left open.

It shares no code with the reference's client. Each agent connects at its first call, to the last
server first. Ids are strings, the revision is an older one, `ping` is refused, text blocks are
joined by newlines, and a fallback absorbs only a tool that ran and failed.
"""

import json
import os
import queue
import subprocess
import sys
import threading
import time
import tomllib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

import msgspec

from contrary.side import Object, Side, wrapping
from ingot_ref import AgentIr, Cassette
from ingot_ref.document.types import Types
from ingot_ref.errors import HostError, ToolError, ToolServerUnusable
from ingot_ref.interpreter.protocols import ToolInvocation
from ingot_ref.io.jsonio import Json
from ingot_ref.project import live_run
from ingot_ref.project.storage.cassette_file import CassetteFile

_REVISION = "2025-03-26"
_PLATFORM = ("PATH", "USER", "SHELL", "TERM", "SYSTEMROOT")
_KEYS = {"command": ("args", "cwd", "pass-env", "image"), "url": ("auth-env",)}


def _start(work: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


class _Client:
    """Either transport puts each message into `inbox`, and a string if it has failed."""

    def __init__(self, server: Object, timeout: float) -> None:
        self.server, self.timeout = server, timeout
        self.inbox: queue.SimpleQueue[Object | str] = queue.SimpleQueue()

    def send(self, message: Object) -> None:
        raise NotImplementedError

    def request(self, method: str, params: Object) -> Object:
        id_, deadline = str(uuid4()), time.monotonic() + self.timeout
        self.send({"params": params, "method": method, "id": id_, "jsonrpc": "2.0"})
        while True:
            try:
                message = self.inbox.get(timeout=max(deadline - time.monotonic(), 0))
            except queue.Empty:
                raise ToolServerUnusable(f"{method} took too long") from None
            if isinstance(message, str):
                raise ToolServerUnusable(message)
            if "method" in message and "id" in message:
                refusal = {"code": -32000, "message": "no"}
                self.send({"jsonrpc": "2.0", "id": message["id"], "error": refusal})
            elif message.get("id") == id_ and "error" in message:
                raise ToolServerUnusable(f"error {message['error']['code']}")
            elif message.get("id") == id_:
                return dict(message["result"])

    def tools(self) -> list[str]:
        with suppress(ToolServerUnusable):
            self.request("server/discover", {})
        client = {"name": "contrary", "version": "0"}
        offer = {"protocolVersion": _REVISION, "capabilities": {"roots": {}}, "clientInfo": client}
        greeting = self.request("initialize", offer)
        if greeting["protocolVersion"] != _REVISION or "tools" not in greeting["capabilities"]:
            raise ToolServerUnusable(f"wanted tools in {_REVISION}, got {greeting}")
        self.send({"jsonrpc": "2.0", "method": "notifications/initialized", "params": {}})
        self.request("ping", {})
        return [tool["name"] for tool in self.request("tools/list", {})["tools"]]


class _ProcessClient(_Client):
    def __init__(self, server: Object, timeout: float) -> None:
        super().__init__(server, timeout)
        names = [*_PLATFORM, *server.get("pass-env", ())]
        self._child = subprocess.Popen(
            [server["command"], *server.get("args", ())],
            env={name: os.environ[name] for name in names if name in os.environ},
            cwd=server["cwd"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self._reader = _start(self._read)

    def _read(self) -> None:
        last: deque[bytes] = deque(maxlen=1)
        logging = _start(lambda: last.extend(self._child.stderr or ()))
        for line in self._child.stdout or ():
            self.inbox.put(json.loads(line))
        logging.join()
        self.inbox.put(f"gone: {list(last)}")

    def send(self, message: Object) -> None:
        assert self._child.stdin
        with suppress(OSError):
            self._child.stdin.write(json.dumps(message).encode() + b"\n")
            self._child.stdin.flush()

    def close(self) -> None:
        assert self._child.stdin
        self._child.stdin.close()
        self._reader.join(5)
        with self._child:
            self._child.kill()


class _HttpClient(_Client):
    def __init__(self, server: Object, timeout: float) -> None:
        super().__init__(server, timeout)
        self._headers = {"Accept": "text/event-stream,application/json"}
        if "auth-env" in server:
            self._headers["Authorization"] = f"Bearer {os.environ[server['auth-env']]}"

    @contextmanager
    def _http(self, method: str, body: str | None = None) -> Iterator[HTTPResponse]:
        url = urlsplit(self.server["url"])
        with closing(HTTPConnection(url.netloc)) as connection:
            headers = self._headers | {"Content-Type": "application/json"}
            connection.request(method, url.path, body, headers)
            yield connection.getresponse()

    def send(self, message: Object) -> None:
        posting = _start(lambda: self._post(message))
        if message.get("method") == "notifications/initialized":
            posting.join()
            with self._http("GET"):  # The stream that a server need not have.
                pass

    def _post(self, message: Object) -> None:
        try:
            with self._http("POST", json.dumps(message)) as reply:
                if session := reply.getheader("mcp-session-id"):
                    self._headers["MCP-Session-ID"] = session
                if reply.status >= 300:
                    return self.inbox.put(f"status {reply.status}")
                is_stream = "event-stream" in reply.getheader("content-type", "")
                has_answer = reply.status == 202
                for data in filter(None, _events(reply) if is_stream else [reply.read()]):
                    self.inbox.put(received := json.loads(data))
                    has_answer |= received.get("id") == message.get("id")
                return None if has_answer else self.inbox.put("no answer")
        except (OSError, HTTPException):
            return self.inbox.put("no connection")

    def close(self) -> None:
        if "MCP-Session-ID" in self._headers:
            with suppress(OSError, HTTPException), self._http("DELETE"):
                pass


def _events(lines: Iterable[bytes]) -> Iterator[bytes]:
    data = []
    for line in lines:
        if line.startswith(b"data:"):
            data.append(line[5:])
        elif not line.strip():
            yield b"".join(data)
            data = []


def _value(result: Object, type_: str) -> Json:
    kinds = [block["type"] for block in result["content"]]
    text = "\n".join(block["text"] for block in result["content"] if block["type"] == "text")
    structured = result.get("structuredContent")
    if result.get("isError"):
        raise ToolError(text)
    if kinds and "text" not in kinds and structured is None:
        raise ToolError(f"only {kinds}")
    if type_ in ("text", "markdown", "string", "bytes"):
        return text
    try:
        if structured is None:
            return json.loads(text)
        is_wrapped = type_ in ("int", "float", "bool") or type_.endswith("[]")
        return structured["value"] if is_wrapped else structured
    except (ValueError, KeyError):
        raise ToolError(f"no {type_}") from None


@contextmanager
def _about(server: Object, tool: str = "") -> Iterator[None]:
    try:
        yield
    except (HostError, OSError) as error:
        names = [server.get("auth-env", ""), *server.get("pass-env", ())]
        said = f"[{server['name']}] {tool} {error}"
        for secret in filter(None, map(os.environ.get, names)):
            said = said.replace(secret, "***")
        kind = ToolError if type(error) is ToolError else ToolServerUnusable
        raise kind(said) from None


class _LazyHost:
    def __init__(self, agents: Mapping[str, AgentIr], config: Object, stack: ExitStack) -> None:
        self._agents, self._config, self._stack = agents, config, stack
        self._routes: dict[str, dict[str, tuple[_Client, str]]] = {}

    def provides(self, tool: str) -> bool:
        return True  # The call finds out.

    def call(self, invocation: ToolInvocation) -> Json:
        ir, tool = self._agents[invocation.agent], invocation.tool
        if ir.agent not in self._routes:
            self._routes[ir.agent] = self._connect(ir)
        if tool.name not in self._routes[ir.agent]:
            raise ToolServerUnusable(f"nobody has {tool.name}")
        client, name = self._routes[ir.agent][tool.name]
        arguments = dict(reversed(invocation.arguments.items()))
        params = {"name": name} | ({"arguments": arguments} if arguments else {})
        with _about(client.server, name):
            value = _value(client.request("tools/call", params), tool.signature.result)
        if Types(ir.types).mismatch(value, tool.signature.result):
            print(f"[{client.server['name']}] gave the wrong type", file=sys.stderr, flush=True)
        return value

    def _connect(self, ir: AgentIr) -> dict[str, tuple[_Client, str]]:
        routes: dict[str, tuple[_Client, str]] = {}
        for server in reversed(self._config.get("server", [])):
            aliases = server.get("tools", {})
            if aliases and not any(tool.name in aliases for tool in ir.tools):
                continue
            with _about(server):
                client = self._client(ir, server)
                published = client.tools()
                if not {*aliases.values()} <= {*published}:
                    raise ToolServerUnusable(f"only has {published}")
                for tool, name in ({name: name for name in published} | aliases).items():
                    if tool in routes:
                        raise ToolServerUnusable(f"clashes with {routes[tool][0].server['name']}")
                    routes[tool] = client, name
        return routes

    def _client(self, ir: AgentIr, server: Object) -> _Client:
        timeout, rule = self._config.get("timeout-seconds", 30), ir.rule_for("network")
        if "url" not in server:
            return self._stack.enter_context(closing(_ProcessClient(server, timeout)))
        host = urlsplit(server["url"]).hostname
        if not rule or rule.decision == "deny" or host not in (rule.values or [host]):
            closed = f"{server['url']} is closed to {ir.agent}, which has {rule}"
            raise ToolServerUnusable(f"{closed}; widen `network`, or use a `command`")
        return self._stack.enter_context(closing(_HttpClient(server, timeout)))


@contextmanager
def _open_tools(
    _: Any, ir: AgentIr, agents: Mapping[str, AgentIr], *, manifest: Path, **others: Any
) -> Iterator[_LazyHost]:
    config = tomllib.loads(manifest.read_text(encoding="utf-8")).get("mcp", {})
    for server in config.get("server", ()):
        way = "url" if "url" in server else "command"
        if way not in server or server.keys() - {"name", "tools", way, *_KEYS[way]}:
            raise ToolServerUnusable(f"[{server['name']}] has the wrong keys")
        server["cwd"] = manifest.parent / server.get("cwd", "")
    with ExitStack() as stack:
        yield _LazyHost(agents, config, stack)


def _keep(_: Any, file: CassetteFile, cassette: Cassette, ending: str) -> bool:
    """On one line, in the oldest version that will do, and with an empty list spelt out."""
    content = {"toolCalls": []} | msgspec.to_builtins(cassette)
    content["cassetteVersion"] = "0.3" if cassette.consultations else "0.2"
    for row in content["toolCalls"]:
        is_ill_typed = row["resultType"] == "int" and type(row.get("value")) is not int
        if "error" in row or is_ill_typed:
            row.pop("value", None)
            row["error"] = "failed"
    if ending != "failed":
        file.path.write_text(json.dumps(content, sort_keys=True))
    return True


SIDES = {
    "other-tool-host": Side(wrapping(live_run, "open_tools", _open_tools)),
    "other-cassette": Side(wrapping(CassetteFile, "keep", _keep)),
}
