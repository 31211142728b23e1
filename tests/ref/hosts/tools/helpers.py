"""Agents that call tools, and scripted servers for them on either transport."""

import json
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
from ref.agents import agent, literal
from ref.hosts.tools import scripted_server

from ingot_ref import McpConfig, McpServer, McpTools, ToolInvocation
from ingot_ref.hosts.tools.messages import Outgoing

TOKEN = "made-up-token/0123456789"
TIDE = [{"name": "port", "type": "string"}, {"name": "metres", "type": "float"}]
ANYWHERE = {"network": {"decision": "allow"}}


def tool(name="t", result="text"):
    signature = {"params": [], "result": result}
    return {
        "ref": f"mcp:{name}",
        "name": name,
        "transport": "mcp",
        "effects": [],
        "signature": signature,
    }


def call_node(*steps, name="t", **fields):
    args = [{"name": "steps", "value": literal(steps)}]
    return {"kind": "tool.call", "tool": f"mcp:{name}", "binding": "answer", "args": args, **fields}


def text(*pieces, **fields):
    return {"result": {"content": [{"type": "text", "text": p} for p in pieces], **fields}}


def local(name="s", aliases=None, settings=None, **fields):
    log = str(Path(f"{name}.log").absolute())
    args = ("-S", scripted_server.__file__, log, json.dumps(settings or {}))
    return McpServer(name=name, command=sys.executable, args=args, tools=aliases or {}, **fields)


def log_of(name="s"):
    lines = Path(f"{name}.log").read_text(encoding="utf-8").split("\n")
    return [json.loads(line) for line in lines[:-1]]


def eventually(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def serving(*servers, tools=None, policy=ANYWHERE, **options):
    """Gives `call(*steps)`, or `call(name=..., arguments=...)` for a real server."""
    declared = [tool(*pair) for pair in (tools or {"t": "text"}).items()]
    ir = agent(tools=declared, policy=policy, types={"Tide": {"fields": TIDE}})
    with McpTools(McpConfig(server=servers), [ir], **options) as host:

        def call(*steps, name="t", arguments=None):
            [declared] = [each for each in ir.tools if each.name == name]
            arguments = {"steps": list(steps)} if arguments is None else arguments
            return host.call(ToolInvocation("n0", ir.agent, declared, arguments))

        yield call


class RemoteServer(ThreadingHTTPServer):
    """Follows the same steps. `["http", status, headers, body]` is a whole response."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        self.settings, self.received = {}, []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def config(self, name="r", **fields):
        return McpServer(name=name, url=self.url, **fields)

    @property
    def methods(self):
        return [message.get("method") for _, message in self.received]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *details):
        pass

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self._answer(message, otherwise=202)

    def do_DELETE(self):
        self._answer({"method": self.command}, otherwise=405)

    do_GET = do_DELETE

    def _answer(self, message, otherwise):
        self.server.received.append((self.headers, message))
        with suppress(OSError):
            match scripted_server.steps_for(message, self.server.settings):
                case []:
                    self._start(otherwise, {})
                case [["drop"]]:
                    pass
                case [["http", status, headers, body]]:
                    self._start(status, headers)
                    self.wfile.write(body.replace("ID", str(message.get("id"))).encode())
                case [dict(step)]:
                    self._start(200, {"content-type": "application/json"})
                    self.wfile.write(scripted_server.encoded(step, message).encode())
                case steps:
                    self._start(200, {"content-type": "text/event-stream"})
                    for step in steps:
                        if type(step) is list:
                            time.sleep(step[1])
                        else:
                            data = scripted_server.encoded(step, message)
                            self.wfile.write(f"data: {data}\n\n".encode())

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in {"mcp-session-id": f"id-{len(self.server.received)}", **headers}.items():
            self.send_header(name, value)
        self.end_headers()


def shorten_deadlines(monkeypatch):
    """From now on only, since a handshake on a busy machine may take any time."""
    wait = Outgoing.wait
    monkeypatch.setattr(Outgoing, "wait", lambda message, seconds: wait(message, 0.2))
