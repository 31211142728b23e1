"""Checks a whole document. `validate` prints every problem, and a run raises the first.

A run raises each problem at the same moment as Ingot, so that the events of failing runs match:

    on_load      before any event
    at_node      when the node starts
    flow_rules   when the run reaches the faulty link, value or call, if it matters there
    name_rules   as for flow_rules
"""

import re
from collections.abc import Collection, Iterator

from ingot_ref import limits
from ingot_ref.document import ir, nodes
from ingot_ref.document.problems import Problem, too_deep, undeclared
from ingot_ref.errors import FormatError


def problems(document: ir.AgentIr) -> Iterator[Problem]:
    """Yield every problem of a document that already matches the schema."""
    from ingot_ref.document import flow_rules, name_rules  # A run never needs these.

    outline = Outline(document)
    yield from on_load(document, outline)
    tools = {tool.ref for tool in document.tools}
    for at, node in enumerate(document.nodes):
        if problem := at_node(document, tools, at, node):
            yield problem
    yield from name_rules.problems(document)
    yield from flow_rules.problems(document, outline.positions, can_walk=not outline.problems)


class Outline:
    """The index of each node in `nodes`, and how deeply the regions under `entry` nest."""

    def __init__(self, document: ir.AgentIr) -> None:
        self._nodes = document.nodes
        self.positions: dict[str, int] = {}
        for at, node in enumerate(document.nodes):
            self.positions.setdefault(node.id, at)
        self.problems: list[Problem] = []
        """The cycles that were found, and the places where nesting exceeds the limit."""
        self._depth_from: dict[str | None, int] = {}
        self._unfinished: set[str] = set()
        self.depth = self._walk(document.entry, ("entry",), 0)
        # Regions that share nodes can nest deeper than the walk went.
        if self.depth > limits.REGION_DEPTH and not self.problems:
            self.problems.append(too_deep(("entry",)))

    def _walk(self, node_id: str | None, link: ir.Path, level: int) -> int:
        """Return how deeply regions nest from `node_id` on. `link` is the path that leads to it."""
        # Recurse only into nested regions, so that a long region cannot overflow the stack.
        chain = []
        while node_id in self.positions and node_id not in self._depth_from:
            if node_id in self._unfinished:
                message = f"the flow leads back to `{node_id}`, in a cycle"
                self.problems.append(Problem(link, message, node=node_id))
                break
            self._unfinished.add(node_id)
            at = self.positions[node_id]
            depth = 0
            for key, first in nodes.regions(self._nodes[at]).items():
                if level == limits.REGION_DEPTH:
                    self.problems.append(too_deep(("nodes", at, key)))
                    break
                depth = max(depth, 1 + self._walk(first, ("nodes", at, key), level + 1))
            chain.append((node_id, depth))
            node_id, link = self._nodes[at].next, ("nodes", at, "next")
        deepest = self._depth_from.get(node_id, 0)
        for node_id, depth in reversed(chain):
            deepest = self._depth_from[node_id] = max(depth, deepest)
        return deepest


def on_load(document: ir.AgentIr, outline: Outline) -> Iterator[Problem]:
    """Yield the problems for which a run is refused before its first event."""
    for name in document.outputs:
        if re.search(r"[/\\:\0]", name):
            message = f"the output name `{name}` is a path, and must be a plain file name"
            yield Problem(("outputs", name), message)
    # [consult.no-approval] [consult.no-approval-unused]
    if "human" in document.policy and document.policy["human"].decision == "requireApproval":
        message = "the policy for `human` may allow or deny, but not require approval"
        yield Problem(("policy", "human", "decision"), message)
    if document.budget.cost:
        try:
            ir.micros(document.budget.cost.amount)
        except FormatError as error:
            yield Problem(("budget", "cost", "amount"), f"`budget.cost`: {error}")
    for at, node in enumerate(document.nodes):
        if (first := outline.positions[node.id]) != at:
            message = f"`{node.id}` is already the id of `nodes[{first}]`"
            yield Problem(("nodes", at, "id"), message, node=node.id)
        if node.fallback and not nodes.KINDS[node.kind].because:  # [fallback.only-calls]
            message = f"only a call may have a `fallback`, not `{node.kind}`"
            yield Problem(("nodes", at, "fallback"), message, node=node.id)
    yield from outline.problems


def at_node(document: ir.AgentIr, tools: Collection[str], at: int, node: ir.Node) -> Problem | None:
    """Return the problem that fails a run when it reaches `node`, the one at index `at`."""
    if node.kind == "tool.call" and node.tool is not None and node.tool not in tools:
        return undeclared(("nodes", at, "tool"), node.tool, tools, "among the agent's `tools`")
    outputs = document.outputs
    if node.kind == "artifact.emit" and node.output is not None and node.output not in outputs:
        where = "among the agent's `outputs`"
        return undeclared(("nodes", at, "output"), node.output, outputs, where)
    return None
