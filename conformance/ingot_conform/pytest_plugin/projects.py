"""`project()`: a pytest item for each of a project's cassettes."""

from functools import cached_property, partial
from pathlib import Path

import pytest
from msgspec.structs import replace

from ingot_conform.errors import CannotJudge
from ingot_conform.pytest_plugin import keys, run_state
from ingot_conform.pytest_plugin.replays import AsOutcome, Replayer, ReplayPlan
from ingot_conform.pytest_plugin.settings import failure, for_pytest, locate, near, settings_for
from ingot_conform.pytest_plugin.snapshots import Snapshot
from ingot_conform.suite.case import Case, Manifest
from ingot_conform.user_case import run_of, with_gates_approved
from ingot_ref import load_cassette
from ingot_ref.errors import IngotError
from ingot_ref.hosts.manifest import find_manifest
from ingot_ref.io import files
from ingot_ref.io.text import printable
from ingot_ref.project.source.compiler import NOT_CHECKED, Build, current_build
from ingot_ref.project.source.layout import Project, find_project
from ingot_ref.project.testing import views
from ingot_ref.project.testing.tester import FoundCassette, Tester, find_cassettes


def parametrize(
    metafunc: pytest.Metafunc,
    path: files.PathLike | None,
    cassettes: files.PathLike,
    backend: str | None,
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
    tests = _ProjectTests(project, backend)
    cases = [pytest.param(partial(tests.test, file), id=file.name) for file in found]
    metafunc.parametrize("ingot_cassette", cases)


class _ProjectTests:
    def __init__(self, project: Project, backend: str | None) -> None:
        self._project, self._backend = project, backend

    @cached_property
    def _build(self) -> Build:
        """In the first test, and not while collecting: a fixture may write the source."""
        return current_build(self._project)

    @cached_property
    def _tester(self) -> Tester:
        return Tester(self._project, self._build)

    def test(self, file: FoundCassette, item: pytest.Item, snapshot: Snapshot) -> None:
        """The verdict of `ingot-ref test`, and then the run against its snapshot."""
        __tracebackhide__ = True
        with AsOutcome(item.config):
            keys.learn(self._project.manifest)
            if not self._build.is_fresh:
                run_state.of_test(item).notes.add(NOT_CHECKED)
            if why := self._tester.test(file).failure:
                where = printable(near(item.config, Path(file.path)))
                raise failure(f"{where} does not pass", *views.explanation(why))
            settings = settings_for(item.config, backend=self._backend)
            run = Replayer(item).run(self._plan(file), settings)
        if not run == snapshot:
            raise failure(f"the run of {printable(file.name)} is not as its snapshot has it")

    def _plan(self, file: FoundCassette) -> ReplayPlan:
        cassette = load_cassette(file.path)
        agents = self._build.with_callees(cassette.agent)
        manifest = Manifest(what="", outcome="finished")
        document, recording = self._build.documents[cassette.agent], files.read_text(file.path)
        run = run_of(
            manifest, document, recording, cassette.inputs, agents, self._tester.options.prices
        )
        run = replace(run, memory=b"{}") if agents[0].persistent else run
        case = with_gates_approved(Case(cassette.agent, manifest, [run]))
        return ReplayPlan(case, self._tester.lines, file.must_fail, {"prices", "memory"})
