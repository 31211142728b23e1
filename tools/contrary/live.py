"""A model client that shares no code with the reference's, and takes the other side of each choice.

It never streams and never overlaps. It asks for a type by a forced tool, puts the system text into
the user's message and the context after the prompt, halves the cap, and tries three times.
"""

import json
import os
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import urlsplit

from contrary.side import Object, Side, wrapping
from ingot_ref import Usage, errors
from ingot_ref.document import types
from ingot_ref.document.ir import ExactModel
from ingot_ref.hosts.models.catalogue import ProviderConfig
from ingot_ref.hosts.models.live import HttpProvider
from ingot_ref.interpreter.protocols import Completion, CompletionRequest
from ingot_ref.io.jsonio import Json
from ingot_ref.project import live_hosts, live_run

_TRIES, _WHOLE_CEILING = 3, 16_000
_SCALARS = {"int": "integer", "float": "number", "bool": "boolean"}
_SCALARS |= dict.fromkeys(("string", "text", "markdown"), "string")
_FINISHED = {"stop", "end_turn", "tool_use", "STOP"}


def _schema(type_: types.Type, known: types.Types) -> Object:
    """Records are spelt out in place."""
    if isinstance(type_, types.ListType):
        return {"type": "array", "items": _schema(type_.item, known)}
    if isinstance(type_, types.UnionType):
        return {}
    if type_ in known.records:
        return _object({name: _schema(its, known) for name, its in known.records[type_]})
    return {"type": _SCALARS[type_]} if type_ in _SCALARS else {}


def _object(properties: Object) -> Object:
    closed = {"required": sorted(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def _body(dialect: str, model: str, text: str, cap: int, schema: Object | None) -> Object:
    if dialect == "google":
        body: Object = {"contents": [{"parts": [{"text": text}]}]}
        body["generation_config"] = {"max_output_tokens": cap}
        tool: Object = {"function_declarations": [{"name": "give", "parameters": schema}]}
        forced: Object = {"tool_config": {"function_calling_config": {"mode": "ANY"}}}
    else:
        message = {"role": "user", "content": [{"type": "text", "text": text}]}
        body = {"model": model, "max_tokens": cap, "messages": [message]}
        if dialect == "openai":
            tool = {"type": "function", "function": {"name": "give", "parameters": schema}}
            forced = {"tool_choice": "required"}
        else:
            tool, forced = (
                {"name": "give", "input_schema": schema},
                {"tool_choice": {"type": "any"}},
            )
    return body | {"tools": [tool]} | forced if schema else body


def _read(dialect: str, reply: Object) -> tuple[str, str, Usage, str]:
    """The text, why it ended, the usage and the model."""
    if dialect == "google":
        (candidate,), counts = reply.get("candidates", [{}]), reply["usageMetadata"]
        parts = candidate.get("content", {}).get("parts", ())
        text = "\n".join(
            p["text"] if "text" in p else json.dumps(p["functionCall"]["args"]) for p in parts
        )
        usage = Usage(counts["promptTokenCount"], counts["candidatesTokenCount"])
        return text, candidate.get("finishReason", ""), usage, reply["modelVersion"]
    counts = reply["usage"]
    if dialect == "anthropic":
        text = "\n".join(
            b["text"] if "text" in b else json.dumps(b["input"]) for b in reply["content"]
        )
        usage = Usage(counts["input_tokens"], counts["output_tokens"])
        return text, reply["stop_reason"], usage, reply["model"]
    (choice,) = reply["choices"]
    message = choice["message"]
    calls = message.get("tool_calls")
    text = calls[0]["function"]["arguments"] if calls else message["content"]
    usage = Usage(counts["prompt_tokens"], counts["completion_tokens"])
    return text, message["refusal"] or choice["finish_reason"], usage, reply["model"]


def _post(config: ProviderConfig, model: str, body: Object) -> Object:
    url, key = urlsplit(config.base_url), os.environ[config.api_key_env or ""]
    path, headers = {
        "openai": (url.path, {"Authorization": f"Bearer {key}"}),
        "anthropic": (url.path, {"X-Api-Key": key, "Anthropic-Version": "2023-06-01"}),
        "google": (f"{url.path}/models/{model}:generateContent?key={key}", {}),
    }[config.kind.value]
    headers["Content-Type"] = "application/json; charset=utf-8"
    for _ in range(_TRIES):
        try:
            with closing(HTTPConnection(url.netloc)) as connection:
                connection.request("POST", path, json.dumps(body), headers)
                response = connection.getresponse()
                data = response.read()
        except (OSError, HTTPException):
            continue
        if response.status == 200:
            return dict(json.loads(data))
        if response.status == 404:
            raise errors.ProviderMisconfigured("no such model")
    raise errors.RequestRejected("no luck")  # A 401 too, and in no words of the server's.


def _complete(_: Any, provider: HttpProvider, request: CompletionRequest, __: Any) -> Completion:
    config, type_ = provider._config, types.parse_type(request.response_type)
    model = (
        request.model.reference.partition("/")[2] if type(request.model) is ExactModel else "own"
    )
    is_plain = type_ in types.PROSE or type_ == "json"
    is_wrapped = not is_plain and type_ not in request.types.records
    schema = None if is_plain else _schema(type_, request.types)
    schema = _object({"value": schema}) if is_wrapped else schema
    text = f"{request.prompt}\n{json.dumps(dict(request.context))}\n{request.system or ''}"
    cap = max(min(request.max_tokens, _WHOLE_CEILING) // 2, 1)
    reply = _post(config, model, _body(config.kind.value, model, text, cap, schema))
    text, ending, usage, model = _read(config.kind.value, reply)
    if ending not in _FINISHED or not text:
        raise errors.InvalidResponse("no answer")
    try:
        value: Json = text if type_ in types.PROSE else json.loads(text)
        return Completion(value["value"] if is_wrapped else value, usage, model)
    except (ValueError, LookupError, TypeError):
        raise errors.InvalidResponse("not of the type") from None


def _refusing_early(model_provider: Any, ir: Any, config: Any, *others: Any) -> Any:
    if any(provider.api_key_env not in os.environ for provider in config.provider):
        raise errors.ProviderMisconfigured("a key is missing")
    return model_provider(ir, config, *others)


def _sequential(overlap: Any, provider: Any, tools: Any, ceiling: int, **others: Any) -> Any:
    return overlap(provider, tools, 1, **others)


SIDES = {
    "other-client": Side(
        wrapping(HttpProvider, "complete", _complete)
        + wrapping(HttpProvider, "model_for", lambda *_: None)
        + wrapping(live_hosts, "model_provider", _refusing_early)
        + wrapping(live_run, "Overlap", _sequential)
    )
}
