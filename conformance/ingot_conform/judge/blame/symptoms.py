"""How a failure looks, as a set of short labels."""

import re
from collections.abc import Iterator

from ingot_conform.compare.findings import Finding, in_general
from ingot_conform.judge.results import CaseResult
from ingot_ref.document.nodes import ANSWERED_BY_A_CASSETTE

_VALUES, _EITHER = ("prompt", "argument value"), ("system prompt", "question", "choice")
"""The parts of a digest that the run works out, and those that may also be out of place."""
_CONSEQUENCES = ("arm", "steps", "usage", "allowed", "question", "choices", "answer", "outcome")
"""Fields whose values follow from what the run did. The others only describe a node."""
_TOPICS = {
    "cassette": r"cassette|digest|record(ed|ing)|replay|hash|stale",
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
"""What a backend's own account of a failure may speak of."""
_TERMS = re.compile(r"\b(?:branch|parallel|loop|verify|state|steps?|tokens?|cost|memory)\b")
"""Words that tell two complaints apart, even between quotes."""


def of_finding(finding: Finding, case: CaseResult) -> Iterator[str]:
    place, said = finding.place, _reason(finding, case).lower()
    topics = [topic for topic, words in _TOPICS.items() if re.search(words, said)]
    is_at_a_call = finding.kind == "fails-early" and place.node_kind in ANSWERED_BY_A_CASSETTE
    may_be_a_row = is_at_a_call or (finding.kind == "failure-text" and not _is_about_rows(case))
    if may_be_a_row and "cassette" in topics:
        yield from ("digest", "refused row", "hashes a wrong value", "hashes in a wrong form")
    else:
        yield from (finding.kind or "", *(f"says {topic}" for topic in topics))
    if finding.kind == "digest":  # The backend has said what it hashed.
        yield from ["hashes a wrong value"] if place.field in _VALUES + _EITHER else []
        yield from ["hashes in a wrong form"] if place.field not in _VALUES else []
    yield from [] if case.against_specs else ["keeps the specs"]
    yield from (f"way {way}" for way in finding.ways)
    is_lacking = finding.kind in ("missing-event", "other-event", "event-order")
    field = re.split(r"[.\[]", place.field or "")[0]
    if place.event and field not in ("", *_CONSEQUENCES):
        yield "describes wrongly"
    elif place.node_kind:
        yield f"at {place.node_kind}"
    if field:
        yield f"field {place.event}.{field}" if place.event else f"field {field}"
    events = {"event": place.event, "instead": place.instead, "lacks": is_lacking and place.event}
    for label, name in events.items():
        if name == "nodeStarted" and case.against_specs and finding.kind != "event-field":
            name = "fallbackTaken"  # The specs ask for that event only as a fallback's first half.
        yield from [f"{label} {name}"] if name else []


def _is_about_rows(case: CaseResult) -> bool:
    return any(clause.startswith(("digests.", "cassettes.", "tools.")) for clause in case.clauses)


def _reason(finding: Finding, case: CaseResult) -> str:
    """Why the backend says that it failed, if it should not have, or not for that reason."""
    if finding.kind not in ("fails-early", "failure-text", "no-answer"):
        return ""
    return next((line for line in case.backend_said if not line.lower().startswith("warning:")), "")


def complaint(finding: Finding, case: CaseResult) -> str:
    """The reason, in words that are the same for every case."""
    said = _reason(finding, case)
    return in_general(said.rpartition(": ")[2]) + " ".join(_TERMS.findall(said))
