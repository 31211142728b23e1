"""What the specs state of events and outputs. All the rest of their bytes is de facto."""

from collections.abc import Sequence

from ingot_ref.io.jsonio import Json

FIELDS = {
    "loopIteration": ("iteration",),  # Runtime 0.1 §9.1
    "mapIteration": ("index", "total"),  # Runtime 0.1 §9.1
    "verified": ("node", "verifier", "outcome"),  # Runtime 0.2 §1
    "runStopped": ("node", "label"),  # Runtime 0.5 §2.2
    "fallbackTaken": ("node", "because"),  # Runtime 0.7 §2.2
    "consultationAsked": ("node", "question", "choices"),  # Agent IR 0.3 §2.1
}
"""Of any other event, the specs give only the name."""


def fields(event: dict[str, Json]) -> dict[str, Json]:
    """The stated part of `event`. An empty list says the same as none."""
    keys = ("event", *FIELDS.get(event["event"], ()))
    return {key: event[key] for key in keys if event.get(key) not in (None, [])}


def positions(names: Sequence[str]) -> list[int]:
    """Which of a stream's events the specs ask for, given their names.

    They place `nodeStarted` only before a fallback (Runtime 0.7 §2.2).
    """
    kept, before_a_fallback = [], False
    for index in reversed(range(len(names))):
        if names[index] != "nodeStarted" or before_a_fallback:
            kept.append(index)
        if names[index] not in ("modelCall", "toolCall"):
            before_a_fallback = names[index] == "fallbackTaken"
    return kept[::-1]


def value(data: Json) -> Json:
    """`data` with one form for each number, since no spec tells `1.0` from `1`."""
    if type(data) is dict:
        return {key: value(item) for key, item in data.items()}
    if type(data) is list:
        return [value(item) for item in data]
    is_whole = type(data) is float and data.is_integer() and -(2**63) <= data < 2**64
    return int(data) if is_whole else data
