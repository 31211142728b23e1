"""Sub-agents, as far as an agent that calls itself can show them. The rest is in `callees.py`."""

from corpus.drafts import Runs, Script, case, run
from corpus.parts import (
    ANSWER,
    CLOCK,
    DONE,
    MAIN,
    SEARCH,
    TOP,
    calling_itself,
    kept,
    out,
    questions,
    self_call,
)
from ingot_conform.suite.builder import (
    agent,
    ask,
    binary,
    branch,
    call,
    checkpoint,
    delegate,
    emit,
    given,
    items,
    parallel,
    policy,
    read,
    ref,
    verify,
    write,
)
from ingot_conform.suite.builder.flows import Object
from ingot_ref.errors import (
    AgentNotAvailable,
    BudgetExceeded,
    CapabilityDenied,
    InvalidInput,
    MalformedIr,
    MissingInput,
    OutputNotProduced,
    StateNotSet,
    VerificationFailed,
)
from ingot_ref.io.jsonio import Json

_CALL_AND_EMIT = [self_call(into="answer"), ANSWER]
_ASK_AND_EMIT = [ask("Well?", into="said"), out(ref("said"))]


def _nested(
    caller: list[Object], callee: list[Object], answers: Json = (), **fields: Json
) -> Script:
    return run(calling_itself(caller, callee, **fields), inputs=TOP, answers=answers)


@case("agents.call", "agents.usage", "budgets.step-charge")
def output_is_bound() -> Runs:
    """A callee's output is bound in its caller, and its tokens are in the caller's total."""
    script = _nested(_CALL_AND_EMIT, _ASK_AND_EMIT, ["Yes."])
    return script.finishes("Yes.", usage=(10, 5), events=f"agentCall {MAIN}")


@case("agents.call")
def falsy_output() -> Runs:
    """A callee's output of zero is bound as zero."""
    return _nested(_CALL_AND_EMIT, [out(0)]).finishes(0)


@case("agents.call")
def first_of_two_outputs() -> Runs:
    """Of a callee's outputs, the one that is first by name and as written is bound."""
    caller = [self_call(into="got"), emit("a", items(ref("got"))), emit("b", "caller")]
    script = _nested(caller, [emit("a", "first"), emit("b", "second")])
    return script.writes({"a": ["first"], "b": "caller"})


@case("agents.call", "tools.arguments")
def arguments_become_inputs() -> Runs:
    """Each level of three gets its own arguments, by name, and keeps its own inputs."""
    deeper = delegate(MAIN, {"tag": "inner", "n": binary(given("n"), "-", 1)}, into="below")
    both = out(items(given("tag"), given("n"), ref("below")))
    flow = branch(binary(given("n"), ">", 0), [deeper, both], [out("bottom")])
    script = run(agent(flow, inputs={"n": "int", "tag": "string"}), inputs={"n": 2, "tag": "top"})
    return script.finishes(["top", 2, ["inner", 1, "bottom"]])


@case("agents.call", "cassettes.in-order")
def shares_the_cassette() -> Runs:
    """A callee takes the next rows of the one cassette, and its caller goes on after them."""
    caller = [ask("Before?"), call(CLOCK), self_call(), ask("After?"), call(CLOCK, into="answer")]
    document = calling_itself([*caller, ANSWER], [ask("Inside?"), call(CLOCK), out(0)])
    script = run(document, inputs=TOP, answers="abc", results=["noon", "one", "two"])
    return script.finishes("two", usage=(30, 15))


@case("agents.fresh-run", "flow.map")
def called_for_each_element() -> Runs:
    """A callee starts afresh on each call, with totals of its own."""
    caller = [parallel(items(1, 2), "n", self_call(into="got"), into="answer"), ANSWER]
    return _nested(caller, _ASK_AND_EMIT, "ab").finishes(["a", "b"], usage=(20, 10))


@case("values.unresolved", "agents.fresh-run")
def callee_cannot_see_bindings() -> Runs:
    """A callee does not inherit its caller's bindings."""
    caller = [ask("Secret?", into="secret"), *_CALL_AND_EMIT]
    return _nested(caller, [out(ref("secret"))], ["x"]).fails(MalformedIr, "n4")


@case("agents.fresh-run")
def callee_cannot_change_bindings() -> Runs:
    """A callee's binding of the same name leaves its caller's alone."""
    caller = [ask("Mine?", into="said"), self_call(), out(ref("said"))]
    return _nested(caller, _ASK_AND_EMIT, ["caller", "callee"]).finishes("caller")


@case("agents.fresh-run", "state.unset")
def callee_cannot_see_state() -> Runs:
    """A callee's working memory starts empty."""
    script = _nested([write("n", 1), *_CALL_AND_EMIT], [read("n"), out(0)], state={"n": "int"})
    return script.fails(StateNotSet, "n4")


@case("agents.fresh-run")
def callee_cannot_change_state() -> Runs:
    """A callee's write leaves its caller's field alone."""
    caller = [write("n", 1), self_call(), read("n", into="answer"), ANSWER]
    return _nested(caller, [write("n", 2), out(0)], state={"n": "int"}).finishes(1)


@case("agents.fresh-run")
def callee_cannot_change_outputs() -> Runs:
    """What a callee emits does not replace what its caller emitted."""
    return _nested([out("caller"), self_call()], [out("callee")]).finishes("caller")


@case("agents.fresh-run", "artifacts.all-emitted")
def callee_must_emit() -> Runs:
    """A callee that leaves its output out fails, and its caller with it."""
    script = _nested([out("caller"), self_call()], [checkpoint("idle")])
    return script.fails(OutputNotProduced, "n3", never="runFinished")


@case("agents.fresh-run", "inputs.wrong-type")
def argument_of_the_wrong_type() -> Runs:
    """A callee checks its inputs before it starts."""
    caller = [delegate(MAIN, {"top": False, "quantity": "two"}), DONE]
    document = calling_itself(caller, [DONE], inputs={"quantity": "int"})
    script = run(document, inputs=TOP | {"quantity": 2}, accepts=("ill-formed",))
    return script.fails(InvalidInput, "n1")


@case("agents.fresh-run", "inputs.wrong-type", "types.list")
def argument_is_checked_inside() -> Runs:
    """A callee checks each item of a list that it is given."""
    caller = [delegate(MAIN, {"top": False, "sizes": items(1, None)}), DONE]
    document = calling_itself(caller, [DONE], inputs={"sizes": "int[]"})
    script = run(document, inputs=TOP | {"sizes": []}, accepts=("ill-formed",))
    return script.fails(InvalidInput, "n1")


@case("agents.fresh-run", "inputs.missing")
def missing_argument() -> Runs:
    """A callee does not take a missing input from its caller."""
    document = calling_itself([self_call(), DONE], [DONE], inputs={"quantity": "int"})
    script = run(document, inputs=TOP | {"quantity": 2}, accepts=("ill-formed",))
    return script.fails(MissingInput, "n1")


@case("agents.own-memory")
def memory_is_its_own() -> Runs:
    """A callee starts from the initial value, and its write does not come back."""
    seen = read("n", scope="memory", into="seen")
    caller = [write("n", 5, scope="memory"), self_call(into="got"), seen]
    callee = [seen, write("n", 9, scope="memory"), out(ref("seen"))]
    script = _nested(
        [*caller, out(items(ref("got"), ref("seen")))], callee, persistent={"n": kept("int", 1)}
    )
    return script.finishes([1, 5])


@case("agents.failure")
def failure_reaches_the_caller() -> Runs:
    """A callee's failed check fails its caller, and is named."""
    script = _nested([self_call(), DONE], [verify("Thorough", False), DONE])
    return script.fails(VerificationFailed, "n3", "Thorough")


@case("json.any-key", "agents.failure")
def unknown_agent() -> Runs:
    """A call to an agent that is not there is not skipped, or taken for a call to this one."""
    document = calling_itself([delegate("constructor", {"top": False}), DONE], [DONE])
    return run(document, inputs=TOP).fails(AgentNotAvailable, "n1")


@case("agents.own-policy", "policy.deny")
def effects_of_the_call_are_checked() -> Runs:
    """An `agent.call` with a denied effect does not start its callee."""
    caller = [self_call(effects=["model_access", "network"]), DONE]
    script = _nested(caller, [DONE], policy=policy(network="deny"))
    return script.fails(CapabilityDenied, "n1", "network", never="agentCall")


@case("agents.own-policy", "policy.allow")
def effects_of_the_call_are_granted() -> Runs:
    """An `agent.call` whose effects are granted runs, and so does its callee's tool."""
    caller = [self_call(effects=["network"], into="answer"), ANSWER]
    callee = [call(SEARCH, into="hit"), out(ref("hit"))]
    document = calling_itself(caller, callee, policy=policy(network="allow"))
    return run(document, inputs=TOP, results=["a hit"]).finishes("a hit")


@case("budgets.step-charge", "budgets.steps")
def call_costs_a_step() -> Runs:
    """An `agent.call` may take the last step, and a second is then one too many."""
    script = _nested([self_call(), self_call(), DONE], [DONE], budget={"steps": 1})
    return script.fails(BudgetExceeded, "n2", events="agentCall n1")


@case("agents.steps-left")
def steps_at_the_limit() -> Runs:
    """A callee may use every step that its caller has left."""
    script = _nested([ask("First?"), *_CALL_AND_EMIT], _ASK_AND_EMIT, "ab", budget={"steps": 3})
    return script.finishes("b", steps=3)


@case("agents.steps-left")
def steps_past_what_the_caller_has_left() -> Runs:
    """A callee within its own budget still stops when its caller's is spent."""
    caller, callee = [ask("First?"), self_call(), DONE], [*questions(2), DONE]
    return _nested(caller, callee, "abc", budget={"steps": 3}).fails(BudgetExceeded, "n5")


@case("agents.steps-left")
def no_steps_left() -> Runs:
    """A caller with no step left has none to lend."""
    script = _nested(_CALL_AND_EMIT, _ASK_AND_EMIT, ["Yes."], budget={"steps": 1})
    return script.fails(BudgetExceeded, "n3", never="modelCall")


@case("agents.steps-left")
def endless_recursion() -> Runs:
    """The step budget ends an agent that calls itself for ever."""
    script = run(agent(delegate(MAIN), DONE, budget={"steps": 2}))
    return script.fails(BudgetExceeded, "n0", events="agentCall, agentCall")


@case("budgets.last-token", "agents.usage", "budgets.tokens")
def tokens_at_the_limit() -> Runs:
    """Caller and callee together may use every token of the caller's budget."""
    script = _nested([ask("First?"), *_CALL_AND_EMIT], _ASK_AND_EMIT, "ab", budget={"tokens": 30})
    return script.finishes("b", usage=(20, 10))


@case("agents.usage", "budgets.tokens")
def tokens_past_the_limit_on_return() -> Runs:
    """A callee within its own token budget can still take its caller past that one's."""
    script = _nested([ask("First?"), *_CALL_AND_EMIT], _ASK_AND_EMIT, "ab", budget={"tokens": 29})
    return script.fails(BudgetExceeded, "n5")


@case("agents.own-memory")
def stored_memory_is_not_passed_on() -> Runs:
    """The memory that the caller was given does not seed its callee."""
    callee = [read("n", scope="memory", into="seen"), out(ref("seen"))]
    document = calling_itself(_CALL_AND_EMIT, callee, persistent={"n": kept("int", 1)})
    return run(document, inputs=TOP, memory={"n": 7}).finishes(1, memory={"n": 7})
