"""The test of one cassette: its replay, and the comparison with its transcript."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ingot_ref.errors import FormatError, InputError, ReplayMismatch, listing
from ingot_ref.formats import transcript
from ingot_ref.formats.cassette import Cassette, lists_of, load_cassette
from ingot_ref.hosts.manifest import find_manifest, load_keys, load_model_config
from ingot_ref.hosts.redaction import Redactor
from ingot_ref.hosts.replay import NoFittingRow, replay
from ingot_ref.hosts.scripted import ScriptedApprovals
from ingot_ref.interpreter import RunOptions, run
from ingot_ref.interpreter.hooks import Hooks
from ingot_ref.interpreter.protocols import EventSink
from ingot_ref.io import files
from ingot_ref.io.text import escaped_path
from ingot_ref.project.source.compiler import Build
from ingot_ref.project.source.layout import Project
from ingot_ref.project.source.lines import SourceLines, near
from ingot_ref.project.testing import stale
from ingot_ref.project.testing.faults import each_call_failing
from ingot_ref.project.testing.finding import FAILING, FoundCassette
from ingot_ref.project.testing.results import CassetteResult, Cause, FaultResult, TestFailure
from ingot_ref.project.transcripts.conditions import (
    Conditions,
    CutOff,
    conditions_of,
    read_conditions,
)
from ingot_ref.project.transcripts.failures import deepest_cause, message_without_nodes
from ingot_ref.project.transcripts.first_narrator import FirstNarrator
from ingot_ref.project.transcripts.narrator import Narrator


class Tester:
    """Replays cassettes on a build. With `updates`, it writes each transcript that differs."""

    def __init__(
        self, project: Project, build: Build, *, tries_faults: bool = False, updates: bool = False
    ) -> None:
        self.project, self.build = project, build
        self.agents, self.manifest = build.agents, project.manifest
        self.tries_faults, self._updates = tries_faults, updates
        self.lines = SourceLines(build.agents, project.entry.parent)
        self.keys = load_keys(project.manifest)
        prices = load_model_config(project.manifest).price
        # A cassette holds no decisions. Its run got past each gate, and a replay has no effects.
        self.options = RunOptions(
            approvals=ScriptedApprovals(otherwise=True), prices=prices, hooks=Hooks()
        )

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the constructor's arguments, so that a spawned process builds its own tester."""
        make = partial(Tester, tries_faults=self.tries_faults, updates=self._updates)
        return make, (self.project, self.build)

    def test(self, file: FoundCassette, sink: EventSink | None = None) -> CassetteResult:
        """Return the result of one cassette's test."""
        try:
            cassette, path = load_cassette(file.path), transcript.path_for(file.path)
            if os.path.exists(path):
                result = self._with_transcript(file, cassette, path, sink)
            elif self._updates:
                narrator = FirstNarrator(Conditions(), self.keys.value, cassette)
                result = self.replay(file.name, cassette, file.must_fail, sink, narrator)
                result = result if result.failure else _written(result, file, narrator)
            else:
                result = self.replay(file.name, cassette, file.must_fail, sink)
        except FormatError as error:
            message = str(error).replace(os.path.join(os.getcwd(), ""), "")
            failure = TestFailure("unreadable", escaped_path(message))
            if _has_conflicts(file.path) or _has_conflicts(transcript.path_for(file.path)):
                failure = TestFailure("conflict", "it has conflict markers from a merge")
            result = CassetteResult(file.name, failure=failure)
        if result.failure:
            return replace(result, failure=self.with_advice(result.failure, file.path))
        if self.tries_faults:
            return replace(result, faults=self._faults(cassette, conditions_of(file.path)))
        return result

    def replay(
        self,
        name: str,
        cassette: Cassette,
        must_fail: bool = False,
        sink: EventSink | None = None,
        narrator: Narrator | None = None,
        may_fail: bool = False,
    ) -> CassetteResult:
        """Return the verdict on a replay, without comparing it with a transcript."""
        agent = cassette.agent
        if agent not in self.agents:
            message = f"it was recorded from `{agent}`, and the project has {listing(self.agents)}"
            return CassetteResult(name, agent, TestFailure("unknown-agent", message))
        options = replace(self.options, inputs=cassette.inputs)
        runner = narrator.run if narrator else run
        played = replay(
            self.agents[agent], cassette, options, agents=self.agents, sink=sink, runner=runner
        )
        if error := played.error:
            failure = failure_of(agent, error, cassette, self.lines, self.keys)
            if failure.cause == "inputs":
                failure = stale.with_unused_inputs(failure, cassette.inputs, self.agents[agent])
            # A run that is refused, as for its inputs, has tested nothing.
            if not (must_fail or may_fail) or failure.cause != "run" or not failure.places:
                return CassetteResult(name, agent, failure)
            if rows := played.left_over:
                message = f"{rows}, because the run now fails sooner: {failure.message}"
                return CassetteResult(
                    name, agent, TestFailure("left-over", message, failure.places)
                )
            return CassetteResult(name, agent, expected_failure=failure.message)
        report, surprise = played.report_or_raise(), None
        if must_fail:
            surprise = TestFailure("finished", f"the run finished, and one in {FAILING}/ must fail")
        elif rows := played.left_over:
            surprise = TestFailure("left-over", rows)
        return CassetteResult(
            name,
            agent,
            surprise,
            steps=report.steps,
            tokens=report.usage.total,
            cost=report.spend.cost,
            unpriced=report.unpriced,
        )

    def _with_transcript(
        self, file: FoundCassette, cassette: Cassette, path: str, sink: EventSink | None
    ) -> CassetteResult:
        text = transcript.read_text(path)
        with files.naming(path):
            conditions = read_conditions(text)
        narrator = Narrator(conditions, self.keys.value)
        result = self.replay(
            file.name, cassette, file.must_fail, sink, narrator, conditions.ends_in_failure
        )
        result, failure = replace(result, transcript="compared"), result.failure
        if narrator.text == text or (failure and failure.cause in ("unknown-agent", "inputs")):
            return result
        from ingot_ref.project.testing.differences import Differences  # Most replays are equal.

        with files.naming(path):
            differences = Differences(transcript.parse(text), narrator, self.lines)
        if outdated := differences.outdated_answer():
            return replace(result, failure=outdated)
        if failure and (missed := failure.stale):
            rows = lists_of(cassette)[missed.rows]
            index = missed.index if missed.same_request is None else missed.same_request
            found = differences.up_to_the_last_call(rows[index] if index < len(rows) else None)
            return replace(result, failure=replace(failure, changes=found))
        if failure:
            return replace(result, failure=replace(failure, changes=differences.first()))
        different = differences.failure()
        if different and self._updates:
            return _written(result, file, narrator)
        return replace(result, failure=different)

    def _faults(self, cassette: Cassette, conditions: Conditions) -> list[FaultResult]:
        if conditions.denied or conditions.failures:  # Its cassette alone does not replay.
            return []
        memory = conditions.memory_for(self.agents[cassette.agent])
        options = replace(
            self.options, inputs=cassette.inputs, memory=memory, max_steps=conditions.max_steps
        )
        return list(each_call_failing(self.agents, cassette, options, self.lines))

    def with_advice(self, failure: TestFailure, path: files.PathLike) -> TestFailure:
        """Return `failure` with the command that mends the cassette, or the folder, at `path`."""
        manifest = find_manifest(Path(path))
        is_nearest = bool(manifest and self.manifest and manifest.samefile(self.manifest))
        project = None if is_nearest and not self.project.is_lone_file else near(self.project.entry)
        return stale.with_advice(failure, near(path), project, not self.build.source_digest)


def _has_conflicts(path: str) -> bool:
    with suppress(FormatError):
        return b"\n>>>>>>>" in files.read_bytes(path)
    return False


def _written(result: CassetteResult, file: FoundCassette, narrator: Narrator) -> CassetteResult:
    transcript.save_transcript(file.path, narrator.text)
    return replace(result, transcript="written")


def failure_of(
    agent: str, error: BaseException, cassette: Cassette | None, lines: SourceLines, keys: Redactor
) -> TestFailure:
    """Return a `TestFailure` for the `error` that ended a run of `agent`, with its source lines."""
    root = deepest_cause(error)
    cause: Cause = "stale" if isinstance(root, ReplayMismatch) else "run"
    if isinstance(error, InputError):
        cause = "inputs"
    places, row = list(lines.of_failure(agent, error)), None
    has_lines = all(place.file for place in places)  # Without them, node ids must say where.
    if cassette and isinstance(root, NoFittingRow):
        row = stale.stale_row(root, cassette, keys)
        message = stale.reason(row, root, cassette)
        if not has_lines:
            callee = f" of `{places[-1].agent}`" if len(places) > 1 else ""
            message = f"at node `{row.node}`{callee}: {message}"
    elif isinstance(root, CutOff):  # It repeats the whole of the recorded run's message.
        message = str(root)
    else:
        message = message_without_nodes(error) if has_lines else str(error)
    return TestFailure(cause, keys.message(message), places, row)
