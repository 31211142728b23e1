"""Gates and questions that are put to someone who answers only after the asking event."""

from msgspec.structs import replace

from corpus.drafts import Runs, case
from corpus.live.writing import live
from corpus.parts import ANSWER, DONE, POST, out
from ingot_conform.live.script import Script
from ingot_conform.suite.builder import (
    agent,
    ask,
    call,
    checkpoint,
    consult,
    delegate,
    gate,
    items,
    loop,
    policy,
    ref,
    text,
)
from ingot_ref.io import jsonio

_HUMAN = policy(human="allow")
_GATING = policy(external_write="requireApproval")
_GATE = gate("external_write")


def _having_left(runs: Runs) -> Runs:
    """In place of the last decision, the person leaves."""
    ((run, claim),) = runs
    script = jsonio.decode(run.script or b"", Script)
    *earlier, last = script.people or ()
    script = replace(script, people=(*earlier, replace(last, reply=None)))
    return [(replace(run, script=jsonio.document(script)), claim)]


@case("consult.asked")
def question_is_announced_and_its_context_shown() -> Runs:
    """`consultationAsked` is written before the wait, and the person is shown the context."""
    question = consult("Sail today?", ["yes", "no"], {"context": "Gale warning"}, into="answer")
    return live(agent(question, ANSWER, policy=_HUMAN), replies=["no"]).finishes("no")


@case("consult.asked")
def every_argument_is_shown() -> Runs:
    """Each argument other than `choices` is context, whatever its name, and is shown evaluated."""
    arguments = {"draft": ref("draft"), "soundings": {"Falmouth": [3417, 1250]}}
    flow = ask("Draft a notice.", into="draft"), consult("Send it?", args=arguments), DONE
    script = live(agent(*flow, policy=_HUMAN), answers=["Harbour closed"], replies=["Yes."])
    return script.finishes("done")


@case("consult.asked")
def long_context_is_shown_whole() -> Runs:
    """A person decides on all of a context of some 40,000 characters, and not on its start."""
    log = "\n".join(f"Entry {number} has nothing at all to report today" for number in range(900))
    document = agent(consult("Sign the log?", args={"log": log}), DONE, policy=_HUMAN)
    return live(document, replies=["Yes."]).finishes("done")


@case("consult.asked")
def answer_is_bound_as_it_was_given() -> Runs:
    """An open answer keeps its letter case, its quotes and its characters, and is not parsed."""
    replies = ['To "\u00c7e\u015fme"  & \u6e2f \U0001f30a', "7"]
    flow = consult("Where to?", into="port"), consult("How many?", into="crew")
    document = agent(*flow, out(items(ref("port"), ref("crew"))), policy=_HUMAN)
    return live(document, replies=replies).finishes(replies)


@case("consult.asked")
def question_is_put_each_time() -> Runs:
    """A question that comes round again is announced and put again, and not answered for them."""
    document = agent(loop(2, consult("Sail yet?", ["yes", "no"])), DONE, policy=_HUMAN)
    return live(document, replies=["no", "yes"]).finishes("done")


@case("consult.asked")
def answer_reaches_the_next_request() -> Runs:
    """The run waits for the person, and what they said is in the next model request."""
    flow = consult("Which port?", into="port"), ask(text("Tides at ", ref("port"))), DONE
    script = live(agent(*flow, policy=_HUMAN), replies=["St. Mary's"], answers=["Low."])
    return script.finishes("done")


@case("consult.asked")
def sub_agent_asks_the_same_person() -> Runs:
    """A sub-agent's question reaches the person, between its caller's."""
    name = "conformance.Scout"
    callee = agent(consult("How deep?", into="answer"), ANSWER, name=name, policy=_HUMAN)
    asking = delegate(name, into="answer", effects=["human"])
    document = agent(consult("Sail today?"), asking, ANSWER, policy=_HUMAN)
    return live(document, agents=[callee], replies=["Yes.", "Deep."]).finishes("Deep.")


@case("consult.choices")
def live_answer_outside_the_choices_is_refused() -> Runs:
    """A person is no trusted source: an answer that is not a choice is never bound."""
    document = agent(consult("Sail today?", ["yes", "no"], into="answer"), ANSWER, policy=_HUMAN)
    return live(document, replies=["maybe"]).fails_at("n0")


@case("consult.no-default")
def person_who_leaves_gives_no_answer() -> Runs:
    """When the person leaves an open question, the run fails and binds no empty answer."""
    document = agent(consult("Which port?", into="answer"), ANSWER, policy=_HUMAN)
    return live(document, replies=[]).fails_at("n0")


@case("consult.no-default")
def only_choice_is_not_taken_for_a_person_who_leaves() -> Runs:
    """Neither the only choice nor the earlier answer stands in for a person who has left."""
    question = consult("Sail today?", ["yes"])
    return live(agent(question, question, DONE, policy=_HUMAN), replies=["yes"]).fails_at("n1")


@case("consult.policy")
def denied_question_reaches_nobody() -> Runs:
    """Under `human deny` the person is not asked, although one is there."""
    document = agent(consult("Sail today?"), DONE, policy=policy(human="deny"))
    return live(document, replies=["Yes."]).fails_at("n0")


@case("consult.step")
def question_past_the_budget_reaches_nobody() -> Runs:
    """The step is charged before the person is asked, so nobody answers in vain."""
    flow = consult("Sail today?"), consult("Which port?"), DONE
    document = agent(*flow, policy=_HUMAN, budget={"steps": 1})
    return live(document, replies=["Yes.", "Cork"]).fails_at("n1")


@case("resumption.positions")
def resumed_run_does_not_ask_again() -> Runs:
    """After a stop, the first answer is still bound and only the second question is put."""
    flow = consult("Sail today?", into="a"), checkpoint("halfway"), consult("Where?", into="b")
    document = agent(*flow, out(items(ref("a"), ref("b"))), policy=_HUMAN)
    first = live(document, replies=["Yes.", "Cork"], stop_at="halfway")
    return first.stops("n1") + first.resumed().finishes(["Yes.", "Cork"])


@case("approvals.granted")
def gate_is_announced_and_then_granted() -> Runs:
    """`approvalRequested` is written before the wait, and the granted call is then made once."""
    document = agent(_GATE, call(POST), DONE, policy=_GATING)
    return live(document, approvals=(True,), results=["posted"]).finishes("done")


@case("approvals.denied")
def refused_gate_keeps_the_call_from_the_server() -> Runs:
    """When the person refuses, the gated call never reaches the tool server."""
    document = agent(_GATE, call(POST), DONE, policy=_GATING)
    return live(document, approvals=(False,), results=["posted"]).fails_at("n0")


@case("approvals.each-time")
def grant_does_not_cover_the_next_round() -> Runs:
    """A gate in a loop is put to the person each time, so the second call can be refused."""
    document = agent(loop(2, _GATE, call(POST)), DONE, policy=_GATING)
    return live(document, approvals=(True, False), results=["posted", "again"]).fails_at("n1")


@case("approvals.never-default")
def person_who_leaves_grants_nothing() -> Runs:
    """A gate that gets no decision is denied."""
    script = live(agent(_GATE, DONE, policy=_GATING), approvals=(False,))
    return _having_left(script.fails_at("n0"))


@case("consult.asked", "approvals.granted")
def gates_and_questions_come_in_the_flows_order() -> Runs:
    """Gates and questions go to one person, each when the run comes to it."""
    flow = _GATE, consult("Which port?", into="answer"), _GATE, ANSWER
    document = agent(*flow, policy=_GATING | _HUMAN)
    return live(document, approvals=(True, True), replies=["Cork"]).finishes("Cork")
