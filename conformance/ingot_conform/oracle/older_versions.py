"""Behaviour that an older version of the Runtime spec allowed, and that a later one forbids."""

from collections.abc import Iterator

from ingot_conform.oracle import choices
from ingot_conform.suite.case import Case, Manifest, Run
from ingot_conform.suite.streams import fields_of
from ingot_conform.suite.versions import in_force
from ingot_ref.document.nodes import KINDS
from ingot_ref.io import jsonio


def with_the_failed_call(run: Run) -> Iterator[list[bytes]]:
    """Yield the streams that also have an event for the call whose failure ended `run`.

    Runtime 0.7 §2.2 is the first version to forbid that event. No spec defines its fields, so these
    streams are useful only when comparing what the specs state.
    """
    if in_force("fallback.event", run.spec) or run.terms.outcome != "failed":
        return
    from ingot_conform.oracle import reference  # Few runs need it, and it is slow to import.

    (played,) = reference.play(Case("", Manifest(what="", outcome="failed"), [run]))
    # Then the run did not end on a failed call.
    if played.error is None or not played.error.absorbable:
        return
    for stream in choices.streams_allowed(run, []):
        end = sum(fields_of(line)["event"] != "runFailed" for line in stream)
        kind = KINDS.get(fields_of(stream[end - 1]).get("kind", "")) if end else None
        if kind and kind.rows and kind.because:
            yield [*stream[:end], jsonio.compact({"event": kind.events[0]}), *stream[end:]]
