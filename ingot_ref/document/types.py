"""Parses type expressions, and checks values against them. Values are never converted.

Language 0.1 §4 defines the type names, Language 0.2 §6 optionals and unions, and Runtime 0.1 §6.1
the forms of `file` and `bytes`.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from typing import TypeAlias

import msgspec

from ingot_ref import limits
from ingot_ref.document.ir import Record
from ingot_ref.errors import LimitExceeded
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json


class ListType(msgspec.Struct, frozen=True):
    item: "Type"


class UnionType(msgspec.Struct, frozen=True):
    """`A | B`. An optional is a union with `NULL`."""

    members: "tuple[Type, ...]"


Type: TypeAlias = str | ListType | UnionType
"""A parsed type. A string names a built-in type, a record or an undeclared type."""

_Fault: TypeAlias = tuple[str, Type, Json]
"""The path to the first part of a value that does not fit, the type wanted there, and that part."""

NULL = "?"
"""The type of `null`. An optional type is a union that includes it."""

LITERAL_TYPES = {str: "string", int: "int", float: "float", bool: "bool"}
"""The type of a literal, by the Python type of its value."""

PROSE = ("text", "markdown")
BINARY = frozenset({"file", "bytes"})

_BASE64 = re.compile(r"[A-Za-z0-9+/]*={0,2}")  # [types.bytes-unbroken]
_PLAIN: dict[str, frozenset[type]] = {
    "string": frozenset([str]),
    "text": frozenset([str]),
    "markdown": frozenset([str]),
    "int": frozenset([int]),  # [types.int-token]
    "float": frozenset([int, float]),  # [types.widening]
    "bool": frozenset([bool]),
    "json": frozenset([str, int, float, bool, list, dict, type(None)]),  # [types.json]
    NULL: frozenset([type(None)]),
}
"""The built-in types that are checked by the Python type of the JSON value alone."""

_SHAPED: dict[str, Callable[[Json], bool]] = {
    "bytes": lambda value: (  # [types.bytes]
        type(value) is str and len(value) % 4 == 0 and _BASE64.fullmatch(value) is not None
    ),
    # [types.file] [types.file-fields] [tools.binary]
    "file": lambda value: type(value) is dict and type(value.get("path")) is str,
}

BUILT_IN = (*_PLAIN, *_SHAPED)


@lru_cache(maxsize=4096)
def parse_type(text: str) -> Type:
    """Parse a type expression. Text that does not parse is returned as an undeclared name."""
    if text.count("[") + text.count("(") > limits.TYPE_DEPTH:
        raise LimitExceeded(f"a type has more than {limits.TYPE_DEPTH} brackets")
    tokens = ["", *reversed(re.findall(r"\[\]|[^\s\[\]()|?]+|\S", text))]
    try:
        parsed = _union(tokens)
    except (IndexError, ValueError):
        return text
    return parsed if tokens == [""] else text


def _union(tokens: list[str]) -> Type:
    members = [_postfixed(tokens)]
    while tokens[-1] == "|":
        tokens.pop()
        members.append(_postfixed(tokens))
    return _one_of(members)


def _postfixed(tokens: list[str]) -> Type:
    parsed: Type = tokens.pop()
    if parsed == "(":
        parsed = _union(tokens)
        if tokens.pop() != ")":
            raise ValueError
    while tokens[-1] in ("[]", "?"):
        parsed = ListType(parsed) if tokens.pop() == "[]" else _one_of([parsed, NULL])
    return parsed


def _one_of(types: list[Type]) -> Type:
    flat = dict.fromkeys(m for t in types for m in (t.members if type(t) is UnionType else [t]))
    return UnionType(tuple(flat)) if len(flat) > 1 else next(iter(flat))


def spell(type_: Type) -> str:
    """Return a type as text, for a message."""
    if isinstance(type_, UnionType):
        return " | ".join(map(spell, type_.members))
    if isinstance(type_, ListType):
        item = spell(type_.item)
        return f"({item})[]" if isinstance(type_.item, UnionType) else f"{item}[]"
    return "null" if type_ == NULL else type_


def names_in(type_: Type) -> Iterator[str]:
    """Yield the names in a type, without looking inside records."""
    if isinstance(type_, str):
        yield type_
    else:
        for part in type_.members if isinstance(type_, UnionType) else [type_.item]:
            yield from names_in(part)


def is_optional(type_: Type) -> bool:
    return isinstance(type_, UnionType) and NULL in type_.members


class Types:
    """The built-in types and the records that one document declares."""

    def __init__(self, records: Mapping[str, Record]) -> None:
        self.records = {
            name: [(field.name, parse_type(field.type)) for field in record.fields]
            for name, record in records.items()
            if name not in BUILT_IN
        }
        self._reachable: dict[str, list[str]] = {}
        # These are cached, because a run needs them at every call and every substitution.
        self.beyond_a_model = cache(self._beyond_a_model)
        self.holds_binary = cache(self._holds_binary)

    def mismatch(self, value: Json, type_text: str) -> str | None:
        """Return why `value` does not match the type, or `None` if it matches."""
        if type(value) in _PLAIN.get(type_text, ()):  # Most checks end here.
            return None
        fault = self._fault(value, parse_type(type_text), set())
        if fault is None:
            return None
        path, expected, found = fault
        if isinstance(expected, str) and not self.declares(expected):
            return f"the type `{expected}` is not declared"
        place = f" at `{path}`" if path else ""
        return f"expected `{spell(expected)}`{place}, found {describe(found)}"

    def declares(self, name: str) -> bool:
        return name in BUILT_IN or name in self.records

    def _beyond_a_model(self, type_text: str) -> str | None:
        """Return the first binary or undeclared name in a type. A model cannot produce those."""
        names = self.reachable_names(type_text)  # [model.not-requestable-within]
        return next((name for name in names if name in BINARY or not self.declares(name)), None)

    def _holds_binary(self, type_text: str) -> bool:
        # [templates.no-binary-within]
        return not BINARY.isdisjoint(self.reachable_names(type_text))

    def reachable_names(self, type_text: str) -> list[str]:
        """Return every name in a type, including those in the fields of its records."""
        if type_text not in self._reachable:
            names: set[str] = set()
            pending = [parse_type(type_text)]
            while pending:
                for name in set(names_in(pending.pop())) - names:
                    names.add(name)
                    pending += [type_ for _, type_ in self.records.get(name, [])]
            self._reachable[type_text] = sorted(names)
        return self._reachable[type_text]

    def _fault(self, value: Json, type_: Type, refused: set[tuple[int, Type]]) -> _Fault | None:
        """Return the first part of `value` that does not match `type_`, or `None`.

        `refused` holds the unions that a value is already known not to match.
        """
        if isinstance(type_, str):
            # [types.no-coercion]
            if type(value) in _PLAIN.get(type_, ()) or (type_ in _SHAPED and _SHAPED[type_](value)):
                return None
            if type(value) is dict and type_ in self.records:
                return self._record_fault(value, type_, refused)
        elif isinstance(type_, ListType):
            if type(value) is list:
                return self._list_fault(value, type_.item, refused)
        elif (id(value), type_) not in refused:
            for member in type_.members:  # [types.union]
                if self._fault(value, member, refused) is None:
                    return None
            # Remembering this keeps unions of recursive records from taking exponential time.
            refused.add((id(value), type_))
        return "", type_, value

    def _record_fault(
        self, value: Json, record: str, refused: set[tuple[int, Type]]
    ) -> _Fault | None:
        """Return the first field that is missing or wrong. Undeclared fields are allowed."""
        for name, type_ in self.records[record]:  # [types.record]
            if name not in value:
                if not is_optional(type_):  # [types.optional] [types.optional-member]
                    return f".{name}", type_, ...
            elif fault := self._fault(value[name], type_, refused):
                return f".{name}{fault[0]}", *fault[1:]
        return None

    def _list_fault(
        self, items: Json, type_: Type, refused: set[tuple[int, Type]]
    ) -> _Fault | None:
        if (
            isinstance(type_, str)
            and type_ in _PLAIN
            and _PLAIN[type_].issuperset(map(type, items))
        ):
            return None
        for index, item in enumerate(items):  # [types.list]
            if fault := self._fault(item, type_, refused):
                return f"[{index}]{fault[0]}", *fault[1:]
        return None


def describe(value: Json) -> str:
    """Describe a value in a few words, for a message. `...` stands for a missing field."""
    if value is ...:
        return "no such field"
    if type(value) in (list, dict):
        return "a list" if type(value) is list else "an object"
    return "a string" if type(value) is str else jsonio.compact(value).decode()
