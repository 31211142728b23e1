"""Servers that others wrote: Ingot's, MCP's example in Node, and one on each official SDK."""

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
@pytest.mark.filterwarnings("ignore:.*`image` content")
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
    tools |= {"search": "string"}
    with real(transport, command, "http") as server, serving(server, tools=tools) as call:
        assert call(name="greet", arguments={"name": "Oban"}) == "hello Oban"
        assert call(name="add", arguments={"a": 3, "b": 4}) == 7
        assert call(name="tide", arguments={"port": "Wick"}) == {"port": "Wick", "metres": 3.5}
        assert call(name="find", arguments={"port": "Wick"}) == "Wick"
        nulls = dict.fromkeys(["port", "limit", "near"])
        assert call(name="search", arguments=nulls) == "anywhere None None"
        with pytest.raises(ToolError, match="the harbour is closed"):
            call(name="fail", arguments={})


WICK = {"port": "Wick", "metres": 3.5}


def check_results(server, expected):
    """Call each tool under its declared type, and compare the values."""
    tools = {name: declared for name, (declared, _) in expected.items()}
    with serving(server, tools=tools) as call:
        found = {name: (tools[name], call(name=name, arguments={})) for name in tools}
    assert found == expected


@pytest.mark.skipif(not importlib.util.find_spec("mcp"), reason="`mcp` is not installed")
def test_the_usual_return_types_of_the_python_sdk():
    expected = {
        "flag": ("bool", True),
        "height": ("float", 3.5),
        "nothing": ("text", ""),
        "as_string": ("Tide", WICK),
        "as_dict": ("Tide", WICK),
        "some_tide": ("Tide", WICK),
        "no_tide": ("Tide?", None),
        "numbers": ("int[]", [1, 2, 3]),
        "no_words": ("string[]", []),
        "tides": ("Tide[]", [WICK, WICK]),
        "bare_nothing": ("Tide?", None),
        "bare_dict": ("Tide", WICK),
        "bare_numbers": ("json", [1, 2, 3]),
        "bare_words": ("string[]", ["ebb", "flood"]),
        "bare_word": ("string[]", ["ebb"]),
        "bare_tides": ("Tide[]", [WICK]),
    }
    check_results(McpServer(name="py", command=sys.executable, args=(str(OFFICIAL),)), expected)


@needs("node")
@pytest.mark.skipif(not EVERYTHING.exists(), reason="run `npm install --prefix tests`")
def test_the_usual_results_and_optional_arguments_of_the_typescript_sdk():
    server = McpServer(name="ts", command="node", args=(str(OFFICIAL.with_suffix(".mjs")),))
    expected = {
        "greeting": ("string", "hello"),
        "number": ("int", 7),
        "nothing": ("text", ""),
        "no_tide": ("Tide?", None),
        "as_string": ("Tide", WICK),
        "structured": ("Tide", WICK),
        "under_result": ("int", 7),
        "list": ("Tide[]", [WICK, WICK]),
        "blocks": ("Tide[]", [WICK, WICK]),
    }
    check_results(server, expected)
    sent = {"since": None, "until": None, "kind": None, "edits": [{"at": 1, "note": None}]}
    with serving(server, tools={"echo": "json"}) as call:
        assert call(name="echo", arguments=sent) == {"until": None, "edits": [{"at": 1}]}
