"""Joining groups of failures that look different and are one mistake.

A check that is left out, say, lets one run go on and keeps another from falling back. The weights
are a logistic regression on runtimes with one known mistake, and with three.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

from ingot_conform.judge.blame.evidence import Evidence, Failure, common
from ingot_conform.judge.blame.weights import cosine, profile, weigh

Weighed: TypeAlias = tuple[list[Failure], dict[str, float]]
"""A group, and the share of the suspicion that each clause has for it."""

WEIGHTS = {
    "any two groups": 0.7,
    "one suspect": 3.0,
    "the smaller pins the suspect": 3.6,
    "one cause": 0.8,
    "one complaint": -0.3,
    "one kind of node": -0.4,
    "one area": 0.7,
    "alike": 4.8,
    "cases like both fail": 1.1,
    "the smaller is within the larger's reach": 1.7,
    "the smaller's suspect mostly fails": -2.6,
    "the smaller is simple": -1.5,
    "the smaller has many cases": 1.5,
    "the larger has many cases": -1.1,
}


def mistakes(evidence: Evidence) -> list[Weighed]:
    """Each group joins the larger one that it most likely belongs to, if any."""
    found: list[Weighed] = []
    for group in sorted(evidence.groups(), key=len, reverse=True):
        weighed = group, weigh(group, evidence)
        odds = [
            sum(WEIGHTS[sign] * value for sign, value in signs(other, weighed, evidence).items())
            for other in found
        ]
        if max(odds, default=0) > 0:
            at = odds.index(max(odds))
            joined = found[at][0] + group
            found[at] = joined, weigh(joined, evidence)
        else:
            found.append(weighed)
    return found


def signs(larger: Weighed, smaller: Weighed, evidence: Evidence) -> dict[str, float]:
    (ours, our_shares), (theirs, their_shares) = larger, smaller

    def agree(aspect: Callable[[Failure], object]) -> float:
        seen = set(filter(None, map(aspect, ours)))
        return sum(aspect(failure) in seen for failure in theirs) / len(theirs)

    our_traits, their_traits = ([failure.traits for failure in group] for group in (ours, theirs))
    failing, sound = evidence.count(common(our_traits + their_traits))
    core = {trait for trait in common(our_traits) if not trait.startswith("pins ")}
    within = sum(core <= traits for traits in their_traits) / len(theirs)
    our_best, their_best = (
        max(s, key=s.__getitem__, default="") for s in (our_shares, their_shares)
    )
    their_failing, their_sound = evidence.count([f"pins {their_best}"])
    return {
        "any two groups": 1,
        "one suspect": sum(math.sqrt(our_shares[c] * their_shares.get(c, 0)) for c in our_shares),
        "the smaller pins the suspect": sum(our_best in f.case.clauses for f in theirs)
        / len(theirs),
        "one cause": agree(lambda failure: failure.finding.cause),
        "one complaint": agree(lambda failure: failure.complaint),
        "one kind of node": agree(lambda failure: failure.finding.place.node_kind),
        "one area": agree(lambda failure: failure.case.area),
        "alike": cosine(profile(our_traits, evidence), profile(their_traits, evidence)),
        "cases like both fail": math.log(failing / (failing + sound + 1)),
        "the smaller is within the larger's reach": within,
        "the smaller's suspect mostly fails": (their_failing + 0.3)
        / (their_failing + their_sound + 1),
        "the smaller is simple": -math.log(max(min(map(len, their_traits)), 1) / 40),
        "the smaller has many cases": math.log(len(theirs)),
        "the larger has many cases": math.log(len(ours)),
    }
