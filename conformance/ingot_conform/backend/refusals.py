"""Whether a panic stands as a refusal, which it does only if it names what was refused."""

import re
from collections.abc import Sequence

from ingot_conform.backend.panics import Panic
from ingot_conform.backend.process import Ending
from ingot_conform.backend.transcript import Transcript
from ingot_conform.compare.findings import in_general
from ingot_conform.oracle.choices import features_used
from ingot_conform.suite.case import Case, Manifest, Run
from ingot_ref.errors import ApprovalDenied, BudgetExceeded, IngotError, ReplayMismatch

_NAME = re.compile(r"""(?<!\w)([`'"])(?P<name>.+?)\1|\d+\.\d+""")
"""Anything in quotes, or a version."""

_UNNAMED: dict[type[IngotError], tuple[str, ...]] = {
    ReplayMismatch: ("cassette", "digest"),
    ApprovalDenied: ("approv",),
    BudgetExceeded: ("budget",),
}
"""What else a backend may call the thing that it refuses."""


def unless_it_panicked(ending: Ending, runs: Sequence[Run], transcript: Transcript) -> Ending:
    """`ending`, or a crash in its place. It is that of the last of `runs`."""
    panic, run = ending.panic, runs[-1]
    if panic is None or any(note.unsupported in features_used(run) for note in transcript.notes):
        return ending
    if run.terms.outcome == "failed" and _names_what_was_refused(panic, runs):
        return ending
    message = f" ({in_general(panic.messages[0])})" if panic.messages else ""
    return Ending(fault="crash", how=f"ended in {panic.what}{message}")


def _names_what_was_refused(panic: Panic, runs: Sequence[Run]) -> bool:
    from ingot_conform.oracle import reference  # Few runs need it, and it is slow to import.

    terms = runs[-1].terms
    if terms.names:
        return panic.mentions(terms.names, ())
    # The case asks for no name, so any will do that the reference quotes in its own refusal.
    *_, played = reference.play(Case("", Manifest(what="", outcome="failed"), list(runs)))
    quoted = [match["name"] or match[0] for match in _NAME.finditer(str(played.error or ""))]
    stems = _UNNAMED.get(type(played.error.root_cause), ()) if played.error else ()
    return panic.mentions(stems, [name for name in quoted if len(name) > 1])
