"""OpenAI's Responses API."""

from collections.abc import Iterator

from ingot_conform.live.script import ModelReply
from ingot_conform.live.servers.dialects import openai
from ingot_conform.live.servers.dialects.common import (
    JSON_BODY,
    QUERY,
    Asked,
    Event,
    Stream,
    at,
    blocks,
    first,
    pieces,
    text_in,
)
from ingot_ref.io.jsonio import Json

KIND = openai.KIND
PATH = "/v1/responses"
ENDPOINT = PATH + QUERY
HEADERS = JSON_BODY

_INCOMPLETE = {"length": "max_output_tokens", "filter": "content_filter"}
_FAILURE = {"code": "server_error", "message": "The model failed to finish its response."}

error = openai.error


def read(path: str, body: Json) -> Asked:
    form, tool = at(body, "text", "format"), at(body, "tools", 0)
    schema = at(form, "schema")
    return Asked(
        text=text_in(at(body, "instructions"), at(body, "input")),
        model=at(body, "model"),
        schema=first(schema, at(tool, "parameters")),
        tool=at(tool, "name") if schema is None else None,
        is_constrained=(
            at(body, "tool_choice") not in (None, "auto", "none")
            if schema is None
            else at(form, "type") == "json_schema"
        ),
        cap=at(body, "max_output_tokens"),
        stops=None,
        streams=at(body, "stream") is True,
        wants_json=at(form, "type") == "json_object",
    )


def whole(asked: Asked, reply: ModelReply) -> Json:
    usage = reply.usage
    counts = {
        "input_tokens": usage.input_tokens,
        "input_tokens_details": {"cached_tokens": usage.cache_read_tokens, "cache_write_tokens": 0},
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"reasoning_tokens": reply.thinking_tokens},
        "total_tokens": usage.total,
    }
    ending: dict[str, Json] = {"status": "completed"}
    if reason := _INCOMPLETE.get(reply.finish):
        ending = {"status": "incomplete", "incomplete_details": {"reason": reason}}
    elif reply.finish == "other":
        ending = {"status": "failed", "error": _FAILURE}
    answer = _answer(asked, reply, is_cut=ending["status"] != "completed")
    return _begun(reply) | ending | {"output": [*_other_items(reply), answer], "usage": counts}


def stream(asked: Asked, reply: ModelReply) -> Stream:
    response = whole(asked, reply)
    events: list[dict[str, Json]] = [
        {"type": "response.created", "response": _begun(reply)},
        {"type": "response.in_progress", "response": _begun(reply)},
    ]
    for index, item in enumerate(response["output"]):
        events += ({**event, "output_index": index} for event in _item_events(item, reply))
    events.append({"type": f"response.{response['status']}", "response": response})
    numbered: list[Event] = [{**event, "sequence_number": n} for n, event in enumerate(events)]
    deltas = (n for n, event in enumerate(events) if event["type"].endswith(".delta"))
    end = max(deltas, default=1) + 1
    failure = {"type": "error", "sequence_number": end, "code": None, "param": None}
    return Stream(
        numbered[:end],
        numbered[end:],
        has_names=True,
        error_fields=failure | {"message": reply.error},
    )


def _begun(reply: ModelReply) -> dict[str, Json]:
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": reply.model,
        "status": "in_progress",
        "error": None,
        "incomplete_details": None,
        "output": [],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": None,
    }


def _other_items(reply: ModelReply) -> Iterator[dict[str, Json]]:
    if reply.thinking:
        summary = [{"type": "summary_text", "text": reply.thinking}]
        yield {"id": "rs_1", "type": "reasoning", "summary": summary}
    if reply.other_content:
        action = {"type": "search", "query": "tides"}
        yield {"id": "ws_1", "type": "web_search_call", "status": "completed", "action": action}


def _answer(asked: Asked, reply: ModelReply, is_cut: bool) -> dict[str, Json]:
    status = "incomplete" if is_cut else "completed"
    if asked.tool and reply.finish != "refusal":
        call = {"call_id": "call_1", "name": asked.tool, "arguments": reply.text}
        return {"id": "fc_1", "type": "function_call", "status": status, **call}
    content = [{"type": "output_text", "text": text, "annotations": []} for text in blocks(reply)]
    if reply.finish == "refusal":
        content = [{"type": "refusal", "refusal": openai.REFUSAL}]
    message = {"role": "assistant", "content": content}
    return {"id": "msg_1", "type": "message", "status": status, **message}


def _item_events(item: dict[str, Json], reply: ModelReply) -> Iterator[dict[str, Json]]:
    """Yield the events that open one item of the output, fill it and close it."""
    empty = {key: type(item[key])() for key in ("content", "summary", "arguments") if key in item}
    yield {"type": "response.output_item.added", "item": item | empty | {"status": "in_progress"}}
    if "arguments" in item:
        name, place = "response.function_call_arguments", {"item_id": item["id"]}
        for piece in pieces(reply):
            yield {"type": f"{name}.delta", **place, "delta": piece}
        yield {"type": f"{name}.done", **place, "arguments": reply.text}
    for index, part in enumerate(item.get("summary", ())):
        place = {"item_id": item["id"], "summary_index": index}
        yield from _part_events("reasoning_summary", place, part, [part["text"]])
    for index, part in enumerate(item.get("content", ())):
        place = {"item_id": item["id"], "content_index": index}
        text = part.get("text", openai.REFUSAL)
        deltas = pieces(reply) if text == reply.text else [text]
        yield from _part_events("content", place, part, deltas)
    yield {"type": "response.output_item.done", "item": item}


def _part_events(
    owner: str, place: dict[str, Json], part: dict[str, Json], deltas: list[str]
) -> Iterator[dict[str, Json]]:
    key = "refusal" if "refusal" in part else "text"
    name = "reasoning_summary_text" if part["type"] == "summary_text" else part["type"]
    logprobs: dict[str, Json] = {"logprobs": []} if name == "output_text" else {}
    yield {"type": f"response.{owner}_part.added", **place, "part": part | {key: ""}}
    for delta in deltas:
        yield {"type": f"response.{name}.delta", **place, "delta": delta, **logprobs}
    yield {"type": f"response.{name}.done", **place, key: part[key], **logprobs}
    yield {"type": f"response.{owner}_part.done", **place, "part": part}
