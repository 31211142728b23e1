"""Groups failures that seem to be the same bug.

A bug is identified by a symptom and by the traits that its shrunk program still needs. So two bugs
that both give a wrong digest stay apart. A failure that has the symptom and all the traits of a
known bug need not be shrunk again.
"""

import re
from collections.abc import Iterator

import msgspec

from ingot_conform.compare.findings import Finding, FindingKind
from ingot_conform.fuzz.programs.sketch import Sketch
from ingot_conform.judge.results import CaseResult
from ingot_conform.oracle.traits import traits_of
from ingot_conform.suite.case import Case
from ingot_ref.document.nodes import KINDS

Traits = frozenset[str]

_DIVERGING: set[FindingKind] = {"no-answer", "fails-early", "goes-on", "digest", "other-event"}
_DECIDING_FIELDS = {
    ("branchTaken", "arm"),
    ("verified", "outcome"),
    ("mapIteration", "total"),
    ("approvalDecided", "allowed"),
}
_DECIDING_EVENTS = {"loopIteration", "mapIteration", "fallbackTaken", "runFailed", "runStopped"}
_COUNTING = ("document.budget.steps", "needs step-cap", "runStopped")
_IN_COUNTING = {
    "needs step-cap": "document.budget.steps",
    **dict.fromkeys(("tool.call", "consult", "needs approvals"), "llm.call"),
}
_SIGNIFICANT = (
    rf"(several )?({'|'.join(KINDS)})",
    r"template|substitutes json|list|reads a field|op (len|\W+)|scope memory|loop\.guard|fallback",
    r"name (system|temperature|max_tokens|choices)|several arguments|hashed argument name",
    r"document\.(inputs|budget\.\w+)|needs (approvals|prices|step-cap)|memory is supplied",
    r"type (list|optional|union|int|float|bool|file|bytes)|document\.types",
    r"given (?!(str|int|float|bool|fraction|empty|several keys)$).*",
    r"named like a built-in|escaped text|nodes out of order|prose output|a bound of 0",
    r"approvalRequested|fallbackTaken|runStopped|(several )?loopIteration|several mapIteration",
    r"arm else|cache reads|toolCalls error|effect .*|(stale|no) \w+ row|ends with [A-Z]\w+",
)
"""Patterns for the traits that the simplest program lacks, so that shrinking can remove them."""


def significant_traits(case: Case) -> Traits:
    """Return the traits of `case` that could describe a bug, if they survive shrinking."""
    pattern = re.compile("|".join(_SIGNIFICANT))
    return frozenset(filter(pattern.fullmatch, traits_of(case)))


class Symptom(msgspec.Struct, frozen=True):
    """A finding without the details that change as a program shrinks."""

    kind: FindingKind | None
    event: str | None = None
    detail: str | None = None
    """The field that differs, the part of a digest, or the way in which a value is miswritten."""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.kind, self.event, self.detail)))

    @property
    def diverges(self) -> bool:
        """Whether the run takes another path here, which may cause all later differences."""
        if self.kind in ("missing-event", "surplus-event"):
            return self.event in _DECIDING_EVENTS
        return self.kind in _DIVERGING or (self.event, self.detail) in _DECIDING_FIELDS

    @property
    def is_of_a_divergence(self) -> bool:
        """Whether taking a wrong path through the flow could be enough to cause this symptom."""
        is_another_node = (self.event, self.detail) == ("nodeStarted", None)
        return self.diverges or is_another_node or self.kind == "failure-text"


def symptoms_of(finding: Finding) -> list[Symptom]:
    if finding.ways:  # Each way of miswriting a value is its own fault.
        return [Symptom(finding.kind, detail=way) for way in finding.ways]
    event = None if finding.kind in _DIVERGING else finding.place.event
    return [Symptom(finding.kind, event, finding.place.field)]


class FailedProgram(msgspec.Struct, frozen=True):
    """A program that a backend got wrong."""

    sketch: Sketch
    case: Case
    traits: Traits
    result: CaseResult

    @property
    def symptoms(self) -> list[Symptom]:
        """The symptoms of the failure, up to the first at which the run takes another path."""
        found: list[Symptom] = []
        for finding in self.result.details:
            found += symptoms_of(finding)
            if found[-1].diverges:
                break
        return found

    @property
    def is_no_answer(self) -> bool:
        """Whether the backend crashed, hung or wrote no event."""
        return self.symptoms[0].kind == "no-answer"

    @property
    def size(self) -> tuple[int, int]:
        """The size for ranking failures: the number of nodes in all agents, then of bytes."""
        run = self.case.runs[0]
        documents = [run.artifact, *run.agents.values()]
        nodes = sum(len(msgspec.json.decode(document)["nodes"]) for document in documents)
        return nodes, sum(map(len, documents)) + len(run.cassette) + len(run.inputs)


class Occurrence(msgspec.Struct, frozen=True):
    """One symptom, and the failed program that shows it."""

    symptom: Symptom
    failure: FailedProgram

    def seen_in(self, failure: FailedProgram | None) -> "Occurrence | None":
        """Return this symptom's occurrence in a smaller failure, or `None` if it is gone."""
        if failure is None:
            return None
        symptoms = failure.symptoms
        if self.symptom in symptoms:
            return Occurrence(self.symptom, failure)
        # Which wrong event appears depends on steps that have nothing to do with the bug.
        if self.symptom.kind == "other-event" and symptoms[-1].diverges:
            return Occurrence(symptoms[-1], failure)
        return None


class Bug(msgspec.Struct):
    """Occurrences that seem to have one cause. The first is the smallest."""

    occurrences: list[Occurrence]
    caveat: str | None = None
    """Why the bug is not fully shrunk or not confirmed, if it is not."""


class Bugs:
    """The distinct bugs that have been found so far."""

    def __init__(self) -> None:
        self._found: list[Bug] = []

    def __iter__(self) -> Iterator[Bug]:
        return iter(self._found)

    def __len__(self) -> int:
        return len(self._found)

    def shrunk(self) -> Iterator[Occurrence]:
        return (found for bug in self._found if not bug.caveat for found in bug.occurrences)

    def explains(self, found: Occurrence) -> bool:
        """Return whether a known bug has this symptom, and needs only traits that `found` has."""
        return any(_explains(known, found) for known in self.shrunk())

    def add(self, *occurrences: Occurrence) -> None:
        """Add fully shrunk occurrences of one bug, merging them with any similar bug."""
        alike = [
            bug
            for bug in self._found
            if not bug.caveat and any(_is_alike(a, b) for a in bug.occurrences for b in occurrences)
        ]
        joined = [*occurrences, *(found for bug in alike for found in bug.occurrences)]
        joined.sort(key=lambda found: (len(found.failure.traits), found.failure.size))
        others = [bug for bug in self._found if not any(bug is one for one in alike)]
        self._found = [*others, Bug(joined)]

    def add_unshrunk(self, found: Occurrence, caveat: str) -> None:
        """Add an unshrunk occurrence, unless its symptom is known. Its traits say too little."""
        if all(known.symptom != found.symptom for bug in self._found for known in bug.occurrences):
            self._found = [*self._found, Bug([found], caveat)]


def _explains(known: Occurrence, found: Occurrence) -> bool:
    return known.symptom == found.symptom and known.failure.traits <= found.failure.traits


def _is_alike(one: Occurrence, other: Occurrence) -> bool:
    """Return whether two shrunk occurrences seem to have the same cause."""
    symptoms = {one.symptom, other.symptom}
    own, others = _essential(one.failure.traits), _essential(other.failure.traits)
    if own == others and symptoms <= {*one.failure.symptoms} & {*other.failure.symptoms}:
        return True  # Two symptoms of one smallest program.
    are_opposite = {symptom.kind for symptom in symptoms} == {"fails-early", "goes-on"}
    both_diverge = all(symptom.is_of_a_divergence for symptom in symptoms) and not are_opposite
    return (len(symptoms) == 1 or both_diverge) and (own <= others or others <= own)


def _essential(traits: Traits) -> Traits:
    """Merge the traits that are equivalent for a bug in step counting, such as the kind of call."""
    if traits.isdisjoint(_COUNTING):
        return traits
    return frozenset(_IN_COUNTING.get(trait, trait) for trait in traits)
