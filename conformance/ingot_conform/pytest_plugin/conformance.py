"""`corpus()`: a pytest item for each conformance case."""

import warnings
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import msgspec
import pytest
from msgspec.structs import replace

from ingot_conform.backend import REFERENCE
from ingot_conform.backend.probes import OtherVersion
from ingot_conform.errors import CannotJudge
from ingot_conform.judge.blame import blame
from ingot_conform.judge.results import CaseResult
from ingot_conform.oracle.choices import DECLINABLE
from ingot_conform.pytest_plugin import run_state
from ingot_conform.pytest_plugin.settings import (
    Settings,
    backend_for,
    for_pytest,
    path_setting,
    settings_for,
)
from ingot_conform.report.baseline import Baseline, load_baseline, unknown_cases
from ingot_conform.report.model import Report, with_blame
from ingot_conform.report.rerun import rerun_command
from ingot_conform.report.views import terminal
from ingot_conform.suite import selection as suites
from ingot_conform.trial import try_case
from ingot_ref.errors import IngotError, listing
from ingot_ref.io import files, shell
from ingot_ref.io.text import printable


class FellShort(pytest.fail.Exception):  # type: ignore[name-defined, misc]
    """The backend failed a case. A baseline can excuse this, but never an error in the setup."""

    __module__ = "builtins"  # As pytest's own has, so that the summary line is not a long path.


def parametrize(
    metafunc: pytest.Metafunc,
    suite: files.PathLike | None,
    baseline: files.PathLike | None,
    cases: str | Sequence[str],
    unsupported: str | Sequence[str],
    **given: Any,
) -> None:
    try:
        settings = settings_for(metafunc.config, unsupported=_several(unsupported), **given)
        suite = path_setting(metafunc.definition, "suite", suite)
        baseline = path_setting(metafunc.definition, "baseline", baseline)
        tests = _Corpus(metafunc.config, settings, suite, baseline).tests(_several(cases))
    except IngotError as error:
        _cannot_judge(error)
    metafunc.parametrize("ingot_case", tests)


def summarise(writer: pytest.TerminalReporter, tests: Iterable[Any]) -> None:
    """Print the runner's closing summary for each `corpus()`."""
    by_corpus: dict[str, list[Report]] = {}
    for test in sorted(tests, key=lambda test: test.nodeid):
        report = msgspec.json.decode(test.ingot_verdict, type=Report)
        by_corpus.setdefault(test.nodeid.rpartition("[")[0], []).append(report)
    for name, reports in by_corpus.items():
        whole = replace(reports[0], cases=[case for own in reports for case in own.cases])
        writer.section(f"Ingot conformance: {printable(name)}")
        writer.write_line(for_pytest(*terminal.conclusion(with_blame(whole), "--ingot-live")))


def _several(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _cannot_judge(error: IngotError) -> NoReturn:
    raise pytest.fail.Exception(for_pytest(printable(str(error))), pytrace=False) from None


class _Corpus:
    def __init__(
        self, config: pytest.Config, settings: Settings, suite: Path | None, baseline: Path | None
    ) -> None:
        if settings.backend is None:  # Passing on the reference would say nothing of a runtime.
            raise CannotJudge(
                "`corpus()` needs a backend: give it a command, or set --ingot-backend or the ini "
                f"key ingot_backend. The reference is `{REFERENCE}`"
            )
        if unknown := set(settings.unsupported).difference(DECLINABLE):
            raise CannotJudge(f"`{min(unknown)}` is not a feature; they are {listing(DECLINABLE)}")
        self._config, self._settings = config, settings
        self._suite, self._baseline = suite, baseline
        self._known = load_baseline(baseline, settings.spec) if baseline else Baseline()
        self._is_of_another_version = False
        """Whether a test has already failed with that message."""

    def tests(self, globs: Sequence[str]) -> list[Any]:
        tests = []
        if self._settings.live:
            from ingot_conform.live.cases import live_cases

            entries = live_cases(self._suite, globs)
        else:
            entries = suites.select(suites.find_cases(self._suite), globs)
        entries = suites.of_version(entries, self._settings.spec)
        if self._settings.compare == "spec":
            entries = suites.of_the_specs(entries)
        for entry in entries:
            marks = []
            reason = self._known.failures.get(entry.name)
            if reason and entry.manifest.basis != "advice":
                strict = entry.name not in self._known.dialects  # Its dialect may not run.
                marks = [
                    pytest.mark.xfail(reason=printable(reason), raises=FellShort, strict=strict)
                ]
            tests.append(pytest.param(partial(self._try, entry), id=entry.name, marks=marks))
        for name in sorted(unknown_cases(self._known, suites.case_names(self._suite))):
            tests.append(pytest.param(partial(self._gone, name), id=name))
        return tests

    def _try(self, entry: suites.Entry, item: pytest.Item) -> None:
        try:
            with backend_for(self._config, self._settings, shared=True) as backend:
                result = try_case(backend, entry.load(), compare=self._settings.compare)
        except OtherVersion as error:
            if self._is_of_another_version:
                pytest.skip("the backend implements another version of the spec")
            self._is_of_another_version = True
            _cannot_judge(error)
        except IngotError as error:
            _cannot_judge(error)
        if result.falls_short(self._settings.strict):
            rerun, known = self._command("--case", entry.name), self._known.failures.get(entry.name)
            result = replace(result, rerun=printable(rerun), known=known)
        run_state.of_test(item).verdict = self._as_report(result)
        if why := self._known.why_stale(result, self._settings.strict):
            is_xpass = result.passed and entry.name in self._known.failures
            self._stale(entry.name, f"{why} [XPASS(strict)]" if is_xpass else why)
        if result.falls_short(self._settings.strict):
            if cause := self._known.new_cause(result):
                note = f"{entry.name} is known to fail, but now for a new cause: {cause}"
                warnings.warn(for_pytest(printable(note)), pytest.PytestWarning, stacklevel=1)
            lines = terminal.failure(blame([result], self._settings.spec)[0])
            raise FellShort(for_pytest(*lines), pytrace=False)
        if result.verdict == "advice":
            pytest.skip(printable(f"advice: {result.what} Here, {result.findings[0]}"))
        if not result.passed:
            pytest.skip(printable(result.findings[0]))

    def _as_report(self, result: CaseResult) -> str:
        report = Report(
            backend=printable(self._settings.backend or ""),
            cases=[result],
            report_version=2,
            spec=self._settings.spec,
            compare=self._settings.compare,
            strict=self._settings.strict,
        )
        return msgspec.json.encode(report).decode()

    def _gone(self, name: str, item: pytest.Item) -> None:
        self._stale(name, "no such case")

    def _stale(self, name: str, why: str) -> None:
        mend = self._command("--baseline", str(self._baseline), "--update-baseline")
        lines = f"The baseline is stale: {name}: {why}", f"To bring it up to date: {mend}"
        pytest.fail(for_pytest(*map(printable, lines)), pytrace=False)

    def _command(self, *more: str) -> str:
        settings = self._settings
        command = rerun_command(
            backend=settings.backend,
            suite=self._suite,
            worker=settings.worker,
            unsupported=settings.unsupported,
            live=settings.live,
            strict=settings.strict,
            spec=settings.spec,
            compare=settings.compare,
            timeout=settings.timeout,
        )
        is_here = Path(settings.folder) == self._config.invocation_params.dir
        command += f" {shell.join(more)}"
        return command if is_here else shell.in_folder(settings.folder, command)
