"""Which cassettes a project has, and the test of one."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ingot_ref.errors import FormatError, ReplayMismatch, listing
from ingot_ref.formats.cassette import Cassette, load_cassette
from ingot_ref.hosts.manifest import load_keys, load_model_config
from ingot_ref.hosts.redaction import Redactor
from ingot_ref.hosts.replay import NoFittingRow, replay
from ingot_ref.hosts.scripted import ScriptedApprovals
from ingot_ref.interpreter import RunOptions
from ingot_ref.interpreter.hooks import Hooks
from ingot_ref.interpreter.protocols import EventSink
from ingot_ref.io import files
from ingot_ref.io.text import escaped_path
from ingot_ref.project.source.compiler import Build
from ingot_ref.project.source.layout import Project
from ingot_ref.project.source.lines import SourceLines, near
from ingot_ref.project.testing import stale
from ingot_ref.project.testing.faults import each_call_failing
from ingot_ref.project.testing.results import CassetteResult, Cause, TestFailure

FAILING = "failing"
"""The subfolder for runs that are meant to fail. `ingot test` looks in no subfolder."""


class FoundCassette(msgspec.Struct, frozen=True):
    name: str
    path: str
    must_fail: bool


def find_cassettes(folder: Path, part_of_name: str = "") -> list[FoundCassette]:
    found = [*_files(folder, must_fail=False), *_files(folder / FAILING, must_fail=True)]
    return [file for file in found if part_of_name in file.name]


def _files(folder: Path, must_fail: bool) -> Iterator[FoundCassette]:
    if not os.path.isdir(folder):
        return
    with files.naming(folder), os.scandir(folder) as entries:
        paths = {e.name: e.path for e in entries if e.name.endswith(".json") and not e.is_dir()}
    for name in sorted(paths):
        if not name.startswith(("._", ".#")):  # What macOS and Emacs leave beside a file.
            stem = escaped_path(name.removesuffix(".json"))
            yield FoundCassette(f"{FAILING}/{stem}" if must_fail else stem, paths[name], must_fail)


class Tester:
    """Replays cassettes on a build. Memory starts from its initial values, and is not kept."""

    def __init__(self, project: Project, build: Build, *, tries_faults: bool = False) -> None:
        self._arguments = project, build
        self.agents, self.manifest = build.agents, project.manifest
        self.tries_faults = tries_faults
        self.lines = SourceLines(build.agents, project.entry.parent)
        self.keys = load_keys(project.manifest)
        prices = load_model_config(project.manifest).price
        # A cassette holds no decisions. Its run got past each gate, and a replay has no effects.
        self.options = RunOptions(
            approvals=ScriptedApprovals(otherwise=True), prices=prices, hooks=Hooks()
        )

    def __reduce__(self) -> tuple[object, ...]:
        """A process that is not a fork makes its own."""
        return partial(Tester, tries_faults=self.tries_faults), self._arguments

    def test(self, file: FoundCassette, sink: EventSink | None = None) -> CassetteResult:
        try:
            cassette = load_cassette(file.path)
        except FormatError as error:
            return CassetteResult(
                file.name, failure=TestFailure("unreadable", escaped_path(str(error)))
            )
        result = self.replay(file.name, cassette, file.must_fail, sink)
        if result.failure:
            return replace(result, failure=stale.with_advice(result.failure, near(file.path)))
        if self.tries_faults:
            options = replace(self.options, inputs=cassette.inputs)
            faults = each_call_failing(self.agents, cassette, options, self.lines)
            return replace(result, faults=list(faults))
        return result

    def replay(
        self, name: str, cassette: Cassette, must_fail: bool = False, sink: EventSink | None = None
    ) -> CassetteResult:
        agent = cassette.agent
        if agent not in self.agents:
            message = f"it was recorded from `{agent}`, and the project has {listing(self.agents)}"
            return CassetteResult(name, agent, TestFailure("unknown-agent", message))
        options = replace(self.options, inputs=cassette.inputs)
        played = replay(self.agents[agent], cassette, options, agents=self.agents, sink=sink)
        if error := played.error:
            failure = failure_of(agent, error, cassette, self.lines, self.keys)
            # A run that is refused, as for its inputs, has tested nothing.
            if not must_fail or failure.cause != "run" or not failure.places:
                return CassetteResult(name, agent, failure)
            if rows := played.left_over:
                message = f"{rows}; the run fails {failure.message}"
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


def failure_of(
    agent: str, error: BaseException, cassette: Cassette | None, lines: SourceLines, keys: Redactor
) -> TestFailure:
    """What `error`, which ended a run of `agent`, says about the run and any cassette."""
    root = error
    while root.__cause__ and not isinstance(root, ReplayMismatch):
        root = root.__cause__
    cause: Cause = "stale" if isinstance(root, ReplayMismatch) else "run"
    places = list(lines.of_failure(agent, error))
    if not (cassette and isinstance(root, NoFittingRow)):
        return TestFailure(cause, keys.message(str(error)), places)
    row = stale.stale_row(root, cassette, keys)
    callee = f" of `{places[-1].agent}`" if len(places) > 1 else ""
    message = f"at node `{row.node}`{callee}: {stale.reason(row, root, cassette)}"
    return TestFailure(cause, keys.message(message), places, row)
