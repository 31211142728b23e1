"""`project()`: a pytest item for each of a project's cassettes."""

from functools import cached_property, partial
from pathlib import Path

import pytest
from msgspec.structs import replace

from ingot_conform.compare.artifacts import compare_artifacts
from ingot_conform.compare.events import Mode, compare_events
from ingot_conform.errors import CannotJudge
from ingot_conform.pytest_plugin import keys
from ingot_conform.pytest_plugin.replays import AsOutcome, Replayer, ReplayPlan
from ingot_conform.pytest_plugin.settings import failure, for_pytest, locate, near, settings_for
from ingot_conform.pytest_plugin.snapshots import Snapshot
from ingot_conform.pytest_plugin.subjects import Replayed, split
from ingot_conform.report.views import terminal
from ingot_conform.suite.case import Case, Manifest
from ingot_conform.user_case import run_of, with_gates_approved
from ingot_ref import limits, load_cassette
from ingot_ref.errors import IngotError
from ingot_ref.hosts.manifest import find_manifest
from ingot_ref.io import files, jsonio
from ingot_ref.io.text import printable
from ingot_ref.project.source.compiler import Build, checked_build
from ingot_ref.project.source.layout import Project, find_project
from ingot_ref.project.testing import views
from ingot_ref.project.testing.finding import FoundCassette, find_cassettes
from ingot_ref.project.testing.tester import Tester
from ingot_ref.project.transcripts.conditions import Conditions, conditions_of


def parametrize(
    metafunc: pytest.Metafunc,
    path: files.PathLike | None,
    cassettes: files.PathLike,
    backend: str | None,
    events: bool,
    build: bool,
) -> None:
    definition = metafunc.definition
    try:
        if path is not None:
            path = locate(definition, path)
        elif manifest := find_manifest(definition.path):
            path = manifest.parent
        project = find_project(path)
        found = find_cassettes(folder := project.cassettes(cassettes))
        if not found:
            raise CannotJudge(f"there is no cassette in {near(metafunc.config, folder)}")
    except IngotError as error:
        raise pytest.fail.Exception(for_pytest(printable(str(error))), pytrace=False) from None
    tests = _ProjectTests(project, backend, events, build)
    tests.updates = metafunc.config.getoption("update_snapshots", False)
    cases = [pytest.param(partial(tests.test, file), id=file.name) for file in found]
    metafunc.parametrize("ingot_cassette", cases)


class _ProjectTests:
    def __init__(self, project: Project, backend: str | None, events: bool, build: bool) -> None:
        self._project, self._backend = project, backend
        self._stores_events, self._compiles = events, build
        self.updates = False

    @cached_property
    def _build(self) -> Build:
        """The project's build.

        It is made in the first test, since a fixture may write the source.
        """
        return checked_build(self._project, as_it_is=not self._compiles, option="`build=False`")

    @cached_property
    def _tester(self) -> Tester:
        return Tester(self._project, self._build, updates=self.updates)

    def test(self, file: FoundCassette, item: pytest.Item, snapshot: Snapshot) -> None:
        """Check the verdict of `ingot-ref test`, and then the run against its snapshot."""
        __tracebackhide__ = True
        with AsOutcome(item.config):
            keys.learn(self._project.manifest)
            result = self._tester.test(file)
            where = printable(near(item.config, Path(file.path)))
            if result.failure:
                raise failure(f"{where} does not pass", *views.explanation(result.failure))
            if result.transcript is None and not self._stores_events:
                raise failure(f"{where} has no transcript; --snapshot-update writes it")
            conditions = conditions_of(file.path)
            if conditions.failures:
                return  # A failure that no row holds cannot be replayed from the cassette alone.
            plan = self._plan(file, conditions, result.expected_failure is not None)
            settings = settings_for(item.config, backend=self._backend)
            run = Replayer(item).run(plan, settings)
            if not self._stores_events:
                own = Replayer(item).run(plan, replace(settings, backend=None))
                if lines := _differences(own, run, settings.compare):
                    raise failure("the backend's run is not the reference's", *lines)
                return
        if not run == snapshot:
            raise failure(f"the run of {printable(file.name)} is not as its snapshot has it")

    def _plan(self, file: FoundCassette, conditions: Conditions, fails: bool) -> ReplayPlan:
        cassette = load_cassette(file.path)
        agents = self._build.with_callees(cassette.agent)
        manifest = Manifest(what="", outcome="finished")
        if conditions.max_steps != limits.DEFAULT_STEPS:
            manifest = replace(manifest, max_steps=conditions.max_steps)
        document, recording = self._build.documents[cassette.agent], files.read_text(file.path)
        run = run_of(
            manifest, document, recording, cassette.inputs, agents, self._tester.options.prices
        )
        memory = conditions.memory_for(agents[0])
        run = replace(run, memory=jsonio.compact(memory)) if agents[0].persistent else run
        case = Case(cassette.agent, manifest, [run])
        case = with_gates_approved(case, denies_the_last=bool(conditions.denied))
        optional = {"prices"} if memory else {"prices", "memory"}
        return ReplayPlan(case, self._tester.lines, fails, optional)


def _differences(own: Replayed, other: Replayed, mode: Mode) -> list[str]:
    """Return how a backend's run differs from the reference's, which stands in for a snapshot."""
    findings = compare_events(split(own.stream), split(other.stream), mode)
    findings += compare_artifacts(own.outputs, other.outputs, mode=mode)
    lines = list(terminal.findings(findings))
    if other.memory is not None and not jsonio.equal(own.memory, other.memory):
        lines.append("the persistent memory differs at the end")
    return lines
