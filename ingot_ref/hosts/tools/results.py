"""Which part of a `tools/call` result is the value (MCP Binding 0.1 §7)."""

from contextlib import suppress

from ingot_ref.document.types import PROSE, ListType, Types, UnionType, parse_type
from ingot_ref.errors import FormatError, ToolError, listing
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

_VERBATIM = (*PROSE, "string", "bytes")
_SCALARS = ("int", "float", "bool")


def value_of(result: dict[str, Json], declared: str, types: Types) -> Json:
    """The value for a tool declared `-> declared`. The interpreter validates it."""
    text, other_kinds = _content(result)
    structured = result.get("structuredContent")
    if result.get("isError") is True:  # [mcp.errors]
        said = text or (structured and jsonio.compact(structured).decode())
        raise ToolError(f"it reported an error: {said or 'no reason was given'}")
    if text is None and structured is None and other_kinds:  # [mcp.other-content]
        raise ToolError(f"it returned only {listing(other_kinds)} content, which has no Ingot type")

    wrapped = [structured["value"]] if type(structured) is dict and "value" in structured else []
    whole = [] if structured is None else [structured]
    type_ = parse_type(declared)
    if type_ in _VERBATIM:  # [mcp.prose-results]
        if text is not None or not structured:
            return text or ""
        sources = wrapped  # With no text at all, `""` would drop what the server did say.
    elif type_ in _SCALARS:  # [mcp.typed-results]
        sources = wrapped
    elif isinstance(type_, ListType):
        sources = wrapped or _python_result(structured, declared, types)
    elif isinstance(type_, UnionType):
        # The binding has no row for an optional or a union, so each member's source is tried.
        sources = [*wrapped, *whole, *_python_result(structured, declared, types)]
        with suppress(FormatError):
            sources.append(jsonio.parse((text or "").encode()))
        sources += [] if text is None else [text]
        sources.sort(key=lambda source: types.mismatch(source, declared) is not None)
    else:
        sources = whole
    if sources:
        return sources[0]

    lack = "its `structuredContent` has no `value`" if whole else "it has no `structuredContent`"
    if not text:  # [mcp.empty-results]
        raise ToolError(f"the result is no `{declared}`: {lack}, and it has no text")
    try:
        return jsonio.parse(text.encode())
    except FormatError as error:
        raise ToolError(f"the result is no `{declared}`: {lack}, and its text is {error}") from None


def _python_result(structured: Json, declared: str, types: Types) -> list[Json]:
    """What a server on the official Python package returned, if it is of the declared type.

    The binding does not read this wrapper. But the text beside it has a block for each item of a
    list and none for `None`, so it spells no value, or another one.
    """
    is_wrapper = type(structured) is dict and structured.keys() == {"result"}
    fits = is_wrapper and types.mismatch(structured["result"], declared) is None
    return [structured["result"]] if fits else []


def _content(result: dict[str, Json]) -> tuple[str | None, set[str]]:
    """The text blocks joined, if there are any, and the kinds of the other blocks."""
    blocks = result.get("content")
    if blocks is not None and type(blocks) is not list:
        raise ToolError("the result's `content` is not a list")
    texts, other_kinds = [], set()
    for block in blocks or ():
        match block:
            case {"type": "text", "text": str(text)}:
                texts.append(text)
            case {"type": str(kind)} if kind != "text":
                other_kinds.add(kind)
            case _:
                raise ToolError("the result's `content` holds a malformed block")
    return "".join(texts) if texts else None, other_kinds
