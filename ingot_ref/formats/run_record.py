"""A run record: the event stream between two lines of its own, whose keys are written sorted.

Only those two lines hold a clock, a process id or an outcome.
"""

from typing import Annotated, Literal, TypeAlias

import msgspec

from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Structure
from ingot_ref.usage import Count, Usage

RUN_ID = "[0-9]+-[0-9]+"


class _RecordLine(Structure, frozen=True, tag_field="record"):
    """A line of a run record that is not an event, told apart by `record`."""

    def line(self) -> bytes:
        return jsonio.compact(msgspec.to_builtins(self)) + b"\n"


class StartedLine(_RecordLine, frozen=True, tag="started"):
    """The first line of a run record."""

    schema_version: Literal[1]
    id: Annotated[str, msgspec.Meta(pattern=f"^{RUN_ID}$")]
    agent: str
    provider: str
    contained: bool
    started_unix: Count


class FinishedLine(_RecordLine, frozen=True, tag="finished"):
    """The last line: totals if the run finished or stopped, and a `reason` if it failed."""

    ok: bool
    started_unix: Count
    finished_unix: Count
    steps: Count | None = None
    usage: Usage | None = None
    cost: str | None = None
    reason: str | None = None


RecordLine: TypeAlias = StartedLine | FinishedLine
