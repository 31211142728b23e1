"""Reading a folder of agents, or of cassettes."""

import os

from ingot_ref.document.ir import AgentIr, load_ir
from ingot_ref.errors import AgentNotAvailable, IngotError, listing
from ingot_ref.formats.cassette import Cassette, load_cassette
from ingot_ref.io import files, jsonio


def load_agents(ir_path: files.PathLike) -> dict[str, AgentIr]:
    """Return the agent at `ir_path` and every agent that it can call, from the `*.ir.json` beside
    it.

    An unreadable or duplicate file is an error only if it may be a callee. A missing callee is not
    an error here; the run fails if it reaches that call.
    """
    root = load_ir(ir_path)
    agents = {root.agent: root}
    wanted = sorted(callees(root) - agents.keys())
    if not wanted:
        return agents

    found: dict[str, dict[str, AgentIr]] = {}
    unreadable: dict[str, IngotError] = {}
    for name, path in files_in(os.path.dirname(ir_path) or ".", ".ir.json").items():
        try:
            ir = load_ir(path)
            found.setdefault(ir.agent, {})[path] = ir
        except IngotError as error:
            unreadable[name] = error

    for name in wanted:
        if copies := found.get(name):
            if len(set(map(jsonio.document, copies.values()))) > 1:
                raise AgentNotAvailable(f"{listing(copies)} differ, and each is the agent `{name}`")
            agents[name] = next(iter(copies.values()))
            wanted += sorted(callees(agents[name]).difference(agents, wanted))
        elif fault := unreadable.get(name.rpartition(".")[2]):  # The compiler's name for its file.
            raise AgentNotAvailable(f"the agent `{name}` cannot be loaded: {fault}")
    return agents


def load_directory(folder: files.PathLike) -> dict[str, Cassette]:
    """Return every `*.json` cassette in `folder`, keyed and sorted by name."""
    return {name: load_cassette(path) for name, path in files_in(folder, ".json").items()}


def callees(ir: AgentIr) -> set[str]:
    return {node.agent for node in ir.nodes if node.kind == "agent.call" and node.agent}


def files_in(folder: files.PathLike, suffix: str) -> dict[str, str]:
    """Return the paths of the files that end in `suffix`, keyed and sorted by the rest of their
    names.
    """
    with files.naming(folder), os.scandir(folder) as entries:
        paths = {e.name: e.path for e in entries if e.name.endswith(suffix) and e.is_file()}
    # Skip hidden files, such as the `._x.json` that macOS leaves on other disks.
    return {n.removesuffix(suffix): paths[n] for n in sorted(paths) if not n.startswith(".")}
