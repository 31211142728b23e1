"""When no request may be made: a refusal, a spent budget, a replay, the other half of a run."""

from corpus.drafts import Runs, case
from corpus.live.lines import fatal
from corpus.live.models import ASKING, QUESTION
from corpus.live.writing import check, live
from corpus.parts import ANSWER, CLOCK, DONE, dollars, out, price
from ingot_conform.suite.builder import (
    agent,
    ask,
    call,
    checkpoint,
    given,
    ref,
)


@case("inputs.missing")
def missing_input_asks_nothing() -> Runs:
    """A missing input is refused before any request, even if no prompt uses it."""
    document = ASKING | {"inputs": {"port": "string"}}
    return live(document, answers=[fatal().demanding(prompt=QUESTION)]).fails_at(None)


@case("inputs.wrong-type")
def ill_typed_input_asks_nothing() -> Runs:
    """An input of the wrong type is refused before the call that comes ahead of its first use."""
    document = agent(ask(QUESTION), out(given("depth")), inputs={"depth": "int"})
    answers = [fatal().demanding(prompt=QUESTION)]
    return live(document, inputs={"depth": "deep"}, answers=answers).fails_at(None)


@case("model.not-requestable")
def bytes_are_never_asked_for() -> Runs:
    """A call for `bytes` fails with no request."""
    document = agent(ask(QUESTION, "bytes"), DONE)
    answers = [fatal().demanding(prompt=QUESTION)]
    return live(document, answers=answers, accepts=("ill-formed",)).fails_at("n0")


@case("budgets.steps")
def call_past_the_step_budget_is_not_sent() -> Runs:
    """The step is charged before the request, so one past the budget is never made."""
    document = agent(ask("First?"), ask("Second?"), DONE, budget={"steps": 1})
    answers = ["One.", fatal().demanding(prompt="Second?")]
    return live(document, answers=answers, accepts=("refusal",)).fails_at("n1")


@case("cost.enforced")
def nothing_is_sent_once_the_money_is_spent() -> Runs:
    """The price is that of the model which the reply names, and passing the budget ends the run."""
    document = agent(ask("First?"), ask("Second?"), DONE, budget=dollars("0.5"))
    prices = price("100000"), price("0", model="model-1")
    answers = ["One.", fatal().demanding(prompt="Second?")]
    return live(document, answers=answers, prices=prices).fails_at("n0")


@case("tools.no-effect")
def replay_reaches_no_model() -> Runs:
    """A replay sends nothing, though a manifest and a key are at hand."""
    checks = [check("untouched", "tools.no-effect")]
    return live(ASKING, answers=["Rocks."], replays="cassette", checks=checks).finishes("Rocks.")


@case("tools.no-effect")
def replay_starts_no_tool_server() -> Runs:
    """A replay of a tool call starts no process, though the manifest names one."""
    checks = [check("untouched", "tools.no-effect")]
    document = agent(call(CLOCK, into="answer"), ANSWER)
    return live(document, results=["noon"], replays="cassette", checks=checks).finishes("noon")


@case("cassettes.exhausted")
def exhausted_replay_does_not_go_live() -> Runs:
    """A call that the cassette lacks fails, and is not put to the model that is at hand."""
    return live(ASKING, answers=[fatal()], replays="cassette").fails_at("n0")


@case("resumption.positions", "resumption.carries")
def resumed_run_asks_only_what_is_left() -> Runs:
    """Each half makes only its own requests, and the second sends what the first had bound."""
    second = ask("How deep is it?", args={"context": ref("port")}, into="answer")
    document = agent(ask("Which port?", into="port"), checkpoint("halfway"), second, ANSWER)
    first = live(document, answers=["Falmouth", "Deep."], stop_at="halfway")
    return first.stops("n1") + first.resumed().finishes("Deep.", steps=2, usage=(20, 10))


@case("resumption.interrupted")
def interrupted_run_is_no_stop() -> Runs:
    """A run that is ended while it waits, with one checkpoint behind it, has not stopped."""
    document = agent(checkpoint("early"), ask(QUESTION), checkpoint("late"), DONE)
    checks = [check("never-ends-well", "resumption.interrupted")]
    script = live(document, answers=[fatal(interrupts=True)], stop_at="late", checks=checks)
    return script.fails_at("n1")
