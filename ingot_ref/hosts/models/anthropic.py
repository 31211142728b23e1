"""Anthropic's Messages API."""

import msgspec

from ingot_ref.events import Count, Usage
from ingot_ref.hosts.models.exchange import Call, Ending, Reply
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

URL = "https://api.anthropic.com/v1/messages"

_ENDINGS: dict[str, Ending] = {
    "end_turn": "finished",
    "stop_sequence": "finished",
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
}


def endpoint(base_url: str, model: str) -> str:
    return base_url


def headers(key: str | None) -> dict[str, str]:
    return {"x-api-key": key or "", "anthropic-version": "2023-06-01"}


def body(call: Call) -> Json:
    output: dict[str, Json] = {"effort": call.effort} if call.effort else {}
    if call.shape.has_schema:
        if call.shape.is_recursive:
            raise call.unsupported("Anthropic takes no recursive schema")
        if call.shape.has_json_inside:
            raise call.unsupported("Anthropic takes no schema with a `json` part")
        output["format"] = {"type": "json_schema", "schema": call.shape.schema()}
    return {
        "model": call.model,
        "max_tokens": call.max_tokens,
        **({"system": call.system} if call.system else {}),
        "messages": [{"role": "user", "content": call.message}],
        **({"output_config": output} if output else {}),
        "stream": True,
    }


class _Usage(msgspec.Struct):
    input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    output_tokens: Count | None = None


class _Message(msgspec.Struct):
    model: str | None = None
    usage: _Usage | None = None


class _Piece(msgspec.Struct):
    type: str | None = None
    text: str | None = None
    stop_reason: str | None = None


class _Chunk(msgspec.Struct):
    type: str = ""
    message: _Message | None = None
    content_block: _Piece | None = None
    delta: _Piece | None = None
    usage: _Usage | None = None


def read(chunk: Json, reply: Reply) -> str:
    event = jsonio.convert(chunk, _Chunk)
    if event.message:
        reply.model = event.message.model or reply.model
    if usage := event.message.usage if event.message else event.usage:
        reply.usage = _updated(reply.usage, usage)
    reply.is_closed = event.type == "message_stop"
    piece = event.delta or event.content_block or _Piece()
    if piece.stop_reason:
        reply.reason = piece.stop_reason
        reply.ending = _ENDINGS.get(piece.stop_reason, "declined")
    return piece.text or "" if piece.type in ("text", "text_delta") else ""


def _updated(before: Usage, now: _Usage) -> Usage:
    """Counts are cumulative, and a later event may leave any of them out."""
    cached = now.cache_read_input_tokens or before.cache_read_tokens
    # `input_tokens` is only what the cache had no part in.
    total = (now.input_tokens or 0) + (now.cache_creation_input_tokens or 0) + cached
    return Usage(max(total, before.input_tokens), now.output_tokens or before.output_tokens, cached)
