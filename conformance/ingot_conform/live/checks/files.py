"""Checks of the cassettes and snapshots that a runtime writes."""

from msgspec.structs import replace

from ingot_conform.compare.events import compare_events
from ingot_conform.live.checks.evidence import Evidence, Offence, Offences, check
from ingot_conform.live.servers.connection import json_or_text
from ingot_conform.live.servers.dialects.common import at
from ingot_conform.oracle import reference
from ingot_conform.suite.case import Case, Golden, Run
from ingot_conform.suite.streams import fields_of
from ingot_ref import (
    CollectingSink,
    IngotError,
    RunReport,
)
from ingot_ref.formats.resumption import Resumption
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

_RECORDING, _FAILURES = "cassettes.recording", "cassettes.recorded-failures"
_LISTS = ("interactions", "toolCalls", "consultations")
_LABELS = ("index", "node", "tool", "responseType", "resultType", "question", "choices")


def replayed_by_the_reference(evidence: Evidence) -> Offences:
    """Whether to record a run that fails or stops is left open."""
    if evidence.has_failed or evidence.run.terms.outcome != "finished":
        return
    if evidence.recording is None:
        yield Offence("no cassette is written to the path `record`", clause=_RECORDING)
        return
    # A run that went wrong is rightly recorded as it went, and its events show the fault.
    went_right = not compare_events(evidence.run.golden.events, evidence.events, "spec")
    if went_right and (offence := next(_contents(evidence), None) or _replayed(evidence)):
        yield offence


def _contents(evidence: Evidence) -> Offences:
    """What a replay does not look at, and the rows that would make one fail."""
    wanted, found = jsonio.parse(evidence.run.cassette), json_or_text(evidence.recording or b"")
    if type(found) is not dict:
        yield Offence("the recording is not a JSON object", clause=_RECORDING)
    for key in ("agent", "inputs"):
        if not jsonio.equal(at(found, key) or {}, wanted.get(key) or {}):
            cause = f"the recording does not hold the run's `{key}`"
            yield Offence(cause, _must_be(key, at(found, key), wanted.get(key)), clause=_RECORDING)
    for name in _LISTS:
        rows = at(found, name)
        yield from _rows(evidence, name, wanted.get(name, []), rows if type(rows) is list else [])


def _rows(evidence: Evidence, name: str, wanted: list[Json], found: list[Json]) -> Offences:
    own = evidence.case.manifest.clauses
    failures = [row for row in wanted if _has_failed(evidence, row)]
    general = "cassettes.question-rows" if name == "consultations" else _RECORDING
    if len(found) != len(wanted):
        lacks_failures = failures and len(wanted) - len(failures) == len(found)
        detail = f"`{name}` has {len(found)}, and must have {len(wanted)}"
        clause = _FAILURES if lacks_failures else general
        yield Offence("the recording has too few or too many rows", detail, clause=clause)
        return
    if _digests(wanted) != _digests(found) and sorted(_digests(wanted)) == sorted(_digests(found)):
        clause = "cassettes.element-order" if "cassettes.element-order" in own else general
        yield Offence("the recording's rows are out of order", f"in `{name}`", clause=clause)
    for index, (row, written) in enumerate(zip(wanted, found, strict=True)):
        for key in (key for key in _LABELS if key in row):
            if not jsonio.equal(at(written, key), row[key]):
                detail = _must_be(f"{name}.{index}.{key}", at(written, key), row[key])
                yield Offence(f"a recorded row has the wrong `{key}`", detail, clause=general)
        if name == "toolCalls" and type(written) is dict:
            clause = _FAILURES if row in failures else general
            yield from _outcome(f"{name}.{index}", row, written, clause)


def _outcome(place: str, row: Json, written: dict[str, Json], clause: str) -> Offences:
    """A tool's row has what it returned, of whatever type, or else an error in any words."""
    due, undue = ("value", "error") if "value" in row else ("error", "value")
    if due not in written or undue in written:
        detail = f"`{place}` must have `{due}`, and no `{undue}`"
        yield Offence("a recorded tool call has the wrong outcome", detail, clause=clause)
    elif not jsonio.equal(written.get("value"), row.get("value")):
        detail = _must_be(f"{place}.value", written["value"], row["value"])
        yield Offence("a recorded tool call has the wrong `value`", detail, clause=clause)


def _digests(rows: list[Json]) -> list[str]:
    return [str(at(row, "requestDigest") or at(row, "invocationDigest")) for row in rows]


def _has_failed(evidence: Evidence, row: Json) -> bool:
    """Whether `row` is that of an attempt for which a fallback was taken."""
    taken = (fields_of(line) for line in evidence.run.golden.events if b"fallbackTaken" in line)
    return any(event["node"] == row["node"] for event in taken)


def _replayed(evidence: Evidence) -> Offence | None:
    runs = evidence.case.runs[: evidence.number + 1]
    runs[-1] = replace(runs[-1], cassette=evidence.recording)
    *_, played = reference.play(Case(evidence.case.name, evidence.case.manifest, runs))
    fault = str(played.error or "") or _difference(evidence.run.golden, played.run.golden)
    if not fault:
        return None
    cause = "the recording does not replay on the reference"
    return Offence(cause, fault, clause=_RECORDING)


def _must_be(place: str, found: Json, wanted: Json) -> str:
    spelt = "absent" if found is None else jsonio.compact(found).decode()
    return f"`{place}` is {spelt}, and must be {jsonio.compact(wanted).decode()}"


def _difference(expected: Golden, actual: Golden) -> str | None:
    if differences := compare_events(expected.events, actual.events, "fields"):
        return differences[0].message
    return None if actual.outputs == expected.outputs else "its outputs differ"


@check
def recorded(evidence: Evidence, path: list[str | int], value: Json) -> Offences:
    """The cassette holds `value` at `path`, such as `["toolCalls", 0, "value"]`."""
    found = at(json_or_text(evidence.recording or b""), *path)
    if evidence.recording and not jsonio.equal(found, value):
        detail = _must_be(".".join(map(str, path)), found, value)
        yield Offence("the recording does not hold what it must", detail)


@check
def same_recording(evidence: Evidence) -> Offences:
    """The cassette is the same file as that of the run before."""
    if evidence.recording != evidence.earlier_recording:
        yield Offence("two recordings of one run differ")


@check
def reference_resumes(evidence: Evidence) -> Offences:
    """The reference resumes this run's snapshot, and does what the case's next run must do."""
    if evidence.has_failed:
        return
    cause = "the reference cannot go on from the snapshot"
    following, sink = evidence.case.runs[evidence.number + 1], CollectingSink()
    try:
        snapshot = jsonio.decode(evidence.snapshot or b"", Resumption)
        written = replay(following, snapshot, sink).outputs.values()
        outputs = {artifact.file_name: artifact.content for artifact in written}
    except IngotError as error:
        if following.terms.outcome != "failed" or not sink.jsonl():
            yield Offence(cause, str(error))
            return
        outputs = following.golden.outputs  # Its events say whether it failed where it must.
    if fault := _difference(following.golden, Golden(sink.jsonl().splitlines(), outputs)):
        yield Offence(cause, fault)


def replay(run: Run, snapshot: Resumption | None, sink: CollectingSink) -> RunReport:
    """`run` on the reference, for the snapshot that it starts from or ends with."""
    return reference.replay_run(run, None, snapshot, sink).report_or_raise()
