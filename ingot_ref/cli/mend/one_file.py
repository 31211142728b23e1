"""Mending one cassette as the flags ask, and deciding whether the result may replace it."""

import os
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ingot_ref.cli.inputs import read_inputs
from ingot_ref.cli.mend import views
from ingot_ref.cli.mend.flags import MendFlags
from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import AgentNotAvailable, FormatError, listing
from ingot_ref.formats.memory import Memory
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json
from ingot_ref.project.mending.live import LiveSettings
from ingot_ref.project.mending.mender import Mender
from ingot_ref.project.mending.run import MendingJob, MendingRun, NoRow
from ingot_ref.project.mending.writes import NotCalled
from ingot_ref.project.source.compiler import names_built
from ingot_ref.project.source.lines import near
from ingot_ref.project.testing.differences import Differences
from ingot_ref.project.testing.finding import is_in_failing_folder
from ingot_ref.project.testing.stale import with_unused_inputs
from ingot_ref.project.testing.tester import Tester, failure_of
from ingot_ref.project.transcripts.calls import CUT_OFF
from ingot_ref.project.transcripts.conditions import (
    Conditions,
    fields_read,
    memory_can_reach_a_call,
    read_conditions,
)
from ingot_ref.project.transcripts.narrator import Narrator


class Outcome(msgspec.Struct, frozen=True):
    """What became of one cassette."""

    is_refused: bool
    lines: list[str]
    """What changed or, if it is refused, why. A refusal starts with its reason and its place."""


def mend_file(path: Path, tester: Tester, flags: MendFlags, live: LiveSettings | None) -> Outcome:
    """Mend one cassette. It is replaced only if the new one passes its test."""
    mender, name = Mender(path), near(path)
    job = _job(mender, tester, flags)
    knows_memory = bool(mender.entries[0] or flags.memory or flags.no_memory)
    may_lack_memory = memory_can_reach_a_call(job.ir) and not knows_memory
    former_names = [*names_built(tester.project), *flags.new_names]
    played = mender.play(job, former_names, None if may_lack_memory else live)
    if may_lack_memory and (played.unused or isinstance(played.cause, NoRow)):
        return Outcome(True, views.UNKNOWN_MEMORY)
    if why := _objection(played, mender, tester, flags):
        return Outcome(True, why)

    # The same replay as `test` will make.
    cassette = mender.mended(played)
    narrator = Narrator(read_conditions(played.narrator.text), job.redact)
    if failure := tester.replay(name, cassette, job.must_fail, narrator=narrator).failure:
        return Outcome(True, views.explained(failure))
    old = mender.entries[0]
    changes = Differences(old, narrator, tester.lines).all() if old else []
    has_called = bool(live and live.spending.calls)
    if mender.has_the_rows_of(cassette) and old and not changes and not has_called:
        return Outcome(False, [f"ok     {name}"])  # Any journal is of an edit that may come back.
    if not flags.dry_run:
        mender.save(cassette, narrator.text)
        if has_called or not mender.holds(cassette):
            mender.remove_journals()
    lines = views.mended(name, mender, played, changes, flags)
    return Outcome(False, list(lines))


def _objection(played: MendingRun, mender: Mender, tester: Tester, flags: MendFlags) -> list[str]:
    """Return why this run must not replace the cassette, or nothing if it may."""
    job, error, cause = played.job, played.error, played.cause
    if isinstance(cause, NoRow):
        differences = Differences(mender.entries[0], played.narrator, tester.lines)
        changes = []
        if cause.obstacle in ("request", "signature", "type"):  # The call itself was edited.
            changes = differences.up_to_the_last_call(cause.row)
        return views.no_row(cause, changes, tester, flags)
    if error:
        failure = failure_of(job.ir.agent, error, None, tester.lines, tester.keys)
        if isinstance(cause, NotCalled):
            failure = replace(failure, message=str(cause))
        elif failure.cause == "inputs":
            failure = with_unused_inputs(failure, mender.versions[0].cassette.inputs, job.ir)
        if not (job.must_fail and played.is_own_failure and failure.places):
            return views.failed_run(failure, played.is_own_failure)
    elif job.must_fail:
        return views.FINISHED_INSTEAD
    if not played.has_written and (ambiguous := played.ambiguous()):
        return views.no_row(NoRow(ambiguous[0][0], "ambiguous"), [], tester, flags)
    if played.kept_anyway and played.unused:
        return views.STEPS_REMOVED_TOO
    has_fewer_rows = sum(played.cassette.counts) < len(played.recordings[0].rows)
    if error and has_fewer_rows and not flags.failing:
        return views.fails_sooner(failure, played)
    return []


def _job(mender: Mender, tester: Tester, flags: MendFlags) -> MendingJob:
    """Return the run that the cassette should now record."""
    recorded = [version.cassette.agent for version in mender.versions]
    agent = next((name for name in recorded if name in tester.agents), None)
    if agent is None and flags.agent is None:
        raise AgentNotAvailable(
            f"{near(mender.path)} was recorded from `{recorded[0]}`, and the project has "
            f"{listing(tester.agents)}; if the agent was renamed, pass --agent NAME, and if it is "
            "in another file, --project FILE"
        )
    ir = tester.agents[agent or tester.build.choose(flags.agent)]
    is_meant_to_fail = flags.failing or is_in_failing_folder(mender.path)
    conditions = _conditions(mender, ir, flags)
    if flags.live and not is_meant_to_fail:
        conditions = _asking_again(conditions, flags.refresh)
    return MendingJob(
        ir=ir,
        agents=tester.agents,
        options=replace(tester.options, inputs=_inputs(mender, ir, tester, flags)),
        conditions=conditions,
        redact=tester.keys.value,
        must_fail=is_meant_to_fail or conditions.ends_in_failure,
        keeps_answers=flags.keep_answers,
        model_flag=flags.model,
    )


def _inputs(mender: Mender, ir: AgentIr, tester: Tester, flags: MendFlags) -> dict[str, Json]:
    """Return the recorded inputs that the agent still takes, and those of `--input`."""
    given = read_inputs(flags.inputs, ir, mender.versions[0].cassette.inputs)
    tester.keys.check_inputs(given)
    kept: dict[str, Json] = {}
    for version in mender.versions:
        for old_name, value in version.cassette.inputs.items():
            name = old_name if old_name in ir.inputs else flags.new_names.get(old_name, "")
            if name not in ir.inputs or name in given:
                continue
            if not jsonio.equal(kept.setdefault(name, value), value):
                raise FormatError(
                    f"{near(mender.path)} has two values for the input `{name}`; choose one "
                    f"with --input {name}=VALUE"
                )
    return kept | given


def _conditions(mender: Mender, ir: AgentIr, flags: MendFlags) -> Conditions:
    """Return the transcript's conditions, with the memory and step cap that the flags give."""
    conditions = mender.conditions[0]
    memory = conditions.memory
    if flags.memory:
        if not os.path.exists(flags.memory):
            raise FormatError(f"{flags.memory}: No such file or directory")
        stored, read = Memory(flags.memory, ir, migrate=False).fields, fields_read(ir)
        memory = {name: value for name, value in stored.items() if name in read}
    elif flags.no_memory:
        memory = {}
    elif mender.conditions[-1].memory != memory:
        raise FormatError(
            f"{near(mender.path)}: the two sides of the merge start from different memory; choose "
            "with --memory FILE or --no-memory"
        )
    conditions = replace(conditions, memory=memory)
    if flags.max_steps is not None:
        conditions = replace(conditions, max_steps=flags.max_steps)
    return conditions


def _asking_again(conditions: Conditions, refreshes: bool) -> Conditions:
    """Return `conditions` without the call that cut a recording short, so that the run goes on.

    `--refresh` also asks again where a fallback absorbed a call that has no row.
    """
    is_cut_off = any(label == CUT_OFF for label, _ in conditions.failures.values())
    failures = {call: how for call, how in conditions.failures.items() if how[0] != CUT_OFF}
    return replace(
        conditions,
        failures={} if refreshes else failures,
        ends_in_failure=conditions.ends_in_failure and not is_cut_off,
    )
