"""JSON as Ingot reads and writes it. docs/wire-format.md gives the rules.

*Data* (inputs, answers, literals) prints with sorted keys. A *structure* (a document, a cassette,
an event) prints its fields in the order that its class declares them.
"""

import json
import re
from collections.abc import Iterable
from copy import copy
from typing import Any, TypeAlias, TypeVar

import msgspec
import orjson

from ingot_ref import limits
from ingot_ref.errors import FormatError
from ingot_ref.io.text import escaped_path

Json: TypeAlias = Any
T = TypeVar("T")

Verbatim = orjson.Fragment
"""JSON text that is printed exactly as it is spelt."""

LFS_POINTER = b"version https://git-lfs."
"""How a file starts that git has not fetched."""

_NEGATIVE_ZERO = re.compile(rb"-0(?=[\s,\]}]|\Z)")
_STRING_OR_NEGATIVE_ZERO = re.compile(rb'"(?:[^"\\]++|\\.)*+"|(?<![eE])' + _NEGATIVE_ZERO.pattern)
_ORJSON_DEPTH = 254
_TOO_SHORT_TO_NEST = 2 * limits.JSON_DEPTH
_encoder = msgspec.json.Encoder()


class Structure(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    """A JSON object with fixed fields. One that holds its default is not written."""


def always_written(default: T) -> T:
    """The default of a field that may be absent on reading but is never left out on writing."""
    return msgspec.field(default_factory=lambda: copy(default))


def compact(value: Json) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def pretty(value: Json) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS | orjson.OPT_INDENT_2)


def as_given(value: Json) -> bytes:
    """Pretty, with a final newline, and with keys in the order that they have."""
    return orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def document(structure: object) -> bytes:
    """A structure as a file holds it. A file name in it that is not UTF-8 is spelt with escapes."""
    value = msgspec.to_builtins(structure, order="deterministic")
    try:
        return as_given(value)
    except orjson.JSONEncodeError:
        return as_given(_encodable(value))


def _encodable(value: Json) -> Json:
    if type(value) is dict:
        return {_encodable(key): _encodable(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return [*map(_encodable, value)]
    return escaped_path(value) if type(value) is str else value


def lines(structures: Iterable[Structure]) -> bytes:
    """One compact line for each structure. Not for any that hold data or floats."""
    return _encoder.encode_lines(structures)


def printed_size(scalar: Json) -> int:
    """Its bytes as JSON. orjson would first reserve eight times as many."""
    return len(_encoder.encode(scalar))


def equal(left: Json, right: Json) -> bool:
    """Deep equality in which `1`, `1.0` and `true` are three different values."""
    if type(left) is not type(right) or left != right:
        return False
    if type(left) is list:
        return all(map(equal, left, right))
    if type(left) is dict:
        return all(map(equal, left.values(), map(right.get, left)))
    return True


def parse(data: bytes) -> Json:
    """The value in `data`. Of a repeated key, the last counts."""
    return _parse(data)[0]


def parse_strictly(data: bytes) -> Json:
    """The value in `data`, which may not repeat any key."""
    value, may_repeat = _parse(data)
    if may_repeat:
        json.loads(data, object_pairs_hook=_refuse_repeats)
    return value


def decode(data: bytes, kind: type[T]) -> T:
    """The structure in `data`. Its data may repeat a key, but it may not repeat a field."""
    value, may_repeat = _parse(data)
    structure = convert(value, kind)
    if may_repeat:
        # Only a field has a type, so only there is the marker refused.
        convert(json.loads(data, object_pairs_hook=_mark_repeats), kind)
    return structure


def convert(value: Json, kind: type[T]) -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise FormatError(re.sub(r".*`_Repeated`", "A field is given twice", str(error))) from None


def from_python(value: object) -> Json:
    """A private copy of a caller's value, made of JSON's types alone."""
    try:
        return parse(orjson.dumps(value))
    except orjson.JSONEncodeError as error:
        raise FormatError(f"not a JSON value: {error}") from None


def refuse_lfs_pointer(data: bytes) -> None:
    if data.startswith(LFS_POINTER):
        raise FormatError("this is a git-LFS pointer; `git lfs pull` fetches the file", 1)


def _parse(data: bytes) -> tuple[Json, bool]:
    """The value, and whether an object in it may have repeated a key."""
    try:
        value = orjson.loads(data)
    except orjson.JSONDecodeError as error:
        refuse_lfs_pointer(data)
        raise FormatError(f"not valid JSON: {error}", error.lineno) from None
    printed = (
        _print_refusing_depth(value) if len(data) > _TOO_SHORT_TO_NEST else orjson.dumps(value)
    )
    if b"-" in data and _NEGATIVE_ZERO.search(data):  # orjson takes the float `-0` for an integer.
        data = _STRING_OR_NEGATIVE_ZERO.sub(lambda m: b"-0.0" if m[0] == b"-0" else m[0], data)
        value = orjson.loads(data)
    return value, _may_repeat_a_key(data, printed)


def _may_repeat_a_key(data: bytes, printed: bytes) -> bool:
    """A quick test that never misses a repeat, since looking for one takes a slow second parse.

    The parser keeps one of two equal keys, so the value prints with fewer colons than `data` has.
    Only a colon that `data` spells as an escape could make up the number.
    """
    may_escape_a_colon = b"\\" in data and rb"\u003" in data
    return may_escape_a_colon or printed.count(b":") != data.count(b":")


def _print_refusing_depth(value: Json) -> bytes:
    """Print `value`, or refuse it as too deep. Walking it in Python would cost more than parsing.

    orjson's printer has a fixed limit, so the value is wrapped in lists until that limit is ours.
    """
    for _ in range(_ORJSON_DEPTH - limits.JSON_DEPTH):
        value = [value]
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        raise FormatError(f"nested more than {limits.JSON_DEPTH} containers deep") from None


class _Repeated:
    """Stands for the value of a key that its object has twice."""


def _mark_repeats(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    members: dict[str, Json] = {}
    for key, value in pairs:
        members[key] = _Repeated() if key in members else value
    return members


def _refuse_repeats(pairs: list[tuple[str, Json]]) -> None:
    for key, value in _mark_repeats(pairs).items():
        if isinstance(value, _Repeated):
            raise FormatError(f"the key `{key}` appears twice in one object")
