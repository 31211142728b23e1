"""How long `ingot-conform validate` takes on a run record, beside a plain `jsonschema` loop.

Both are whole processes, and use the same schema. The loop is timed on a shorter record of the same
make, because a million events would take it minutes.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench import timing
from ingot_conform import bundled
from ingot_ref import events
from ingot_ref.formats.run_record import FinishedLine, StartedLine
from ingot_ref.io import jsonio

EVENTS = 1_000_000
EVENTS_FOR_THE_LOOP = 20_000

PLAIN_LOOP = """
import json, sys
from jsonschema import Draft202012Validator
with open(sys.argv[1], "rb") as schema, open(sys.argv[2], "rb") as record:
    validator = Draft202012Validator(json.load(schema))
    for line in record:
        validator.validate(json.loads(line))
"""


def measure() -> tuple[float, float]:
    """Seconds for a million events: our command's, and the loop's."""
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder, "record.jsonl")
        schema = Path(bundled.SCHEMAS, "record.schema.json")
        count = _write_record(record, EVENTS)
        ours = timing.seconds([timing.CONFORM, "validate", record]) / count
        count = _write_record(record, EVENTS_FOR_THE_LOOP)
        loop = timing.seconds([sys.executable, "-c", PLAIN_LOOP, schema, record]) / count
    return ours * 1e6, loop * 1e6


def _write_record(path: Path, about: int) -> int:
    count = 0
    with path.open("wb") as file:
        file.write(StartedLine(1, "1-1", "Bench", "replay", False, 1).line())
        for event in _run(about // 5):
            file.write(jsonio.lines([event]))
            count += 1
        assert isinstance(event, events.RunFinished)
        file.write(FinishedLine(True, 1, 2, event.steps, event.usage).line())
    return count


def _run(passes: int) -> Iterator[events.Event]:
    """A loop in which two lines of every five are like no other."""
    yield events.RunStarted("Bench", "replay")
    yield events.NodeStarted("n0", "loop")
    total = events.NO_USAGE
    for number in range(1, passes + 1):
        usage = events.Usage(number, 30)
        total += usage
        yield events.LoopIteration("n0", number)
        yield events.NodeStarted("n1", "llm.call")
        yield events.ModelCall("n1", "stub-1", "markdown", usage)
        yield events.NodeStarted("n2", "state.write")
        yield events.StateWritten("n2", "draft")
    yield events.RunFinished(passes, total)


if __name__ == "__main__":
    ours, loop = measure()
    print(f"a million events: validate {ours:.1f} s; a loop {loop:.0f} s; {loop / ours:.0f} times")
