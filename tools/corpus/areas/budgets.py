"""Steps and tokens, each at its limit and just past it. An answer uses 15 tokens unless it says."""

from collections.abc import Callable

from corpus.drafts import Runs, Script, case, run
from corpus.parts import CLOCK, DONE, questions
from ingot_conform.suite.builder import (
    Answer,
    agent,
    ask,
    branch,
    call,
    checkpoint,
    items,
    loop,
    parallel,
    read,
    verify,
    write,
)
from ingot_conform.suite.builder.flows import Object
from ingot_ref.errors import BudgetExceeded
from ingot_ref.io.jsonio import Json


def _asking_under(budget: Object, *answers: Json, **options: Json) -> Script:
    return run(agent(*questions(len(answers)), DONE, budget=budget), answers=answers, **options)


def _three_times(container: Callable[[Object], Object], budget: Object) -> Script:
    return run(agent(container(ask("Next?", into="a")), DONE, budget=budget), answers="abc")


def _in_a_loop(body: Object) -> Object:
    return loop(3, body)


def _in_a_fan_out(body: Object) -> Object:
    return parallel(items(1, 2, 3), "n", body)


@case("budgets.steps", "budgets.step-charge")
def steps_at_the_limit() -> Runs:
    """A run may use every step of its budget, and go on with nodes that cost none."""
    return _asking_under({"steps": 2}, "a", "b").finishes("done", steps=2)


@case("budgets.steps")
def steps_past_the_limit() -> Runs:
    """The model call that would pass the budget is not made."""
    script = _asking_under({"steps": 2}, "a", "b", "c")
    return script.fails(BudgetExceeded, "n2", events="modelCall n0, modelCall n1")


@case("budgets.steps", "budgets.step-charge")
def tool_steps_at_the_limit() -> Runs:
    """A tool call costs one step, and no tokens."""
    document = agent(call(CLOCK), call(CLOCK), DONE, budget={"steps": 2, "tokens": 1})
    return run(document, results=["noon", "one"]).finishes("done", steps=2, usage=(0, 0))


@case("budgets.step-charge", "budgets.steps")
def tool_steps_past_the_limit() -> Runs:
    """Model and tool calls share one budget, and the tool call that would pass it is not made."""
    document = agent(ask("Well?"), call(CLOCK), DONE, budget={"steps": 1})
    script = run(document, answers=["Yes."], results=["noon"])
    return script.fails(BudgetExceeded, "n1", never="toolCall")


@case("budgets.named")
def step_is_charged_before_the_call() -> Runs:
    """A call past the budget fails for its step, and not for the row that the cassette lacks."""
    script = run(agent(*questions(2), DONE, budget={"steps": 1}), answers=["a"])
    return script.fails(BudgetExceeded, "n1", "step")


@case("budgets.named")
def tokens_are_named() -> Runs:
    """A run that passes its token budget says that it was the tokens."""
    return _asking_under({"tokens": 1}, "a").fails(BudgetExceeded, "n0", "token")


@case("budgets.step-charge")
def other_nodes_are_free() -> Runs:
    """Containers, state, checks, checkpoints and emits cost no step, and need none left."""
    free = write("n", 1), parallel(items(1), "x", read("n")), verify("Sound", True), checkpoint("c")
    flow = ask("Well?"), branch(True, [loop(2, *free)]), DONE
    document = agent(*flow, state={"n": "int"}, budget={"steps": 1})
    return run(document, answers=["Yes."]).finishes("done", steps=1)


@case("budgets.steps")
def steps_in_a_loop() -> Runs:
    """Each pass of a loop is charged, and running out is a failure and not the loop's end."""
    events = "loopIteration 1, modelCall, loopIteration 2, modelCall, loopIteration 3"
    return _three_times(_in_a_loop, {"steps": 2}).fails(BudgetExceeded, "n1", events=events)


@case("budgets.in-fan-out", "budgets.steps")
def steps_in_a_fan_out() -> Runs:
    """A fan-out fails at the element that passes the budget, and no later one starts."""
    events = "mapIteration 0, modelCall, mapIteration 1"
    script = _three_times(_in_a_fan_out, {"steps": 1})
    return script.fails(BudgetExceeded, "n1", events=events)


@case("budgets.in-fan-out", "budgets.steps", "budgets.tokens")
def fan_out_at_both_limits() -> Runs:
    """A fan-out may use every step, and all but the last token."""
    script = _three_times(_in_a_fan_out, {"steps": 3, "tokens": 46})
    return script.finishes("done", steps=3, usage=(30, 15))


@case("budgets.steps", "flow.nesting")
def steps_of_a_region_count_after_it() -> Runs:
    """Steps spent inside a branch and a fan-out are still spent when they end."""
    inside = branch(True, [parallel(items(1), "n", ask("Inside?", into="a"))])
    script = run(agent(inside, ask("After?"), DONE, budget={"steps": 1}), answers="ab")
    return script.fails(BudgetExceeded, "n3")


@case("budgets.steps", "budgets.tokens")
def no_budget() -> Runs:
    """An empty budget sets no limit."""
    return _asking_under({}, "a", "b", "c").finishes("done", steps=3, usage=(30, 15))


@case("budgets.steps")
def zero_steps() -> Runs:
    """A budget of no steps is a limit, and not an absent one."""
    script = _asking_under({"steps": 0}, "a", accepts=("ill-formed",))
    return script.fails(BudgetExceeded, "n0", never="modelCall")


@case("budgets.tokens")
def zero_tokens() -> Runs:
    """A budget of no tokens is a limit, and not an absent one."""
    return _asking_under({"tokens": 0}, "a", accepts=("ill-formed",)).fails(BudgetExceeded, "n0")


@case("budgets.last-token", "budgets.tokens")
def tokens_at_the_limit() -> Runs:
    """A run may use every token of its budget."""
    return _asking_under({"tokens": 30}, "a", "b").finishes("done", usage=(20, 10))


@case("budgets.tokens")
def tokens_past_the_limit() -> Runs:
    """Input and output add up over calls, and one token too many ends the run at its last call."""
    return _asking_under({"tokens": 29}, "a", "b").fails(BudgetExceeded, "n1")


@case("budgets.tokens")
def tokens_past_the_limit_at_once() -> Runs:
    """The call that passes the budget ends the run, and not the one after it."""
    return _asking_under({"steps": 5, "tokens": 14}, "a", "b").fails(BudgetExceeded, "n0")


@case("budgets.last-token", "budgets.tokens")
def tokens_used_up_before_a_tool_call() -> Runs:
    """With every token used, a call that needs none still runs."""
    document = agent(ask("Well?"), call(CLOCK), DONE, budget={"tokens": 15})
    return run(document, answers=["Yes."], results=["noon"]).finishes("done", steps=2)


@case("budgets.in-fan-out", "budgets.tokens")
def tokens_in_a_fan_out() -> Runs:
    """Iterations share one token budget, and none starts after the one that passes it."""
    script = _three_times(_in_a_fan_out, {"tokens": 29})
    return script.fails(BudgetExceeded, "n1", events="mapIteration 0, mapIteration 1")


@case("budgets.tokens")
def tokens_in_a_loop() -> Runs:
    """Passes of a loop share one token budget."""
    script = _three_times(_in_a_loop, {"tokens": 44})
    events = "loopIteration 1, loopIteration 2, loopIteration 3"
    return script.fails(BudgetExceeded, "n1", events=events)


@case("budgets.no-own-limits")
def tokens_past_32_bits() -> Runs:
    """A budget of 2^32 tokens is not a budget of none."""
    return _asking_under({"tokens": 2**32}, "a").finishes("done")


@case("budgets.cache-reads")
def cache_reads_are_not_added() -> Runs:
    """Cache reads do not push a run that is at its limit past it."""
    script = _asking_under({"tokens": 15}, Answer("a", (10, 5, 8)))
    return script.finishes("done", usage=(10, 5, 8))


@case("budgets.cache-reads")
def cache_reads_are_not_taken_off() -> Runs:
    """Cache reads do not bring a run that is past its limit back within it."""
    return _asking_under({"tokens": 14}, Answer("a", (10, 5, 8))).fails(BudgetExceeded, "n0")


@case("budgets.cap")
def cap_at_the_limit() -> Runs:
    """A run with no budget may use every step of the operator's cap."""
    return _asking_under({}, "a", "b", max_steps=2).finishes("done", steps=2)


@case("budgets.cap")
def cap_without_a_budget() -> Runs:
    """The operator's cap bounds a run that has no budget."""
    return _asking_under({}, "a", "b", max_steps=1).fails(BudgetExceeded, "n1")


@case("budgets.cap")
def cap_lowers_the_budget() -> Runs:
    """A cap below the budget wins."""
    return _asking_under({"steps": 5}, "a", "b", max_steps=1).fails(BudgetExceeded, "n1")


@case("budgets.cap")
def cap_does_not_raise_the_budget() -> Runs:
    """A cap above the budget changes nothing."""
    return _asking_under({"steps": 1}, "a", "b", max_steps=5).fails(BudgetExceeded, "n1")


@case("budgets.wide-limits")
def steps_past_32_bits() -> Runs:
    """A budget of 2^32 steps is not a budget of none."""
    return run(agent(ask("Well?"), DONE, budget={"steps": 2**32}), answers="a").finishes("done")
