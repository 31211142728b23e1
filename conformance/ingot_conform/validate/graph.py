"""What no schema can say of an IR document: whether its ids, names and types lead anywhere."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from ingot_conform.validate.results import Path, Problem, closest, did_you_mean, quoted
from ingot_ref.document import ir, types
from ingot_ref.document.program import content_type
from ingot_ref.errors import LimitExceeded
from ingot_ref.io.jsonio import Json

_NOT_IN_A_FAN_OUT = ("state.write", "artifact.emit", "checkpoint", "consult")
_BUILT_IN = ("string", "int", "float", "bool", "json", *types.PROSE, *types.BINARY, types.NULL)
_ITEM_OF_AN_EMPTY_LIST = "<unknown>"
"""What the compiler calls the type of the items of `[]`."""
_MOST_COMPARED = 500
"""Looking for a misspelling takes time, so it is not done among more names than this."""


def check_ir(document: ir.AgentIr) -> Iterator[Problem]:
    yield from _ids(document)
    yield from list(_cycles(document)) or _fan_outs(document)  # In a cycle, no body has an end.
    yield from _Names(document).problems()
    rule = document.policy.get("human")
    if rule and rule.decision == "requireApproval":
        yield (
            ("policy", "human", "decision"),
            'expected "allow" or "deny", the two that `human` has',
        )


def regions(node: ir.Node) -> dict[str, str]:
    """The first node of each region inside `node`, by the key that names it."""
    links = {"then": node.then, "else": node.otherwise, "body": node.body}
    return {key: target for key, target in links.items() if target is not None}


def misfits(
    typed: Mapping[str, tuple[Json, str]], records: Mapping[str, ir.Record]
) -> Iterator[tuple[str, str]]:
    """Each named value that is not of its type, and why. A faulty type is another fault."""
    with suppress(LimitExceeded):
        known = types.Types(records)
        for name, (value, type_text) in typed.items():
            is_known = all(map(known.declares, known.reachable_names(type_text)))
            if is_known and (fault := known.mismatch(value, type_text)):
                yield name, fault


def _links(node: ir.Node) -> dict[str, str]:
    return regions(node) | ({} if node.next is None else {"next": node.next})


def _positions(document: ir.AgentIr) -> dict[str, int]:
    """Where the first node with each id is in `nodes`."""
    return {node.id: at for at, node in reversed(list(enumerate(document.nodes)))}


def _ids(document: ir.AgentIr) -> Iterator[Problem]:
    positions = _positions(document)
    links: list[tuple[Path, str | None]] = [(("entry",), document.entry)]
    for at, node in enumerate(document.nodes):
        if (first := positions[node.id]) != at:
            yield ("nodes", at, "id"), f"{quoted(node.id)} is already the id of `nodes[{first}]`"
        links += [(("nodes", at, key), target) for key, target in _links(node).items()]
    for path, target in links:
        if target is not None and target not in positions:
            yield path, f"expected the id of a node, and none has the id {quoted(target)}"


def _cycles(document: ir.AgentIr) -> Iterator[Problem]:
    """Each link that leads back to a node from which it was reached."""
    positions = _positions(document)
    is_open: dict[str | None, bool] = {}
    for start in (document.entry, *positions):
        if start not in positions or start in is_open:
            continue
        is_open[start] = True
        trail = [(start, iter(_links(document.nodes[positions[start]]).items()))]
        while trail:
            source, links = trail[-1]
            key, target = next(links, ("", None))
            if target is None:
                is_open[trail.pop()[0]] = False
            elif is_open.get(target):
                message = f"leads back to {quoted(target)}, in a cycle; a region must end in null"
                yield ("nodes", positions[source], key), message
            elif target in positions and target not in is_open:
                is_open[target] = True
                trail.append((target, iter(_links(document.nodes[positions[target]]).items())))


def _fan_outs(document: ir.AgentIr) -> Iterator[Problem]:
    """Agent IR 0.1 §4.2 and 0.3 §2.3."""
    positions = _positions(document)
    pending = [node.body for node in document.nodes if node.kind == "parallel"]
    while pending:
        at = positions.pop(pending.pop() or "", None)
        if at is not None:
            node = document.nodes[at]
            pending += _links(node).values()
            if node.kind in _NOT_IN_A_FAN_OUT:
                yield ("nodes", at, "kind"), f"the body of a `parallel` cannot hold `{node.kind}`"


class _Names:
    """Every use of a name, against the declarations of its sort."""

    def __init__(self, document: ir.AgentIr) -> None:
        self._document = document
        self._types = {*_BUILT_IN, *document.types, _ITEM_OF_AN_EMPTY_LIST}
        self._tools = {tool.ref for tool in document.tools}
        bound = {name for node in document.nodes for name in (node.binding, node.binder) if name}
        self._bound = bound | document.inputs.keys()

    def problems(self) -> Iterator[Problem]:
        document = self._document
        for key, declared in (("inputs", document.inputs), ("state", document.state)):
            for name, type_text in declared.items():
                yield from self._type((key, name), type_text)
        for name, type_text in document.outputs.items():
            yield from self._type(("outputs", name), content_type(type_text))
        initial = {name: (f.initial, f.type) for name, f in document.persistent.items()}
        for name, fault in misfits(initial, document.types):
            yield ("persistent", name, "initial"), fault
        yield from self._within((), document)

    def _within(self, path: Path, part: Any) -> Iterator[Problem]:
        children: Iterable[tuple[str | int, object]]
        if isinstance(part, msgspec.Struct):
            yield from self._own(path, part)
            keys = zip(part.__struct_fields__, part.__struct_encode_fields__, strict=True)
            holds_data = isinstance(part, (ir.Constant, ir.PersistentField))
            children = [] if holds_data else [(key, getattr(part, name)) for name, key in keys]
        else:
            children = part.items() if isinstance(part, dict) else enumerate(part)
        for key, child in children:
            if child and isinstance(child, (msgspec.Struct, list, tuple, dict)):
                yield from self._within((*path, key), child)

    def _own(self, path: Path, part: msgspec.Struct) -> Iterator[Problem]:
        match part:
            case ir.Node():
                yield from self._node(path, part)
            case ir.Constant() | ir.Substitution() | ir.Field() | ir.PersistentField():
                yield from self._type((*path, "type"), part.type)
            case ir.Signature():
                yield from self._type((*path, "result"), part.result)
            case ir.Ref(scope="state" | "memory"):
                yield from self._field((*path, "path", 0), part.scope, part.path[0])
            case ir.Ref():
                where = "an input, or bound by any node"
                yield from _among((*path, "path", 0), part.path[0], self._bound, where)
            case ir.Unknown():
                yield (*path, "kind"), "`unknown` is left by a failed build, and cannot be run"

    def _node(self, path: Path, node: ir.Node) -> Iterator[Problem]:
        if node.response_type is not None:
            yield from self._type((*path, "responseType"), node.response_type)
        if node.tool is not None:
            yield from _among(
                (*path, "tool"), node.tool, self._tools, "the `ref` of any of `tools`"
            )
        if node.output is not None:
            yield from _among(
                (*path, "output"), node.output, self._document.outputs, "in `outputs`"
            )
        if node.field is not None:
            yield from self._field((*path, "field"), node.scope, node.field)

    def _field(self, path: Path, scope: ir.Scope | None, name: str) -> Iterator[Problem]:
        if scope == "memory":
            return _among(path, name, self._document.persistent, "in `persistent`")
        return _among(path, name, self._document.state, "in `state`")

    def _type(self, path: Path, type_text: str) -> Iterator[Problem]:
        try:
            names = dict.fromkeys(types.names_in(types.parse_type(type_text)))
        except LimitExceeded as error:
            yield path, str(error)
            return
        for name in names:
            yield from _among(path, name, self._types, "a built-in type, or in `types`")


def _among(path: Path, name: str, known: Collection[str], where: str) -> Iterator[Problem]:
    if name not in known:
        meant = closest(name, known) if len(known) <= _MOST_COMPARED else None
        yield path, f"{quoted(name)} is not {where}{did_you_mean(meant)}"
