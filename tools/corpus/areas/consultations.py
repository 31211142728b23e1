"""Questions to a person, answered from the cassette."""

from corpus.drafts import Runs, Script, case, run
from corpus.parts import ANSWER, DONE
from ingot_conform.suite.builder import agent, ask, consult, items, literal, loop, policy, ref, text
from ingot_conform.suite.builder.flows import Object
from ingot_ref.errors import BudgetExceeded, CapabilityDenied, ConsultationFailed, MalformedIr

_HUMAN = policy(human="allow")
_DRINK = consult("Drink?", ["tea", "coffee"], into="answer")


def _replying(node: Object, reply: str, rules: Object = _HUMAN) -> Script:
    return run(agent(node, ANSWER, policy=rules), replies=[reply])


@case("consult.cannot-ask", "consult.asked")
def answer_is_bound() -> Runs:
    """A question is answered from the recording, or refused up front; never failed at the node."""
    script = _replying(consult("Title?", into="answer"), "On Tides")
    events = "consultationAsked Title?, consultationAnswered"
    return script.finishes("On Tides", events=events, steps=1, usage=(0, 0))


@case("consult.verbatim")
def answer_is_not_tidied() -> Runs:
    """An answer keeps its whitespace, and is not parsed."""
    return _replying(consult("Number?", into="answer"), " 42\n").finishes(" 42\n")


@case("consult.verbatim")
def empty_answer() -> Runs:
    """An empty answer to an open question is an answer."""
    return _replying(consult("Remarks?", into="answer"), "").finishes("")


@case("consult.asked", "templates.parts")
def question_is_rendered() -> Runs:
    """The event has the question as the person reads it."""
    flow = ask("Draft?", into="draft"), consult(text("Keep-", ref("draft"), "?")), DONE
    script = run(agent(*flow, policy=_HUMAN), answers=["this"], replies=["yes"])
    return script.finishes("done", events="consultationAsked Keep-this?")


@case("consult.choices")
def answer_among_the_choices() -> Runs:
    """Any of the choices will do, and not only the first."""
    return _replying(_DRINK, "coffee").finishes("coffee")


@case("consult.choices", "values.list")
def choices_are_evaluated() -> Runs:
    """`choices` is a value like any other, or a computed one is refused."""
    node = consult("Drink?", args={"choices": items(text("t", literal("ea")))}, into="answer")
    script = run(agent(node, ANSWER, policy=_HUMAN), replies=["tea"], accepts=("refusal",))
    return script.finishes("tea", events='consultationAsked ["tea"]')


@case("consult.choices")
def answer_outside_the_choices() -> Runs:
    """A recorded answer that is not a choice ends the run, unannounced."""
    return _replying(_DRINK, "milk").fails(ConsultationFailed, "n0", never="consultationAnswered")


@case("consult.choices")
def answer_in_another_letter_case() -> Runs:
    """An answer must be a choice exactly."""
    return _replying(_DRINK, "Tea").fails(ConsultationFailed, "n0")


@case("consult.choices")
def answer_that_is_part_of_a_choice() -> Runs:
    """The start of a choice is not that choice."""
    return _replying(_DRINK, "te").fails(ConsultationFailed, "n0")


@case("consult.no-default", "cassettes.exhausted")
def no_recorded_answer() -> Runs:
    """With no answer the run fails after announcing the question, and picks no choice."""
    script = run(agent(_DRINK, ANSWER, policy=_HUMAN))
    return script.fails(ConsultationFailed, "n0", events="consultationAsked")


@case("consult.index", "events.fields")
def layout_of_the_events() -> Runs:
    """Questions count from zero, apart from other calls, and `choices` is there only if any."""
    flow = consult("Name?"), ask("Well?"), _DRINK, ANSWER
    lines = [
        '{"event":"consultationAsked","node":"n0","index":0,"question":"Name?"}',
        '{"event":"consultationAnswered","node":"n0","index":0,"answer":"Ada"}',
        '{"event":"consultationAsked","node":"n2","index":1,"question":"Drink?",'
        '"choices":["tea","coffee"]}',
        '{"event":"consultationAnswered","node":"n2","index":1,"answer":"tea"}',
    ]
    script = run(agent(*flow, policy=_HUMAN), answers=["Yes."], replies=["Ada", "tea"])
    return script.finishes("tea", lines=lines)


@case("consult.index", "cassettes.in-order")
def asked_on_each_pass() -> Runs:
    """One node in a loop asks anew, under the next index, and gets the next answer."""
    script = run(agent(loop(3, _DRINK, ANSWER), policy=_HUMAN), replies=["tea", "tea", "coffee"])
    events = ", ".join(f"consultationAnswered {index}" for index in range(3))
    return script.finishes("coffee", events=events, steps=3)


@case("consult.step", "budgets.steps")
def steps_at_the_limit() -> Runs:
    """A question may take the last step."""
    document = agent(_DRINK, ANSWER, policy=_HUMAN, budget={"steps": 1})
    return run(document, replies=["tea"]).finishes("tea", steps=1)


@case("consult.step", "budgets.steps")
def steps_past_the_limit() -> Runs:
    """A question past the step budget is not asked."""
    document = agent(ask("Well?"), _DRINK, ANSWER, policy=_HUMAN, budget={"steps": 1})
    script = run(document, answers=["Yes."], replies=["tea"])
    return script.fails(BudgetExceeded, "n1", never="consultationAsked")


@case("consult.policy", "policy.deny")
def human_denied() -> Runs:
    """Under `human deny`, a question is not even announced."""
    script = _replying(_DRINK, "tea", policy(human="deny"))
    return script.fails(CapabilityDenied, "n0", "human", never="consultationAsked")


@case("consult.policy", "policy.absent")
def human_absent() -> Runs:
    """With no rule for `human`, a question is not even announced."""
    return _replying(_DRINK, "tea", {}).fails(CapabilityDenied, "n0", "human")


@case("consult.policy")
def node_leaves_out_its_effect() -> Runs:
    """A question needs `human` even if its node does not list it."""
    document = agent(_DRINK | {"effects": []}, ANSWER)
    return run(document, replies=["tea"], accepts=("ill-formed",)).fails(CapabilityDenied, "n0")


@case("consult.no-approval")
def human_requires_approval() -> Runs:
    """A policy of `requireApproval` for `human` is malformed."""
    return _replying(_DRINK, "tea", policy(human="requireApproval")).is_refused(MalformedIr)


@case("consult.no-approval-unused")
def human_requires_approval_with_no_question() -> Runs:
    """The rule makes a document malformed even if it asks nothing."""
    return run(agent(DONE, policy=policy(human="requireApproval"))).is_refused(MalformedIr)
