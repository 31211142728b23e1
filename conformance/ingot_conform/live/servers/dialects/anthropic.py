"""Anthropic's Messages."""

from ingot_conform.live.script import ModelReply
from ingot_conform.live.servers.dialects.common import (
    Asked,
    Event,
    Stream,
    at,
    first,
    pieces,
    text_in,
    tool_input,
)
from ingot_ref.events import NO_USAGE
from ingot_ref.io.jsonio import Json

PATH = "/v1/messages"

_REASONS = {"stop": "end_turn", "length": "max_tokens", "refusal": "refusal", "filter": "refusal"}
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
        cap=at(body, "max_tokens"),
        streams=at(body, "stream") is True,
    )


def whole(asked: Asked, reply: ModelReply) -> Json:
    given = tool_input(asked, reply)
    block = {"type": "text", "text": reply.text} if given is None else _tool_use(asked, given)
    return _message(reply) | {"content": [block], "stop_reason": _reason(asked, reply)}


def stream(asked: Asked, reply: ModelReply) -> Stream:
    is_text = tool_input(asked, reply) is None
    kind, key = ("text_delta", "text") if is_text else ("input_json_delta", "partial_json")
    block = {"type": "text", "text": ""} if is_text else _tool_use(asked, {})
    message = _message(reply)
    output = message["usage"]["output_tokens"]
    message["usage"]["output_tokens"] = min(output, 1)  # The count is cumulative.
    text: list[Event] = [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "ping"},
    ]
    text += [
        {"type": "content_block_delta", "index": 0, "delta": {"type": kind, key: piece}}
        for piece in pieces(reply)
    ]
    reason = {"stop_reason": _reason(asked, reply), "stop_sequence": None}
    ending: list[Event] = [
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": reason, "usage": {"output_tokens": output}},
        {"type": "message_stop"},
    ]
    return Stream(text, ending, has_names=True)


def error(status: int, message: str) -> Json:
    return {
        "type": "error",
        "error": {"type": _ERRORS.get(status, "api_error"), "message": message},
    }


def _message(reply: ModelReply) -> dict[str, Json]:
    usage = reply.usage or NO_USAGE  # This dialect has no reply without one.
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


def _tool_use(asked: Asked, given: Json) -> dict[str, Json]:
    return {"type": "tool_use", "id": "toolu_1", "name": asked.tool, "input": given}


def _reason(asked: Asked, reply: ModelReply) -> str:
    is_tool_use = reply.finish == "stop" and tool_input(asked, reply) is not None
    return "tool_use" if is_tool_use else _REASONS[reply.finish]
