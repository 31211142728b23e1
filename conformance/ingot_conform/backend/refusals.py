"""A stack trace is a crash, unless the backend wrote `runFailed` or named its cause."""

from collections.abc import Iterator, Sequence

from ingot_conform.backend.panics import Panic
from ingot_conform.backend.process import ProcessEnding
from ingot_conform.backend.stderr import StderrReader
from ingot_conform.compare.findings import in_general
from ingot_conform.compare.lines import name_of
from ingot_conform.oracle.choices import features_used
from ingot_conform.suite.case import Case, Manifest, Run
from ingot_ref import errors
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

_STEMS: dict[type[errors.IngotError], tuple[str, ...]] = {
    errors.ReplayMismatch: ("cassette", "digest"),
    errors.FormatError: ("cassette",),
    errors.ApprovalDenied: ("approv",),
    errors.BudgetExceeded: ("budget",),
    errors.UnusableSnapshot: ("snapshot",),
    errors.InputsAfterResume: ("snapshot", "resum"),
}
"""For each error of the reference, words that another backend's message for it may hold."""

_KEYS_THAT_NAME = {"condition", "guard", "source", "fallback"}


def unless_it_panicked(
    ending: ProcessEnding, runs: Sequence[Run], reader: StderrReader
) -> ProcessEnding:
    """Return a crash if the last of `runs` ended in an unexplained trace, or else `ending`."""
    panic, run = ending.panic, runs[-1]
    if panic is None or any(note.unsupported in features_used(run) for note in reader.notes):
        return ending
    if reader.events and name_of(reader.events[-1]) == "runFailed":
        return ending  # The error was handled, and the trace is only a log of it.
    if run.terms.outcome == "failed" and _names_what_was_refused(panic, runs):
        return ending
    message = f": {in_general(panic.message)}" if panic.message else ""
    return ProcessEnding(fault="crash", how=f"ended in {panic.what}{message}")


def _names_what_was_refused(panic: Panic, runs: Sequence[Run]) -> bool:
    from ingot_conform.oracle import reference  # Few runs need it, and it is slow to import.

    terms = runs[-1].terms
    if terms.names:
        return panic.mentions(terms.names, ())
    *_, played = reference.play(Case("", Manifest(what="", outcome="failed"), list(runs)))
    if played.error is None:
        return False
    cause = played.error.root_cause
    stems = [stem for kind, own in _STEMS.items() if isinstance(cause, kind) for stem in own]
    return panic.mentions(stems, {name for name in _names(played.error, runs[-1]) if len(name) > 1})


def _names(error: errors.IngotError, run: Run) -> Iterator[str]:
    """Yield the names in the reference's error, and those in the node at which it failed."""
    yield from error.names
    if isinstance(error, errors.RunError) and error.node:
        for document in (run.artifact, *run.agents.values()):
            for node in jsonio.parse(document)["nodes"]:
                if node["id"] == error.node:
                    yield from (node["kind"], *_KEYS_THAT_NAME & node.keys(), *_written_in(node))
    if isinstance(error, errors.CallFailed):
        yield from _names(error.cause, run)


def _written_in(part: Json) -> Iterator[str]:
    if type(part) is str:
        yield part.rpartition(":")[2]  # A tool goes by its name, without the transport.
    elif type(part) is list:
        yield from (name for item in part for name in _written_in(item))
    elif type(part) is dict:  # Every value has a `kind` and a `scope`, so those are not names.
        names = [v for key, v in part.items() if key not in ("kind", "scope") or v == "unknown"]
        yield from _written_in(names)
