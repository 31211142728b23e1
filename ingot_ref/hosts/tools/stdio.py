"""The stdio transport: a child process, with one message on each line (MCP Binding 0.1 §2, §4)."""

import codecs
import os
import queue
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ingot_ref.errors import ToolError
from ingot_ref.hosts.tools.config import McpServer
from ingot_ref.hosts.tools.messages import (
    MESSAGE_BYTES,
    TOO_LARGE,
    Outgoing,
    Receiver,
    in_background,
)
from ingot_ref.hosts.tools.process import ServerProcess
from ingot_ref.io import shell

_ESSENTIAL = (
    "APPDATA COMSPEC LOCALAPPDATA PATH PATHEXT SYSTEMDRIVE SYSTEMROOT TEMP TMP USERPROFILE WINDIR"
    if os.name == "nt"
    else "HOME LANG LC_ALL PATH TMPDIR TZ"
).split()
_LINES_KEPT, _LINE_BYTES, _LINE_SHOWN = 10, 2**16, 300


class StdioTransport:
    """Serves each pipe on its own thread, so that a full pipe cannot delay a timeout."""

    revision: str | None = None

    def __init__(self, server: McpServer, project: Path, hide: Callable[[str], str]) -> None:
        self._server, self._hide = server, hide
        self._folder = project / (server.cwd or ".")  # [mcp.cwd]
        self._process: ServerProcess | None = None
        self._to_write: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._last_lines: deque[bytes] = deque(maxlen=_LINES_KEPT)
        self._request: Outgoing | None = None
        self._ending: str | None = None

    def open(self, receive: Receiver) -> None:
        server = self._server
        names = [*_ESSENTIAL, *server.variables]
        # [mcp.pass-env]
        environment = {name: os.environ[name] for name in names if name in os.environ}
        try:
            command = [self._program(), *(server.args or ())]
            process = self._process = ServerProcess(command, self._folder, environment)
        except (OSError, ValueError) as error:
            why = error.strerror if isinstance(error, OSError) else error
            raise ToolError(f"its command `{server.command}` cannot be started: {why}") from None
        self._stderr_reader = in_background(lambda: self._read_stderr(process))
        in_background(lambda: self._read_stdout(process, receive))
        in_background(lambda: self._write(process))

    def _program(self) -> str:
        if not self._folder.is_dir():
            raise ValueError(f"its `cwd`, {self._folder}, is not a folder")
        command = self._server.command or ""
        if os.path.dirname(command):
            path = os.path.abspath(self._folder / command)
            return shell.find_program(path) or path
        if found := shell.find_program(command):  # Unlike Windows itself, this finds `npx.cmd`.
            return found
        raise ValueError("it is not on PATH")

    def send(self, message: Outgoing) -> None:
        self._to_write.put(message.data + b"\n")  # [mcp.framing]
        if message.request_id is None:
            message.settle(None)
        else:
            self._request = message
            self._fail_if_ended()

    def recent_output(self) -> str:
        written = self._hide(b"".join(self._last_lines.copy()).decode(errors="replace"))
        shown = " | ".join(line.strip()[:_LINE_SHOWN] for line in written.splitlines())
        return f"; it last wrote: {shown}" if shown else ""

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            self._to_write.put(b"")
            process.end()

    def _write(self, process: ServerProcess) -> None:
        assert process.child.stdin
        with suppress(OSError), process.child.stdin as pipe:  # The reader reports an exit.
            for line in iter(self._to_write.get, b""):
                pipe.write(line)
                pipe.flush()

    def _read_stderr(self, process: ServerProcess) -> None:
        assert process.child.stderr
        with process.child.stderr as pipe:
            while line := pipe.readline(_LINE_BYTES):
                self._keep(line)
                # Skip the rest of a long line, which may begin inside a key.
                while line and not line.endswith(b"\n"):
                    line = pipe.readline(_LINE_BYTES)

    def _read_stdout(self, process: ServerProcess, receive: Receiver) -> None:
        assert process.child.stdout
        with process.child.stdout as pipe:
            while 0 < len(line := pipe.readline(MESSAGE_BYTES + 1)) <= MESSAGE_BYTES:
                if not receive(line.removeprefix(codecs.BOM_UTF8)):  # [mcp.stray-output]
                    self._keep(line)  # A banner or a log line.
        if line:
            self._ending = TOO_LARGE
        else:
            code = process.exit_code(within=0.5)
            self._stderr_reader.join(0.3)
            self._ending = "it closed its output" if code is None else f"it exited with code {code}"
        self._fail_if_ended()

    def _keep(self, line: bytes) -> None:
        if not line.isspace():
            self._last_lines.append(line[:_LINE_BYTES].rstrip() + b"\n")

    def _fail_if_ended(self) -> None:
        if self._ending and (request := self._request):
            why = f"{self._ending} before it answered `{request.method}`{self.recent_output()}"
            request.settle(ToolError(why))
