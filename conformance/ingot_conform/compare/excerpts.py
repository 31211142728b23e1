"""Builds excerpts: a few lines of text or JSON, with the faulty part marked."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from ingot_conform.compare.findings import Excerpt, shown
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json
from ingot_ref.io.text import printable

JsonPath: TypeAlias = tuple[str | int, ...]
Line: TypeAlias = tuple[str, list[tuple[int, int]]]
"""Raw text, and where each of its marked parts starts and ends."""

_WIDTH, _JSON_WIDTH = 400, 72
_MOST_LINES, _DEEPEST = 40, 12


def excerpt(title: str, lines: Iterable[Line]) -> Excerpt:
    """Return `lines` escaped, and cut to the part around the first mark if they are many."""
    kept = list(lines)
    if len(kept) > _MOST_LINES:
        kept = _fewer(kept)
    escaped = [_escaped(*line) for line in kept]
    marks = [(row, *span) for row, (_, spans) in enumerate(escaped) for span in spans]
    return Excerpt(shown(title), tuple(text for text, _ in escaped), tuple(marks))


def _fewer(lines: list[Line]) -> list[Line]:
    """Keep the start, and the lines around the first mark or, without one, the end."""
    focus = next((row for row, (_, spans) in enumerate(lines) if spans), len(lines))
    head = _MOST_LINES // 4
    start = max(head, min(focus - head, len(lines) - (_MOST_LINES - head)))
    end = start + _MOST_LINES - head
    kept = lines[:head]
    if start > head:
        kept.append(plain(f"… {start - head} more"))
    kept += lines[start:end]
    if end < len(lines):
        kept.append(plain(f"… {len(lines) - end} more"))
    return kept


def _escaped(text: str, spans: list[tuple[int, int]]) -> Line:
    """Return the line escaped, and cut to the part around its first mark."""
    first = max(0, spans[0][0] - _WIDTH // 2) if spans else 0
    part, dots = text[first : first + _WIDTH], "…" if first else ""

    def offset(place: int) -> int:
        return len(dots + printable(part[: place - first]))

    moved = [(offset(start), offset(end)) for start, end in spans if start < first + _WIDTH]
    return dots + printable(part) + ("…" if first + _WIDTH < len(text) else ""), moved


def plain(text: str) -> Line:
    return text, []


def marked(text: str) -> Line:
    """Return a line that is marked from its indentation to its end."""
    return text, [(len(text) - len(text.lstrip()), len(text))]


def marking(word: str, text: str) -> Line:
    """Return a line in which `word`, in any letter case, is marked wherever it stands."""
    return text, [found.span() for found in re.finditer(re.escape(word), text, re.IGNORECASE)]


def lines_with(title: str, text: str, word: str) -> Excerpt:
    """Return the lines of `text` that hold `word`, with the word marked."""
    lines = (marking(word, line.strip()) for line in text.split("\n"))
    return excerpt(title, (line for line in lines if line[1]))


def text_without(title: str, text: str, absent: str) -> Excerpt:
    """Return `text`, and under it a marked line which says that `absent` is not there."""
    lines = [line.rstrip() for line in text.split("\n") if line.strip()]
    return excerpt(title, [*map(plain, lines), missing(absent)])


def missing(what: str, indent: str = "") -> Line:
    """Return the marked line that stands for something absent."""
    return marked(f"{indent}(no {what})")


def json_whole(name: str, value: Json) -> Excerpt:
    """Return an excerpt of all of `value`, for a fault that is not in one place."""
    return excerpt(name, map(plain, json_lines(value)))


def json_part(name: str, root: Json, path: JsonPath, word: str = "") -> Excerpt:
    """Return the object or list in `root` that holds `path`, with that entry marked.

    `name` says what `root` is. An entry that is absent is shown as such. With `word`, only that
    part of the entry is marked.
    """
    if not path or type(root) not in (dict, list):
        return excerpt(name, (_mark(line, word) for line in json_lines(root)))
    parent, depth = root, 0
    while depth < len(path) - 1 and type(jsonio.entries(parent).get(path[depth])) in (dict, list):
        parent, depth = parent[path[depth]], depth + 1
    entries, target = jsonio.entries(parent), path[depth]
    lines: list[Line] = []
    for number, (key, value) in enumerate(entries.items(), 1):
        if key == target:
            lines += [_mark(line, word) for line in json_lines(value, "  ", _label(key))]
        else:
            lines.append(plain(f"  {_label(key)}{_cut(_compact(value))}"))
        if number < len(entries):
            lines[-1] = f"{lines[-1][0]},", lines[-1][1]
    if target not in entries:
        lines.append(missing(f'"{target}"' if type(target) is str else f"item {target}", "  "))
    opening, closing = "{}" if type(parent) is dict else "[]"
    title = f"{name}, at `{path_text(path[:depth])}`" if depth else name
    return excerpt(title, [plain(opening), *lines, plain(closing)])


def json_with(name: str, root: Json, word: str) -> Excerpt:
    """Return the first part of `root` that holds `word`, with the word marked."""
    written = _compact(word)[1:-1]
    path: JsonPath = ()
    value = root
    while len(path) < _DEEPEST:
        entries = jsonio.entries(value)
        key = next((k for k in entries if written in _label(k) + _compact(entries[k])), None)
        if key is None:
            break
        path, value = (*path, key), entries[key]
    return json_part(name, root, path, written)


def path_to(root: Json, part: Json) -> JsonPath:
    """Return where `part` is in `root`, the shallowest place first, or `()` if it is not there."""
    places: list[tuple[JsonPath, Json]] = [((), root)]
    for path, value in places:
        if type(value) is type(part) and value == part:
            return path
        places += [((*path, key), item) for key, item in jsonio.entries(value).items()]
    return ()


def json_lines(value: Json, indent: str = "", label: str = "") -> Iterator[str]:
    """Yield `value` as indented JSON, in which whatever fits on one line stays on one."""
    whole, entries = f"{indent}{label}{_compact(value)}", jsonio.entries(value)
    if len(whole) <= _JSON_WIDTH or not entries or len(indent) > 2 * _DEEPEST:
        yield whole
        return
    opening, closing = "{}" if type(value) is dict else "[]"
    yield f"{indent}{label}{opening}"
    for number, (key, item) in enumerate(entries.items(), 1):
        *lines, last = json_lines(item, f"{indent}  ", _label(key))
        yield from lines
        yield last + ("," if number < len(entries) else "")
    yield indent + closing


def path_text(path: Sequence[str | int]) -> str:
    return "".join(f"[{s}]" if type(s) is int else f".{s}" for s in path).removeprefix(".")


def _mark(line: str, word: str) -> Line:
    return marking(word, line) if word else marked(line)


def _label(key: str | int) -> str:
    return f"{_compact(key)}: " if type(key) is str else ""


def _compact(value: Json) -> str:
    return jsonio.compact(value).decode()


def _cut(text: str) -> str:
    return text if len(text) <= _JSON_WIDTH else f"{text[:_JSON_WIDTH]}…"
