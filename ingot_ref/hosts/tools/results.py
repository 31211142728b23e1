"""Extracts a tool's value from the result of `tools/call` (MCP Binding 0.1 §7).

Where the binding would give an error or a plainly wrong value, this also accepts what the official
SDKs send. docs/tools.md lists each such case.
"""

import re
from contextlib import suppress

from ingot_ref.document.types import PROSE, ListType, Types, UnionType, is_optional, parse_type
from ingot_ref.errors import FormatError, ToolError, listing
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

_VERBATIM = (*PROSE, "string", "bytes")
_SCALARS = ("int", "float", "bool")
_PLAIN_LINE = re.compile(r"(?!null$)[^\[{].*")
"""Text that may be a list's only item. Several lines are a listing, and a bracket starts JSON."""


def value_of(result: dict[str, Json], declared: str, types: Types) -> Json:
    """Return the value of a tool whose result type is `declared`. The interpreter validates it."""
    texts, other_kinds = read_content(result)
    text, structured = "".join(texts), result.get("structuredContent")
    if result.get("isError") is True:  # [mcp.errors]
        said = text
        if structured and not text:
            said = jsonio.compact(structured).decode()
        raise ToolError(f"it reported an error: {said or 'no reason was given'}")
    if not texts and structured is None and other_kinds:  # [mcp.other-content]
        raise ToolError(f"it returned only {listing(other_kinds)} content, which has no Ingot type")

    candidates = _candidates(texts, structured, declared, types)
    for candidate in candidates:
        if types.mismatch(candidate, declared) is None:
            return candidate
    if candidates:
        return candidates[0]

    lack = "it has no `structuredContent`"
    if structured is not None:
        lack = "its `structuredContent` has no `value`"
    why = "it has no text"  # [mcp.empty-results]
    if structured is None and isinstance(parse_type(declared), ListType):
        why += "; a Python tool needs a return annotation, such as `-> list[str]`, to return `[]`"
    if text:
        try:
            jsonio.parse(text.encode())
        except FormatError as error:
            why = f"its text is {error}"
    raise ToolError(f"the result is not of type `{declared}`: {lack}, and {why}")


def _candidates(texts: list[str], structured: Json, declared: str, types: Types) -> list[Json]:
    """Return the values that the result may stand for, the most likely first."""
    type_ = parse_type(declared)
    fields = structured if type(structured) is dict else {}
    value = [fields["value"]] if "value" in fields else []
    whole = [] if structured is None else [structured]
    # The official Python SDK puts whatever is not an object under `result`.
    unwrapped = [fields["result"]] if fields.keys() == {"result"} else []  # [mcp.python-results]

    if type_ in _VERBATIM:  # [mcp.prose-results]
        if texts or not structured or unwrapped == [None]:
            return ["".join(texts)]
        return value or unwrapped  # With no text at all, `""` would drop what the server did say.
    if type_ in _SCALARS:  # [mcp.typed-results]
        return value or [*_parsed(texts), *unwrapped]
    if isinstance(type_, ListType):
        return value or [*unwrapped, *_parsed(texts), *_as_items(texts, structured)]

    objects = [*whole, *unwrapped] if _may_have_result(declared, types) else [*unwrapped, *whole]
    if not isinstance(type_, UnionType):
        return whole if whole and not unwrapped else [*objects, *_parsed(texts)]
    # The binding has no row for an optional or a union, so each member's source is tried.
    if texts:
        return [*value, *objects, *_parsed(texts), "".join(texts), *_as_items(texts, structured)]
    return [None] if not whole and is_optional(type_) else [*value, *objects]


def _may_have_result(declared: str, types: Types) -> bool:
    """Return whether `{"result": ...}` may be the value itself, and not a wrapper around it."""
    type_ = parse_type(declared)
    for member in type_.members if isinstance(type_, UnionType) else [type_]:
        fields = types.records.get(member, []) if isinstance(member, str) else []
        if member == "json" or "result" in dict(fields):
            return True
    return False


def _parsed(texts: list[str]) -> list[Json]:
    """Return the text as JSON, in a list that is empty if it is not JSON.

    The Python SDK sends a block for each item of a list. Joined, `[1, 2, 3]` would become `123`.
    """
    blocks = [text.encode() for text in texts if text.strip()]
    if len(blocks) > 1:
        with suppress(FormatError):
            return [[jsonio.parse(block) for block in blocks]]
    with suppress(FormatError):
        return [jsonio.parse("".join(texts).encode())]
    return []


def _as_items(texts: list[str], structured: Json) -> list[Json]:
    """Return the blocks as a list of strings, or a lone block of JSON as a list of one item."""
    if len(texts) == 1:
        items = _parsed(texts)
        if structured is None and _PLAIN_LINE.fullmatch(texts[0].strip()):
            items.append(texts[0])
        return [[item] for item in items]
    is_one_value = len(texts) > 1 and texts[0].lstrip().startswith("[")  # It came in pieces.
    return [texts] if texts and not is_one_value else []


def read_content(result: dict[str, Json]) -> tuple[list[str], set[str]]:
    """Return the text of each text block, and the kinds of the other blocks."""
    blocks = result.get("content")
    if blocks is not None and type(blocks) is not list:
        raise ToolError("the result's `content` is not a list")
    texts, other_kinds = [], set()
    for block in blocks or ():
        match block:
            case {"type": "text", "text": str(text)}:
                texts.append(text)
            case {"type": str(kind)} if kind != "text":
                other_kinds.add(kind)  # [mcp.unknown-content]
            case _:
                raise ToolError("the result's `content` holds a malformed block")
    return texts, other_kinds
