"""Putting a schema's objections into words, once for each fault.

msgspec says quickly whether a value conforms, and jsonschema finds every place where it does not.
Each fault is then mended, so that the checks of what a document means can still be made.
"""

import json
import os
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

import msgspec

from ingot_conform import bundled
from ingot_conform.compare.findings import shown
from ingot_conform.validate.formats import TWINS, conforms, strict_format
from ingot_conform.validate.results import Path, Problem, closest, did_you_mean, quoted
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
_BLANKS = {"object": dict, "array": list, "string": str, "integer": int, "boolean": bool}
_MOST_LISTED = 10
_ROUNDS = 4


class Shape:
    """The faults in the shape of `value`, which is mended in place."""

    def __init__(self, name: str, value: Json) -> None:
        self.problems: list[Problem] = []
        self.guessed: list[Path] = []
        """The parts that mending had to make up. Nothing more should be said of them."""
        self.is_mended = True
        """Whether `value` conforms now."""
        self._name, self._value = name, value
        try:
            msgspec.convert(value, strict_format(name))
        except msgspec.ValidationError as error:
            self._explain()
            self.problems = self.problems or [((), shown(str(error), width=300))]

    def _explain(self) -> None:
        self.is_mended = False
        try:
            self.problems = self._mend()
            # What only shows after mending may be the mending's doing, so it is not reported.
            for _ in range(_ROUNDS):
                self.is_mended = conforms(self._value, strict_format(self._name))
                if self.is_mended or not self._mend():
                    break
        except RecursionError:  # jsonschema needs several frames for each level of nesting.
            pass

    def _mend(self) -> list[Problem]:
        problems: dict[Path, str] = {}
        seen: set[Path] = set()
        for error in list(_validator(self._name).iter_errors(self._value)):
            path = tuple(error.absolute_path)
            schema: Json = error.schema
            if "propertyNames" in error.absolute_schema_path:
                key: Json = error.instance
                problems.setdefault((*path, key), self._objection(key, schema, "the key "))
                self._at(path).pop(key, None)
                self.guessed.append(path)
            elif path in seen:
                continue
            elif error.validator in ("required", "additionalProperties"):
                seen.add(path)
                problems.update(self._mend_keys(path, error.instance, schema))
            else:
                seen.add(path)
                problems[path] = self._objection(error.instance, schema)
                if path:
                    self._guess(path, schema, error.instance)
        return list(problems.items())

    def _mend_keys(self, path: Path, members: Json, schema: Json) -> Iterator[Problem]:
        known = schema["properties"]
        is_closed = "additionalProperties" in schema  # A union knows only its tag.
        for key in [key for key in members if key not in known]:
            meant = closest(key, (name for name in known if name not in members))
            if meant is not None:
                members[meant] = members.pop(key)
            elif is_closed:
                del members[key]
            else:
                continue
            yield (*path, key), f"{_owner(schema)} has no key {quoted(key)}{did_you_mean(meant)}"
        for key in schema.get("required", ()):
            if key not in members:
                yield (*path, key), f"{quoted(key)} is missing; expected {self._wanted(known[key])}"
                self._guess((*path, key), known[key])

    def _objection(self, found: Json, schema: Json, noun: str = "") -> str:
        meant = _meant(found, self._resolved(schema))
        if meant is not None:
            return f"{noun}{quoted(found)} is not known{did_you_mean(meant)}"
        return f"expected {self._wanted(schema)}, found {noun}{brief(found)}"

    def _wanted(self, schema: Json) -> str:
        if "anyOf" in schema:
            options = [option for option in schema["anyOf"] if option.get("type") != "null"]
            return " or ".join(map(self._wanted, options))
        schema = self._resolved(schema)
        if words := schema.get("enum"):
            if len(words) > _MOST_LISTED:
                return f"one of {len(words)} names, such as {brief(words[0])}"
            return "one of " * (len(words) > 1) + ", ".join(map(brief, words))
        if "minimum" in schema:
            return f"an integer of at least {schema['minimum']}"
        if "title" in schema and schema.get("type") != "object":
            return str(schema["title"])
        if "pattern" in schema:
            return f"a string that matches `{schema['pattern']}`"
        return _NOUNS.get(schema.get("type"), "any value")

    def _guess(self, path: Path, schema: Json, found: Json = None) -> None:
        self._at(path[:-1])[path[-1]] = self._stand_in(schema, found)
        self.guessed.append(path)

    def _stand_in(self, schema: Json, found: Json = None) -> Json:
        schema = self._resolved(schema["anyOf"][0] if "anyOf" in schema else schema)
        if "enum" in schema:
            return _meant(found, schema) or schema["enum"][-1]
        if "examples" in schema:
            return schema["examples"][0]
        if schema.get("type") == "object":
            return {k: self._stand_in(schema["properties"][k]) for k in schema.get("required", ())}
        if schema.get("minItems"):
            return [self._stand_in(schema["items"])]
        return schema.get("minimum") or _BLANKS.get(schema.get("type"), int)()

    def _resolved(self, schema: Json) -> Json:
        return _schema(self._name)["$defs"][_target(schema)] if "$ref" in schema else schema

    def _at(self, path: Path) -> Json:
        part = self._value
        for step in path:
            part = part[step]
        return part


def brief(value: Json) -> str:
    """A value in a few words."""
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, list):
        return f"a list of {len(value)}"
    return shown(json.dumps(value, ensure_ascii=False, default=str), width=80)


def _meant(found: Json, schema: Json) -> str | None:
    words = [word for word in schema.get("enum", ()) if str(word)[0].isalpha()]
    return closest(found, words) if isinstance(found, str) else None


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
