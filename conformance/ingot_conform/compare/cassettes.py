"""Compares two cassettes: their inputs, requests, answers and usage."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, zip_longest

from msgspec import UNSET

from ingot_conform.compare.align import align
from ingot_conform.compare.findings import Finding, Place, shown, side_by_side
from ingot_ref.formats.cassette import (
    NOUNS,
    AnyRow,
    Cassette,
    Consultation,
    Interaction,
    ToolExchange,
    digest_of,
    lists_of,
)
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json
from ingot_ref.usage import NO_USAGE, Usage

_MOST_DIFF_LINES = 40


Requests = Mapping[int, str]
"""The text of each row's request, if a transcript has it, by the `id()` of the row."""


def compare_cassettes(
    old: Cassette, new: Cassette, requests: Requests | None = None
) -> Iterator[Finding]:
    """Yield every difference, ignoring the format's version and the layout of the files."""
    yield from _changed("agent", "the agent", old.agent, new.agent)
    for name in sorted({*old.inputs, *new.inputs}):
        values = (cassette.inputs.get(name, UNSET) for cassette in (old, new))
        yield from _changed("input", f"the input `{shown(name)}`", *values)
    new_lists = lists_of(new)
    for name, old_rows in lists_of(old).items():
        for pair in _pairs([*enumerate(old_rows)], [*enumerate(new_lists[name])], _KEYS):
            yield from _row_changes(NOUNS[name], *pair, requests or {})
    endings = (UNSET if c.unfinished is None else c.unfinished for c in (old, new))
    yield from _changed("ending", "why the recording is unfinished", *endings)
    before, after = (sum((row.usage for row in c.interactions), NO_USAGE) for c in (old, new))
    yield from usage_change("the total usage", before, after)


def usage_change(subject: str, old: Usage, new: Usage) -> Iterator[Finding]:
    if old != new:
        yield Finding("usage", f"{subject} went from {_tokens(old)} to {_tokens(new)}")


def _tokens(usage: Usage) -> str:
    cached = f" ({usage.cache_read_tokens} cached)" if usage.cache_read_tokens else ""
    return f"{usage.input_tokens} in{cached} and {usage.output_tokens} out"


Numbered = tuple[int, AnyRow]


def _answer(row: AnyRow) -> Json:
    return row.answer if isinstance(row, Consultation) else row.value


def _kind(row: AnyRow) -> str:
    if isinstance(row, Consultation):
        return row.question
    return row.tool if isinstance(row, ToolExchange) else row.response_type


_KEYS: list[Callable[[AnyRow], bytes]] = [
    lambda row: digest_of(row).encode(),
    lambda row: jsonio.compact([_kind(row), None if _answer(row) is UNSET else _answer(row)]),
    lambda row: _kind(row).encode(),
]
"""The keys by which an old row and a new row are paired, from the most reliable to the least."""


def _pairs(
    old: Sequence[Numbered], new: Sequence[Numbered], keys: Sequence[Callable[[AnyRow], bytes]]
) -> Iterator[tuple[Numbered | None, Numbered | None]]:
    """Pair rows by the first of `keys`, and then pair those left over by the next."""
    if not keys:
        yield from zip_longest(old, new)
        return
    i = j = 0
    left_keys, right_keys = ([keys[0](row) for _, row in rows] for rows in (old, new))
    for left, right in _stretches(left_keys, right_keys):
        yield from zip(old[i : left.start], new[j : right.start], strict=True)
        yield from _pairs(old[left.start : left.stop], new[right.start : right.stop], keys[1:])
        i, j = left.stop, right.stop
    yield from zip(old[i:], new[j:], strict=True)


def _stretches(old: Sequence[bytes], new: Sequence[bytes]) -> list[tuple[range, range]]:
    """Return the pairs of ranges that differ, with adjacent ranges joined."""
    joined: list[tuple[range, range]] = []
    for left, right in align(old, new, operator.eq, lambda item: item):
        if joined and (joined[-1][0].stop, joined[-1][1].stop) == (left.start, right.start):
            first_left, first_right = joined.pop()
            left, right = range(first_left.start, left.stop), range(first_right.start, right.stop)
        joined.append((left, right))
    return joined


def _row_changes(
    noun: str, before: Numbered | None, after: Numbered | None, requests: Requests
) -> Iterator[Finding]:
    """Yield the differences between two paired rows. Either may be absent."""
    present = after or before
    assert present
    index, row = present
    was = f", which was {before[0]}" if before and before[0] != index else ""
    tool = f", `{row.tool}`" if isinstance(row, ToolExchange) else ""
    subject = shown(f"{noun} {index} (node `{row.node}`{tool}{was})")
    if before is None or after is None:
        values = [UNSET, _result(row)] if after else [_result(row), UNSET]
        yield from _changed("row", subject, *values)
        return
    old = before[1]
    texts = requests.get(id(old)), requests.get(id(row))
    if None not in texts and texts[0] != texts[1]:
        yield from _changed("request", f"{subject}: the request", *texts)
    elif digest_of(old) != digest_of(row) or old.node != row.node:
        if old.node == row.node:
            what = "the request changed"
        else:
            what = f"its node was `{shown(old.node)}`"
            # A model request's digest includes the node's id, so it changes with the id.
            if digest_of(old) != digest_of(row) and None in texts:
                is_sure = not isinstance(row, Interaction)
                what += f", and the request {'changed' if is_sure else 'may have changed too'}"
        # With one transcript, at least that side's request can be shown.
        known = [(sign, text) for sign, text in zip("-+", texts, strict=True) if text]
        lines = [f"{sign} {shown(line)}" for sign, text in known for line in text.split("\n")]
        diff = tuple(lines[:_MOST_DIFF_LINES] if len(known) == 1 else ())
        yield Finding("request", f"{subject}: {what}", diff, place=Place(node=shown(row.node)))
    for field in ("response_type", "tool", "result_type", "question", "choices", "model"):
        values = [getattr(one, field, None) for one in (old, row)]
        yield from _changed(field, f"{subject}: the {field.replace('_', ' ')}", *values)
    yield from _changed("answer", f"{subject}: the answer", _result(old), _result(row))
    if isinstance(old, Interaction) and isinstance(row, Interaction):
        yield from usage_change(f"{subject}: the usage", old.usage, row.usage)


def _result(row: AnyRow) -> Json:
    if isinstance(row, ToolExchange) and (row.value is UNSET or row.error is not None):
        return f"(an error) {row.error}"
    return _answer(row)


def _changed(cause: str, subject: str, old: Json, new: Json) -> Iterator[Finding]:
    """Describe how two values differ. `UNSET` stands for one that is missing."""
    if jsonio.equal(old, new):
        return
    as_text = all(value is UNSET or type(value) is str for value in (old, new))
    lines = _diff(_lines(old, as_text), _lines(new, as_text))
    diff = [*islice(lines, _MOST_DIFF_LINES)]
    if more := len([*lines]):
        diff.append(f"  … and {more} more")
    what = "is new" if old is UNSET else "is gone" if new is UNSET else "changed"
    yield Finding(cause, f"{subject} {what}", tuple(diff))


def _lines(value: Json, as_text: bool) -> list[bytes]:
    if value is UNSET:
        return []
    return (value.encode() if as_text else jsonio.pretty(value)).split(b"\n")


def _diff(old: list[bytes], new: list[bytes]) -> Iterator[str]:
    for left, right in _stretches(old, new):
        if len(left) == len(right) == 1:
            yield from side_by_side(old[left.start], new[right.start])
        else:
            yield from (f"- {shown(old[at])}" for at in left)
            yield from (f"+ {shown(new[at])}" for at in right)
