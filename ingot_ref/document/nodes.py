"""A class for each kind of node, and a table of facts about the kinds (Agent IR 0.1 §4)."""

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
    """A call to a model, a tool or an agent. It can fail, so it may have a fallback."""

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
    mode: Literal["map"] | None  # [flow.map-mode] [flow.unknown-mode]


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
    """A node that lacks a field or names something undeclared. A run fails when it reaches one."""

    fault: str


class Kind(msgspec.Struct, frozen=True):
    """What the rest of the kit needs to know about one kind of node."""

    fields: type[Node]
    events: tuple[str, ...]
    """The events that it writes after `nodeStarted`, in order, when it succeeds."""
    keyword: str | None
    """The keyword that starts it in Ingot source, or `None` if the compiler inserts the node."""
    since: str = "0.1"
    """The version of the Agent IR that introduced it."""
    costs_a_step: bool = False
    binds: bool = False
    """Whether it has a result. The `binding` of any other kind is never bound."""
    regions: tuple[str, ...] = ()
    """The keys that name the first node of each region inside it."""
    each_pass: str | None = None
    """The event that begins each pass through its body, if it repeats one."""
    because: Literal["model", "tool", "agent"] | None = None
    """The `because` of its `fallbackTaken` event. Kinds without one cannot have a `fallback`."""
    rows: Literal["interactions", "toolCalls", "consultations"] | None = None
    """The list in a cassette that holds its recorded answers."""
    asks_a_person: bool = False
    fits_a_fan_out: bool = True
    """Whether a compiler allows it in the body of a `parallel`."""


# fmt: off
KINDS: dict[str, Kind] = {
    "llm.call":      Kind(LlmCall, ("modelCall",), "ask",
                          costs_a_step=True, binds=True, because="model", rows="interactions"),
    "tool.call":     Kind(ToolCall, ("toolCall",), "call",
                          costs_a_step=True, binds=True, because="tool", rows="toolCalls"),
    "agent.call":    Kind(AgentCall, ("agentCall",), "call",
                          costs_a_step=True, binds=True, because="agent"),
    "branch":        Kind(Branch, ("branchTaken",), "if", regions=("then", "else")),
    "parallel":      Kind(Parallel, (), "parallel",
                          binds=True, regions=("body",), each_pass="mapIteration"),
    "loop":          Kind(Loop, (), "loop", regions=("body",), each_pass="loopIteration"),
    "approval":      Kind(Approval, ("approvalRequested", "approvalDecided"), None,
                          asks_a_person=True),
    "consult":       Kind(Consult, ("consultationAsked", "consultationAnswered"), "consult",
                          since="0.3", costs_a_step=True, binds=True, rows="consultations",
                          asks_a_person=True, fits_a_fan_out=False),
    "verify":        Kind(Verify, ("verified",), "verify"),
    "state.read":    Kind(StateRead, (), None, binds=True),
    "state.write":   Kind(StateWrite, ("stateWritten",), None, fits_a_fan_out=False),
    "artifact.emit": Kind(Emit, ("emitted",), "emit", fits_a_fan_out=False),
    "checkpoint":    Kind(Checkpoint, ("checkpoint",), "checkpoint", fits_a_fan_out=False),
}
# fmt: on

ANSWERED_BY_A_CASSETTE = frozenset(name for name, kind in KINDS.items() if kind.rows)


def regions(node: ir.Node | Node) -> dict[str, str | None]:
    """Return the first node of each region inside `node`, by the key that names the region."""
    return {
        key: getattr(node, "otherwise" if key == "else" else key, None)
        for key in KINDS[node.kind].regions
    }


def narrow(written: ir.Node) -> Node:
    """Convert a node as written to the class for its kind, or to `Malformed` if it does not fit."""
    try:
        return msgspec.convert(written, KINDS[written.kind].fields, from_attributes=True)
    except msgspec.ValidationError as error:
        name = re.findall(r"\$\.(\w+)", str(error))[-1]
        key = next(f.encode_name for f in msgspec.structs.fields(ir.Node) if f.name == name)
        value = getattr(written, name)
        # [startup.node-fields]
        fault = f"needs `{key}`" if value is None else f"cannot have the `{key}` `{value}`"
        return malformed(written, f"a node of kind `{written.kind}` {fault}")


def malformed(written: ir.Node, fault: str) -> Malformed:
    return Malformed(written.id, written.kind, written.binding, written.next, fault)
