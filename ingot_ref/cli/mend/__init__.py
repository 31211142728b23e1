"""`ingot-ref mend`."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ingot_ref.cli import terminal
from ingot_ref.cli.inputs import read_inputs
from ingot_ref.cli.interrupts import Interrupts
from ingot_ref.cli.mend import views
from ingot_ref.cli.people import Person, whoever_is_there
from ingot_ref.cli.terminal import FAILED, FINISHED, INTERRUPTED, say
from ingot_ref.cli.test import built, refuse
from ingot_ref.errors import AgentNotAvailable, FormatError, IngotError, NoAnswer, listing
from ingot_ref.formats.memory import Memory
from ingot_ref.hosts.manifest import MANIFEST, find_manifest
from ingot_ref.hosts.scripted import ScriptedApprovals
from ingot_ref.interpreter.protocols import Consultant, Question
from ingot_ref.io import shell
from ingot_ref.io.text import escaped_path, printable
from ingot_ref.project.live_hosts import HostChoices
from ingot_ref.project.mending.live import LiveSettings
from ingot_ref.project.mending.mender import Mender
from ingot_ref.project.source.compiler import Build, names_built
from ingot_ref.project.source.layout import Project, find_project
from ingot_ref.project.source.lines import near
from ingot_ref.project.testing.tester import FAILING, Tester, find_cassettes


class MendFlags(msgspec.Struct, frozen=True, kw_only=True):
    paths: tuple[Path, ...]
    live: bool
    dry_run: bool
    project: Path | None
    agent: str | None
    inputs: tuple[str, ...]
    memory: Path | None
    failing: bool
    provider: str
    model: str | None
    effort: str | None
    max_output_tokens: int | None
    tools: tuple[str, ...]
    yes: bool
    answers: tuple[str, ...]
    max_steps: int
    allow_unenforced_scopes: bool


def main(flags: MendFlags) -> int:
    Interrupts()  # So that a request to terminate also ends the tool servers.
    builds: dict[Project, Build] = {}
    codes = [FINISHED]
    try:
        # Every project is found and built before anything is spent.
        cassettes = [(path, _project_of(path, flags)) for path in _cassettes(flags)]
        for _, project in cassettes:
            builds[project] = builds.get(project) or built(project)
        for path, project in cassettes:
            try:
                codes.append(_mend(path, project, builds[project], flags))
            except IngotError as error:
                codes.append(refuse(error))
    except KeyboardInterrupt:
        say("interrupted")
        return INTERRUPTED
    except IngotError as error:
        return refuse(error)
    return max(codes)


def _cassettes(flags: MendFlags) -> Iterator[Path]:
    if not flags.paths:
        yield from _in_folder(find_project(flags.project).cassettes())
    for path in flags.paths:
        if os.path.isfile(path / MANIFEST):
            yield from _in_folder(find_project(path).cassettes())
        elif os.path.isdir(path):
            yield from _in_folder(path)
        else:
            yield path.absolute()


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


def _mend(path: Path, project: Project, build: Build, flags: MendFlags) -> int:
    name, must_fail = near(path), flags.failing or path.parent.name == FAILING
    mender = Mender(path)
    cassette = mender.cassette
    agent = build.namesake(cassette.agent) or (flags.agent and build.choose(flags.agent))
    if not agent:
        raise AgentNotAvailable(
            f"{name} was recorded from `{cassette.agent}`, and the project has "
            f"{listing(build.agents)}; if it was renamed, pass --agent NAME"
        )
    inputs = read_inputs(flags.inputs, build.agents[agent], cassette.inputs)
    tester = _tester(project, build, agent, flags)
    try:
        with mender:
            with terminal.stdout_held_back():
                live = _live_settings(flags, tester) if flags.live else None
                outcome = mender.mend(tester, agent, inputs, must_fail, names_built(project), live)
            if outcome.is_unchanged:
                _print(f"ok     {name}")
                return FINISHED
            is_in_doubt = outcome.may_fail_sooner and not flags.failing
            if outcome.is_guessed or outcome.failure or is_in_doubt:
                views.say_why_not(name, outcome, tester)
                return FAILED
            if not flags.dry_run:
                mender.save(outcome.played)
    finally:
        for journal in mender.journals:
            say(
                f"note: the next mend uses the answers in {shell.quote(near(journal))}; to have "
                "them asked for again, delete it"
            )
    _print(*views.mended(name, outcome.played, flags.dry_run))
    return FINISHED


def _tester(project: Project, build: Build, agent: str, flags: MendFlags) -> Tester:
    if flags.memory and not os.path.exists(flags.memory):
        raise FormatError(f"{flags.memory}: No such file or directory")
    memory = Memory(flags.memory, build.agents[agent], False).fields if flags.memory else {}
    tester = Tester(project, build)
    tester.options = msgspec.structs.replace(
        tester.options, memory=memory, max_steps=flags.max_steps
    )
    return tester


def _live_settings(flags: MendFlags, tester: Tester) -> LiveSettings:
    people = whoever_is_there("auto")
    return LiveSettings(
        choices=HostChoices(
            provider=flags.provider,
            model=flags.model,
            effort=flags.effort,
            max_output_tokens=flags.max_output_tokens,
            tools=flags.tools,
            may_ask_early=True,
        ),
        approver=ScriptedApprovals(otherwise=True) if flags.yes else people,
        consultant=_Answers(flags.answers, people),
        allow_unenforced_scopes=flags.allow_unenforced_scopes,
        say=say,
        on_call=lambda miss: say(f"asking {views.step(miss, tester)}"),
    )


class _Answers:
    """Those of `--answer` in order, and then a person's."""

    def __init__(self, given: tuple[str, ...], people: Consultant) -> None:
        self._given, self._people = iter(given), people

    def answer(self, question: Question) -> str:
        if (answer := next(self._given, None)) is not None:
            return escaped_path(answer)
        if not isinstance(self._people, Person):
            raise NoAnswer("there is no terminal to ask at; pass --answer TEXT")
        return self._people.answer(question)


def _print(*lines: str) -> None:
    terminal.out("".join(f"{printable(line)}\n" for line in lines).encode())
