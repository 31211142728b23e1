"""Builds IR values. Wherever a value is expected, plain JSON is taken as a literal."""

from ingot_ref.document.types import LITERAL_TYPES
from ingot_ref.io.jsonio import Json


class Form(dict[str, Json]):
    """An IR value. The class distinguishes it from a plain dict, which would become a literal."""


def form(value: Json) -> Form:
    return value if isinstance(value, Form) else literal(value)


def literal(value: Json, type_: str | None = None) -> Form:
    return Form(kind="literal", type=type_ or LITERAL_TYPES.get(type(value), "json"), value=value)


def ref(*path: str, scope: str = "binding") -> Form:
    return Form(kind="ref", scope=scope, path=list(path))


def given(*path: str) -> Form:
    """Return a reference to an input."""
    return ref(*path, scope="input")


def items(*values: Json) -> Form:
    return Form(kind="list", items=[form(value) for value in values])


def slot(value: Json, type_: str = "string") -> Form:
    """Return a substitution in a template, which is rendered as `type_`."""
    return Form(kind="value", value=form(value), type=type_)


def text(*parts: str | Form) -> Form:
    """Return a template. A value that is not wrapped in `slot` is substituted as a string."""
    return Form(kind="template", parts=[_part(part) for part in parts])


def _part(part: str | Form) -> Form:
    if isinstance(part, str):
        return Form(kind="text", value=part)
    return part if part["kind"] == "value" else slot(part)


def unary(op: str, operand: Json) -> Form:
    return Form(kind="unary", op=op, operand=form(operand))


def binary(lhs: Json, op: str, rhs: Json) -> Form:
    return Form(kind="binary", op=op, lhs=form(lhs), rhs=form(rhs))


def length(value: Json) -> Form:
    return Form(kind="builtin", name="len", args=[form(value)])
