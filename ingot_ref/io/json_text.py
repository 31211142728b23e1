"""What can be learnt about JSON without walking its value in Python, which is slow.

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
    level = [value]
    for _ in range(depth):
        level = gc.get_referents(*level)  # The items of its lists and objects.
        if not level:
            return False
    return any(type(item) in (list, dict) for item in level)


def holds_a_long_integer(value: object) -> bool:
    """One that does not fit in 64 bits, which MessagePack alone cannot hold."""
    try:
        msgspec.msgpack.encode(value)
    except OverflowError:
        return True
    return False


def is_printed_again(text: bytes, printed_again: bytes) -> bool:
    """Whether the two differ only in layout. If so, parsing lost no repeated key and no `-0`."""
    return text == printed_again or msgspec.json.format(text, indent=-1) == printed_again


def may_hold_a_negative_zero(text: bytes) -> bool:
    return _NEGATIVE_ZERO.search(text) is not None


def may_hold_a_large_float(compact: bytes) -> bool:
    return _POSITIVE_EXPONENT.search(compact) is not None


def first_infinite_number(text: bytes) -> re.Match[bytes] | None:
    """Or `NaN`. Slow, and so only for text that has been refused."""
    string, number = rb'"(?:[^"\\]++|\\.)*+"?', rb"NaN|Infinity|\d++(?:\.\d+)?(?:[eE][-+]?\d+)?"
    found = re.finditer(rb"%s|(-?(?:%s))" % (string, number), text)
    return next((one for one in found if one[1] and not math.isfinite(float(one[1]))), None)


def may_repeat_a_key(text: bytes, printed_again: bytes) -> bool:
    """A quick test that never misses a repeat, since looking for one takes a slow second parse.

    The parser keeps one of two equal keys, so the value prints with fewer colons than `text` has.
    Only a colon that `text` spells as an escape could make up the number.
    """
    may_escape_a_colon = b"\\" in text and rb"\u003" in text
    return may_escape_a_colon or printed_again.count(b":") != text.count(b":")
