"""Each failure that a fallback must not absorb: at the node itself, and inside a callee."""

from corpus.drafts import Runs, Script, case, run
from corpus.parts import (
    CLOCK,
    DONE,
    MAIN,
    SEARCH,
    TOP,
    calling_itself,
    changing,
    out,
    questions,
    self_call,
)
from ingot_conform.suite.builder import (
    ToolFailure,
    agent,
    ask,
    binary,
    branch,
    call,
    checkpoint,
    consult,
    delegate,
    gate,
    given,
    literal,
    policy,
    read,
    ref,
    tool,
    verify,
)
from ingot_conform.suite.builder.flows import Object
from ingot_ref.errors import (
    AgentNotAvailable,
    ApprovalDenied,
    BudgetExceeded,
    CapabilityDenied,
    ConsultationFailed,
    MalformedIr,
    OutputNotProduced,
    ReplayMismatch,
    StateNotSet,
    TypeMismatch,
    UnknownInput,
    UnsupportedResponseType,
    VerificationFailed,
)
from ingot_ref.io.jsonio import Json

_ASK = ask("Why?", fallback="default")
_READ = call(CLOCK, fallback="default")
_STALE = "0" * 64


def _in_a_callee(*callee: Object, fields: Json = None, **options: Json) -> Script:
    """The callee's nodes start at `n3`."""
    document = calling_itself([self_call(fallback="default"), DONE], callee, **fields or {})
    return run(document, inputs=TOP, **options)


@case("fallback.not-policy")
def denied_effect() -> Runs:
    """A fallback does not make `deny` advisory."""
    document = agent(call(SEARCH, fallback="default"), DONE, policy=policy(network="deny"))
    return run(document, results=["a hit"]).fails(CapabilityDenied, "n0", "network")


@case("fallback.not-policy")
def effect_with_no_rule() -> Runs:
    """A fallback does not stand in for a missing rule."""
    script = run(agent(call(SEARCH, fallback="default"), DONE), results=["a hit"])
    return script.fails(CapabilityDenied, "n0", "network")


@case("fallback.not-policy")
def denied_effect_of_an_agent_call() -> Runs:
    """A fallback on an `agent.call` does not absorb that node's own denial."""
    document = calling_itself([self_call(effects=["network"], fallback="default"), DONE], [DONE])
    return run(document, inputs=TOP).fails(CapabilityDenied, "n1", "network")


@case("fallback.not-budget")
def steps_at_a_model_call() -> Runs:
    """A fallback does not absorb a model call past the step budget."""
    script = run(agent(_ASK, _ASK, DONE, budget={"steps": 1}), answers="ab")
    return script.fails(BudgetExceeded, "n1")


@case("fallback.not-budget")
def steps_at_a_tool_call() -> Runs:
    """A fallback does not absorb a tool call past the step budget."""
    script = run(agent(_READ, _READ, DONE, budget={"steps": 1}), results="ab")
    return script.fails(BudgetExceeded, "n1")


@case("fallback.not-budget")
def tokens() -> Runs:
    """A fallback does not absorb the call that passes the token budget."""
    script = run(agent(_ASK, DONE, budget={"tokens": 14}), answers="a")
    return script.fails(BudgetExceeded, "n0")


@case("fallback.not-stale")
def stale_model_row() -> Runs:
    """A fallback does not absorb a model row with another digest."""
    edit = changing("interactions", requestDigest=_STALE)
    return run(agent(_ASK, DONE), answers="a", edit_cassette=edit).fails(ReplayMismatch, "n0")


@case("fallback.not-stale")
def stale_model_row_with_a_wrong_answer() -> Runs:
    """A row that is stale is refused, although its answer would have been absorbed."""
    edit = changing("interactions", requestDigest=_STALE)
    return run(agent(_ASK, DONE), answers=[7], edit_cassette=edit).fails(ReplayMismatch, "n0")


@case("fallback.not-stale")
def row_of_another_response_type() -> Runs:
    """A row recorded for an `int` is stale, and not a wrong answer to absorb."""
    recorded = {"document": agent(ask("Why?", "int"))}
    return run(agent(_ASK, DONE), answers=[7], recorded=recorded).fails(ReplayMismatch, "n0")


@case("fallback.not-stale")
def stale_tool_row() -> Runs:
    """A fallback does not absorb a tool row with another digest."""
    edit = changing("toolCalls", invocationDigest=_STALE)
    return run(agent(_READ, DONE), results="a", edit_cassette=edit).fails(ReplayMismatch, "n0")


@case("fallback.not-stale")
def row_of_another_tool() -> Runs:
    """A row recorded for another tool is stale, and not a failure of this one."""
    recorded = {"document": agent(call(tool("sundial.read")))}
    return run(agent(_READ, DONE), results="a", recorded=recorded).fails(ReplayMismatch, "n0")


@case("fallback.not-stale")
def stale_tool_row_with_an_error() -> Runs:
    """A recorded failure of another call is stale, and is not this call's failure."""
    edit = changing("toolCalls", invocationDigest=_STALE)
    script = run(agent(_READ, DONE), results=[ToolFailure()], edit_cassette=edit)
    return script.fails(ReplayMismatch, "n0")


@case("fallback.not-stale", "cassettes.exhausted")
def no_model_row_left() -> Runs:
    """A cassette that has run out is not an unreachable model."""
    return run(agent(_ASK, DONE)).fails(ReplayMismatch, "n0")


@case("fallback.not-setup", "tools.no-host")
def no_tool_row_left() -> Runs:
    """A tool that nothing serves has not run and failed."""
    return run(agent(_READ, DONE)).fails(ReplayMismatch, "n0")


@case("fallback.not-setup")
def unknown_agent() -> Runs:
    """An agent that is not there has not run and failed."""
    script = run(agent(delegate("conformance.Ghost", fallback="default"), DONE))
    return script.fails(AgentNotAvailable, "n0")


@case("values.unresolved", "fallback.not-malformed")
def unbound_name_in_a_prompt() -> Runs:
    """A prompt that cannot be evaluated is a fault of the document."""
    return run(agent(ask(ref("ghost"), fallback="default"), DONE)).fails(MalformedIr, "n0")


@case("values.unresolved", "fallback.not-malformed")
def missing_field_in_an_argument() -> Runs:
    """An argument that cannot be evaluated is not a failure of the tool."""
    grant = tool("tide.read", params={"port": "json"})
    flow = call(grant, {"port": given("x", "port")}, fallback="default"), DONE
    return run(agent(*flow, inputs={"x": "json"}), inputs={"x": {}}).fails(TypeMismatch, "n0")


@case("values.operand-kinds", "fallback.not-malformed")
def wrong_operand_in_an_argument() -> Runs:
    """A type fault in the document is not a wrong answer."""
    node = ask("Why?", args={"context": binary("a", "-", 1)}, fallback="default")
    return run(agent(node, DONE)).fails(TypeMismatch, "n0")


@case("startup.node-fields", "fallback.not-malformed")
def undeclared_tool() -> Runs:
    """A call to a tool that the document does not grant is a fault of the document."""
    return run(
        agent(_READ, DONE, tools=[SEARCH]), recorded={"document": agent(_READ)}, results="a"
    ).fails(MalformedIr, "n0")


@case("fallback.not-malformed", "model.not-requestable")
def type_that_cannot_be_asked_for() -> Runs:
    """Asking a model for `bytes` is a fault of the document."""
    script = run(agent(ask("Draw it.", "bytes", fallback=literal("", "bytes")), DONE))
    return script.fails(UnsupportedResponseType, "n0")


@case("fallback.recursive", "fallback.not-policy", "agents.own-policy")
def denial_in_a_callee() -> Runs:
    """Moving a denied call into a sub-agent does not let a fallback absorb it."""
    fields = {"policy": policy(network="deny")}
    script = _in_a_callee(call(SEARCH), DONE, fields=fields, results=["a hit"])
    return script.fails(CapabilityDenied, "n3", "network")


@case("fallback.recursive", "fallback.not-policy", "agents.own-policy")
def missing_rule_in_a_callee() -> Runs:
    """A callee's effect with no rule is not absorbed."""
    script = _in_a_callee(call(SEARCH), DONE, results=["a hit"])
    return script.fails(CapabilityDenied, "n3", "network")


@case("fallback.recursive", "fallback.not-budget")
def steps_in_a_callee() -> Runs:
    """A callee that runs out of steps is not absorbed."""
    script = _in_a_callee(*questions(3), DONE, fields={"budget": {"steps": 2}}, answers="abc")
    return script.fails(BudgetExceeded, "n4")


@case("fallback.recursive", "fallback.not-budget")
def tokens_in_a_callee() -> Runs:
    """A callee that runs out of tokens is not absorbed."""
    script = _in_a_callee(ask("Why?"), DONE, fields={"budget": {"tokens": 14}}, answers="a")
    return script.fails(BudgetExceeded, "n3")


@case("fallback.not-verify", "fallback.recursive")
def failed_check_in_a_callee() -> Runs:
    """A callee's failed check is not absorbed."""
    script = _in_a_callee(verify("Thorough", False), DONE)
    return script.fails(VerificationFailed, "n3", "Thorough")


@case("fallback.not-people", "fallback.recursive")
def denied_gate_in_a_callee() -> Runs:
    """A callee's denied gate is not absorbed."""
    fields = {"policy": policy(external_write="requireApproval")}
    return _in_a_callee(gate("external_write"), DONE, fields=fields).fails(ApprovalDenied, "n3")


@case("fallback.recursive", "fallback.not-people")
def unanswered_question_in_a_callee() -> Runs:
    """A callee's question that got no valid answer is not absorbed."""
    fields = {"policy": policy(human="allow")}
    script = _in_a_callee(consult("Drink?", ["tea"]), DONE, fields=fields, replies=["milk"])
    return script.fails(ConsultationFailed, "n3")


@case("fallback.recursive", "fallback.not-stale")
def stale_row_in_a_callee() -> Runs:
    """A callee's stale recording is not absorbed."""
    edit = changing("interactions", requestDigest=_STALE)
    script = _in_a_callee(ask("Why?"), DONE, answers="a", edit_cassette=edit)
    return script.fails(ReplayMismatch, "n3")


@case("fallback.recursive", "fallback.not-stale")
def stale_tool_row_in_a_callee() -> Runs:
    """A callee's stale tool row is not a failure of its tool."""
    edit = changing("toolCalls", invocationDigest=_STALE)
    return _in_a_callee(call(CLOCK), DONE, results="a", edit_cassette=edit).fails(
        ReplayMismatch, "n3"
    )


@case("fallback.recursive", "cassettes.exhausted")
def no_model_row_left_for_a_callee() -> Runs:
    """A cassette that runs out inside a callee is not absorbed."""
    return _in_a_callee(ask("Why?"), DONE).fails(ReplayMismatch, "n3")


@case("fallback.recursive", "fallback.not-setup")
def no_tool_row_left_for_a_callee() -> Runs:
    """A callee's tool that nothing serves is not absorbed."""
    return _in_a_callee(call(CLOCK), DONE).fails(ReplayMismatch, "n3")


@case("fallback.recursive", "fallback.not-setup")
def unknown_agent_in_a_callee() -> Runs:
    """A callee's call to an agent that is not there is not absorbed."""
    return _in_a_callee(delegate("conformance.Ghost"), DONE).fails(AgentNotAvailable, "n3")


@case("fallback.recursive", "fallback.not-malformed")
def malformed_callee() -> Runs:
    """A callee's condition that is not a boolean is not absorbed."""
    return _in_a_callee(branch(1), DONE).fails(TypeMismatch, "n3")


@case("fallback.recursive", "fallback.not-malformed")
def wrong_emit_in_a_callee() -> Runs:
    """A callee that emits the wrong type is at fault itself, unlike one that is answered so."""
    return _in_a_callee(out(7, "text")).fails(TypeMismatch, "n3")


@case("fallback.recursive", "artifacts.all-emitted")
def missing_output_of_a_callee() -> Runs:
    """A callee that ends without its output is not absorbed."""
    return _in_a_callee(checkpoint("idle")).fails(OutputNotProduced, "n3")


@case("fallback.recursive", "model.not-requestable")
def callee_asks_for_a_file() -> Runs:
    """A callee that asks a model for a `file` is not absorbed."""
    return _in_a_callee(ask("Draw it.", "file"), DONE).fails(UnsupportedResponseType, "n3")


@case("fallback.recursive", "state.unset")
def unset_field_in_a_callee() -> Runs:
    """A callee that reads a field before writing it is not absorbed."""
    return _in_a_callee(read("n"), DONE, fields={"state": {"n": "int"}}).fails(StateNotSet, "n3")


@case("fallback.recursive", "fallback.not-malformed")
def wrong_argument_to_a_callee() -> Runs:
    """A callee that is given an input it does not declare is not absorbed."""
    caller = [delegate(MAIN, {"top": False, "stowaway": 1}, fallback="default"), DONE]
    script = run(calling_itself(caller, [DONE]), inputs=TOP, accepts=("ill-formed",))
    return script.fails(UnknownInput, "n1")
