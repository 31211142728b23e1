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


def serve(name, annotation, value):
    def give():
        return value

    give.__annotations__ = {} if annotation is ... else {"return": annotation}
    server.tool(name)(give)


WICK = Tide(port="Wick", metres=3.5)
serve("flag", bool, True)
serve("height", float, 3.5)
serve("nothing", None, None)
serve("as_string", str, WICK.model_dump_json())
serve("as_dict", dict[str, str | float], WICK.model_dump())
serve("some_tide", Tide | None, WICK)
serve("no_tide", Tide | None, None)
serve("numbers", list[int], [1, 2, 3])
serve("no_words", list[str], [])
serve("tides", list[Tide], [WICK, WICK])
serve("bare_nothing", ..., None)
serve("bare_dict", ..., WICK.model_dump())
serve("bare_numbers", ..., [1, 2, 3])
serve("bare_words", ..., ["ebb", "flood"])
serve("bare_word", ..., ["ebb"])
serve("bare_tides", ..., [WICK])


@server.tool()
def search(port: str = "anywhere", limit: int | None = 5, near: Tide | None = None) -> str:
    return f"{port} {limit} {near}"


@server.tool()
def fail() -> str:
    raise ToolError("the harbour is closed")


if len(sys.argv) == 1:
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
