"""Generates whole programs."""

from collections.abc import Collection

from msgspec.structs import replace

from ingot_conform.fuzz.programs import data
from ingot_conform.fuzz.programs.assemble import Generated, assemble
from ingot_conform.fuzz.programs.fairness import is_fair
from ingot_conform.fuzz.programs.planned_failures import PLANNED_FAILURES
from ingot_conform.fuzz.programs.randomness import RandomSource
from ingot_conform.fuzz.programs.sketch import (
    AGAIN,
    MAIN,
    NOTHING,
    STOP,
    Avoided,
    Expr,
    Flow,
    Sketch,
    Step,
    literal,
    steps_in,
)
from ingot_conform.fuzz.programs.steps import SharedState, Writer
from ingot_conform.suite.versions import in_force

_SIZES = (1, 2, 3, 4, 6, 8, 11, 14, 17, 20, 24, 28)
"""Sizes in statements. A large program tests much at once, and a small one avoids known bugs."""
_PROGRAMS_FOR_EACH_SIZE = 10
_FEATURES_OF_EXTENSION = {
    "agents": ("agent.call", "agents"),
    "approvals": ("gates", "consult"),
    "prices": ("cost",),
    "step-cap": ("cap",),
    "memory": ("stored memory",),
    "resumption": ("stops",),
}
_FEATURES_OF_CLAUSE = {
    "tools.recorded-error": ("tool.call",),
    "verify.not-performed": ("verify",),
    "types.optional": ("alternatives",),
    "cost.enforced": ("cost",),
    "memory.initial": ("persistent", "stored memory"),
    "resumption.stops": ("stops",),
    "consult.asked": ("consult",),
    "fallback.taken": ("fallbacks",),
}
"""The features to skip for a spec version without the clause.

This only saves time for `is_fair`.
"""
_INGOT_GETS_WRONG = (
    *("alternatives", "null results", "not base64", "denied questions", "no steps to lend"),
    *("stops at the end", "stops after a callee"),
)
_DE_FACTO = (
    data.DE_FACTO,
    "wide integers",
    "extreme floats",
    "whole floats",
    "cache reads",
    "models",
)


def numbered(
    seed: int, number: int, extensions: Collection[str], avoided: Avoided = NOTHING
) -> Generated:
    """Return program `number` of a seed. Early programs are small, so that they shrink quickly."""
    sizes = _SIZES[: 1 + number // _PROGRAMS_FOR_EACH_SIZE]
    return program(RandomSource.seeded(f"{seed}/{number}"), extensions, sizes, avoided=avoided)


def program(
    rng: RandomSource,
    extensions: Collection[str],
    sizes: tuple[int, ...] = _SIZES,
    *,
    avoided: Avoided = NOTHING,
    missing_outputs: bool | None = None,
) -> Generated:
    """Return a random program that any correct runtime with these `extensions` must pass."""
    lacking = [
        f for name, own in _FEATURES_OF_EXTENSION.items() if name not in extensions for f in own
    ]
    for clause, own in _FEATURES_OF_CLAUSE.items():
        if not in_force(clause, avoided.after):
            lacking += own
    if avoided.ingot_faults:
        lacking += _INGOT_GETS_WRONG
    if avoided.de_facto:
        lacking += _DE_FACTO
    may_omit = not avoided.ingot_faults if missing_outputs is None else missing_outputs
    while True:
        rng.new_mix(without=lacking)
        sketch = _sketch(rng, rng.pick(sizes))
        omits = may_omit and rng.chance(1, 20)
        made = assemble(replace(sketch, omits_an_output=omits, avoided=avoided))
        if is_fair(made):
            return made


def _sketch(rng: RandomSource, size: int) -> Sketch:
    """Return a random sketch of about `size` statements. Half have a planned failure."""
    stops, recurs = _choose_shape(rng)
    failing_step, change_terms = rng.pick(PLANNED_FAILURES) if rng.chance(1, 2) else (None, None)
    shared = SharedState(rng, size - 1 if failing_step else size, failing_step)
    writer = Writer(shared, has_one_output=recurs)
    if rng.has("persistent") and (rng.has("stored memory") or not stops):
        shared.initial = _fields(writer, list(data.FIELDS))
    count = rng.below(4)
    inputs = {shared.name("in"): _input(rng) for _ in range(count)} if rng.has("inputs") else {}
    writer.enter(inputs)

    flow: Flow = (_observation(writer, 0),) if recurs else ()
    flow += writer.flow(size) + writer.failing_step()
    if recurs:
        inputs[AGAIN] = literal(True, "bool")
        flow += (_self_call(writer),)
    flow += (_observation(writer, rng.below(size + 2)),)
    if stops:
        at = len(flow) if rng.sometimes("stops at the end", 6) else rng.below(len(flow))
        stop = Step("checkpoint", STOP)
        nested = Step("loop", body=(stop,))
        flow = (*flow[:at], nested if rng.chance(1, 12) else stop, *flow[at:])

    sketch = Sketch(writer.agent(MAIN, inputs, flow), shared.initial, stops=stops)
    sketch = _with_terms(writer, sketch, flow)
    return change_terms(rng, sketch) if change_terms else sketch


def _choose_shape(rng: RandomSource) -> tuple[bool, bool]:
    """Choose whether the run stops and whether it calls itself, and rule out what conflicts."""
    stops = rng.sometimes("stops", 3)
    if stops:
        rng.rule_out("arithmetic")  # No spec says that a snapshot keeps every digit of a float sum.
        if not rng.has("stops after a callee"):
            rng.rule_out("agent.call")
    recurs = not stops and rng.sometimes("recursion", 6)
    if recurs or rng.sometimes("agent.call"):
        # The specs do not say how a callee's questions are numbered.
        rng.rule_out("consult")
    else:
        rng.rule_out("agent.call")
    return stops, recurs


def _fields(writer: Writer, names: list[str]) -> dict[str, Expr]:
    return {name: writer.values.literal(data.FIELDS[name]) for name in writer.rng.some(names, 2)}


def _input(rng: RandomSource) -> Expr:
    type_ = data.declared_type(rng)
    return Expr("literal", type_, value=data.value(rng, type_))


def _observation(writer: Writer, calculations: int) -> Step:
    """Return a step that emits the run's bound and stored values, and some random calculations."""
    writer.outputs.setdefault("result", "json")
    shown = [
        known
        for known in writer.readable
        if data.fits(known.type, "json") and (known.op != "ref" or len(known.value) == 1)
    ]
    shown += [writer.values.calculation() for _ in range(calculations)]
    return Step("artifact.emit", "result", value=Expr("list", "json[]", tuple(shown)))


def _self_call(writer: Writer) -> Step:
    """Return a recursive call, which is the only agent call that contract 0.1 can express."""
    inner = writer.inner()
    call = inner.bound(Step("agent.call"))
    show = Step("llm.call", value=literal("a", "string"), args={"context": inner.readable[-1]})
    show = replace(show, replies=(writer.reply(show),))
    return Step("branch", value=Expr("ref", "bool", value=(AGAIN,)), body=(call, show))


def _with_terms(writer: Writer, sketch: Sketch, flow: Flow) -> Sketch:
    rng, slack = writer.rng, dict(sketch.main.slack)
    kinds = {step.kind for step in steps_in(flow)}
    if "consult" in kinds or rng.has("gates"):
        sketch = replace(sketch, gates="granted")
    if sketch.initial and rng.has("stored memory"):
        sketch = replace(sketch, memory=_fields(writer, list(sketch.initial)))
    if "agent.call" not in kinds and rng.sometimes("cap"):
        slack["cap"] = rng.pick((0, 1, 9))
    if "agent.call" not in kinds and rng.sometimes("cost"):
        slack["cost"] = rng.pick((0, 0, 1))
        sketch = replace(sketch, prices=data.prices(rng))
    layout = {"backwards": rng.sometimes("backwards"), "escaped": rng.sometimes("escaped", 4)}
    return replace(sketch, main=replace(sketch.main, slack=slack), **layout)
