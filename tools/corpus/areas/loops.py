"""Bounded loops."""

from corpus.drafts import Runs, Script, case, run
from corpus.parts import DONE, increment, out
from ingot_conform.suite.builder import (
    agent,
    ask,
    binary,
    branch,
    checkpoint,
    literal,
    loop,
    read,
    ref,
    write,
)
from ingot_ref.errors import TypeMismatch

_COUNTER = {"n": "int"}
_N = ref("$state.n")


def _passes(*numbers: int) -> str:
    return ", ".join(f"loopIteration {number}" for number in numbers)


def _counting_to(goal: int, most: int) -> Script:
    """As the compiler lowers it: the guard's field is read before the loop and after each pass."""
    counting = loop(most, *increment("n"), read("n"), guard=binary(_N, "<", goal))
    return run(agent(write("n", 0), read("n"), counting, read("n"), out(_N), state=_COUNTER))


@case("flow.loop-count", "flow.loop-bound")
def no_guard() -> Runs:
    """With no guard, a loop makes exactly `maxIterations` passes, numbered from one."""
    script = run(agent(loop(3, checkpoint("pass")), DONE))
    return script.finishes("done", events=_passes(1, 2, 3))


@case("flow.loop-bound")
def bound_of_one() -> Runs:
    """A bound of one gives one pass."""
    return _counting_to(9, most=1).finishes(1, events=_passes(1))


@case("flow.loop-bound")
def guard_that_always_holds() -> Runs:
    """The bound ends a loop whose guard never would, and that is no failure."""
    script = run(agent(loop(2, checkpoint("pass"), guard=True), DONE))
    return script.finishes("done", events=_passes(1, 2))


@case("flow.loop-guard", "state.binding")
def guard_ends_the_loop() -> Runs:
    """The guard is evaluated anew before each pass, and sees what the body bound."""
    return _counting_to(2, most=5).finishes(2, events=_passes(1, 2))


@case("flow.loop-guard")
def guard_false_at_once() -> Runs:
    """A guard that is false from the start allows no pass."""
    return _counting_to(0, most=5).finishes(0, never="loopIteration")


@case("budgets.no-own-limits")
def passes_are_not_steps() -> Runs:
    """A loop of 1,001 passes runs in full under a budget of one step."""
    script = run(agent(loop(1001), DONE, budget={"steps": 1}))
    return script.finishes("done", steps=0, events=_passes(*range(1, 1002)))


@case("startup.node-fields")
def no_bound() -> Runs:
    """A loop with no `maxIterations` is refused or makes no pass, and never runs unbounded."""
    script = run(agent(loop(None, checkpoint("pass"), guard=True), DONE), accepts=("ill-formed",))
    return script.finishes("done", never="loopIteration")


@case("flow.loop-count", "flow.nesting")
def nested() -> Runs:
    """An inner loop starts from one on each pass of the outer, whose count it leaves alone."""
    script = run(agent(loop(2, loop(3, checkpoint("pass"))), DONE))
    return script.finishes("done", events=_passes(1, 1, 2, 3, 2, 1, 2, 3))


@case("flow.loop-guard", "flow.nesting")
def inner_guard_ends_only_the_inner_loop() -> Runs:
    """The rest of the outer body, and its later passes, still run."""
    flow = loop(2, loop(3, checkpoint("never"), guard=False), checkpoint("outer")), DONE
    return run(agent(*flow)).finishes("done", events="checkpoint outer, checkpoint outer")


@case("flow.loop-bound", "flow.branch")
def branch_is_decided_on_each_pass() -> Runs:
    """A branch in a loop takes the arm that its condition gives on that pass."""
    body = ask("Go on?", "bool", into="go"), branch(ref("go"), [checkpoint("a")], [checkpoint("b")])
    script = run(agent(loop(3, *body), DONE), answers=[True, False, True])
    return script.finishes("done", events="checkpoint a, checkpoint b, checkpoint a")


@case("flow.guard-boolean")
def guard_of_one() -> Runs:
    """A guard of `1` is an error, and not true."""
    script = run(agent(loop(2, checkpoint("pass"), guard=1), DONE))
    return script.fails(TypeMismatch, "n0", never="loopIteration")


@case("flow.guard-boolean")
def guard_of_null() -> Runs:
    """A guard of null is an error, and not false."""
    return run(agent(loop(2, guard=literal(None)), DONE)).fails(TypeMismatch, "n0")


@case("flow.guard-boolean", "flow.loop-guard")
def guard_is_not_evaluated_past_the_bound() -> Runs:
    """After the last pass that the bound allows, a guard that would now fail is left alone."""
    spoiling = loop(1, write("go", 0), read("go"), guard=ref("$state.go"))
    document = agent(write("go", True), read("go"), spoiling, DONE, state={"go": "json"})
    return run(document, accepts=("refusal",)).finishes("done", events=_passes(1))


@case("budgets.wide-limits")
def bound_past_32_bits() -> Runs:
    """A bound of 2^32 is not zero, and nothing is set aside for each pass that it allows."""
    once = loop(2**32, write("go", False), read("go"), checkpoint("pass"), guard=ref("$state.go"))
    document = agent(write("go", True), read("go"), once, DONE, state={"go": "bool"})
    return run(document).finishes("done", events="loopIteration 1")
