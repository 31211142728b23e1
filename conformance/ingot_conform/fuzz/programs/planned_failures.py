"""The ways in which a program is made to fail on purpose. A program has at most one.

Each is a step that goes wrong, a change to the run's terms (its inputs, limits and so on), or both.
"""

from collections.abc import Callable

from msgspec.structs import replace

from ingot_conform.fuzz.programs import data
from ingot_conform.fuzz.programs.randomness import RandomSource
from ingot_conform.fuzz.programs.sketch import (
    Expr,
    Limit,
    ScriptedReply,
    Sketch,
    Step,
    literal,
    steps_in,
    with_steps,
)
from ingot_conform.fuzz.programs.steps import EFFECTS, FailingStep, Writer

_ChangeOfTerms = Callable[[RandomSource, Sketch], Sketch]
_SPENT: tuple[Limit, ...] = ("tokens", "cost")
_OF_THE_OPERATOR: tuple[Limit, ...] = ("cost", "cost", "cap")


def _checked_type(rng: RandomSource, *, declared: bool = False) -> str:
    type_ = data.declared_type(rng) if declared else data.any_type(rng)
    return "int" if type_ == "json" else type_


def _any_call(writer: Writer) -> Step:
    return writer.call() if writer.rng.chance(1, 2) else writer.ask()


def _maybe_with_fallback(writer: Writer, step: Step) -> Step:
    """Return `step`, half of the time with a fallback that must not be taken."""
    fallback = literal(data.plain(step.type), step.type)
    return replace(step, fallback=fallback if writer.rng.chance(1, 2) else None)


def _with_decision(writer: Writer, decision: str | None) -> Step:
    effect, step = writer.rng.pick(EFFECTS), writer.call()
    writer.decisions[effect] = decision
    step = replace(step, effects=tuple(sorted({*writer.rng.some(EFFECTS, 2), effect})))
    return _maybe_with_fallback(writer, replace(step, replies=(writer.reply(step),)))


def _denied(writer: Writer) -> Step:
    return _with_decision(writer, writer.rng.pick(("deny", None)))


def _gated(writer: Writer) -> Step:
    return _with_decision(writer, "requireApproval")


def _failed_attempt(writer: Writer) -> Step:
    is_tool = writer.rng.chance(1, 2)
    step = (writer.call if is_tool else writer.ask)(_checked_type(writer.rng, declared=is_tool))
    return replace(step, fallback=None, replies=(writer.reply(step, fails=True),))


def _bad_recording(writer: Writer) -> Step:
    asks_a_person = writer.rng.sometimes("consult", 4)
    step = writer.consult() if asks_a_person else _maybe_with_fallback(writer, _any_call(writer))
    is_stale = writer.rng.chance(2, 3)
    reply = replace(step.replies[0], fault="stale" if is_stale else "unrecorded")
    return replace(step, replies=(reply,))


def _unoffered_answer(writer: Writer) -> Step:
    if not writer.rng.allows("consult"):
        return _failed_attempt(writer)
    answer = ScriptedReply(writer.rng.pick(("maybe", "Yes", "yes ", "")))
    return replace(writer.consult(), choices=("yes", "no"), replies=(answer,))


def _denied_question(writer: Writer) -> Step:
    if not (writer.rng.allows("consult") and writer.rng.allows("denied questions")):
        return _denied(writer)
    writer.decisions["human"] = "deny"
    return writer.consult()


def _failed_check(writer: Writer) -> Step:
    return Step("verify", "Sourced", value=Expr("!", "bool", (writer.values.truth(),)))


def _unset_field(writer: Writer) -> Step:
    name = "toString" if writer.rng.sometimes("built-in names") else "unset"
    return Step("verify", "Sourced", args={"a": Expr("state", "string", value=name)})


def _ill_typed_write(writer: Writer) -> Step:
    step = writer.write()
    return replace(
        step, value=literal(data.ill_typed_value(writer.rng, step.type), "json"), flawed=True
    )


def _ill_typed_output(writer: Writer) -> Step:
    type_ = writer.rng.pick(("text", "markdown", _checked_type(writer.rng)))
    wrong = literal(data.ill_typed_value(writer.rng, type_), "json")
    return Step("artifact.emit", "wrong", type_, value=wrong, flawed=True)


def _ill_formed(writer: Writer) -> Step:
    rng = writer.rng
    condition = literal(data.ill_typed_value(rng, "bool"), "json")
    match rng.below(6):
        case 0:
            step = Step("branch", value=condition)
        case 1:
            step = Step("verify", "Sourced", value=condition)
        case 2:
            step = replace(writer.parallel(), value=literal(rng.pick(("ab", {}, 2)), "json"))
        case 3:
            step = _maybe_with_fallback(
                writer, replace(writer.ask(), value=Expr("unknown", "string"))
            )
        case 4:
            step = _maybe_with_fallback(writer, writer.ask(rng.pick(("file", "bytes"))))
        case _:
            step = _maybe_with_fallback(writer, Step("agent.call", "fuzz.Nobody"))
    return replace(step, flawed=True)


def _call_past_a_limit(writer: Writer) -> Step:
    step = writer.ask()
    return _maybe_with_fallback(writer, replace(step, replies=(writer.reply(step),)))


def _past_a_limit(rng: RandomSource, sketch: Sketch) -> Sketch:
    """Set a limit just below what the last agent uses. That agent never calls another."""
    agents = [step for step in steps_in((sketch.main,)) if step.defines_agent]
    limits: list[Limit] = ["steps", "tokens", "tokens"]
    limits += [limit for limit in _OF_THE_OPERATOR if len(agents) == 1 and rng.allows(limit)]
    limit = rng.pick(limits)
    prices = data.prices(rng) if limit == "cost" else sketch.prices
    # If two limits were exceeded at once, the error could name either.
    slack = {name: room for name, room in agents[-1].slack.items() if name not in _SPENT}
    slack[limit] = rng.pick((-1, -1, -2, -20 if limit in _SPENT else -1))
    (main,) = with_steps(
        (sketch.main,), lambda s: (replace(s, slack=slack) if s.name == agents[-1].name else s,)
    )
    return replace(sketch, main=main, prices=prices)


def _no_steps_for_callee(rng: RandomSource, sketch: Sketch) -> Sketch:
    """Spend the budget's last step on calling an agent that needs one more step."""
    if not (rng.allows("agents") and rng.allows("no steps to lend")):
        return sketch
    words = literal("a", "string")
    ask = Step("llm.call", type="text", value=words, replies=(ScriptedReply("a"),))
    call = Step("agent.call", "fuzz.Last", body=(ask, Step("artifact.emit", "a", value=words)))
    main = replace(sketch.main, body=(*sketch.main.body, call), slack={"steps": 1})
    return replace(sketch, main=main)


def _gate_refused(rng: RandomSource, sketch: Sketch) -> Sketch:
    return replace(sketch, gates="last refused" if rng.allows("gates") else None)


def _wrong_input(rng: RandomSource, sketch: Sketch) -> Sketch:
    type_ = _checked_type(rng, declared=True)
    name = rng.pick(data.BUILT_IN_NAMES[:3]) if rng.sometimes("built-in names") else "given"
    declared = {**sketch.main.args, name: literal(data.plain(type_), type_)}
    with_input = replace(sketch, main=replace(sketch.main, args=declared))
    ways = (
        replace(with_input, withheld_input=name),
        replace(with_input, wrong_inputs={name: data.ill_typed_value(rng, type_)}),
        replace(sketch, wrong_inputs={name: 1}),
    )
    # No spec says that an optional input must be supplied.
    is_optional = None in data.MEMBERS.get(type_, ())
    return rng.pick(ways[1:] if is_optional and not rng.allows(data.DE_FACTO) else ways)


def _wrong_memory(rng: RandomSource, sketch: Sketch) -> Sketch:
    if not rng.allows("stored memory"):
        return _wrong_input(rng, sketch)
    name, type_ = rng.pick(list(data.FIELDS.items()))
    declared = sketch.initial | {name: literal(data.plain(type_), type_)}
    wrong = replace(sketch, memory={name: literal(data.ill_typed_value(rng, type_), "json")})
    return replace(wrong, initial=declared) if rng.chance(2, 3) else wrong


def _later_version(rng: RandomSource, sketch: Sketch) -> Sketch:
    return replace(sketch, version=rng.pick(("1.0", "10.4")))


PLANNED_FAILURES: "list[tuple[FailingStep | None, _ChangeOfTerms | None]]" = [
    *[(_denied, None)] * 4,
    *[(_failed_attempt, None)] * 4,
    *[(_call_past_a_limit, _past_a_limit)] * 8,
    *[(_bad_recording, None)] * 4,
    *[(_gated, _gate_refused)] * 2,
    *[(_ill_typed_write, None)] * 2,
    *[(_ill_formed, None)] * 4,
    *[(None, _wrong_input)] * 3,
    (_ill_typed_output, None),
    (_unset_field, None),
    (_unoffered_answer, None),
    (_denied_question, None),
    (None, _no_steps_for_callee),
    *[(None, _wrong_memory)] * 2,
    (None, _later_version),
    *[(_failed_check, None)] * 2,
]
"""Pairs of a failing step's generator and a change to the terms.

Repeating one makes it likelier.
"""
