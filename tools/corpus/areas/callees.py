"""Sub-agents with a document of their own, which takes the extension.

A runtime may refuse a self-call, so each rule of `agents.py` has a case here too.
"""

from corpus.drafts import Runs, Script, case, run
from corpus.parts import ANSWER, CLOCK, DONE, POST, SEARCH, changing, kept, out, questions
from ingot_conform.suite.builder import (
    ToolFailure,
    agent,
    ask,
    binary,
    call,
    checkpoint,
    consult,
    delegate,
    emit,
    gate,
    given,
    items,
    loop,
    policy,
    read,
    record,
    ref,
    tool,
    verify,
    write,
)
from ingot_conform.suite.builder.flows import Object
from ingot_ref.errors import (
    AgentNotAvailable,
    ApprovalDenied,
    BudgetExceeded,
    CapabilityDenied,
    InvalidInput,
    MissingInput,
    ReplayMismatch,
    StateNotSet,
    VerificationFailed,
)
from ingot_ref.io.jsonio import Json

_HELPER = "conformance.Helper"


def _helped(main: Object, *helper: Object, fields: Json = None, **options: Json) -> Script:
    return run(main, agents=[agent(*helper, name=_HELPER, **fields or {})], **options)


@case("agents.call", "digests.invocation")
def another_document() -> Runs:
    """A callee has its own name, types and tools, and its tool rows are hashed under that name."""
    main = agent(delegate(_HELPER, into="answer"), ANSWER, types={"hit": record(url="string")})
    helper = call(tool("web.first", "hit"), into="hit"), out(ref("hit", "rank"))
    script = _helped(
        main, *helper, fields={"types": {"hit": record(rank="int")}}, results=[{"rank": 1}]
    )
    return script.finishes(1, hashed=[[_HELPER, "mcp:web.first", "hit"]])


@case("agents.fresh-run")
def outputs_of_a_callee_are_not_files() -> Runs:
    """Only the outputs of the agent that was asked for are written."""
    return _helped(agent(delegate(_HELPER), DONE), emit("scratch", 1)).finishes("done")


@case("agents.own-policy")
def callee_does_not_inherit_a_grant() -> Runs:
    """A caller's `allow` does not reach a callee that has no rule."""
    main = agent(delegate(_HELPER, effects=["network"]), DONE, policy=policy(network="allow"))
    script = _helped(main, call(SEARCH), DONE, results=["a hit"])
    return script.fails(CapabilityDenied, "n0", "network", events="agentCall")


@case("agents.own-budget")
def callee_has_its_own_steps() -> Runs:
    """A callee stops at its own step budget, however much its caller has."""
    main = agent(delegate(_HELPER), DONE, budget={"steps": 9})
    script = _helped(
        main, loop(2, ask("Well?")), DONE, fields={"budget": {"steps": 1}}, answers="ab"
    )
    return script.fails(BudgetExceeded, "n1")


@case("agents.own-budget")
def callee_has_its_own_tokens() -> Runs:
    """A callee's token budget counts only its own calls, and is enforced."""
    main = agent(ask("First?"), delegate(_HELPER), DONE)
    script = _helped(main, *questions(2), DONE, fields={"budget": {"tokens": 15}}, answers="abc")
    return script.fails(BudgetExceeded, "n1", events="modelCall, modelCall, modelCall")


@case("agents.human", "consult.asked")
def callee_may_ask_when_both_grant_it() -> Runs:
    """A callee's question is answered from the one cassette."""
    human = policy(human="allow")
    main = agent(delegate(_HELPER, into="answer", effects=["human"]), ANSWER, policy=human)
    helper = consult("Drink?", into="drink"), out(ref("drink"))
    return _helped(main, *helper, fields={"policy": human}, replies=["tea"]).finishes("tea")


@case("agents.human")
def callee_that_asks_needs_a_grant() -> Runs:
    """A caller that denies `human` cannot call an agent that allows it and asks."""
    main = agent(delegate(_HELPER, effects=["human"]), DONE, policy=policy(human="deny"))
    fields = {"policy": policy(human="allow")}
    script = _helped(main, consult("Drink?"), DONE, fields=fields, replies=["tea"])
    return script.fails(CapabilityDenied, "n0", "human")


@case("agents.human")
def bystander_that_asks_needs_no_grant() -> Runs:
    """An agent that is on hand but never called has no bearing on the caller's policy."""
    asker = agent(consult("Drink?"), DONE, name="conformance.Asker", policy=policy(human="allow"))
    agents = [agent(DONE, name=_HELPER), asker]
    return run(agent(delegate(_HELPER), DONE), agents=agents).finishes("done")


@case("agents.no-output")
def callee_with_no_output() -> Runs:
    """A callee that declares no output gives null, or is refused."""
    main = agent(delegate(_HELPER, into="answer"), ANSWER)
    return _helped(main, checkpoint("idle"), accepts=("refusal",)).finishes(None)


_CALL_AND_EMIT = agent(delegate(_HELPER, into="answer"), ANSWER)
_ABSORBING = agent(delegate(_HELPER, fallback="default"), DONE)


@case("agents.call")
def arguments_go_in_and_the_output_comes_back() -> Runs:
    """A callee gets its arguments by name, and its output is bound in its caller."""
    main = agent(delegate(_HELPER, {"b": 2, "a": 7}, into="answer"), ANSWER)
    helper = out(binary(given("a"), "-", given("b")))
    return _helped(main, helper, fields={"inputs": {"a": "int", "b": "int"}}).finishes(5)


@case("cassettes.in-order", "agents.call")
def shares_the_cassette() -> Runs:
    """Another agent takes the next row of the one cassette."""
    main = agent(ask("Before?"), delegate(_HELPER), ask("After?", into="answer"), ANSWER)
    return _helped(main, ask("Inside?"), DONE, answers="abc").finishes("c")


@case("agents.fresh-run")
def callee_changes_nothing_of_its_caller() -> Runs:
    """Another agent's binding, field and output leave those of the same names alone."""
    state: Object = {"state": {"n": "int"}}
    flow = ask("Mine?", into="said"), write("n", 1), emit("early", "caller"), delegate(_HELPER)
    main = agent(*flow, read("n", into="n"), out(items(ref("said"), ref("n"))), **state)
    helper = ask("Mine?", into="said"), write("n", 2), emit("early", "callee")
    script = _helped(main, *helper, fields=state, answers="ab")
    return script.writes({"early": "caller", "out": ["a", 1]})


@case("agents.fresh-run", "state.unset")
def callee_cannot_see_state() -> Runs:
    """Another agent's working memory starts empty."""
    state: Object = {"state": {"n": "int"}}
    main = agent(write("n", 1), delegate(_HELPER), DONE, **state)
    return _helped(main, read("n"), DONE, fields=state).fails(StateNotSet, "n0")


@case("agents.fresh-run", "inputs.wrong-type")
def argument_of_the_wrong_type() -> Runs:
    """Another agent checks its inputs before it starts."""
    main = agent(delegate(_HELPER, {"quantity": "two"}), DONE)
    script = _helped(main, DONE, fields={"inputs": {"quantity": "int"}}, accepts=("ill-formed",))
    return script.fails(InvalidInput, "n0")


@case("agents.fresh-run", "inputs.missing")
def missing_argument() -> Runs:
    """Another agent does not take a missing input from its caller."""
    fields: Object = {"inputs": {"quantity": "int"}}
    main = agent(delegate(_HELPER), DONE, **fields)
    script = _helped(main, DONE, fields=fields, inputs={"quantity": 2}, accepts=("ill-formed",))
    return script.fails(MissingInput, "n0")


@case("agents.own-memory")
def memory_is_its_own() -> Runs:
    """Another agent starts from its own `initial`, and its write does not come back."""
    seen = read("n", scope="memory", into="seen")
    flow = write("n", 5, scope="memory"), delegate(_HELPER, into="got"), seen
    main = agent(*flow, out(items(ref("got"), ref("seen"))), persistent={"n": kept("int", 0)})
    helper = seen, write("n", 9, scope="memory"), out(ref("seen"))
    return _helped(main, *helper, fields={"persistent": {"n": kept("int", 1)}}).finishes([1, 5])


@case("agents.failure")
def failure_reaches_the_caller() -> Runs:
    """Another agent's failed check fails its caller."""
    script = _helped(_CALL_AND_EMIT, verify("Thorough", False), DONE)
    return script.fails(VerificationFailed, "n0", "Thorough")


@case("agents.failure")
def unknown_agent() -> Runs:
    """A call to an agent that is not there does not go to the one that is."""
    script = _helped(agent(delegate("conformance.Ghost"), DONE), DONE)
    return script.fails(AgentNotAvailable, "n0")


@case("agents.own-policy", "policy.deny")
def effects_of_the_call_are_checked() -> Runs:
    """A caller's `deny` holds, although its callee allows the effect."""
    main = agent(delegate(_HELPER, effects=["network"]), DONE, policy=policy(network="deny"))
    fields = {"policy": policy(network="allow")}
    script = _helped(main, call(SEARCH), DONE, fields=fields, results=["a hit"])
    return script.fails(CapabilityDenied, "n0", "network", never="agentCall")


@case("approvals.granted", "agents.own-policy")
def gate_in_a_callee() -> Runs:
    """Another agent's gate is put to the one operator."""
    main = agent(
        delegate(_HELPER, effects=["external_write"]), DONE, policy=policy(external_write="allow")
    )
    helper = gate("external_write"), call(POST), DONE
    fields = {"policy": policy(external_write="requireApproval")}
    script = _helped(main, *helper, fields=fields, results=["posted"], approvals=(True,))
    return script.finishes("done")


@case("budgets.step-charge", "budgets.steps")
def call_costs_a_step() -> Runs:
    """A call to another agent costs a step, although that agent takes none."""
    main = agent(delegate(_HELPER), delegate(_HELPER), DONE, budget={"steps": 1})
    return _helped(main, DONE).fails(BudgetExceeded, "n1", events="agentCall n0")


@case("agents.steps-left")
def steps_at_the_limit() -> Runs:
    """Another agent may use every step that its caller has left."""
    main = agent(delegate(_HELPER), DONE, budget={"steps": 2})
    return _helped(main, ask("Well?"), DONE, answers="a").finishes("done")


@case("agents.steps-left")
def steps_past_what_the_caller_has_left() -> Runs:
    """An agent with no budget still stops when its caller's steps are spent."""
    main = agent(delegate(_HELPER), DONE, budget={"steps": 2})
    return _helped(main, *questions(2), DONE, answers="ab").fails(BudgetExceeded, "n1")


@case("agents.steps-left")
def no_steps_left() -> Runs:
    """A caller whose last step went on the call lends another agent none."""
    main = agent(delegate(_HELPER), DONE, budget={"steps": 1})
    return _helped(main, ask("Well?"), DONE, answers="a").fails(BudgetExceeded, "n0")


@case("agents.usage", "budgets.tokens")
def tokens_count_against_the_caller() -> Runs:
    """What an agent with no budget uses can take its caller past that one's."""
    main = agent(delegate(_HELPER), DONE, budget={"tokens": 14})
    return _helped(main, ask("Well?"), DONE, answers="a").fails(BudgetExceeded, "n1")


@case("agents.usage", "budgets.tokens")
def tokens_count_once() -> Runs:
    """Another agent's tokens are counted once against its caller's budget."""
    main = agent(delegate(_HELPER), DONE, budget={"tokens": 16})
    return _helped(main, ask("Well?"), DONE, answers="a").finishes("done")


@case("fallback.unused", "agents.call")
def output_wins_over_the_fallback() -> Runs:
    """Another agent's output is kept, and the fallback is not."""
    main = agent(delegate(_HELPER, into="answer", fallback="default"), ANSWER)
    return _helped(main, DONE).finishes("done", never="fallbackTaken")


@case("fallback.recursive", "fallback.event")
def failed_attempt_is_absorbed() -> Runs:
    """A caller absorbs the failure of another agent's tool."""
    # It ends in a failed check, since the specs leave the totals after such a call open.
    check = verify("Answered", binary(ref("answer"), "!=", "default"))
    main = agent(delegate(_HELPER, into="answer", fallback="default"), check, DONE)
    script = _helped(main, call(CLOCK), DONE, results=[ToolFailure()])
    return script.fails(VerificationFailed, "n1", "Answered", events="fallbackTaken agent")


@case("fallback.not-policy", "fallback.recursive")
def denial_is_not_absorbed() -> Runs:
    """Another agent's denied call is not absorbed."""
    fields = {"policy": policy(network="deny")}
    script = _helped(_ABSORBING, call(SEARCH), DONE, fields=fields, results=["a hit"])
    return script.fails(CapabilityDenied, "n0", "network")


@case("fallback.not-budget", "fallback.recursive")
def spent_budget_is_not_absorbed() -> Runs:
    """Another agent's spent budget is not absorbed."""
    fields = {"budget": {"tokens": 14}}
    script = _helped(_ABSORBING, ask("Well?"), DONE, fields=fields, answers="a")
    return script.fails(BudgetExceeded, "n0")


@case("fallback.not-verify", "fallback.recursive")
def failed_check_is_not_absorbed() -> Runs:
    """Another agent's failed check is not absorbed."""
    script = _helped(_ABSORBING, verify("Thorough", False), DONE)
    return script.fails(VerificationFailed, "n0", "Thorough")


@case("fallback.not-people", "fallback.recursive")
def denied_gate_is_not_absorbed() -> Runs:
    """Another agent's denied gate is not absorbed."""
    fields = {"policy": policy(external_write="requireApproval")}
    script = _helped(_ABSORBING, gate("external_write"), DONE, fields=fields, approvals=(False,))
    return script.fails(ApprovalDenied, "n0")


@case("fallback.not-stale", "fallback.recursive")
def stale_row_is_not_absorbed() -> Runs:
    """Another agent's stale recording is not absorbed."""
    edit = changing("interactions", requestDigest="0" * 64)
    script = _helped(_ABSORBING, ask("Well?"), DONE, answers="a", edit_cassette=edit)
    return script.fails(ReplayMismatch, "n0")


@case("agents.human-unlisted")
def asking_through_a_callee_needs_a_grant() -> Runs:
    """A caller with no rule for `human` reaches nobody, although its call lists no such effect."""
    asker = agent(consult("Drink?"), DONE, name="conformance.Asker", policy=policy(human="allow"))
    helper = agent(delegate("conformance.Asker"), DONE, name=_HELPER, policy=policy(human="allow"))
    script = run(agent(delegate(_HELPER), DONE), agents=[helper, asker], replies=["tea"])
    return script.fails(CapabilityDenied, "n0", "human")


def _gated_after_a_call(*decisions: bool) -> Script:
    post = gate("external_write"), call(POST)
    flow = *post, delegate(_HELPER), *post, DONE
    main = agent(*flow, policy=policy(external_write="requireApproval"))
    return _helped(main, DONE, results=["first", "second"], approvals=decisions)


@case("approvals.each-time", "approvals.granted")
def gate_after_a_call_is_granted() -> Runs:
    """The operator is still asked after a sub-agent has run, and may grant the call."""
    events = "approvalRequested n0, approvalRequested n3"
    return _gated_after_a_call(True, True).finishes("done", events=events)


@case("approvals.each-time", "approvals.denied")
def gate_after_a_call_is_denied() -> Runs:
    """The operator is still asked after a sub-agent has run, and may deny the call."""
    return _gated_after_a_call(True, False).fails(ApprovalDenied, "n3")


@case("approvals.each-time", "approvals.denied")
def decisions_go_on_after_a_callees_gate() -> Runs:
    """A decision that a callee's gate took is not used again for its caller's."""
    gated, post = policy(external_write="requireApproval"), (gate("external_write"), call(POST))
    helper = delegate(_HELPER, effects=["external_write", "model_access"])
    main = agent(gate("external_write"), helper, *post, DONE, policy=gated)
    script = _helped(
        main, *post, DONE, fields={"policy": gated}, results="ab", approvals=(True, True, False)
    )
    return script.fails(ApprovalDenied, "n2")


@case("consult.asked", "agents.call")
def question_after_a_call() -> Runs:
    """A person can still be asked, and a tool called, after a sub-agent has run."""
    flow = delegate(_HELPER), call(CLOCK), consult("Drink?", into="answer"), ANSWER
    main = agent(*flow, policy=policy(human="allow"))
    return _helped(main, DONE, results=["noon"], replies=["tea"]).finishes("tea")


def _two_deep(main: Object, *deepest: Object, **options: Json) -> Script:
    """`main` calls the helper, which calls an agent with the flow `deepest`."""
    middle = agent(delegate("conformance.Deepest"), DONE, name=_HELPER)
    return run(main, agents=[middle, agent(*deepest, name="conformance.Deepest")], **options)


@case("agents.usage", "budgets.tokens")
def tokens_count_two_calls_up() -> Runs:
    """What a callee's own callee uses counts against the first caller's budget."""
    main = agent(delegate(_HELPER), DONE, budget={"tokens": 14})
    return _two_deep(main, ask("Well?"), DONE, answers="a").fails(BudgetExceeded, "n1")


@case("agents.steps-left")
def steps_left_reach_two_calls_down() -> Runs:
    """A callee's own callee is held to the steps that the first caller has left."""
    main = agent(delegate(_HELPER), DONE, budget={"steps": 3})
    return _two_deep(main, *questions(2), DONE, answers="ab").fails(BudgetExceeded, "n1")


@case("fallback.recursive", "fallback.not-verify")
def failed_check_two_calls_down_is_not_absorbed() -> Runs:
    """A failure that cannot be absorbed stays so through every agent that it passes."""
    script = _two_deep(_ABSORBING, verify("Thorough", False), DONE)
    return script.fails(VerificationFailed, "n0", "Thorough")
