"""Finds the IR that a file belongs to, so that a repository of many projects needs no `--ir`."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import msgspec

from ingot_conform.validate.kinds import STREAMS, is_project_cassette
from ingot_conform.validate.results import Fault, Kind, Validation, quoted
from ingot_conform.validate.single import check_file
from ingot_conform.validate.stored import Agents
from ingot_ref.document import check
from ingot_ref.errors import FormatError, IngotError, listing
from ingot_ref.hosts.manifest import MANIFEST
from ingot_ref.io import files, jsonio
from ingot_ref.project.paths import BUILD_FOLDER
from ingot_ref.project.source.compiler import Build, current_build, read_build
from ingot_ref.project.source.layout import find_project
from ingot_ref.project.source.lines import near

_OF_AN_AGENT: tuple[Kind, ...] = (*STREAMS, "cassette", "snapshot", "memory")
_PYTEST_SNAPSHOTS = "__ingot_snapshots__"
_NEARBY = 3
"""How many folders, from the file's own upwards, are searched for IR outside a project."""

_LINES_BEFORE_A_RUN = 1000


class _Found(msgspec.Struct, frozen=True):
    """The compiled agents that were found in a folder, or the reason why there are none."""

    build: Build | None
    source: Path | None = None
    """The entry file, if the folder is a project."""
    why_not: str = ""


class IrFinder:
    """Validates each file against the `given` IR, or else against the nearest IR on disk."""

    def __init__(self, given: Agents | None, max_errors: int) -> None:
        self._given, self.max_errors = given, max_errors
        self._folders: dict[tuple[Path, bool], list[_Found]] = {}
        self._agents: dict[Path, Agents | None] = {}

    def check(self, path: str, name: str, kind: Kind | None) -> Validation:
        """Validate one file.

        If `name` is not `path`, it is a copy of a pipe and has no IR nearby.
        """
        agent = None
        folder = Path(os.path.abspath(path)).parent
        # Only the test that made a pytest snapshot knows which IR it belongs to.
        has_own_ir = kind in _OF_AN_AGENT and _PYTEST_SNAPSHOTS not in folder.parts
        if self._given is None and path == name and has_own_ir:
            candidates = list(self._builds_above(folder))
            agent = _agent_of(path, kind) if candidates else None
        if agent is None:
            return check_file(path, name, kind, self._given, self.max_errors)
        for found in candidates:
            if found.build and agent in found.build.agents:
                return self._against(path, kind, found.build, agent, found.source)
        result, project = check_file(path, name, kind, None, self.max_errors), candidates[-1]
        if (
            project.source
            and project.build
            and project.build.is_fresh
            and is_project_cassette(path)
        ):
            message = (
                f"the project has no agent {quoted(agent)}, only {listing(project.build.agents)}"
            )
            errors = [Fault(1, "agent", message), *result.errors]
            return msgspec.structs.replace(result, valid=False, errors=errors)
        return _unchecked(result, project.why_not or f"none was found for {quoted(agent)}")

    def _against(
        self, path: str, kind: Kind | None, build: Build, agent: str, source: Path | None
    ) -> Validation:
        """Validate a file against the IR of `agent` in `build`."""
        document = build.paths[agent]
        if document not in self._agents:
            reachable = build.with_callees(agent)
            is_valid = not any(any(check.problems(ir)) for ir in reachable)
            by_name = {ir.agent: ir for ir in reachable}
            self._agents[document] = Agents(reachable[0], by_name) if is_valid else None
        agents = self._agents[document]
        result = check_file(path, path, kind, agents, self.max_errors)
        if agents is None:  # Do not report the IR's errors again for each of its files.
            return _unchecked(result, f"{near(document)} has faults")
        origin = source if source and build.is_fresh else document
        if (
            not result.valid
            and kind in ("record", "snapshot")
            and _is_from_an_older_build(path, document, origin)
        ):
            alone = check_file(path, path, kind, None, self.max_errors)
            return _unchecked(alone, f"the run is older than {near(origin)}")
        return msgspec.structs.replace(result, ir=near(origin))

    def _builds_above(self, start: Path) -> Iterator[_Found]:
        """Yield the builds in `start` and its parents, up to a project or a repository's root."""
        for depth, folder in enumerate((start, *start.parents)):
            key = folder, depth < _NEARBY
            if key not in self._folders:
                self._folders[key] = list(_in_folder(*key))
            yield from self._folders[key]
            if os.path.isfile(folder / MANIFEST) or os.path.exists(folder / ".git"):
                return


def _in_folder(folder: Path, is_nearby: bool) -> Iterator[_Found]:
    """Yield the compiled agents that `folder` holds, loose or as a project."""
    is_project = os.path.isfile(folder / MANIFEST)
    is_build_folder = folder.parts[-2:] == BUILD_FOLDER.parts
    if is_nearby and not (is_build_folder and os.path.isfile(folder.parent.parent / MANIFEST)):
        for place in [folder] if is_project else [folder, folder / BUILD_FOLDER]:
            if any(place.glob("*.ir.json")):
                try:
                    yield _Found(read_build(place))
                except IngotError as error:
                    yield _Found(None, why_not=str(error))
    if is_project:
        try:
            project = find_project(folder)
            yield _Found(current_build(project), project.entry)
        except IngotError as error:
            yield _Found(None, why_not=str(error))


def _agent_of(path: str, kind: Kind | None) -> str | None:
    """Return the agent that a file names, or `None`. Validating the file reports any error."""
    with suppress(FormatError, OSError):
        if kind not in STREAMS:
            return files.read_json(path, _Named).agent
        with open(path, "rb") as file:
            for _, line in islice(files.numbered_lines(file), _LINES_BEFORE_A_RUN):
                if line.startswith(b"{") and b'"agent"' in line:
                    return jsonio.decode(line, _Named).agent
    return None


class _Named(msgspec.Struct):
    agent: str


def _is_from_an_older_build(record: str, document: Path, origin: Path) -> bool:
    """Return whether a record or a snapshot in the build folder is older than the agent."""
    with suppress(OSError):
        is_kept_there = os.path.samefile(Path(record).absolute().parent.parent, document.parent)
        return is_kept_there and os.path.getmtime(record) <= os.path.getmtime(origin)
    return False


def _unchecked(result: Validation, why: str) -> Validation:
    return msgspec.structs.replace(
        result, notes=[*result.notes, f"not checked against an IR: {why}"]
    )
