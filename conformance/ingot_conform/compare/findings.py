"""The `Finding` class, which describes one mistake of a backend in text that is safe to print."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import AnyStr, Literal, TypeAlias

from ingot_ref.io.jsonio import Structure
from ingot_ref.io.text import printable

EXPECTED_AND_ACTUAL = ("Expected", "Actual")
_OTHER_SIDES = {
    "unsteady": ("First attempt", "Later attempt"),
    "halves": ("Without a stop", "Stopped and resumed"),
}
_WIDTH = 160
_QUOTING = ("no-answer", "fails-early", "goes-on")
_LEFT_OUT = "…"
_PARTICULARS = re.compile(r"""`[^`]*`|"[^"]*"|\B'[^']*'|\S*[/\\]\S+|\b[0-9a-f]{8,}\b|\d+(\.\d+)*""")


FindingKind: TypeAlias = Literal[
    "no-answer",
    "unsupported",
    "unsteady",
    "fails-early",
    "goes-on",
    "corrupt-event",
    "missing-event",
    "surplus-event",
    "other-event",
    "event-order",
    "event-field",
    "event-bytes",
    "missing-artifact",
    "surplus-artifact",
    "artifact-value",
    "artifact-bytes",
    "digest",
    "exit-code",
    "failure-text",
    "hand-back",
    "halves",
    "traffic",
]


class Place(Structure, frozen=True):
    """Where a difference is, as far as that is known."""

    index: int | None = None
    """The position of the event in the expected stream, counting from 1."""
    event: str | None = None
    """The name of the event."""
    instead: str | None = None
    """The event that the backend wrote in its place, if that has another name."""
    node: str | None = None
    node_kind: str | None = None
    """The kind of the node that was running."""
    field: str | None = None
    """A field of the event or the hand-back, such as `usage.inputTokens`, or a part of a digest."""
    artifact: str | None = None
    """The artifact's file name."""
    features: tuple[str, ...] = ()
    """The features that the backend lacks."""


class Excerpt(Structure, frozen=True):
    """A few lines of something that the backend sent, wrote or received."""

    title: str
    """What the lines are, such as `The request's headers`."""
    lines: tuple[str, ...]
    """The lines, escaped and shortened where they are long."""
    marks: tuple[tuple[int, int, int], ...] = ()
    """The faulty parts, each as a line index and its start and end columns, counting from 0."""

    def pieces(self) -> Iterator[list[str]]:
        """Yield each line cut at its marks, so that every second piece is a marked one."""
        for row, line in enumerate(self.lines):
            cuts = sorted(cut for own, *span in self.marks if own == row for cut in span)
            yield [line[start:end] for start, end in pairwise([0, *cuts, len(line)])]


class Finding(Structure, frozen=True):
    """A difference from what the case expects."""

    cause: str
    """A summary that is the same in every case with this fault, so that they can be grouped."""
    message: str
    diff: tuple[str, ...] = ()
    """Lines that start with `- ` for expected, `+ ` for actual, or two spaces for both.

    In a report of release 0.2.0, lines that all start with spaces are a request and its reply.
    """
    kind: FindingKind | None = None
    """What sort of difference it is. A report of release 0.1.0 does not say."""
    place: Place = Place()
    """Where the difference is."""
    clause: str | None = None
    """The id of the clause that it breaks, if the difference alone shows that."""
    ways: tuple[str, ...] = ()
    """How one value is written differently, such as `key order`."""
    excerpts: tuple[Excerpt, ...] = ()
    """Evidence that a diff cannot show, such as a header or a row of a cassette."""
    traffic: tuple[Excerpt, ...] = ()
    """In a live run, the request and the reply that are relevant to the fault."""

    @property
    def symptom(self) -> str:
        """The cause without the quoted failure message, which some kinds of cause end with."""
        return re.split(r": | \(", self.cause)[0] if self.kind in _QUOTING else self.cause

    @property
    def title(self) -> str:
        """A heading: the cause or, if names were left out of that, the start of the message."""
        return shown(self.message) if _LEFT_OUT in self.cause else self.cause

    @property
    def sides(self) -> tuple[str, str]:
        """The labels for the `-` and the `+` lines of the diff."""
        return _OTHER_SIDES.get(self.kind or "", EXPECTED_AND_ACTUAL)


def traffic_of(findings: Iterable[Finding]) -> list[Excerpt]:
    """Return the requests and replies of `findings`, without duplicates."""
    return [part for own in dict.fromkeys(found.traffic for found in findings) for part in own]


def shown(data: bytes | str, around: int = 0, width: int = _WIDTH) -> str:
    """Return untrusted text, escaped, and cut to the part near the offset `around`."""
    start = around - width // 3 if around > width * 2 // 3 else 0
    part = data[start : start + width]
    text = part.decode(errors="backslashreplace") if isinstance(part, bytes) else part
    before, after = "…" if start > 0 else "", "…" if start + width < len(data) else ""
    return before + printable(text) + after


def side_by_side(expected: bytes, actual: bytes) -> tuple[str, str]:
    offset = first_difference(expected, actual)
    return f"- {shown(expected, offset)}", f"+ {shown(actual, offset)}"


def first_difference(left: AnyStr, right: AnyStr) -> int:
    start, block = 0, 4096
    while start < len(left) and left[start : start + block] == right[start : start + block]:
        start += block
    end = min(len(left), len(right))
    return next((at for at in range(start, end) if left[at] != right[at]), end)


def in_general(text: str) -> str:
    """Return `text` without the names, numbers and paths that tie it to one case."""
    return shown(_PARTICULARS.sub(_LEFT_OUT, text[:400].partition("\n")[0]), width=100)
