"""Which cassettes a project has, and the test of one."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ingot_ref.errors import FormatError, ReplayMismatch, RunError, listing
from ingot_ref.formats.cassette import Cassette, load_cassette
from ingot_ref.hosts.redaction import Redactor
from ingot_ref.hosts.replay import NoFittingRow, Replay
from ingot_ref.hosts.scripted import ScriptedApprovals
from ingot_ref.interpreter import RunOptions
from ingot_ref.interpreter.protocols import (
    CompletionRequest,
    EventSink,
    Question,
    ToolInvocation,
)
from ingot_ref.io import files
from ingot_ref.project.manifest import load_keys, load_model_config
from ingot_ref.project.source.compiler import Build
from ingot_ref.project.source.layout import Project
from ingot_ref.project.source.lines import SourceLines
from ingot_ref.project.testing.results import (
    CassetteResult,
    Cause,
    RowList,
    StaleRow,
    TestFailure,
)

FAILING = "failing"
"""The subfolder for runs that are meant to fail. `ingot test` looks in no subfolder."""

_LISTS: dict[type, RowList] = {
    CompletionRequest: "interactions",
    ToolInvocation: "toolCalls",
    Question: "consultations",
}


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
            stem = _text(name.removesuffix(".json"))
            yield FoundCassette(f"{FAILING}/{stem}" if must_fail else stem, paths[name], must_fail)


def _text(path: str) -> str:
    """A file's name need not be UTF-8, and a report must be."""
    return path.encode(errors="backslashreplace").decode()


class Tester:
    """Replays cassettes on a build. Memory starts from its initial values, and is not kept."""

    def __init__(self, project: Project, build: Build) -> None:
        self.agents = build.agents
        self.lines = SourceLines(build.agents, project.entry.parent)
        self._keys = load_keys(project.manifest)
        prices = load_model_config(project.manifest).price
        # A cassette holds no decisions. Its run got past each gate, and a replay has no effects.
        self.options = RunOptions(
            approvals=ScriptedApprovals(otherwise=True), prices=prices, programs={}
        )

    def test(self, file: FoundCassette, sink: EventSink | None = None) -> CassetteResult:
        try:
            cassette = load_cassette(file.path)
        except FormatError as error:
            return CassetteResult(file.name, failure=TestFailure("unreadable", _text(str(error))))
        return self.replay(file.name, cassette, file.must_fail, sink)

    def replay(
        self, name: str, cassette: Cassette, must_fail: bool = False, sink: EventSink | None = None
    ) -> CassetteResult:
        agent = cassette.agent
        if agent not in self.agents:
            message = f"it was recorded from `{agent}`, and the project has {listing(self.agents)}"
            return CassetteResult(name, agent, TestFailure("unknown-agent", message))
        replay = Replay(cassette)
        options = msgspec.structs.replace(self.options, inputs=cassette.inputs)
        try:
            report = replay.run(self.agents[agent], agents=self.agents, sink=sink, options=options)
        except RunError as error:
            failure = failure_of(agent, error, self.lines, self._keys)
            # A run that is refused, as for its inputs, has tested nothing.
            if not must_fail or failure.cause != "run" or not failure.places:
                return CassetteResult(name, agent, failure)
            return CassetteResult(name, agent, _left_over(replay), expected_failure=failure.message)
        finished = TestFailure("finished", f"the run finished, and one in {FAILING}/ must fail")
        return CassetteResult(
            name,
            agent,
            finished if must_fail else _left_over(replay),
            steps=report.steps,
            tokens=report.usage.total,
            cost=report.spend.cost,
            unpriced=report.unpriced,
        )


def _left_over(replay: Replay) -> TestFailure | None:
    rows = replay.left_over()
    return TestFailure("left-over", rows) if rows else None


def failure_of(agent: str, error: BaseException, lines: SourceLines, keys: Redactor) -> TestFailure:
    """What `error`, which ended a replay of `agent`, says about the run and its cassette."""
    root = error
    while root.__cause__ and not isinstance(root, ReplayMismatch):
        root = root.__cause__
    cause: Cause = "stale" if isinstance(root, ReplayMismatch) else "run"
    stale = _stale_row(root, keys) if isinstance(root, NoFittingRow) else None
    return TestFailure(cause, keys.message(str(error)), list(lines.of_failure(agent, error)), stale)


def _stale_row(miss: NoFittingRow, keys: Redactor) -> StaleRow:
    request = miss.request
    parts = [(label, keys.message(part.decode())) for label, part in request.parts()]
    recorded_node = miss.row.node if miss.row else None
    return StaleRow(_LISTS[type(request)], miss.index, request.node, parts, recorded_node)
