"""What a fallback absorbs. What it must not is in `unabsorbable.py`."""

from corpus.drafts import Runs, Script, case, run
from corpus.parts import (
    ANSWER,
    CLOCK,
    DONE,
    FALSY,
    LAST,
    TOP,
    calling_itself,
    keeping,
    kept,
    out,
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
    gate,
    given,
    items,
    length,
    literal,
    loop,
    parallel,
    policy,
    read,
    ref,
    tool,
    verify,
    write,
)
from ingot_conform.suite.builder.flows import Object
from ingot_ref.errors import BudgetExceeded, InvalidResponse, MalformedIr, VerificationFailed
from ingot_ref.io.jsonio import Json


def _counting(fallback: Json, into: str = "answer") -> Object:
    return ask("How many?", "int", into=into, fallback=fallback)


def _reading(result: Json) -> Script:
    flow = call(CLOCK, into="answer", fallback="unknown"), ANSWER
    return run(agent(*flow), results=[result])


def _callee_fails(*callee: Object, **options: Json) -> Runs:
    """It ends in a failed check, since the specs leave the totals after such a call open."""
    check = verify("Answered", binary(ref("answer"), "!=", "default"))
    caller = [self_call(into="answer", fallback="default"), check, DONE]
    script = run(calling_itself(caller, [*callee, DONE]), inputs=TOP, **options)
    events = "fallbackTaken n1 agent, verified failed"
    return script.fails(VerificationFailed, "n2", "Answered", events=events)


@case("fallback.taken", "fallback.event", "fallback.accounting")
def wrong_answer() -> Runs:
    """A wrong answer gives the fallback, for one step, no tokens and no `modelCall`."""
    line = '{"event":"fallbackTaken","node":"n0","because":"model"}'
    script = run(agent(_counting(-1), ANSWER), answers=["many"])
    return script.finishes(-1, lines=[line], never="modelCall", steps=1, usage=(0, 0))


@case("fallback.taken", "fallback.event", "fallback.accounting", "tools.recorded-error")
def tool_error() -> Runs:
    """A tool's failure gives the fallback, for one step and no `toolCall`."""
    script = _reading(ToolFailure())
    return script.finishes("unknown", events="fallbackTaken tool", never="toolCall", steps=1)


@case("fallback.taken", "tools.validated")
def wrong_tool_result() -> Runs:
    """A result of the wrong type gives the fallback, because of the tool."""
    return _reading(12).finishes("unknown", events="fallbackTaken tool", never="toolCall")


@case("fallback.taken")
def error_that_sounds_unabsorbable() -> Runs:
    """A tool's failure is absorbed whatever its message says."""
    message = "policy denied: step budget exceeded; cassette recorded for a different request"
    return _reading(ToolFailure(message)).finishes("unknown")


@case("fallback.unused")
def answer_is_good() -> Runs:
    """A good answer is kept, even if it is zero."""
    script = run(agent(_counting(-1), ANSWER), answers=[0])
    return script.finishes(0, never="fallbackTaken", steps=1, usage=(10, 5))


@case("fallback.unused")
def result_is_good() -> Runs:
    """A good result is kept, even if it is empty."""
    return _reading("").finishes("", never="fallbackTaken", events="toolCall")


@case("fallback.unused", "agents.call")
def callee_succeeds() -> Runs:
    """A callee's output is kept."""
    document = calling_itself([self_call(into="answer", fallback="default"), ANSWER], [out("own")])
    return run(document, inputs=TOP).finishes("own", never="fallbackTaken")


@case("fallback.unused")
def not_evaluated_unless_needed() -> Runs:
    """A fallback that could not be evaluated does no harm when the attempt succeeds."""
    document = agent(_counting(length(given("spare"))), ANSWER, inputs={"spare": "json"})
    return run(document, inputs={"spare": 0}, answers=[3], accepts=("refusal",)).finishes(3)


@case("fallback.taken")
def falsy_fallbacks() -> Runs:
    """A fallback of zero, nothing, false or null is a fallback."""
    probe = tool("probe.read", "json")
    flow = [call(probe, into=f"a{n}", fallback=literal(value)) for n, value in enumerate(FALSY)]
    document = agent(*flow, out(items(*(ref(node["binding"]) for node in flow))))
    return run(document, results=[ToolFailure()] * len(FALSY)).finishes(FALSY)


@case("fallback.reads")
def fallback_is_an_expression() -> Runs:
    """A fallback may compute from an input and from state that was read before the attempt."""
    flow = write("n", 2), read("n"), _counting(binary(given("base"), "+", ref("$state.n"))), ANSWER
    document = agent(*flow, inputs={"base": "int"}, state={"n": "int"})
    return run(document, inputs={"base": 40}, answers=["many"]).finishes(42, steps=1)


@case("fallback.event", "fallback.taken")
def without_a_binding() -> Runs:
    """A call whose result nobody reads may fall back too."""
    script = run(agent(call(CLOCK, fallback="unknown"), DONE), results=[ToolFailure()])
    return script.finishes("done", events="fallbackTaken")


@case("fallback.in-fan-out", "cassettes.in-order")
def inside_a_fan_out() -> Runs:
    """The failed element gets its own fallback, uses up its row, and the rest go on."""
    flow = parallel(items(10, 20, 30), "n", _counting(ref("n"), "got"), into="answer"), ANSWER
    events = "mapIteration, modelCall, mapIteration, fallbackTaken, mapIteration, modelCall"
    script = run(agent(*flow), answers=[1, "two", 3])
    return script.finishes([1, 20, 3], events=events, steps=3, usage=(20, 10))


@case("fallback.taken", "cassettes.in-order")
def failed_tool_call_uses_up_its_row() -> Runs:
    """The next call gets the next row, and is not tried against the failed one."""
    flow = loop(2, call(CLOCK, into="answer", fallback="unknown"), LAST)
    return run(keeping(flow), results=[ToolFailure(), "noon"]).finishes("noon", steps=2)


@case("fallback.taken")
def covers_only_its_own_node() -> Runs:
    """A fallback on one call does not absorb the failure of the next."""
    script = run(agent(_counting(0), ask("And now?", "int"), DONE), answers=[1, "many"])
    return script.fails(InvalidResponse, "n1")


@case("fallback.accounting", "budgets.steps")
def failed_attempt_keeps_its_step() -> Runs:
    """The step of an absorbed failure is not given back."""
    document = agent(_counting(0), ask("And now?"), DONE, budget={"steps": 1})
    script = run(document, answers=["many", "b"])
    return script.fails(BudgetExceeded, "n1", events="fallbackTaken")


@case("fallback.accounting", "budgets.tokens")
def failed_attempt_uses_no_tokens() -> Runs:
    """A rejected answer does not count against the token budget, or take a second step."""
    document = agent(_counting(0), ANSWER, budget={"steps": 1, "tokens": 1})
    return run(document, answers=["many"]).finishes(0, usage=(0, 0))


@case("fallback.recursive", "fallback.event")
def wrong_answer_in_a_callee() -> Runs:
    """A caller absorbs its callee's wrong answer, because of the agent."""
    return _callee_fails(ask("How many?", "int"), answers=["many"])


@case("fallback.recursive", "fallback.event")
def tool_error_in_a_callee() -> Runs:
    """A caller absorbs the failure of its callee's tool, because of the agent."""
    return _callee_fails(call(CLOCK), results=[ToolFailure()])


@case("fallback.only-calls")
def on_an_emit() -> Runs:
    """A fallback on an emit is refused."""
    return run(agent(DONE | {"fallback": literal("default")})).is_refused(MalformedIr)


@case("fallback.only-calls", "fallback.not-verify")
def on_a_check() -> Runs:
    """A fallback on a check is refused, although the check would hold."""
    document = agent(verify("Sound", True) | {"fallback": literal(True)}, DONE)
    return run(document).is_refused(MalformedIr)


@case("fallback.only-calls")
def on_a_checkpoint() -> Runs:
    """A fallback on a node that cannot fail is refused all the same."""
    return run(agent(checkpoint("a") | {"fallback": literal(1)}, DONE)).is_refused(MalformedIr)


@case("fallback.only-calls")
def on_a_branch() -> Runs:
    """A fallback on a branch is refused, and is no handler for its arms."""
    return run(agent(branch(True, [DONE]) | {"fallback": literal(1)})).is_refused(MalformedIr)


@case("fallback.only-calls")
def on_a_state_read() -> Runs:
    """A fallback on a read is refused, although the field has a value."""
    document = agent(
        read("n", scope="memory") | {"fallback": literal(0)}, DONE, persistent={"n": kept("int", 1)}
    )
    return run(document).is_refused(MalformedIr)


@case("fallback.only-calls")
def on_a_fan_out() -> Runs:
    """A fallback on a whole fan-out is refused."""
    fan_out = parallel(items(), "n", ask("Well?", into="a")) | {"fallback": items()}
    return run(agent(fan_out, DONE)).is_refused(MalformedIr)


@case("fallback.only-calls", "fallback.not-people")
def on_a_gate() -> Runs:
    """A fallback on a gate is refused, although the gate would be granted."""
    document = agent(
        gate("external_write") | {"fallback": literal(True)},
        DONE,
        policy=policy(external_write="requireApproval"),
    )
    return run(document, approvals=(True,)).is_refused(MalformedIr)


@case("fallback.only-calls", "fallback.not-people")
def on_a_question() -> Runs:
    """A fallback on a question is refused, although that is a call of a kind."""
    rules = policy(human="allow")
    script = run(agent(consult("Drink?"), DONE, policy=rules), replies=["tea"])
    document = agent(consult("Drink?") | {"fallback": literal("water")}, DONE, policy=rules)
    return script.but(artifact=document).is_refused(MalformedIr)


@case("fallback.only-calls")
def on_a_loop() -> Runs:
    """A loop with a `fallback` is malformed."""
    return run(agent(loop(1) | {"fallback": literal(0)}, DONE)).is_refused(MalformedIr)


@case("fallback.only-calls")
def on_a_state_write() -> Runs:
    """A write with a `fallback` is malformed."""
    document = agent(write("n", 1) | {"fallback": literal(0)}, DONE, state={"n": "int"})
    return run(document).is_refused(MalformedIr)


@case("fallback.accounting", "budgets.steps")
def failed_tool_call_keeps_its_step() -> Runs:
    """A tool call that fell back has still used its step, so the next pass has none."""
    document = agent(loop(2, call(CLOCK, fallback="noon")), DONE, budget={"steps": 1})
    return run(document, results=[ToolFailure()] * 2).fails(BudgetExceeded, "n1")
