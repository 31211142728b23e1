"""Evaluates values (Agent IR 0.1 §5).

Evaluation emits no event, costs no step and has no effect.
"""

from collections.abc import Callable, Iterable
from typing import Any

from ingot_ref.document import ir, types
from ingot_ref.errors import MalformedIr, StateNotSet, TypeMismatch
from ingot_ref.interpreter import operators, sizes
from ingot_ref.interpreter.frame import Frame
from ingot_ref.interpreter.protocols import Context
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json


def evaluate(frame: Frame, value: ir.Value) -> Json:
    return _FORMS[type(value)](frame, value)  # [values.pure]


def evaluate_arguments(frame: Frame, arguments: Iterable[ir.Argument]) -> Context:
    return [(argument.name, evaluate(frame, argument.value)) for argument in arguments]


def evaluate_condition(frame: Frame, value: ir.Value) -> bool:
    result = evaluate(frame, value)
    if type(result) is not bool:  # [flow.branch-boolean] [flow.guard-boolean] [verify.boolean]
        raise TypeMismatch(f"a condition must be a boolean, and this is {types.describe(result)}")
    return result


def render(value: Json, type_text: str = "string") -> str:
    """Return the text that represents `value` in a prompt or a template."""
    if type(value) is str:  # [templates.rendering]
        return value
    if value is None:
        return ""
    # [templates.json]
    return (jsonio.pretty if type_text == "json" else jsonio.compact)(value).decode()


def read_field(frame: Frame, scope: ir.Scope | None, field: str) -> Json:
    try:
        return (frame.memory if scope == "memory" else frame.state)[field]
    except KeyError:
        # [state.unset]
        raise StateNotSet(f"`{scope or 'state'}.{field}` was read before it was written") from None


def _constant(frame: Frame, constant: ir.Constant) -> Json:
    return constant.value  # [values.literal]


def _reference(frame: Frame, ref: ir.Ref) -> Json:
    path = ref.path
    if not path:
        raise MalformedIr("a reference has an empty path")
    if ref.scope in ("state", "memory"):  # [values.store-ref]
        value = read_field(frame, ref.scope, path[0])
    elif path[0] in frame.bindings:
        value = frame.bindings[path[0]]  # [values.ref]
    else:
        raise MalformedIr(f"nothing is bound to `{path[0]}` here")  # [values.unresolved]
    return value if len(path) == 1 else _follow_fields(frame, ref, value)


def _follow_fields(frame: Frame, ref: ir.Ref, value: Json) -> Json:
    path = ref.path
    for length, field in enumerate(path[1:], 2):
        # An optional field may be absent, and then reads as null (Language 0.2 §6).
        if type(value) is not dict or not (
            field in value or types.NULL in frame.program.declared.of_path(ref.scope, path[:length])
        ):
            raise TypeMismatch(f"`{'.'.join(path)}`: {types.describe(value)} has no `{field}`")
        value = value.get(field)
    return value


def _list(frame: Frame, form: ir.ListOf) -> Json:
    return sizes.checked_list([evaluate(frame, item) for item in form.items])  # [values.list]


def _template(frame: Frame, template: ir.Template) -> Json:
    pieces, length = [], 0
    for part in template.parts:
        if type(part) is ir.Text:
            pieces.append(part.value)
        elif frame.program.types.holds_binary(part.type):  # [templates.no-binary]
            raise TypeMismatch(f"a `{part.type}` holds a `file` or `bytes`, so it cannot be text")
        else:
            piece = render(evaluate(frame, part.value), part.type)
            pieces.append(piece)
            length += len(piece)
            # Check before rendering the next piece. The fixed text is small by comparison.
            sizes.check(length)
    return sizes.checked_text("".join(pieces))  # [templates.parts]


def _unary(frame: Frame, unary: ir.Unary) -> Json:
    apply = operators.UNARY.get(unary.op)
    if apply is None:
        raise MalformedIr(f"there is no unary operator `{unary.op}`")  # [values.closed-set]
    return apply(evaluate(frame, unary.operand))


def _binary(frame: Frame, binary: ir.Binary) -> Json:
    """Apply a binary operator. Both sides are always evaluated, even for `&&` and `||`."""
    apply = operators.BINARY.get(binary.op)
    if apply is None:
        raise MalformedIr(f"there is no binary operator `{binary.op}`")
    return apply(evaluate(frame, binary.lhs), evaluate(frame, binary.rhs))


def _builtin(frame: Frame, call: ir.Builtin) -> Json:
    if call.name not in operators.BUILTINS or not call.args:
        raise MalformedIr(f"there is no builtin `{call.name}` of {len(call.args)} argument(s)")
    first, *_ignored = [evaluate(frame, argument) for argument in call.args]
    return operators.BUILTINS[call.name](first)


def _unknown(frame: Frame, unknown: ir.Unknown) -> Json:
    raise MalformedIr("a value of kind `unknown` cannot be evaluated")  # [startup.unknown-value]


_FORMS: dict[type, Callable[[Frame, Any], Json]] = {
    ir.Constant: _constant,
    ir.Ref: _reference,
    ir.ListOf: _list,
    ir.Template: _template,
    ir.Unary: _unary,
    ir.Binary: _binary,
    ir.Builtin: _builtin,
    ir.Unknown: _unknown,
}
