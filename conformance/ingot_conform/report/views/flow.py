"""An IR document, shown as a few lines that read like a program."""

from collections.abc import Iterator

import msgspec

from ingot_ref import limits
from ingot_ref.document import ir
from ingot_ref.errors import RunError
from ingot_ref.io import jsonio

_DECLARATIONS = ("inputs", "outputs", "types", "state", "persistent", "budget", "policy")
_NAMED = ("binder", "mode", "maxIterations", "responseType", "scope", "resumable", "effects")


def outline(artifact: bytes) -> Iterator[str]:
    try:
        document = ir.parse_ir(artifact)
    except RunError as error:
        yield str(error)
        return
    yield f"agent {document.agent}"
    for name in _DECLARATIONS:
        if declared := msgspec.to_builtins(getattr(document, name)):
            yield f"  {name} {_json(declared)}"
    yield from _region({node.id: node for node in document.nodes}, document.entry, 1)


def _region(unseen: dict[str, ir.Node], node_id: str | None, depth: int) -> Iterator[str]:
    indent = "  " * depth
    while node_id is not None:
        if node_id not in unseen or depth > limits.REGION_DEPTH:
            yield f"{indent}on to {node_id}"
            return
        node = unseen.pop(node_id)
        yield f"{indent}{_node(node)}"
        yield from _region(unseen, node.body or node.then, depth + 1)
        if node.otherwise is not None:
            yield f"{indent}else"
            yield from _region(unseen, node.otherwise, depth + 1)
        node_id = node.next


def _node(node: ir.Node) -> str:
    words = [f"{node.id}:"]
    if node.binding:
        words += [node.binding, "="]
    words.append(node.kind)
    words += filter(None, [node.tool, node.agent, node.verifier, node.field, node.output])
    if node.label is not None:
        words.append(_json(node.label))
    words += map(_value, filter(None, [node.prompt, node.condition, node.source, node.value]))
    if node.args:
        words.append(f"({', '.join(f'{a.name}: {_value(a.value)}' for a in node.args)})")
    if node.guard:
        words += ["while", _value(node.guard)]
    if node.fallback:
        words += ["else", _value(node.fallback)]
    written = msgspec.to_builtins(node)
    return " ".join(words + [f"{key}={_json(written[key])}" for key in _NAMED if key in written])


def _value(value: ir.Value) -> str:
    match value:
        case ir.Constant():
            return _json(value.value)
        case ir.Ref():
            path = ".".join(value.path)
            return f"{value.scope}.{path}" if value.scope in ("state", "memory") else path
        case ir.ListOf():
            return f"[{', '.join(map(_value, value.items))}]"
        case ir.Template():
            return f'"{"".join(map(_part, value.parts))}"'
        case ir.Unary():
            return f"{value.op}{_value(value.operand)}"
        case ir.Binary():
            return f"({_value(value.lhs)} {value.op} {_value(value.rhs)})"
        case ir.Builtin():
            return f"{value.name}({', '.join(map(_value, value.args))})"
    return "<unknown>"


def _part(part: ir.Text | ir.Substitution) -> str:
    if isinstance(part, ir.Text):
        return _json(part.value)[1:-1]
    return f"${{{_value(part.value)}: {part.type}}}"


def _json(value: object) -> str:
    return jsonio.compact(value).decode()
