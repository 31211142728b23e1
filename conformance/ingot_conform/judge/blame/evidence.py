"""The cases of a run as evidence, and which of their failures look like one mistake."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import msgspec

from ingot_conform.compare.findings import Finding
from ingot_conform.judge.blame import suspects, traits
from ingot_conform.judge.results import CaseResult

_ALIKE = 0.3
"""Two failures that look the same are one mistake if so many of the cases like both fail."""


class Failure(msgspec.Struct, frozen=True, dict=True):
    """The first difference in a case that does not name its own clause."""

    case: CaseResult
    finding: Finding
    traits: frozenset[str]

    @cached_property
    def complaint(self) -> str | None:
        return suspects.complaint(self.finding, self.case)

    @cached_property
    def is_at_a_digest(self) -> bool:
        return suspects.is_at_a_digest(self.finding, self.case)


def traits_of(case: CaseResult) -> frozenset[str]:
    pins = [f"pins {clause}" for clause in case.clauses]
    return traits.of_case(case.case).union(pins, [f"{pin} first" for pin in pins[:1]])


class Evidence:
    """Failures, and the cases that went well in the same respect. A set of cases is a bit mask."""

    def __init__(self, failures: Sequence[Failure], sound: Sequence[CaseResult]) -> None:
        self.failures = sorted(failures, key=lambda one: (one.case.size, one.case.case))
        self._having: dict[str, int] = defaultdict(int)
        everyone = [*(failure.traits for failure in failures), *map(traits_of, sound)]
        for number, own in enumerate(everyone):
            for trait in own:
                self._having[trait] |= 1 << number
        self._failing, self._all = (1 << len(failures)) - 1, (1 << len(everyone)) - 1
        self._pinning: dict[str, list[frozenset[str]]] = defaultdict(list)
        for case, own in zip([*(one.case for one in failures), *sound], everyone, strict=True):
            for clause in case.clauses:
                self._pinning[clause].append(own)

    def count(self, shared: Iterable[str]) -> tuple[int, int]:
        """Of the cases that have all these traits, how many fail and how many do not."""
        cases = self._all
        for trait in shared:
            cases &= self._having.get(trait, 0)
        return (cases & self._failing).bit_count(), (cases & ~self._failing).bit_count()

    def rarity(self, trait: str) -> float:
        return math.log((self._all.bit_count() + 1) / (self._having.get(trait, 0).bit_count() + 1))

    def pinning(self, clause: str) -> list[frozenset[str]]:
        """The traits of each case that pins `clause`."""
        return self._pinning.get(clause, [])

    def likeness(self, one: Failure, other: Failure) -> float:
        """Above 0 if what the two cases have in common is enough to make a case fail."""
        failing, sound = self.count(one.traits & other.traits)
        share = (failing - 1) / (failing + sound)
        has_one_complaint = one.complaint and one.complaint == other.complaint
        if has_one_complaint and not (one.is_at_a_digest or other.is_at_a_digest):
            return 1 + share  # But any wrong value ends in a wrong digest.
        if has_one_complaint or one.finding.cause == other.finding.cause:
            return 1 + share if not sound or share >= _ALIKE else 0
        return 0 if sound else share

    def core(self, failures: Sequence[Failure]) -> set[str] | None:
        """The traits that nearly all of `failures` have, if most cases that have those fail."""
        counts = Counter(trait for failure in failures for trait in failure.traits)
        shared = {trait for trait in counts if counts[trait] >= 0.9 * len(failures)}
        return shared if self.count(shared)[1] <= len(failures) else None

    def groups(self) -> list[list[Failure]]:
        """Each failure joins the smaller one that it is most like, so a large case links none."""
        groups: list[list[Failure]] = []
        for failure in self.failures:
            scores = [max(self.likeness(failure, one) for one in group[:12]) for group in groups]
            if any(scores):
                groups[scores.index(max(scores))].append(failure)
            else:
                groups.append([failure])
        return groups
