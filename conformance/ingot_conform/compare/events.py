"""Compares two event streams, for the runner, `diff`, the pytest plugin and the fuzzer."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice
from typing import Literal, TypeAlias

from msgspec.structs import replace

from ingot_conform.compare import json_differences, stated
from ingot_conform.compare.align import align
from ingot_conform.compare.findings import Finding, FindingKind, Place, in_general, shown
from ingot_conform.compare.lines import (
    REMEMBERED,
    Stream,
    diff,
    fields_in,
    identity,
    label_of,
    name_of,
    running_node,
    running_place,
)
from ingot_conform.suite.streams import FREE_FIELDS, fields_of
from ingot_ref.errors import FormatError
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

Mode: TypeAlias = Literal["bytes", "fields", "spec"]

_MOST_DIFFERENCES = 200
_MOST_FINDINGS = 5
_DEFAULTS = {"model": "replay", "label": "", "reason": "approval required"}


def same_events(expected: Stream, actual: Stream, mode: Mode = "bytes") -> bool:
    if expected == actual:
        return True
    if mode == "spec":
        expected, actual = ([one[at] for at in _stated(one)] for one in (expected, actual))
    return len(expected) == len(actual) and all(map(partial(_same, mode), expected, actual))


def compare_events(expected: Stream, actual: Stream, mode: Mode = "bytes") -> list[Finding]:
    """Return the first few distinct differences, in the order of the stream."""
    first: dict[str, Finding] = {}
    counts: Counter[str] = Counter()
    stretches = _stretches(expected, actual, mode)
    for finding in _findings(expected, actual, islice(stretches, _MOST_DIFFERENCES), mode):
        first.setdefault(finding.cause, finding)
        counts[finding.cause] += 1
    or_more = " or more" if next(stretches, None) else ""
    return [
        replace(found, message=f"{found.message} (and {counts[cause] - 1}{or_more} like it)")
        if counts[cause] > 1
        else found
        for cause, found in islice(first.items(), _MOST_FINDINGS)
    ]


def nearest(allowed: Sequence[Stream], actual: Stream, mode: Mode) -> Stream:
    """Return the stream in `allowed` that is closest to `actual`. A tie goes to the first."""

    def outline(stream: Stream) -> list[object]:
        if mode == "spec":
            return [name_of(stream[at]) for at in _stated(stream)]
        return [*map(identity, stream)]

    def distance(expected: Stream) -> tuple[int, int, int]:
        """Rank by the length of the matching start, then by misplaced events and wrong fields."""
        pairs = [*zip(outline(expected), own, strict=False)]
        followed = next((at for at, (a, b) in enumerate(pairs) if a != b), len(pairs))
        misplaced = wrong = 0
        for left, right in islice(_stretches(expected, actual, mode), _MOST_DIFFERENCES):
            if len(left) == len(right) and name_of(expected[left[0]]) == name_of(actual[right[0]]):
                a, b = (
                    fields_in(_comparable(mode, x)) for x in (expected[left[0]], actual[right[0]])
                )
                wrong += sum(a.get(key) != b.get(key) for key in {*a, *b})
            else:
                misplaced += 1
        return -followed, misplaced, wrong

    if len(allowed) == 1:
        return allowed[0]
    own = outline(actual)
    return min(allowed, key=distance)


def each_difference(expected: Stream, actual: Stream, mode: Mode = "bytes") -> Iterator[Finding]:
    return _findings(expected, actual, _stretches(expected, actual, mode), mode)


def _findings(
    expected: Stream, actual: Stream, stretches: Iterator[tuple[range, range]], mode: Mode
) -> Iterator[Finding]:
    moved: set[bytes] = set()
    for left, right in stretches:
        lines = {*expected[left.start : left.stop], *actual[right.start : right.stop]}
        if lines <= moved:
            continue
        if (finding := _out_of_order(expected, left, actual, right)) is not None:
            moved |= lines
        yield finding or _describe(expected, left, actual, right, mode)


def _stretches(expected: Stream, actual: Stream, mode: Mode) -> Iterator[tuple[range, range]]:
    same = partial(_same, mode)
    if mode != "spec":
        return align(expected, actual, same, identity)
    left, right = _stated(expected), _stated(actual)
    found = align([expected[at] for at in left], [actual[at] for at in right], same, name_of)
    return ((_whole(one, left, expected), _whole(other, right, actual)) for one, other in found)


def _stated(stream: Stream) -> list[int]:
    return stated.positions([name_of(line) for line in stream])


def _whole(part: range, positions: list[int], stream: Stream) -> range:
    """Convert a range of the events at `positions` to a range of the whole stream."""
    start = positions[part.start] if part.start < len(positions) else len(stream)
    return range(start, positions[part[-1]] + 1 if part else start)


def _same(mode: Mode, expected: bytes, actual: bytes) -> bool:
    return expected == actual or _comparable(mode, expected) == _comparable(mode, actual)


@lru_cache(REMEMBERED)
def _comparable(mode: Mode, line: bytes) -> bytes:
    """Return `line` in a form for comparing under `mode`, with its free field's text removed."""
    fields = fields_in(line)
    if fields and mode == "spec":
        return jsonio.compact(stated.value(stated.fields(fields)))
    free = FREE_FIELDS.get(fields.get("event", ""))
    if fields and mode == "fields":
        line = jsonio.compact(fields)
    if free and type(fields.get(free)) is str:
        return re.sub(
            rb'("%b"\s*:\s*)"(?:[^"\\]++|\\.)*+"' % free.encode(), rb'\1""', line, count=1
        )
    return line


def _describe(expected: Stream, left: range, actual: Stream, right: range, mode: Mode) -> Finding:
    """Return the finding for one pair of ranges that differ."""
    wanted = expected[left.start] if left.start < len(expected) else b""
    got = actual[right.start] if right.start < len(actual) else b""
    found = (
        (_unreadable(got) if right else None)
        or _wrong_ending(expected, left, actual, right)
        or _missing_or_surplus(expected, left, actual, right)
        or _wrong_event(wanted, got, mode)
    )
    if found.kind in ("goes-on", "other-event"):
        found = replace(found, place=replace(found.place, instead=name_of(got)))
    if found.kind in ("fails-early", "goes-on") and not (left and right):
        # Both runs fail, so the two `runFailed` were paired. One of them is the difference.
        left, right = (range(part.start, part.stop + 1) for part in (left, right))
    return _in_context(found, expected, left, actual, right)


def _about(line: bytes, kind: FindingKind, cause: str, text: str, field: str = "") -> Finding:
    node = fields_in(line).get("node")
    node = shown(node) if type(node) is str else None
    place = Place(event=name_of(line), node=node, field=field or None)
    return Finding(cause, text, (), kind, place)


def _in_context(
    found: Finding, expected: Stream, left: range, actual: Stream, right: range
) -> Finding:
    kind = running_node(expected, left.start).get("kind")
    node_kind = shown(str(kind)) if kind else None
    place = replace(found.place, index=left.start + 1, node_kind=node_kind)
    message = f"event {place.index}: {found.message}"
    return replace(found, message=message, diff=diff(expected, left, actual, right), place=place)


def _out_of_order(expected: Stream, left: range, actual: Stream, right: range) -> Finding | None:
    """Return a finding if two neighbouring events have changed places."""
    i, j = left.start, right.start
    pair = list(expected[i : i + 2])
    if len(pair) < 2 or pair != list(reversed(actual[j : j + 2])):
        return None
    cause = f"`{name_of(pair[0])}` must come before `{name_of(pair[1])}`"
    detail = f"{label_of(pair[0])} must come before {label_of(pair[1])}"
    found = _about(pair[0], "event-order", cause, detail)
    return _in_context(found, expected, range(i, i + 2), actual, range(j, j + 2))


def _unreadable(line: bytes) -> Finding | None:
    try:
        fields_of(line)
    except FormatError as error:
        why = shown(error.within_line)
        message = f"the line is corrupt or cut off: {why}"
        return Finding(
            "an event line is corrupt", message, (), "corrupt-event", clause="events.stream"
        )
    return None


def _wrong_ending(expected: Stream, left: range, actual: Stream, right: range) -> Finding | None:
    """Return a finding if one run fails where the other goes on."""
    wanted = fields_in(expected[left.start]) if left.start < len(expected) else {}
    got = fields_in(actual[right.start]) if right.start < len(actual) else {}
    if not (wanted and got) or wanted["event"] == got["event"]:
        return None
    if got["event"] == "runFailed":
        reason = str(got.get("reason"))
        place = running_place(actual, right.start) or running_place(expected, left.start)
        cause = f"the run fails where it should go on: {in_general(reason)}"
        text = f"the run failed{place}, where it should go on: {shown(reason, width=400)}"
        return _about(expected[left.start], "fails-early", cause, text)
    if wanted["event"] == "runFailed":
        reason, place = str(wanted.get("reason")), running_place(expected, left.start)
        cause = f"the run goes on where it should fail: {in_general(reason)}"
        text = f"the run went on{place}, where it should fail: {shown(reason, width=400)}"
        return _about(expected[left.start], "goes-on", cause, text)
    return None


def _missing_or_surplus(
    expected: Stream, left: range, actual: Stream, right: range
) -> Finding | None:
    if left and right:
        return None
    line, fault = (expected[left.start], "missing") if left else (actual[right.start], "unexpected")
    others = len(left or right) - 1
    more = f", as are the {others} after it" if others else ""
    kind: FindingKind = "missing-event" if left else "surplus-event"
    return _about(line, kind, f"`{name_of(line)}` is {fault}", f"{label_of(line)} is {fault}{more}")


def _wrong_event(wanted: bytes, got: bytes, mode: Mode) -> Finding:
    """Return the finding for an event whose name, fields or bytes are wrong."""
    wanted_fields, got_fields = fields_in(wanted), fields_in(got)
    if name_of(wanted) != name_of(got):
        cause = f"`{name_of(got)}` stands where `{name_of(wanted)}` should"
        return _about(
            wanted, "other-event", cause, f"expected {label_of(wanted)}, got {label_of(got)}"
        )
    free = FREE_FIELDS.get(wanted_fields.get("event", ""))
    if mode == "spec":
        wanted_fields, got_fields = (fields_in(_comparable(mode, line)) for line in (wanted, got))
    elif free and type(got_fields.get(free)) is str:
        wanted_fields[free] = got_fields[free]
    elif free:
        cause = f"`{name_of(wanted)}.{free}` must be a string"
        return _about(wanted, "event-field", cause, f"{cause}; only its text is free", free)
    if difference := json_differences.value_difference(wanted_fields, got_fields):
        field, fault = difference.path[1:], difference.fault
        cause = f"`{name_of(wanted)}.{field}` is {fault}"
        found = _about(wanted, "event-field", cause, f"{label_of(wanted)}: {difference}", field)
        if fault == "wrong" or mode == "spec":
            return found
        return replace(found, clause=_clause_of_form(wanted_fields, field, fault == "missing"))
    ways = json_differences.byte_difference(*(_comparable("bytes", line) for line in (wanted, got)))
    how = ", ".join(ways)
    detail = f"{label_of(wanted)} has the same fields in different bytes: {how}"
    found = _about(wanted, "event-bytes", f"same fields, different bytes: {how}", detail)
    clause = json_differences.clause_of(ways, "json.compact")
    if clause == "json.key-order":  # An event holds no data, so these are its own keys.
        clause = "events.usage" if list(wanted_fields) == list(got_fields) else "events.fields"
    elif clause == "json.floats":
        clause = "events.fields"
    return replace(found, clause=clause, ways=ways)


def _clause_of_form(wanted: dict[str, Json], field: str, is_missing: bool) -> str | None:
    """Return the clause that a missing or unexpected field breaks, if the field alone shows it."""
    if field == "usage.cacheReadTokens" and is_missing:
        return None
    if field in _DEFAULTS and wanted.get(field) == _DEFAULTS[field]:
        return "events.defaults"
    if field == "choices":
        return "consult.index"
    return "events.usage" if field.startswith("usage.") else "events.fields"
