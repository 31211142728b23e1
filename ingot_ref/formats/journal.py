"""The journal file: a recording in progress, with a line for each answer in order of arrival."""

from collections.abc import Sequence
from typing import Literal, TypeVar

import msgspec

from ingot_ref.errors import FormatError
from ingot_ref.formats.cassette import (
    INTERRUPTED,
    AnyRow,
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
    signature: str | None = None
    """In a journal of `mend`, the model, types and effects that the row's call had."""
    calling: str | None = None
    """In a journal of `mend`, in place of a row: a tool that writes is about to be called."""

    @property
    def row(self) -> AnyRow | None:
        return self.interaction or self.tool_call or self.consultation

    def line(self) -> bytes:
        return jsonio.compact(msgspec.to_builtins(self)) + b"\n"


def line_for(
    row: AnyRow, position: tuple[int, ...] = (), signature: str | None = None
) -> JournalLine:
    if isinstance(row, Interaction):
        return JournalLine(position=position, interaction=row, signature=signature)
    if isinstance(row, ToolExchange):
        return JournalLine(position=position, tool_call=row, signature=signature)
    return JournalLine(position=position, consultation=row, signature=signature)


def as_cassette(start: Cassette, lines: Sequence[JournalLine]) -> Cassette:
    """Return `start` with the rows of `lines` added, in the order of a sequential run."""
    lines = sorted(lines, key=lambda line: line.position)
    return msgspec.structs.replace(
        start,
        interactions=_numbered([*start.interactions, *(line.interaction for line in lines)]),
        tool_calls=_numbered([*start.tool_calls, *(line.tool_call for line in lines)]),
        consultations=_numbered([*start.consultations, *(line.consultation for line in lines)]),
        unfinished=INTERRUPTED,
    )


def load_journal(path: files.PathLike) -> Cassette:
    """Return the journal at `path` as a cassette."""
    first, *lines = read_lines(path)
    assert first.start
    return as_cassette(first.start, lines)


def read_lines(path: files.PathLike) -> list[JournalLine]:
    """Return a journal's lines, without a last one that was only half written."""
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
        return lines


def _numbered(rows: list[Row | None]) -> list[Row]:
    present = (row for row in rows if row is not None)
    return [msgspec.structs.replace(row, index=index) for index, row in enumerate(present)]
