"""Checks of what a run must say in its messages, besides naming the cause of a failure."""

from collections.abc import Sequence

from ingot_conform.backend.observation import Observation
from ingot_conform.compare.findings import Finding, shown
from ingot_conform.judge.verdict import failure_reasons
from ingot_conform.suite.case import Run

_WHERE = "in plain text on stderr or, if it fails, in `runFailed.reason`"


def compare_wording(run: Run, seen: Sequence[Observation]) -> list[Finding]:
    """Return what the text of `run` leaves unsaid. `seen` ends with the observation of `run`."""
    if not (run.terms.says or run.terms.failure_differs):
        return []
    text = _text(seen[-1])
    if unsaid := [word for word in run.terms.says if word.lower() not in text]:
        message = f"the run must name `{shown(unsaid[0])}`, {_WHERE}"
        return [Finding("the run does not name all that it must", message, kind="failure-text")]
    if run.terms.failure_differs and [text] == list(map(_text, seen[-2:-1])):
        cause = "two different failures have the same text"
        message = f"this failure must be told apart from that of the run before, {_WHERE}"
        return [Finding(cause, message, kind="failure-text")]
    return []


def _text(seen: Observation) -> str:
    plain = seen.stderr.text.decode(errors="replace")
    return "\n".join([*failure_reasons(seen), plain]).lower()
