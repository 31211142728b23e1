"""Writes schemas/, or the folder that it is given, from the classes that read each format.

A field is described by its docstring or, failing that, by descriptions.toml.
"""

import ast
import inspect
import itertools
import sys
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from strict import TWINS, strict_format

from ingot_conform.validate.formats import FORMATS
from ingot_ref.io import files, jsonio
from ingot_ref.io.jsonio import Json, Structure

FOLDER = Path(__file__).parents[2] / "schemas"
_WORDS = tomllib.loads(Path(__file__).with_name("descriptions.toml").read_text(encoding="utf-8"))

_UNIONS = {
    "LlmCallNode": "Node",
    "Constant": "Value",
    "Text": "Part",
    "CapableModel": "ModelRequirement",
    "RunStarted": "Event",
    "StartedLine": "RecordLine",
    "Request": "AnyRequest",
}
"""The name of each tagged union, by one of its members."""


def _with(**properties: Json) -> Json:
    return {"properties": properties, "required": list(properties)}


_NO_ROWS = {"type": "array", "maxItems": 0}
_RULES: dict[str, Json] = {
    "Cassette": {
        "if": _with(cassetteVersion={"const": "0.1"}),
        "then": {"properties": {"toolCalls": _NO_ROWS, "consultations": _NO_ROWS}},
        "else": {
            "if": _with(cassetteVersion={"const": "0.2"}),
            "then": {"properties": {"consultations": _NO_ROWS}},
        },
    },
    "ToolExchange": {"oneOf": [_with(value=True), _with(error={"type": "string"})]},
    "FinishedLine": {
        "if": _with(ok={"const": True}),
        "then": {
            "required": ["steps", "usage"],
            "properties": {
                "steps": {"type": "integer"},
                "usage": {"type": "object"},
                "reason": {"type": "null"},
            },
        },
        "else": {
            "required": ["reason"],
            "properties": {"reason": {"type": "string"}}
            | {key: {"type": "null"} for key in ("steps", "usage", "cost")},
        },
    },
}
"""Rules between fields, which a class cannot state."""


def _schema(name: str) -> Json:
    names = [name, "events"] if name == "record" else [name]
    roots, classes = msgspec.json.schema_components(map(strict_format, names))
    definitions: dict[str, Json] = {}
    root, *others = (_with_named_unions(root, definitions) for root in roots)
    for title, definition in classes.items():
        definitions[title] = _with_named_unions(definition, definitions) | _RULES.get(title, {})
    if others:
        root = {"type": "object", "if": _with(record=True), "then": root, "else": others[0]}
    about = _WORDS["schemas"][name]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": about[0],
        "description": about[1],
        **root,
        **({"$defs": dict(map(_described, sorted(definitions.items())))} if definitions else {}),
    }


def _with_named_unions(schema: Json, definitions: dict[str, Json]) -> Json:
    """Unions as `if` and `then`, so that any validator reports only on the form that was meant."""
    if isinstance(schema, list):
        return [_with_named_unions(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "discriminator" not in schema:
        return {key: _with_named_unions(value, definitions) for key, value in schema.items()}
    tag, members = schema["discriminator"]["propertyName"], schema["discriminator"]["mapping"]
    (name,) = (_UNIONS[n] for ref in members.values() if (n := ref.rpartition("/")[2]) in _UNIONS)
    definitions[name] = {
        "title": name,
        "type": "object",
        **_with(**{tag: {"enum": list(members)}}),
        "allOf": [
            {"if": _with(**{tag: {"const": word}}), "then": {"$ref": ref}}
            for word, ref in members.items()
        ],
    }
    return {"$ref": f"#/$defs/{name}"}


def _described(item: tuple[str, Json]) -> tuple[str, Json]:
    name, definition = item
    twin: Any = TWINS.get(name)
    own = _WORDS["objects"].get(name) or twin.lenient.__doc__
    properties = {}
    for key, schema in definition["properties"].items():
        fields = _WORDS["fields"]
        text = fields.get(f"{name}.{key}") or _docstring(name, key) or fields.get(key)
        properties[key] = {"description": text, **schema} if text else schema
    head = {"title": name, "description": " ".join(own.split())}
    return name, head | definition | {"properties": properties}


def _docstring(name: str, key: str) -> str | None:
    """The string that stands under a field, which Python does not keep."""
    twin: Any = TWINS.get(name)
    for owner in twin.lenient.__mro__ if twin else ():
        if issubclass(owner, Structure) and key in twin.__struct_encode_fields__:
            field = twin.__struct_fields__[twin.__struct_encode_fields__.index(key)]
            if text := _under_fields(owner).get(field):
                return text
    return None


@cache
def _under_fields(owner: type) -> dict[str, str]:
    module = ast.parse(inspect.getsource(sys.modules[owner.__module__]))
    (body,) = (
        n.body for n in module.body if isinstance(n, ast.ClassDef) and n.name == owner.__name__
    )
    return {
        ast.unparse(field.target): " ".join(ast.literal_eval(below.value).split())
        for field, below in itertools.pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else FOLDER
    for format_ in FORMATS:
        files.write_atomically(folder / f"{format_}.schema.json", jsonio.as_given(_schema(format_)))
