"""The transcript file: a run as plain text, kept beside its cassette. See docs/transcripts.md.

A transcript is a list of entries. An entry has a heading, which starts in the first column, and
fields, which are indented by two spaces:

    ask<outlook>
      prompt: A short text follows a colon.
      context = {"any other value": "is JSON, and follows an equals sign"}
      answer:
        | A longer value has a line for each of its own.
        > A long line goes on after each sentence.

Two different values are never written the same way, so transcripts are compared as text.
"""

import hashlib
import json
import os
import re
from collections.abc import Collection
from functools import lru_cache

import msgspec

from ingot_ref.errors import FormatError
from ingot_ref.io import files, jsonio
from ingot_ref.io.jsonio import Json
from ingot_ref.io.text import printable

SUFFIX = ".transcript"
FIRST_LINE = "ingot transcript 1"

_SHORT = 100
_LONG_LINE = 240
_MOST_LINES = 400
_LINES_AT_EACH_END = 100
_BINARY = re.compile(r"[A-Za-z0-9+/_-]{240,}={,2}")
_PIECE_OF_A_LINE = re.compile(r".{1,120}+\Z|.{60,119}[ ,]|.{120}")
_FIELD = re.compile(r"  (\S[^:=]*?)(?::| =)(?: |\n|$)")


class Entry(msgspec.Struct, gc=False):
    """One thing that a run did. Each field is kept as the text that the file has for it."""

    heading: str
    fields: list[str] = []

    @property
    def text(self) -> str:
        return "\n".join([self.heading, *self.fields])

    def labelled(self, labels: Collection[str]) -> list[str]:
        """Return the fields whose label starts with one of these words."""
        return [field for field in self.fields if label_of(field).partition(" ")[0] in labels]

    def without(self, labels: Collection[str]) -> "Entry":
        """Return this entry without the fields that `labelled` would return."""
        dropped = self.labelled(labels)
        return Entry(self.heading, [field for field in self.fields if field not in dropped])


def path_for(cassette: files.PathLike) -> str:
    """Return the path of a cassette's transcript: `a.transcript` for `a.json`."""
    path = os.fspath(cassette)
    return (path[:-5] if path[-5:].lower() == ".json" else path) + SUFFIX


def text_of(entries: list[Entry]) -> str:
    lines = [FIRST_LINE]
    for entry in entries:
        lines += ["", entry.heading, *entry.fields]
    return "\n".join([*lines, ""])


def field(label: str, value: Json) -> str:
    """Return the field that shows `value`. Binary data and very long values are abbreviated."""
    is_text = type(value) is str
    text = value if is_text else jsonio.compact(value).decode()
    start = f"  {printable(label)}{':' if is_text else ' ='}"
    if 0 < len(text) <= _SHORT and text.isprintable() and text.strip() == text:
        return f"{start} {text}"
    if not is_text:
        text = jsonio.pretty(value).decode()
    block = "\n".join([_line(line) for line in text.split("\n")])
    if block.count("\n") >= _MOST_LINES:
        lines, kept = block.split("\n"), _LINES_AT_EACH_END
        middle = lines[kept:-kept]
        gap = f"    ~ {len(middle):,} lines left out, checksum {_checksum(''.join(middle))}"
        block = "\n".join([*lines[:kept], gap, *lines[-kept:]])
    return f"{start}\n{block}"


def exact_field(label: str, value: Json) -> str:
    """Return a field that holds all of `value` as JSON, for `value_of` to read back."""
    text = _escaped(jsonio.compact(value).decode())
    if len(text) <= _SHORT:
        return f"  {printable(label)} = {text}"
    lines = [f"    | {_escaped(line)}" for line in jsonio.pretty(value).decode().split("\n")]
    return "\n".join([f"  {printable(label)} =", *lines])


def label_of(field: str) -> str:
    match = _FIELD.match(field)
    return match[1] if match else ""


def value_of(field: str) -> Json:
    """Return the value of a field that `exact_field` wrote."""
    try:
        return jsonio.parse(field.partition("=")[2].replace("\n    |", "\n").encode())
    except FormatError as error:
        raise FormatError(f"the value of `{label_of(field)}` is {error.within_line}") from None


def parse(text: str) -> list[Entry]:
    """Return the entries of a transcript. Blank lines and spaces at a line's end do not count."""
    entries: list[tuple[str, list[list[str]]]] = []
    for number, line in enumerate(text.split("\n"), 1):
        line = line.rstrip()
        if not line:
            continue
        if not entries and line != FIRST_LINE:
            raise FormatError(f"line {number}: a transcript starts with `{FIRST_LINE}`", number)
        if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
            message = "it has conflict markers from a merge, which `ingot-ref mend` resolves"
            raise FormatError(f"line {number}: {message}", number)
        if line[0] != " ":
            entries.append((line, []))
        elif line.startswith("    ") and entries[-1][1]:
            entries[-1][1][-1].append(line)
        elif _FIELD.match(line):
            entries[-1][1].append([line])
        else:
            raise FormatError(f"line {number}: this is not a field such as `  name: text`", number)
    if len(entries) < 2:
        raise FormatError("the transcript is empty", 1)
    return [Entry(heading, [*map("\n".join, fields)]) for heading, fields in entries[1:]]


def read_text(path: files.PathLike) -> str:
    data = files.read_bytes(path)
    with files.naming(path):
        return data.decode("utf-8-sig")


def check_first_line(path: files.PathLike) -> None:
    """Raise `FormatError` if the file is not a transcript, however damaged."""
    if FIRST_LINE not in read_text(path):
        raise FormatError(f"{path}: not a transcript")


def load_transcript(path: files.PathLike) -> list[Entry]:
    text = read_text(path)
    with files.naming(path):
        return parse(text)


def save_transcript(cassette: files.PathLike, text: str) -> None:
    """Write the transcript of the cassette at this path, as private as the cassette is."""
    files.write_atomically(path_for(cassette), text.encode(), as_private_as=cassette)


@lru_cache(maxsize=256)  # An answer often comes again in the next prompt.
def _line(line: str) -> str:
    """Return one line of a value, written so that no editor or git hook would change it."""
    if not line:
        return "    |"
    mark = "|"
    if not line.isprintable():
        mark, line = "=", _escaped(jsonio.compact(line).decode())
    elif line[-1] in " $":
        line += "$"
    if len(line) <= _SHORT:
        return f"    {mark} {line}"
    # Breaking at sentences, and not at a width, keeps an edit from moving the lines after it.
    sentences = line.split(". ")
    if max(map(len, sentences)) > _LONG_LINE:
        sentences = [_cut(part) if len(part) > _LONG_LINE else part for part in sentences]
    return f"    {mark} " + ".\n    > ".join(sentences)


def _cut(sentence: str) -> str:
    """Return a very long sentence on several lines. Each but the last ends in a backslash."""
    pieces = _PIECE_OF_A_LINE.findall(sentence)
    if not all(" " in piece for piece in pieces[:-1]):
        pieces = _PIECE_OF_A_LINE.findall(_BINARY.sub(_abbreviation, sentence))
    return "\\\n    > ".join(pieces)


def _abbreviation(data: re.Match[str]) -> str:
    return f"[{len(data[0]):,} characters of binary data, checksum {_checksum(data[0])}]"


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _escaped(json_text: str) -> str:
    """Return JSON with an escape for each character that a terminal would obey or hide."""
    if json_text.isprintable():
        return json_text
    return "".join(c if c.isprintable() else _as_escape(c) for c in json_text)


def _as_escape(character: str) -> str:
    return "\\u007f" if character == "\x7f" else json.dumps(character)[1:-1]
