"""Live runs against a slow loopback server, beside `ingot run` at the same ceiling."""

import json
import subprocess
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from bench.timing import INGOT_REF, Command, Row, race, seconds

CALLS = 32
CASSETTES = 8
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
    with ThreadingHTTPServer(("127.0.0.1", 0), _SlowModel) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        (scratch / "main.ing").write_text(_SOURCE)
        (scratch / "ingot.toml").write_text(_MANIFEST.format(port=server.server_port))
        subprocess.run(["ingot", "build", scratch], check=True, capture_output=True)

        def both(work: str, calls: int, target: float | None, *, records: bool) -> Row:
            run: Command = ["run", scratch, "-i", f"items={json.dumps([*map(str, range(calls))])}"]
            tapes = scratch / "ours.json", scratch / "theirs.json"
            ours, theirs = ([*run, "--record", tape] if records else run for tape in tapes)
            rounds = 1 if calls > 1 else 5  # A long run is nearly all waiting, and varies little.
            row = race(work, [INGOT_REF, *ours], ["ingot", *theirs], target, rounds)
            if records and tapes[0].read_bytes() != tapes[1].read_bytes():
                raise RuntimeError("the two recordings differ")
            return row

        yield both("recording one call", 1, None, records=True)
        yield both(f"recording a fan-out of {CALLS} calls", CALLS, 3, records=True)
        yield both("the same fan-out, not recorded", CALLS, 0.9, records=False)
        yield _mending(scratch / "mending", server.server_port)
        server.shutdown()


def _mending(root: Path, port: int) -> Row:
    """Time `mend --live` after an edit of every prompt, beside recording each cassette again."""
    root.mkdir()
    (root / "main.ing").write_text(_SOURCE)
    (root / "ingot.toml").write_text(_MANIFEST.format(port=port))

    def record(program: str | Path, number: int, folder: str) -> float:
        items = json.dumps([f"{number}.{call}" for call in range(CALLS // CASSETTES)])
        tape = root / folder / f"{number}.json"
        tape.parent.mkdir(parents=True, exist_ok=True)
        return seconds([program, "run", root, "-i", f"items={items}", "--record", tape])

    for number in range(CASSETTES):
        record(INGOT_REF, number, "tests/cassettes")
    (root / "main.ing").write_text(_SOURCE.replace("Write on", "Write more on"))
    ours = seconds([INGOT_REF, "mend", "--live", root])
    theirs = sum(record("ingot", number, "theirs") for number in range(CASSETTES))
    for tape in (root / "theirs").iterdir():
        if tape.read_bytes() != (root / "tests/cassettes" / tape.name).read_bytes():
            raise RuntimeError("a mended cassette differs from Ingot's recording")
    work = f"`mend --live` on {CASSETTES} cassettes, with all {CALLS} requests changed"
    return Row(work, ours, theirs, target=3)
