"""Following one agent's events through its graph."""

from collections.abc import Callable

import msgspec

from ingot_conform.validate.results import quoted
from ingot_conform.validate.stored import as_the_ir_has
from ingot_ref.document import ir
from ingot_ref.document.ir import Path
from ingot_ref.io.jsonio import Json

_GIVEN: dict[str, Callable[[ir.Node], dict[str, Json]]] = {
    "nodeStarted": lambda node: {"kind": node.kind},
    "modelCall": lambda node: {"responseType": node.response_type},
    "toolCall": lambda node: {"tool": node.tool, "effects": list(node.effects)},
    "agentCall": lambda node: {"agent": node.agent},
    "approvalRequested": lambda node: {"effects": list(node.effects)},
    "stateWritten": lambda node: {"field": node.field},
    "verified": lambda node: {"verifier": node.verifier},
    "checkpoint": lambda node: {"label": node.label or ""},
    "emitted": lambda node: {"output": node.output},
}
"""The fields of an event that its node decides."""


class Illegal(Exception):
    """An event cannot stand where it does."""

    def __init__(self, message: str, *path: str) -> None:
        super().__init__(message)
        self.path: Path = path


class Graph:
    """An agent's nodes, indexed once for all of its runs."""

    def __init__(self, agent: ir.AgentIr) -> None:
        self.entry = agent.entry
        self.nodes = {node.id: node for node in reversed(agent.nodes)}
        self.containers: dict[str, ir.Node | None] = {}
        pending: list[tuple[str | None, ir.Node | None]] = [(agent.entry, None)]
        while pending:
            node_id, container = pending.pop()
            if node_id in self.nodes and node_id not in self.containers:
                node = self.nodes[node_id]
                self.containers[node.id] = container
                pending += [(node.next, container), *((i, node) for i in node.regions.values())]
        self.resumptions = {n.next for n in agent.nodes if n.kind == "checkpoint" and n.resumable}


class _Open(msgspec.Struct):
    """A container that the run is inside."""

    node: ir.Node
    passes: int | None


class GraphWalk:
    """Where a run is. Events come in a legal order, which `order.py` has checked."""

    def __init__(self, graph: Graph, may_resume: bool) -> None:
        self.is_resumed = False
        self._graph = graph
        self._may_resume = may_resume
        self._is_lost = False
        self._due = graph.entry
        self._open: list[_Open] = []

    @property
    def is_over(self) -> bool:
        return self._due is None and not self._open and not self._is_lost

    def lose(self) -> None:
        """Take up the walk again at whichever node starts next."""
        self._is_lost = True
        self.is_resumed |= self._may_resume
        self._may_resume = False

    def take(self, name: str, event: Json) -> None:
        if name == "nodeStarted" and (event["node"] in self._graph.nodes or not self._is_lost):
            self._start(event["node"])
        elif self._is_lost:
            return
        elif name == "runFinished":
            self._arrive(None)
        elif name in ("loopIteration", "mapIteration"):
            self._begin_pass(event)
        else:
            self._within(name, event, self._graph.nodes[event["node"]])
        if given := _GIVEN.get(name):
            for key, value in given(self._graph.nodes[event["node"]]).items():
                if event[key] != value:
                    raise Illegal(as_the_ir_has(value, event[key]), key)

    def _start(self, node_id: str) -> None:
        node = self._graph.nodes.get(node_id)
        if node is None:
            raise Illegal(f"the IR has no node {quoted(node_id)}", "node")
        if self._is_lost:
            self._is_lost, self._open = False, []
            inner = node
            while container := self._graph.containers.get(inner.id):
                self._open.insert(0, _Open(container, None))
                inner = container
        else:
            self._arrive(node_id)
        self._due = node.next
        if node.kind in ("branch", "loop", "parallel"):
            self._open.append(_Open(node, 0))
            self._due = None

    def _arrive(self, node_id: str | None) -> None:
        """Check that the flow leads to `node_id`, or for `None` to its end."""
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
            if node.kind == "loop" and not node.guard and passes is not None and passes < bound:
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
        container.passes, bound = event.get("iteration"), container.node.max_iterations or 0
        if (container.passes or 0) > bound:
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
