"""Checks a value against its JSON Schema, and turns each violation into a readable message."""

import json
import os
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

import jsonschema_rs
import msgspec

from ingot_conform import bundled
from ingot_conform.compare.findings import shown
from ingot_conform.validate.formats import FORMATS
from ingot_conform.validate.results import FaultAt, closest, did_you_mean, quoted
from ingot_ref.document.ir import Path
from ingot_ref.errors import FormatError
from ingot_ref.io import files
from ingot_ref.io.jsonio import Json

if TYPE_CHECKING:
    from jsonschema import ValidationError

_NOUNS = {
    "object": "an object",
    "array": "a list",
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "`true` or `false`",
}
_MOST_LISTED = 10


_RULES_BETWEEN_FIELDS = ("if", "then", "else", "oneOf")
"""These keywords are ignored, because `stored.py` and `framing.py` check them with clearer
messages.
"""


def check_shape(name: str, value: Json) -> list[FaultAt]:
    """Return the ways in which `value` breaks the schema `name`, with at most one for each path."""
    if conforms(name, value):
        return []
    faults: dict[Path, str] = {}
    try:
        for error in _innermost(_validator(name).iter_errors(value)):
            for path, message in _in_words(name, error):
                faults.setdefault(path, message)
    except RecursionError:  # jsonschema needs several frames for each level of nesting.
        for deep in _quick_validator(name).iter_errors(value):
            faults[tuple(deep.instance_path)] = shown(deep.message, width=300)
    return list(faults.items())


def conforms(name: str, value: Json) -> bool:
    """Return whether `value` is certainly valid. This is much faster than describing its errors.

    It must also convert to the format's class, because JSON Schema accepts `1.0` as an integer.
    """
    try:
        msgspec.convert(value, FORMATS[name])
        return _quick_validator(name).is_valid(value)
    except (ValueError, FormatError):
        return False


def _innermost(errors: Iterable["ValidationError"]) -> Iterator["ValidationError"]:
    """Replace an `anyOf` error with the errors of the alternative that has the value's type."""
    for error in errors:
        wrong = {e.schema_path[0] for e in error.context if e.validator == "type" and not e.path}
        meant = [e for e in error.context if e.schema_path[0] not in wrong]
        if meant:
            yield from _innermost(e for e in meant if e.schema_path[0] == meant[0].schema_path[0])
        else:
            yield error


def _in_words(name: str, error: "ValidationError") -> Iterator[FaultAt]:
    path = tuple(error.absolute_path)
    found: Json = error.instance
    schema: Json = error.schema
    if "propertyNames" in error.absolute_schema_path:
        yield (*path, found), _objection(name, found, schema, "the key ")
    elif error.validator in ("required", "additionalProperties"):
        yield from _wrong_keys(name, path, found, schema)
    else:
        yield path, _objection(name, found, schema)


def _wrong_keys(name: str, path: Path, members: Json, schema: Json) -> Iterator[FaultAt]:
    """Yield the unknown and the missing keys. A misspelt key gives one error, not one of each."""
    known = schema["properties"]
    absent = [key for key in known if key not in members]
    is_closed = "additionalProperties" in schema  # A union's schema lists only its tag.
    for key in members:
        if key in known:
            continue
        meant = closest(key, absent)
        if meant:
            absent.remove(meant)
        if meant or is_closed:
            yield (*path, key), f"{_owner(schema)} has no key {quoted(key)}{did_you_mean(meant)}"
    for key in schema.get("required", ()):
        if key in absent:
            yield (*path, key), f"{quoted(key)} is missing; expected {_wanted(name, known[key])}"


def _objection(name: str, found: Json, schema: Json, noun: str = "") -> str:
    words = [word for word in _resolved(name, schema).get("enum", ()) if str(word)[0].isalpha()]
    if isinstance(found, str) and (meant := closest(found, words)):
        return f"{noun}{quoted(found)} is not known{did_you_mean(meant)}"
    return f"expected {_wanted(name, schema)}, found {noun}{brief(found)}"


def _wanted(name: str, schema: Json) -> str:
    """Describe the values that `schema` allows, for a message."""
    if "anyOf" in schema:
        options = [option for option in schema["anyOf"] if option.get("type") != "null"]
        return " or ".join(_wanted(name, option) for option in options)
    schema = _resolved(name, schema)
    if words := schema.get("enum"):
        if len(words) > _MOST_LISTED:
            return f"one of {len(words)} names, such as {brief(words[0])}"
        return brief(words[0]) if len(words) == 1 else f"one of {', '.join(map(brief, words))}"
    if "minimum" in schema and "maximum" in schema:
        return f"an integer from {schema['minimum']} to {schema['maximum']}"
    if "minimum" in schema:
        return f"an integer of at least {schema['minimum']}"
    if "title" in schema and schema.get("type") != "object":
        return str(schema["title"])
    if "pattern" in schema:
        return f"a string that matches `{schema['pattern']}`"
    return _NOUNS.get(schema.get("type"), "any value")


def _resolved(name: str, schema: Json) -> Json:
    return _schema(name)["$defs"][_target(schema)] if "$ref" in schema else schema


def brief(value: Json) -> str:
    """Describe a value in a few words, for a message."""
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, list):
        return f"a list of {len(value)}"
    return shown(json.dumps(value, ensure_ascii=False, default=str), width=80)


def _owner(schema: Json) -> str:
    """Return what to call an object in a message: its tag, if it is a member of a union."""
    for tag in ("event", "record", "kind", "mode"):
        words = schema["properties"].get(tag, {}).get("enum", ())
        if len(words) == 1:
            return quoted(words[0])
    return "this object"


def _target(schema: Json) -> str:
    return str(schema["$ref"]).rpartition("/")[2]


@cache
def _schema(name: str) -> Json:
    """Return the schema `name`. For a record, that is the schema of its first and last lines."""
    schema = files.read_json(os.path.join(bundled.SCHEMAS, f"{name}.schema.json"), dict[str, Json])
    del schema["$schema"]  # Otherwise jsonschema would drop our stricter `integer` type.
    for definition in schema.get("$defs", {}).values():
        for keyword in _RULES_BETWEEN_FIELDS:
            definition.pop(keyword, None)
    return {"$defs": schema["$defs"], **schema["then"]} if name == "record" else schema


@cache
def _quick_validator(name: str) -> jsonschema_rs.Draft202012Validator:
    return jsonschema_rs.Draft202012Validator(_schema(name))


@cache
def _validator(name: str) -> Any:
    from jsonschema import Draft202012Validator, validators  # Slow to import, so wait for an error.

    types = Draft202012Validator.TYPE_CHECKER.redefine("integer", lambda _, n: type(n) is int)
    extend: Any = validators.extend
    return extend(Draft202012Validator, type_checker=types)(_schema(name))
