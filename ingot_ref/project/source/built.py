"""Checking whether an IR file is still what its project's source compiles to."""

import os
from collections.abc import Mapping
from pathlib import Path

import msgspec

from ingot_ref.document.ir import AgentIr
from ingot_ref.io import files
from ingot_ref.project.source.compiler import CompileError, compiled, same_agent
from ingot_ref.project.source.layout import project_of
from ingot_ref.project.source.lines import SourceLines


class Provenance(msgspec.Struct, frozen=True):
    """Where an IR file and its callees came from."""

    is_in_build_folder: bool
    """If not, it may be a copy that is meant to differ from the source."""
    is_checked: bool
    outdated: dict[str, bool]
    """Each agent that the source does not compile to, and whether it still declares the name."""
    lines: SourceLines


def provenance(artifact: files.PathLike, agents: Mapping[str, AgentIr]) -> Provenance:
    """Compare `agents`, which `load_agents(artifact)` returned, with the source of their project.

    Raise `CompileError` if `artifact` is in the build folder of a source that does not compile.
    """
    folder = Path(os.path.abspath(artifact)).parent
    project = project_of(artifact, next(iter(agents.values())))
    if project is None or not os.path.isfile(project.entry):
        return Provenance(False, False, {}, SourceLines(agents, folder))
    is_built = os.path.realpath(project.build) == os.path.realpath(folder)
    try:
        build = compiled(project)
    except CompileError:
        if is_built:
            raise
        return Provenance(False, False, {}, SourceLines(agents, None))
    if build is None:
        return Provenance(is_built, False, {}, SourceLines(agents, project.entry.parent))
    now = build.agents
    outdated = {
        name: name in now
        for name, ir in agents.items()
        if name not in now or not same_agent(ir, now[name])
    }
    # The new spans, since an edited comment moves every line. An outdated agent has no lines.
    lines = SourceLines(agents, None) if outdated else SourceLines(now, project.entry.parent)
    return Provenance(is_built, True, outdated, lines)
