"""Getting a project's agents, from the compiler or else from the build folder."""

import os
import re
import subprocess
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ingot_ref.document.ir import AgentIr, parse_ir
from ingot_ref.errors import AgentNotAvailable, FormatError, IngotError, listing
from ingot_ref.hosts.manifest import load_keys
from ingot_ref.io import files, jsonio
from ingot_ref.project.build_folder import callees, files_in
from ingot_ref.project.source import stamp
from ingot_ref.project.source.layout import Project

NOT_CHECKED = "`ingot` is not on PATH, so the build was not checked against the source"
_SUFFIX = ".ir.json"
_TIMEOUT = 120


class CompileError(IngotError):
    """The compiler refused the project. `diagnostics` is what it said."""

    def __init__(self, project: Project, diagnostics: str, is_in_source: bool) -> None:
        super().__init__(f"{project.entry} does not compile")
        self.diagnostics, self.is_in_source = diagnostics, is_in_source


class Build(msgspec.Struct, frozen=True):
    """A project's agents by full name, with the path and the bytes of each one's IR file."""

    agents: dict[str, AgentIr]
    paths: dict[str, Path]
    documents: dict[str, bytes]
    is_fresh: bool
    """Whether it was compiled just now. If not, it may be older than the source."""
    source_digest: str | None = None
    """The digest of the source, if the build is known to be what that source compiles to."""

    def add(self, ir: AgentIr, path: Path, document: bytes) -> None:
        if ir.agent in self.agents and not same_agent(self.agents[ir.agent], ir):
            raise AgentNotAvailable(
                f"{self.paths[ir.agent]} and {path} differ, and each is the agent `{ir.agent}`"
            )
        self.agents[ir.agent], self.paths[ir.agent], self.documents[ir.agent] = ir, path, document

    def save(self, project: Project) -> None:
        """Write the build folder as `ingot build` would, skipping files that are up to date."""
        outdated = [
            agent
            for agent, path in self.paths.items()
            if not os.path.isfile(path) or files.read_text(path) != self.documents[agent]
        ]
        if outdated:
            _scan_for_secrets(project)
        for agent in outdated:
            files.write_atomically(self.paths[agent], self.documents[agent])
        if self.source_digest:
            stamp.write(project, self.source_digest, self.documents)

    def with_callees(self, agent: str) -> list[AgentIr]:
        """Return `agent`, followed by every agent that it can call."""
        names = [agent]
        for name in names:
            names += sorted(callees(self.agents[name]).intersection(self.agents).difference(names))
        return [self.agents[name] for name in names]

    def choose(self, name: str | None) -> str:
        """Return the full name of the agent called `name`, or of the last one declared if it is
        `None`.
        """
        if name is None and self.agents:
            return max(self.agents, key=lambda agent: _position(self.agents[agent]))
        for agent in self.agents:
            if name in (agent, short_name(agent)):
                return agent
        wanted = "no agent" if name is None else f"no agent `{name}`"
        raise AgentNotAvailable(f"the project has {wanted}; it has: {listing(self.agents)}")


def short_name(agent: str) -> str:
    return agent.rpartition(".")[2]


def names_built(project: Project) -> list[str]:
    """Return the agents' short names in the build folder, which may include their former names."""
    return list(files_in(project.build, _SUFFIX)) if os.path.isdir(project.build) else []


def current_build(project: Project, *, compiles: bool = True) -> Build:
    """Return what the source compiles to or, failing that, the build folder. Nothing is written."""
    if compiles and (build := compiled(project)):
        return build
    if not names_built(project):
        why = ", and `ingot` is not on PATH to build them" if compiles else "; run `ingot build`"
        raise FormatError(f"{project.build} holds no *{_SUFFIX}{why}")
    build, digest = read_build(project.build), stamp.source_digest(project)
    if agents := stamp.agents_built_from(project, digest, build.documents):
        checked = Build({}, {}, {}, is_fresh=False, source_digest=digest)
        for agent in agents:  # The folder may also hold the file of a renamed agent.
            checked.add(build.agents[agent], build.paths[agent], build.documents[agent])
        return checked
    return build


def checked_build(project: Project, *, as_it_is: bool, option: str = "--no-build") -> Build:
    """Return a build that matches the source, or with `as_it_is` whatever the build folder has."""
    build = current_build(project, compiles=not as_it_is)
    if build.source_digest is None and not as_it_is:
        raise FormatError(
            f"`ingot` is not on PATH, and {project.build} may not be what the source compiles to; "
            f"install the compiler, or pass {option} to use the IR as it is"
        )
    return build


def compiled(project: Project) -> Build | None:
    """Compile the source and return its agents, or return `None` if `ingot` is not on PATH.

    This runs `ingot ir`, because `ingot build` would first scan every cassette for secrets. That
    takes longer than testing them.
    """
    digest = stamp.source_digest(project)  # First, since the source may be saved meanwhile.
    try:
        documents = [_ingot(project, "ir")]
    except FileNotFoundError:
        return None
    except CompileError as error:
        several = re.search(r"^available: (.+)$", error.diagnostics, re.MULTILINE)
        if error.is_in_source or not several:
            raise
        documents = [_ingot(project, "ir", "--agent", name) for name in several[1].split(", ")]
    build = Build({}, {}, {}, is_fresh=True, source_digest=digest)
    parsed = [(parse_ir(document, project.entry), document) for document in documents]
    for ir, document in sorted(parsed, key=lambda pair: pair[0].agent):
        build.add(ir, project.build / (short_name(ir.agent) + _SUFFIX), document)
    return build


def _scan_for_secrets(project: Project) -> None:
    """Run `ingot build` for its scan for secrets, which Image 0.1 §8 requires before a build is
    written.
    """
    import tempfile  # Mostly the build folder is up to date.

    # Not into the build folder, which may be in use.
    with files.naming("ingot build"), tempfile.TemporaryDirectory(prefix="ingot-build-") as folder:
        try:
            _ingot(project, "build", "--out-dir", folder)
        except CompileError as error:
            lines = error.diagnostics.rpartition("error: ")[2].splitlines()
            raise FormatError("; ".join(map(str.strip, lines))) from None


def _ingot(project: Project, command: str, *flags: str) -> bytes:
    target = os.path.abspath(project.entry if project.is_lone_file else project.root)
    try:
        done = subprocess.run(
            ["ingot", command, target, *flags, "--color", "never"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT,
            env=load_keys(project.manifest).environment(),
        )
    except FileNotFoundError:
        raise
    except (OSError, subprocess.TimeoutExpired) as error:
        raise FormatError(f"ingot {command}: {error}") from None
    if done.returncode:
        raise CompileError(project, done.stderr.decode(errors="replace"), done.returncode == 1)
    return done.stdout


def same_agent(one: AgentIr, other: AgentIr) -> bool:
    """Return whether two documents are equal apart from their comments and source positions."""
    return _without_layout(one) == _without_layout(other)


def _without_layout(ir: AgentIr) -> bytes:
    nodes = [replace(node, source_span=None) for node in ir.nodes]
    return jsonio.document(replace(ir, doc=None, nodes=nodes))


def _position(ir: AgentIr) -> int:
    return next((node.source_span.start for node in ir.nodes if node.source_span), -1)


def read_build(folder: Path) -> Build:
    """Return every agent in `folder`."""
    build = Build({}, {}, {}, is_fresh=False)
    for name, file in files_in(folder, _SUFFIX).items():
        path, document = folder / (name + _SUFFIX), files.read_text(file)
        build.add(parse_ir(document, path), path, document)
    return build
