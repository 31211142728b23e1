"""A recording that is still being made: a line for each answer, in the order that they came."""

from collections.abc import Sequence
from typing import Literal, TypeVar

import msgspec

from ingot_ref.errors import FormatError
from ingot_ref.formats.cassette import (
    INTERRUPTED,
    Cassette,
    Consultation,
    Interaction,
    ToolExchange,
)
from ingot_ref.io import files, jsonio
from ingot_ref.io.jsonio import Structure
from ingot_ref.usage import Count

SUFFIX = ".journal"

Row = TypeVar("Row", Interaction, ToolExchange, Consultation)


class JournalLine(Structure, frozen=True):
    """The first line has `journalVersion` and `start`. Any other has `position` and one row."""

    journal_version: Literal[1] | None = None
    """The version of this format."""
    start: Cassette | None = None
    """The agent, its inputs and, if the run was resumed, the rows of its first half."""
    position: tuple[Count, ...] = ()
    """Rows are sorted by this, and otherwise keep their order. Their `index` means nothing."""
    interaction: Interaction | None = None
    """A model's answer."""
    tool_call: ToolExchange | None = None
    """A tool's result or failure."""
    consultation: Consultation | None = None
    """A person's answer."""

    def line(self) -> bytes:
        return jsonio.compact(msgspec.to_builtins(self)) + b"\n"


def as_cassette(start: Cassette, lines: Sequence[JournalLine]) -> Cassette:
    """Every row, in the order of a sequential run."""
    lines = sorted(lines, key=lambda line: line.position)
    return msgspec.structs.replace(
        start,
        interactions=_numbered([*start.interactions, *(line.interaction for line in lines)]),
        tool_calls=_numbered([*start.tool_calls, *(line.tool_call for line in lines)]),
        consultations=_numbered([*start.consultations, *(line.consultation for line in lines)]),
        unfinished=INTERRUPTED,
    )


def load_journal(path: files.PathLike) -> Cassette:
    with files.naming(path), open(path, "rb") as file:
        lines: list[JournalLine] = []
        broken = None
        for number, text in files.numbered_lines(file):
            if broken:  # Only the last line can be one that was half written.
                raise broken
            try:
                lines.append(jsonio.decode(text, JournalLine))
            except FormatError as error:
                broken = FormatError(f"line {number}: {error}", number)
        if not lines or lines[0].start is None:
            raise broken or FormatError("a journal begins with a line that has `start`", 1)
        return as_cassette(lines[0].start, lines[1:])


def _numbered(rows: list[Row | None]) -> list[Row]:
    present = (row for row in rows if row is not None)
    return [msgspec.structs.replace(row, index=index) for index, row in enumerate(present)]
