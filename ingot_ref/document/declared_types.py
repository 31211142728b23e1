"""Works out the declared type of the value that a reference reads, which the IR does not state."""

from collections import defaultdict
from collections.abc import Iterable

from ingot_ref import limits
from ingot_ref.document import ir
from ingot_ref.document.types import ListType, Type, Types, UnionType, parse_type


class DeclaredTypes:
    """Looks up declared types. Each result is a set of alternatives, empty if none is declared."""

    def __init__(self, document: ir.AgentIr, types: Types) -> None:
        self._document, self._records = document, types.records
        self._nodes = {node.id: node for node in document.nodes}
        self._results = {tool.ref: tool.signature.result for tool in reversed(document.tools)}
        self._binding: dict[str | None, list[ir.Node]] = defaultdict(list)
        for node in document.nodes:
            for name in {node.binding, node.binder}:
                self._binding[name].append(node)
        self._known: dict[str, set[Type]] = {}

    def of_path(self, scope: ir.Scope, path: list[str], depth: int = 0) -> set[Type]:
        """Return the declared types of what a reference with this scope and path reads."""
        is_stored = scope in ("state", "memory")
        found = self._of_field(scope, path[0]) if is_stored else self._of_name(path[0], depth)
        for step in path[1:]:
            fields = (field for type_ in found for field in self._records.get(str(type_), ()))
            found = _alternatives(type_ for name, type_ in fields if name == step)
        return found

    def _of_field(self, scope: ir.Scope | None, name: str) -> set[Type]:
        if scope == "memory":
            field = self._document.persistent.get(name)
            return _parse_alternatives(field.type if field else None)
        return _parse_alternatives(self._document.state.get(name))

    def _of_name(self, name: str, depth: int) -> set[Type]:
        if name not in self._known and depth <= limits.REGION_DEPTH:
            found = self._known[name] = _parse_alternatives(self._document.inputs.get(name))
            for node in self._binding[name]:
                if node.binder == name:
                    found |= self._of_items(node.source, depth + 1)
                if node.binding == name:
                    found |= self._of_result(node, depth + 1)
        return self._known.get(name, set())

    def _of_result(self, node: ir.Node, depth: int) -> set[Type]:
        if node.kind == "state.read":
            return self._of_field(node.scope, node.field or "")
        if node.kind == "parallel":
            return {ListType(item) for item in self._of_name(self._collected(node), depth)}
        return _parse_alternatives(self._results.get(node.tool or "", node.response_type))

    def _collected(self, fan_out: ir.Node) -> str:
        node_id, binding = fan_out.body, None
        for _ in self._nodes:  # A region that the run never enters may hold a cycle.
            if node_id not in self._nodes:
                break
            binding, node_id = self._nodes[node_id].binding, self._nodes[node_id].next
        return binding or ""

    def _of_items(self, source: ir.Value | None, depth: int) -> set[Type]:
        lists = self._of_value(source, depth)
        return _alternatives(type_.item for type_ in lists if isinstance(type_, ListType))

    def _of_value(self, value: ir.Value | None, depth: int) -> set[Type]:
        match value:
            case ir.Constant():
                return _parse_alternatives(value.type)
            case ir.Ref(path=[_, *_]):
                return self.of_path(value.scope, value.path, depth)
            case ir.ListOf():
                return {ListType(t) for item in value.items for t in self._of_value(item, depth)}
        return set()


def _parse_alternatives(type_text: str | None) -> set[Type]:
    return set() if type_text is None else _alternatives([parse_type(type_text)])


def _alternatives(types: Iterable[Type]) -> set[Type]:
    return {one for t in types for one in (t.members if isinstance(t, UnionType) else [t])}
