"""Describes how two JSON texts differ: in value, or only in how they are written."""

import json
import re
from contextlib import suppress
from typing import Literal, NamedTuple

from ingot_conform.compare import stated
from ingot_conform.compare.findings import first_difference, shown
from ingot_ref.errors import FormatError
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[^\s"{}\[\],:]+|\S')
_MOST_TRIES = 20
_CLAUSES = {
    "string escapes": "json.escapes",
    "the text of a number": "json.floats",
    "key order": "json.key-order",
}


class Difference(NamedTuple):
    """The first part in which two JSON values differ."""

    path: str
    fault: Literal["missing", "unexpected", "wrong"]
    detail: str

    def __str__(self) -> str:
        return f"`{self.path.removeprefix('.')}` {self.detail}"


def clause_of(ways: tuple[str, ...], otherwise: str) -> str:
    return next((_CLAUSES[way] for way in ways if way in _CLAUSES), otherwise)


def value_difference(expected: Json, actual: Json, path: str = "") -> Difference | None:
    """Return the first part that differs."""
    if jsonio.equal(expected, actual):
        return None
    if type(expected) is dict and type(actual) is dict:
        surplus = [key for key in actual if key not in expected]
        for key, value in expected.items():
            place = f"{path}.{shown(key, width=40)}"
            if key not in actual:
                instead = f"; `{shown(surplus[0], width=40)}` is unexpected" if surplus else ""
                detail = f"is missing, and should be {_brief(value)}{instead}"
                return Difference(place, "missing", detail)
            if difference := value_difference(value, actual[key], place):
                return difference
        place = f"{path}.{shown(surplus[0], width=40)}"
        return Difference(place, "unexpected", "should not be there")
    if type(expected) is list and type(actual) is list and len(expected) == len(actual):
        for index, pair in enumerate(zip(expected, actual, strict=True)):
            if difference := value_difference(*pair, f"{path}[{index}]"):
                return difference
    return Difference(path, "wrong", f"should be {_brief(expected)}, not {_brief(actual)}")


def _brief(value: Json) -> str:
    return shown(jsonio.compact(value), width=80)


def respelling(expected: bytes, actual: bytes) -> tuple[str, ...]:
    """Return how two texts differ, if that is only in the spelling of the JSON in them."""
    start = first_difference(expected, actual)
    start = max(expected.rfind(space, 0, start) for space in (b" ", b"\n")) + 1
    openings = [found.start() for found in re.finditer(rb"[\[{]", expected)]
    for at in dict.fromkeys([0, start, *openings[:_MOST_TRIES]]):
        with suppress(ValueError, FormatError, RecursionError):
            wanted, got = _leading(expected[at:]), _leading(actual[at:])
            values = stated.value(jsonio.parse(wanted)), stated.value(jsonio.parse(got))
            if expected[:at] == actual[:at] and wanted != got and jsonio.equal(*values):
                return byte_difference(wanted, got)
    return ()


def _leading(text: bytes) -> bytes:
    """Return the JSON value with which `text` starts."""
    decoded = text.decode()
    return decoded[: json.JSONDecoder().raw_decode(decoded)[1]].encode()


def byte_difference(expected: bytes, actual: bytes) -> tuple[str, ...]:
    """Return how two spellings of one value differ."""
    ways = []
    if (b"\r" in expected) != (b"\r" in actual):
        ways.append("CRLF line endings" if b"\r" in actual else "LF line endings, not CRLF")
        expected, actual = expected.replace(b"\r", b""), actual.replace(b"\r", b"")
    if expected.endswith(b"\n") != actual.endswith(b"\n"):
        ways.append("a final newline" if actual.endswith(b"\n") else "no final newline")
        expected, actual = expected.removesuffix(b"\n"), actual.removesuffix(b"\n")
    wanted, got = _TOKEN.findall(expected), _TOKEN.findall(actual)
    has_other_spacing = wanted == got or _TOKEN.sub(b"", expected) != _TOKEN.sub(b"", actual)
    if has_other_spacing and expected != actual:
        ways.append("spacing")
    changed = set(wanted) ^ set(got)
    if any(token.startswith(b'"') for token in changed):
        ways.append("string escapes")
    if any(not token.startswith(b'"') for token in changed):
        ways.append("the text of a number")
    if len({jsonio.as_given(stated.value(jsonio.parse(one))) for one in (expected, actual)}) > 1:
        ways.append("key order")
    return tuple(ways) or ("a repeated key",)
