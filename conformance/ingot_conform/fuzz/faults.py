"""Which failures are the same fault.

A fault is known by a symptom together with the traits that its shrunk program still needs. So two
faults that both spoil a digest stay apart, and a failure that has the symptom and all the traits of
a known fault need not be shrunk again.
"""

import re
from collections.abc import Iterator

import msgspec

from ingot_conform.case import Case
from ingot_conform.findings import Finding
from ingot_conform.fuzz.sketch import Sketch
from ingot_conform.fuzz.traits import SPELLING
from ingot_conform.report import CaseResult

Traits = frozenset[str]

_QUOTES_A_FAILURE = ("the run ", "the backend fails before")
_CHANGES_COURSE = re.compile(
    r"the run |the backend (?!exits)|a digest |.* stands where "
    r"|`(branchTaken\.arm|verified\.outcome|mapIteration\.total|approvalDecided\.allowed)`"
    r"|`(loopIteration|mapIteration|fallbackTaken|runFailed|runStopped)` is"
)


def symptom_of(finding: Finding) -> str:
    """Its cause, less the words of a failure, which change as a program shrinks."""
    cause = finding.cause
    return cause.partition(":")[0] if cause.startswith(_QUOTES_A_FAILURE) else cause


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
        found = []
        for symptom in map(symptom_of, self.result.details):
            found.append(symptom)
            if changes_course(symptom):
                break
        return found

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
    if one.symptom != other.symptom:  # Two symptoms of one smallest program.
        return one.failure.traits == other.failure.traits and one.symptom in other.failure.symptoms
    value = _awkward_value(one.failure.traits)
    same_value = bool(value) and value == _awkward_value(other.failure.traits)
    return same_value or _explains(one, other) or _explains(other, one)


def _awkward_value(traits: Traits) -> set[str]:
    """If a fault needs an awkward value: which, and what is done with it, but not where."""
    by_kind = [(trait.partition(":")[0], trait) for trait in traits]
    awkward = {kind if kind == "float" else trait for kind, trait in by_kind if kind in SPELLING}
    return awkward and awkward | {t for kind, t in by_kind if kind in ("operator", "failure")}
