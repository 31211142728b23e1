"""Google's Gemini API."""

from urllib.parse import quote, urlsplit

import msgspec

from ingot_ref.hosts.models.exchange import ModelQuery, Part
from ingot_ref.io.jsonio import Json
from ingot_ref.usage import Count, Usage

URL = "https://generativelanguage.googleapis.com/v1beta"

_THINKING_BUDGETS = {"low": 1024, "medium": 8192}
_HIGHEST_THINKING_BUDGET = 24576
"""The largest thinking budget that all models with such a budget accept."""


def endpoint(base_url: str, call: ModelQuery) -> str:
    base = urlsplit(base_url)
    name = quote(call.model.removeprefix("models/"), safe="")
    path = f"{base.path.rstrip('/')}/models/{name}"
    if not call.uses("stream"):
        return base._replace(path=f"{path}:generateContent").geturl()
    query = f"{base.query}&alt=sse".lstrip("&")
    return base._replace(path=f"{path}:streamGenerateContent", query=query).geturl()


def headers(key: str | None) -> dict[str, str]:
    return {"x-goog-api-key": key or ""}


def body(call: ModelQuery) -> Json:
    shape = call.shape
    config: dict[str, Json] = {"maxOutputTokens": call.max_tokens}
    if not shape.is_prose and call.uses("json_mode"):
        config["responseMimeType"] = "application/json"
        if shape.has_schema and call.uses("schema") and not shape.has_json_inside:
            # Gemini accepts a recursive record only if the recursive field is not required.
            config["responseJsonSchema"] = shape.schema(require_optionals=not shape.is_recursive)
    if call.effort and call.uses("effort"):
        config["thinkingConfig"] = {"thinkingLevel": call.effort.upper()}
    elif call.effort and call.uses("thinking_budget"):
        budget = _THINKING_BUDGETS.get(call.effort, _HIGHEST_THINKING_BUDGET)
        config["thinkingConfig"] = {"thinkingBudget": budget}
    system, message = call.texts(sends_schema="responseJsonSchema" in config)
    request: dict[str, Json] = {}
    if system:
        request["systemInstruction"] = {"parts": [{"text": system}]}
    request["contents"] = [{"role": "user", "parts": [{"text": message}]}]
    return request | {"generationConfig": config}


class _GeminiUsage(msgspec.Struct, frozen=True, rename="camel"):
    prompt_token_count: Count = 0
    cached_content_token_count: Count = 0
    candidates_token_count: Count = 0
    thoughts_token_count: Count = 0
    total_token_count: Count = 0


class _GeminiPart(msgspec.Struct):
    text: str = ""
    thought: bool = False


class _GeminiContent(msgspec.Struct, frozen=True):
    parts: tuple[_GeminiPart, ...] = ()


class _Candidate(msgspec.Struct, rename="camel"):
    content: _GeminiContent = _GeminiContent()
    finish_reason: str = ""
    finish_message: str = ""


class _Feedback(msgspec.Struct, frozen=True, rename="camel"):
    block_reason: str = ""
    block_reason_message: str = ""


class _GeminiChunk(msgspec.Struct, rename="camel"):
    candidates: list[_Candidate] = []
    prompt_feedback: _Feedback = _Feedback()
    usage_metadata: _GeminiUsage = _GeminiUsage()
    model_version: str = ""


def read(event: Json, *, is_whole: bool) -> Part:
    chunk = msgspec.convert(event, _GeminiChunk, strict=False)
    usage, feedback = chunk.usage_metadata, chunk.prompt_feedback
    output = max(
        # [model.reasoning-tokens]
        usage.candidates_token_count + usage.thoughts_token_count,  # Both are billed.
        usage.total_token_count - usage.prompt_token_count,
    )
    candidate = chunk.candidates[0] if chunk.candidates else _Candidate()
    reason, explanation = candidate.finish_reason, candidate.finish_message
    if feedback.block_reason not in ("", "BLOCKED_REASON_UNSPECIFIED"):
        reason = "prompt_blocked"
        explanation = f"{feedback.block_reason} {feedback.block_reason_message}"
    return Part(
        # [model.reasoning]
        text="".join(part.text for part in candidate.content.parts if not part.thought),
        model=chunk.model_version,
        usage=Usage(usage.prompt_token_count, output, usage.cached_content_token_count),
        reason=reason,
        explanation=explanation,
        has_reasoning=any(part.thought for part in candidate.content.parts),
        may_be_finished=reason.upper() == "STOP",  # Google keeps adding other reasons.
    )
