"""Stopping at a checkpoint, and going on. The runner also joins the halves of each finished run."""

from corpus.drafts import Runs, Script, case, run
from corpus.parts import ANSWER, CLOCK, DONE, POST, dollars, increment, kept, out, price
from ingot_conform.suite.builder import (
    Answer,
    ToolFailure,
    agent,
    ask,
    branch,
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
    ref,
    write,
)
from ingot_conform.suite.builder.flows import Object
from ingot_ref.errors import BudgetExceeded, InputsAfterResume, NotResumable, UnusableSnapshot
from ingot_ref.io.jsonio import Json

_STOP = checkpoint("half")
_TWO_HALVES = agent(ask("First?", into="answer"), _STOP, ask("Second?"), ANSWER)
_ON_TOPIC = agent(_STOP, out(given("topic")), inputs={"topic": "string"})
_FIELDS = {"visits": kept("int", 0)}


def _stopping(document: Object, label: str = "half", **options: Json) -> Script:
    return run(document, stop_at=label, **options)


def _overspending(budget: Object, **options: Json) -> Script:
    document = agent(ask("First?"), _STOP, ask("Second?"), DONE, budget=budget)
    return _stopping(document, answers="ab", **options)


@case("resumption.stops", "resumption.event")
def stops_after_the_checkpoint() -> Runs:
    """`runStopped` follows the checkpoint's event and ends the stream, with no output emitted."""
    line = '{"event":"runStopped","node":"n1","label":"half"}'
    script = _stopping(_TWO_HALVES, answers="ab")
    return script.stops("n1", events="checkpoint, runStopped", never="runFinished", lines=[line])


@case("resumption.concatenates", "resumption.carries", "resumption.counters")
def halves_make_the_whole() -> Runs:
    """The second half starts after the checkpoint, with the first one's bindings and totals."""
    first = _stopping(_TWO_HALVES, answers="ab")
    second = first.resumed().finishes("a", steps=2, usage=(20, 10), never="checkpoint")
    return first.stops("n1") + second


@case("resumption.stops")
def passes_other_checkpoints() -> Runs:
    """A run stops at the label that it was given, and at no other."""
    first = _stopping(agent(checkpoint("early"), _STOP, checkpoint("late"), DONE))
    return first.stops("n1") + first.resumed().finishes("done", events="checkpoint late")


@case("resumption.concatenates", "resumption.positions", "resumption.counters")
def stops_twice() -> Runs:
    """A resumed run may stop again, and the third part still knows the first."""
    once = ask("Well?", into="a"), call(CLOCK, into="b"), consult("Go on?", into="c")
    flow = *once, _STOP, *once, checkpoint("later"), *once, out(items(*map(ref, "abc")))
    document = agent(*flow, policy=policy(human="allow"))
    first = _stopping(document, answers="abc", results="def", replies="ghi")
    second = first.resumed(stop_at="later").stops("n7")
    third = first.resumed().finishes(["c", "f", "i"], steps=9, usage=(30, 15))
    return first.stops("n3") + second + third


@case("resumption.stops")
def checkpoint_is_the_last_node() -> Runs:
    """At a checkpoint with nothing after it, a run stops or is refused; it does not finish."""
    return _stopping(agent(DONE, _STOP), accepts=("refusal",)).stops("n1")


@case("resumption.only-resumable")
def nested_checkpoint_with_the_same_label() -> Runs:
    """A run passes a nested checkpoint to stop at the resumable one of that label."""
    return _stopping(agent(branch(True, [_STOP]), _STOP, DONE), accepts=("refusal",)).stops("n2")


@case("resumption.refused-label")
def unknown_label() -> Runs:
    """A label that no checkpoint has is refused before the run starts."""
    return _stopping(_TWO_HALVES, "nowhere", answers="ab").is_refused(NotResumable)


@case("resumption.refused-label", "resumption.only-resumable")
def nested_checkpoint() -> Runs:
    """A checkpoint inside a loop is refused as a place to stop."""
    return _stopping(agent(loop(1, _STOP), DONE)).is_refused(NotResumable)


@case("resumption.only-resumable", "resumption.refused-label")
def checkpoint_not_marked_resumable() -> Runs:
    """A checkpoint at the top level still needs `resumable`."""
    return _stopping(agent(checkpoint("half", resumable=False), DONE)).is_refused(NotResumable)


@case("resumption.refused-label")
def label_already_passed() -> Runs:
    """A resumed run that is asked to stop where it has been is refused; it does not finish."""
    first = _stopping(agent(_STOP, DONE))
    return first.stops("n0") + first.resumed(stop_at="half").is_refused(NotResumable)


@case("resumption.carries")
def inputs_are_carried() -> Runs:
    """The second half is given no inputs, and has the first one's."""
    first = _stopping(_ON_TOPIC, inputs={"topic": "tides"})
    return first.stops("n0") + first.resumed().finishes("tides")


@case("resumption.carries")
def state_is_carried() -> Runs:
    """A field written before the stop can be read after it."""
    first = _stopping(
        agent(write("n", 7), _STOP, read("n", into="answer"), ANSWER, state={"n": "int"})
    )
    return first.stops("n1") + first.resumed().finishes(7)


@case("resumption.carries")
def outputs_are_carried() -> Runs:
    """An output emitted before the stop is among the finished run's."""
    first = _stopping(agent(emit("early", "# A", "markdown"), _STOP, DONE))
    return first.stops("n1") + first.resumed().writes({"early": "# A", "out": "done"})


@case("json.floats", "json.integers", "resumption.carries")
def numbers_survive_the_snapshot() -> Runs:
    """A whole float and an integer past 2^53 come back as they were."""
    numbers = [1.0, 2**53 + 1, None]
    first = _stopping(agent(ask("Count.", "json", into="answer"), _STOP, ANSWER), answers=[numbers])
    return first.stops("n1") + first.resumed().finishes(numbers)


@case("resumption.counters")
def steps_are_carried() -> Runs:
    """A stop does not refill the step budget."""
    flow = ask("First?"), _STOP, loop(1, ask("Second?")), DONE
    first = _stopping(agent(*flow, budget={"steps": 1}), answers="ab")
    return first.stops("n1") + first.resumed().fails(BudgetExceeded, "n3")


@case("resumption.counters")
def tokens_are_carried() -> Runs:
    """A stop does not refill the token budget."""
    first = _overspending({"tokens": 29})
    return first.stops("n1") + first.resumed().fails(BudgetExceeded, "n2")


@case("resumption.counters", "cost.enforced")
def spend_is_carried() -> Runs:
    """A stop does not refill the cost budget."""
    first = _overspending(dollars("0.000019"), prices=(price("1"),))
    return first.stops("n1") + first.resumed().fails(BudgetExceeded, "n2")


@case("resumption.counters", "cost.enforced")
def spend_is_carried_once() -> Runs:
    """The two halves together may spend the whole cost budget."""
    first = _overspending(dollars("0.00002"), prices=(price("1"),))
    return first.stops("n1") + first.resumed().finishes("done")


@case("resumption.counters", "cost.unpriced")
def unpriced_calls_are_carried() -> Runs:
    """A total that missed a call before the stop is not enforced after it."""
    document = agent(ask("First?"), _STOP, ask("Second?"), DONE, budget=dollars("0.000001"))
    first = _stopping(document, answers=[Answer("a", model="other-1"), "b"], prices=(price("1"),))
    unpriced = ["other-1"]
    return first.stops("n1", unpriced=unpriced) + first.resumed().finishes(
        "done", unpriced=unpriced
    )


@case("resumption.positions", "fallback.accounting")
def failed_attempts_keep_their_rows() -> Runs:
    """Rows that the first half used for absorbed failures are not played again."""
    attempts = ask("How many?", "int", into="a", fallback=0), call(CLOCK, into="b", fallback="")
    document = agent(*attempts, _STOP, *attempts, out(items(ref("a"), ref("b"))))
    first = _stopping(document, answers=["many", 2], results=[ToolFailure(), "noon"])
    return first.stops("n2") + first.resumed().finishes([2, "noon"])


@case("resumption.positions", "agents.call")
def rows_of_a_callee_are_counted() -> Runs:
    """Rows that a sub-agent used in the first half are not played again."""
    helper = agent(ask("Inside?"), DONE, name="conformance.Helper")
    flow = delegate("conformance.Helper"), _STOP, ask("After?", into="answer"), ANSWER
    first = _stopping(agent(*flow), agents=[helper], answers="ab")
    return first.stops("n1") + first.resumed().finishes("b")


@case("resumption.only-resumable", "agents.fresh-run")
def callee_does_not_stop() -> Runs:
    """A callee's checkpoint of the same label is not the caller's."""
    helper = agent(_STOP, DONE, name="conformance.Helper")
    first = _stopping(agent(delegate("conformance.Helper"), _STOP, DONE), agents=[helper])
    return first.stops("n1", events="checkpoint n0, checkpoint n1")


@case("resumption.inputs")
def same_inputs_are_accepted() -> Runs:
    """A caller may supply the very inputs that the snapshot has."""
    first = _stopping(_ON_TOPIC, inputs={"topic": "tides"})
    return first.stops("n0") + first.resumed().but(inputs={"topic": "tides"}).finishes("tides")


@case("resumption.inputs")
def other_inputs_are_refused() -> Runs:
    """Other inputs are refused, and neither used nor ignored."""
    first = _stopping(_ON_TOPIC, inputs={"topic": "tides"})
    second = first.resumed().but(inputs={"topic": "winds"})
    return first.stops("n0") + second.is_refused(InputsAfterResume)


@case("resumption.same-artifact")
def changed_artifact_is_refused() -> Runs:
    """A snapshot does not resume a document whose later half was edited."""
    first = _stopping(agent(_STOP, DONE))
    second = first.resumed().but(artifact=agent(_STOP, out("edited", "text")))
    return first.stops("n0") + second.is_refused(UnusableSnapshot)


@case("resumption.same-artifact")
def respelt_artifact_is_accepted() -> Runs:
    """An artifact is known by its canonical JSON, and not by the bytes of its file."""
    document = agent(_STOP, DONE)
    first = _stopping(document)
    second = first.resumed().but(artifact=dict(reversed(document.items())))
    return first.stops("n0") + second.finishes("done")


@case("resumption.memory", "memory.reported")
def memory_passes_through_the_store() -> Runs:
    """A stopped run hands back its memory, and the second half starts from that."""
    visit = increment("visits", "memory")
    first = _stopping(agent(*visit, _STOP, *visit, DONE, persistent=_FIELDS), memory={})
    second = first.resumed().finishes("done", memory={"visits": 2})
    return first.stops("n2", memory={"visits": 1}) + second


@case("resumption.memory")
def memory_is_not_in_the_snapshot() -> Runs:
    """The second half sees the store as it is now, and not as the first half left it."""
    flow = _STOP, read("visits", scope="memory", into="answer"), ANSWER
    first = _stopping(agent(*flow, persistent=_FIELDS), memory={"visits": 1})
    second = first.resumed().but(memory={"visits": 50}).finishes(50, memory={"visits": 50})
    return first.stops("n0", memory={"visits": 1}) + second


@case("resumption.concatenates", "approvals.granted")
def granted_gate_is_carried() -> Runs:
    """A gate that was granted before the stop still covers its call after it."""
    flow = gate("external_write"), _STOP, call(POST, into="answer"), ANSWER
    document = agent(*flow, policy=policy(external_write="requireApproval"))
    first = _stopping(document, results=["posted"], approvals=(True,))
    return first.stops("n1") + first.resumed().finishes("posted")


@case("resumption.event")
def outputs_may_be_owed_at_a_stop() -> Runs:
    """A run that stops before it has emitted anything has not failed."""
    return _stopping(agent(_STOP, out("later", "text"))).stops("n0", never="runFailed")
