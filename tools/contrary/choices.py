"""The other side of each choice that the specs leave. Each of these passes on bytes too."""

from collections.abc import Callable
from typing import Any

from contrary.side import Object, Side, wrapping
from ingot_conform.oracle import language
from ingot_conform.suite.case import Run
from ingot_ref import AgentIr, IngotError, NullSink, Replay, Usage, errors, events
from ingot_ref.document import check, nodes, types
from ingot_ref.document.ir import MODEL_ACCESS
from ingot_ref.document.program import Program
from ingot_ref.interpreter import budgets, flow, values
from ingot_ref.interpreter.frame import Frame
from ingot_ref.io import jsonio

_OWN_STEP_LIMIT = 50


def _on_load(refuse: Callable[[Program], None]) -> Side:
    def load(original: Any, program: Program, document: AgentIr) -> None:
        original(program, document)
        refuse(program)

    return Side(wrapping(Program, "__init__", load))


def _any_problem(program: Program) -> None:
    for problem in check.problems(program.ir):
        raise problem.error()
    for node in program.ir.nodes:
        if node.response_type in types.BINARY:
            raise errors.MalformedIr("a model cannot be asked for that")


def _any_denial(program: Program) -> None:
    for node in program.ir.nodes:
        for effect in node.effects:
            rule = program.ir.rule_for(effect)
            if effect != MODEL_ACCESS and (rule is None or rule.decision == "deny"):
                raise errors.CapabilityDenied(effect, explicit=rule is not None)


def _too_many_calls(program: Program) -> None:
    calls = [n for n in program.region(program.ir.entry) if isinstance(n, nodes.Call)]
    if program.ir.budget.steps is not None and len(calls) > program.ir.budget.steps:
        raise errors.BudgetExceeded("steps", program.ir.budget.steps)


def _recursion(program: Program) -> None:
    if any(node.agent == program.ir.agent for node in program.ir.nodes):
        raise errors.MalformedIr("an agent cannot call itself")


def _as_a_compiler_checks(run: Run) -> Run:
    for objection in language.objections(run):
        if objection.topic not in ("policy", "steps", "recursion"):  # Each has its own side.
            raise errors.MalformedIr(objection.message)
    return run


def _failure_event(stream: list[Object], run: Run, error: IngotError | None) -> list[Object]:
    return stream or [{"event": "runFailed", "reason": "refused"}]


def _started_first(stream: list[Object], run: Run, error: IngotError | None) -> list[Object]:
    if stream or not isinstance(error, errors.InputError):
        return stream
    agent = jsonio.parse(run.artifact)["agent"]
    return [
        {"event": "runStarted", "agent": agent, "provider": "contrary"},
        {"event": "runFailed", "reason": "refused"},
    ]


def _no_last_model_call(stream: list[Object], run: Run, error: IngotError | None) -> list[Object]:
    cause = error and error.root_cause
    if isinstance(cause, errors.BudgetExceeded) and cause.budget != "steps":
        before = [at for at, event in enumerate(stream) if event["event"] != "runFailed"][-1:]
        return [e for at, e in enumerate(stream) if (e["event"], [at]) != ("modelCall", before)]
    return stream


def _with_tokens_left(callee_frame: Any, caller: Frame, agent: str) -> Any:
    callee = callee_frame(caller, agent)
    callee.lent = budgets.tokens_left(caller)
    return callee


def _at_each_call(charge: Any, frame: Frame, model: str, usage: Usage) -> None:
    charge(frame, model, usage)
    if (lent := getattr(frame, "lent", None)) is not None and frame.usage.total > lent:
        raise errors.BudgetExceeded("tokens", lent)


def _quiet(callee_frame: Any, caller: Frame, agent: str) -> Any:
    callee = callee_frame(caller, agent)
    callee.emit = NullSink().emit
    return callee


def _tokens_only(charge: Any, frame: Frame, callee: Frame) -> None:
    callee.steps = 0
    charge(frame, callee)


def _late(fan_out: Any, frame: Frame, node: nodes.Parallel) -> None:
    if node.body is not None and node.body not in frame.program.nodes:
        frame.emit(events.MapIteration(node.id, 0, len(values.evaluate(frame, node.source))))
    fan_out(frame, node)


def _drained(fan_out: Any, frame: Frame, node: nodes.Parallel) -> None:
    """After an element fails, the others are still announced."""
    emit, passes = frame.emit, []

    def noting(event: events.Event) -> None:
        if isinstance(event, events.MapIteration) and event.node == node.id:
            passes.append(event)
        emit(event)

    frame.emit = noting
    try:
        fan_out(frame, node)
    except errors.RunError as error:
        if passes and not isinstance(error, errors.BudgetExceeded):
            for index in range(len(passes), passes[0].total):
                emit(events.MapIteration(node.id, index, passes[0].total))
        raise
    finally:
        frame.emit = emit


def _minding_rows(run: Any, replay: Replay, document: AgentIr, **others: object) -> Any:
    report = run(replay, document, **others)
    if not report.resumption and (left_over := replay.left_over()):
        raise errors.ReplayMismatch(left_over)
    return report


TYPE_CHECKS = Side(request=_as_a_compiler_checks)
"""Refuses every document that no compiler writes, and so leaves many cases unjudged."""

POLICY_ON_LOAD = _on_load(_any_denial)

ACCEPTED = {
    "refusal": Side(_on_load(_too_many_calls).wraps, events=_started_first),
    "failure-event": Side(events=_failure_event),
    "ill-formed": _on_load(_any_problem),
    "policy-first": POLICY_ON_LOAD,
    "budget-first": Side(events=_no_last_model_call),
    "quiet-callees": Side(
        wrapping(flow, "_callee_frame", _quiet) + wrapping(budgets, "charge_callee", _tokens_only)
    ),
    "shared-tokens": Side(
        wrapping(flow, "_callee_frame", _with_tokens_left)
        + wrapping(budgets, "charge_call", _at_each_call)
    ),
    "late-body": Side(wrapping(flow, "parallel", _late)),
    "self-calls": _on_load(_recursion),
}
"""By the name under which a case accepts it, if that is all of it."""

AVOIDED = {
    "drains-a-fan-out": Side(wrapping(flow, "parallel", _drained)),
    "minds-rows-left-over": Side(wrapping(Replay, "run", _minding_rows)),
    "own-step-limit": Side(
        wrapping(budgets, "step_limit", lambda limit, frame: min(limit(frame), _OWN_STEP_LIMIT))
    ),
}
"""No case may tell these from the reference."""

SIDES = ACCEPTED | AVOIDED
