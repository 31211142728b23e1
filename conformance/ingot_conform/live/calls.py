"""Turning a request that the reference made, and its answer, into a call of a script."""

from collections.abc import Iterator

from ingot_conform.live.script import ModelAsk, ModelReply, ToolAsk, ToolReply, ToolServer
from ingot_ref.document import types
from ingot_ref.document.types import ListType, Type, Types, UnionType
from ingot_ref.interpreter.protocols import CompletionRequest, Context, ToolInvocation
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

_SCALARS = {"string": "string", "text": "string", "markdown": "string"}
_SCALARS |= {"int": "integer", "float": "number", "bool": "boolean"}
_FROM_TEXT = ("text", "markdown", "string", "bytes")
"""The result types that are read from a tool's text blocks (MCP binding 0.1 §7)."""


class CannotServe(Exception):
    """The specs do not settle how a server would send this answer."""


def model_ask(request: CompletionRequest, *replies: ModelReply) -> ModelAsk:
    return ModelAsk(
        prompt=request.prompt,
        system=request.system or "",
        context=context_texts(request.context),
        schema=_wanted_schema(types.parse_type(request.response_type), request.types),
        replies=replies,
    )


def answer_text(request: CompletionRequest, value: Json) -> str:
    """Return the text that a model writes to answer `value`, which may be of the wrong type."""
    type_ = types.parse_type(request.response_type)
    if type_ in types.PROSE:
        if type(value) is not str:
            raise CannotServe("prose is always a string")
        return value
    is_wrapped = type_ != "json" and type_ not in request.types.records
    return jsonio.compact({"value": value} if is_wrapped else value).decode()


def context_texts(context: Context) -> tuple[str, ...]:
    """Return the strings, keys and whole numbers in `context`, which a request must hold."""
    return tuple(dict.fromkeys(text for _, value in context for text in _texts(value)))


def _texts(value: Json) -> Iterator[str]:
    if type(value) is str or (type(value) is int and abs(value) < 2**53):
        yield str(value)
    elif type(value) is list:
        for item in value:
            yield from _texts(item)
    elif type(value) is dict:
        for key, item in value.items():
            yield key
            yield from _texts(item)


def _wanted_schema(type_: Type, known: Types) -> Json:
    if type_ in types.PROSE or type_ == "json":
        return "none"
    if isinstance(type_, UnionType) and any(member in known.records for member in type_.members):
        raise CannotServe("a record that is optional may be wrapped or not")
    schema = _schema(type_, known, ())
    if type_ in known.records:
        return schema
    wrapper = {"properties": {"value": schema}, "required": ["value"]}
    return {"type": "object", **wrapper, "additionalProperties": False}


def _schema(type_: Type, known: Types, within: tuple[str, ...]) -> Json:
    """Return the least that a JSON Schema for `type_` must say. `{}` allows any schema."""
    if isinstance(type_, ListType):
        return {"type": "array", "items": _schema(type_.item, known, within)}
    if isinstance(type_, UnionType):
        for member in type_.members:
            _schema(member, known, within)
        return {}
    if type_ == "json" or type_ in within:
        raise CannotServe("not every vendor takes a schema with `json` in it, or a recursive one")
    if type_ not in known.records:
        return {"type": _SCALARS[type_]} if type_ in _SCALARS else {}
    fields = known.records[type_]
    return {
        "type": "object",
        "properties": {name: _schema(its, known, (*within, type_)) for name, its in fields},
        "required": [name for name, its in fields if not types.is_optional(its)],
    }


def tool_ask(invocation: ToolInvocation, *replies: ToolReply) -> ToolAsk:
    name, arguments = invocation.tool.name, invocation.arguments
    clause = "mcp.no-retry" if replies[0].is_fault else None
    server = ToolServer().name
    return ToolAsk(server=server, name=name, arguments=arguments, replies=replies, clause=clause)


def tool_result(invocation: ToolInvocation, value: Json) -> Json:
    """Return the MCP result with which a tool answers `value`, which may be of the wrong type."""
    type_ = types.parse_type(invocation.tool.signature.result)
    if isinstance(type_, UnionType):
        raise CannotServe("the binding has no row for an optional or a union")
    if type_ in _FROM_TEXT:
        if type(value) is not str:
            raise CannotServe("a text block is always a string")
        return text_result(value)
    result = text_result(jsonio.compact(value).decode())
    if isinstance(type_, ListType) or type_ in _SCALARS:
        result["structuredContent"] = {"value": value}
    elif type(value) is dict:
        result["structuredContent"] = value
    return result


def text_result(text: str, **more: Json) -> dict[str, Json]:
    return {"content": [{"type": "text", "text": text}], **more}
