"""A server written with the official `mcp` package. With an argument, it serves HTTP."""

import socket
import sys

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel

server = MCPServer("official", log_level="ERROR")


class Tide(BaseModel):
    port: str
    metres: float


@server.tool()
def greet(name: str) -> str:
    return f"hello {name}"


@server.tool()
def add(a: int, b: int) -> int:
    return a + b


@server.tool()
def tide(port: str) -> Tide:
    return Tide(port=port, metres=3.5)


@server.tool()
def find(port: str) -> str | None:
    return port


@server.tool()
def fail() -> str:
    raise ToolError("the harbour is closed")


if len(sys.argv) == 1:
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
