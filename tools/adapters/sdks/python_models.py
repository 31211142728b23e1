"""Model calls through the official Python SDKs of OpenAI, Anthropic and Google."""

from functools import cache
from typing import Any

import anthropic
import openai
from google import genai

from sdks.calls import Ask, Call, Reply


def ask(call: Call) -> Reply:
    try:
        return _DIALECTS[call.dialect](call)
    except Exception as error:  # A stream that breaks raises the HTTP library's own errors.
        status = getattr(error, "status_code", getattr(error, "code", None))
        return Reply(error=str(error), status=status if type(status) is int else None)


@cache
def _client(kind: Any, key: str) -> Any:
    """Return one client for all cases, because making one takes longer than a case does."""
    return kind(api_key=key)


def _chat_completions(call: Call) -> Reply:
    base = call.url.removesuffix("/chat/completions")
    api = _client(openai.OpenAI, call.key).with_options(base_url=base).chat.completions
    messages = [{"role": "system", "content": call.system}] if call.system else []
    messages.append({"role": "user", "content": call.message})
    request = {"model": call.model, "messages": messages, "max_completion_tokens": call.cap}
    if call.schema:
        schema = {"name": "answer", "schema": call.schema}
        request["response_format"] = {"type": "json_schema", "json_schema": schema}
    if call.streams:
        with api.stream(**request, stream_options={"include_usage": True}) as stream:
            stream.until_done()
            reply = stream.current_completion_snapshot
    else:
        reply = api.create(**request)
    choice, usage = reply.choices[0], reply.usage
    has_finished = choice.finish_reason == "stop" and not choice.message.refusal
    if not has_finished:
        return Reply()
    counts = usage.prompt_tokens, usage.completion_tokens, usage.prompt_tokens_details.cached_tokens
    return Reply(choice.message.content or "", True, reply.model, counts)


def _responses(call: Call) -> Reply:
    base = call.url.removesuffix("/responses")
    api = _client(openai.OpenAI, call.key).with_options(base_url=base).responses
    request = {"model": call.model, "input": call.message, "max_output_tokens": call.cap}
    if call.system:
        request["instructions"] = call.system
    if call.schema:
        form = {"type": "json_schema", "name": "answer", "schema": call.schema}
        request["text"] = {"format": form}
    if call.streams:
        with api.stream(**request) as stream:
            reply = stream.get_final_response()
    else:
        reply = api.create(**request)
    usage = reply.usage
    counts = usage.input_tokens, usage.output_tokens, usage.input_tokens_details.cached_tokens
    return Reply(reply.output_text, reply.status == "completed", reply.model, counts)


def _messages(call: Call) -> Reply:
    base = call.url.removesuffix("/v1/messages")
    api = _client(anthropic.Anthropic, call.key).with_options(base_url=base).messages
    messages = [{"role": "user", "content": call.message}]
    request = {"model": call.model, "messages": messages, "max_tokens": call.cap}
    if call.system:
        request["system"] = call.system
    if call.schema:
        request["output_config"] = {"format": {"type": "json_schema", "schema": call.schema}}
    if call.streams:
        with api.stream(**request) as stream:
            reply = stream.get_final_message()
    else:
        reply = api.create(**request)
    text = "".join(block.text for block in reply.content if block.type == "text")
    cached = reply.usage.cache_read_input_tokens or 0
    counts = reply.usage.input_tokens + cached, reply.usage.output_tokens, cached
    return Reply(text, reply.stop_reason == "end_turn", reply.model, counts)


def _generate_content(call: Call) -> Reply:
    client = _client(genai.Client, call.key)  # It closes once nothing refers to it.
    config = {
        "http_options": {"base_url": call.url.removesuffix("/v1beta")},
        "system_instruction": call.system,
        "max_output_tokens": call.cap,
    }
    if call.schema:
        config |= {"response_mime_type": "application/json", "response_json_schema": call.schema}
    request = {"model": call.model, "contents": call.message, "config": config}
    if call.streams:
        replies = list(client.models.generate_content_stream(**request))
    else:
        replies = [client.models.generate_content(**request)]
    last, usage = replies[-1], replies[-1].usage_metadata
    has_finished = bool(last.candidates) and last.candidates[0].finish_reason == "STOP"
    output = usage.candidates_token_count + (usage.thoughts_token_count or 0)
    counts = usage.prompt_token_count, output, usage.cached_content_token_count or 0
    text = "".join(reply.text or "" for reply in replies)
    return Reply(text, has_finished, last.model_version, counts)


_DIALECTS: dict[str, Ask] = {
    "openai": _chat_completions,
    "openai-responses": _responses,
    "anthropic": _messages,
    "google": _generate_content,
}
