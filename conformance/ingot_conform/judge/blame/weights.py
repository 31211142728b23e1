"""How well a clause accounts for a group of failures."""

import math
from collections import Counter
from collections.abc import Sequence

from ingot_conform.judge.blame import suspects
from ingot_conform.judge.blame.evidence import Evidence, Failure
from ingot_conform.suite.clauses import register

_POINTED_AT = 4
_WRONG_BASIS = 0.05


def weigh(group: Sequence[Failure], evidence: Evidence) -> dict[str, float]:
    """Each clause that may be guilty, with a weight that only compares it with the others."""
    pinned: Counter[str] = Counter()
    pointed: Counter[str] = Counter()
    for failure in group:
        pinned.update(failure.case.clauses)
        pointed.update(set(suspects.of_finding(failure.finding, failure.case)))
    stated = [one for one in group if one.case.against_specs and one.case.basis != "de-facto"]
    past_the_digests = any(not failure.is_at_a_digest for failure in stated)
    common = _profile([failure.traits for failure in group], evidence)
    weights = {}
    for clause in sorted((pinned | pointed).keys() & register().keys()):
        is_spec = register()[clause].basis == "spec"
        if is_spec and not stated:
            continue
        failing, sound = evidence.count([f"pins {clause}"])
        weight = (failing + 0.1) / (failing + sound + 1)
        weight *= math.sqrt(pinned[clause] + 0.5)
        weight *= 1 + _POINTED_AT * pointed[clause] / len(group)
        weight *= 0.2 + _cosine(common, _profile(evidence.pinning(clause), evidence))
        weight *= _closeness(clause, group)
        if past_the_digests and not is_spec:
            weight *= _WRONG_BASIS
        elif is_spec and not past_the_digests:
            weight *= 0.3
        weights[clause] = weight
    return weights


def _closeness(clause: str, group: Sequence[Failure]) -> float:
    """A case that is small, and about this clause first of all, has little else to go wrong."""
    smallest = len(min((failure.traits for failure in group), key=len))
    return max(
        (
            (smallest + 1) / (len(failure.traits) + 1) * (1 if at == 0 else 0.8)
            for failure in group
            for at, pin in enumerate(failure.case.clauses)
            if pin == clause
        ),
        default=0.5,
    )


def _profile(cases: Sequence[frozenset[str]], evidence: Evidence) -> dict[str, float]:
    """The traits that most of these cases have and few others do."""
    counts = Counter(trait for own in cases for trait in own if not trait.startswith("pins "))
    return {t: (counts[t] / len(cases)) ** 2 * evidence.rarity(t) for t in sorted(counts)}


def _cosine(one: dict[str, float], other: dict[str, float]) -> float:
    lengths = math.hypot(*one.values()) * math.hypot(*other.values())
    return sum(one[trait] * other.get(trait, 0) for trait in one) / lengths if lengths else 0
