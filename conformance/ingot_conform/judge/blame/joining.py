"""Joining groups of failures that look different and are one mistake.

A check that is left out, say, lets one run go on and keeps another from falling back.
"""

import math

from ingot_conform.judge.blame.evidence import Evidence
from ingot_conform.judge.blame.knowledge import score
from ingot_conform.judge.blame.suspects import Group


def mistakes(evidence: Evidence) -> list[Group]:
    """Each group joins the larger one that it most likely belongs to, if any."""
    found: list[Group] = []
    for failures in evidence.groups():
        group = Group(failures, evidence)
        odds = [score(signs(other, group, evidence)) for other in found]
        if max(odds, default=0) > 0 and not group.cases & evidence.having("says unwritten"):
            at = odds.index(max(odds))
            found[at] = Group([*found[at].failures, *failures], evidence)
        else:
            found.append(group)
    return found


def signs(larger: Group, smaller: Group, evidence: Evidence) -> dict[str, float]:
    both = [*larger.failures, *smaller.failures]
    failing, sound = evidence.count(frozenset.intersection(*(one.traits for one in both)))
    agreed = (math.sqrt(own * smaller.shares.get(c, 0)) for c, own in larger.shares.items())
    kinds = evidence.any_of({one.finding.kind or "" for one in larger.failures})
    reach = evidence.reach(larger.likeliest)
    rarity = math.log((evidence.size + 1) / (reach.bit_count() + 1))
    return {
        "any two groups": 1,
        "they have the same suspects": sum(agreed),
        "they have one kind of finding": smaller.share_among(kinds),
        "cases like both fail": math.log(failing / (failing + sound + 1)),
        "the smaller comes to the larger's suspect": smaller.share_among(reach),
        "few other cases do": smaller.share_among(reach) * rarity,
        "the larger comes to the smaller's": larger.share_among(evidence.reach(smaller.likeliest)),
        "the larger is explained already": min(max(larger.scores.values(), default=-5), 5),
    }
