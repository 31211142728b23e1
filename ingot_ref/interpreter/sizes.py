"""Bounds on the values that a run builds. A loop can double one on every pass."""

from ingot_ref import limits
from ingot_ref.errors import LimitExceeded
from ingot_ref.io.jsonio import Json

_SIZE_OF_AN_ITEM = 16


def check(size: int) -> None:
    if size > limits.VALUE_SIZE:
        raise LimitExceeded(f"a value has grown past {limits.VALUE_SIZE >> 20} MiB")


def checked_list(items: list[Json]) -> list[Json]:
    _measure(items, 1, {})
    return items


def _measure(container: Json, depth: int, known: dict[tuple[int, int], int]) -> int:
    """The size of a list or object. One that appears many times is walked once."""
    if depth > limits.VALUE_DEPTH:
        raise LimitExceeded(f"a value is nested more than {limits.VALUE_DEPTH} deep")
    size = len(container) * _SIZE_OF_AN_ITEM
    for item in container.values() if type(container) is dict else container:
        if type(item) is str:
            size += len(item)
        elif type(item) in (list, dict):
            size += known.get((id(item), depth + 1)) or _measure(item, depth + 1, known)
    check(size)
    known[id(container), depth] = size
    return size
