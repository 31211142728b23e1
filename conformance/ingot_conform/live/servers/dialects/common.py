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
    """The tool's name, if the request asks for its answer as the input of a tool."""
    is_constrained: bool
    """Whether the request makes the schema binding, by forcing the tool or setting the format."""
    cap: Json
    """The limit on output tokens, summed over all the answers that the request asks for."""
    stops: Json
    """The text, or the list of texts, at which the service is to end the answer."""
    streams: bool
    wants_usage: bool = True
    wants_json: bool = False
    """Whether it turns on the dialect's mode for JSON of any shape."""


class Stream(msgspec.Struct, frozen=True):
    text: list[Event]
    """The events up to the last piece of the answer. `ending` has the rest."""
    ending: list[Event]
    has_names: bool = False
    """Whether each event has an `event:` line with its `type`."""
    error_fields: dict[str, Json] = {}
    """What an error has as an event, besides what it has as the body of a reply."""


def at(value: Json, *path: str | int) -> Json:
    """Return the value at `path`, or `None` if there is none."""
    for step in path:
        try:
            value = value[step] if type(value) in (dict, list) else None
        except (LookupError, TypeError):
            return None
    return value


def first(*values: Json) -> Json:
    return next((value for value in values if value is not None), None)


def in_all(cap: Json, answers: Json) -> Json:
    """Return the cap on tokens for all of a request's answers, given the cap for each."""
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
    """Return the answer as a tool's input, or `None` if it must be sent as text."""
    value = json_or_text(reply.text.encode()) if asked.tool else None
    return value if type(value) is dict else None
