"""What the dialects share. A request may be anything, so reading one never fails."""

from collections.abc import Iterator
from typing import TypeAlias

import msgspec

from ingot_conform.live.script import ModelReply
from ingot_conform.live.servers.connection import json_or_text
from ingot_ref.io.jsonio import Json

Event: TypeAlias = dict[str, Json] | str
"""The data of one server-sent event. Text is sent as it is."""


JSON_BODY = {"content-type": "application/json"}
QUERY = r"(\?.*)?"


class Asked(msgspec.Struct, frozen=True, kw_only=True):
    """A model request, whatever its dialect."""

    text: str
    """The text of every message, the system's included, each on lines of its own."""
    model: Json
    schema: Json
    tool: Json
    """The name of the tool whose input is to be the answer, if that is how it asks."""
    is_constrained: bool
    """Whether it forces that tool, or turns on the mode in which the schema counts."""
    cap: Json
    """On the output tokens of all the answers that it asks for."""
    stops: Json
    """The text, or the list of texts, at which the service is to end the answer."""
    streams: bool
    wants_usage: bool = True
    wants_json: bool = False
    """Whether it turns on the dialect's mode for JSON of any shape."""


class Stream(msgspec.Struct, frozen=True):
    text: list[Event]
    """Up to the last piece of the answer."""
    ending: list[Event]
    has_names: bool = False
    """Whether each event has an `event:` line with its `type`."""
    error_fields: dict[str, Json] = {}
    """What an error has as an event, besides what it has as the body of a reply."""


def at(value: Json, *path: str | int) -> Json:
    """What lies at `path`, or `None`."""
    for step in path:
        try:
            value = value[step] if type(value) in (dict, list) else None
        except (LookupError, TypeError):
            return None
    return value


def first(*values: Json) -> Json:
    return next((value for value in values if value is not None), None)


def in_all(cap: Json, answers: Json) -> Json:
    return cap * answers if type(cap) is int and type(answers) is int else cap


def text_in(*messages: Json) -> str:
    return "\n".join(text for message in messages for text in _texts(message))


def _texts(value: Json) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif type(value) is list:
        for item in value:
            yield from _texts(item)
    elif type(value) is dict:
        for key in ("content", "parts", "text", "source", "data"):
            yield from _texts(value.get(key))


def pieces(reply: ModelReply) -> list[str]:
    size = reply.piece or len(reply.text) // 2 + 1
    return [reply.text[start : start + size] for start in range(0, len(reply.text), size)]


def blocks(reply: ModelReply) -> list[str]:
    return pieces(reply) if reply.in_blocks else [reply.text]


def tool_input(asked: Asked, reply: ModelReply) -> dict[str, Json] | None:
    """The answer as a forced tool's input. One that is no object can only come as text."""
    value = json_or_text(reply.text.encode()) if asked.tool else None
    return value if type(value) is dict else None
