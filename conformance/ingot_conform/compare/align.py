"""Aligns two sequences, so that one missing item does not make all later items differ."""

from collections.abc import Callable, Hashable, Iterator, Sequence


def align(
    expected: Sequence[bytes],
    actual: Sequence[bytes],
    same: Callable[[bytes, bytes], bool],
    identity: Callable[[bytes], Hashable],
) -> Iterator[tuple[range, range]]:
    """Yield the pairs of ranges that differ, in order. Items with the same `identity` are paired.

    After each difference, this continues at the nearest point where the sequences match again,
    which takes linear time. A shortest-edit search would be quadratic and misleading, because
    streams repeat themselves.
    """
    i = j = 0
    end_i, end_j = len(expected), len(actual)
    trimmed = False
    while True:
        while (
            i < end_i and j < end_j and (expected[i] == actual[j] or same(expected[i], actual[j]))
        ):
            i, j = i + 1, j + 1
        while not trimmed and i < end_i and j < end_j:
            left, right = expected[end_i - 1], actual[end_j - 1]
            if left != right and not same(left, right):
                break
            end_i, end_j = end_i - 1, end_j - 1
        trimmed = True
        if i == end_i and j == end_j:
            return
        skip_i, skip_j = _meeting(expected, range(i, end_i), actual, range(j, end_j), identity)
        if skip_i == skip_j:
            for _ in range(max(skip_i, 1)):
                yield range(i, i + 1), range(j, j + 1)
                i, j = i + 1, j + 1
        else:
            yield range(i, i + skip_i), range(j, j + skip_j)
            i, j = i + skip_i, j + skip_j


def _meeting(
    expected: Sequence[bytes],
    left: range,
    actual: Sequence[bytes],
    right: range,
    identity: Callable[[bytes], Hashable],
) -> tuple[int, int]:
    """Return how many items to skip on each side to reach a matching pair, or else the ends."""
    seen_left: dict[Hashable, int] = {}
    seen_right: dict[Hashable, int] = {}
    for step in range(max(len(left), len(right)) if left and right else 0):
        if step < len(left):
            key = identity(expected[left[step]])
            seen_left.setdefault(key, step)
            if key in seen_right:
                return step, seen_right[key]
        if step < len(right):
            key = identity(actual[right[step]])
            seen_right.setdefault(key, step)
            if key in seen_left:
                return seen_left[key], step
    return len(left), len(right)
