"""The cases of a run as evidence, and which of their failures look like one mistake."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property

import msgspec
from msgspec.structs import replace

from ingot_conform.compare.findings import Finding
from ingot_conform.judge.blame import suspects, traits
from ingot_conform.judge.results import CaseResult

_ALIKE = 0.3
"""Two failures that look the same are one mistake if so many of the cases like both fail."""
_ENOUGH = 100
"""So many cases must run for their passing and failing to tell one rule from another."""


class Failure(msgspec.Struct, frozen=True, dict=True):
    """The first difference in a case that does not name its own clause."""

    case: CaseResult
    finding: Finding
    traits: frozenset[str]

    @cached_property
    def complaint(self) -> str | None:
        return suspects.complaint(self.finding, self.case)

    @cached_property
    def pointed(self) -> tuple[str, ...]:
        """The clauses that its finding points at."""
        return suspects.of_finding(self.finding, self.case)

    @property
    def account(self) -> str:
        """The names of what is wrong, and the backend's own words for it."""
        place = self.finding.place
        event = place.event if place.event not in ("runFailed", "nodeStarted") else None
        return " ".join(filter(None, (place.field or event, self.complaint)))

    @cached_property
    def is_at_a_digest(self) -> bool:
        return suspects.is_at_a_digest(self.finding, self.case)


def failure_of(case: CaseResult, finding: Finding) -> Failure:
    own, event = traits_of(case), finding.place.event
    is_a_call = event in ("nodeStarted", "modelCall", "toolCall")
    if finding.kind == "fails-early" and f"fails after {event}" in own and not is_a_call:
        finding = replace(finding, kind="missing-event")  # The run was about to fail anyway.
    if finding.kind == "missing-event" and event == "nodeStarted" and case.against_specs:
        # The specs ask for that event only as the first half of a fallback.
        finding = replace(finding, place=replace(finding.place, event="fallbackTaken"))
    return Failure(case, finding, own)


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
            for family in {name for clause in case.clauses[:1] for name in families(clause)}:
                self._pinning[family].append(own)
        self.is_scant = len(everyone) < _ENOUGH
        self.essence = cache(self._essence)

    def count(self, shared: Iterable[str]) -> tuple[int, int]:
        """Of the cases that have all these traits, how many fail and how many do not."""
        cases = self._all
        for trait in shared:
            cases &= self._having.get(trait, 0)
        return (cases & self._failing).bit_count(), (cases & ~self._failing).bit_count()

    def rarity(self, trait: str) -> float:
        return math.log((self._all.bit_count() + 1) / (self._having.get(trait, 0).bit_count() + 1))

    def pinning(self, clause: str) -> list[frozenset[str]]:
        """The traits of each case that pins `clause`, or that a clause of this family leads."""
        return self._pinning.get(clause, [])

    def _essence(self, clause: str) -> set[str]:
        """What a case needs in order to reach `clause`, going by those that pin it."""
        return {t for t in common(self.pinning(clause)) if not t.startswith("pins ")}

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


def families(clause: str) -> tuple[str, str]:
    """Such as `flow.*` and `flow.loop*`. They have cases enough to show what they need."""
    return f"{clause.partition('.')[0]}.*", f"{clause.partition('-')[0]}*"


def common(cases: Sequence[frozenset[str]]) -> set[str]:
    """The traits that nearly all of `cases` have."""
    counts = Counter(trait for own in cases for trait in own)
    return {trait for trait in counts if counts[trait] >= 0.9 * len(cases)}
