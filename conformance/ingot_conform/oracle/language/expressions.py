"""Works out and checks the types of values (Language 0.1 §4 and §6.3, 0.2 §6, 0.4 §2)."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Literal, NamedTuple

from ingot_conform.suite.versions import BEFORE_STRINGS_WIDEN
from ingot_ref.document import ir
from ingot_ref.document.types import (
    BINARY,
    LITERAL_TYPES,
    ListType,
    Type,
    UnionType,
    parse_type,
    spell,
)

UNKNOWN = "<unknown>"
"""The type of the items of `[]`, and of a value whose error has already been reported."""

_WIDENINGS = {("int", "float"), ("markdown", "text")}
_TEXTS = ("string", "text", "markdown")


class Objection(NamedTuple):
    """One reason why a compiler could not have written a document."""

    topic: Literal["form", "types", "policy", "steps", "recursion"]
    message: str
    agent: str | None = None


def is_assignable(actual: Type, expected: Type, language: str) -> bool:
    """Return whether this version of the language accepts an `actual` for an `expected`."""
    if UNKNOWN in (actual, expected):
        return True
    if isinstance(actual, UnionType):
        return all(is_assignable(member, expected, language) for member in actual.members)
    if isinstance(expected, UnionType):
        return any(is_assignable(actual, member, language) for member in expected.members)
    if isinstance(actual, ListType) and isinstance(expected, ListType):
        return is_assignable(actual.item, expected.item, language)
    if (actual, expected) == ("string", "text"):
        return language not in BEFORE_STRINGS_WIDEN
    return actual == expected or (actual, expected) in _WIDENINGS


class Scope:
    """Type-checks values against the names that a statement can see.

    Errors are added to `found`.
    """

    def __init__(
        self, document: ir.AgentIr, names: Mapping[str, Type], found: list[Objection]
    ) -> None:
        self._document, self._found = document, found
        self.names = dict(names)
        self._is_assignable = partial(is_assignable, language=document.language)

    def expect(self, value: ir.Value | None, expected: Type, what: str) -> None:
        actual = self.type_of(value)
        if not self._is_assignable(actual, expected):
            self._object(f"{what} must be `{spell(expected)}`, and is `{spell(actual)}`")

    def type_of(self, value: ir.Value | None) -> Type:
        """Return the type of `value`, and report any type errors inside it."""
        match value:
            case ir.Constant():
                return self._of_literal(value)
            case ir.Ref():
                return self._of_ref(value)
            case ir.ListOf():
                return ListType(self._widest([self.type_of(item) for item in value.items]))
            case ir.Template():
                return self._of_template(value)
            case ir.Unary(op="!"):
                self.expect(value.operand, "bool", "the operand of `!`")
                return "bool"
            case ir.Unary(op="-"):
                self.expect(value.operand, "float", "the operand of `-`")
                return self.type_of(value.operand)
            case ir.Binary():
                return self._of_binary(value)
            case ir.Builtin(name="len", args=[operand]):
                measured = self.type_of(operand)
                if not isinstance(measured, ListType) and measured not in (*_TEXTS, UNKNOWN):
                    self._object(f"`len` does not take `{spell(measured)}`")
                return "int"
        return self._object("a value is missing, or uses an operator that the language lacks")

    def _of_literal(self, literal: ir.Constant) -> Type:
        value = literal.value
        if LITERAL_TYPES.get(type(value)) != literal.type:
            return self._object(f"the language has no such literal of type `{literal.type}`")
        if literal.type in ("int", "float") and math.copysign(1, value) < 0:
            self._object("a negative number is written with the operator `-`")
        if literal.type == "int" and value >= 2**63:
            self._object("an integer literal does not fit in 64 bits")
        return literal.type

    def _of_ref(self, ref: ir.Ref) -> Type:
        root, *steps = ref.path
        scope = "input" if root in self._document.inputs else "binding"
        if ref.scope != scope or root not in self.names:
            return self._object(f"`{root}` is not in the scope `{ref.scope}` here")
        found = self.names[root]
        for step in steps:
            record = self._document.types.get(found) if isinstance(found, str) else None
            fields = {field.name: field.type for field in record.fields} if record else {}
            if step not in fields:
                return self._object(f"`{spell(found)}` has no field `{step}`")
            found = parse_type(fields[step])
        return found

    def _of_template(self, template: ir.Template) -> Type:
        slots = [part for part in template.parts if isinstance(part, ir.Substitution)]
        if not slots:
            self._object("a string with no placeholder is a literal, not a template")
        for slot in slots:
            actual = self.type_of(slot.value)
            if actual != UNKNOWN and actual != parse_type(slot.type):
                self._object(f"a placeholder of type `{spell(actual)}` says `{slot.type}`")
            self.expect_no_binary(actual, "a string")
        return "string"

    def expect_no_binary(self, type_: Type, where: str) -> None:
        while isinstance(type_, ListType):
            type_ = type_.item
        if type_ in BINARY:
            self._object(f"`{type_}` cannot be put into {where}")

    def _of_binary(self, binary: ir.Binary) -> Type:
        sides = [self.type_of(binary.lhs), self.type_of(binary.rhs)]
        if binary.op in ("==", "!=", "<", "<=", ">", ">="):
            if sides[0] not in (*_TEXTS, "int", "float", "bool", UNKNOWN):
                self._object(f"`{spell(sides[0])}` cannot be compared")
            self._widest(sides)
            return "bool"
        if binary.op not in ("&&", "||", "+", "-"):
            return self._object(f"the language has no operator `{binary.op}`")
        operands = "bool" if binary.op in ("&&", "||") else "float"
        if not all(self._is_assignable(side, operands) for side in sides):
            return self._object(f"`{binary.op}` does not take {' and '.join(map(spell, sides))}")
        return self._widest(sides)

    def _widest(self, types: list[Type]) -> Type:
        widest: Type = UNKNOWN
        for type_ in types:
            if self._is_assignable(widest, type_):
                widest = type_
            elif not self._is_assignable(type_, widest):
                return self._object(f"`{spell(widest)}` and `{spell(type_)}` have no common type")
        return widest

    def _object(self, message: str) -> Type:
        self._found.append(Objection("types", message))
        return UNKNOWN
