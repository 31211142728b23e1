"""Gates. Under contract 0.1 nobody is there, so each is denied."""

from corpus.drafts import Runs, Script, case, run
from corpus.parts import ANSWER, DONE, POST, SEARCH, TOP, calling_itself, self_call
from ingot_conform.suite.builder import (
    agent,
    ask,
    branch,
    call,
    gate,
    items,
    loop,
    parallel,
    policy,
    tool,
)
from ingot_conform.suite.builder.flows import Object
from ingot_ref.errors import ApprovalDenied, CapabilityDenied
from ingot_ref.io.jsonio import Json

_RULES = policy(external_write="requireApproval")
_GATED = gate("external_write"), call(POST, into="answer")


def _posting(*flow: Object, posts: int = 1, **options: Json) -> Script:
    return run(agent(*flow, policy=_RULES), results=["posted"] * posts, **options)


def _denied_with(node: Object, line: str) -> Runs:
    return run(agent(node, DONE, policy=_RULES | policy(network="requireApproval"))).fails(
        ApprovalDenied, "n0", lines=[line]
    )


@case("approvals.never-default", "approvals.denied")
def nobody_to_ask() -> Runs:
    """With nobody to ask a gate is denied, although the cassette has the gated call's result."""
    events = "approvalRequested n0, approvalDecided false, runFailed"
    return _posting(*_GATED, ANSWER).fails(ApprovalDenied, "n0", events=events, never="toolCall")


@case("approvals.never-default")
def gate_under_an_allow() -> Runs:
    """A gate is asked even where the policy would not need it."""
    script = run(agent(*_GATED, ANSWER, policy=policy(external_write="allow")), results=["posted"])
    return script.fails(ApprovalDenied, "n0")


@case("approvals.denied", "flow.map-failure")
def denied_inside_a_fan_out() -> Runs:
    """A denial inside a fan-out ends the run, and does not just skip the element."""
    return _posting(parallel(items(1), "n", *_GATED), DONE).fails(ApprovalDenied, "n1")


@case("budgets.step-charge", "approvals.denied")
def gate_needs_no_step() -> Runs:
    """A gate is asked even when no step is left."""
    script = run(
        agent(ask("Well?"), gate("external_write"), DONE, budget={"steps": 1}, policy=_RULES),
        answers="a",
    )
    return script.fails(ApprovalDenied, "n1", events="approvalRequested, approvalDecided")


@case("approvals.each-time")
def gate_that_is_never_reached() -> Runs:
    """A gate in an arm that is not taken is not asked."""
    return _posting(branch(False, _GATED, [DONE]), posts=0).finishes(
        "done", never="approvalRequested"
    )


@case("approvals.each-time", "policy.allow")
def rule_that_no_call_needs() -> Runs:
    """A `requireApproval` for one subject does not hold up a call that needs another."""
    document = agent(call(SEARCH), DONE, policy=_RULES | policy(network="allow"))
    return run(document, results=["a hit"], accepts=("refusal",)).finishes("done")


@case("events.fields", "approvals.denied")
def request_has_effects_and_label() -> Runs:
    """`approvalRequested` has all the gate's effects, and its label as `reason`."""
    line = '{"event":"approvalRequested","node":"n0","effects":["external_write","network"],'
    return _denied_with(
        gate("external_write", "network", label="Post it?"), line + '"reason":"Post it?"}'
    )


@case("events.defaults")
def request_with_no_label_or_effects() -> Runs:
    """A bare gate reports `[]` and `approval required`."""
    line = '{"event":"approvalRequested","node":"n0","effects":[],"reason":"approval required"}'
    return _denied_with(gate(label=None), line)


@case("events.defaults")
def request_with_an_empty_label() -> Runs:
    """An empty label is a label."""
    line = '{"event":"approvalRequested","node":"n0","effects":["network"],"reason":""}'
    return _denied_with(gate("network", label=""), line)


@case("approvals.granted", "budgets.step-charge")
def granted() -> Runs:
    """After a granted gate the call runs, and only the call costs a step."""
    script = _posting(*_GATED, ANSWER, approvals=(True,))
    return script.finishes("posted", steps=1, events="approvalDecided true, toolCall")


@case("approvals.granted")
def one_gate_for_two_effects() -> Runs:
    """One gate covers every effect that it lists."""
    effects = ["external_write", "secret_access"]
    flow = gate(*effects), call(tool("mail.send", effects=effects)), DONE
    document = agent(*flow, policy=_RULES | policy(secrets="requireApproval"))
    return run(document, results=["sent"], approvals=(True,)).finishes("done")


@case("approvals.denied")
def denied_by_the_operator() -> Runs:
    """A no from the operator ends the run."""
    return _posting(*_GATED, ANSWER, approvals=(False,)).fails(ApprovalDenied, "n0")


@case("approvals.each-time")
def asked_on_each_pass() -> Runs:
    """A gate in a loop is asked again, and a yes does not carry over."""
    script = _posting(loop(2, *_GATED), DONE, posts=2, approvals=(True, False))
    events = "approvalDecided true, toolCall, approvalDecided false"
    return script.fails(ApprovalDenied, "n1", events=events)


@case("approvals.never-default", "approvals.each-time")
def gate_after_the_last_decision() -> Runs:
    """A gate for which the operator has no decision left is denied."""
    script = _posting(loop(2, *_GATED), DONE, posts=2, approvals=(True,))
    return script.fails(ApprovalDenied, "n1", events="approvalDecided true, approvalDecided false")


@case("policy.deny", "approvals.granted")
def approval_does_not_override_a_deny() -> Runs:
    """A granted gate does not let a denied effect through."""
    document = agent(*_GATED, ANSWER, policy=policy(external_write="deny"))
    script = run(document, results=["posted"], approvals=(True,))
    return script.fails(CapabilityDenied, "n1", "external_write")


@case("approvals.granted", "agents.own-policy")
def gate_in_a_callee() -> Runs:
    """A gated `agent.call` and its callee's gate are both put to the one operator."""
    caller = [gate("external_write"), self_call(effects=["external_write"], into="answer"), ANSWER]
    document = calling_itself(caller, [*_GATED, ANSWER], policy=_RULES)
    script = run(document, inputs=TOP, results=["posted"], approvals=(True, True))
    return script.finishes("posted", events="approvalDecided n1, approvalDecided n4")
