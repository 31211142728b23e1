"""What the ranking needs to know of one case: its labels, and what is wrong in it."""

from functools import cache

import msgspec
from msgspec.structs import replace

from ingot_conform.compare.findings import Finding
from ingot_conform.judge.blame.symptoms import symptoms_of
from ingot_conform.judge.results import CaseResult
from ingot_conform.oracle.traits import traits_of
from ingot_conform.suite.case import FLAT_SEPARATOR, WIRE_AREA
from ingot_conform.suite.clauses import register
from ingot_conform.suite.selection import Entry, find_cases


class Failure(msgspec.Struct, frozen=True):
    """The first finding of a case that does not itself name a clause, and its symptoms."""

    case: CaseResult
    finding: Finding
    symptoms: frozenset[str]


def named_clauses(case: CaseResult) -> list[str]:
    """Return the clauses that the findings of `case` name by themselves."""
    findings = list(case.details)
    if case.against_specs:
        # After the first wrong step, later values are wrong too. Only their spelling still counts.
        findings = [case.against_specs[0], *(found for found in findings if found.ways)]
    return [finding.clause for finding in findings if finding.clause]


def failure_in(case: CaseResult) -> Failure | None:
    """Return what is wrong in `case` that no finding accounts for, if anything is."""
    if case.passed or case.against_specs is None:
        return None
    findings = case.against_specs[:1] or case.details
    if not case.against_specs and any(found.clause and found.place.event for found in findings):
        # An event of the wrong form matches no allowed stream, so a choice may look like a mistake.
        findings = tuple(found for found in findings if found.place.field or found.place.artifact)
    finding = next((found for found in findings if not found.clause), None)
    if finding is None:
        return None
    event = finding.place.event
    was_about_to_fail = f"fails after {event}" in labels_of(case)
    is_a_call = event in ("nodeStarted", "modelCall", "toolCall")
    if finding.kind == "fails-early" and was_about_to_fail and not is_a_call:
        finding = replace(finding, kind="missing-event")
    return Failure(case, finding, symptoms_of(finding, case))


def labels_of(case: CaseResult) -> frozenset[str]:
    """Return the traits of `case`, with `pins ID` for each clause and `leads ID` for its first."""
    return _labels(
        case.case.replace(FLAT_SEPARATOR, "/").removeprefix(f"{WIRE_AREA}/"), case.clauses
    )


@cache
def _labels(name: str, clauses: tuple[str, ...]) -> frozenset[str]:
    # A case lists a de-facto clause first if it has one, so its first spec clause leads too.
    stated = [one for one in clauses if one in register() and register()[one].basis == "spec"]
    labels = {f"pins {clause}" for clause in clauses}
    labels.update(f"leads {clause}" for clause in (*clauses[:1], *stated[:1]))
    if entry := _corpus().get(name):
        labels.update(traits_of(entry.load(goldens=False)))
    return frozenset(labels)


@cache
def _corpus() -> dict[str, Entry]:
    return {entry.name: entry for entry in find_cases(live=True)}
