"""Checks of the cassettes and snapshots that a runtime writes."""

from msgspec.structs import replace

from ingot_conform.compare.events import compare_events
from ingot_conform.live.checks.evidence import Evidence, Offence, Offences, check
from ingot_conform.live.servers.connection import json_or_text
from ingot_conform.live.servers.dialects.common import at
from ingot_conform.oracle import reference
from ingot_conform.suite.case import Case, Golden, Run
from ingot_ref import (
    Cassette,
    CollectingSink,
    IngotError,
    Replay,
    RunOptions,
    RunReport,
    ScriptedApprovals,
    parse_ir,
)
from ingot_ref.formats.resumption import Resumption
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

_RECORDING = "cassettes.recording"


def replayed_by_the_reference(evidence: Evidence) -> Offences:
    """Whether to record a run that fails or stops is left open."""
    if evidence.has_failed or evidence.run.terms.outcome != "finished":
        return
    if evidence.recording is None:
        yield Offence("no cassette is written to the path `record`", clause=_RECORDING)
        return
    runs = evidence.case.runs[: evidence.number + 1]
    runs[-1] = replace(runs[-1], cassette=evidence.recording)
    *_, played = reference.play(Case(evidence.case.name, evidence.case.manifest, runs))
    if fault := str(played.error or "") or _difference(evidence.run.golden, played.run.golden):
        yield Offence("the recording does not replay on the reference", fault, clause=_RECORDING)
    elif played.left_over:
        yield Offence("the recording has surplus rows", played.left_over, clause=_RECORDING)


def _difference(expected: Golden, actual: Golden) -> str | None:
    if differences := compare_events(expected.events, actual.events, "fields"):
        return differences[0].message
    return None if actual.outputs == expected.outputs else "its outputs differ"


@check
def recorded(
    evidence: Evidence, path: list[str | int], value: Json = None, absent: bool = False
) -> Offences:
    """The cassette holds `value` at `path`, such as `["toolCalls", 0, "value"]`. With `absent`,
    nothing is there; with neither, something is."""
    if evidence.recording is None:
        return
    cassette, place = json_or_text(evidence.recording), ".".join(map(str, path))
    found, cause = at(cassette, *path), "the recording does not hold what it must"
    spelt = "absent" if found is None else jsonio.compact(found).decode()
    if absent != (found is None):
        yield Offence(cause, f"`{place}` is {spelt}, and must {'not ' if absent else ''}be there")
    elif value is not None and not jsonio.equal(found, value):
        yield Offence(cause, f"`{place}` is {spelt}, and must be {jsonio.compact(value).decode()}")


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
        report = replay(following, snapshot, sink)
    except IngotError as error:
        yield Offence(cause, str(error))
        return
    outputs = {artifact.file_name: artifact.content for artifact in report.outputs.values()}
    if fault := _difference(following.golden, Golden(sink.jsonl().splitlines(), outputs)):
        yield Offence(cause, fault)


def replay(run: Run, snapshot: Resumption | None, sink: CollectingSink) -> RunReport:
    """`run` on the reference, for the snapshot that it starts from or ends with."""
    options = RunOptions(
        inputs=jsonio.parse(run.inputs),
        approvals=ScriptedApprovals(run.terms.approvals or ()),
        prices=run.terms.prices or (),
        stop_at=run.terms.stop_at,
    )
    agents = {agent.agent: agent for agent in map(parse_ir, run.agents.values())}
    answers = Replay(jsonio.decode(run.cassette, Cassette), snapshot)
    return answers.run(parse_ir(run.artifact), agents=agents, sink=sink, options=options)


@check
def snapshot_holds(evidence: Evidence, text: str) -> Offences:
    """The snapshot has `text` somewhere in it."""
    if not evidence.has_failed and text.encode() not in (evidence.snapshot or b""):
        yield Offence("the snapshot does not hold what it must", f"`{text}`")
