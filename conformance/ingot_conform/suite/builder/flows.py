"""Builds IR nodes and documents. A region is a list of nodes, and `agent` numbers and links them.

A node is a dict, so `{**node, "next": "n9"}` sets or overrides any field.
"""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import msgspec

from ingot_conform.suite.builder.values import form, items
from ingot_ref.document import ir
from ingot_ref.io.jsonio import Json

Object: TypeAlias = dict[str, Json]
Arguments: TypeAlias = Mapping[str, Json] | None

_NODE_KEYS = [field.encode_name for field in msgspec.structs.fields(ir.Node)]
_DOCUMENT_KEYS = [field.encode_name for field in msgspec.structs.fields(ir.AgentIr)]
_VALUE_KEYS = ("prompt", "fallback", "condition", "source", "guard", "value")


def _node(kind: str, args: Arguments = None, **fields: Json) -> Object:
    """Return a node without the fields that are `None`.

    For a null literal, pass `literal(None)`.
    """
    node = {key: value for key, value in fields.items() if value is not None}
    node |= {key: form(node[key]) for key in _VALUE_KEYS if key in node}
    if args:
        node["args"] = [{"name": name, "value": form(value)} for name, value in args.items()]
    return {"kind": kind, **node}


def ask(
    prompt: Json,
    type_: str = "text",
    args: Arguments = None,
    *,
    into: str | None = None,
    fallback: Json = None,
) -> Object:
    """Return an `llm.call` node. `into` names its binding."""
    fields = {"prompt": prompt, "responseType": type_, "binding": into, "fallback": fallback}
    return _node("llm.call", args, effects=["model_access"], **fields)


def tool(
    name: str,
    result: str = "string",
    effects: Sequence[str] = (),
    params: Mapping[str, str] | None = None,
) -> Object:
    """Return a tool declaration. `agent` lists every tool that is passed to a `call`."""
    signature = {"params": record(**params or {})["fields"], "result": result}
    grant = {"ref": f"mcp:{name}", "name": name, "transport": "mcp", "effects": sorted(effects)}
    return {**grant, "signature": signature}


def call(
    grant: Object, args: Arguments = None, *, into: str | None = None, fallback: Json = None
) -> Object:
    fields = {"tool": grant["ref"], "binding": into, "fallback": fallback, "$grant": grant}
    return _node("tool.call", args, effects=grant["effects"] or None, **fields)


def delegate(
    callee: str,
    args: Arguments = None,
    *,
    into: str | None = None,
    fallback: Json = None,
    effects: Sequence[str] = ("model_access",),
) -> Object:
    """Return an `agent.call` node."""
    fields = {"agent": callee, "binding": into, "fallback": fallback}
    return _node("agent.call", args, effects=list(effects) or None, **fields)


def consult(
    question: Json, choices: Sequence[str] = (), args: Arguments = None, *, into: str | None = None
) -> Object:
    args = dict(args or {})
    if choices:
        args = {"choices": items(*choices), **args}
    fields = {"prompt": question, "responseType": "string", "binding": into}
    return _node("consult", args, effects=["human"], **fields)


def gate(*effects: str, label: str | None = "approval required before the call") -> Object:
    """Return an `approval` node."""
    return _node("approval", label=label, effects=list(effects) or None)


def branch(
    condition: Json, then: Sequence[Object] = (), otherwise: Sequence[Object] = ()
) -> Object:
    return _node("branch", condition=condition, then=then) | {"else": otherwise}


def loop(most: int | None, *body: Object, guard: Json = None) -> Object:
    return _node("loop", maxIterations=most, guard=guard, body=body)


def parallel(source: Json, binder: str, *body: Object, into: str | None = None) -> Object:
    return _node("parallel", source=source, binder=binder, mode="map", body=body, binding=into)


def verify(verifier: str, condition: Json = None, args: Arguments = None) -> Object:
    return _node("verify", args, verifier=verifier, condition=condition)


def read(field: str, *, scope: str | None = None, into: str | None = None) -> Object:
    """Return a `state.read`.

    Like the compiler's, it binds `$SCOPE.FIELD` unless `into` is given.
    """
    binding = into or f"${scope or 'state'}.{field}"
    return _node("state.read", field=field, scope=scope, binding=binding)


def write(field: str, value: Json, *, scope: str | None = None) -> Object:
    return _node("state.write", field=field, scope=scope, value=form(value))


def emit(output: str, value: Json, type_: str = "json") -> Object:
    """Return an `artifact.emit`. `agent` declares its output, unless `outputs` is given there."""
    return _node("artifact.emit", output=output, value=form(value)) | {"$type": type_}


def checkpoint(label: str | None, *, resumable: bool = True) -> Object:
    """Return a `checkpoint`. It is marked resumable only if it ends up at the top level."""
    return _node("checkpoint", label=label) | {"$resumable": resumable}


def record(**fields: str) -> Object:
    return {"fields": [{"name": name, "type": type_} for name, type_ in fields.items()]}


def policy(**decisions: str) -> Object:
    return {subject: {"decision": decisions[subject]} for subject in sorted(decisions)}


def agent(*flow: Object, name: str = "conformance.Main", **fields: Json) -> Object:
    """Return an IR document. `fields` sets any of its keys, such as `inputs` or `budget`."""
    nodes: list[Object] = []
    entry = _link(flow, nodes, top_level=True)
    grants = {node["$grant"]["ref"]: node["$grant"] for node in nodes if "$grant" in node}
    document = {
        "irVersion": "0.4",
        "language": "0.4",
        "agent": name,
        "inputs": {},
        "outputs": {n["output"]: f"artifact<{n['$type']}>" for n in nodes if "$type" in n},
        "requirements": {"model": {"mode": "unspecified"}},
        "budget": {},
        "policy": {},
        "effects": sorted({effect for node in nodes for effect in node.get("effects", ())}),
        "entry": entry,
        "nodes": [_in_order(node, _NODE_KEYS) for node in nodes],
    }
    if grants:
        document["tools"] = list(grants.values())
    return _in_order(document | fields, _DOCUMENT_KEYS)


def _link(region: Sequence[Object], nodes: list[Object], top_level: bool) -> str | None:
    """Add a region's nodes to `nodes`, and return the id of the first."""
    own = []
    for written in region:
        node = {"id": f"n{len(nodes)}", **written}
        nodes.append(node)
        own.append(node)
        if top_level and node.get("$resumable"):
            node.setdefault("resumable", True)
        for key in ("then", "else", "body"):
            if isinstance(node.get(key), (list, tuple)):
                inner = node.pop(key)
                if inner:
                    node[key] = _link(inner, nodes, top_level=False)
    for index, node in enumerate(own, 1):
        node.setdefault("next", own[index]["id"] if index < len(own) else None)
    return own[0]["id"] if own else None


def _in_order(fields: Object, keys: list[str]) -> Object:
    known = {key: fields[key] for key in keys if key in fields}
    return known | {key: value for key, value in fields.items() if not key.startswith("$")}
