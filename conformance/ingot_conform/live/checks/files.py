"""Checks of the cassettes and snapshots that a runtime writes."""

from difflib import SequenceMatcher

from msgspec.structs import replace

from ingot_conform.compare.artifacts import compare_artifacts
from ingot_conform.compare.events import compare_events
from ingot_conform.compare.excerpts import (
    JsonPath,
    excerpt,
    json_part,
    json_whole,
    marked,
    path_text,
    plain,
)
from ingot_conform.compare.findings import Excerpt, Finding, side_by_side
from ingot_conform.live.checks import exhibits
from ingot_conform.live.checks.base import ObservedRun, Offence, Offences, check
from ingot_conform.live.log import Exchange
from ingot_conform.live.servers.connection import json_or_text
from ingot_conform.live.servers.dialects.common import at, first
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
_DIGESTS = ("requestDigest", "invocationDigest", "questionDigest")
_LABELS = ("index", "node", "tool", "responseType", "resultType", "question", "choices")


def replayed_by_the_reference(observed: ObservedRun) -> Offences:
    """Check that the recording holds the run, and that the reference can replay it.

    A run that fails or stops is not checked, since a runtime need not record one.
    """
    if observed.has_failed or observed.run.terms.outcome != "finished":
        return
    if observed.recording is None:
        yield Offence("no cassette is written to the path `record`", clause=_RECORDING)
        return
    # If the events are wrong, the recording will be too, and that is not a second fault.
    went_right = not compare_events(observed.run.golden.events, observed.events, "spec")
    if went_right and (offence := next(_contents(observed), None) or _replayed(observed)):
        yield offence


def _contents(observed: ObservedRun) -> Offences:
    """Yield the offences in the recording's fields and rows, including any that a replay skips."""
    wanted, found = jsonio.parse(observed.run.cassette), json_or_text(observed.recording or b"")
    if type(found) is not dict:
        yield Offence("the recording is not a JSON object", "", None, _RECORDING, _part(observed))
    for key in ("agent", "inputs"):
        if not jsonio.equal(at(found, key) or {}, wanted.get(key) or {}):
            cause = f"the recording does not hold the run's `{key}`"
            yield _wrong_value(observed, cause, (key,), wanted.get(key), _RECORDING)
    for name in _LISTS:
        rows = at(found, name)
        yield from _rows(observed, name, wanted.get(name, []), rows if type(rows) is list else [])


def _rows(observed: ObservedRun, name: str, wanted: list[Json], found: list[Json]) -> Offences:
    own = observed.case.manifest.clauses
    failures = [row for row in wanted if _has_failed(observed, row)]
    general = "cassettes.question-rows" if name == "consultations" else _RECORDING
    if len(found) != len(wanted):
        lacks_failures = failures and len(wanted) - len(failures) == len(found)
        detail = f"`{name}` has {len(found)}, and must have {len(wanted)}"
        clause = _FAILURES if lacks_failures else general
        cause = f"the recording has too {'few' if len(found) < len(wanted) else 'many'} rows"
        shows = _both_lists(observed, name, wanted, found)
        exchange = _first_failure(observed) if lacks_failures else None
        yield Offence(cause, detail, exchange, clause, shows)
        return
    if _digests(wanted) != _digests(found) and sorted(_digests(wanted)) == sorted(_digests(found)):
        clause = "cassettes.element-order" if "cassettes.element-order" in own else general
        shows = _both_lists(observed, name, wanted, found)
        yield Offence("the recording's rows are out of order", f"in `{name}`", None, clause, shows)
    for index, (row, written) in enumerate(zip(wanted, found, strict=True)):
        for key in (key for key in _LABELS if key in row):
            if not jsonio.equal(at(written, key), row[key]):
                cause = f"a recorded row has the wrong `{key}`"
                yield _wrong_value(observed, cause, (name, index, key), row[key], general)
        if name == "toolCalls" and type(written) is dict:
            clause = _FAILURES if row in failures else general
            yield from _outcome(observed, (name, index), row, written, clause)


def _outcome(
    observed: ObservedRun, place: JsonPath, row: Json, written: dict[str, Json], clause: str
) -> Offences:
    """Check that a tool's row has the value that it returned, or else an error in any words.

    A result of the wrong type, for which a fallback was taken, may be recorded as either.
    """
    if _has_failed(observed, row) and "error" in written and "value" not in written:
        return
    due, undue = ("value", "error") if "value" in row else ("error", "value")
    if due not in written or undue in written:
        detail = f"`{path_text(place)}` must have `{due}`, and no `{undue}`"
        shows = _part(observed, *place, undue if undue in written else due)
        yield Offence("a recorded tool call has the wrong outcome", detail, None, clause, shows)
    elif not jsonio.equal(written.get("value"), row.get("value")):
        cause = "a recorded tool call has the wrong `value`"
        yield _wrong_value(observed, cause, (*place, "value"), row["value"], clause)


def _both_lists(
    observed: ObservedRun, name: str, wanted: list[Json], found: list[Json]
) -> list[Excerpt]:
    """Return the rows that are recorded and those that must be, with the differing ones marked."""
    matcher = SequenceMatcher(None, _digests(found), _digests(wanted), autojunk=False)
    blocks = matcher.get_matching_blocks()
    recorded_in_place = {block.a + n for block in blocks for n in range(block.size)}
    wanted_in_place = {block.b + n for block in blocks for n in range(block.size)}
    recorded = [
        (plain if index in recorded_in_place else marked)(_row(row))
        for index, row in enumerate(found)
    ]
    due = [
        (plain if index in wanted_in_place else marked)(_row(row, _has_failed(observed, row)))
        for index, row in enumerate(wanted)
    ]
    return [
        excerpt(f"The rows of `{name}` in the recording", recorded or [marked("(none)")]),
        excerpt("The rows that it must have", due or [plain("(none)")]),
    ]


def _row(row: Json, has_failed: bool = False) -> str:
    """Return the fields that identify a row, as text. A failure's own wording is left out."""
    keys = ["node", "tool", "question"]
    if not has_failed:
        keys += ["value", "answer", "error"]
    if type(row) is dict:
        row = {key: row[key] for key in keys if key in row}
    return jsonio.compact(row).decode() + (", the attempt that failed" if has_failed else "")


def _first_failure(observed: ObservedRun) -> Exchange | None:
    """Return the call that the first fallback stands in for."""
    events = observed.run.golden.events
    taken = next(at for at, line in enumerate(events) if b'"fallbackTaken"' in line)
    return exhibits.call_at(events, taken, observed.log)


def _digests(rows: list[Json]) -> list[str]:
    return [str(first(*(at(row, key) for key in _DIGESTS))) for row in rows]


def _has_failed(observed: ObservedRun, row: Json) -> bool:
    """Return whether `row` records an attempt for which a fallback was taken."""
    taken = (fields_of(line) for line in observed.run.golden.events if b"fallbackTaken" in line)
    return any(event["node"] == row["node"] for event in taken)


def _replayed(observed: ObservedRun) -> Offence | None:
    runs = observed.case.runs[: observed.number + 1]
    runs[-1] = replace(runs[-1], cassette=observed.recording)
    *_, played = reference.play(Case(observed.case.name, observed.case.manifest, runs))
    cause = "the recording does not replay on the reference"
    if played.error:
        recording = json_or_text(observed.recording or b"")
        path = _first_wrong_part(observed, recording)
        shows = _part(observed, *path) if path else [json_whole("The recording", recording)]
        return Offence(cause, str(played.error), None, _RECORDING, shows)
    if fault := _difference(observed.run.golden, played.run.golden):
        return Offence(cause, fault.message, None, _RECORDING, diff=fault.diff)
    return None


def _first_wrong_part(observed: ObservedRun, recording: Json) -> JsonPath:
    """Return the first digest or answer that is not the one in the case's own cassette."""
    wanted = jsonio.parse(observed.run.cassette)
    for name in _LISTS:
        for index, row in enumerate(wanted.get(name, [])):
            for key in _DIGESTS if _has_failed(observed, row) else (*_DIGESTS, "value", "answer"):
                if not jsonio.equal(at(recording, name, index, key), row.get(key)):
                    return name, index, key
    return ()


def _part(observed: ObservedRun, *path: str | int) -> list[Excerpt]:
    return [json_part("The recording", json_or_text(observed.recording or b""), path)]


def _wrong_value(
    observed: ObservedRun, cause: str, path: JsonPath, wanted: Json, clause: str | None = None
) -> Offence:
    found = at(json_or_text(observed.recording or b""), *path)
    written = "absent" if found is None else jsonio.compact(found).decode()
    detail = f"`{path_text(path)}` is {written}, and must be {jsonio.compact(wanted).decode()}"
    return Offence(cause, detail, None, clause, _part(observed, *path))


def _difference(expected: Golden, actual: Golden) -> Finding | None:
    differences = compare_events(expected.events, actual.events, "fields")
    return next(iter(differences or compare_artifacts(expected.outputs, actual.outputs)), None)


@check
def recorded(observed: ObservedRun, path: list[str | int], value: Json) -> Offences:
    """The cassette holds `value` at `path`, such as `["toolCalls", 0, "value"]`."""
    found = at(json_or_text(observed.recording or b""), *path)
    if observed.recording and not jsonio.equal(found, value):
        yield _wrong_value(observed, "the recording does not hold what it must", (*path,), value)


@check
def same_recording(observed: ObservedRun) -> Offences:
    """The cassette is the same file as that of the run before."""
    if observed.recording != observed.earlier_recording:
        diff = side_by_side(observed.earlier_recording or b"", observed.recording or b"")
        detail = "the first is shown as the one that is expected"
        yield Offence("two recordings of one run differ", detail, diff=diff)


@check
def reference_resumes(observed: ObservedRun) -> Offences:
    """The reference resumes this run's snapshot, and does what the case's next run must do."""
    if observed.has_failed:
        return
    cause = "the reference cannot go on from the snapshot"
    following, sink = observed.case.runs[observed.number + 1], CollectingSink()
    try:
        snapshot = jsonio.decode(observed.snapshot or b"", Resumption)
        written = replay(following, snapshot, sink).outputs.values()
        outputs = {artifact.file_name: artifact.content for artifact in written}
    except IngotError as error:
        if following.terms.outcome != "failed" or not sink.jsonl():
            shows = [json_whole("The snapshot", json_or_text(observed.snapshot or b""))]
            yield Offence(cause, str(error), shows=shows if observed.snapshot else ())
            return
        outputs = following.golden.outputs  # Its events say whether it failed where it must.
    if fault := _difference(following.golden, Golden(sink.jsonl().splitlines(), outputs)):
        yield Offence(cause, fault.message, diff=fault.diff)


def replay(run: Run, snapshot: Resumption | None, sink: CollectingSink) -> RunReport:
    """Replay `run` on the reference, resuming `snapshot` if there is one."""
    return reference.replay_run(run, None, snapshot, sink).report_or_raise()
