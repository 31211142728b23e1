"""OpenAI's Chat Completions API, and the many servers that speak it."""

import re

import msgspec

from ingot_ref.events import Count, Usage
from ingot_ref.hosts.models.exchange import Call, Ending, Reply
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

URL = "https://api.openai.com/v1/chat/completions"

_ENDINGS: dict[str, Ending] = {
    "stop": "finished",
    "eos": "finished",  # Some compatible servers' word for `stop`.
    "length": "truncated",
}


def endpoint(base_url: str, model: str) -> str:
    return base_url


def headers(key: str | None) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}


def body(call: Call) -> Json:
    system = [{"role": "system", "content": call.system}] if call.system else []
    request: dict[str, Json] = {
        "model": call.model,
        "max_completion_tokens": call.max_tokens,
        "messages": [*system, {"role": "user", "content": call.message}],
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if call.effort:
        request["reasoning_effort"] = "xhigh" if call.effort == "max" else call.effort
    if call.shape.has_schema:
        name = "ingot_" + re.sub(r"[^A-Za-z0-9]", "_", call.shape.type_text).strip("_")
        # Strict mode has no way to say "any value". The answer is validated either way.
        strict = not call.shape.has_json_inside
        schema = {"name": name[:64], "strict": strict, "schema": call.shape.schema()}
        request["response_format"] = {"type": "json_schema", "json_schema": schema}
    return request


class _PromptDetails(msgspec.Struct):
    cached_tokens: Count | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    prompt_tokens_details: _PromptDetails | None = None


class _Delta(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    delta: _Delta | None = None
    finish_reason: str | None = None


class _Chunk(msgspec.Struct):
    model: str | None = None
    choices: list[_Choice] | None = None
    usage: _Usage | None = None


def read(chunk: Json, reply: Reply) -> str:
    event = jsonio.convert(chunk, _Chunk)
    reply.model = event.model or reply.model
    if usage := event.usage:
        cached = (usage.prompt_tokens_details or _PromptDetails()).cached_tokens
        reply.usage = Usage(usage.prompt_tokens or 0, usage.completion_tokens or 0, cached or 0)
    choice = event.choices[0] if event.choices else _Choice()
    delta = choice.delta or _Delta()
    if delta.refusal:
        reply.ending = "declined"
        reply.reason += delta.refusal
    elif choice.finish_reason and reply.ending != "declined":  # A refusal ends with `stop`.
        reply.reason = choice.finish_reason
        reply.ending = _ENDINGS.get(choice.finish_reason, "declined")
    return delta.content or ""
