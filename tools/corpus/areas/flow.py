"""Regions, branches and checkpoints."""

from corpus.drafts import Runs, case, run
from corpus.parts import ANSWER, DONE, out
from ingot_conform.suite.builder import (
    agent,
    ask,
    branch,
    checkpoint,
    items,
    literal,
    loop,
    parallel,
    ref,
    text,
    verify,
)
from ingot_ref.errors import TypeMismatch, VerificationFailed

_YES, _NO = [out("yes", "text")], [out("no", "text")]


def _marks(*labels: str) -> str:
    return ", ".join(f"checkpoint {label}" for label in labels)


@case("flow.empty")
def empty() -> Runs:
    """A flow with no nodes starts and finishes."""
    return run(agent()).writes({}, steps=0, usage=(0, 0), never="nodeStarted")


@case("flow.region")
def follows_next() -> Runs:
    """The order of a run comes from `entry` and `next`, and not from ids or from `nodes`."""
    flow = checkpoint("b") | {"next": "n1"}, DONE | {"next": None}, checkpoint("a") | {"next": "n0"}
    return run(agent(*flow, entry="n2")).finishes("done", events=_marks("a", "b"))


@case("flow.region")
def ids_are_not_positions() -> Runs:
    """A node is found by its id, wherever it stands in `nodes`."""
    flow = checkpoint("a") | {"id": "n10"}, checkpoint("b") | {"id": "n1"}, DONE | {"id": "n0"}
    events = "nodeStarted n10, nodeStarted n1, nodeStarted n0"
    return run(agent(*flow)).finishes("done", events=events)


@case("flow.region")
def unreachable_node_does_not_run() -> Runs:
    """A `next` of null ends the flow, whatever follows in `nodes`."""
    return run(agent(DONE | {"next": None}, out("late", "text"))).finishes("done")


@case("flow.region", "flow.nesting")
def region_with_lower_ids() -> Runs:
    """A region's nodes may come before their container, as the compiler numbers them."""
    arm = checkpoint("inside", resumable=False) | {"next": None}
    document = agent(arm, branch(True) | {"then": "n0"}, DONE, entry="n1")
    return run(document).finishes("done", events="nodeStarted n1, nodeStarted n0, nodeStarted n2")


@case("flow.branch")
def then_arm() -> Runs:
    """A true condition runs `then`, and `else` leaves no trace."""
    return run(agent(branch(True, _YES, _NO))).finishes("yes", events="branchTaken then")


@case("flow.branch")
def else_arm() -> Runs:
    """A false condition runs `else`, and `then` leaves no trace."""
    return run(agent(branch(False, _YES, _NO))).finishes("no", events="branchTaken else")


@case("events.fields", "flow.branch")
def absent_else() -> Runs:
    """`branchTaken` reports `else` even when there is no such arm."""
    return run(agent(branch(False, _YES), DONE)).finishes("done", events="branchTaken else")


@case("events.fields", "flow.branch")
def absent_then() -> Runs:
    """A true condition with no `then` reports `then`, and does not run `else`."""
    return run(agent(branch(True, [], _NO), DONE)).finishes("done", events="branchTaken then")


@case("flow.branch", "cassettes.in-order")
def untaken_arm_spends_nothing() -> Runs:
    """A call in the arm that is not taken costs no step and takes no row."""
    flow = branch(False, [ask("Never?")], [checkpoint("else")]), ask("Now?", into="answer"), ANSWER
    return run(agent(*flow, budget={"steps": 1}), answers=["Yes."]).finishes("Yes.", steps=1)


@case("flow.nesting")
def nested_branches() -> Runs:
    """Each arm runs to its end, and the run then goes on after each container in turn."""
    inner = branch(False, [checkpoint("no")], [checkpoint("a"), checkpoint("b")])
    flow = branch(True, [inner, checkpoint("c")], [checkpoint("never")]), checkpoint("d"), DONE
    return run(agent(*flow)).finishes("done", events=_marks("a", "b", "c", "d"))


@case("flow.nesting", "values.ref")
def outer_bindings_reach_into_regions() -> Runs:
    """A binding is visible inside a later branch, loop and fan-out."""
    fan_out = parallel(items(1), "n", ask(text("On ", ref("topic")), into="a"), into="answer")
    flow = ask("Topic?", into="topic"), branch(True, [loop(1, fan_out, ANSWER)])
    return run(agent(*flow), answers=["tides", "Seen."]).finishes(["Seen."])


@case("flow.nesting")
def failure_in_a_region_ends_the_run() -> Runs:
    """A failure deep in regions gives one `runFailed`, and nothing after any container runs."""
    flow = loop(2, branch(True, [verify("Never", False)]), checkpoint("after")), DONE
    return run(agent(*flow)).fails(VerificationFailed, "n2", "Never", events="runFailed")


@case("flow.branch-boolean")
def condition_of_one() -> Runs:
    """A condition of `1` is an error, and not true."""
    return run(agent(branch(1, _YES, _NO))).fails(TypeMismatch, "n0", never="branchTaken")


@case("flow.branch-boolean")
def condition_of_null() -> Runs:
    """A condition of null is an error, and not false."""
    return run(agent(branch(literal(None), _YES, _NO))).fails(TypeMismatch, "n0")


@case("flow.branch-boolean")
def condition_of_a_string() -> Runs:
    """A condition of `"true"` is an error."""
    return run(agent(branch("true", _YES, _NO))).fails(TypeMismatch, "n0")


@case("flow.checkpoint", "budgets.step-charge")
def checkpoint_changes_nothing() -> Runs:
    """A run that was not asked to stop passes a resumable checkpoint, with all that it holds."""
    flow = ask("Well?", into="answer"), checkpoint("asked"), ANSWER
    script = run(agent(*flow), answers=["Yes."])
    return script.finishes("Yes.", steps=1, events=_marks("asked"), never="runStopped")


@case("flow.checkpoint")
def plain_checkpoint() -> Runs:
    """A checkpoint that is not resumable has its event too."""
    script = run(agent(checkpoint("plain", resumable=False), DONE))
    return script.finishes("done", events=_marks("plain"))
