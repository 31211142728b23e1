"""How long `ingot-ref runs list` takes, beside a process that parses every line."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ingot_ref import events, jsonio
from ingot_ref.records import FinishedLine, StartedLine

RECORDS = 500
EVENTS = 10_000
REPEATS = 3

# The reader that `runs show` and `ingot-conform` use, without building any event.
PARSE_EVERY_LINE = """
import pathlib, sys
from ingot_ref import jsonio
for path in pathlib.Path(sys.argv[1], "runs").iterdir():
    with path.open("rb") as file:
        for line in file:
            jsonio.parse(line)
"""


def measure() -> tuple[float, float]:
    """Seconds to list the records (the best of three), and seconds to parse them."""
    with tempfile.TemporaryDirectory() as build:
        _write_records(Path(build, "runs"))
        listing = ["-m", "ingot_ref", "runs", "list", "--dir", build]
        timings = [_time(listing) for _ in range(REPEATS)]
        if any(output.count(b" finished ") != RECORDS for _, output in timings):
            raise RuntimeError("`runs list` did not list every record")
        return min(timings)[0], _time(["-c", PARSE_EVERY_LINE, build])[0]


def _write_records(folder: Path) -> None:
    usage = events.Usage(120, 30)
    one_pass = [
        events.NodeStarted("n1", "llm.call"),
        events.ModelCall("n1", "stub-1", "markdown", usage),
        events.NodeStarted("n2", "state.write"),
        events.StateWritten("n2", "draft"),
    ]
    body = (one_pass * EVENTS)[: EVENTS - 2]
    stream = jsonio.lines(
        [events.RunStarted("Bench", "replay"), *body, events.RunFinished(1, usage)]
    )
    folder.mkdir()
    for second in range(1_800_000_000, 1_800_000_000 + RECORDS):
        first = StartedLine(1, f"{second}-1", "Bench", "replay", False, second)
        last = FinishedLine(True, second, second, 1, usage)
        (folder / f"{first.id}.jsonl").write_bytes(first.line() + stream + last.line())


def _time(arguments: list[str]) -> tuple[float, bytes]:
    started = time.perf_counter()
    output = subprocess.run([sys.executable, *arguments], capture_output=True, check=True).stdout
    return time.perf_counter() - started, output


if __name__ == "__main__":
    listed, parsed = measure()
    print(
        f"runs list {listed:.2f} s; parsing every line {parsed:.2f} s; {parsed / listed:.1f} times"
    )
