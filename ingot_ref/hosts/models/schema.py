"""Builds the JSON Schema that constrains an answer of a declared type (Runtime 0.1 §6)."""

from graphlib import CycleError, TopologicalSorter
from urllib.parse import quote

from ingot_ref.document import types
from ingot_ref.document.types import ListType, Type, Types, UnionType
from ingot_ref.errors import InvalidResponse
from ingot_ref.io.jsonio import Json

_PRIMITIVES = {
    "string": "string",
    "text": "string",
    "markdown": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    types.NULL: "null",
}


class ResponseShape:
    """The schema with which to request one response type, and how to unwrap the answer."""

    def __init__(self, type_text: str, known: Types) -> None:
        self.type_text = type_text
        self._type = types.parse_type(type_text)
        names = known.reachable_names(type_text)
        self._records = {name: known.records[name] for name in names if name in known.records}
        self.is_prose = self._type in types.PROSE
        self.has_schema = not self.is_prose and self._type != "json"  # [model.schema]
        self.has_json_inside = self.has_schema and "json" in names
        # Vendors want an object at the root.
        self._is_wrapped = self.has_schema and self._type not in self._records

    @property
    def is_recursive(self) -> bool:
        try:
            TopologicalSorter({name: self._names_in(name) for name in self._records}).prepare()
        except CycleError:
            return True
        return False

    def schema(self, *, require_optionals: bool = True) -> Json:
        """Return the schema. Nested records go in `$defs`, so that each is written only once."""
        root = [("value", self._type)] if self._is_wrapped else self._records[str(self._type)]
        schema = _object(root, require_optionals)
        inner = {name for record in self._records for name in self._names_in(record)}
        if definitions := {
            name: _object(fields, require_optionals)
            for name, fields in self._records.items()
            if self._is_wrapped or name in inner
        }:
            schema["$defs"] = definitions
        if self._is_wrapped:
            schema["required"] = ["value"]
        return schema

    def unwrap(self, value: Json) -> Json:
        """Return the answer itself, if the schema wrapped it in `{"value": ...}`."""
        if not self._is_wrapped:
            return value
        if type(value) is not dict or "value" not in value:
            raise InvalidResponse(
                f"the answer is {types.describe(value)} without the required `value` field"
            )
        return value["value"]

    def _names_in(self, record: str) -> list[str]:
        return [name for _, type_ in self._records[record] for name in types.names_in(type_)]


def _object(fields: list[tuple[str, Type]], require_optionals: bool) -> dict[str, Json]:
    required = [name for name, type_ in fields if require_optionals or not types.is_optional(type_)]
    return {
        "type": "object",
        "properties": {name: _schema(type_) for name, type_ in fields},
        "required": required,
        "additionalProperties": False,
    }


def _schema(type_: Type) -> Json:
    if isinstance(type_, UnionType):
        return {"anyOf": [_schema(member) for member in type_.members]}
    if isinstance(type_, ListType):
        return {"type": "array", "items": _schema(type_.item)}
    if type_ in _PRIMITIVES:
        return {"type": _PRIMITIVES[type_]}
    return {} if type_ == "json" else {"$ref": f"#/$defs/{quote(type_)}"}
