"""Anthropic's Messages API."""

import os
import re

import msgspec

from ingot_ref.errors import ProviderMisconfigured
from ingot_ref.hosts.models.exchange import ModelQuery, Part
from ingot_ref.io.jsonio import Json
from ingot_ref.usage import Count, Usage

URL = "https://api.anthropic.com/v1/messages"


def endpoint(base_url: str, call: ModelQuery) -> str:
    return base_url


def headers(key: str | None) -> dict[str, str]:
    sent = {"x-api-key": key or "", "anthropic-version": "2023-06-01"}
    if workspace := os.environ.get("ANTHROPIC_WORKSPACE_ID", "").strip():
        if not re.fullmatch(r"[!-~]+", workspace):
            raise ProviderMisconfigured(
                "ANTHROPIC_WORKSPACE_ID holds a character that is not valid in an id"
            )
        sent["anthropic-workspace-id"] = workspace
    return sent


def body(call: ModelQuery) -> Json:
    shape = call.shape
    can_constrain = call.uses("schema") and not (shape.is_recursive or shape.has_json_inside)
    sends_schema = shape.has_schema and can_constrain
    system, message = call.texts(sends_schema=sends_schema)
    output: dict[str, Json] = {}
    if call.effort and call.uses("effort"):
        output["effort"] = call.effort
    if sends_schema:
        output["format"] = {"type": "json_schema", "schema": shape.schema()}
    request: dict[str, Json] = {"model": call.model, "max_tokens": call.max_tokens}
    if system:
        request["system"] = system
    request["messages"] = [{"role": "user", "content": message}]
    if output:
        request["output_config"] = output
    if call.uses("stream"):
        request["stream"] = True
    return request


class _AnthropicUsage(msgspec.Struct, frozen=True):
    input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    output_tokens: Count = 0


class _StopDetails(msgspec.Struct, frozen=True):
    category: str = ""
    explanation: str = ""


class _Object(msgspec.Struct):
    """An event, message, content block or delta. One class fits all, since no fields clash."""

    type: str = ""
    message: "_Object | None" = None
    content_block: "_Object | None" = None
    delta: "_Object | None" = None
    content: "list[_Object]" = []
    text: str = ""
    model: str = ""
    usage: _AnthropicUsage = _AnthropicUsage()
    stop_reason: str = ""
    stop_details: _StopDetails = _StopDetails()


def read(event: Json, *, is_whole: bool) -> Part:
    outer = msgspec.convert(event, _Object, strict=False)
    message = outer.message or outer
    inner = outer.delta or outer.content_block or outer
    blocks = [inner, *message.content]
    usage, details = message.usage, inner.stop_details
    # Anthropic's `input_tokens` excludes the tokens read from or written to the cache.
    # [model.cached-tokens]
    whole = usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens
    return Part(
        # [model.other-content]
        text="".join(block.text for block in blocks if block.type in ("text", "text_delta")),
        model=message.model,
        usage=Usage(whole, usage.output_tokens, usage.cache_read_input_tokens),
        reason=inner.stop_reason,
        explanation=": ".join(filter(None, [details.category, details.explanation])),
        is_last=outer.type == "message_stop",
        has_reasoning=any("thinking" in block.type for block in blocks),
    )
