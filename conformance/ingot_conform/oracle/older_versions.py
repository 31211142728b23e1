"""What an older version of the Runtime spec left open, and a later one has settled."""

from collections.abc import Iterator

from ingot_conform.oracle import choices
from ingot_conform.suite.case import Case, Manifest, Run
from ingot_conform.suite.streams import fields_of
from ingot_conform.suite.versions import in_force
from ingot_ref.document.nodes import KINDS
from ingot_ref.io import jsonio


def with_the_failed_call(run: Run) -> Iterator[list[bytes]]:
    """Yield the streams that also report the call whose failure ended `run`.

    Runtime 0.7 §2.2 is the first to forbid that event. No spec states its fields, so these streams
    serve only to compare what the specs state.
    """
    if in_force("fallback.event", run.spec) or run.terms.outcome != "failed":
        return
    from ingot_conform.oracle import reference  # Few runs need it, and it is slow to import.

    (played,) = reference.play(Case("", Manifest(what="", outcome="failed"), [run]))
    if played.error is None or not played.error.absorbable:  # Then no call was made and failed.
        return
    for stream in choices.streams_allowed(run, []):
        end = sum(fields_of(line)["event"] != "runFailed" for line in stream)
        kind = KINDS.get(fields_of(stream[end - 1]).get("kind", "")) if end else None
        if kind and kind.rows and kind.because:
            yield [*stream[:end], jsonio.compact({"event": kind.events[0]}), *stream[end:]]
