"""The run records under a build folder: listing, showing and deleting them."""

import os
import re
from collections.abc import Iterator
from typing import IO, Literal

import msgspec

from ingot_ref.errors import FormatError
from ingot_ref.formats.run_record import RUN_ID, FinishedLine, StartedLine
from ingot_ref.io import files, jsonio
from ingot_ref.io.jsonio import Json
from ingot_ref.project.record_writer import RecordWriter
from ingot_ref.usage import Usage

NEWEST = 500
"""How many runs a list holds, unless another limit is given."""

# Inside a string its quotes would be escaped, so these bytes occur once in each event.
_EVENT_KEY = b'"event":'
_BLOCK_BYTES = 2**16  # Small enough to stay in the cache, and to reuse its allocation.


class RunSummary(msgspec.Struct, frozen=True, rename="camel"):
    """A summary of one run record. An `unfinished` run is still going, or was killed."""

    id: str
    agent: str
    provider: str
    contained: bool
    started_unix: int
    finished_unix: int | None
    state: Literal["finished", "failed", "unfinished"]
    steps: int | None
    usage: Usage | None
    cost: str | None
    reason: str | None
    event_count: int


class RunDetail(RunSummary, frozen=True):
    """A run's summary and its events, including kinds that this release does not know."""

    events: list[Json]


class Listing(msgspec.Struct, frozen=True):
    runs: list[RunSummary]
    omitted: int
    """How many older records the limit left out."""
    faults: list[str]
    """Why each record that could not be read is not among `runs`."""


class History:
    """The records in `<build_folder>/runs`."""

    def __init__(self, build_folder: files.PathLike) -> None:
        self.folder = os.path.join(build_folder, "runs")

    def record(self) -> RecordWriter:
        """Return an event sink that records one run here."""
        return RecordWriter(self.folder)

    def count(self) -> int:
        """Return the number of records, without opening any."""
        return len(self._ids())

    def list(self, limit: int = NEWEST) -> Listing:
        """Return the newest runs, newest first. Only the first and last line of each are parsed."""
        ids = self._ids()
        runs: list[RunSummary] = []
        faults: list[str] = []
        for run_id in ids:
            if len(runs) == limit:
                break
            path = self._path(run_id)
            try:
                with files.naming(path), open(path, "rb") as file:
                    runs.append(_skim(run_id, file))
            except FormatError as error:
                faults.append(str(error))
        return Listing(runs, len(ids) - len(runs) - len(faults), faults)

    def show(self, run_id: str) -> RunDetail:
        path = self._existing(run_id)
        with files.naming(path), open(path, "rb") as file:
            lines = files.numbered_lines(file)
            started = _opening(lines)
            events: list[Json] = []
            last: Json = None
            broken = None
            for number, line in lines:
                if broken:  # Only the last line can be one that is still being written.
                    raise broken
                try:
                    last = jsonio.parse(line)
                except FormatError as error:
                    last, broken = None, FormatError(f"line {number} is {error}", number)
                if type(last) is dict and "event" in last:
                    events.append(last)
            summary = _summary(run_id, started, last, len(events))
        return RunDetail(**msgspec.structs.asdict(summary), events=events)

    def delete(self, run_id: str) -> None:
        path = self._existing(run_id)
        with files.naming(path):
            os.unlink(path)

    def _ids(self) -> tuple[str, ...]:
        if not os.path.exists(self.folder):
            return ()
        with files.naming(self.folder):
            names = [re.fullmatch(rf"({RUN_ID})\.jsonl", name) for name in os.listdir(self.folder)]
        ids = [name[1] for name in names if name]
        return tuple(sorted(ids, key=lambda id: tuple(map(int, id.split("-"))), reverse=True))

    def _path(self, run_id: str) -> str:
        if not re.fullmatch(RUN_ID, run_id):
            raise FormatError(f"`{run_id}` is not a run id; `ingot-ref runs list` shows the ids")
        return os.path.join(self.folder, f"{run_id}.jsonl")

    def _existing(self, run_id: str) -> str:
        path = self._path(run_id)
        if not os.path.lexists(path):
            raise FormatError(
                f"there is no run `{run_id}` in {self.folder}; `ingot-ref runs list` shows the ids"
            )
        return path


def _opening(lines: Iterator[tuple[int, bytes]]) -> StartedLine:
    number, line = next(lines, (1, b""))
    try:
        return jsonio.decode(line, StartedLine)
    except FormatError as error:
        why = error if line else "the file is empty"
        raise FormatError(f"the record has no opening `started` line ({why})", number) from None


def _skim(run_id: str, file: IO[bytes]) -> RunSummary:
    """Return the summary of a record, counting its events without parsing them."""
    started = _opening(files.numbered_lines(file))
    count, line = 0, b""
    while block := file.read(_BLOCK_BYTES):
        if not block.endswith(b"\n"):
            block += file.readline()
        count += block.count(_EVENT_KEY)
        block = block.rstrip()
        line = block[block.rfind(b"\n") + 1 :] or line
    try:
        last = jsonio.parse(line)
    except FormatError:  # Half written.
        last, count = None, count - line.count(_EVENT_KEY)
    return _summary(run_id, started, last, count)


def _summary(run_id: str, started: StartedLine, last: Json, event_count: int) -> RunSummary:
    is_closed = type(last) is dict and last.get("record") == "finished"
    end = jsonio.convert(last, FinishedLine) if is_closed else None
    return RunSummary(
        id=run_id,
        agent=started.agent,
        provider=started.provider,
        contained=started.contained,
        started_unix=started.started_unix,
        finished_unix=end.finished_unix if end else None,
        state="unfinished" if end is None else "finished" if end.ok else "failed",
        steps=end.steps if end else None,
        usage=end.usage if end else None,
        cost=end.cost if end else None,
        reason=end.reason if end else None,
        event_count=event_count,
    )
