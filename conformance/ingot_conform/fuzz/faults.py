"""Which failures are the same fault.

A fault is known by a symptom together with the traits that its shrunk program still needs. So two
faults that both spoil a digest stay apart, and a failure that has the symptom and all the traits of
a known fault need not be shrunk again.
"""

import re
from collections.abc import Iterator

import msgspec

from ingot_conform.compare.findings import Finding
from ingot_conform.fuzz.programs.sketch import Sketch
from ingot_conform.fuzz.programs.traits import SPELLING
from ingot_conform.judge.results import CaseResult
from ingot_conform.suite.case import Case

Traits = frozenset[str]

_STANDS_IN = " stands where "
_NO_ANSWER = "the backend (?!exits)"
_QUOTES_A_FAILURE = ("the run ", "the backend fails before")
_CHANGES_COURSE = re.compile(
    rf"{_NO_ANSWER}|the run |a digest |.*{_STANDS_IN}"
    r"|`(branchTaken\.arm|verified\.outcome|mapIteration\.total|approvalDecided\.allowed)`"
    r"|`(loopIteration|mapIteration|fallbackTaken|runFailed|runStopped)` is"
)
_AFTERMATH = ("`nodeStarted` is", "the failure does not name")
_OPPOSITES = {"the run fails where it should go on", "the run goes on where it should fail"}
_COUNTING = ("budget: steps", "budget: cap", "event: runStopped")
_IN_COUNTING = {
    "budget: cap": "budget: steps",
    **dict.fromkeys(("node: tool.call", "node: consult", "terms: gates"), "node: llm.call"),
}


def symptoms_of(finding: Finding) -> list[str]:
    """Its cause, less what changes as a program shrinks: a failure's words, a file's extension."""
    cause = re.sub(r"^a \.\w+ artifact", "an artifact", finding.cause)
    cause = cause.replace("has other text", "has another value").partition(" within ")[0]
    general, _, particulars = cause.partition(": ")
    if general.endswith("different bytes"):  # Each way of misspelling a value is its own fault.
        return [f"{general}: {way}" for way in re.split(", (?!not)", particulars)]
    return [general if cause.startswith(_QUOTES_A_FAILURE) else cause]


def changes_course(symptom: str) -> bool:
    """Whether all that differs after it may be only its consequence."""
    return _CHANGES_COURSE.match(symptom) is not None


class Failure(msgspec.Struct, frozen=True):
    """A program that a backend got wrong."""

    sketch: Sketch
    case: Case
    traits: Traits
    result: CaseResult

    @property
    def symptoms(self) -> list[str]:
        found: list[str] = []
        for finding in self.result.details:
            found += symptoms_of(finding)
            if changes_course(found[-1]):
                break
        return found

    @property
    def is_no_answer(self) -> bool:
        """Whether the backend crashed, hung or wrote no event."""
        return re.match(_NO_ANSWER, self.symptoms[0]) is not None

    @property
    def size(self) -> tuple[int, int]:
        """Nodes, those of callees included, then bytes."""
        run = self.case.runs[0]
        documents = [run.artifact, *run.agents.values()]
        nodes = sum(len(msgspec.json.decode(document)["nodes"]) for document in documents)
        return nodes, sum(map(len, documents)) + len(run.cassette) + len(run.inputs)


class Lead(msgspec.Struct, frozen=True):
    """One symptom of a failure."""

    symptom: str
    failure: Failure

    def seen_in(self, failure: Failure | None) -> "Lead | None":
        """This lead in the failure of a smaller program, if it is still there."""
        symptoms = failure.symptoms if failure else []
        if failure and self.symptom in symptoms:
            return Lead(self.symptom, failure)
        # Which event stands in for another depends on steps that have no part in the fault.
        if failure and _STANDS_IN in self.symptom and changes_course(symptoms[-1]):
            return Lead(symptoms[-1], failure)
        return None


class Fault(msgspec.Struct):
    """Leads that seem to have one cause. The first is the smallest."""

    leads: list[Lead]
    caveat: str | None = None
    """Why it is not as small or as certain as it could be."""


class Faults:
    def __init__(self) -> None:
        self._found: list[Fault] = []

    def __iter__(self) -> Iterator[Fault]:
        return iter(self._found)

    def __len__(self) -> int:
        return len(self._found)

    def shrunk_leads(self) -> Iterator[Lead]:
        return (lead for fault in self._found if not fault.caveat for lead in fault.leads)

    def explains(self, lead: Lead) -> bool:
        return any(_explains(known, lead) for known in self.shrunk_leads())

    def add(self, *leads: Lead) -> None:
        """Leads that are fully shrunk, and have one cause."""
        alike = [
            fault
            for fault in self._found
            if not fault.caveat and any(_is_alike(a, b) for a in fault.leads for b in leads)
        ]
        joined = [*leads, *(lead for fault in alike for lead in fault.leads)]
        joined.sort(key=lambda lead: (len(lead.failure.traits), lead.failure.size))
        others = [fault for fault in self._found if not any(fault is one for one in alike)]
        self._found = [*others, Fault(joined)]

    def add_unshrunk(self, lead: Lead, caveat: str) -> None:
        """Its traits say little, so it is kept only if nothing else has its symptom."""
        if all(known.symptom != lead.symptom for fault in self._found for known in fault.leads):
            self._found = [*self._found, Fault([lead], caveat)]


def _explains(known: Lead, lead: Lead) -> bool:
    return known.symptom == lead.symptom and known.failure.traits <= lead.failure.traits


def _is_alike(one: Lead, other: Lead) -> bool:
    """Whether two shrunk leads seem to have one cause."""
    symptoms = {one.symptom, other.symptom}
    own, others = _essential(one.failure.traits), _essential(other.failure.traits)
    if own == others and symptoms <= {*one.failure.symptoms} & {*other.failure.symptoms}:
        return True  # Two symptoms of one smallest program.
    # How a run that has left its course differs depends on what happens to come next.
    are_off_course = all(changes_course(s) or s.startswith(_AFTERMATH) for s in symptoms)
    is_same_sign = len(symptoms) == 1 or (are_off_course and symptoms != _OPPOSITES)
    if (value := _awkward_value(own)) and value == _awkward_value(others):
        return is_same_sign or all(symptom.startswith("an artifact") for symptom in symptoms)
    return is_same_sign and (own <= others or others <= own)


def _essential(traits: Traits) -> Traits:
    """Where the fault is in the counting of steps, it does not matter what takes them."""
    if traits.isdisjoint(_COUNTING):
        return traits
    return frozenset(_IN_COUNTING.get(trait, trait) for trait in traits)


def _awkward_value(traits: Traits) -> set[str]:
    """If a fault needs an awkward value: which, and what is done with it, but not where."""
    by_kind = [(trait.partition(":")[0], trait) for trait in traits]
    awkward = {kind if kind == "float" else trait for kind, trait in by_kind if kind in SPELLING}
    return awkward and awkward | {t for kind, t in by_kind if kind in ("operator", "failure")}
