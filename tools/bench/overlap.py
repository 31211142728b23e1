"""A live fan-out against a slow loopback server, beside `ingot run` at the same ceiling."""

import json
import subprocess
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from bench.timing import INGOT_REF, Command, Row, race

CALLS = 32
SECONDS_EACH = 0.6

_SOURCE = """language 0.4
agent Wide(items: string[]) -> out<text> {
  model exact "slow/m"
  budget { steps <= 100  tokens <= 100000 }
  flow {
    rows = parallel map items as item {
      ask<text>("Write on ${item}.")
    }
    emit out = "${rows}"
  }
}
"""
_MANIFEST = """[project]
name = "wide"
version = "0.1.0"

[[model.provider]]
name = "slow"
kind = "openai"
base-url = "http://127.0.0.1:{port}/v1/chat/completions"
"""
_CHUNKS = [
    {"model": "m", "choices": [{"delta": {"content": "Words."}, "finish_reason": "stop"}]},
    {"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}},
]
_STREAM = "".join(f"data: {data}\n\n" for data in [*map(json.dumps, _CHUNKS), "[DONE]"]).encode()


class _SlowModel(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        time.sleep(SECONDS_EACH)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(_STREAM)

    def log_message(self, format: str, *arguments: object) -> None:
        pass


def rows(scratch: Path) -> Iterator[Row]:
    project = scratch / "overlap"
    project.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), _SlowModel) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        (project / "main.ing").write_text(_SOURCE)
        (project / "ingot.toml").write_text(_MANIFEST.format(port=server.server_port))
        subprocess.run(["ingot", "build", project], check=True, capture_output=True)
        items = "-i", f"items={json.dumps([str(index) for index in range(CALLS)])}"
        ours: Command = [INGOT_REF, "run", project / "target/ingot/Wide.ir.json", *items]
        theirs: Command = ["ingot", "run", project, *items]
        work = f"`run`: a live fan-out, {CALLS} calls of {SECONDS_EACH} s"
        yield race(work, ours, theirs, target=0.9, rounds=3)

        tapes = project / "ours.json", project / "theirs.json"
        recording = [*ours, "--record", tapes[0]], [*theirs, "--record", tapes[1]]
        yield race("`run`: the same, with `--record`", *recording, target=3, rounds=3)
        if tapes[0].read_bytes() != tapes[1].read_bytes():
            raise RuntimeError("the two recordings differ")
        server.shutdown()
