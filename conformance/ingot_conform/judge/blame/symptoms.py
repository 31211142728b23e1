"""How a failure looks, as the labels that a clause lists under `symptoms`."""

import re
from collections.abc import Iterator

from ingot_conform.compare.findings import Finding
from ingot_conform.judge.breaches import (
    ABOUT_A_CASSETTE,
    COMPUTED_PARTS,
    is_a_refused_row,
    stated_reason,
)
from ingot_conform.judge.results import CaseResult

_AMBIGUOUS_PARTS = ("system prompt", "question", "choice")
"""The parts of a digest that may have a wrong value, or may only be out of place."""
_COMPUTED_FIELDS = ("arm", "steps", "usage", "allowed", "question", "choices", "answer", "outcome")
"""Fields whose values follow from what the run did. The others only describe a node."""
_TOPICS = {
    "cassette": ABOUT_A_CASSETTE.pattern,
    "unwritten": r"not (yet )?(implement|support)|unimplemented|\btodo\b|unsupported (node|value)",
    "version": r"version",
    "steps": r"\bsteps?\b",
    "tokens": r"\btokens?\b",
    "cost": r"\bcost|\bspen[dt]|\busd\b",
    "policy": r"policy|\beffect|capabilit|not (allowed|granted|permitted)",
    "choices": r"choice",
    "approval": r"approv",
    "type": r"\btype\b|expected|invalid|must be|(is|was) not an? |mismatch|\bwant",
    "input": r"\binput",
    "field": r"\bfield|\bhas no\b",
    "state": r"\bstate\b|before it",
    "output": r"\bemit|\boutput",
}
"""Patterns that tell what a backend's own error message is about."""


def symptoms_of(finding: Finding, case: CaseResult) -> frozenset[str]:
    """Return the labels that describe `finding`, which is one of those of `case`."""
    labels = {*_what_happened(finding, case), *_where(finding, case)}
    labels.update(f"way {way}" for way in finding.ways)
    if not case.against_specs:
        labels.add("keeps the specs")
    return frozenset(labels)


def _what_happened(finding: Finding, case: CaseResult) -> Iterator[str]:
    if is_a_refused_row(finding, case):
        yield from ("digest", "refused row", "hashes a wrong value", "hashes in a wrong form")
        return
    yield finding.kind or ""
    for topic, words in _TOPICS.items():
        if re.search(words, stated_reason(finding, case), re.IGNORECASE):
            yield f"says {topic}"
    if finding.kind == "digest":
        if finding.place.field in COMPUTED_PARTS + _AMBIGUOUS_PARTS:
            yield "hashes a wrong value"
        if finding.place.field not in COMPUTED_PARTS:
            yield "hashes in a wrong form"


def _where(finding: Finding, case: CaseResult) -> Iterator[str]:
    place = finding.place
    field = re.split(r"[.\[]", place.field or "")[0]
    if place.event and field not in ("", *_COMPUTED_FIELDS):
        yield "describes wrongly"
    elif place.node_kind:
        yield f"at {place.node_kind}"
    if field:
        yield f"field {place.event}.{field}" if place.event else f"field {field}"
    events = {"event": place.event, "instead": place.instead}
    if finding.kind in ("missing-event", "other-event", "event-order"):
        events["lacks"] = place.event
    for label, name in events.items():
        if name == "nodeStarted" and case.against_specs and finding.kind != "event-field":
            name = "fallbackTaken"  # The specs demand `nodeStarted` only before a fallback.
        if name:
            yield f"{label} {name}"
