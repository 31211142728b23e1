"""Checks the rules for every path through a flow (Agent IR 0.1 §4.2, §4.3, 0.3 §2.3)."""

from collections.abc import Iterator, Mapping

import msgspec

from ingot_ref.document import ir, nodes
from ingot_ref.document.name_rules import bound_names
from ingot_ref.document.problems import Problem, dangling, nothing_to_collect


def problems(
    document: ir.AgentIr, positions: Mapping[str, int], can_walk: bool
) -> Iterator[Problem]:
    """Yield the problems in the document's control flow.

    `can_walk` is false if the flow has a cycle or nests too deeply. Then only links are checked.
    """
    links: list[tuple[ir.Path, str | None]] = [(("entry",), document.entry)]
    for at, node in enumerate(document.nodes):
        links += [
            (("nodes", at, key), to)
            for key, to in (nodes.regions(node) | {"next": node.next}).items()
        ]
    broken = [dangling(to, path) for path, to in links if to is not None and to not in positions]
    yield from broken
    if can_walk and not broken:
        walk = _Walk(document, positions)
        whole = walk.region(document.entry)
        yield from walk.problems.values()
        bound_somewhere = bound_names(document) - document.inputs.keys()
        for name, path in whole.reads.items():
            if name in bound_somewhere:
                yield Problem(path, f"`{name}` is not bound on every path to this node")


def _is_never_a_boolean(value: ir.Value | None) -> bool:
    match value:
        case ir.Constant():
            return type(value.value) is not bool
        case ir.Unary() | ir.Binary():
            return value.op in ("+", "-")
    return isinstance(value, (ir.ListOf, ir.Template, ir.Builtin))


class _Region(msgspec.Struct):
    reads: dict[str, ir.Path] = {}
    """The names that must be bound before the region starts, and where each is first read."""
    binds: set[str] = set()
    """The names that are bound when the region ends, on every path through it."""
    not_for_a_fan_out: set[int] = set()
    """The indexes of the region's nodes that are not allowed inside a fan-out."""
    last: ir.Node | None = None

    def read(self, reads: Mapping[str, ir.Path], given: str | None = None) -> None:
        for name, path in reads.items():
            if name not in self.binds and name != given:
                self.reads.setdefault(name, path)


class _Walk:
    """Summarises each region once, and collects the problems that it finds on the way."""

    def __init__(self, document: ir.AgentIr, positions: Mapping[str, int]) -> None:
        self._document, self._positions = document, positions
        self._tools = {tool.ref: tool for tool in reversed(document.tools)}
        self._regions: dict[str | None, _Region] = {}
        self.problems: dict[ir.Path, Problem] = {}

    def region(self, first: str | None) -> _Region:
        if first not in self._regions:
            region = self._regions[first] = _Region()
            approved: list[str] = []
            node_id = first
            while node_id is not None:
                at = self._positions[node_id]
                node = region.last = self._document.nodes[at]
                self._check_gates(at, node, approved)
                self._add(region, at, node)
                node_id = node.next
        return self._regions[first]

    def _add(self, region: _Region, at: int, node: ir.Node) -> None:
        for path, part in ir.parts_of(node, ("nodes", at)):
            if isinstance(part, ir.Ref) and part.scope in ("input", "binding"):
                region.read({part.path[0]: (*path, "path", 0)})
        for key, value in (("condition", node.condition), ("guard", node.guard)):
            if _is_never_a_boolean(value):
                self._report(Problem(("nodes", at, key), "this is never a boolean"))
        inner = [self.region(first) for first in nodes.regions(node).values()]
        for each in inner:
            region.read(each.reads, given=node.binder)
            region.not_for_a_fan_out |= each.not_for_a_fan_out
        if node.kind == "branch":
            region.binds |= inner[0].binds & inner[1].binds
        elif node.kind == "loop" and node.max_iterations and node.guard is None:
            region.binds |= inner[0].binds
        elif node.kind == "parallel":
            self._check_fan_out(at, inner[0])
        if not nodes.KINDS[node.kind].fits_a_fan_out:
            region.not_for_a_fan_out.add(at)
        if node.binding is not None and nodes.KINDS[node.kind].binds:
            region.binds.add(node.binding)

    def _check_fan_out(self, at: int, body: _Region) -> None:
        for inner in sorted(body.not_for_a_fan_out):
            message = f"the body of a `parallel` cannot hold `{self._document.nodes[inner].kind}`"
            self._report(Problem(("nodes", inner, "kind"), message))
        if body.last and body.last.binding is None:
            self._report(nothing_to_collect(body.last.id, ("nodes", at, "body")))

    def _check_gates(self, at: int, node: ir.Node, approved: list[str]) -> None:
        """Report each effect of `node` that needs approval and has not been given it.

        `approved` holds the effects that an `approval` in this region granted and no call has used.
        """
        if node.kind == "approval":
            approved += node.effects
            return
        tool = self._tools.get(node.tool or "")
        for effect in dict.fromkeys([*node.effects, *(tool.effects if tool else ())]):
            rule = self._document.rule_for(effect)
            if effect in approved:
                approved.remove(effect)
            elif rule and rule.decision == "requireApproval" and effect != "human":
                message = (
                    f"the `{effect}` effect needs approval, and no gate comes before this call"
                )
                self._report(Problem(("nodes", at), message))

    def _report(self, problem: Problem) -> None:
        self.problems.setdefault(problem.path, problem)
