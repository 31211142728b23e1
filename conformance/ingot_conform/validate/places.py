"""Finds the line on which each part of a JSON or TOML document begins, which parsers discard.

If a document does not parse, this reads as far as it can, so that its kind can still be detected.
"""

import json
import re
import tomllib
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import TypeAlias

from ingot_ref.document.ir import Path

# Match an unclosed string as one token. Otherwise each quote would rescan the rest of the text.
_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_JSON_TOKEN = re.compile(rf'{_STRING}|[^\s"{{}}\[\],:]+|\S')
_TOML_TOKEN = re.compile(
    r'"""(?:[^"\\]++|\\[\s\S]|"(?!""))*+"{0,5}'
    r"|'''[\s\S]*?(?:'{3,5}|\Z)"
    rf"|{_STRING}|'[^'\n]*'|#.*|[^\s\"'#{{}}\[\],=]+|\S"
)
_DEEPEST = 200
_Tokens: TypeAlias = Generator[tuple[str, int], None, None]


def places(text: str, is_toml: bool) -> Iterator[tuple[Path, int]]:
    """Yield the path and line of each key and list item, in the order of the text."""
    return _in_toml(_tokens(_TOML_TOKEN, text)) if is_toml else _in_json(text)


def _tokens(pattern: re.Pattern[str], text: str) -> _Tokens:
    line, counted = 1, 0
    for match in pattern.finditer(text):
        line += text.count("\n", counted, match.start())
        counted = match.start()
        if not match[0].startswith("#"):
            yield match[0], line
        if match[0] == "'":  # A TOML string that is never closed.
            return


def _in_json(text: str) -> Iterator[tuple[Path, int]]:
    tokens = _tokens(_JSON_TOKEN, text)
    for token, line in tokens:
        yield (), line
        yield from _within(token, tokens, (), ":")
        break


def _within(opening: str, tokens: _Tokens, path: Path, equals: str) -> Iterator[tuple[Path, int]]:
    """Yield the path and line of each part of the value whose first token is `opening`."""
    if len(path) > _DEEPEST:
        tokens.close()
    if opening not in ("{", "["):
        return
    index, key = 0, ""
    for token, line in tokens:
        if token in ("}", "]"):
            return
        if token == ",":
            index, key = index + 1, ""
        elif opening == "[":
            yield (*path, index), line
            yield from _within(token, tokens, (*path, index), equals)
        elif token == equals:
            yield from _member((*path, *_names(key, equals)), line, tokens, equals)
            key = ""
        else:
            key = key + token if equals == "=" else token


def _member(path: Path, line: int, tokens: _Tokens, equals: str) -> Iterator[tuple[Path, int]]:
    yield path, line
    yield from _within(next(tokens, ("", 0))[0], tokens, path, equals)


def _in_toml(tokens: _Tokens) -> Iterator[tuple[Path, int]]:
    table: Path = ()
    last_index: dict[Path, int] = {}
    key, key_line, brackets = "", 0, 0
    for token, line in tokens:
        if line != key_line:
            key, key_line, brackets = "", line, 0
        if token == "=":
            yield from _member((*table, *_names(key, "=")), line, tokens, "=")
        elif token == "[":
            brackets += 1
        elif token != "]":
            key += token
        elif brackets:
            *outer, name = _names(key, "=")
            table = ()
            for step in outer:
                table = (*table, step)
                if table in last_index:
                    table = (*table, last_index[table])
            table = (*table, name)
            if brackets == 2:
                last_index[table] = last_index.get(table, -1) + 1
                table = (*table, last_index[table])
            brackets = 0
            yield table, line


def _names(key: str, equals: str) -> list[str]:
    """Return a key's names, without quotes or escapes. A dotted TOML key has several."""
    with suppress(ValueError, RecursionError):
        if equals == ":":
            return [json.loads(key) if "\\" in key else key.strip('"')]
        names, table = [], tomllib.loads(f"{key} = 0")
        while table:
            name, table = table.popitem()
            names.append(name)
        return names or [key]
    return [key]
