"""Servers that others wrote: Ingot's, MCP's example in Node, and one on the official package."""

import importlib.util
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from ref.agents import write
from ref.hosts.tools.helpers import serving
from support import ROOT, needs

from ingot_ref import McpServer
from ingot_ref.errors import ToolError

pytestmark = pytest.mark.slow

EVERYTHING = ROOT / "tests/node_modules/@modelcontextprotocol/server-everything/dist/index.js"
OFFICIAL = Path(__file__).with_name("official_server.py")
# Left to itself, it would listen on every interface.
ON_LOOPBACK = """
const server = require("net").Server.prototype, listen = server.listen;
server.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => console.log(this.address().port));
};
"""
each_transport = pytest.mark.parametrize("transport", ["stdio", "http"])


@contextmanager
def real(transport, command, for_http):
    if transport == "stdio":
        yield McpServer(name="real", command=command[0], args=tuple(command[1:]))
        return
    environment = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    with subprocess.Popen([*command, for_http], stdout=subprocess.PIPE, env=environment) as child:
        try:
            port = next(int(line) for line in child.stdout if line.strip().isdigit())
            yield McpServer(name="real", url=f"http://127.0.0.1:{port}/mcp")
        finally:
            child.kill()


@needs("ingot-mcp-fs")
def test_ingots_file_server():
    server = McpServer(name="fs", command="ingot-mcp-fs", args=("--root", ".", "--allow-write"))
    tools = {"fs.write_file": "file", "fs.read_file": "text", "fs.list_dir": "string[]"}
    with serving(server, tools=tools) as call:
        written = call(name="fs.write_file", arguments={"path": "a.txt", "content": "ç\r\n"})
        assert written["path"] == "a.txt"
        assert call(name="fs.read_file", arguments={"path": "a.txt"}) == "ç\r\n"
        assert call(name="fs.list_dir", arguments={"path": "."}) == ["a.txt"]
        with pytest.raises(ToolError, match=r"`fs`: it reported an error: .*b\.txt"):
            call(name="fs.read_file", arguments={"path": "b.txt"})


@needs("node")
@pytest.mark.skipif(not EVERYTHING.exists(), reason="run `npm install --prefix tests`")
@each_transport
def test_the_everything_server(transport):
    preload = write("loopback.cjs", ON_LOOPBACK).absolute()
    command = ["node", "--require", str(preload), str(EVERYTHING)]
    tools = {"echo": "string", "get-structured-content": "json", "get-tiny-image": "text"}
    with real(transport, command, "streamableHttp") as server, serving(server, tools=tools) as call:
        assert call(name="echo", arguments={"message": "ç\u2028"}) == "Echo: ç\u2028"
        assert "humidity" in call(name="get-structured-content", arguments={"location": "Chicago"})
        assert "image" in call(name="get-tiny-image", arguments={})
        with pytest.raises(ToolError, match="message"):
            call(name="echo", arguments={})


@pytest.mark.skipif(not importlib.util.find_spec("mcp"), reason="`mcp` is not installed")
@each_transport
def test_a_server_on_the_official_package(transport):
    command = [sys.executable, str(OFFICIAL)]
    tools = {"greet": "string", "add": "int", "tide": "json", "find": "string?", "fail": "text"}
    with real(transport, command, "http") as server, serving(server, tools=tools) as call:
        assert call(name="greet", arguments={"name": "Oban"}) == "hello Oban"
        assert call(name="add", arguments={"a": 3, "b": 4}) == 7
        assert call(name="tide", arguments={"port": "Wick"}) == {"port": "Wick", "metres": 3.5}
        assert call(name="find", arguments={"port": "Wick"}) == "Wick"
        with pytest.raises(ToolError, match="the harbour is closed"):
            call(name="fail", arguments={})
