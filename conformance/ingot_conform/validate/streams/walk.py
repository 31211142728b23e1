"""Checks that one agent's events follow a path through its IR."""

import msgspec

from ingot_conform.validate.results import quoted
from ingot_conform.validate.stored import as_the_ir_has
from ingot_ref.document import ir, nodes
from ingot_ref.document.ir import Path
from ingot_ref.io.jsonio import Json

_NODE_FIELDS = {field.encode_name: field.name for field in msgspec.structs.fields(ir.Node)}
"""An event's field with one of these names must equal the same field of its node."""


class Illegal(Exception):
    """An event is not allowed at this point in the stream."""

    def __init__(self, message: str, *path: str) -> None:
        super().__init__(message)
        self.path: Path = path


class Graph:
    """An agent's nodes, indexed once for all of its runs."""

    def __init__(self, agent: ir.AgentIr) -> None:
        self.entry = agent.entry
        self.nodes = {node.id: node for node in reversed(agent.nodes)}
        self.resumptions = {n.next for n in agent.nodes if n.kind == "checkpoint" and n.resumable}


class _Open(msgspec.Struct):
    """A branch, loop or fan-out that the run is inside."""

    node: ir.Node
    passes: int


class GraphWalk:
    """Tracks a run's position in the graph. `order.py` has already checked the order of events."""

    def __init__(self, graph: Graph, may_resume: bool) -> None:
        self.is_resumed = False
        self._graph = graph
        self._may_resume = may_resume
        self._due = graph.entry
        self._open: list[_Open] = []

    def take(self, name: str, event: Json) -> None:
        if name == "runFinished":
            self._arrive(None)
            return
        node = self._graph.nodes.get(event["node"])
        if node is None:
            raise Illegal(f"the IR has no node {quoted(event['node'])}", "node")
        if name == "nodeStarted":
            self._start(node)
        elif name == nodes.KINDS[node.kind].each_pass:
            self._begin_pass(event)
        else:
            self._within(name, event, node)
        for key in filter(_NODE_FIELDS.__contains__, event):
            value = getattr(node, _NODE_FIELDS[key])
            expected = list(value) if type(value) is tuple else value or ""
            if event[key] != expected:
                raise Illegal(as_the_ir_has(expected, event[key]), key)

    def _start(self, node: ir.Node) -> None:
        self._arrive(node.id)
        self._due = node.next
        if nodes.KINDS[node.kind].regions:
            self._open.append(_Open(node, 0))
            self._due = None

    def _arrive(self, node_id: str | None) -> None:
        """Check that the flow leads to `node_id`, or to its end if `node_id` is `None`."""
        if self._may_resume and node_id != self._due and node_id in self._graph.resumptions:
            self.is_resumed, self._due = True, node_id
        self._may_resume = False
        self._leave_until(None)
        if node_id != self._due:
            due = "the end of the flow" if self._due is None else f"node {quoted(self._due)}"
            found = "the end of the run" if node_id is None else f"node {quoted(node_id)}"
            raise Illegal(f"the graph leads to {due}, not to {found}")

    def _leave_until(self, container_id: str | None) -> None:
        """Leave each region that has ended, but stay in the container `container_id`."""
        while self._due is None and self._open and self._open[-1].node.id != container_id:
            node, passes = msgspec.structs.astuple(self._open.pop())
            bound = node.max_iterations or 0
            if node.kind == "loop" and not node.guard and passes < bound:
                raise Illegal(
                    f"{quoted(node.id)} has no guard, yet made {passes} of {bound} passes"
                )
            self._due = node.next

    def _begin_pass(self, event: Json) -> None:
        self._leave_until(event["node"])
        if self._due is not None:
            raise Illegal(f"the graph leads to node {quoted(self._due)}, not to another pass")
        if not self._open:
            raise Illegal(f"the run has already left {quoted(event['node'])}", "node")
        container = self._open[-1]
        container.passes, bound = event.get("iteration", 0), container.node.max_iterations or 0
        if container.passes > bound:
            raise Illegal(f"expected at most {bound}, the loop's `maxIterations`", "iteration")
        self._due = container.node.body

    def _within(self, name: str, event: Json, node: ir.Node) -> None:
        if name == "branchTaken":
            self._due = node.then if event["arm"] == "then" else node.otherwise
        elif name == "fallbackTaken" and node.fallback is None:
            raise Illegal(f"node {quoted(node.id)} has no `fallback`")
        elif name == "runStopped" and not node.resumable:
            raise Illegal(f"node {quoted(node.id)} is not `resumable`")
        elif name == "verified" and (event["outcome"] == "notPerformed") != (not node.condition):
            has = "has a" if node.condition else "has no"
            raise Illegal(f"cannot be `{event['outcome']}`: the node {has} `condition`", "outcome")
