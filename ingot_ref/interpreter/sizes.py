"""Limits the size of the values that a run builds, since a loop can double one on each pass."""

from ingot_ref import limits
from ingot_ref.errors import LimitExceeded
from ingot_ref.io.jsonio import Json, printed_size

_MOST_BYTES_FOR_A_CHARACTER = len(r"\u0000")


def check(size: int) -> None:
    if size > limits.VALUE_SIZE:
        raise LimitExceeded(f"a value has grown past {limits.VALUE_SIZE >> 20} MiB")


def checked_text(text: str) -> str:
    if len(text) * _MOST_BYTES_FOR_A_CHARACTER > limits.VALUE_SIZE:
        check(printed_size(text))
    return text


def checked_list(items: list[Json]) -> list[Json]:
    _measure(items, 1, {})
    return items


def _measure(container: Json, depth: int, known: dict[tuple[int, int], int]) -> int:
    """Return the printed size of a list or object, and fail if it is too large or too deep.

    `known` caches sizes, so that a container which appears many times is walked only once.
    """
    if depth > limits.VALUE_DEPTH:
        raise LimitExceeded(f"a value is nested more than {limits.VALUE_DEPTH} deep")
    # Each item has an indented line that ends in a comma, and the last bracket has a line too.
    size = (len(container) + 1) * (2 * depth + 2)
    items = container
    if type(container) is dict:
        size += sum(printed_size(key) + len(": ") for key in container)
        items = container.values()
    for item in items:
        if type(item) in (list, dict):
            size += known.get((id(item), depth + 1)) or _measure(item, depth + 1, known)
        else:
            size += printed_size(item)
        check(size)
    known[id(container), depth] = size
    return size
