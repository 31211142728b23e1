"""Reads and writes JSON exactly as Ingot does. docs/wire-format.md gives the rules.

*Data* (inputs, answers, literals) prints with sorted keys. A *structure* (a document, a cassette,
an event) prints its fields in the order that its class declares them.
"""

import json
import math
import re
from collections.abc import Callable, Iterable
from copy import copy
from typing import Any, TypeAlias, TypeVar

import msgspec

from ingot_ref import limits
from ingot_ref.errors import FormatError
from ingot_ref.io import json_text
from ingot_ref.io.text import escaped_path

Json: TypeAlias = Any
T = TypeVar("T")

LFS_POINTER = b"version https://git-lfs."
"""The start of the placeholder that git-LFS leaves for a file that it has not fetched."""

_INTEGERS = range(-(2**63), 2**64)
_LEAST_WITH_EXPONENT = 1e16
_PLACEHOLDER = rb'"\/"'  # No value prints as this, since a slash is never escaped.
_TOO_SHORT_TO_NEST = 2 * limits.JSON_DEPTH
_TOO_DEEP = f"JSON nested more than {limits.JSON_DEPTH} containers deep"
_encoder = msgspec.json.Encoder()
_sorting_encoder = msgspec.json.Encoder(order="sorted")  # [json.key-order]


class Verbatim:
    """Text that `as_given` copies to its output unchanged, even if it is not valid JSON."""

    def __init__(self, text: str | bytes) -> None:
        self.text = text.encode() if isinstance(text, str) else text


class Structure(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    """A JSON object with fixed fields. A field that holds its default value is not written."""


def always_written(default: T) -> T:
    """Declare a field that is optional when reading, but is written even if it holds `default`."""
    return msgspec.field(default_factory=lambda: copy(default))


def compact(value: Json) -> bytes:
    return _print(value, _sorting_encoder)  # [json.compact] [json.escapes]


def pretty(value: Json) -> bytes:
    return msgspec.json.format(_print(value, _sorting_encoder), indent=2)  # [json.pretty]


def as_given(value: Json) -> bytes:
    """Return `value` as indented JSON with a final newline, without sorting its keys."""
    texts: list[bytes] = []

    def set_aside(verbatim: Verbatim) -> msgspec.Raw:
        texts.append(verbatim.text)
        return msgspec.Raw(_PLACEHOLDER)

    printed = _print(value, msgspec.json.Encoder(enc_hook=set_aside))
    first, *rest = (msgspec.json.format(printed, indent=2) + b"\n").split(_PLACEHOLDER)
    return first + b"".join(map(bytes.__add__, texts, rest))


def document(structure: object) -> bytes:
    """Return the bytes of a JSON file that holds `structure`.

    If it contains a file name that is not UTF-8, the invalid bytes are written as escapes.
    """
    value = msgspec.to_builtins(structure, order="deterministic")
    try:
        return as_given(value)
    except UnicodeEncodeError:
        return as_given(_with_each(str, escaped_path, value))


def _print(value: Json, encoder: msgspec.json.Encoder) -> bytes:
    printed = encoder.encode(value)
    if type(value) is not str and json_text.may_hold_a_large_float(printed):
        return encoder.encode(_with_each(float, _with_signed_exponent, value))
    return printed


def _with_signed_exponent(number: float) -> Json:
    """Format a large float with a signed exponent. Ingot writes `1e+16`, and msgspec `1e16`."""
    is_large = _LEAST_WITH_EXPONENT <= abs(number) < math.inf
    return msgspec.Raw(repr(number)) if is_large else number  # [json.floats]


def _with_each(kind: type[T], change: Callable[[T], Json], value: Json) -> Json:
    if isinstance(value, dict):
        return {_with_each(kind, change, k): _with_each(kind, change, value[k]) for k in value}
    if isinstance(value, (list, tuple)):
        return [_with_each(kind, change, item) for item in value]
    return change(value) if type(value) is kind else value


def lines(structures: Iterable[Structure]) -> bytes:
    """Return one compact JSON line for each structure. They must hold no free data or floats."""
    return _encoder.encode_lines(structures)


def printed_size(scalar: Json) -> int:
    return len(_encoder.encode(scalar))


def equal(left: Json, right: Json) -> bool:
    """Compare two JSON values deeply, treating `1`, `1.0` and `true` as three different values."""
    if type(left) is not type(right) or left != right:  # [values.strict-equality]
        return False
    if type(left) is list:  # [values.deep-equality]
        return all(map(equal, left, right))
    if type(left) is dict:
        return all(map(equal, left.values(), map(right.get, left)))
    return True


def entries(value: Json) -> dict[str | int, Json]:
    """Return the members of a list or object, by index or key. Any other value has none."""
    if type(value) is list:
        return dict(enumerate(value))
    return value if type(value) is dict else {}


def parse(data: bytes) -> Json:
    """Parse JSON. If an object repeats a key, the last value wins."""
    return _parse(data)[0]  # [cassettes.exact-floats]


def parse_strictly(data: bytes) -> Json:
    """Parse JSON, and raise `FormatError` if any object repeats a key."""
    value, may_repeat = _parse(data)
    if may_repeat:
        _parse_again(data, _refuse_repeats)
    return value


def decode(data: bytes, kind: type[T]) -> T:
    """Parse JSON into `kind`. A repeated field is an error, but free data may repeat a key."""
    value, may_repeat = _parse(data)
    structure = convert(value, kind)
    if may_repeat:
        # The marker for a repeat fails the type check of a field. Free data has no type check.
        convert(_parse_again(data, _mark_repeats), kind)  # [json.repeated-field]
    return structure


def convert(value: Json, kind: type[T]) -> T:
    """Convert parsed JSON to a `kind`, or raise a `FormatError` that says what does not fit."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        message = re.sub(r".*`_Repeated`", "A field is given twice", str(error))
    refused = re.findall(r"^Invalid (?:enum )?value '(.*)' - at", message)
    if found := re.fullmatch(r"Invalid enum value (.* - at `\$(.*)`)", message):
        from msgspec.inspect import type_info

        if choices := _choices(type_info(kind), re.findall(r"\[|(?<=\.)[\w$-]+", found[2])):
            message = f"Expected one of {', '.join(map(repr, choices))}, got {found[1]}"
    raise FormatError(message).about(*refused)


def _choices(kind: object, path: list[str]) -> list[object]:
    """Return the values that `kind` allows at `path`, which msgspec's message leaves out."""
    from msgspec import inspect

    match kind, path:
        case inspect.LiteralType(values=values), []:
            return [*values]
        case inspect.EnumType(cls=members), []:
            return [member.value for member in members]
        case inspect.UnionType(types=types), _:
            return [*dict.fromkeys(value for one in types for value in _choices(one, path))]
        case inspect.StructType(fields=fields), [name, *rest]:
            return _choices(next((f.type for f in fields if f.encode_name == name), None), rest)
        case inspect.CollectionType(item_type=item) | inspect.DictType(value_type=item), [_, *rest]:
            return _choices(item, rest)
        case inspect.Metadata(type=inner), _:
            return _choices(inner, path)
    return []


def from_python(value: object) -> Json:
    """Return a copy of a caller's value that uses only JSON types, or raise `FormatError`."""
    try:
        return parse(json.dumps(value, allow_nan=False).encode())
    except (TypeError, ValueError, RecursionError) as error:
        raise FormatError(f"not a JSON value: {error}") from None


def refuse_lfs_pointer(data: bytes) -> None:
    if data.startswith(LFS_POINTER):
        raise FormatError("this is a git-LFS pointer; `git lfs pull` fetches the file", 1)


def _parse(data: bytes) -> tuple[Json, bool]:
    """Return the parsed value, and whether an object in it may have repeated a key."""
    try:
        value = msgspec.json.decode(data)  # [json.strict]
        if len(data) > _TOO_SHORT_TO_NEST and json_text.is_deeper_than(value, limits.JSON_DEPTH):
            raise FormatError(_TOO_DEEP)
        printed = _encoder.encode(value)
        is_usual = json_text.is_printed_again(data, printed)
        if json_text.holds_a_long_integer(value) or (
            not is_usual and json_text.may_hold_a_negative_zero(data)
        ):
            value = json.loads(data, parse_int=_integer)
    except (msgspec.DecodeError, UnicodeDecodeError, OverflowError) as error:
        refuse_lfs_pointer(data)
        raise _not_json(data, str(error)) from None
    except RecursionError:
        raise FormatError(_TOO_DEEP) from None
    return value, not is_usual and json_text.may_repeat_a_key(data, printed)


def _parse_again(data: bytes, make_object: Callable[[list[tuple[str, Json]]], Json]) -> Json:
    try:
        return json.loads(data, object_pairs_hook=make_object)
    # The first parse dropped a repeated key's first value without checking its depth.
    except RecursionError:
        raise FormatError(_TOO_DEEP) from None


def _integer(digits: str) -> int | float:
    """Parse an integer as Ingot does: `-0`, and integers beyond 64 bits, become floats."""
    if digits == "-0":
        return -0.0
    number = int(digits)
    return number if number in _INTEGERS else float(number)  # [json.integers]


def _not_json(data: bytes, complaint: str) -> FormatError:
    """Return an error that gives the line, column and cause of a JSON syntax error.

    msgspec gives only a byte offset, and only for some errors.
    """
    try:
        data.decode()
    except UnicodeDecodeError as error:
        return _at(data, error.start, "a byte that is not UTF-8")
    if data.startswith("\ufeff".encode()):
        return _at(data, 0, "it starts with a byte order mark")
    found = re.fullmatch(r"JSON is malformed: (.*) \(byte (\d+)\)", complaint)
    end = int(found[2]) if found else len(data.rstrip())
    if (number := json_text.first_infinite_number(data)) and number.start() <= end:
        spelling = number[0][:30].decode()
        return _at(data, number.start(), f"`{spelling}` is not a number that JSON can hold")
    return _at(data, end, found[1] if found else "it ends too soon")


def _at(data: bytes, offset: int, cause: str) -> FormatError:
    line = data[data.rfind(b"\n", 0, offset) + 1 : offset].decode(errors="replace")
    return FormatError(f"not valid JSON: {cause}", data.count(b"\n", 0, offset) + 1, len(line) + 1)


class _Repeated:
    """A marker that replaces the value of a repeated key."""


def _mark_repeats(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    members: dict[str, Json] = {}
    for key, value in pairs:
        members[key] = _Repeated() if key in members else value
    return members


def _refuse_repeats(pairs: list[tuple[str, Json]]) -> None:
    for key, value in _mark_repeats(pairs).items():
        if isinstance(value, _Repeated):
            raise FormatError(f"the key `{key}` appears twice in one object")
