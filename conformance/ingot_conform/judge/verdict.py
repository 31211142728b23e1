"""Deciding whether what a backend did with one request was right."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from ingot_conform.backend.observation import Observation
from ingot_conform.compare import json_differences, stated
from ingot_conform.compare.artifacts import compare_artifacts
from ingot_conform.compare.events import Mode, compare_events, nearest, same_events
from ingot_conform.compare.findings import Finding, Place, in_general, shown
from ingot_conform.compare.lines import unwritten
from ingot_conform.judge.results import Verdict
from ingot_conform.oracle import choices
from ingot_conform.oracle.older_versions import with_the_failed_call
from ingot_conform.suite.case import Run
from ingot_conform.suite.streams import fields_of
from ingot_ref.errors import FormatError, listing
from ingot_ref.formats.contract import HandBack
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json
from ingot_ref.io.text import counted


def judge(
    run: Run,
    seen: Observation,
    mode: Mode,
    can_run: Callable[[], bool],
    before_stop: Sequence[bytes] = (),
) -> tuple[Verdict, list[Finding]]:
    """Return the verdict on one run, and its findings.

    For a resumed run, `before_stop` holds the expected events from before the stop.
    """
    ending, events = seen.ending, seen.stderr.events
    if ending.fault:
        last = unwritten(run.golden.events, events)
        advice = "; if it is only slow, raise --timeout" if ending.fault == "timeout" else ""
        message = f"the backend {ending.how}, after {counted(len(events), 'event')}{advice}"
        return ending.fault, [Finding(f"the backend {ending.how}", message, last, "no-answer")]
    # A failure with no events counts as a refusal only if the backend can run something else.
    if not (events or seen.stderr.named) and not can_run():
        return "fail", [silence(seen, run.golden.events)]
    findings = _findings(run, seen, mode, before_stop)
    if findings and (declined := _declined(run, seen, mode)):
        return "unsupported", [lacking(declined)]
    return "fail" if findings else "pass", findings


def lacking(features: set[str]) -> Finding:
    """Return the finding for a case that is unsupported because the backend lacks `features`."""
    names, place = listing(features), Place(features=tuple(sorted(features)))
    message = f"the backend does not have {names}"
    if features == {choices.HANDWRITTEN}:
        message = "the backend refuses this document on load, as it may: no compiler writes it"
    return Finding(f"needs {names}", message, (), "unsupported", place)


def _findings(
    run: Run, seen: Observation, mode: Mode, before_stop: Sequence[bytes]
) -> list[Finding]:
    """Return every difference from what `run` expects or allows. A pass has none."""
    events, failed = seen.stderr.events, seen.ending.code != 0
    is_golden = same_events(run.golden.events, events, mode)
    allowed = [] if is_golden else choices.streams_allowed(run, before_stop)
    if is_golden or any(same_events(stream, events, mode) for stream in allowed):
        findings = _exit_code(run, seen)
    elif failed and _fails_as_allowed(run, events, mode):
        # The golden names the outputs, which under `spec` the backend's own events need not.
        emitted = run.golden.events if mode == "spec" else events
        return _failure_text(run, seen) + _artifacts_of_unfinished(emitted, seen, {}, mode)
    elif not events:
        return [silence(seen, run.golden.events)]
    else:
        if failed:
            early = choices.failures_allowed(run, len(events))
            allowed += [stream for stream in early if len(stream) == len(events)]
        expected = nearest(allowed, events, mode)
        findings = compare_events(expected, events, mode)
        if not expected and _events_named("runStarted", events[:1]):
            cause = "the run starts where it should be refused"
            findings = [
                replace(f, cause=cause, message=f"{cause}: {f.message}", kind="goes-on")
                for f in findings[:1]
            ]
        if failed != (run.terms.outcome == "failed"):
            # The run ended wrongly, which explains its files and a matching exit code.
            agrees = failed == bool(_events_named("runFailed", events[-1:]))
            if not agrees:
                findings += _exit_code(run, seen)
            return findings
    if run.terms.outcome == "finished":
        findings += compare_artifacts(run.golden.outputs, seen.artifacts, mode=mode)
    else:
        findings += _artifacts_of_unfinished(run.golden.events, seen, run.golden.outputs, mode)
    if failed:
        findings += _failure_text(run, seen)
    return findings + _hand_back(run, seen, mode)


def _fails_as_allowed(run: Run, events: Sequence[bytes], mode: Mode) -> bool:
    """Return whether `events` end in a failure that the specs allow in place of the golden."""
    if mode == "spec" and any(same_events(s, events, mode) for s in with_the_failed_call(run)):
        return True
    # Under `spec` a backend may have more or fewer `nodeStarted` than the stream that it matches.
    is_open = mode == "spec" and choices.may_fail_early(run)
    lengths = range(len(run.golden.events) + 4) if is_open else [len(events)]
    return any(
        same_events(stream, events, mode)
        for length in lengths
        for stream in choices.failures_allowed(run, length)
    )


def silence(seen: Observation, expected: Sequence[bytes] = ()) -> Finding:
    """Return the finding for a run with no events, quoting the backend's own error."""
    code, text = seen.ending.code, seen.stderr.text.decode(errors="replace")
    due = unwritten(expected, [])
    if code == 0:
        cause = "the backend writes no events to stderr"
        message = f"{cause}; stdout is not read, and an event needs a line of its own"
        return Finding(cause, message, due, "no-answer")
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    telling = [line for line in lines if "error" in line.lower()] or lines or ["it said nothing"]
    return Finding(
        f"the backend fails before any event: {in_general(telling[-1])}",
        f"the backend exited with {code} before any event: {shown(telling[-1], width=400)}",
        due,
        "no-answer",
    )


def _exit_code(run: Run, seen: Observation) -> list[Finding]:
    code, outcome = seen.ending.code, run.terms.outcome
    if (code != 0) == (outcome == "failed"):
        return []
    if code == 0:
        cause = "the backend exits with 0 from a run that must fail"
        message = "the run must fail, but the backend exited with 0"
    else:
        cause = f"the backend exits with a failure from a run that must have {outcome}"
        message = f"the run must have {outcome}, but the backend exited with {code}"
    return [Finding(cause, message, kind="exit-code")]


def _failure_text(run: Run, seen: Observation) -> list[Finding]:
    names = run.terms.names
    if not names or seen.stderr.named or run.terms.has_name("\n".join(failure_reasons(seen))):
        return []
    wanted = " or ".join(f"`{shown(name)}`" for name in names)
    message = (
        f"the failure must name {wanted}, in `runFailed.reason` or in plain text after the events"
    )
    return [Finding("the failure does not name its cause", message, kind="failure-text")]


def failure_reasons(seen: Observation) -> list[str]:
    return [str(event.get("reason")) for event in _events_named("runFailed", seen.stderr.events)]


def _events_named(name: str, stream: Sequence[bytes]) -> list[dict[str, Json]]:
    found, needle = [], name.encode()
    for line in stream:
        if needle in line:
            with suppress(FormatError):
                found.append(fields_of(line))
    return [fields for fields in found if fields["event"] == name]


def _artifacts_of_unfinished(
    stream: Sequence[bytes], seen: Observation, required: dict[str, bytes], mode: Mode
) -> list[Finding]:
    """Compare the files of a run that did not finish, which may lack any (Runtime 0.4 §2)."""
    emitted = {str(event.get("output")) for event in _events_named("emitted", stream)}
    return compare_artifacts(required, seen.artifacts, emitted, mode)


def _hand_back(run: Run, seen: Observation, mode: Mode) -> list[Finding]:
    """Return what is wrong with the memory and the unpriced models in the `handBack` file."""
    if not run.needs & {"memory", "prices"}:
        return []
    try:
        handed = jsonio.decode(seen.hand_back or b"{}", HandBack)
    except FormatError as error:
        message = f"the `handBack` file: {shown(str(error))}"
        return [Finding("`handBack` cannot be read", message, kind="hand-back")]
    if run.terms.outcome == "failed":
        if not handed.memory:
            return []
        cause = "a failed run hands back memory"
        message = f"{cause}, and must hand back none"
        return [Finding(cause, message, kind="hand-back", clause="memory.failed-run")]
    expected: dict[str, Json] = {}
    if run.golden.memory is not None:
        expected["memory"] = run.golden.memory
    if run.terms.prices is not None:
        expected["unpriced"] = sorted(run.terms.unpriced)
    actual = {"memory": handed.memory, "unpriced": sorted(handed.unpriced)}
    if mode == "spec":
        expected, actual = stated.value(expected), stated.value(actual)
    findings = []
    for key in expected:
        if wrong := json_differences.value_difference(expected[key], actual[key], key):
            cause, message = f"the wrong `{key}` is handed back", f"handed back: {wrong}"
            findings.append(Finding(cause, message, kind="hand-back", place=Place(field=key)))
    return findings


def _declined(run: Run, seen: Observation, mode: Mode) -> set[str]:
    """Return the features of this run that the backend has rightly refused."""
    if seen.ending.code == 0:
        return set()
    said = {note.unsupported for note in seen.stderr.notes}
    if declined := {feature for feature in choices.features_used(run) if feature in said}:
        return declined
    events = seen.stderr.events
    return {
        feature
        for feature, way in choices.rightful_refusals(run)
        # Without the lengths, under `spec` a run that failed at its first node would look the same.
        if len(way) == len(events) and same_events(way, events, mode)
    }
