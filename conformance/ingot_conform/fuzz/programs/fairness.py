"""Decides whether a program is a fair test, which every correct runtime must pass.

A fair program does not depend on a choice that the specs leave open, on a gap in the specs, or on
anything that the user asked to avoid. The generator avoids most such programs, but running or
shrinking can still produce one. So every program is checked before a backend sees it.
docs/fuzzing.md gives the reasons.
"""

from collections.abc import Iterator
from itertools import pairwise

from ingot_conform.fuzz.programs import data
from ingot_conform.fuzz.programs.assemble import Generated
from ingot_conform.fuzz.programs.sketch import Sketch, Step, effects_of, expressions_of, steps_in
from ingot_conform.oracle.choices import cannot_fit_its_steps
from ingot_conform.suite.versions import NEWEST, in_force
from ingot_conform.suite.versions.cases import range_of
from ingot_ref import errors
from ingot_ref.document import nodes
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

_MOST_EVENTS = 400
_MOST_STEPS = 40
"""A runtime may have its own step limit, so programs stay far below Ingot's."""

_FAULTS_OF_A_STEP = (
    errors.MalformedIr,
    errors.TypeMismatch,
    errors.UnsupportedResponseType,
    errors.AgentNotAvailable,
)


def is_fair(program: Generated) -> bool:
    return all(_rules(program))


def _rules(program: Generated) -> Iterator[bool]:
    """Yield whether each rule of fairness holds for `program`."""
    sketch, error, events = program.sketch, program.error, program.events
    steps = list(steps_in((sketch.main,)))
    yield len(events) <= _MOST_EVENTS
    started = [nodes.KINDS[event["kind"]] for event in events if "kind" in event]
    yield sum(kind.costs_a_step for kind in started) <= _MOST_STEPS
    # A runtime may reject an ill-formed step on load, so the run must reach that step and fail
    # there. No other step may fail in such a way, for example by overflowing.
    flaws = sum(step.flawed for step in steps)
    yield flaws == (1 if isinstance(error, _FAULTS_OF_A_STEP) else 0)
    yield not (flaws and sketch.stops)
    yield not isinstance(error, (errors.LimitExceeded, errors.IntegerOverflow))
    yield sketch.omits_an_output or not isinstance(error, errors.OutputNotProduced)
    yield from (_is_fair_step(step, sketch) for step in steps)
    numbers = (part for value in _values_in(sketch) for part in _scalars_in(value))
    yield all(data.is_read_exactly(number) for number in numbers if type(number) is float)
    yield _drains_every_fan_out(events)
    yield _absorbs_no_spending(events)
    if sketch.stops:  # Persistent memory survives a stop only if the backend returns it.
        yield sketch.memory is not None or all(step.scope == "state" for step in steps)
    if "cost" in sketch.main.slack:
        yield sketch.prices is not None
    # A runtime may check the policy and the step budget on load. So a program that would fail those
    # checks must fail for the same reason in the reference.
    denied = {effect for step in steps if step.defines_agent for effect in _denied_effects(step)}
    yield len(denied) == (1 if isinstance(error, errors.CapabilityDenied) else 0)
    yield not (denied and sketch.stops)
    first = program.case.runs[0]
    is_out_of_steps = isinstance(error, errors.BudgetExceeded) and error.budget == "steps"
    yield not cannot_fit_its_steps(first.artifact) or (is_out_of_steps and not sketch.stops)
    yield is_out_of_steps or not any(map(cannot_fit_its_steps, first.agents.values()))
    if sketch.main.slack and any(step.kind == "agent.call" for step in steps[1:]):
        # Whether a callee's steps count once it has returned is left to the runtime.
        yield sketch.main.slack.keys() == {"steps"} and not sketch.avoided.ingot_faults
        yield in_force("agents.steps-left", sketch.avoided.after)
        yield is_out_of_steps and all(event["event"] != "runFinished" for event in events)
    if sketch.avoided.after != NEWEST:
        yield range_of(program.case).includes(sketch.avoided.after)
    if sketch.avoided.ingot_faults:
        results = (reply for step in steps if step.kind == "tool.call" for reply in step.replies)
        yield all(reply.value is not None for reply in results) and not sketch.stops_at_its_end
    if sketch.avoided.de_facto:
        yield all(map(_has_specified_replies, steps)) and _emits_each_output_once(events)
        yield not _uses_its_last_token(program)


def _uses_its_last_token(program: Generated) -> bool:
    """Return whether some agent's total is ever exactly its budget, where a runtime may stop."""
    first = program.case.runs[0]
    documents = map(jsonio.parse, (first.artifact, *first.agents.values()))
    budgets = {document["agent"]: document["budget"].get("tokens") for document in documents}
    left: list[int | None] = []
    for event in program.events:
        if event["event"] == "runStarted":
            left.append(budgets[event["agent"]])
        elif event["event"] in ("runFinished", "runFailed"):
            del left[-1:]
        elif event["event"] == "modelCall":
            used = event["usage"]["inputTokens"] + event["usage"]["outputTokens"]
            left = [None if tokens is None else tokens - used for tokens in left]
        if 0 in left:
            return True
    return False


def _denied_effects(agent: Step) -> set[str]:
    denied = {e for e in effects_of(agent.body) if agent.policy.get(e, "deny") == "deny"}
    asks = any(step.kind == "consult" for step in steps_in(agent.body))
    if asks and agent.policy.get("human") == "deny":
        denied.add("human")
    return denied


def _has_specified_replies(step: Step) -> bool:
    """Return whether the specs state how a runtime must treat this step's text replies."""
    texts = [reply.value for reply in step.replies if type(reply.value) is str]
    if step.kind == "consult" and not step.choices:
        return all(text and text == text.strip() for text in texts)
    return not (texts and (step.kind, step.type) == ("llm.call", "json"))


def _emits_each_output_once(events: list[dict[str, Json]]) -> bool:
    emitted: list[set[str]] = [set()]
    for event in events:
        if event["event"] == "agentCall":
            emitted.append(set())
        elif event["event"] in ("runFinished", "runFailed") and emitted[1:]:
            emitted.pop()
        elif event["event"] == "emitted":
            if event["output"] in emitted[-1]:
                return False
            emitted[-1].add(event["output"])
    return True


def _is_fair_step(step: Step, sketch: Sketch) -> bool:
    match step.kind:
        case "llm.call":
            return not data.has_alternatives(step.type)
        case "consult":
            return sketch.gates is not None
        case "parallel":
            last = step.body[-1] if step.body else None
            return last is not None and last.into is not None and data.fits(last.type, "json")
        case "agent.call" if step.calls_itself:
            return _has_one_output(sketch.main)
        case "agent.call" if step.defines_agent:
            delegates = any(inner.kind == "agent.call" for inner in steps_in(step.body))
            return step is sketch.main or (_has_one_output(step) and not (delegates and step.slack))
    return True


def _has_one_output(agent: Step) -> bool:
    """Return whether the agent has exactly one output. With more, "the first" is ambiguous."""
    own = steps_in(agent.body, callees=False)
    return len({step.name for step in own if step.kind == "artifact.emit"}) == 1


def _drains_every_fan_out(events: list[dict[str, Json]]) -> bool:
    """Return whether every fan-out reaches its last element.

    The specs disagree on whether the remaining elements must run after one fails.
    """
    passes = [event for event in events if event["event"] == "mapIteration"]
    return sum(p["index"] == 0 for p in passes) == sum(p["index"] == p["total"] - 1 for p in passes)


def _absorbs_no_spending(events: list[dict[str, Json]]) -> bool:
    """Return whether no fallback replaces a sub-agent that made other calls before it failed.

    The specs disagree on whether the caller is charged for those calls.
    """
    attempts = [0]
    for event, following in pairwise(events):
        if event["event"] == "runStarted":
            attempts.append(0)
        elif event["event"] == "nodeStarted":
            attempts[-1] += event["kind"].endswith(".call")
        elif event["event"] in ("runFinished", "runFailed"):
            made = attempts.pop()
            attempts[-1] += made
            if made > 1 and (event["event"], following["event"]) == ("runFailed", "fallbackTaken"):
                return False
    return True


def _values_in(sketch: Sketch) -> Iterator[Json]:
    """Yield all the data that is written in a program or its cassette."""
    yield from sketch.wrong_inputs.values()
    for fields in (sketch.initial, sketch.memory or {}):
        yield from (given.value for given in fields.values())
    for step in steps_in((sketch.main,)):
        yield from (e.value for e in expressions_of(step) if e.op in ("literal", "words"))
        yield from step.choices
        if step.kind == "checkpoint":
            yield step.name
        for reply in step.replies:
            yield from (reply.value, reply.model or "a")


def _scalars_in(value: Json) -> Iterator[Json]:
    if type(value) in (list, dict):
        for part in jsonio.entries(value).values():
            yield from _scalars_in(part)
    else:
        yield value
