"""Reads the lines of an event stream, any of which may be corrupt, and shows them in a diff."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TypeAlias

from ingot_conform.compare.findings import shown, side_by_side
from ingot_conform.suite.streams import ENDINGS, FREE_FIELDS, fields_of
from ingot_ref.errors import FormatError
from ingot_ref.io.jsonio import Json

Stream: TypeAlias = Sequence[bytes]

REMEMBERED = 1024
"""How many lines to cache. Streams repeat lines, and each is compared with several allowed ones."""
_MOST_DIFF_LINES = 4
_LINES_BEFORE = 2
ANY_TEXT = "<any text>"


def fields_in(line: bytes) -> dict[str, Json]:
    try:
        return fields_of(line)
    except FormatError:
        return {}


def identity(line: bytes) -> tuple[Json, str]:
    fields = fields_in(line)
    return fields.get("event"), str(fields.get("node"))


@lru_cache(REMEMBERED)
def name_of(line: bytes) -> str:
    return shown(fields_in(line).get("event", "an unreadable line"), width=40)


def label_of(line: bytes) -> str:
    node = fields_in(line).get("node")
    place = f" at node `{shown(node, width=40)}`" if type(node) is str else ""
    return f"`{name_of(line)}`{place}"


def running_node(stream: Stream, index: int) -> dict[str, Json]:
    """Return the `nodeStarted` of the node that is running at `index`."""
    at = next(_open_before(stream, index, "nodeStarted"), None)
    return {} if at is None else fields_in(stream[at])


def running_place(stream: Stream, index: int) -> str:
    """Describe the running node for a message. A sub-agent is named too, since node ids repeat."""
    at = next(_open_before(stream, index, "nodeStarted"), None)
    if at is None:
        return ""
    node, start = fields_in(stream[at]), next(_open_before(stream, at, "runStarted"), 0)
    callee = f" of the callee `{fields_in(stream[start]).get('agent')}`" if start else ""
    return shown(f" at node `{node.get('node')}` ({node.get('kind')}){callee}")


def _open_before(stream: Stream, index: int, wanted: str) -> Iterator[int]:
    """Yield the indexes of `wanted` events before `index`, nearest first, outside ended runs."""
    ended = 0
    for at in range(index - 1, -1, -1):
        name = name_of(stream[at])
        if name == wanted and not ended:
            yield at
        elif name == "runStarted" and ended:
            ended -= 1
        # A callee that refuses its inputs may fail without having started.
        elif name in ENDINGS and (ended or name_of(stream[at - 1]) != "agentCall"):
            ended += 1


def diff(expected: Stream, left: range, actual: Stream, right: range) -> tuple[str, ...]:
    """Return the diff lines for two ranges that differ, with the common lines around them."""
    lines: list[str] = []
    for back in range(1, min(_LINES_BEFORE, left.start, right.start) + 1):
        if expected[left.start - back] != actual[right.start - back]:
            break
        lines.insert(0, f"  {shown(actual[right.start - back])}")
    if len(left) == len(right) == 1:
        lines += side_by_side(expected[left.start], actual[right.start])
    else:
        for mark, stream, part in (("-", expected, left), ("+", actual, right)):
            lines += [f"{mark} {shown(stream[index])}" for index in part[:_MOST_DIFF_LINES]]
            if len(part) > _MOST_DIFF_LINES:
                lines.append(f"{mark} … and {len(part) - _MOST_DIFF_LINES} more")
    after = [*expected[left.stop : left.stop + 1]]
    if len(left) != len(right) and after == [*actual[right.stop : right.stop + 1]]:
        lines += (f"  {shown(line)}" for line in after)
    return tuple(lines)


def unwritten(expected: Stream, actual: Stream) -> tuple[str, ...]:
    """Return the diff for a backend that stopped early: its last event, and those expected next."""
    end = len(actual)
    if actual and list(map(identity, actual[-1:])) != list(map(identity, expected[end - 1 : end])):
        return (f"+ {shown(actual[-1])}",)
    last = [f"  {shown(line)}" for line in actual[-1:]]
    return (*last, *diff(expected[end:], range(len(expected) - end), [], range(0)))


def with_placeholder(line: str) -> str:
    """Return a line of a diff or of a golden with `ANY_TEXT` in place of a free field's text."""
    for name, free in FREE_FIELDS.items():
        start = rf'^((?:- )?\{{"event":"{name}",.*?"{free}":)"'
        line = re.sub(start + r'(?:[^"\\]|\\.)*(?:"\}|\\?…)$', rf"\1{ANY_TEXT}}}", line)
    return line
