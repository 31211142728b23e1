"""The passes that make a whole sketch smaller. Each yields candidates for the shrinker to try."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from ingot_conform.fuzz.programs import data
from ingot_conform.fuzz.programs.assemble import play_freely
from ingot_conform.fuzz.programs.sketch import (
    MAIN,
    Expr,
    Flow,
    ScriptedReply,
    Sketch,
    Step,
    effects_of,
    element_type,
    expressions_of,
    literal,
    reference,
    result_type,
    steps_in,
    with_leaves,
    with_steps,
)
from ingot_conform.fuzz.shrinking.simplifications import (
    Observed,
    folded,
    simpler_literals,
    simpler_steps,
    with_one_changed,
    without_each_key,
)
from ingot_ref.interpreter.protocols import CompletionRequest

_PROBE = "probe"


def observe(sketch: Sketch) -> Observed:
    """Return the value that each expression has when `sketch` runs.

    To see the values, it inserts a model call before each step, with the step's expressions as its
    context.
    """

    def probed(step: Step) -> Flow:
        shown = [e for e in expressions_of(step) if e.op not in ("literal", "words", "unknown")]
        probe = Step("llm.call", value=literal(_PROBE, "string"), replies=(ScriptedReply(1),))
        return (replace(probe, args={repr(e): e for e in shown}), step) if shown else (step,)

    requests = play_freely(with_flow(sketch, with_steps(sketch.main.body, probed))).requests
    probes = (r for r in requests if isinstance(r, CompletionRequest) and r.prompt == _PROBE)
    return {key: value for probe in probes for key, value in probe.context}


def with_flow(sketch: Sketch, flow: Flow) -> Sketch:
    return replace(sketch, main=replace(sketch.main, body=flow))


def without_dangling_reads(sketch: Sketch, observed: Observed) -> Sketch:
    """Replace each read of a removed binding or field with the value that it used to have."""
    written = {step.name for step in steps_in(sketch.main.body) if step.kind == "state.write"}

    def region(flow: Flow, outer: list[Expr]) -> Iterator[Step]:
        readable = list(outer)

        def mended(leaf: Expr) -> Expr:
            is_unset = leaf.op == "state" and leaf.value not in written and repr(leaf) in observed
            is_unbound = leaf.op == "ref" and leaf not in readable
            return folded(leaf, observed) if is_unset or is_unbound else leaf

        for step in flow:
            step, inner = with_leaves(step, mended), readable
            if step.defines_agent:
                inner = [
                    r for name, given in step.args.items() for r in reference(name, given.type)
                ]
            elif step.kind == "parallel":
                inner = readable + reference(step.name, element_type(step))
            body, otherwise = tuple(region(step.body, inner)), tuple(region(step.otherwise, inner))
            yield (step := replace(step, body=body, otherwise=otherwise))
            if step.into:
                readable += reference(step.into, result_type(step))

    return replace(sketch, main=next(region((sketch.main,), [])))


def _isolated(sketch: Sketch, observed: Observed) -> Iterator[Sketch]:
    """Yield a program for each step on its own, because most bugs need only one step."""
    steps = list(steps_in(sketch.main.body))
    if len(steps) <= 1:
        return
    for step in steps:
        if step.defines_agent:
            inputs = {name: _constant(given, observed) for name, given in step.args.items()}
            main = replace(step, name=MAIN, args=inputs, into=None, fallback=None)
            yield replace(sketch, main=main)
        yield with_flow(sketch, (step,))


def _constant(given: Expr, observed: Observed) -> Expr:
    return given if given.op == "literal" else folded(given, observed)


def _pruned(sketch: Sketch, observed: Observed) -> Iterator[Sketch]:
    return (with_flow(sketch, flow) for flow in _shorter(sketch.main.body))


def _shorter(flow: Flow) -> Iterator[Flow]:
    """Yield `flow` with runs of steps removed, then with a nested region unwrapped or shortened."""
    width = 1 << max(len(flow) // 2, 1).bit_length() - 1
    while width:
        for start in reversed(range(0, len(flow), width)):
            yield flow[:start] + flow[start + width :]
        width //= 2
    for index, step in enumerate(flow):
        for region in (step.body, step.otherwise):
            if region and not step.defines_agent:
                yield flow[:index] + region + flow[index + 1 :]
    yield from with_one_changed(flow, lambda step: _within(step, _shorter))


def _within(step: Step, simpler: Callable[[Flow], Iterator[Flow]]) -> Iterator[Step]:
    yield from (replace(step, body=body) for body in simpler(step.body))
    yield from (replace(step, otherwise=otherwise) for otherwise in simpler(step.otherwise))


def _fewer_terms(sketch: Sketch, observed: Observed) -> Iterator[Sketch]:
    """Yield `sketch` with simpler terms: its inputs, memory, policy, limits and layout."""
    main = sketch.main
    allowed = dict.fromkeys(effects_of(main.body), "allow")
    usual = Sketch(Step("agent.call", MAIN, body=main.body, policy=allowed), avoided=sketch.avoided)
    yield usual
    yield replace(usual, main=replace(usual.main, policy=main.policy, slack=main.slack))
    for name in Sketch.__struct_fields__[1:]:
        yield replace(sketch, **{name: getattr(usual, name)})
    yield replace(sketch, gates="granted" if sketch.gates else None)
    for name in sketch.wrong_inputs.keys() & main.args.keys():
        retyped = replace(main, args=main.args | {name: literal("a", "string")})
        yield replace(sketch, main=retyped, wrong_inputs={name: 1})
    for store in ("initial", "memory"):
        fields: dict[str, Expr] = getattr(sketch, store) or {}
        yield from (replace(sketch, **{store: fewer}) for fewer in without_each_key(fields))
        for name, given in fields.items():
            simpler = simpler_literals(given, data.FIELDS[name])
            yield from (replace(sketch, **{store: fields | {name: one}}) for one in simpler)


def _fewer_rules(agent: Step) -> Iterator[Step]:
    used = effects_of(agent.body)
    yield replace(agent, policy=dict.fromkeys(used, "allow"))
    for effect in agent.policy:
        others = {other: rule for other, rule in agent.policy.items() if other != effect}
        if effect in used:
            others[effect] = "allow"
        yield replace(agent, policy=others)
    yield from (replace(agent, slack=slack) for slack in without_each_key(agent.slack))
    for limit, room in agent.slack.items():
        yield replace(agent, slack=agent.slack | {limit: max(room, -1)})


def _plainer_steps(sketch: Sketch, observed: Observed) -> Iterator[Sketch]:
    def simpler(step: Step) -> Iterator[Step]:
        if step.defines_agent:
            yield from _fewer_rules(step)
        yield from simpler_steps(step, observed)
        yield from _within(step, lambda flow: with_one_changed(flow, simpler))

    return (replace(sketch, main=main) for main in simpler(sketch.main))


def _plainer_names(sketch: Sketch, observed: Observed) -> Iterator[Sketch]:
    return (_renamed(sketch, name) for name in data.BUILT_IN_NAMES)


def _renamed(sketch: Sketch, old: str) -> Sketch:
    """Return `sketch` with every use of the name `old` replaced by an ordinary name."""

    def new(name: str) -> str:
        return f"my{old.strip('_')}" if name == old else name

    def leaf(read: Expr) -> Expr:
        if read.op == "ref":
            return replace(read, value=(new(read.value[0]), *read.value[1:]))
        return replace(read, value=new(read.value)) if read.op == "state" else read

    def step(named: Step) -> Flow:
        args = {new(name): given for name, given in named.args.items()}
        into = new(named.into) if named.into else None
        named = replace(named, name=new(named.name), into=into, args=args)
        return (with_leaves(named, leaf),)

    return replace(
        sketch,
        main=with_steps((sketch.main,), step)[0],
        wrong_inputs={new(name): value for name, value in sketch.wrong_inputs.items()},
        withheld_input=new(sketch.withheld_input) if sketch.withheld_input else None,
    )


PASSES = (_isolated, _pruned, _fewer_terms, _plainer_steps, _plainer_names)
