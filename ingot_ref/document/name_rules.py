"""Checks that every type, field and binding that a document uses is declared in it."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from ingot_ref.document import ir, types
from ingot_ref.document.problems import Problem, undeclared
from ingot_ref.errors import LimitExceeded
from ingot_ref.io.jsonio import Json, Structure

_ITEM_OF_AN_EMPTY_LIST = "<unknown>"
"""The compiler's name for the item type of the empty list `[]`."""


def problems(document: ir.AgentIr) -> Iterator[Problem]:
    """Yield each undeclared name, and each initial value that is not of its field's type."""
    names = _Names(document)
    for key, declared in (("inputs", document.inputs), ("state", document.state)):
        for name, type_text in declared.items():
            yield from names.of_type((key, name), type_text)
    for name, type_text in document.outputs.items():
        yield from names.of_type(("outputs", name), ir.content_type(type_text))
    initial = {name: (field.initial, field.type) for name, field in document.persistent.items()}
    for name, fault in type_mismatches(initial, document.types):
        yield Problem(("persistent", name, "initial"), fault)
    for path, part in ir.parts_of(document):
        yield from names.of_part(path, part)


def bound_names(document: ir.AgentIr) -> set[str]:
    """Return the names of the inputs and every name that a node binds."""
    bound = {name for node in document.nodes for name in (node.binding, node.binder) if name}
    return bound | document.inputs.keys()


def type_mismatches(
    typed: Mapping[str, tuple[Json, str]], records: Mapping[str, ir.Record]
) -> Iterator[tuple[str, str]]:
    """Yield the name of each value that does not match its type, and the reason.

    Values whose type is itself invalid are skipped, because that is reported separately.
    """
    with suppress(LimitExceeded):
        known = types.Types(records)
        fully_declared = {*types.BUILT_IN, *known.records} - _leading_to_undeclared(known)
        for name, (value, type_text) in typed.items():
            fault = known.mismatch(value, type_text)
            if fault and fully_declared.issuperset(types.names_in(types.parse_type(type_text))):
                yield name, fault


def _leading_to_undeclared(known: types.Types) -> set[str]:
    """Return the records that contain an undeclared type at any depth.

    It works backwards from the undeclared types, so one pass is enough.
    """
    holders: dict[str, list[str]] = {}
    for record, fields in known.records.items():
        for _, type_ in fields:
            for name in types.names_in(type_):
                holders.setdefault(name, []).append(record)
    pending = [name for name in holders if not known.declares(name)]
    found: set[str] = set()
    while pending:
        new = set(holders.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found


class _Names:
    def __init__(self, document: ir.AgentIr) -> None:
        self._document = document
        self._types = {*types.BUILT_IN, *document.types, _ITEM_OF_AN_EMPTY_LIST}
        self._bound = bound_names(document)

    def of_part(self, path: ir.Path, part: Structure) -> Iterator[Problem]:
        match part:
            case ir.Node(response_type=str(type_text)):
                yield from self.of_type((*path, "responseType"), type_text)
            case ir.Node(field=str(field)):
                yield from self._of_field((*path, "field"), part.scope, field)
            case ir.Constant() | ir.Substitution() | ir.Field() | ir.PersistentField():
                yield from self.of_type((*path, "type"), part.type)
            case ir.Signature():
                yield from self.of_type((*path, "result"), part.result)
            case ir.Ref(scope="state" | "memory"):
                yield from self._of_field((*path, "path", 0), part.scope, part.path[0])
            case ir.Ref():
                where = "an input, or bound by any node"
                yield from _among((*path, "path", 0), part.path[0], self._bound, where)
            case ir.Unknown():
                message = "`unknown` is left by a failed build; fix the source and build it again"
                yield Problem((*path, "kind"), message)

    def of_type(self, path: ir.Path, type_text: str) -> Iterator[Problem]:
        try:
            names = dict.fromkeys(types.names_in(types.parse_type(type_text)))
        except LimitExceeded as error:
            yield Problem(path, str(error))
            return
        for name in names:
            yield from _among(path, name, self._types, "a built-in type, or in `types`")

    def _of_field(self, path: ir.Path, scope: ir.Scope | None, name: str) -> Iterator[Problem]:
        if scope == "memory":
            return _among(path, name, self._document.persistent, "in `persistent`")
        return _among(path, name, self._document.state, "in `state`")


def _among(path: ir.Path, name: str, known: Collection[str], where: str) -> Iterator[Problem]:
    if name not in known:
        yield undeclared(path, name, known, where)
