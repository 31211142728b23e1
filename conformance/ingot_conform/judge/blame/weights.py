"""How well a clause accounts for a group of failures.

A weight is a product of signs, none of which is proof alone. The powers and factors that balance
them were fitted on `tools/seeded_faults`.
"""

import math
from collections import Counter
from collections.abc import Sequence

from ingot_conform.judge.blame import suspects
from ingot_conform.judge.blame.evidence import Evidence, Failure
from ingot_conform.suite.clauses import register

_OF_WORDING = ("named", "-listed", "told-apart")
"""How the ids end of clauses that ask only for words in a failure."""


def weigh(group: Sequence[Failure], evidence: Evidence) -> dict[str, float]:
    """Each clause that may be guilty, with a weight that only compares it with the others."""
    pinned = Counter(clause for failure in group for clause in failure.case.clauses)
    pointed = Counter(c for one in group for c in set(suspects.of_finding(one.finding, one.case)))
    common = _profile([failure.traits for failure in group], evidence)
    weights = {}
    for clause in sorted((pinned | pointed).keys() & register().keys()):
        own = _profile(evidence.pinning(clause), evidence)
        rate, basis = _failure_rate(clause, evidence), _basis(clause, group)
        if pointed[clause] == len(group) and _is_about_one_event(group):
            # That is its event which is wrong, even if its own few cases happen to pass.
            rate, basis = max(rate, 0.6), max(basis, 1 if group[0].case.against_specs else 0)
        weight = (
            basis
            * rate**0.7
            * (pinned[clause] + 0.5) ** 0.4
            * (1 + 8 * (pointed[clause] / len(group)) ** 2)
            * (0.05 + _cosine(common, own))
            * _closeness(clause, group) ** 2
        )
        if clause.startswith("digests.") and not pinned[clause]:
            weight *= 0.05  # Any wrong value ends in a wrong digest.
        if clause.endswith(_OF_WORDING) and all(f.finding.kind != "failure-text" for f in group):
            weight *= 0.05
        if weight:
            weights[clause] = weight
    return weights


def _is_about_one_event(group: Sequence[Failure]) -> bool:
    """Whether a field is wrong, or an event is missing from more cases than chance explains."""
    kinds = {failure.finding.kind for failure in group}
    return kinds == {"event-field"} or (kinds == {"missing-event"} and len(group) >= 10)


def _basis(clause: str, group: Sequence[Failure]) -> float:
    """Only a spec case that fails on what the specs state can break a spec clause.

    A digest is de facto and fails spec cases too, so there a spec clause needs a case of its own.
    """
    stated = [one for one in group if one.case.against_specs and one.case.basis != "de-facto"]
    is_spec = register()[clause].basis == "spec"
    if any(not failure.is_at_a_digest for failure in stated):
        return 1 if is_spec else 0.05
    if not is_spec:
        return 1
    return 0.6 if any(clause in failure.case.clauses for failure in stated) else 0


def _failure_rate(clause: str, evidence: Evidence) -> float:
    """Of the cases that pin it. Those that are about it first of all count twice."""
    counts = evidence.count([f"pins {clause}"]), evidence.count([f"pins {clause} first"])
    failing, sound = map(sum, zip(*counts, strict=True))
    return float(failing + 0.2) / (failing + sound + 3) if failing + sound else 0.8


def _closeness(clause: str, group: Sequence[Failure]) -> float:
    """A case that is simple, and about this clause first of all, has little else to go wrong."""
    fewest = min(len(failure.traits) for failure in group)
    return max(
        (
            (fewest + 1) / (len(failure.traits) + 1) * (1 if at == 0 else 0.8)
            for failure in group
            for at, pin in enumerate(failure.case.clauses)
            if pin == clause
        ),
        default=0.7,
    )


def _profile(cases: Sequence[frozenset[str]], evidence: Evidence) -> dict[str, float]:
    """The traits that most of these cases have and few others do."""
    counts = Counter(trait for own in cases for trait in own if not trait.startswith("pins "))
    return {t: (counts[t] / len(cases)) ** 4 * evidence.rarity(t) for t in sorted(counts)}


def _cosine(one: dict[str, float], other: dict[str, float]) -> float:
    """If too few cases ran to give a profile, they are taken to be alike."""
    lengths = math.hypot(*one.values()) * math.hypot(*other.values())
    return sum(one[trait] * other.get(trait, 0) for trait in one) / lengths if lengths else 0.8
