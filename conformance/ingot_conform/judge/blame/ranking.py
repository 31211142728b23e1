"""Finding the likeliest clauses behind the failures that name none.

Take the clause with the best score, remove the failures that it explains, and repeat. All that is
known of a clause is its cases, and its `needs` and `symptoms` in the register.

A failure gets further suspects where the choice is in doubt: the clauses that score nearly as well,
and those taken earlier that may have caused it too.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ingot_conform.judge.blame.failures import failure_in, labels_of, named_clauses
from ingot_conform.judge.breaches import shows_a_breach
from ingot_conform.judge.results import CaseResult
from ingot_conform.suite.clauses import Clause, register
from ingot_conform.suite.versions import in_force

Cases = frozenset[int]
"""Some of a run's cases, by their positions."""

_MOST_SUSPECTS = 3
_CLOSE = 0.5
"""Another clause is also shown as a suspect if it has this share of the best score."""
_OFTEN = 0.2
"""A clause explains the failures with one of its needs, if this share of such cases fail."""
_NEARLY_ALL = 0.6
"""A clause whose own cases pass is a suspect only if the failures overlap a need this much."""
_NO_OWN_CASE_RAN, _NO_OWN_CASE_FAILS = 0.25, 0.002
"""Used in place of the share of a clause's own cases that fail, where that share would be 0."""


def suspects_by_case(judged: Sequence[CaseResult], spec: str) -> dict[str, tuple[str, ...]]:
    """Return up to three clauses for each failing case, by its name. The likeliest comes first."""
    run, found = _Run(judged), {}
    failing = frozenset(run.failures)
    suspects = [
        _Suspect(id_, clause, run)
        for id_, clause in register().items()
        if clause.basis != "advice" and in_force(id_, spec)
    ]
    earlier: dict[str, Cases] = {}  # What each clause that was taken may also have caused.
    while suspects := [one for one in suspects if one.explains(failing)]:
        scores = {one: one.score(failing) for one in suspects}
        best, *others = sorted(suspects, key=lambda one: -scores[one])
        close = [one for one in others if scores[one] >= _CLOSE * scores[best]]
        rivals = earlier | {one.id: one.explains(failing) for one in close}
        rivals.pop(best.id, None)
        explained = best.explains(failing)
        for at in explained:
            ids = [best.id, *(id_ for id_, cases in rivals.items() if at in cases)]
            found[judged[at].case] = tuple(ids[:_MOST_SUSPECTS])
        failing -= explained
        earlier[best.id] = best.failures_like(explained)
    return found


class _Run:
    """The cases of a run, by their labels: traits, symptoms, and the clauses that they pin."""

    def __init__(self, judged: Sequence[CaseResult]) -> None:
        cases = dict(enumerate(judged))
        self.failures = {at: found for at in cases if (found := failure_in(cases[at]))}
        self.differ_on_specs = frozenset(at for at in cases if cases[at].against_specs)
        self.breaches = frozenset(at for at in cases if shows_a_breach(cases[at]))
        self.passing = frozenset(cases.keys() - self.failures.keys() - self.differ_on_specs)
        self._with: dict[str, set[int]] = defaultdict(set)
        if not self.failures:  # Finding the traits means playing every case.
            return
        for at, case in cases.items():
            for label in (*labels_of(case), *(f"names {id_}" for id_ in named_clauses(case))):
                self._with[label].add(at)
        for at, failure in self.failures.items():
            for label in failure.symptoms:
                self._with[label].add(at)

    def having(self, labels: str) -> Cases:
        """Return the cases that have all of `labels`, which are joined by commas."""
        return frozenset(set.intersection(*(self._with[label] for label in labels.split(", "))))


class _Suspect:
    """One clause, and the cases of a run that bear on it."""

    def __init__(self, id_: str, clause: Clause, run: _Run) -> None:
        self.id, self._clause, self._run = id_, clause, run
        self._own, self._pinning = run.having(f"leads {id_}"), run.having(f"pins {id_}")
        self._needs = [self._pinning, *map(run.having, clause.needs)]
        self._reached = _union(self._needs)
        if clause.basis != "spec":
            self._reached -= run.breaches
        self._with_symptom = _union(map(run.having, clause.symptoms))
        self._named = run.having(f"names {id_}")
        self._passing = run.passing - self._named

    def score(self, failing: Cases) -> float:
        """Return how well a breach of this clause alone would account for `failing`."""
        reached = failing & self._reached
        likeness = 0.5
        if self._clause.symptoms:
            likeness = 0.1 + 0.9 * len(reached & self._with_symptom) / len(failing)
        coverage = len(reached) / len(failing)
        return self._overlap(failing) * math.sqrt(self._own_share(failing)) * coverage**2 * likeness

    def explains(self, failing: Cases) -> Cases:
        """Return those of `failing` that exercise this clause, and could be a breach of it."""
        reached = failing & self._reached
        if not reached:
            return reached
        if self._own_share(failing) == _NO_OWN_CASE_FAILS and self._overlap(failing) < _NEARLY_ALL:
            return frozenset()
        if not self._clause.symptoms:
            # A wrong value may come to light anywhere, but it must also show in a case of its own.
            return reached if self._own_failures(failing) or self._named else frozenset()
        failures = self._run.failures
        own = self._own_failures(failing)
        causes = {failures[at].finding.cause for at in own}
        like_its_own = {at for at in reached if failures[at].finding.cause in causes}
        often_failing = _union(
            cases
            for cases in self._needs
            if (cases & own or not own)
            and len(cases & reached) >= _OFTEN * (len(cases & reached) + len(cases & self._passing))
        )
        return reached & (self._pinning | self._with_symptom | like_its_own | often_failing)

    def failures_like(self, explained: Cases) -> Cases:
        """Return the failures that reach this clause, and are of a kind that `explained` has."""
        failures = self._run.failures
        kinds = {failures[at].finding.kind for at in explained}
        return self._reached & {at for at in failures if failures[at].finding.kind in kinds}

    def _overlap(self, failing: Cases) -> float:
        return max(self._ochiai(failing, cases) for cases in self._needs)

    def _ochiai(self, failing: Cases, cases: Cases) -> float:
        """Return how alike two sets of cases are, from 0 to 1, by the Ochiai coefficient.

        Failures that another clause has already explained count on neither side.
        """
        both = len(cases & failing)
        if not both:
            return 0
        return both / math.sqrt(len(failing) * (both + len(cases & self._passing)))

    def _own_failures(self, failing: Cases) -> Cases:
        own = self._own & self._reached & failing
        return own & self._run.differ_on_specs if self._clause.basis == "spec" else own

    def _own_share(self, failing: Cases) -> float:
        """Return the share of the clause's own cases that fail.

        For a spec clause, a case that differs only in bytes does not count as failing.
        """
        failed = self._own_failures(failing) | self._own & self._named
        met = self._own & self._passing
        if self._clause.basis == "spec":
            met |= (self._own & failing) - self._run.differ_on_specs
        if failed:
            return len(failed) / len(failed | met)
        return _NO_OWN_CASE_FAILS if met else _NO_OWN_CASE_RAN


def _union(sets: Iterable[Cases]) -> Cases:
    return frozenset().union(*sets)
