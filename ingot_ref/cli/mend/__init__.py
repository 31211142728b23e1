"""`ingot-ref mend`: finding the cassettes, and mending several at once."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from ingot_ref import limits
from ingot_ref.cli import terminal
from ingot_ref.cli.interrupts import Interrupts
from ingot_ref.cli.mend import views
from ingot_ref.cli.mend.flags import MendFlags
from ingot_ref.cli.mend.one_file import Outcome, mend_file
from ingot_ref.cli.people import GivenAnswers, choose_operator
from ingot_ref.cli.terminal import FAILED, FINISHED, INTERRUPTED, say
from ingot_ref.cli.test import refuse
from ingot_ref.errors import AgentNotAvailable, FormatError, IngotError, listing
from ingot_ref.formats.cassette import load_cassette
from ingot_ref.hosts.manifest import MANIFEST, find_manifest
from ingot_ref.hosts.scripted import ScriptedApprovals
from ingot_ref.io import shell
from ingot_ref.io.text import printable
from ingot_ref.project.live_hosts import HostChoices
from ingot_ref.project.mending.live import LiveSettings, Models, NeedsTheMainThread, Spending
from ingot_ref.project.mending.mender import journals_beside
from ingot_ref.project.mending.writes import Consent
from ingot_ref.project.source.compiler import checked_build
from ingot_ref.project.source.layout import Project, find_project
from ingot_ref.project.source.lines import near
from ingot_ref.project.testing.finding import find_cassettes
from ingot_ref.project.testing.tester import Tester

__all__ = ["MendFlags", "main"]


def main(flags: MendFlags) -> int:
    Interrupts()  # So that a request to terminate also ends the tool servers.
    by_project: dict[Project, list[Path]] = {}
    try:
        for path in dict.fromkeys(_cassettes(flags)):
            by_project.setdefault(_project_of(path, flags), []).append(path)
        # Every project is found and built before anything is spent.
        batches = [_Batch(project, paths, flags) for project, paths in by_project.items()]
        return max(batch.run() for batch in batches)
    except KeyboardInterrupt:
        say("interrupted")
        return INTERRUPTED
    except IngotError as error:
        return refuse(error)


class _Batch:
    """The cassettes of one project."""

    def __init__(self, project: Project, paths: list[Path], flags: MendFlags) -> None:
        self._paths, self._flags = paths, flags
        self._tester = Tester(project, checked_build(project, as_it_is=flags.no_build))
        self._choices = HostChoices(
            provider=flags.provider,
            model=flags.model,
            effort=flags.effort,
            max_output_tokens=flags.max_output_tokens,
            tools=flags.tools,
            may_ask_early=True,
        )
        self._models = Models(project.manifest, self._choices, lambda text: say(f"warning: {text}"))
        self._spending = {path: Spending() for path in paths}
        self._outcomes: dict[Path, Outcome | IngotError] = {}
        if flags.agent:
            self._check_one_agent_is_gone()

    def run(self) -> int:
        try:
            with terminal.stdout_held_back():
                if self._flags.live and len(self._paths) > 1:
                    self._mend_at_once()
                for path in self._paths:
                    if path not in self._outcomes:
                        self._mend(path)
        finally:
            code = max(map(self._report, self._paths))
            self._report_refusals()
            if self._flags.live:
                _print([f"spent: {views.spent(self._spending.values(), self._tester)}"])
        return code

    def _mend_at_once(self) -> None:
        """Mend the cassettes on several threads. One that needs a tool or a person is left for
        later.
        """
        ceiling = self._models.config.max_concurrency
        threads = max(1, limits.DEFAULT_CONCURRENCY if ceiling is None else ceiling)
        pool = ThreadPoolExecutor(threads)
        try:
            list(pool.map(self._mend, self._paths))
        except BaseException:
            self._models.abandon()
            raise
        finally:
            pool.shutdown(cancel_futures=True)

    def _mend(self, path: Path) -> None:
        live = self._live_settings(path) if self._flags.live else None
        try:
            self._outcomes[path] = mend_file(path, self._tester, self._flags, live)
        except NeedsTheMainThread:
            pass  # Its journal keeps the answers so far.
        except IngotError as error:
            self._outcomes[path] = error

    def _report(self, path: Path) -> int:
        """Print what became of one cassette, unless it was refused. Return its exit code."""
        outcome, code = self._outcomes.get(path), FINISHED
        if isinstance(outcome, IngotError):
            code = refuse(outcome)
        elif outcome and outcome.is_refused:
            code = FAILED
        elif outcome:
            _print(outcome.lines)
            if self._spending[path].calls and len(self._paths) > 1:
                _print(
                    [f"{views.INDENT}spent: {views.spent([self._spending[path]], self._tester)}"]
                )
        for journal in journals_beside(path):
            say(
                f"note: the next mend uses the answers in {shell.quote(near(journal))}; to have "
                "them asked for again, delete it"
            )
        return code

    def _report_refusals(self) -> None:
        """Say why cassettes were left unchanged, once for each reason and place."""
        groups: dict[tuple[str, ...], tuple[list[str], list[str]]] = {}
        for path in self._paths:
            outcome = self._outcomes.get(path)
            if isinstance(outcome, Outcome) and outcome.is_refused:
                names, _ = groups.setdefault(tuple(outcome.lines[:2]), ([], outcome.lines))
                names.append(near(path))
        for names, why in groups.values():
            for line in views.refusal(names, why):
                say(line)

    def _live_settings(self, path: Path) -> LiveSettings:
        flags, people = self._flags, choose_operator("auto")
        approver = ScriptedApprovals(otherwise=True) if flags.yes else people
        return LiveSettings(
            manifest=self._tester.manifest,
            models=self._models,
            choices=self._choices,
            consent=Consent(approver, flags.earlier_writes),
            consultant=lambda: GivenAnswers(flags.answers, people),
            has_answers=bool(flags.answers),
            refreshes=flags.refresh,
            allow_unenforced_scopes=flags.allow_unenforced_scopes,
            spending=self._spending[path],
            say=say,
            on_call=lambda call: say(f"{path.stem}: asking {views.step(call, self._tester)}"),
        )

    def _check_one_agent_is_gone(self) -> None:
        recorded = set()
        for path in self._paths:
            with suppress(FormatError):  # Mending it will say what is wrong.
                recorded.add(load_cassette(path).agent)
        if len(gone := recorded - self._tester.agents.keys()) > 1:
            raise AgentNotAvailable(
                f"--agent names one agent, and these cassettes are of {listing(gone)}, which are "
                "all gone; give it the cassettes of one of them"
            )


def _cassettes(flags: MendFlags) -> Iterator[Path]:
    if not flags.paths:
        yield from _in_folder(find_project(flags.project).cassettes())
    for path in flags.paths:
        if os.path.isfile(path / MANIFEST):
            yield from _in_folder(find_project(path).cassettes())
        elif os.path.isdir(path):
            yield from _in_folder(path)
        else:
            yield _by_path_or_name(path, flags)


def _by_path_or_name(path: Path, flags: MendFlags) -> Path:
    """Return the cassette at `path`, or else the one that `test` shows by that name."""
    if not os.path.lexists(path):
        with suppress(FormatError):
            for file in find_cassettes(find_project(flags.project).cassettes()):
                if file.name == path.as_posix():
                    return Path(file.path).absolute()
        raise FormatError(f"{path}: no such file, and no cassette of the project has this name")
    return path.absolute()


def _in_folder(folder: Path) -> list[Path]:
    if found := find_cassettes(folder):
        return [Path(file.path).absolute() for file in found]
    raise FormatError(f"{near(folder)} has no cassette")


def _project_of(cassette: Path, flags: MendFlags) -> Project:
    if flags.project:
        return find_project(flags.project.absolute())
    if manifest := find_manifest(cassette):
        return find_project(manifest.parent)
    raise FormatError(f"there is no {MANIFEST} above {near(cassette)}; pass --project PATH")


def _print(lines: list[str]) -> None:
    terminal.out("".join(f"{printable(line)}\n" for line in lines).encode())
