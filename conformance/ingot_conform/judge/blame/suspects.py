"""How likely each clause is to be the one that a group of failures offends.

The guilty clause accounts for every failure, its own cases fail, few of the cases that come to it
pass, and the failures look as its breach would. Each sign measures one of these.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

from ingot_conform.judge.blame.evidence import Evidence, Failure
from ingot_conform.judge.blame.knowledge import knowledge, score
from ingot_conform.suite.clauses import register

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
_LIMITS = ("budgets.steps", "budgets.tokens", "cost.enforced")
NO_SUSPECT = {"it is none of them": 1.0}
_count = int.bit_count


class Group:
    """Failures that are taken for one mistake, and the clauses that it may offend."""

    def __init__(self, failures: Sequence[Failure], evidence: Evidence) -> None:
        self.failures, self._evidence = failures, evidence
        self.cases = evidence.cases(failures)
        self._stated = self.cases & ~evidence.having("keeps the specs")
        self._beyond_digests = self._stated & ~evidence.having("digest")
        self._breaches = _count(self._beyond_digests & ~evidence.having("de facto"))
        if 10 * self._breaches < _count(self._stated & ~self._beyond_digests):
            self._breaches = 0  # Among many refused rows, a few just look like something else.
        self._words = Counter(word for one in failures[:20] for word in _words(one.complaint))

        suspects = [clause for clause in register() if self._is_suspect(clause)]
        owners = [c for c in suspects if self.share_among(evidence.showing(c)) == 1]
        self.is_plain = bool(owners) and self.share_among(evidence.having("describes wrongly")) == 1
        """Whether all that is wrong is a field that only describes, and so has its own rules."""
        self.signs = {c: self._signs(c) for c in (owners if self.is_plain else suspects)}
        self.scores = {clause: score(signs) for clause, signs in self.signs.items()}
        self.likeliest = max(self.scores, key=self.scores.__getitem__, default="")
        odds = {clause: math.exp(own) for clause, own in self.scores.items()}
        total = sum(odds.values()) + math.exp(score(NO_SUSPECT))
        self.shares = {clause: odds[clause] / total for clause in odds}
        """Of the suspicion."""

    def share_among(self, cases: int) -> float:
        return _count(self.cases & cases) / len(self.failures)

    def is_a_budget_in_doubt(self) -> bool:
        """A limit that is off by one also fails the cases that only use it to count something."""
        rivals = (clause for clause in _LIMITS if clause in self.signs and clause != self.likeliest)
        return any(
            self.share_among(self._evidence.showing(clause)) == 1
            and not self._evidence.sound & self._evidence.having(f"leads {clause}")
            for clause in rivals
        )

    def _is_suspect(self, clause: str) -> bool:
        evidence, rule = self._evidence, register()[clause]
        within = self.cases & evidence.reach(clause)
        if not within or (rule.shows and not within & evidence.any_of(_KINDS[rule.shows])):
            return False
        pinning, showing = within & evidence.having(f"pins {clause}"), evidence.showing(clause)
        if rule.basis == "spec" and not self._breaches:
            # A digest is de facto and fails spec cases too, so the clause needs a case of its own.
            return bool(self._stated & pinning or self._beyond_digests & within & showing)
        accounts_for_most = self._stated and 2 * _count(within) >= len(self.failures)
        return bool(pinning or within & showing or accounts_for_most)

    def _signs(self, clause: str) -> dict[str, float]:
        evidence, rule, size = self._evidence, register()[clause], len(self.failures)
        reach, pinning = evidence.reach(clause), evidence.having(f"pins {clause}")
        leading, offending = (evidence.having(f"{how} {clause}") for how in ("leads", "offends"))
        failing, sound = self.cases | offending, evidence.sound & ~offending
        overlap = max(
            _count(failing & cases) / (_count(failing | sound & cases) + 1)
            for cases in (reach, pinning, *evidence.ways(clause))
        )
        beyond_reach = self.cases & ~reach & ~evidence.having("not in the corpus")
        own_failing, own_sound = _count(failing & leading), _count(sound & leading)
        has_a_look = clause in knowledge().shows
        looking = self.share_among(reach & evidence.showing(clause))
        wrong_values = self.share_among(evidence.having("artifact-value"))
        words = sum(self._words[word] * _rarity(word) for word in _words(f"{clause} {rule.rule}"))
        return {
            "failures that never come to it": math.log1p(_count(beyond_reach)),
            "the cases that come to it fail": math.log(overlap),
            "many, and just those, fail": overlap**3 * math.log(size),
            "its own cases fail": math.log((own_failing + 0.3) / (own_failing + own_sound + 1)),
            "it has many cases": math.log1p(own_failing + own_sound),
            "failures pin it": self.share_among(pinning),
            "failures look like it": looking,
            "many failures, and all, look like it": looking**2 * math.log(size),
            "no failure looks like it": float(has_a_look and not looking),
            "it is about values, and they are wrong": 0 if has_a_look else wrong_values,
            "the backend uses its words": math.log1p(words / min(size, 20)),
            "its case must fail, and goes on": self.share_among(
                leading & evidence.having("goes-on")
            ),
            "other findings name it": float(bool(offending)),
            "it is de facto, and a spec is broken": math.log1p(self._breaches)
            * (rule.basis != "spec"),
        }


@cache
def _words(text: str) -> tuple[str, ...]:
    """Cut short, so that `written` and `write` are one."""
    return tuple(sorted({word[:4].lower() for word in re.findall(r"[A-Za-z][a-z]{3,}", text)}))


@cache
def _rarity(word: str) -> float:
    """Among the rules of the register."""
    return 1 / sum(word in _words(f"{id_} {clause.rule}") for id_, clause in register().items())
