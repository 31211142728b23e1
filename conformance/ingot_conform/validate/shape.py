"""Putting a schema's objections into words, once for each fault.

msgspec says quickly whether a value conforms, and jsonschema finds every place where it does not.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

import msgspec

from ingot_conform import bundled
from ingot_conform.compare.findings import shown
from ingot_conform.validate.formats import TWINS, conforms, strict_format
from ingot_conform.validate.results import FaultAt, closest, did_you_mean, quoted
from ingot_ref.document.ir import Path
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


def check_shape(name: str, value: Json) -> tuple[list[FaultAt], bool]:
    """The faults in the shape of `value`, and whether what it means can still be checked.

    That is so if it only has misspelt and surplus keys, which are corrected in place.
    """
    try:
        msgspec.convert(value, strict_format(name))
        return [], True
    except msgspec.ValidationError as error:
        problems: list[FaultAt] = [((), shown(str(error), width=300))]
    with suppress(RecursionError):  # jsonschema needs several frames for each level of nesting.
        problems = _explained(name, value) or problems
    return problems, conforms(value, strict_format(name))


def _explained(name: str, value: Json) -> list[FaultAt]:
    problems: dict[Path, str] = {}
    seen: set[Path] = set()
    for error in list(_validator(name).iter_errors(value)):
        path = tuple(error.absolute_path)
        found: Json = error.instance
        schema: Json = error.schema
        if "propertyNames" in error.absolute_schema_path:
            problems.setdefault((*path, found), _objection(name, found, schema, "the key "))
        elif path not in seen:
            seen.add(path)
            if error.validator in ("required", "additionalProperties"):
                problems.update(_wrong_keys(name, path, found, schema))
            else:
                problems[path] = _objection(name, found, schema)
    return list(problems.items())


def _wrong_keys(name: str, path: Path, members: Json, schema: Json) -> Iterator[FaultAt]:
    known = schema["properties"]
    is_closed = "additionalProperties" in schema  # A union knows only its tag.
    for key in [key for key in members if key not in known]:
        meant = closest(key, (other for other in known if other not in members))
        if meant is not None:
            members[meant] = members.pop(key)
        elif is_closed:
            del members[key]
        else:
            continue
        yield (*path, key), f"{_owner(schema)} has no key {quoted(key)}{did_you_mean(meant)}"
    for key in schema.get("required", ()):
        if key not in members:
            yield (*path, key), f"{quoted(key)} is missing; expected {_wanted(name, known[key])}"


def _objection(name: str, found: Json, schema: Json, noun: str = "") -> str:
    words = [word for word in _resolved(name, schema).get("enum", ()) if str(word)[0].isalpha()]
    if isinstance(found, str) and (meant := closest(found, words)):
        return f"{noun}{quoted(found)} is not known{did_you_mean(meant)}"
    return f"expected {_wanted(name, schema)}, found {noun}{brief(found)}"


def _wanted(name: str, schema: Json) -> str:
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
    """A value in a few words."""
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, list):
        return f"a list of {len(value)}"
    return shown(json.dumps(value, ensure_ascii=False, default=str), width=80)


def _owner(schema: Json) -> str:
    """An object of a union goes by its tag."""
    for tag in ("event", "record", "kind", "mode"):
        words = schema["properties"].get(tag, {}).get("enum", ())
        if len(words) == 1:
            return quoted(words[0])
    return "this object"


def _target(schema: Json) -> str:
    return str(schema["$ref"]).rpartition("/")[2]


@cache
def _schema(name: str) -> Json:
    return files.read_json(os.path.join(bundled.SCHEMAS, f"{name}.schema.json"), dict[str, Json])


@cache
def _validator(name: str) -> Any:
    """A validator that never weighs alternatives, and never enters a part that conforms."""
    from jsonschema import Draft202012Validator, validators  # Slow, and only a fault needs it.

    definitions = _schema(name).get("$defs", {})

    def ref(validator: Any, _: str, value: Json, schema: Json) -> Iterator["ValidationError"]:
        target = _target(schema)
        twin = TWINS.get(target)
        # A lone class lets its tag be absent, and a union has already checked that.
        if twin is None or not conforms(value, twin):
            yield from validator.descend(value, definitions[target])

    def tagged(validator: Any, cases: Json, value: Json, schema: Json) -> Iterator[Any]:
        (tag,) = schema["required"]
        for case in cases if isinstance(value, dict) else ():
            if value.get(tag) == case["if"]["properties"][tag]["const"]:
                yield from ref(validator, "", value, case["then"])

    def by_type(validator: Any, options: Json, value: Json, _: Json) -> Iterator[Any]:
        fitting = (o for o in options if "type" in o and validator.is_type(value, o["type"]))
        yield from validator.descend(value, next(fitting, options[0]))

    # The rules between fields are under `if` and `oneOf`. Other modules put those into words.
    keywords = {"$ref": ref, "allOf": tagged, "anyOf": by_type, "if": None, "oneOf": None}
    whole_numbers = Draft202012Validator.TYPE_CHECKER.redefine(
        "integer", lambda _, value: type(value) is int
    )
    extend: Any = validators.extend
    root = definitions["RecordLine"] if name == "record" else _schema(name)
    root = {key: value for key, value in root.items() if key != "$schema"}
    return extend(Draft202012Validator, keywords, type_checker=whole_numbers)(root)
