"""Picks out the events among a stream's lines. An event stream is a list of lines, as bytes."""

import re
from collections.abc import Iterable
from typing import IO

from ingot_ref.errors import FormatError
from ingot_ref.events import FACTS
from ingot_ref.io import files, jsonio
from ingot_ref.io.jsonio import Json

FREE_FIELDS = {name: facts.free for name, facts in FACTS.items() if facts.free}
"""The only fields on which two correct runtimes may differ."""

ENDINGS = tuple(name for name, facts in FACTS.items() if facts.ends_a_run)

OPENS_AN_OBJECT = rb"(?:\xef\xbb\xbf)?[ \t\r]*\{"
_MEANT_AS_AN_EVENT = re.compile(
    OPENS_AN_OBJECT
    + rb'(?:(?:[^"{]|"(?:[^"\\]|\\.)*+")*?"event"\s*:'  # The key, and not in an inner object.
    + rb'|\s*"(?:e|ev|eve|even|event"?)\s*$)'  # A line that is cut off inside that key.
)


def fields_of(line: bytes) -> dict[str, Json]:
    """Parse the event on `line`, or raise a `FormatError` that says what is wrong with it."""
    fields = jsonio.parse_strictly(line)
    if type(fields) is not dict or type(fields.get("event")) is not str:
        raise FormatError("not an event: it has no `event` key with a string for its value")
    return fields


def is_event(line: bytes) -> bool:
    """Return whether `line` has an `event` key (Runtime 0.3 §2.2), even if the line is damaged."""
    if b'"e' not in line and b"\\u00" not in line:
        return False
    try:
        value = jsonio.parse(line)
    except FormatError:
        return _MEANT_AS_AN_EVENT.match(line) is not None
    return type(value) is dict and "event" in value


def read_golden(path: files.PathLike) -> list[bytes]:
    """Return the lines of a file that must hold events and nothing else."""
    with files.naming(path), open(path, "rb") as file:
        return _checked(files.numbered_lines(file), skip_others=False)


def read_capture(file: IO[bytes]) -> list[bytes]:
    """Return the events in a run record or a saved stderr, skipping all other lines."""
    return _checked(files.numbered_lines(file), skip_others=True)


def _checked(lines: Iterable[tuple[int, bytes]], skip_others: bool) -> list[bytes]:
    events = []
    # A long stream repeats a few lines, so check and store each only once.
    valid: dict[bytes, bytes] = {}
    for number, line in lines:
        if line not in valid:
            try:
                fields_of(line)
            except FormatError as error:
                if skip_others and not is_event(line):
                    continue
                raise FormatError(f"line {number}: {error.within_line}", number) from None
        events.append(valid.setdefault(line, line))
    return events
