"""The checks that a whole document must pass before any of it runs.

A fault that belongs to one node (a missing field, a dangling id, an unbound name) is left for the
run that reaches it, because that is when the event stream has it.
"""

import re
from collections.abc import Iterator

from ingot_ref import limits
from ingot_ref.document import nodes
from ingot_ref.document.ir import AgentIr, Tool, check_version, micros
from ingot_ref.document.nodes import Node
from ingot_ref.document.types import Types
from ingot_ref.errors import FormatError, LimitExceeded, MalformedIr

_REGION_FIELDS = {"branch": ("then", "otherwise"), "loop": ("body",), "parallel": ("body",)}


class Program:
    """A checked document, indexed for running."""

    def __init__(self, ir: AgentIr) -> None:
        check_version(ir.ir_version)
        _check_declarations(ir)
        self.ir = ir
        self.nodes = _index_nodes(ir)
        self.region_depth = _region_depth(self.nodes, ir.entry)
        self.types = Types(ir.types)
        # Of two grants of one tool, the first counts.
        self.tools: dict[str, Tool] = {tool.ref: tool for tool in reversed(ir.tools)}
        self.content_types = {name: content_type(type_) for name, type_ in ir.outputs.items()}
        self.memory_types = {name: field.type for name, field in ir.persistent.items()}

    def region(self, node_id: str | None) -> Iterator[Node]:
        """The nodes from `node_id` to the end of its region, or to a dangling id."""
        while node_id in self.nodes:
            node = self.nodes[node_id]
            yield node
            node_id = node.next

    def last_node(self, node_id: str | None) -> Node | None:
        """The node that ends the region starting at `node_id`."""
        node = None
        while node_id is not None:
            if node_id not in self.nodes:
                raise dangling(node_id)
            node = self.nodes[node_id]
            node_id = node.next
        return node


def content_type(output_type: str) -> str:
    """The `T` of `artifact<T>`."""
    match = re.fullmatch(r"artifact<(.*)>", output_type)
    return match[1] if match else output_type


def _check_declarations(ir: AgentIr) -> None:
    for name in ir.outputs:
        if re.search(r"[/\\:\0]", name):
            raise MalformedIr(f"the output name `{name}` is a path, and must be a plain file name")
    if "human" in ir.policy and ir.policy["human"].decision == "requireApproval":
        raise MalformedIr("the policy for `human` may allow or deny, but not require approval")
    if ir.budget.cost:
        try:
            micros(ir.budget.cost.amount)
        except FormatError as error:
            raise MalformedIr(f"`budget.cost`: {error}") from None


def _index_nodes(ir: AgentIr) -> dict[str, Node]:
    index: dict[str, Node] = {}
    for written in ir.nodes:
        if written.id in index:
            raise _fault_at(written.id, "two nodes have this id")
        if written.fallback and not issubclass(nodes.KINDS[written.kind], nodes.Call):
            raise _fault_at(written.id, f"only a call may have a `fallback`, not `{written.kind}`")
        index[written.id] = nodes.narrow(written)
    return index


def _region_depth(index: dict[str, Node], entry: str | None) -> int:
    """How deep regions nest below `entry`. Refuses a flow that leads back into itself."""
    depth_from: dict[str | None, int] = {}
    unfinished: set[str] = set()

    def walk(node_id: str | None, level: int) -> int:
        # Recursion follows nesting only; a region's own nodes are a loop, however many they are.
        chain = []
        while node_id in index and node_id not in depth_from:
            if node_id in unfinished:
                raise _fault_at(node_id, "the flow leads back to this node, in a cycle")
            unfinished.add(node_id)
            node = index[node_id]
            depth = 0
            for field in _REGION_FIELDS.get(node.kind, ()):
                if level == limits.REGION_DEPTH:
                    raise too_deep()
                depth = max(depth, 1 + walk(getattr(node, field, None), level + 1))
            chain.append((node_id, depth))
            node_id = node.next
        deepest = depth_from.get(node_id, 0)
        for node_id, depth in reversed(chain):
            deepest = depth_from[node_id] = depth if depth > deepest else deepest
        return deepest

    depth = walk(entry, 0)
    if depth > limits.REGION_DEPTH:  # Regions that share nodes can nest deeper than the walk went.
        raise too_deep()
    return depth


def dangling(node_id: str) -> MalformedIr:
    return MalformedIr(f"the flow leads to `{node_id}`, and no node has that id")


def too_deep() -> LimitExceeded:
    return LimitExceeded(f"regions nest more than {limits.REGION_DEPTH} deep")


def _fault_at(node_id: str, message: str) -> MalformedIr:
    error = MalformedIr(message)
    error.node = node_id
    return error
