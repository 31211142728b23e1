"""How long `ingot-ref runs list` takes, beside a process that parses every line."""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from bench.timing import INGOT_REF, Command, seconds
from ingot_ref import events
from ingot_ref.formats.run_record import FinishedLine, StartedLine
from ingot_ref.io import jsonio

RECORDS = 500
EVENTS = 10_000
REPEATS = 3

# The quickest way that Python has to parse them, with no check of any event.
PARSE_EVERY_LINE = """
import msgspec, pathlib, sys
for path in pathlib.Path(sys.argv[1], "runs").iterdir():
    with path.open("rb") as file:
        for line in file:
            msgspec.json.decode(line)
"""


def measure() -> tuple[float, float]:
    """Seconds to list the records (the median of three), and seconds to parse them."""
    with tempfile.TemporaryDirectory() as build:
        _write_records(Path(build, "runs"))
        listing: Command = [INGOT_REF, "runs", "list", "--dir", build]
        if subprocess.check_output(listing).count(b" finished ") != RECORDS:
            raise RuntimeError("`runs list` did not list every record")
        listed = median(seconds(listing) for _ in range(REPEATS))
        return listed, seconds([sys.executable, "-c", PARSE_EVERY_LINE, build])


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
