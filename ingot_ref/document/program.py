"""Prepares a document for running."""

from collections.abc import Iterator
from functools import cached_property

from ingot_ref.document import check, nodes
from ingot_ref.document.declared_types import DeclaredTypes
from ingot_ref.document.ir import AgentIr, Tool, check_version, content_type
from ingot_ref.document.nodes import Node
from ingot_ref.document.problems import dangling
from ingot_ref.document.types import Types


class Program:
    """A checked document, indexed for running."""

    def __init__(self, ir: AgentIr) -> None:
        check_version(ir.ir_version)
        outline = check.Outline(ir)
        for problem in check.on_load(ir, outline):
            raise problem.error()
        self.ir = ir
        self.region_depth = outline.depth
        self.types = Types(ir.types)
        # If a tool is listed twice, the first entry wins.
        self.tools: dict[str, Tool] = {tool.ref: tool for tool in reversed(ir.tools)}
        self.content_types = {name: content_type(type_) for name, type_ in ir.outputs.items()}
        self.memory_types = {name: field.type for name, field in ir.persistent.items()}
        self.nodes: dict[str, Node] = {}
        for at, written in enumerate(ir.nodes):
            fault = check.at_node(ir, self.tools, at, written)
            node = nodes.malformed(written, fault.message) if fault else nodes.narrow(written)
            self.nodes[node.id] = node

    @cached_property
    def declared(self) -> DeclaredTypes:
        return DeclaredTypes(self.ir, self.types)

    def region(self, node_id: str | None) -> Iterator[Node]:
        """Yield the nodes from `node_id` to the end of its region. Stop at an id with no node."""
        while node_id in self.nodes:
            node = self.nodes[node_id]
            yield node
            node_id = node.next

    def last_node(self, node_id: str | None) -> Node | None:
        """Return the last node of the region that starts at `node_id`."""
        node = None
        while node_id is not None:
            if node_id not in self.nodes:
                raise dangling(node_id).error()
            node = self.nodes[node_id]
            node_id = node.next
        return node
