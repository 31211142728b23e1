"""A project whose flow a test writes, compiled by `ingot` and recorded against loopback."""

import json
import signal
from pathlib import Path

import pytest
from ref.servers import openai

from ingot_ref.cli.commands import cli

CASSETTE = Path("tests/cassettes/a.json")
SOURCE = """language 0.4
package demo
type size { %(fields)s }
tool fs.read(path: string) -> string !filesystem_read
tool fs.write(body: text) -> string !filesystem_write
tool board.post(body: text) -> string !external_write
agent Helper(word: string) -> out<text> {
  model exact "openai/stub-1"
  flow {
    %(helper)s
    emit out = ask<text>("Help with ${word}")
  }
}
agent %(name)s(%(inputs)s) -> out<text> {
  model exact "openai/stub-1"
  tools { mcp fs.read  mcp fs.write  mcp board.post }
  memory { persistent { visits: int = 0 } }
  budget { %(budget)s }
  policy {
    filesystem_read %(reading)s
    filesystem_write allow
    external_write %(posting)s
    human allow
  }
  flow {
    %(flow)s
  }
}
"""
DEFAULTS = {
    "fields": "wide: int",
    "helper": "",
    "budget": "steps <= 50",
    "name": "Main",
    "inputs": "topic: string",
    "reading": "allow",
    "posting": "allow",
}
TOOLS = """

def tool(name):
    def call(**arguments):
        with open("calls.log", "a") as log:
            print(name, *arguments.values(), file=log)
        if "missing" in str(arguments):
            raise OSError("no such file")
        return f"{name} done"
    return call

TOOLS = {name: tool(name) for name in ("fs.read", "fs.write", "board.post")}
"""


class Demo:
    """Commands run in this process. Each gives its exit code and all that it printed."""

    cassette = CASSETTE
    transcript = CASSETTE.with_suffix(".transcript")

    def __init__(self, server, capfd):
        self.server, self._capfd = server, capfd
        Path("ingot.toml").write_text('[project]\nname = "demo"\n')
        Path("tools.py").write_text(TOOLS)

    def write(self, flow, **parts):
        parts = DEFAULTS | parts | {"flow": flow.replace("; ", "\n    ")}
        Path("main.ing").write_text(SOURCE % parts)

    def command(self, *words, answers=()):
        self.server.received.clear()
        self.server.script[:] = [openai(a) if isinstance(a, str) else a for a in answers]
        Path("calls.log").write_text("")
        with pytest.raises(SystemExit) as ended:
            cli.main([str(word) for word in words], "ingot-ref")
        return ended.value.code, "".join(self._capfd.readouterr())

    def record(self, flow, *answers, code=0, to=CASSETTE, **parts):
        self.write(flow, **parts)
        flags = "-i", "topic=tides", "--tools", "tools.py", "--yes", "--record", to
        result = self.command("run", *flags, answers=answers)
        assert result[0] == code, result[1]

    def live(self, *answers, flags=()):
        return self.command("mend", "--live", "--tools", "tools.py", *flags, answers=answers)

    @property
    def prompts(self):
        return [request.body["messages"][-1]["content"] for request in self.server.received]

    @property
    def tool_calls(self):
        return Path("calls.log").read_text().splitlines()

    @property
    def answers(self):
        return [row["value"] for row in json.loads(CASSETTE.read_text())["interactions"]]


@pytest.fixture
def demo(live, capfd, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # This process's signals are pytest's.
    return Demo(live, capfd)
