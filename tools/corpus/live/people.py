"""Gates and questions that are put to someone who answers only after the asking event."""

from corpus.drafts import Runs, case
from corpus.live.writing import live
from corpus.parts import ANSWER, DONE, POST
from ingot_conform.suite.builder import agent, call, consult, gate, policy


@case("consult.asked")
def question_is_announced_and_its_context_shown() -> Runs:
    """`consultationAsked` is written before the wait, and the person is shown the context."""
    question = consult("Sail today?", ["yes", "no"], {"context": "Gale warning"}, into="answer")
    document = agent(question, ANSWER, policy=policy(human="allow"))
    return live(document, replies=["no"]).finishes("no")


@case("approvals.denied")
def refused_gate_keeps_the_call_from_the_server() -> Runs:
    """When the person refuses, the gated call never reaches the tool server."""
    rules = policy(external_write="requireApproval")
    document = agent(gate("external_write"), call(POST), DONE, policy=rules)
    return live(document, approvals=(False,), results=["posted"]).fails_at("n0")
