"""Picks out the parts of events and outputs that the specs define. The rest is de facto."""

from collections.abc import Sequence

from ingot_ref import events
from ingot_ref.io.jsonio import Json

FIELDS = {name: facts.stated for name, facts in events.FACTS.items()}
"""The fields that the specs define for each event. An unknown event has none."""


def fields(event: dict[str, Json]) -> dict[str, Json]:
    """Return the fields of `event` that the specs define. An empty list counts as absent."""
    keys = ("event", *FIELDS.get(event["event"], ()))
    return {key: event[key] for key in keys if event.get(key) not in (None, [])}


def positions(names: Sequence[str]) -> list[int]:
    """Return the indexes of the events that the specs require, given a stream's event names.

    The specs require `nodeStarted` only before a fallback (Runtime 0.7 §2.2).
    """
    kept, before_a_fallback = [], False
    for index in reversed(range(len(names))):
        if names[index] != "nodeStarted" or before_a_fallback:
            kept.append(index)
        if names[index] not in ("modelCall", "toolCall"):
            before_a_fallback = names[index] == "fallbackTaken"
    return kept[::-1]


def value(data: Json) -> Json:
    """Return `data` with one form for each number, since no spec tells `1.0` from `1`."""
    if type(data) is dict:
        return {key: value(item) for key, item in data.items()}
    if type(data) is list:
        return [value(item) for item in data]
    is_whole = type(data) is float and data.is_integer() and -(2**63) <= data < 2**64
    return int(data) if is_whole else data
