"""Fast tests on JSON text and values, which avoid a slow walk over the value in Python.

Nothing here affects what a document means. Each shortcut saves a tenth or more of the time that
`make bench` takes to run a long flow.
"""

import gc
import math
import re

import msgspec

_NEGATIVE_ZERO = re.compile(rb"-0(?=[\s,\]}]|\Z)")
_POSITIVE_EXPONENT = re.compile(rb"e\d\d\d?(?:[,\]}]|\Z)")


def is_deeper_than(value: object, depth: int) -> bool:
    """Return whether the lists and objects in `value` nest more than `depth` deep."""
    level = [value]
    for _ in range(depth):
        level = gc.get_referents(*level)  # The items of its lists and objects.
        if not level:
            return False
    return any(type(item) in (list, dict) for item in level)


def holds_a_long_integer(value: object) -> bool:
    """Return whether `value` holds an integer beyond 64 bits, which MessagePack cannot encode."""
    try:
        msgspec.msgpack.encode(value)
    except OverflowError:
        return True
    return False


def is_printed_again(text: bytes, printed_again: bytes) -> bool:
    """Return whether two texts differ only in layout.

    If so, parsing lost no repeated key or `-0`.
    """
    return text == printed_again or msgspec.json.format(text, indent=-1) == printed_again


def may_hold_a_negative_zero(text: bytes) -> bool:
    return _NEGATIVE_ZERO.search(text) is not None


def may_hold_a_large_float(compact: bytes) -> bool:
    return _POSITIVE_EXPONENT.search(compact) is not None


def first_infinite_number(text: bytes) -> re.Match[bytes] | None:
    """Find the first infinite number or `NaN`.

    This is slow, so use it only after parsing failed.
    """
    string, number = rb'"(?:[^"\\]++|\\.)*+"?', rb"NaN|Infinity|\d++(?:\.\d+)?(?:[eE][-+]?\d+)?"
    found = re.finditer(rb"%s|(-?(?:%s))" % (string, number), text)
    return next((one for one in found if one[1] and not math.isfinite(float(one[1]))), None)


def may_repeat_a_key(text: bytes, printed_again: bytes) -> bool:
    """Return false only if `text` certainly repeats no key. This avoids a slow second parse.

    The parser keeps one of two equal keys, so the value then prints with fewer colons than `text`
    has. Only a colon that `text` writes as an escape could make the counts equal again.
    """
    may_escape_a_colon = b"\\" in text and rb"\u003" in text
    return may_escape_a_colon or printed_again.count(b":") != text.count(b":")
