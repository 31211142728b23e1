"""The sketch: a generated program as a typed tree.

A sketch leaves out everything that a compiler or a recording would derive: ids, declarations,
approvals, state reads and the cassette. So the shrinker can remove any part, and the rest still
makes a valid case.
"""

from collections.abc import Callable, Iterator
from typing import Literal, TypeAlias

import msgspec
from msgspec.structs import replace

from ingot_conform.fuzz.programs import data
from ingot_conform.suite.versions import NEWEST, RUNTIMES
from ingot_ref.document.ir import NodeKind
from ingot_ref.formats.prices import Price
from ingot_ref.io.jsonio import Json

MAIN = "fuzz.Main"
AGAIN = "again"
"""The input that tells a recursive agent whether to call itself again."""
STOP = "halfway"
"""The label of the checkpoint that a run may be asked to stop at."""

Flow: TypeAlias = "tuple[Step, ...]"
Limit: TypeAlias = Literal["steps", "tokens", "cost", "cap"]


class Expr(msgspec.Struct, frozen=True):
    """An expression: an operator with its `operands`, or a leaf with its `value`.

    A `literal` leaf holds any value, and a `words` leaf holds the fixed text of a template. A `ref`
    holds a path. A `state` or `memory` leaf holds the name of a field.
    """

    op: str
    type: str
    operands: "tuple[Expr, ...]" = ()
    value: Json = None


class ScriptedReply(msgspec.Struct, frozen=True):
    """A reply from a model, a tool or a person.

    A step that runs again cycles through its replies.
    """

    value: Json
    usage: tuple[int, ...] = (10, 5)
    model: str | None = "stub-1"
    fault: Literal["error", "stale", "unrecorded"] | None = None


class Step(msgspec.Struct, frozen=True):
    """A statement. An `agent.call` step also defines the agent, whose flow is its `body`."""

    kind: NodeKind
    name: str = ""
    """The name of the tool, agent, verifier, field, output, label or binder.

    An `agent.call` with no name calls the agent that it is in.
    """
    type: str = "json"
    """The type of the result, the field or the output."""
    into: str | None = None
    value: Expr | None = None
    """The prompt, condition, guard, source or value."""
    args: dict[str, Expr] = {}
    fallback: Expr | None = None
    body: Flow = ()
    otherwise: Flow = ()
    most: int = 1
    scope: Literal["state", "memory"] = "state"
    effects: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()
    replies: tuple[ScriptedReply, ...] = ()
    policy: dict[str, str] = {}
    """An agent's policy decision for each effect."""
    slack: dict[Limit, int] = {}
    """How far each of an agent's limits is above what it uses. A negative number makes it fail.

    Limits are relative so that they keep their effect while the program shrinks.
    """
    flawed: bool = False
    """Whether the step is ill-formed on purpose."""

    @property
    def defines_agent(self) -> bool:
        return self.kind == "agent.call" and bool(self.name) and not self.flawed

    @property
    def calls_itself(self) -> bool:
        return self.kind == "agent.call" and not self.name


class Avoided(msgspec.Struct, frozen=True, kw_only=True):
    """What the user asked to leave out of generated programs."""

    ingot_faults: bool = False
    """Leave out everything that Ingot 0.9.0 is known to get wrong."""
    de_facto: bool = False
    """Leave out everything whose result the specs do not state."""
    after: str = NEWEST
    """Leave out everything that was added after this version of the Runtime spec."""


NOTHING = Avoided()


class Sketch(msgspec.Struct, frozen=True):
    """A whole program: the main agent, whose `args` are the inputs, and the terms of its run."""

    main: Step
    initial: dict[str, Expr] = {}
    memory: dict[str, Expr] | None = None
    gates: Literal["granted", "last refused"] | None = None
    """How approvals are answered. `None` means that there is nobody to ask."""
    prices: tuple[Price, ...] | None = None
    stops: bool = False
    backwards: bool = False
    """Whether the document lists its nodes last to first."""
    escaped: bool = False
    """Whether its files are written in ASCII, on one line, and with Python's format for floats."""
    version: str = RUNTIMES[NEWEST].ir
    wrong_inputs: dict[str, Json] = {}
    withheld_input: str | None = None
    omits_an_output: bool = False
    avoided: Avoided = NOTHING
    """What the program avoids. Every shrunk form of it must avoid the same."""

    @property
    def stops_at_its_end(self) -> bool:
        return self.stops and any(last.name == STOP for last in self.main.body[-1:])


def program_of(*flow: Step) -> Sketch:
    return Sketch(Step("agent.call", MAIN, body=flow))


def literal(value: Json, type_: str) -> Expr:
    is_scalar = type_ in ("float", *data.STRINGS)
    return Expr("literal", data.type_of(value) if is_scalar else type_, value=value)


SAMPLING = {"temperature": literal(0.5, "float"), "max_tokens": literal(4096, "int")}
"""The arguments of a model call that are not part of its digest."""


def reference(name: str, type_: str) -> list[Expr]:
    """Return a reference to `name`, followed by one to each field inside it."""
    found = [Expr("ref", type_, value=(name,))]
    for whole in found:
        for field, field_type in data.RECORDS.get(whole.type, {}).items():
            found.append(Expr("ref", field_type, value=(*whole.value, field)))
    return found


def result_type(step: Step) -> str:
    """Return the type of the value that `step` binds."""
    if step.kind == "parallel":
        return data.list_of(result_type(step.body[-1])) if step.body else "json[]"
    if step.defines_agent:
        emits = [own for own in steps_in(step.body, callees=False) if own.kind == "artifact.emit"]
        return emits[-1].type if emits else "json"
    return step.type


def element_type(fan_out: Step) -> str:
    item = data.item_of(fan_out.value.type) if fan_out.value else None
    return item or "json"


def steps_in(flow: Flow, *, callees: bool = True) -> Iterator[Step]:
    for step in flow:
        yield step
        if callees or not step.defines_agent:
            yield from steps_in(step.body + step.otherwise, callees=callees)


def expressions_of(step: Step) -> Iterator[Expr]:
    """Yield the step's own expressions, each after its operands. Nested steps are left out."""
    for expression in (step.value, *step.args.values(), step.fallback):
        if expression is not None:
            yield from parts_of(expression)


def parts_of(expression: Expr) -> Iterator[Expr]:
    for operand in expression.operands:
        yield from parts_of(operand)
    yield expression


def effects_of(flow: Flow) -> list[str]:
    return sorted({effect for step in steps_in(flow) for effect in step.effects})


def with_leaves(step: Step, change: Callable[[Expr], Expr]) -> Step:
    """Return `step` with `change` applied to each leaf of its own expressions."""

    def changed(expression: Expr) -> Expr:
        if not expression.operands:
            return change(expression)
        return replace(expression, operands=tuple(map(changed, expression.operands)))

    return replace(
        step,
        value=changed(step.value) if step.value else None,
        args={name: changed(value) for name, value in step.args.items()},
        fallback=changed(step.fallback) if step.fallback else None,
    )


def with_steps(flow: Flow, change: Callable[[Step], Flow]) -> Flow:
    """Return `flow` with each step, at any depth, replaced by the steps that `change` returns."""
    inner = (
        replace(
            step, body=with_steps(step.body, change), otherwise=with_steps(step.otherwise, change)
        )
        for step in flow
    )
    return tuple(new for step in inner for new in change(step))
