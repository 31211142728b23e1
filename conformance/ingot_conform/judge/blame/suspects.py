"""Which clauses a finding points at by what it shows, before any other case is looked at."""

import re

from ingot_conform.compare.findings import Finding, in_general
from ingot_conform.judge.results import CaseResult

_WAYS = {
    "key order": ("json.key-order",),
    "string escapes": ("json.escapes", "templates.rendering"),
    "the text of a number": ("json.floats", "json.integers"),
    "spacing": ("json.compact", "json.pretty", "templates.json", "templates.rendering"),
}
_DIGESTS = {
    "llm.call": ("digests.request-bytes",),
    "tool.call": ("digests.invocation",),
    "consult": ("digests.question-bytes",),
}
_FIELDS = {
    "modelCall.model": ("events.defaults", "cassettes.recorded-value"),
    "checkpoint.label": ("events.defaults",),
    "approvalRequested.reason": ("events.defaults",),
    "consultationAsked.index": ("consult.index",),
    "consultationAsked.choices": ("consult.index",),
    "consultationAnswered.index": ("consult.index",),
    "modelCall.usage": ("events.usage", "cassettes.recorded-value"),
    "runFinished.usage": ("events.usage", "budgets.cache-reads"),
    "loopIteration.iteration": ("flow.loop-count",),
    "mapIteration.index": ("flow.map-count",),
    "mapIteration.total": ("flow.map-count",),
    "fallbackTaken.because": ("fallback.event",),
    "fallbackTaken.node": ("fallback.event",),
    "verified.verifier": ("verify.outcome",),
    "runStopped.label": ("resumption.event",),
}
_CONSEQUENCES = ("arm", "steps", "usage", "allowed", "answer")
"""Fields whose values follow from what the run did. The others only describe a node."""

_EVENTS = {
    "fallbackTaken": ("fallback.event",),
    "checkpoint": ("flow.checkpoint",),
    "runStopped": ("resumption.event",),
    "consultationAsked": ("consult.asked",),
    "consultationAnswered": ("consult.asked",),
    "loopIteration": ("flow.loop-bound", "flow.loop-guard"),
    "mapIteration": ("flow.map",),
}
_MISMATCH = re.compile(r"cassette|digest|record(ed|ing)|replay|hash|stale", re.I)
_TERMS = re.compile(r"\b(?:branch|parallel|loop|verify|state|steps?|tokens?|cost|memory)\b")
"""Words that tell two complaints apart, even between quotes."""
_WORDS = {r"\bsteps?\b": ("budgets.steps",), r"\btokens?\b": ("budgets.tokens",)}
"""In a backend's own account of why it failed."""


def of_finding(finding: Finding, case: CaseResult) -> tuple[str, ...]:
    if finding.ways:
        return tuple(clause for way in finding.ways for clause in _WAYS.get(way, ()))
    if is_at_a_digest(finding, case):
        own = [clause for clause in case.clauses if clause.startswith("digests.")]
        return (*_DIGESTS.get(finding.place.node_kind or "", ()), *own)
    match finding.kind:
        case "event-field":
            return _FIELDS.get(_field(finding), ())
        case "missing-event" | "surplus-event":
            return _EVENTS.get(finding.place.event or "", ())
        case "missing-artifact" | "surplus-artifact":
            return ("artifacts.files",)
        case "artifact-value" if case.against_specs == ():  # So only a number's kind is wrong.
            return ("json.floats", "values.number-kinds")
        case "fails-early" if finding.place.event == "runStopped":
            return _EVENTS["runStopped"]
        case "fails-early" | "failure-text":
            return tuple(c for word in _WORDS if re.search(word, _said(case)) for c in _WORDS[word])
    return ()


def last_resort(finding: Finding) -> str | None:
    """The de-facto clause that covers a difference which no spec speaks of."""
    if finding.place.artifact:
        return "artifacts.files"
    return "events.fields" if finding.place.event else None


def is_at_a_digest(finding: Finding, case: CaseResult) -> bool:
    """Whether the backend refused a row of the cassette, for all that can be seen."""
    at_a_call = finding.kind == "fails-early" and finding.place.node_kind in _DIGESTS
    may_be = at_a_call or (finding.kind == "failure-text" and not _is_about_rows(case))
    return finding.kind == "digest" or (may_be and _MISMATCH.search(_said(case)) is not None)


def _is_about_rows(case: CaseResult) -> bool:
    return any(clause.startswith(("digests.", "cassettes.", "tools.")) for clause in case.clauses)


def complaint(finding: Finding, case: CaseResult) -> str | None:
    """Why the backend says that it failed, if it should not have, or not for that reason."""
    if finding.kind not in ("fails-early", "failure-text", "no-answer") or not case.backend_said:
        return None
    reason = case.backend_said[0]
    return in_general(reason.rpartition(": ")[2]) + " ".join(_TERMS.findall(reason))


def only_describes(finding: Finding) -> bool:
    """Whether no mistake in what the run does could lead to this one."""
    field = _field(finding).partition(".")[2]
    is_the_way_taken = finding.place.event == "nodeStarted"
    return finding.kind == "event-field" and field not in _CONSEQUENCES and not is_the_way_taken


def _field(finding: Finding) -> str:
    top = (finding.place.field or "").replace("[", ".").partition(".")[0]
    return f"{finding.place.event}.{top}"


def _said(case: CaseResult) -> str:
    """A warning beside a failure is not its reason."""
    lines = map(str.lower, case.backend_said)
    return "\n".join(line for line in lines if not line.startswith("warning:"))
