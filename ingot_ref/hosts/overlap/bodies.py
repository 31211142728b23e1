"""Decides from the document alone which fan-outs may overlap (Runtime 0.6 §2.2, §4)."""

import math
from collections.abc import Iterator

import msgspec

from ingot_ref import limits
from ingot_ref.document import nodes
from ingot_ref.document.ir import WRITES
from ingot_ref.document.program import Program
from ingot_ref.errors import RunError
from ingot_ref.interpreter import policy
from ingot_ref.interpreter.frame import Frame, World


class Body(msgspec.Struct, frozen=True):
    """Facts about the body of a fan-out that may overlap."""

    node: nodes.Parallel
    most_steps: int
    """The most steps that one element can take."""
    binds: set[str]
    writes: bool
    """Whether the body can call a tool that writes, directly or through a sub-agent."""


class Bodies:
    """Examines each fan-out of one run, and caches the result."""

    def __init__(self) -> None:
        self._bodies: dict[tuple[str, str], Body | None] = {}
        self._agents: dict[str, float] = {}

    def to_overlap(self, frame: Frame, node: nodes.Parallel) -> Body | None:
        """Return the facts about a fan-out's body, or `None` if it must run sequentially."""
        key = frame.program.ir.agent, node.id
        if key not in self._bodies:
            self._bodies[key] = self._examine(frame.world, frame.program, node)
        return self._bodies[key]

    def _examine(self, world: World, program: Program, node: nodes.Parallel) -> Body | None:
        inside = list(_nodes_in(program, node.body))
        kinds: set[str] = {inner.kind for inner in inside}
        if not all(nodes.KINDS[kind].fits_a_fan_out for kind in kinds):  # [flow.map-keeps-effects]
            return None
        callees = {inner.agent for inner in inside if isinstance(inner, nodes.AgentCall)}
        effects = {effect for inner in inside for effect in _effects_of(program, inner)}
        for name in callees & world.agents.keys():
            for ir in policy.reachable_agents(world, name):
                kinds.update(inner.kind for inner in ir.nodes)
                effects.update(effect for tool in ir.tools for effect in tool.effects)
        # [flow.map-one-person] [consult.in-fan-out]
        if any(nodes.KINDS[kind].asks_a_person for kind in kinds):
            return None
        # Tool calls run one at a time (§2.3), so overlapping would gain nothing.
        if "llm.call" not in kinds:
            return None
        most_steps = self._in_region(world, program, node.body, 0)
        # One element could use up all the steps, so a second cannot start.
        if most_steps == math.inf:
            return None
        binds = {inner.binding for inner in inside if inner.binding}
        return Body(node, int(most_steps), binds, writes=bool(effects & WRITES))

    def _in_region(self, world: World, program: Program, first: str | None, depth: int) -> float:
        """Return the most steps that the region starting at `first` can take."""
        if depth > limits.REGION_DEPTH:
            return math.inf
        steps = 0.0
        for node in program.region(first):
            inner = [
                self._in_region(world, program, start, depth + 1)
                for start in nodes.regions(node).values()
            ]
            match node:
                case nodes.AgentCall():
                    steps += 1 + self._in_agent(world, node.agent, depth + 1)
                case _ if nodes.KINDS[node.kind].costs_a_step:
                    steps += 1
                case nodes.Branch():
                    steps += max(inner)
                case nodes.Loop(max_iterations=int(passes)) if passes > 0:
                    steps += passes * inner[0]
                case nodes.Parallel() if inner[0]:  # Only the run knows the length of its list.
                    steps = math.inf
        return steps

    def _in_agent(self, world: World, name: str, depth: int) -> float:
        if name not in self._agents and (ir := world.agents.get(name)):
            budget = ir.budget.steps
            # Stored first, so that it is also the result for an agent that calls itself.
            most = self._agents[name] = math.inf if budget is None or budget < 0 else budget
            try:
                self._agents[name] = min(most, self._in_region(world, Program(ir), ir.entry, depth))
            except RunError:  # The agent will be refused before it takes a step.
                self._agents[name] = 0
        return self._agents.get(name, 0)


def _effects_of(program: Program, node: nodes.Node) -> list[str]:
    if isinstance(node, nodes.ToolCall):
        return [*node.effects, *program.tools[node.tool].effects]
    return list(node.effects) if isinstance(node, nodes.AgentCall) else []


def _nodes_in(program: Program, first: str | None) -> Iterator[nodes.Node]:
    for node in program.region(first):
        yield node
        for start in nodes.regions(node).values():
            yield from _nodes_in(program, start)
