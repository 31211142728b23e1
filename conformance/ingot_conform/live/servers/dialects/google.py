"""Google's Gemini. It takes each key in camel case or with underscores."""

import re
from urllib.parse import unquote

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
    in_all,
    pieces,
    text_in,
    tool_input,
)
from ingot_ref.io.jsonio import Json

KIND = "google"
PATH = "/v1beta"
ENDPOINT = rf"/v1(beta)?/models/[^:?]+:(generateContent{QUERY}|streamGenerateContent\?.*alt=sse.*)"
"""Google's SDKs differ in the version that they take by default."""
HEADERS = JSON_BODY

_REASONS = {
    "stop": "STOP",
    "length": "MAX_TOKENS",
    "refusal": "SAFETY",
    "filter": "RECITATION",
    "other": "OTHER",
}
_ERRORS = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}


def read(path: str, body: Json) -> Asked:
    config = _field(body, "generationConfig")
    function = at(_field(at(body, "tools", 0), "functionDeclarations"), 0)
    formats = _field(config, "responseFormat")
    form = first(at(formats, "text"), at(formats, 0, "text"))  # Vertex AI takes a list of them.
    schema = first(at(form, "schema"), _field(config, "responseJsonSchema", "responseSchema"))
    mime_type = first(_field(form, "mimeType"), _field(config, "responseMimeType"))
    wants_json = mime_type in ("application/json", "APPLICATION_JSON")
    mode = at(_field(_field(body, "toolConfig"), "functionCallingConfig"), "mode")
    model = re.search(r"/models/([^:?]+):", path)
    return Asked(
        text=text_in(_field(body, "systemInstruction"), at(body, "contents")),
        model=model and unquote(model[1]),
        schema=first(schema, _field(function, "parametersJsonSchema", "parameters")),
        tool=at(function, "name") if schema is None else None,
        is_constrained=str(mode).upper() == "ANY" if schema is None else wants_json,
        cap=in_all(_field(config, "maxOutputTokens"), _field(config, "candidateCount")),
        stops=_field(config, "stopSequences"),
        streams=":streamGenerateContent" in path,
        wants_json=wants_json,
    )


def whole(asked: Asked, reply: ModelReply) -> Json:
    call = _function_call(asked, reply)
    parts = [call] if call else [{"text": text} for text in blocks(reply)]
    return _last(reply, _other_parts(reply) + parts)


def stream(asked: Asked, reply: ModelReply) -> Stream:
    call = _function_call(asked, reply)
    parts = [call] if call else [{"text": piece} for piece in pieces(reply)]
    last = parts.pop() if reply.ends_with_text and parts else {"text": ""}
    parts = _other_parts(reply) + parts
    chunks = [parts] if reply.in_blocks else [[part] for part in parts]
    so_far = min(reply.usage.output_tokens, reply.thinking_tokens + 1)
    text: list[Event] = [_response(reply, chunk, so_far) for chunk in chunks]
    return Stream(text, [_last(reply, [last])])


def error(status: int, message: str) -> Json:
    return {
        "error": {"code": status, "message": message, "status": _ERRORS.get(status, "INTERNAL")}
    }


def _field(value: Json, *names: str) -> Json:
    spellings = [*names, *(re.sub("[A-Z]", r"_\g<0>", name).lower() for name in names)]
    return first(*(at(value, name) for name in spellings))


def _other_parts(reply: ModelReply) -> list[Json]:
    parts: list[Json] = []
    if reply.thinking:
        parts.append({"text": reply.thinking, "thought": True})
    if reply.other_content:
        parts.append({"executableCode": {"language": "PYTHON", "code": "print(34)"}})
    return parts


def _function_call(asked: Asked, reply: ModelReply) -> Json:
    given = tool_input(asked, reply)
    return None if given is None else {"functionCall": {"name": asked.tool, "args": given}}


def _response(reply: ModelReply, parts: list[Json], output: int) -> dict[str, Json]:
    """Return one chunk. Its token counts are totals so far, with `output` for the output."""
    counts = {
        "promptTokenCount": reply.usage.input_tokens,
        "cachedContentTokenCount": reply.usage.cache_read_tokens,
        "candidatesTokenCount": output - reply.thinking_tokens,
        "totalTokenCount": reply.usage.input_tokens + output,
    }
    if reply.thinking_tokens:
        counts["thoughtsTokenCount"] = reply.thinking_tokens
    candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
    return {"candidates": [candidate], "modelVersion": reply.model, "usageMetadata": counts}


def _last(reply: ModelReply, parts: list[Json]) -> dict[str, Json]:
    """Return the last chunk, which has the finish reason.

    If there is no text, a refusal has no content, and a filtered prompt has no candidate.
    """
    response = _response(reply, parts, reply.usage.output_tokens)
    response["candidates"][0]["finishReason"] = _REASONS[reply.finish]
    if reply.finish == "refusal" and not reply.text:
        del response["candidates"][0]["content"]
    if reply.finish == "filter" and not reply.text:
        del response["candidates"]
        response["promptFeedback"] = {"blockReason": "SAFETY"}
    return response
