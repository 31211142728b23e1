"""The tools that a run may call, known before it spends anything."""

from collections.abc import Iterator
from contextlib import suppress

from ingot_ref.document import nodes
from ingot_ref.document.ir import AgentIr, Ref, parts_of
from ingot_ref.errors import RunError
from ingot_ref.interpreter.frame import Frame
from ingot_ref.interpreter.policy import reachable_agents
from ingot_ref.interpreter.values import evaluate_condition


def needed_tools(frame: Frame, entry: str | None) -> set[str]:
    """Return the tools that the run can call from `entry` until it ends or stops.

    A branch that the inputs rule out does not count.
    """
    needed, called = set(), set()
    for node in _reachable(frame, entry):
        if isinstance(node, nodes.ToolCall):
            needed.add(frame.program.tools[node.tool].name)
        elif isinstance(node, nodes.AgentCall) and node.agent in frame.world.agents:
            called.add(node.agent)
    for agent in called:
        needed.update(*map(_called_tools, reachable_agents(frame.world, agent)))
    return needed


def _called_tools(ir: AgentIr) -> set[str]:
    refs = {node.tool for node in ir.nodes if node.kind == "tool.call"}
    return {tool.name for tool in ir.tools if tool.ref in refs}


def _reachable(frame: Frame, entry: str | None) -> Iterator[nodes.Node]:
    for node in frame.program.region(entry):
        if node is frame.stop_at:
            return
        yield node
        if isinstance(node, nodes.Branch):
            for arm in _possible_arms(frame, node):
                yield from _reachable(frame, arm)
        else:
            for first in nodes.regions(node).values():
                yield from _reachable(frame, first)


def _possible_arms(frame: Frame, node: nodes.Branch) -> list[str | None]:
    refs = (part for _, part in parts_of(node.condition) if isinstance(part, Ref))
    if all(ref.scope == "input" for ref in refs):
        with suppress(RunError):  # The run reports it, at the node.
            return [node.then if evaluate_condition(frame, node.condition) else node.otherwise]
    return [node.then, node.otherwise]
