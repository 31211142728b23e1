"""OpenAI's Chat Completions."""

from ingot_conform.live.script import ModelReply
from ingot_conform.live.servers.dialects.common import (
    JSON_BODY,
    QUERY,
    Asked,
    Stream,
    at,
    first,
    in_all,
    pieces,
    text_in,
)
from ingot_ref.io.jsonio import Json

KIND = "openai"
PATH = "/v1/chat/completions"
ENDPOINT = PATH + QUERY
HEADERS = JSON_BODY

REFUSAL = "I cannot help with that."
_REASONS = {"length": "length", "filter": "content_filter", "other": "insufficient_system_resource"}
_ERRORS = {
    400: ("invalid_request_error", None),
    401: ("invalid_request_error", "invalid_api_key"),
    404: ("invalid_request_error", "model_not_found"),
    429: ("requests", "rate_limit_exceeded"),
}


def read(path: str, body: Json) -> Asked:
    function = at(body, "tools", 0, "function")
    schema = at(body, "response_format", "json_schema", "schema")
    caps = at(body, "max_completion_tokens"), at(body, "max_tokens")
    return Asked(
        text=text_in(at(body, "messages")),
        model=at(body, "model"),
        schema=first(schema, at(function, "parameters")),
        tool=at(function, "name") if schema is None else None,
        is_constrained=(
            at(body, "tool_choice") not in (None, "auto", "none")
            if schema is None
            else at(body, "response_format", "type") == "json_schema"
        ),
        cap=in_all(max((cap for cap in caps if type(cap) is int), default=None), at(body, "n")),
        stops=at(body, "stop"),
        streams=at(body, "stream") is True,
        wants_json=at(body, "response_format", "type") == "json_object",
        wants_usage=at(body, "stream_options", "include_usage") is True,
    )


def whole(asked: Asked, reply: ModelReply) -> Json:
    message: dict[str, Json] = {"role": "assistant", "content": None, "refusal": None}
    if reply.finish == "refusal":
        message["refusal"] = REFUSAL
    if reply.thinking:
        message["reasoning_content"] = reply.thinking
    said = (
        {"tool_calls": [_tool_call(asked, reply.text)]} if asked.tool else {"content": reply.text}
    )
    choice = {"index": 0, "message": message | said, "finish_reason": _reason(reply)}
    return _envelope("chat.completion", reply, [choice]) | _usage(reply)


def stream(asked: Asked, reply: ModelReply) -> Stream:
    def chunk(delta: Json, reason: str | None = None) -> dict[str, Json]:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        envelope = _envelope("chat.completion.chunk", reply, [choice])
        if asked.wants_usage:
            envelope["usage"] = None  # Only the last chunk has the counts.
        return envelope

    if asked.tool:
        opening = {"tool_calls": [{"index": 0, **_tool_call(asked, "")}]}
        deltas: list[Json] = [
            {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}
            for piece in pieces(reply)
        ]
        deltas.insert(0, {"role": "assistant", **opening})
    else:
        deltas = [{"role": "assistant", "content": ""}, *({"content": p} for p in pieces(reply))]
    if reply.thinking:
        deltas.insert(1, {"reasoning_content": reply.thinking})
    ending = []
    if reply.finish == "refusal":
        ending.append(chunk({"refusal": REFUSAL}))
    ending.append(chunk(deltas.pop() if reply.ends_with_text else {}, _reason(reply)))
    if asked.wants_usage:
        ending.append(_envelope("chat.completion.chunk", reply, []) | _usage(reply))
    text = [chunk(delta) for delta in deltas]
    if reply.other_content:  # Azure begins with what its filter made of the prompt.
        verdicts = [{"prompt_index": 0, "content_filter_results": {}}]
        nothing = {"id": "", "object": "", "created": 0, "model": "", "choices": []}
        text.insert(0, nothing | {"prompt_filter_results": verdicts})
    if reply.changes_id:
        for number, each in enumerate([*text, *ending]):
            each["id"] = f"chatcmpl-{number}"
    return Stream([*text], [*ending, "[DONE]"])


def error(status: int, message: str) -> Json:
    kind, code = _ERRORS.get(status, ("server_error", None))
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def _envelope(kind: str, reply: ModelReply, choices: list[Json]) -> dict[str, Json]:
    return {
        "id": "chatcmpl-1",
        "object": kind,
        "created": 1,
        "model": reply.model,
        "choices": choices,
    }


def _tool_call(asked: Asked, arguments: str) -> dict[str, Json]:
    function = {"name": asked.tool, "arguments": arguments}
    return {"id": "call_1", "type": "function", "function": function}


def _reason(reply: ModelReply) -> str:
    # A refusal has a field of its own, and a forced tool call also ends with `stop`.
    return _REASONS.get(reply.finish, "stop")


def _usage(reply: ModelReply) -> dict[str, Json]:
    usage = reply.usage
    counts = {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.total,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read_tokens},
        "completion_tokens_details": {"reasoning_tokens": reply.thinking_tokens},
    }
    return {"usage": counts}
