"""Whether one case shows a breach of a spec, judged from that case alone.

No cassette replays without Ingot's digests, and no output is found without its file names. Both are
de facto, so a spec case that fails on one of them leaves the question open.
"""

import re

from ingot_conform.compare.findings import Finding
from ingot_conform.judge.results import CaseResult
from ingot_conform.suite.clauses import register
from ingot_ref.document.nodes import ANSWERED_BY_A_CASSETTE

COMPUTED_PARTS = ("prompt", "argument value")
"""The parts of a digest whose values the run works out."""
_CALLS = {*ANSWERED_BY_A_CASSETTE, "agent.call"}
ABOUT_A_CASSETTE = re.compile(r"cassette|digest|record(ed|ing)|replay|hash|stale", re.IGNORECASE)
_CLAUSES_ABOUT_ROWS = ("digests.", "cassettes.", "tools.")


def shows_a_breach(case: CaseResult) -> bool:
    """Return whether the backend did something in `case` that a spec forbids."""
    if case.basis not in ("spec", None) or not case.against_specs:
        return False
    first = case.against_specs[0]
    if first.clause in register() and register()[first.clause].basis != "spec":
        return False
    if first.kind == "digest":  # The backend has said what it hashed.
        return first.place.field in COMPUTED_PARTS and not first.ways
    return not is_a_refused_row(first, case)


def is_a_refused_row(finding: Finding, case: CaseResult) -> bool:
    """Return whether the backend says that it failed on a cassette row which it should accept."""
    if not ABOUT_A_CASSETTE.search(stated_reason(finding, case)):
        return False
    if finding.kind == "failure-text":
        return not any(clause.startswith(_CLAUSES_ABOUT_ROWS) for clause in case.clauses)
    # Under `spec`, a call that should fall back first differs at its `nodeStarted`.
    place = finding.place
    is_at_a_call = place.node_kind in _CALLS or place.event == "nodeStarted"
    return finding.kind == "fails-early" and is_at_a_call


def stated_reason(finding: Finding, case: CaseResult) -> str:
    """Return the backend's reason for a failure that came too soon, or for the wrong cause."""
    if finding.kind not in ("fails-early", "failure-text", "no-answer"):
        return ""
    return next((line for line in case.backend_said if not line.lower().startswith("warning:")), "")
