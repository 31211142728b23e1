"""How two transcripts differ, as short diffs that each have a place in the source."""

from collections.abc import Iterator
from difflib import SequenceMatcher

import msgspec

from ingot_ref.formats.transcript import Entry, label_of
from ingot_ref.project.transcripts.calls import prompt_of
from ingot_ref.project.transcripts.conditions import FAILED
from ingot_ref.project.transcripts.failures import REASON

_MOST_LINES = 12
_MOST_PAIRS = 10**6


class Change(msgspec.Struct, frozen=True):
    """An entry that is new, is gone or is different."""

    old: Entry | None
    new: Entry | None
    position: int
    """The index of `new`, or of the new transcript's entry that follows where `old` was."""

    @property
    def labels(self) -> list[str]:
        """The labels of the fields that differ."""
        old, new = (entry.fields if entry else [] for entry in (self.old, self.new))
        differing = [part for part in new if part not in old] + [p for p in old if p not in new]
        return list(dict.fromkeys(map(label_of, differing)))

    @property
    def is_of_the_result(self) -> bool:
        """Whether the entry is an output, a field of the final memory, or the run's ending."""
        entry = self.new or self.old
        return entry is not None and _kind(entry).split()[0] in ("output", "store", "failed")

    @property
    def summary(self) -> str:
        """The change in a few words."""
        if self.old is None or self.new is None:
            entry = self.old or self.new
            assert entry
            words = prompt_of(entry).partition(":")[2].split()
            start = " ".join(word for word in words[:9] if word not in ("|", ">"))
            quoted = f' ("{start}{"…" if words[9:] else ""}")' if start else ""
            return f"`{entry.heading}`{quoted} {'is new' if self.new else 'no longer happens'}"
        if self.old.heading != self.new.heading:
            return f"`{self.old.heading}` is now `{self.new.heading}`"
        what = ", ".join(label for label in self.labels if label != "answered by")
        return f"`{self.new.heading}` differs in {what or 'who answered, or in tokens'}"

    def diff(self) -> list[str]:
        """Return the lines that differ, under the heading and the label that they belong to."""
        old, new = (entry.text.split("\n") if entry else [] for entry in (self.old, self.new))
        lines, shown = [], set()
        for tag, i, end_i, j, end_j in SequenceMatcher(None, old, new).get_opcodes():
            if tag == "equal":
                continue
            parents = _parents(old, i) if i < end_i else _parents(new, j)
            for above in parents:
                if above not in shown and above in old and above in new:
                    shown.add(above)
                    lines.append(f"  {above}")
            lines += _first([f"- {line}" for line in old[i:end_i]])
            lines += _first([f"+ {line}" for line in new[j:end_j]])
        return _first(lines, 2 * _MOST_LINES)


def changes(old: list[Entry], new: list[Entry]) -> Iterator[Change]:
    """Yield each entry that was added, removed or edited.

    Equal entries are matched first. Of the rest, two of the same kind count as one edited entry.
    """
    for left, right in _differing([*map(_compared, old)], [*map(_compared, new)]):
        kinds = [_kind(old[i]) for i in left], [_kind(new[j]) for j in right]
        is_large = len(left) * len(right) > _MOST_PAIRS  # Then `autojunk` keeps the time linear.
        for tag, i, end_i, j, end_j in SequenceMatcher(None, *kinds, is_large).get_opcodes():
            if tag == "equal":
                for at_old, at_new in zip(left[i:end_i], right[j:end_j], strict=True):
                    yield Change(old[at_old], new[at_new], at_new)
            else:
                for at in left[i:end_i]:
                    yield Change(old[at], None, right.start + j)
                for at in right[j:end_j]:
                    yield Change(None, new[at], at)


def _compared(entry: Entry) -> str:
    """Return the text of an entry without a failure's message, which a release may reword."""
    return entry.without([REASON]).text if entry.heading == FAILED else entry.text


def _differing(old: list[str], new: list[str]) -> Iterator[tuple[range, range]]:
    """Yield the ranges of `old` and `new` that do not match."""
    for tag, i, end_i, j, end_j in SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            yield range(i, end_i), range(j, end_j)


def _kind(entry: Entry) -> str:
    """Return what stays the same when a step is edited: `ask`, `if` or `call fs.read`."""
    words = entry.heading.replace("<", " ").replace("finished", "failed").split()
    return " ".join(words[: 2 if words[0] in ("call", "verify", "output", "store") else 1])


def _parents(lines: list[str], index: int) -> list[str]:
    """Return the heading above a line and, if the line is part of a value, its field's label."""
    if not lines[index].startswith("    "):
        return lines[:1] if index else []
    return [lines[0], next(line for line in lines[index::-1] if not line.startswith("    "))]


def _first(lines: list[str], most: int = _MOST_LINES // 2) -> list[str]:
    """Return the first `most` lines, and a line that counts the rest."""
    if len(lines) <= most + 1:
        return lines
    return [*lines[:most], f"  ... and {len(lines) - most} more lines"]
