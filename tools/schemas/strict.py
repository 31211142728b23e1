"""Every format in its strict form, from which `generate.py` writes the schemas.

A strict twin has the fields of the class that reads the format leniently. It refuses any other
field, and narrows those listed in `_NARROWED`.
"""

import operator
from functools import cache, reduce
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec
from msgspec import Meta
from msgspec.structs import FieldInfo

from ingot_conform.suite.case import Manifest
from ingot_conform.validate.formats import FORMATS
from ingot_ref import events
from ingot_ref.document import ir, nodes
from ingot_ref.formats import cassette, prices, run_record
from ingot_ref.formats.resumption import Resumption
from ingot_ref.interpreter import operators
from ingot_ref.usage import Count

_JSON_FILES = {
    member
    for name in ("ir", "cassette", "snapshot", "memory", "request", "hand-back", "report")
    for member in get_args(FORMATS[name]) or [FORMATS[name]]
}
"""These may have a `$schema`, by which an editor finds the schema. Their readers pass over it."""

_SCHEMA = FieldInfo("schema_for_editors", "$schema", str)

TWINS: dict[str, type] = {}
"""The twins made so far, by the names that they have in a schema's `$defs`."""


def _text(pattern: str, title: str, example: str) -> Any:
    return Annotated[str, Meta(pattern=pattern, title=title, examples=[example])]


def _one_of(*words: str) -> Any:
    return Literal[words]


def _optional(type_: Any) -> Any:
    return type_ | None


def _generic(origin: Any, *arguments: Any) -> Any:
    return origin[arguments]


_EFFECT = _one_of(*ir.SUBJECTS, ir.MODEL_ACCESS)
_EFFECTS = _generic(list, _EFFECT)
_DIGEST = _text("^[0-9a-f]{64}$", "a digest of 64 lower-case hex digits", "0" * 64)
_AMOUNT = _text(
    r"^[0-9]{1,30}(\.[0-9]{1,6})?$", "a decimal with at most six fraction digits", "0.25"
)
_NARROWED: dict[tuple[type, str], Any] = {
    (ir.AgentIr, "ir_version"): _text(r"^0\.[0-9]+$", "a version whose major part is 0", "0.4"),
    (ir.AgentIr, "language"): _text(r"^[0-9]+\.[0-9]+$", "a version such as `0.4`", "0.4"),
    (ir.AgentIr, "outputs"): _generic(
        dict,
        _text(r"^[^/\\:\x00]*$", "a plain file name", "report"),
        _text("^artifact<.+>$", "a type of the form `artifact<T>`", "artifact<json>"),
    ),
    (ir.AgentIr, "policy"): _generic(dict, _one_of(*ir.SUBJECTS.values()), ir.Rule),
    (ir.AgentIr, "effects"): _EFFECTS,
    (ir.Tool, "effects"): _EFFECTS,
    (ir.Tool, "scopes"): _generic(dict, _EFFECT, list[str]),
    (ir.ContextTokens, "min"): Count,
    (ir.Budget, "steps"): Count | None,
    (ir.Budget, "tokens"): Count | None,
    (ir.Cost, "amount"): _AMOUNT,
    (ir.SourceSpan, "source"): _text(
        r"^(?!/|[A-Za-z]:|(.*/)?\.\.(/|$))[^\\]+$",
        "a relative path with no `\\` and no `..`",
        "main.ing",
    ),
    (ir.SourceSpan, "start"): Count,
    (ir.SourceSpan, "end"): Count,
    (ir.Node, "effects"): _EFFECTS,
    (ir.Node, "max_iterations"): Count | None,
    (ir.Node, "scope"): Literal["memory"] | None,
    (ir.Ref, "path"): Annotated[list[str], Meta(min_length=1, title="a list of one name or more")],
    (ir.Unary, "op"): _one_of(*operators.UNARY),
    (ir.Binary, "op"): _one_of(*operators.BINARY),
    (ir.Builtin, "name"): _one_of(*operators.BUILTINS),
    (ir.Builtin, "args"): Annotated[
        list[ir.Value], Meta(min_length=1, title="a list of one value or more")
    ],
    (events.ToolCall, "effects"): _EFFECTS,
    (events.ApprovalRequested, "effects"): _EFFECTS,
    (run_record.FinishedLine, "cost"): _optional(
        _text(r"^[0-9]+(\.[0-9]+)? ", "an amount, a space and a currency", "0.018 USD")
    ),
    (cassette.Interaction, "request_digest"): _DIGEST,
    (cassette.ToolExchange, "invocation_digest"): _DIGEST,
    (cassette.Consultation, "question_digest"): _DIGEST,
    (Resumption, "artifact"): _text(
        "^sha256:[0-9a-f]{64}$", "`sha256:` and 64 hex digits", "sha256:" + "0" * 64
    ),
    (prices.Price, "input"): _AMOUNT,
    (prices.Price, "output"): _AMOUNT,
    (prices.Price, "cache_read"): _optional(_AMOUNT),
}
_Field = tuple[FieldInfo, Any, bool]
"""A field as it is read, its strict type, and whether it is required."""


@cache
def strict_format(name: str) -> Any:
    if name == "case-extra":  # Whatever it leaves out is in `case.toml`.
        return _twin(
            "CaseExtra", Manifest, [(f, type_, False) for f, type_, _ in _fields(Manifest)]
        )
    return _strict(FORMATS[name])


def _strict(type_: Any) -> Any:
    origin, arguments = get_origin(type_), get_args(type_)
    if type_ is ir.Node:
        return reduce(operator.or_, map(_node, nodes.KINDS))
    if origin is Annotated:
        return _generic(Annotated, _strict(arguments[0]), *arguments[1:])
    if origin in (Union, UnionType):
        return reduce(operator.or_, map(_strict, arguments))
    if origin in (list, tuple, dict):
        return _generic(origin, *map(_strict, arguments))
    if isinstance(type_, type) and issubclass(type_, msgspec.Struct):
        name, config = type_.__name__, type_.__struct_config__
        twin: Any = TWINS.get(name) or _twin(
            name, type_, _fields(type_), config.tag_field, config.tag
        )
        assert twin.lenient is type_, f"two formats have a class called {name}"
        return twin
    return type_


def _fields(lenient: type[msgspec.Struct]) -> list[_Field]:
    fields = [
        (f, _NARROWED.get((lenient, f.name), f.type), f.required or f.name == "entry")
        for f in msgspec.structs.fields(lenient)
    ]
    return [*fields, (_SCHEMA, str, False)] if lenient in _JSON_FILES else fields


@cache
def _node(kind: ir.NodeKind) -> type:
    """A node with the fields of its kind and no others."""
    used = {
        f.name: f.type for f in msgspec.structs.fields(nodes.KINDS[kind].fields) if f.name != "kind"
    }
    used["source_span"] = ir.SourceSpan | None
    if kind == "consult":  # A run has no use for it, but Agent IR 0.3 §2 has it.
        used["response_type"] = Literal["string"] | None
    fields = []
    for field in msgspec.structs.fields(ir.Node):
        if type_ := used.get(field.name):
            has_default = field.default is not None or NoneType in get_args(type_)
            required = field.required or field.name == "next" or not has_default
            fields.append((field, _NARROWED.get((ir.Node, field.name), type_), required))
    return _twin(f"{nodes.KINDS[kind].fields.__name__}Node", ir.Node, fields, "kind", kind)


def _twin(
    name: str,
    lenient: type,
    fields: list[_Field],
    tag_field: str | None = None,
    tag: str | int | None = None,
) -> type:
    def declared(field: FieldInfo, required: bool) -> Any:
        default = msgspec.NODEFAULT if required else msgspec.UNSET
        return field.name, Any, msgspec.field(default=default, name=field.encode_name)

    twin = TWINS[name] = msgspec.defstruct(
        name,
        [declared(field, required) for field, _, required in fields],
        namespace={"lenient": lenient},
        tag_field=tag_field,
        tag=tag,
        kw_only=True,
        forbid_unknown_fields=True,
    )
    # The types come last, because a value's fields lead back to the value.
    twin.__annotations__.update({field.name: _strict(type_) for field, type_, _ in fields})
    return twin
