"""Tracing the failures of a run to the clauses that they offend.

1. A finding that shows its clause, such as a key out of order, is blamed on that.
2. Of the other differences in a case, the first is kept. Those that look like one mistake, by
   their symptoms and by what their cases have in common, form a group (`evidence.py`).
3. Clauses are weighed for each group (`weights.py`), and groups with one mistake behind them are
   joined (`joining.py`). The likeliest clause of each is guilty.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ingot_conform.compare.findings import Finding
from ingot_conform.judge.blame import suspects
from ingot_conform.judge.blame.evidence import Evidence, Failure, failure_of
from ingot_conform.judge.blame.joining import mistakes
from ingot_conform.judge.blame.weights import weigh
from ingot_conform.judge.results import CaseResult

_CLEAR, _LIKELY = 0.9, 0.3
"""The share of suspicion that a clause needs among few cases, and if a finding points at it."""


def blame(cases: Sequence[CaseResult]) -> list[CaseResult]:
    """`cases`, with the guilty clauses of each that failed."""
    judged = [case for case in cases if case.verdict != "unsupported"]
    shown = {case.case: [*dict.fromkeys(_shown(case))] for case in judged if not case.passed}
    failures = [
        failure_of(case, finding)
        for case in judged
        if not case.passed and (finding := _first_open(case))
    ]
    known = {clause for own in shown.values() for clause in own}
    traced = _trace(failures, judged, known)
    for failure in failures:  # A digest that is misspelt as other bytes are is the same mistake.
        pointed = suspects.of_finding(failure.finding, failure.case) if failure.finding.ways else ()
        if same := [clause for clause in pointed if clause in known]:
            traced[failure.case.case] = same[0]
    for name, clause in traced.items():
        shown[name] = [*dict.fromkeys([clause, *shown[name]])]
    return [replace(c, guilty=tuple(shown[c.case])) if c.case in shown else c for c in cases]


def _shown(case: CaseResult) -> Iterator[str]:
    """Once a run has gone another way, only the spelling of what follows says anything."""
    for finding in (case.against_specs or ())[:1]:
        yield from [finding.clause] if finding.clause else []
    for finding in case.details:
        if finding.clause and (finding.ways or not case.against_specs):
            yield finding.clause


def _first_open(case: CaseResult) -> Finding | None:
    if case.against_specs is None:
        return None
    findings = case.against_specs[:1] or case.details
    if not case.against_specs and any(found.clause and found.place.event for found in findings):
        # An event of the wrong form matches no allowed stream, so a choice may look like a mistake.
        findings = tuple(found for found in findings if found.place.field or found.place.artifact)
    return next((finding for finding in findings if not finding.clause), None)


def _trace(failures: list[Failure], judged: list[CaseResult], known: set[str]) -> dict[str, str]:
    """The guilty clause by case. Failures of the specs come first, since the rest may follow."""
    if not any(failure.case.clauses for failure in failures):
        return {}
    if all(case.details and case.details[0].kind == "no-answer" for case in judged):
        return {}  # A backend that never answers shows nothing of any rule.
    stated = [failure for failure in failures if failure.case.against_specs]
    sound = [case for case in judged if not case.against_specs]
    traced: dict[str, str] = _choose(Evidence(stated, sound), known) if stated else {}
    if unstated := [failure for failure in failures if not failure.case.against_specs]:
        names = {failure.case.case for failure in failures}
        evidence = Evidence(failures, [case for case in judged if case.case not in names])
        for group in _by_symptom(unstated):
            clause = _origin(group, stated, traced, evidence) or _de_facto(group, evidence, known)
            traced |= {failure.case.case: clause for failure in group if clause}
            known = known.union(traced.values())
    return traced


def _choose(evidence: Evidence, known: set[str]) -> dict[str, str]:
    """The likeliest clause for each mistake, where the run has shown enough to name one."""
    traced = {}
    for group, shares in mistakes(evidence):
        if named := _shown_by_few(group, shares) if evidence.is_scant else shares:
            traced |= dict.fromkeys((one.case.case for one in group), _likeliest(named, known))
    return traced


def _shown_by_few(group: list[Failure], shares: dict[str, float]) -> dict[str, float]:
    """The cases that would clear a clause's rivals did not run, so suspicion is not enough."""
    is_plain = all(one.is_at_a_digest or one.finding.kind == "event-field" for one in group)
    return {
        clause: share
        for clause, share in shares.items()
        if (len(group) > 1 and share >= _CLEAR)
        or (any(clause in one.pointed for one in group) and (is_plain or share >= _LIKELY))
    }


def _likeliest(shares: dict[str, float], known: set[str]) -> str:
    """A clause that is guilty anyway is likelier."""
    return max(shares, key=lambda clause: shares[clause] * (4 if clause in known else 1))


def _by_symptom(failures: list[Failure]) -> list[list[Failure]]:
    groups: dict[str, list[Failure]] = {}
    for failure in failures:
        groups.setdefault(failure.finding.cause, []).append(failure)
    return sorted(groups.values(), key=len, reverse=True)


def _origin(
    group: list[Failure], stated: list[Failure], traced: dict[str, str], evidence: Evidence
) -> str | None:
    """The clause of a worse failure, if these differences are the same mistake seen faintly."""
    if suspects.only_describes(group[0].finding):
        return None
    votes: Counter[str] = Counter()
    for failure in group[:40]:
        votes.update(
            {
                clause
                for other in stated[:100]
                if (clause := traced.get(other.case.case))
                and (clause in failure.case.clauses or evidence.likeness(failure, other))
            }
        )
    best = max(sorted(votes), key=votes.__getitem__, default=None)
    return best if best and 2 * votes[best] >= len(group[:40]) else None


def _de_facto(group: list[Failure], evidence: Evidence, known: set[str]) -> str | None:
    first = group[0]
    weights = weigh(group, evidence)
    pointed = suspects.of_finding(first.finding, first.case)
    for clause in list(weights):
        is_its_own = 4 * sum(clause in failure.case.clauses for failure in group) >= len(group)
        if clause not in pointed and (suspects.only_describes(first.finding) or not is_its_own):
            del weights[clause]
    if not weights:
        return suspects.last_resort(first.finding)
    return _likeliest(weights, known)
