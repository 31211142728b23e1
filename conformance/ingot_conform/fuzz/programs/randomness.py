"""The source of every random choice in a program. A draw of 0 is always the simplest choice."""

import random
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Self, TypeVar

T = TypeVar("T")


class RandomSource:
    """Makes random choices with the function `below`, from Hypothesis or a seeded generator.

    Each program uses its own random mix of features (swarm testing), so that a bug in one feature
    does not hide the others. Whether a feature is in the mix is drawn the first time that it is
    asked.
    """

    def __init__(self, below: Callable[[int], int]) -> None:
        self.below = below
        self._mix: dict[str, bool] = {}
        self._ruled_out: set[str] = set()
        self._eighths = 4

    @classmethod
    def seeded(cls, seed: str) -> Self:
        # The only method that is stable across Python versions.
        uniform = random.Random(seed).random
        return cls(lambda bound: int(uniform() * bound))

    def new_mix(self, without: Iterable[str]) -> None:
        self._mix, self._ruled_out = {}, set()
        self.rule_out(*without)
        self._eighths = self.pick((2, 4, 6, 7))

    def has(self, feature: str) -> bool:
        if feature not in self._mix:
            self._mix[feature] = self.chance(self._eighths, 8)
        return self._mix[feature]

    def rule_out(self, *features: str) -> None:
        self._mix |= dict.fromkeys(features, False)
        self._ruled_out.update(features)

    def allows(self, feature: str) -> bool:
        """Return whether a feature is not ruled out. Rare uses ask this instead of `has`."""
        return feature not in self._ruled_out

    def chance(self, times: int, out_of: int) -> bool:
        return self.below(out_of) >= out_of - times

    def sometimes(self, feature: str, out_of: int = 2) -> bool:
        return self.has(feature) and self.chance(1, out_of)

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def feature(self, features: Collection[str], otherwise: str = "") -> str:
        """Pick one of `features` that is in the mix.

        A name that is listed twice is twice as likely.
        """
        return self.pick([name for name in features if self.has(name)] or [otherwise])

    def some(self, options: Sequence[T], most: int) -> list[T]:
        """Pick up to `most` different options, in random order."""
        left = list(options)
        return [
            left.pop(self.below(len(left))) for _ in range(min(self.below(most + 1), len(left)))
        ]
