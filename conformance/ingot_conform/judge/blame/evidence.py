"""The cases of a run as evidence, and which of their failures look like one mistake."""

import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, reduce

import msgspec
from msgspec.structs import replace

from ingot_conform.compare.findings import Finding
from ingot_conform.judge.blame import symptoms, traits
from ingot_conform.judge.blame.knowledge import knowledge
from ingot_conform.judge.results import CaseResult

_ALIKE = 0.3
"""Two failures that look the same are one mistake if so many of the cases like both fail."""


def named_clauses(case: CaseResult) -> Iterator[str]:
    """Once a run has gone another way, only the spelling of what follows says anything."""
    for finding in (case.against_specs or ())[:1]:
        yield from [finding.clause] if finding.clause else []
    for finding in case.details:
        if finding.clause and (finding.ways or not case.against_specs):
            yield finding.clause


class Failure(msgspec.Struct, frozen=True):
    """The first difference in a case that does not name its own clause."""

    case: CaseResult
    finding: Finding
    traits: frozenset[str]
    symptoms: frozenset[str]
    complaint: str


def _first_open(case: CaseResult) -> Finding | None:
    if case.passed or case.against_specs is None:
        return None
    findings = case.against_specs[:1] or case.details
    if not case.against_specs and any(found.clause and found.place.event for found in findings):
        # An event of the wrong form matches no allowed stream, so a choice may look like a mistake.
        findings = tuple(found for found in findings if found.place.field or found.place.artifact)
    return next((finding for finding in findings if not finding.clause), None)


def _failure(case: CaseResult, finding: Finding) -> Failure:
    own, event = traits.of_result(case), finding.place.event
    is_a_call = event in ("nodeStarted", "modelCall", "toolCall")
    if finding.kind == "fails-early" and f"fails after {event}" in own and not is_a_call:
        finding = replace(finding, kind="missing-event")  # The run was about to fail anyway.
    seen = frozenset(symptoms.of_finding(finding, case))
    return Failure(case, finding, own, seen, symptoms.complaint(finding, case))


class Evidence:
    """Failures, and the sound cases, which have none. A set of cases is a bit mask."""

    def __init__(self, judged: Sequence[CaseResult]) -> None:
        failures = [_failure(case, found) for case in judged if (found := _first_open(case))]
        self.failures = sorted(failures, key=lambda one: (one.case.size, one.case.case))
        self.size = len(judged)
        self._bits = {case.case: 1 << at for at, case in enumerate(judged)}
        self._all = (1 << len(judged)) - 1
        self.sound = self._all & ~self.cases(failures)
        self._having: dict[str, int] = defaultdict(int)
        for case in judged if failures else ():
            self._label(case, traits.of_result(case))
            self._label(case, (f"offends {clause}" for clause in named_clauses(case)))
        for failure in failures:
            self._label(failure.case, failure.symptoms)
        self.ways, self.reach = cache(self._ways), cache(self._reach)
        self.showing = cache(self._showing)

    def _label(self, case: CaseResult, labels: Iterable[str]) -> None:
        bit = self._bits[case.case]
        for label in labels:
            self._having[label] |= bit

    def cases(self, failures: Iterable[Failure]) -> int:
        return reduce(operator.or_, (self._bits[failure.case.case] for failure in failures), 0)

    def having(self, *labels: str) -> int:
        cases = self._all
        for label in labels:
            cases &= self._having.get(label, 0)
        return cases

    def any_of(self, alternatives: Iterable[str]) -> int:
        return reduce(operator.or_, (self.having(*one.split(", ")) for one in alternatives), 0)

    def _ways(self, clause: str) -> list[int]:
        """The cases that come to `clause` in each of its ways."""
        return [self.any_of([one]) for one in knowledge().needs.get(clause, ())]

    def _reach(self, clause: str) -> int:
        """The cases in which a breach of `clause` could show."""
        return self.any_of([f"pins {clause}", *knowledge().needs.get(clause, ())])

    def _showing(self, clause: str) -> int:
        """The failures that look like a breach of `clause`."""
        return self.any_of(knowledge().shows.get(clause, ()))

    def count(self, shared: Iterable[str]) -> tuple[int, int]:
        """Of the cases that have all these traits, how many fail and how many do not."""
        cases = self.having(*shared)
        return (cases & ~self.sound).bit_count(), (cases & self.sound).bit_count()

    def likeness(self, one: Failure, other: Failure) -> float:
        """Above 0 if what the two cases have in common is enough to make a case fail."""
        failing, sound = self.count(one.traits & other.traits)
        share = (failing - 1) / (failing + sound)
        has_one_complaint = one.complaint and one.complaint == other.complaint
        if "says unwritten" in one.symptoms | other.symptoms:
            return 2 if has_one_complaint else 0  # The backend has said which part it lacks.
        if has_one_complaint and "digest" not in one.symptoms | other.symptoms:
            return 1 + share  # But any wrong value ends in a wrong digest.
        if has_one_complaint or one.finding.cause == other.finding.cause:
            return 1 + share if not sound or share >= _ALIKE else 0
        return 0 if sound else share

    def groups(self) -> list[list[Failure]]:
        """Each failure joins the smaller one that it is most like, so a large case links none.

        The largest group comes first.
        """
        groups: list[list[Failure]] = []
        for failure in self.failures:
            scores = [max(self.likeness(failure, one) for one in group[:12]) for group in groups]
            if any(scores):
                groups[scores.index(max(scores))].append(failure)
            else:
                groups.append([failure])
        return sorted(groups, key=len, reverse=True)
