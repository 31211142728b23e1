"""OpenAI's Chat Completions API, which many other servers also implement."""

import re

import msgspec

from ingot_ref.hosts.models.exchange import ModelQuery, Part
from ingot_ref.io.jsonio import Json
from ingot_ref.usage import Count, Usage

URL = "https://api.openai.com/v1/chat/completions"


def endpoint(base_url: str, call: ModelQuery) -> str:
    return base_url


def headers(key: str | None) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}


def body(call: ModelQuery) -> Json:
    sends_schema = call.shape.has_schema and call.uses("schema")
    system, message = call.texts(sends_schema=sends_schema)
    first = [{"role": "system", "content": system}] if system else []
    request: dict[str, Json] = {
        "model": call.model,
        "messages": [*first, {"role": "user", "content": message}],
    }
    # Send both names. A server may silently ignore the one that it does not know, whereas a refusal
    # tells us which to drop.
    if call.uses("max_completion_tokens"):
        request["max_completion_tokens"] = call.max_tokens
    if call.uses("max_tokens") or not call.uses("max_completion_tokens"):
        request["max_tokens"] = call.max_tokens
    if call.uses("stream"):
        request["stream"] = True
        if call.uses("stream_options"):
            request["stream_options"] = {"include_usage": True}
    if call.effort and call.uses("effort"):
        request["reasoning_effort"] = call.effort
    if sends_schema:
        name = "ingot_" + re.sub(r"[^A-Za-z0-9]", "_", call.shape.type_text).strip("_")
        # Strict mode has no way to say "any value". The answer is validated either way.
        strict = not call.shape.has_json_inside
        schema = {"name": name[:64], "strict": strict, "schema": call.shape.schema()}
        request["response_format"] = {"type": "json_schema", "json_schema": schema}
    elif call.shape.has_schema and call.uses("json_mode"):
        request["response_format"] = {"type": "json_object"}
    return request


class _Details(msgspec.Struct, frozen=True):
    cached_tokens: Count = 0
    reasoning_tokens: Count = 0


class _OpenAiUsage(msgspec.Struct, frozen=True):
    prompt_tokens: Count = 0
    completion_tokens: Count = 0
    input_tokens: Count = 0
    output_tokens: Count = 0
    total_tokens: Count = 0
    prompt_tokens_details: _Details = _Details()
    completion_tokens_details: _Details = _Details()
    reasoning_tokens: Count = 0
    cached_tokens: Count = 0
    prompt_cache_hit_tokens: Count = 0


class _Content(msgspec.Struct):
    type: str = "text"
    text: str = ""
    refusal: str = ""


class _Message(msgspec.Struct):
    content: str | list[str | _Content] = ""
    refusal: str = ""
    reasoning: Json = None
    reasoning_content: Json = None


class _Choice(msgspec.Struct):
    delta: _Message | None = None
    message: _Message | None = None
    text: str = ""
    finish_reason: str = ""
    usage: _OpenAiUsage | None = None


class _Extension(msgspec.Struct, frozen=True):
    usage: _OpenAiUsage = _OpenAiUsage()


class _Chunk(msgspec.Struct):
    model: str = ""
    choices: list[_Choice] = []
    usage: _OpenAiUsage | None = None
    x_groq: _Extension = _Extension()


def read(event: Json, *, is_whole: bool) -> Part:
    chunk = msgspec.convert(event, _Chunk, strict=False)
    choice = chunk.choices[0] if chunk.choices else _Choice()
    # Perplexity sends both, and the one that does not apply is empty or repeats earlier text.
    given = (choice.message, choice.delta) if is_whole else (choice.delta, choice.message)
    message = next(filter(None, given), _Message(choice.text))
    content = message.content if isinstance(message.content, list) else [message.content]
    parts = [_Content(text=part) if isinstance(part, str) else part for part in content]
    refusal = message.refusal + "".join(part.refusal for part in parts)
    return Part(
        text="".join(part.text for part in parts if part.type in ("text", "output_text")),
        model=chunk.model,
        usage=_billed(chunk.usage or choice.usage or chunk.x_groq.usage),
        reason="refusal" if refusal else choice.finish_reason,
        explanation=refusal,
        has_reasoning=bool(message.reasoning or message.reasoning_content)
        or any(part.type in ("thinking", "reasoning") for part in parts),
    )


def _billed(usage: _OpenAiUsage) -> Usage:
    """Return the billed usage, including reasoning tokens.

    Most servers include reasoning in `completion_tokens`, but some count it separately.
    """
    prompt = usage.prompt_tokens or usage.input_tokens
    output = usage.completion_tokens or usage.output_tokens
    reasoning = usage.completion_tokens_details.reasoning_tokens or usage.reasoning_tokens
    if usage.total_tokens:
        output = max(output, usage.total_tokens - prompt)
    elif reasoning > output:
        output += reasoning
    cached = max(
        usage.prompt_tokens_details.cached_tokens,
        usage.cached_tokens,
        usage.prompt_cache_hit_tokens,
    )
    return Usage(prompt, output, cached)
