"""Google's Gemini API."""

from urllib.parse import quote, urlsplit

import msgspec

from ingot_ref.errors import ProviderMisconfigured
from ingot_ref.events import Count, Usage
from ingot_ref.hosts.models.exchange import Call, Ending, Reply
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

URL = "https://generativelanguage.googleapis.com/v1beta"

_ENDINGS: dict[str, Ending] = {"STOP": "finished", "MAX_TOKENS": "truncated"}


def endpoint(base_url: str, model: str) -> str:
    base = urlsplit(base_url)
    name = quote(model.removeprefix("models/"), safe="")
    path = f"{base.path.rstrip('/')}/models/{name}:streamGenerateContent"
    return base._replace(path=path, query=f"{base.query}&alt=sse".lstrip("&")).geturl()


def headers(key: str | None) -> dict[str, str]:
    return {"x-goog-api-key": key or ""}


def body(call: Call) -> Json:
    if call.effort:
        raise ProviderMisconfigured("a provider of kind `google` takes no --effort; leave it out")
    if call.shape.has_json_inside:
        raise call.unsupported("Gemini documents no schema for a `json` part")
    config: dict[str, Json] = {"maxOutputTokens": call.max_tokens}
    if not call.shape.is_prose:
        config["responseMimeType"] = "application/json"
    if call.shape.has_schema:
        # Being nullable is not enough for Gemini to follow a field that leads back to its record.
        config["responseJsonSchema"] = call.shape.schema(
            require_optionals=not call.shape.is_recursive
        )
    return {
        **({"systemInstruction": {"parts": [{"text": call.system}]}} if call.system else {}),
        "contents": [{"role": "user", "parts": [{"text": call.message}]}],
        "generationConfig": config,
    }


class _Usage(msgspec.Struct, rename="camel"):
    prompt_token_count: Count = 0
    cached_content_token_count: Count = 0
    candidates_token_count: Count = 0
    thoughts_token_count: Count = 0


class _Part(msgspec.Struct):
    text: str = ""
    thought: bool = False


class _Content(msgspec.Struct, frozen=True):
    parts: tuple[_Part, ...] = ()


class _Candidate(msgspec.Struct, rename="camel"):
    content: _Content = _Content()
    finish_reason: str | None = None


class _Feedback(msgspec.Struct, frozen=True, rename="camel"):
    block_reason: str | None = None


class _Chunk(msgspec.Struct, rename="camel"):
    candidates: list[_Candidate] = []
    prompt_feedback: _Feedback = _Feedback()
    usage_metadata: _Usage | None = None
    model_version: str | None = None


def read(chunk: Json, reply: Reply) -> str:
    event = jsonio.convert(chunk, _Chunk)
    reply.model = event.model_version or reply.model
    if usage := event.usage_metadata:
        output = usage.candidates_token_count + usage.thoughts_token_count  # Both are billed.
        reply.usage = Usage(usage.prompt_token_count, output, usage.cached_content_token_count)
    candidate = event.candidates[0] if event.candidates else _Candidate()
    if reason := event.prompt_feedback.block_reason or candidate.finish_reason:
        reply.reason, reply.ending = reason, _ENDINGS.get(reason, "declined")
    return "".join(part.text for part in candidate.content.parts if not part.thought)
