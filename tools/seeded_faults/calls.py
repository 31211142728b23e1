"""Faults in calls, and in what limits them."""

import re
from types import SimpleNamespace
from typing import Any

from msgspec.structs import replace

from ingot_ref import Usage, errors, events
from ingot_ref.document import ir, nodes, types
from ingot_ref.formats import prices
from ingot_ref.hosts import replay
from ingot_ref.interpreter import budgets, flow, policy, protocols
from ingot_ref.interpreter.frame import Frame
from ingot_ref.interpreter.kinds import calls
from ingot_ref.io import jsonio

from .patching import Call, at_node, fault

# Events


@fault(jsonio, "lines", "events.usage")
def zero_cache_reads_written(lines: Call, stream: Any) -> Any:
    return re.sub(rb'("outputTokens":\d+)}', rb'\1,"cacheReadTokens":0}', lines(stream))


@fault(jsonio, "lines", "json.compact")
def events_spaced(lines: Call, stream: Any) -> Any:
    return lines(stream).replace(b'{"event":', b'{"event": ')


@fault(events, "ApprovalRequested", "events.defaults")
def gate_without_a_default_reason(event: Call, node: str, effects: Any, reason: str) -> Any:
    return event(node, effects, reason.replace("approval required", ""))


@fault(events, "ConsultationAsked", "consult.index")
def questions_counted_from_one(event: Call, node: str, index: int, *rest: Any) -> Any:
    return event(node, index + 1, *rest)


@fault(events, "FallbackTaken", "fallback.event")
def fallback_always_because_of_a_model(event: Call, node: str, because: str) -> Any:
    return event(node, "model")


# Policy and people


@fault(ir.AgentIr, "rule_for", "policy.secrets")
def secrets_under_the_name_of_the_effect(rule_for: Call, agent: ir.AgentIr, effect: str) -> Any:
    return agent.policy.get(effect)


@fault(policy, "check_effects", "policy.deny")
def any_rule_allows(check: Call, frame: Frame, effects: list[str]) -> None:
    rules = {effect: frame.program.ir.rule_for(effect) for effect in effects}
    check(frame, [e for e, rule in rules.items() if rule is None or rule.decision != "deny"])


@at_node(nodes.Approval, "approvals.denied")
def denial_goes_on(approval: Call, frame: Frame, node: nodes.Approval) -> None:
    try:
        approval(frame, node)
    except errors.ApprovalDenied:
        frame.approved += node.effects


@at_node(nodes.Approval, "approvals.each-time")
def gate_asked_once(approval: Call, frame: Frame, node: nodes.Approval) -> None:
    if "granted" in frame.state:
        frame.approved += node.effects
    else:
        approval(frame, node)
        frame.state["granted"] = True


@at_node(nodes.Consult, "consult.step")
def question_is_free(consult: Call, frame: Frame, node: nodes.Consult) -> None:
    frame.steps -= 1
    consult(frame, node)


@fault(replay.Replay, "answer", "consult.choices")
def other_answer_becomes_the_first_choice(answer: Call, tape: Any, question: Any) -> Any:
    given = answer(tape, question)
    return question.choices[0] if question.choices and given not in question.choices else given


# Budgets and cost


@at_node(nodes.StateWrite, "budgets.step-charge")
def write_costs_a_step(write: Call, frame: Frame, node: nodes.StateWrite) -> None:
    budgets.charge_step(frame)
    write(frame, node)


@fault(budgets, "step_limit", "budgets.cap")
def budget_overrides_the_cap(limit: Call, frame: Frame) -> Any:
    own = frame.program.ir.budget.steps
    return limit(frame) if own is None or own < 0 or frame.call_depth else own


@fault(prices.Price, "picos", "cost.rates")
def output_at_the_input_rate(picos: Call, price: prices.Price, usage: Usage) -> Any:
    return picos(price, replace(usage, input_tokens=usage.total, output_tokens=0))


@fault(prices.Spend, "plus", "cost.currency")
def any_currency_will_do(plus: Call, spend: Any, usage: Any, known: Any, currency: str) -> Any:
    return plus(spend, usage, [replace(price, currency=currency) for price in known], currency)


@fault(prices.Spend, "plus", "cost.unpriced")
def unpriced_calls_are_free(plus: Call, *arguments: Any) -> Any:
    return replace(plus(*arguments), unpriced={})


# Models, tools and cassettes


@fault(replay.Replay, "complete", "model.prose")
def prose_trimmed(complete: Call, tape: Any, request: Any, on_delta: Any) -> Any:
    answer = complete(tape, request, on_delta)
    is_prose = request.response_type in types.PROSE and type(answer.value) is str
    return replace(answer, value=answer.value.strip()) if is_prose else answer


@fault(calls, "_validated_answer", "model.validated")
def answer_unchecked(validated: Call, frame: Frame, request: Any, on_delta: Any) -> Any:
    known = frame.program.types
    frame.program.types = _ANYTHING
    try:
        return validated(frame, request, on_delta)
    finally:
        frame.program.types = known


_ANYTHING: Any = SimpleNamespace(mismatch=lambda value, type_: None)


@fault(replay.Replay, "call", "tools.recorded-error")
def recorded_error_is_a_result(call: Call, tape: Any, invocation: Any) -> Any:
    try:
        return call(tape, invocation)
    except errors.ToolError as error:
        return str(error)


@fault(protocols.ToolInvocation, "parts", "digests.invocation")
def tool_hashed_without_its_agent(parts: Call, invocation: Any) -> Any:
    return parts(invocation)[1:]


@fault(protocols.Question, "parts", "digests.question-bytes")
def choices_not_hashed(parts: Call, question: Any) -> Any:
    return parts(replace(question, choices=()))


@fault(replay._Tape, "expect", "digests.request")
def request_digest_unchecked(expect: Call, tape: Any, request: Any, *rest: str) -> None:
    if (tape.noun, rest[0]) != ("interaction", "digest"):
        expect(tape, request, *rest)


@fault(replay._Tape, "next", "cassettes.exhausted")
def last_row_served_again(next_row: Call, tape: Any, *rest: Any) -> Any:
    tape.position = min(tape.position, max(len(tape.rows) - 1, 0))
    return next_row(tape, *rest)


# Sub-agents and fallbacks


@fault(flow, "_callee_frame", "agents.steps-left")
def callee_gets_all_the_steps(new_frame: Call, caller: Frame, agent: str) -> Any:
    callee = new_frame(caller, agent)
    callee.step_cap = 10_000
    return callee


@fault(flow, "_callee_frame", "agents.fresh-run")
def callee_shares_the_state(new_frame: Call, caller: Frame, agent: str) -> Any:
    callee = new_frame(caller, agent)
    callee.state = caller.state
    return callee


@fault(errors.CapabilityDenied, "__init__", "fallback.not-policy")
def fallback_absorbs_a_denial(init: Call, error: Any, effect: str, explicit: bool) -> None:
    init(error, effect, explicit)
    error.absorbable = True


@fault(errors.BudgetExceeded, "__init__", "fallback.not-budget")
def fallback_absorbs_a_budget(init: Call, error: Any, budget: str, limit: Any) -> None:
    init(error, budget, limit)
    error.absorbable = True


@fault(errors.CallFailed, "__init__", "fallback.taken")
def tool_failure_never_absorbed(init: Call, error: Any, callee: str, cause: Exception) -> None:
    init(error, callee, cause)
    error.absorbable &= not isinstance(error, errors.ToolFailed)
