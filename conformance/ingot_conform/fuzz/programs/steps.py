"""Generates well-typed flows that a compiler could write. They fail only at a planned step."""

from collections.abc import Callable
from typing import TypeAlias

import msgspec
from msgspec.structs import replace

from ingot_conform.fuzz.programs import data
from ingot_conform.fuzz.programs.data import FIELDS, MODELS
from ingot_conform.fuzz.programs.expressions import Expressions
from ingot_conform.fuzz.programs.randomness import RandomSource
from ingot_conform.fuzz.programs.sketch import (
    SAMPLING,
    Expr,
    Flow,
    Limit,
    ScriptedReply,
    Step,
    effects_of,
    element_type,
    literal,
    reference,
    result_type,
    steps_in,
)
from ingot_ref.io.jsonio import Json

EFFECTS = ("network", "filesystem_read", "filesystem_write", "external_write", "secret_access")

_PARAMETERS = ("context", "b", "a", "Zed", "a_b", "aB")
_CALLS = ("llm.call", "llm.call", "tool.call", "tool.call", "agent.call")
_PURE = (*_CALLS, "branch", "loop", "parallel", "verify")
_KINDS = (*_PURE, "state.write", "state.write", "artifact.emit", "checkpoint", "consult")
_NESTING = ("branch", "loop", "parallel", "agent.call")
_DEEPEST = 3

FailingStep: TypeAlias = "Callable[[Writer], Step]"


class SharedState(msgspec.Struct):
    """The state that all the agents of one program share while they are generated."""

    rng: RandomSource
    steps_left: int
    failing_step: "FailingStep | None" = None
    """The generator of the step at which the run is to fail. It is cleared once it is used."""
    initial: dict[str, Expr] = {}
    names: set[str] = set()

    def name(self, stem: str) -> str:
        """Return a name that is not yet used in the program."""
        name = self.rng.pick(data.BUILT_IN_NAMES) if self.rng.sometimes("built-in names", 3) else ""
        if not name or name in self.names:
            name = f"{stem}{len(self.names)}"
        self.names.add(name)
        return name


class Writer(msgspec.Struct):
    """Generates the steps of one region, tracking what can be read there and what is allowed."""

    shared: SharedState
    readable: list[Expr] = []
    outputs: dict[str, str] = {}
    decisions: dict[str, str | None] = {}
    """The agent's policy for each effect that is not simply allowed."""
    depth: int = 0
    repeats: bool = False
    fans_out: bool = False
    has_one_output: bool = False

    @property
    def rng(self) -> RandomSource:
        return self.shared.rng

    @property
    def values(self) -> Expressions:
        return Expressions(self.rng, self.readable)

    def inner(self, **changes: bool) -> "Writer":
        return replace(self, readable=list(self.readable), depth=self.depth + 1, **changes)

    def flow(self, most: int) -> Flow:
        """Return up to `most` random statements, perhaps with the planned failure among them."""
        shared = self.shared
        flow: list[Step] = []
        while len(flow) < most and shared.steps_left > 0:
            shared.steps_left -= 1
            is_due = (
                shared.failing_step
                and not self.fans_out
                and self.rng.chance(1, 3 * shared.steps_left + 3)
            )
            flow += self.failing_step() if is_due else self._statement()
        return tuple(flow)

    def failing_step(self) -> Flow:
        failing_step, self.shared.failing_step = self.shared.failing_step, None
        return (self.bound(failing_step(self)),) if failing_step else ()

    def bound(self, step: Step) -> Step:
        """Return `step` with a name for its result, if it has one. Later steps can read that."""
        if step.kind not in (*_CALLS, "parallel", "consult"):
            return step
        name = self.shared.name("v")
        self.readable += reference(name, result_type(step))
        return replace(step, into=name)

    def _statement(self) -> Flow:
        kinds = _PURE if self.fans_out else _KINDS
        allowed = [kind for kind in kinds if self.depth < _DEEPEST or kind not in _NESTING]
        kind = self.rng.feature(allowed, "llm.call")
        if kind == "loop" and not self.fans_out and self.rng.sometimes("state.write"):
            return self._counted_loop()
        step = _STEP[kind](self)
        return (step if step.replies and self.rng.sometimes("no binding", 8) else self.bound(step),)

    def ask(self, type_: str | None = None) -> Step:
        rng, values = self.rng, self.values
        args = self.arguments("context")
        if rng.sometimes("system"):
            args = {"system": values.of("string", 1), **args}
        if rng.sometimes("sampling", 3):
            args |= SAMPLING
        type_ = type_ or data.any_type(rng)
        return self._attempt(Step("llm.call", "", type_, value=values.of("string"), args=args))

    def call(self, type_: str | None = None) -> Step:
        rng, args = self.rng, self.arguments("arguments")
        if handles := [known for known in self.readable if not data.fits(known.type, "json")]:
            args["handle"] = rng.pick(handles)
        type_ = type_ or data.declared_type(rng)
        effects = tuple(sorted(rng.some(EFFECTS, 2))) if rng.has("effects") else ()
        name = self.shared.name("web.get")
        return self._attempt(Step("tool.call", name, type_, args=args, effects=effects))

    def arguments(self, feature: str) -> dict[str, Expr]:
        rng = self.rng
        names = _PARAMETERS + (data.BUILT_IN_NAMES[:2] if rng.has("built-in names") else ())
        chosen = rng.some(names, 3 if rng.has(feature) else 0)
        return {name: self.values.anything(1) for name in chosen}

    def _attempt(self, step: Step) -> Step:
        if self.rng.sometimes("fallbacks"):
            step = replace(step, fallback=self.values.of(step.type, 1))
        passes = 3 if self.repeats else 1
        fails = [bool(step.fallback) and self.rng.chance(1, 2) for _ in range(passes)]
        return replace(step, replies=tuple(self.reply(step, failing) for failing in fails))

    def reply(self, step: Step, fails: bool = False) -> ScriptedReply:
        """Return a random reply for a call. With `fails`, it is one that makes the call fail."""
        rng, is_tool = self.rng, step.kind == "tool.call"
        if fails and is_tool and (step.type == "json" or rng.chance(1, 2)):
            return ScriptedReply(1, fault="error")
        if fails and step.type != "json":
            value = data.ill_typed_value(rng, step.type)
        else:
            value = data.value(rng, step.type)
        if is_tool:
            return ScriptedReply(
                value if rng.allows("null results") else _not_null(value, step.type)
            )
        usage: tuple[int, ...] = rng.pick((10, 1, 0, 333)), rng.pick((5, 1, 0, 77))
        if rng.sometimes("cache reads"):
            usage += (rng.below(usage[0] + 1),)
        return ScriptedReply(
            value, usage, rng.pick((*MODELS, None)) if rng.has("models") else MODELS[0]
        )

    def consult(self) -> Step:
        rng = self.rng
        choices = tuple(dict.fromkeys(data.string(rng) for _ in range(rng.pick((0, 2, 3)))))
        answers = tuple(ScriptedReply(rng.pick(choices or [data.string(rng)])) for _ in range(2))
        question, args = self.values.of("string"), self.arguments("context")
        return Step("consult", "", "string", None, question, args, choices=choices, replies=answers)

    def delegate(self) -> Step:
        """Return a call to a new random sub-agent."""
        rng = self.rng
        args = {self.shared.name("p"): self.values.anything(1) for _ in range(rng.below(3))}
        callee = Writer(
            self.shared, depth=self.depth + 1, repeats=self.repeats, has_one_output=True
        )
        callee.enter(args)
        flow = callee.flow(rng.below(4))
        if rng.chance(1, 2):
            flow += callee.failing_step()
        flow += (callee.emit(),)
        step = callee.agent(f"fuzz.Helper{len(self.shared.names)}", args, flow)
        self.shared.names.add(step.name)
        fallback = self.values.of(flow[-1].type, 1) if rng.has("fallbacks") else None
        return replace(step, type=flow[-1].type, fallback=fallback)

    def enter(self, inputs: dict[str, Expr]) -> None:
        """Make an agent's inputs and the persistent fields readable."""
        for name, given in inputs.items():
            self.readable += reference(name, given.type)
        self.readable += [Expr("memory", FIELDS[name], value=name) for name in self.shared.initial]

    def agent(self, name: str, inputs: dict[str, Expr], flow: Flow) -> Step:
        """Return the step that defines an agent, with a random policy and random limits."""
        rng, used = self.rng, effects_of(flow)
        policy: dict[str, str | None] = {}
        for effect in EFFECTS:
            if effect in used:
                policy[effect] = "requireApproval" if rng.sometimes("gates") else "allow"
            elif rng.sometimes("idle rules", 3):
                policy[effect] = rng.pick(("allow", "deny"))
        rules = {effect: rule for effect, rule in (policy | self.decisions).items() if rule}
        # Only an agent with no callees gets limits, because runtimes may differ on whether a
        # callee's steps count, and on when its tokens do.
        is_leaf = all(step.kind != "agent.call" for step in steps_in(flow))
        limits: tuple[Limit, ...] = ("steps", "tokens") if is_leaf else ()
        slack = {limit: rng.pick((0, 0, 1, 9)) for limit in limits if rng.sometimes(limit)}
        return Step("agent.call", name, args=inputs, body=flow, policy=rules, slack=slack)

    def branch(self) -> Step:
        condition = self.values.of("bool")
        then, otherwise = (self.inner().flow(self.rng.below(3)) for _ in range(2))
        return Step("branch", value=condition, body=then, otherwise=otherwise)

    def loop(self) -> Step:
        guard = self.values.of("bool") if self.rng.chance(1, 2) else None
        most = self.rng.pick((1, 2, 3, 0, 2 if self.repeats else 11))
        body = self.inner(repeats=True).flow(self.rng.pick((1, 2, 3, 0)))
        return Step("loop", value=guard, body=body, most=most)

    def _counted_loop(self) -> Flow:
        count = Expr("state", "int", value=f"pass{self.depth}")
        start = Step("state.write", count.value, "int", value=literal(0, "int"))
        advance = replace(start, value=Expr("+", "int", (count, literal(1, "int"))))
        self.readable.append(count)
        guard = Expr("<", "bool", (count, literal(self.rng.below(4), "int")))
        loop = self.loop()
        return start, replace(loop, value=guard, body=(*loop.body, advance))

    def parallel(self) -> Step:
        source = self.values.of(f"{data.any_type(self.rng, listed=False)}[]")
        step = Step("parallel", self.shared.name("item"), value=source)
        inner = self.inner(repeats=True, fans_out=True)
        inner.readable += reference(step.name, element_type(step))
        body = inner.flow(self.rng.below(3))
        if not body or body[-1].into is None or not data.fits(body[-1].type, "json"):
            last = inner.call("string") if self.rng.sometimes("tool.call") else inner.ask()
            body += (inner.bound(last),)
        return replace(step, body=body)

    def verify(self) -> Step:
        condition = self.values.truth() if self.rng.chance(2, 3) else None
        return Step("verify", "Sourced", value=condition, args=self.arguments("arguments"))

    def write(self) -> Step:
        persists = bool(self.shared.initial) and self.rng.chance(1, 2)
        name = self.rng.pick(list(self.shared.initial if persists else FIELDS))
        type_ = FIELDS[name]
        # In a loop, a text or a list that is built from itself would grow exponentially.
        value = self.values.of(type_, 0 if self.repeats and type_ not in ("int", "float") else 2)
        if persists:
            return Step("state.write", name, type_, value=value, scope="memory")
        if type_ == "string" and self.rng.sometimes("built-in names"):
            name = self.rng.pick(data.BUILT_IN_NAMES[:3])
        self.readable.append(Expr("state", type_, value=name))
        return Step("state.write", name, type_, value=value)

    def emit(self) -> Step:
        rng, outputs = self.rng, self.outputs
        if outputs and (self.has_one_output or self.depth or rng.chance(1, 3)):
            name = rng.pick(list(outputs))
        else:
            name = self.shared.name("out")
            outputs[name] = rng.pick(("json", "text", "markdown", data.any_type(rng)))
        return Step("artifact.emit", name, outputs[name], value=self.values.of(outputs[name]))

    def checkpoint(self) -> Step:
        return Step("checkpoint", data.string(self.rng))


def _not_null(value: Json, type_: str) -> Json:
    return data.plain(type_) if value is None else value


_STEP: dict[str, Callable[[Writer], Step]] = {
    "llm.call": Writer.ask,
    "tool.call": Writer.call,
    "agent.call": Writer.delegate,
    "consult": Writer.consult,
    "branch": Writer.branch,
    "loop": Writer.loop,
    "parallel": Writer.parallel,
    "verify": Writer.verify,
    "state.write": Writer.write,
    "artifact.emit": Writer.emit,
    "checkpoint": Writer.checkpoint,
}
