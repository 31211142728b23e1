"""Snapshots of event streams, replays and the corpus, in pytest. docs/pytest.md is the guide.

Every pytest run in the environment loads this module, so it imports the others only on use.
"""

import os
from collections.abc import Callable, Generator, Sequence
from typing import TYPE_CHECKING, Any, Literal

import pytest
from syrupy import snapshot as ingot_syrupy  # noqa: F401 - a user's `snapshot` may hide its own.

from ingot_conform.pytest_plugin import run_state

if TYPE_CHECKING:
    from ingot_conform.pytest_plugin.replays import Replayer
    from ingot_conform.pytest_plugin.snapshots import Snapshot

__all__ = ["LeftOverWarning", "corpus", "project"]

_OPTIONS = {
    "backend": ("CMD", "The runtime for `corpus()`, and for replays if not the reference"),
    "worker": (None, "Send many requests to one process of the backend"),
    "timeout": ("SECONDS", "How long one request to a backend may take (default: 30)"),
    "spec": ("VERSION", "The version of the Runtime spec that the backend implements"),
    "compare": (
        "MODE",
        "Compare `bytes` (default), typed JSON `fields`, or what the `spec` states",
    ),
    "strict": (None, "Fail instead of skipping a test that needs a feature the backend lacks"),
    "live": (None, "Also run the live cases of `corpus()`, against scripted servers"),
    "suite": ("DIR", "The cases for `corpus()` (default: those that are built in)"),
    "baseline": ("FILE", "Known failures of `corpus()`, which become strict xfails"),
}


class LeftOverWarning(UserWarning):
    """A replay finished without playing every row of its cassette."""


def corpus(
    backend: str | None = None,
    *,
    suite: str | os.PathLike[str] | None = None,
    cases: str | Sequence[str] = (),
    baseline: str | os.PathLike[str] | None = None,
    worker: bool | None = None,
    unsupported: str | Sequence[str] = (),
    timeout: float | None = None,
    compare: Literal["bytes", "fields", "spec"] | None = None,
    strict: bool | None = None,
    live: bool | None = None,
    spec: str | None = None,
) -> Callable[..., None]:
    """Return a test of each conformance case: `test_corpus = corpus("./my-runtime")`.

    The arguments are the flags of `ingot-conform`. One that is left out comes from its `--ingot-*`
    option or `ingot_*` ini key.
    """
    given = dict(locals())

    def test(ingot_case: Callable[..., None], request: pytest.FixtureRequest) -> None:
        ingot_case(request.node)

    test.ingot_corpus = given  # type: ignore[attr-defined]
    return test


def project(
    path: str | os.PathLike[str] | None = None,
    *,
    cassettes: str | os.PathLike[str] = "tests/cassettes",
    backend: str | None = None,
    events: bool = True,
    build: bool = True,
) -> Callable[..., None]:
    """Return a test of each cassette of an Ingot project: `test_project = project()`.

    `path` and `cassettes` are as for `ingot-ref test`. By default the project is the nearest above
    the test's file. With `events=False` only the transcripts are stored, and with `build=False` the
    IR in the build folder is tested as it is.
    """
    given = dict(locals())

    def test(
        ingot_cassette: Callable[..., None],
        ingot_snapshot: "Snapshot",
        request: pytest.FixtureRequest,
    ) -> None:
        __tracebackhide__ = True
        ingot_cassette(request.node, ingot_snapshot)

    test.ingot_project = given  # type: ignore[attr-defined]
    return test


@pytest.fixture
def ingot_snapshot(request: pytest.FixtureRequest, ingot_syrupy_session: None) -> "Snapshot":
    """`assert stream == ingot_snapshot` compares Ingot events, or artifacts, with stored ones.

    `--snapshot-update` stores them, under `__ingot_snapshots__/`.
    """
    from ingot_conform.pytest_plugin.snapshots import Snapshot

    return Snapshot(request.node)


@pytest.fixture
def ingot_replay(request: pytest.FixtureRequest) -> "Replayer":
    """`ingot_replay("Agent.ir.json", "cassette.json")` runs an Ingot agent on a recording.

    It runs on the reference, unless given `backend=` or `--ingot-backend`.
    """
    from ingot_conform.pytest_plugin.replays import Replayer

    return Replayer(request.node)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup(
        "ingot", "Ingot agents and runtimes (ingot_snapshot, ingot_replay, project and corpus)"
    )
    for name, (metavar, what) in _OPTIONS.items():
        form: dict[str, Any] = {"metavar": metavar} if metavar else {"action": "store_true"}
        group.addoption(f"--ingot-{name}", default=None, help=what, **form)
        kind: Any = "float" if name == "timeout" else "string" if metavar else "bool"
        parser.addini(f"ingot_{name}", what, type=kind, default=None)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if given := getattr(metafunc.function, "ingot_corpus", None):
        from ingot_conform.pytest_plugin import conformance

        conformance.parametrize(metafunc, **given)
    if given := getattr(metafunc.function, "ingot_project", None):
        from ingot_conform.pytest_plugin import projects

        projects.parametrize(metafunc, **given)


@pytest.fixture
def ingot_syrupy_session(request: pytest.FixtureRequest) -> None:
    """Note syrupy's session, through which snapshots are stored and unused ones are reported."""
    if request.config.pluginmanager.has_plugin("syrupy"):
        request.config.stash[run_state.SYRUPY] = request.getfixturevalue("ingot_syrupy").session


def pytest_collection_finish(session: pytest.Session) -> None:
    """Give every test syrupy's session, so that stored snapshots are checked for unused ones.

    Otherwise they would go unnoticed when no remaining test uses `ingot_snapshot`.
    """
    if not run_state.snapshot_folders(session.config):
        return
    for item in session.items:
        if isinstance(item, pytest.Function) and "ingot_syrupy_session" not in item.fixturenames:
            item.fixturenames.append("ingot_syrupy_session")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    collector.config.stash.setdefault(run_state.COLLECTED, {})[collector] = report
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    state = run_state.of_test(item)
    # As a note, because pytest cuts the explanation of an `assert` to eight lines.
    difference, state.difference = state.difference, ""
    if difference and call.excinfo and call.excinfo.errisinstance(AssertionError):
        call.excinfo.value.add_note(difference)
    report = yield
    if call.when == "call" or not report.passed:
        state.passed = state.passed is not False and report.passed
    if call.when == "call" and state.notes:  # A report is what xdist carries to the terminal.
        report.ingot_notes = sorted(state.notes)  # type: ignore[attr-defined]
    if call.when == "call" and state.verdict:
        report.ingot_verdict = state.verdict  # type: ignore[attr-defined]
    return report


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    reports = [report for reports in terminalreporter.stats.values() for report in reports]
    if judged := [report for report in reports if hasattr(report, "ingot_verdict")]:
        from ingot_conform.pytest_plugin import conformance

        conformance.summarise(terminalreporter, judged)
    for note in sorted({note for report in reports for note in getattr(report, "ingot_notes", ())}):
        terminalreporter.write_line(f"ingot: {note}", yellow=True)


@pytest.hookimpl(wrapper=True)
def pytest_sessionfinish(session: pytest.Session) -> Generator[None]:
    """Tell syrupy of unused snapshots.

    This is a wrapper so that it runs before syrupy's own hook.
    """
    if run_state.SYRUPY in session.config.stash and run_state.snapshot_folders(session.config):
        from ingot_conform.pytest_plugin import storage

        storage.report_orphans(session)
    return (yield)
