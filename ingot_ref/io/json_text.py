"""What is quicker to learn from JSON's text than by walking its value in Python."""

import math
import re

_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_BRACES_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_DIGITS_IN_64_BITS = 19
_NEGATIVE_ZERO = re.compile(rb"-0(?![.eE])")
_POSITIVE_EXPONENT = re.compile(rb"e\d\d\d?(?:[,\]}]|\Z)")


def without_strings(text: bytes) -> bytes:
    """The brackets, punctuation and numbers, which the next two functions take."""
    if b"\\" in text:
        text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    return b"".join(text.split(b'"')[::2])


def is_deeper_than(outline: bytes, depth: int) -> bool:
    if len(outline) <= 2 * depth:
        return False
    brackets = outline.translate(_BRACES_AS_BRACKETS, _NOT_BRACKETS)
    for _ in range(depth):
        brackets = brackets.replace(b"[]", b"")  # The innermost containers go.
        if not brackets:
            return False
    return True


def may_hold_an_odd_integer(outline: bytes) -> bool:
    """`-0`, or one that does not fit in 64 bits."""
    has_zero = b"-0" in outline and _NEGATIVE_ZERO.search(outline) is not None
    return has_zero or b"0" * _DIGITS_IN_64_BITS in outline.translate(_DIGITS_AS_ZEROS)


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
