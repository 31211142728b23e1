"""A run that stops and resumes must add up to the same run without a stop (Runtime 0.5 §2.5)."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ingot_conform.backend.observation import Observation
from ingot_conform.compare.artifacts import compare_artifacts
from ingot_conform.compare.events import Mode, compare_events
from ingot_conform.compare.findings import Finding
from ingot_conform.suite.case import Case, Golden, Run
from ingot_conform.suite.streams import ENDINGS, fields_of


def uninterrupted(case: Case) -> list[Run]:
    """Return the case as one run without a stop, or nothing if it does not stop and resume."""
    if not _is_one_interrupted_run(case):
        return []
    first, last = case.runs[0], case.runs[-1]
    decisions = tuple(allowed for run in case.runs for allowed in _decisions(run))
    terms = replace(first.terms, outcome="finished", stop_at=None, approvals=decisions or None)
    golden = Golden([line for run in case.runs for line in run.golden.events], last.golden.outputs)
    memory = b"{}" if "memory" in case.needs and first.memory is None else first.memory
    return [replace(first, terms=terms, memory=memory, golden=golden)]


def compare_resumed(
    case: Case, parts: Sequence[Observation], whole: Observation, mode: Mode
) -> list[Finding]:
    """Compare the backend's stopped and resumed runs with its own run without a stop.

    The spec does ask for the same bytes here, so they count in every mode.
    """
    pieces = [line for part in parts for line in _unframed(part)]
    findings = compare_events(list(_unframed(whole)), pieces, "bytes" if mode == "spec" else mode)
    findings += compare_artifacts(case.runs[-1].golden.outputs, whole.artifacts, mode=mode)
    cause = "the halves of a stopped run do not add up to the run without a stop"
    clause = "resumption.concatenates"
    return [
        Finding(cause, f"{cause}: {found.message}", found.diff, "halves", found.place, clause)
        for found in findings[:1]
    ]


def _is_one_interrupted_run(case: Case) -> bool:
    """Return whether `case` only stops and resumes, with nothing changed, until it finishes."""
    first, *later = case.runs
    unchanged = all(
        run.terms.resume
        and (run.artifact, run.cassette, run.memory) == (first.artifact, first.cassette, None)
        and (run.terms.prices, run.terms.max_steps) == (first.terms.prices, first.terms.max_steps)
        for run in later
    )
    outcomes = [run.terms.outcome for run in case.runs]
    return bool(later) and unchanged and outcomes == ["stopped"] * len(later) + ["finished"]


def _decisions(run: Run) -> Iterator[bool]:
    for fields in map(fields_of, run.golden.events):
        if fields["event"] == "approvalDecided":
            yield fields["allowed"]


def _unframed(seen: Observation) -> Iterator[bytes]:
    """Yield the events of `seen` without those that start and end a run."""
    framing = [f'"{name}"'.encode() for name in ("runStarted", *ENDINGS)]
    return (line for line in seen.stderr.events if not any(name in line for name in framing))
