"""`ingot-ref test`. It does not import click, so that a plain `test` starts quickly."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from ingot_ref.cli import terminal
from ingot_ref.cli.interrupts import recover_noted
from ingot_ref.cli.terminal import FAILED, FINISHED, INTERRUPTED, REFUSED, say
from ingot_ref.errors import FormatError, IngotError, listing
from ingot_ref.formats.cassette import INTERRUPTED as WAS_INTERRUPTED
from ingot_ref.formats.cassette import Cassette, load_cassette
from ingot_ref.hosts.manifest import MANIFEST, find_manifest
from ingot_ref.io import files, jsonio
from ingot_ref.io.text import counted
from ingot_ref.project.source.compiler import (
    NOT_CHECKED,
    CompileError,
    checked_build,
    current_build,
)
from ingot_ref.project.source.layout import CASSETTES, Project, find_project
from ingot_ref.project.source.lines import near
from ingot_ref.project.testing import pool, views
from ingot_ref.project.testing.coverage import Hits, coverage_of
from ingot_ref.project.testing.finding import FoundCassette, find_cassettes, named_cassette
from ingot_ref.project.testing.results import CassetteResult, ProjectReport, TestFailure
from ingot_ref.project.testing.stale import with_advice
from ingot_ref.project.testing.tester import Tester, failure_of

if TYPE_CHECKING:
    from ingot_ref.cli.setup import Setup


class TestFlags(msgspec.Struct, frozen=True):
    path: str | None = None
    part_of_name: str = ""
    cassettes: Path = CASSETTES
    as_json: bool = False
    junit: Path | None = None
    coverage: bool = False
    faults: bool = False
    lcov: Path | None = None
    fail_under: float | None = None
    update: bool = False
    no_build: bool = False

    @property
    def counts_hits(self) -> bool:
        return self.coverage or self.lcov is not None or self.fail_under is not None


def main(flags: TestFlags) -> int:
    try:
        report, failures = _test(flags)
        for line in failures:
            say(line)
        _deliver(report, flags)
    except KeyboardInterrupt:
        say("interrupted")
        return INTERRUPTED
    except IngotError as error:
        return refuse(error)
    if any(result.failure and result.failure.cause == "unreadable" for result in report.results):
        return REFUSED
    return FAILED if report.failed or report.lacks_coverage else FINISHED


def refuse(error: IngotError) -> int:
    """Print an error that prevents a run, and return the exit code that `ingot` uses for it."""
    if isinstance(error, CompileError):
        terminal.err(terminal.printable_lines(error.diagnostics).encode())
    say(f"error: {error}")
    return FAILED if isinstance(error, CompileError) and error.is_in_source else REFUSED


def agent_to_run(
    path: Path | None, name: str | None, cassette: Path | None
) -> tuple[Path, Path | None]:
    """Build the project for `ingot-ref run`, and return the agent's IR file and the manifest."""
    try:
        project = find_project(path)
        build = current_build(project)
    except IngotError as error:
        raise SystemExit(refuse(error)) from None
    if build.source_digest is None:
        say(f"warning: {NOT_CHECKED}")
    agent = build.choose(load_cassette(cassette).agent if cassette and not name else name)
    if build.is_fresh:
        build.save(project)
    return build.paths[agent], project.manifest


def explain_run(setup: "Setup", error: IngotError) -> None:
    """Print why `ingot-ref run` failed, with the source lines and any advice."""
    flags = setup.flags
    failure = failure_of(setup.ir.agent, error, setup.cassette, setup.lines, setup.keys)
    is_as_recorded = not (flags.inputs or flags.memory or flags.resume)
    if _ends_where_the_recording_failed(failure, setup.cassette):
        failure = replace(failure, stale=None)  # Nothing has changed, so there is nothing to mend.
    elif flags.cassette and setup.manifest and is_as_recorded:
        failure = with_advice(failure, near(flags.cassette))
    say(f"error: {failure.message}")
    for line in list(views.explanation(failure))[1:]:
        say(f"  {line}")


def _ends_where_the_recording_failed(failure: TestFailure, cassette: Cassette | None) -> bool:
    has_run_out = failure.stale is not None and failure.stale.recorded_node is None
    has_failed = cassette is not None and cassette.unfinished not in (None, WAS_INTERRUPTED)
    return has_run_out and has_failed


def _test(flags: TestFlags) -> tuple[ProjectReport, Iterable[str]]:
    """Run the tests. Return their report, and the lines that explain the failures."""
    project, wanted = _project_and_filter(flags)
    build = checked_build(project, as_it_is=flags.no_build)
    try:
        if build.is_fresh:
            build.save(project)
    except FormatError as error:  # `ingot test` writes nothing, so it works on a read-only disk.
        say(f"warning: the build folder was not updated: {error}")
    recover_noted(project.build)
    folder = project.cassettes(flags.cassettes)
    cassettes = _chosen(folder, wanted, not flags.part_of_name)
    tester = Tester(project, build, tries_faults=flags.faults, updates=flags.update)
    results: list[CassetteResult] = []
    hits: Hits = Counter()
    for batch, batch_hits in pool.test_all(tester, cassettes, flags.counts_hits):
        _print([views.passed_line(result) for result in batch if not result.failure], flags)
        results += batch
        hits += batch_hits
    failed = len([result for result in results if result.failure])
    report = ProjectReport(
        project_report="0.1",
        source=near(project.entry),
        compiled=build.is_fresh,
        passed=len(results) - failed,
        failed=failed,
        results=results,
        coverage=coverage_of(build.agents, hits, tester.lines) if flags.counts_hits else None,
        fail_under=flags.fail_under,
    )

    def advise_on_all(failure: TestFailure) -> TestFailure:
        # A command for the folder must not reach cassettes that were left out, or mark them all
        # as meant to fail.
        if wanted or (failure.cause == "left-over" and failure.places):
            return failure
        return tester.with_advice(failure, folder)

    return report, views.failure_lines(results, advise_on_all)


def _project_and_filter(flags: TestFlags) -> tuple[Project, str]:
    """Return the project and the filter. A single argument that is not a project is the filter."""
    path = flags.path
    if path is None or flags.part_of_name or path.endswith(".ing"):
        return find_project(path), flags.part_of_name
    manifest = find_manifest(Path(path) if os.path.exists(path) else None)
    if os.path.isfile(os.path.join(path, MANIFEST)) or manifest is None:
        return find_project(path), ""
    return find_project(manifest.parent), path


def _chosen(folder: Path, wanted: str, is_alone: bool) -> list[FoundCassette]:
    """Return the cassettes at the path `wanted`, or else those with that text in their names.

    If `wanted` is the command's only argument, a cassette with exactly that name is the only one.
    """
    if wanted.lower().endswith(".json") and os.path.isfile(wanted):
        return [named_cassette(Path(wanted), folder)]
    name, every = wanted.removesuffix(".json"), find_cassettes(folder)
    found = [file for file in every if name in file.name]
    if is_alone and any(file.name == name for file in found):
        found = [file for file in found if file.name == name]
    if not found and os.path.isdir(wanted):
        folder, wanted = Path(wanted), ""
        found = find_cassettes(folder)
    if not found:
        named = f" with `{wanted}` in its name" if wanted else ""
        raise FormatError(f"nothing was tested: {near(folder)} has no cassette{named}")
    return found


def _deliver(report: ProjectReport, flags: TestFlags) -> None:
    """Print the notes and the totals, and write the reports that the flags ask for."""
    transcripts = Counter(result.transcript for result in report.results if not result.failure)
    if written := transcripts["written"]:
        say(f"wrote {counted(written, 'transcript')}; `git diff` shows what changed")
    if lacking := transcripts[None]:
        cassettes = counted(lacking, "cassette")
        say(
            f"note: no transcript yet for {cassettes}, so outputs went unchecked; add --update to "
            "write the transcripts"
        )
    unpriced = Counter(pair for result in report.results for pair in result.unpriced.items())
    for (model, why), runs in unpriced.items():
        say(f"warning: in {counted(runs, 'run')}, the cost of `{model}` was not charged: {why}")
    if flags.faults:
        _print(list(views.fault_lines(report.results)), flags)
    if report.coverage:
        _print(list(views.coverage_lines(report.coverage)), flags)
    if report.failed:
        say(f"{report.passed} passed, {report.failed} failed")
    else:
        _print([f"{report.passed} passed"], flags)
    if shortfall := views.shortfall(report):
        say(f"FAIL {shortfall}")
    if flags.as_json:
        terminal.out(jsonio.document(report))
    if flags.junit:
        files.write_atomically(flags.junit, views.junit(report))
    if flags.lcov and report.coverage:
        if lineless := {p.place.agent for p in report.coverage.points if p.place.file is None}:
            say(f"warning: {flags.lcov} lacks the nodes of {listing(lineless)} that have no line")
        files.write_atomically(flags.lcov, views.lcov(report.coverage))


def _print(lines: list[str], flags: TestFlags) -> None:
    if not flags.as_json:
        terminal.out("".join(f"{line}\n" for line in lines).encode())
