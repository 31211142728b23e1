"""How likely each clause is to be the one that a group of failures offends.

Each sign is weak alone, so they are added up. Their weights are a logistic regression on runtimes
with one known mistake each (docs/corpus.md).
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property

from ingot_conform.judge.blame.evidence import Evidence, Failure, families
from ingot_conform.suite.clauses import register

WEIGHTS = {
    "cases that it leads fail": 0.6,
    "failures pin it": 1.8,
    "the smallest leads with it": 0.3,
    "a simple failure pins it": 1.3,
    "failures are like its cases": 2.7,
    "failures lack what its family needs": -0.9,
    "failures lack what its area needs": -0.9,
    "failures are the cases that end as its own": 0.9,
    "failures are the cases like its own": 0.2,
    "failures are at its node": 0.2,
    "failures use its words": 2.1,
    "findings point at it": 3.8,
    "its event is wrong": 3.5,
    "it refuses, and the run went on": -0.2,
    "it refuses, and the run should finish": -0.2,
    "it cannot show there": -2.9,
    "it is only a digest": -0.8,
    "it is de facto, and a spec is broken": -3.7,
    "it is stated, and only digests differ": -0.9,
}
_KINDS = {
    "wording": ("failure-text",),
    "hand-back": ("hand-back",),
    "outputs": ("missing-artifact", "surplus-artifact", "artifact-value", "artifact-bytes"),
    "events": (
        *("missing-event", "surplus-event", "other-event", "corrupt-event"),
        *("event-order", "event-field", "event-bytes"),
    ),
}
"""The kinds of finding in each place where alone a clause may show."""


def weigh(failures: Sequence[Failure], evidence: Evidence) -> dict[str, float]:
    """Each clause that may be guilty, with its share of the suspicion."""
    group = Group(failures, evidence)
    odds = {
        clause: math.exp(sum(WEIGHTS[sign] * value for sign, value in group.signs(clause).items()))
        for clause in group.suspects()
    }
    return {clause: odds[clause] / sum(odds.values()) for clause in odds}


class Group:
    """Failures that are taken for one mistake."""

    def __init__(self, failures: Sequence[Failure], evidence: Evidence) -> None:
        self._failures, self._evidence = failures, evidence
        self._pinned = Counter(clause for one in failures for clause in one.case.clauses)
        self._pointed = Counter(clause for one in failures for clause in set(one.pointed))
        self._kinds = Counter(one.finding.kind for one in failures)
        self._sites = Counter(one.finding.place.node_kind for one in failures)
        self._traits = Counter(trait for one in failures for trait in one.traits)
        self._words = Counter(word for one in failures[:20] for word in _words(one.account))
        self._stated = [f for f in failures if f.case.against_specs and f.case.basis != "de-facto"]
        self._is_against_specs = any(failure.case.against_specs for failure in failures)
        self._breaches = sum(not failure.is_at_a_digest for failure in self._stated)
        if 10 * self._breaches < len(self._stated):
            self._breaches = 0  # Among many refused rows, a few just look like something else.

    def suspects(self) -> list[str]:
        """Only a spec case that fails on what the specs state can break a spec clause.

        A digest is de facto and fails spec cases too, so there the clause needs a case of its own.
        """
        return [
            clause
            for clause in sorted((self._pinned | self._pointed).keys() & register().keys())
            if register()[clause].basis == "de-facto"
            or self._breaches
            or (self._pointed[clause] and self._kinds["event-field"] and self._is_against_specs)
            or any(clause in failure.case.clauses for failure in self._stated)
        ]

    def signs(self, clause: str) -> dict[str, float]:
        evidence, size, rule = self._evidence, len(self._failures), register()[clause]
        own, essence = evidence.pinning(clause), evidence.essence(clause)
        smallest = min(self._failures, key=lambda one: one.case.size)
        area, family = families(clause)
        ending = {t for t in essence if t.startswith("ends ")}
        at_its_node = (evidence.rarity(t) * self._sites[t] / size for t in essence)
        can_show = not rule.shows or any(self._kinds[kind] for kind in _KINDS[rule.shows])
        is_one_event = self._kinds["event-field"] + self._kinds["missing-event"] == size
        refusals = sum("fails" in traits for traits in own) / (len(own) or 1)
        words = sum(self._words[w] * _rarity(w) for w in _words(f"{clause} {rule.rule}"))
        return {
            "cases that it leads fail": _log_rate(*evidence.count([f"pins {clause} first"])),
            "failures pin it": math.log(self._pinned[clause] + 0.5),
            "the smallest leads with it": float(smallest.case.clauses[:1] == (clause,)),
            "a simple failure pins it": math.log(self._closeness(clause)),
            "failures are like its cases": cosine(self._profile, profile(own, evidence)),
            "failures lack what its family needs": self._lacking(family),
            "failures lack what its area needs": self._lacking(area),
            "failures are the cases that end as its own": self._overlap(ending),
            "failures are the cases like its own": self._overlap(essence),
            "failures are at its node": max(at_its_node, default=0),
            "failures use its words": math.log1p(words / min(size, 20)),
            "findings point at it": (self._pointed[clause] / size) ** 2,
            "its event is wrong": float(is_one_event and self._pointed[clause] == size),
            "it refuses, and the run went on": refusals * self._kinds["goes-on"] / size,
            "it refuses, and the run should finish": refusals * (1 - self._traits["fails"] / size),
            "it cannot show there": float(not can_show),
            "it is only a digest": float(
                clause.startswith("digests.") and not self._pinned[clause]
            ),
            "it is de facto, and a spec is broken": math.log1p(self._breaches)
            if rule.basis != "spec"
            else 0,
            "it is stated, and only digests differ": float(
                rule.basis == "spec" and not self._breaches
            ),
        }

    @cached_property
    def _profile(self) -> dict[str, float]:
        return profile([failure.traits for failure in self._failures], self._evidence)

    def _lacking(self, clause: str) -> float:
        """A case that never comes to a rule cannot fail for it."""
        evidence, cases = self._evidence, len(self._evidence.pinning(clause))
        shares = (
            min(evidence.rarity(trait), 2)
            * math.sqrt(1 - self._traits[trait] / len(self._failures))
            for trait in evidence.essence(clause)
        )
        return max(shares, default=0) * cases / (cases + 3)  # A few may share a trait by chance.

    def _overlap(self, traits: set[str]) -> float:
        """Between the group and the cases that have `traits`."""
        both = sum(traits <= failure.traits for failure in self._failures)
        return both / (len(self._failures) + sum(self._evidence.count(traits)) - both or 1)

    def _closeness(self, clause: str) -> float:
        """A case that is simple has little else to go wrong."""
        fewest = min(len(failure.traits) for failure in self._failures)
        own = [len(one.traits) for one in self._failures if clause in one.case.clauses]
        return (fewest + 1) / (min(own) + 1) if own else 0.7


def _log_rate(failing: int, sound: int) -> float:
    return math.log((failing + 0.3) / (failing + sound + 1))


def profile(cases: Sequence[frozenset[str]], evidence: Evidence) -> dict[str, float]:
    """The traits that most of these cases have and few others do."""
    counts = Counter(trait for own in cases for trait in own if not trait.startswith("pins "))
    return {t: (counts[t] / len(cases)) ** 4 * evidence.rarity(t) for t in sorted(counts)}


def cosine(one: dict[str, float], other: dict[str, float]) -> float:
    """If too few cases ran to give a profile, they are taken to be alike."""
    lengths = math.hypot(*one.values()) * math.hypot(*other.values())
    return sum(one[trait] * other.get(trait, 0) for trait in one) / lengths if lengths else 0.8


@cache
def _words(text: str) -> tuple[str, ...]:
    """Cut short, so that `written` and `write` are one."""
    return tuple(sorted({word[:4].lower() for word in re.findall(r"[A-Za-z][a-z]{3,}", text)}))


@cache
def _rarity(word: str) -> float:
    """Among the rules of the register."""
    return 1 / sum(word in _words(f"{id_} {clause.rule}") for id_, clause in register().items())
