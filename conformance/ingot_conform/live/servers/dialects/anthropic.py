"""Anthropic's Messages."""

from ingot_conform.live.script import ModelReply
from ingot_conform.live.servers.dialects.common import (
    JSON_BODY,
    QUERY,
    Asked,
    Event,
    Stream,
    at,
    blocks,
    first,
    pieces,
    text_in,
    tool_input,
)
from ingot_ref.io.jsonio import Json

KIND = "anthropic"
PATH = "/v1/messages"
ENDPOINT = PATH + QUERY
HEADERS = JSON_BODY | {"anthropic-version": "20"}

_REASONS = {
    "stop": "end_turn",
    "length": "max_tokens",
    "refusal": "refusal",
    "filter": "refusal",
    "other": "model_context_window_exceeded",
}
_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def read(path: str, body: Json) -> Asked:
    schema = first(
        at(body, "output_config", "format", "schema"), at(body, "output_format", "schema")
    )
    return Asked(
        text=text_in(at(body, "system"), at(body, "messages")),
        model=at(body, "model"),
        schema=first(schema, at(body, "tools", 0, "input_schema")),
        tool=at(body, "tools", 0, "name") if schema is None else None,
        is_constrained=schema is not None or at(body, "tool_choice", "type") in ("any", "tool"),
        cap=at(body, "max_tokens"),
        stops=at(body, "stop_sequences"),
        streams=at(body, "stream") is True,
    )


def whole(asked: Asked, reply: ModelReply) -> Json:
    given = tool_input(asked, reply)
    texts = [{"type": "text", "text": text} for text in blocks(reply)]
    content = _other_blocks(reply) + (texts if given is None else [_tool_use(asked, given)])
    return _message(reply) | {"content": content, "stop_reason": _reason(asked, reply)}


def stream(asked: Asked, reply: ModelReply) -> Stream:
    is_text = tool_input(asked, reply) is None
    kind, key = ("text_delta", "text") if is_text else ("input_json_delta", "partial_json")
    block = {"type": "text", "text": ""} if is_text else _tool_use(asked, {})
    usage = _message(reply)["usage"]  # In a stream, each count is a total so far.
    so_far = usage | {"output_tokens": min(usage["output_tokens"], 1)}
    text: list[Event] = [{"type": "message_start", "message": _message(reply) | {"usage": so_far}}]
    by_block = [[p] for p in pieces(reply)] if reply.in_blocks and is_text else [pieces(reply)]
    streamed = [_begun_and_deltas(other) for other in _other_blocks(reply)]
    streamed += [(block, [{"type": kind, key: piece} for piece in its]) for its in by_block]
    for index, (begun, deltas) in enumerate(streamed):
        text += [
            {"type": "content_block_start", "index": index, "content_block": begun},
            {"type": "ping"},
            *({"type": "content_block_delta", "index": index, "delta": each} for each in deltas),
            {"type": "content_block_stop", "index": index},
        ]
    reason = {"stop_reason": _reason(asked, reply), "stop_sequence": None}
    ending: list[Event] = [
        text.pop(),
        {"type": "message_delta", "delta": reason, "usage": usage},
        {"type": "message_stop"},
    ]
    return Stream(text, ending, has_names=True)


def error(status: int, message: str) -> Json:
    return {
        "type": "error",
        "error": {"type": _ERRORS.get(status, "api_error"), "message": message},
    }


def _message(reply: ModelReply) -> dict[str, Json]:
    usage = reply.usage
    counts = {
        "input_tokens": usage.input_tokens - usage.cache_read_tokens,
        "cache_read_input_tokens": usage.cache_read_tokens,
        "output_tokens": usage.output_tokens,
    }
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": reply.model,
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": counts,
    }


def _other_blocks(reply: ModelReply) -> list[Json]:
    found: list[Json] = []
    if reply.thinking:
        found.append({"type": "thinking", "thinking": reply.thinking, "signature": "c2ln"})
    if reply.other_content:
        found.append({"type": "redacted_thinking", "data": "c2VhbGVk"})
    return found


def _begun_and_deltas(block: Json) -> tuple[Json, list[Json]]:
    """Return the empty form in which a stream starts `block`, and the deltas that fill it."""
    keys = [key for key in ("thinking", "signature") if key in block]
    deltas = [{"type": f"{key}_delta", key: block[key]} for key in keys]
    return block | dict.fromkeys(keys, ""), deltas


def _tool_use(asked: Asked, given: Json) -> dict[str, Json]:
    return {"type": "tool_use", "id": "toolu_1", "name": asked.tool, "input": given}


def _reason(asked: Asked, reply: ModelReply) -> str:
    is_tool_use = reply.finish == "stop" and tool_input(asked, reply) is not None
    return "tool_use" if is_tool_use else _REASONS[reply.finish]
