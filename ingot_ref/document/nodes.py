"""The 13 kinds of node, each with the fields that it uses (Agent IR 0.1 §4)."""

import re
from typing import Literal

import msgspec

from ingot_ref.document import ir
from ingot_ref.document.ir import Argument, Scope, Value


class Node(msgspec.Struct, frozen=True, gc=False):
    id: str
    kind: ir.NodeKind
    binding: str | None
    next: str | None


class Call(Node, frozen=True):
    """A node that makes an attempt, and so may have a fallback."""

    args: tuple[Argument, ...]
    effects: tuple[str, ...]
    fallback: Value | None


class LlmCall(Call, frozen=True):
    prompt: Value
    response_type: str


class ToolCall(Call, frozen=True):
    tool: str


class AgentCall(Call, frozen=True):
    agent: str


class Branch(Node, frozen=True):
    condition: Value
    then: str | None
    otherwise: str | None


class Parallel(Node, frozen=True):
    source: Value
    binder: str
    body: str | None
    mode: Literal["map"] | None


class Loop(Node, frozen=True):
    max_iterations: int | None
    guard: Value | None
    body: str | None


class Approval(Node, frozen=True):
    effects: tuple[str, ...]
    label: str | None


class Consult(Node, frozen=True):
    prompt: Value
    args: tuple[Argument, ...]
    effects: tuple[str, ...]


class Verify(Node, frozen=True):
    verifier: str
    args: tuple[Argument, ...]
    condition: Value | None


class StateRead(Node, frozen=True):
    field: str
    scope: Scope | None


class StateWrite(Node, frozen=True):
    field: str
    scope: Scope | None
    value: Value


class Emit(Node, frozen=True):
    output: str
    value: Value


class Checkpoint(Node, frozen=True):
    label: str | None
    resumable: bool


class Malformed(Node, frozen=True):
    """A node that lacks a field, or names what is not declared. It fails the run that gets here."""

    fault: str


KINDS: dict[ir.NodeKind, type[Node]] = {
    "llm.call": LlmCall,
    "tool.call": ToolCall,
    "agent.call": AgentCall,
    "branch": Branch,
    "parallel": Parallel,
    "loop": Loop,
    "approval": Approval,
    "consult": Consult,
    "verify": Verify,
    "state.read": StateRead,
    "state.write": StateWrite,
    "artifact.emit": Emit,
    "checkpoint": Checkpoint,
}
BINDING_KINDS = ("llm.call", "tool.call", "agent.call", "parallel", "consult", "state.read")
"""Those that have a result. The `binding` of any other is never bound."""


def narrow(written: ir.Node) -> Node:
    """`written` as the class of its kind."""
    try:
        return msgspec.convert(written, KINDS[written.kind], from_attributes=True)
    except msgspec.ValidationError as error:
        name = re.findall(r"\$\.(\w+)", str(error))[-1]
        key = next(f.encode_name for f in msgspec.structs.fields(ir.Node) if f.name == name)
        value = getattr(written, name)
        fault = f"needs `{key}`" if value is None else f"cannot have the `{key}` `{value}`"
        return malformed(written, f"a node of kind `{written.kind}` {fault}")


def malformed(written: ir.Node, fault: str) -> Malformed:
    return Malformed(written.id, written.kind, written.binding, written.next, fault)
