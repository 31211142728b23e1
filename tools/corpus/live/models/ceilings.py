"""The cap on output tokens that each request carries. Any smaller one is right too."""

from corpus.drafts import Runs, case
from corpus.live.lines import Line, says
from corpus.live.models import ASKING, CALLEE, PILOT, QUESTION, typed
from corpus.live.writing import live
from corpus.parts import ANSWER, DONE
from ingot_conform.live.checks.always import STREAMED_CEILING
from ingot_conform.suite.builder import agent, ask, checkpoint, delegate, loop
from ingot_ref.io.jsonio import Json
from ingot_ref.usage import Usage

_HUNDRED = {"tokens": 100}


def _capped(ceiling: int, value: Json = "Rocks.", **reply: Json) -> Line:
    return says(value, **reply).demanding(ceiling=ceiling)


@case("model.ceiling")
def cap_is_what_is_left_of_the_budget() -> Runs:
    """Each request's cap on output tokens is at most what is left of the token budget."""
    document = agent(ask("First?"), ask("Second?", into="answer"), ANSWER, budget=_HUNDRED)
    answers = [_capped(100, "One."), _capped(85, "Two.")]
    return live(document, answers=answers).finishes("Two.", usage=(20, 10))


@case("model.ceiling")
def cap_without_a_budget_is_the_transports() -> Runs:
    """With no budget there is still a cap: 16,000 for a whole reply, and 64,000 for a stream."""
    return live(ASKING, answers=[_capped(STREAMED_CEILING)]).finishes("Rocks.")


@case("model.ceiling")
def large_budget_does_not_raise_the_cap() -> Runs:
    """What is left of the budget is lowered to the transport's ceiling."""
    document = ASKING | {"budget": {"tokens": 1_000_000}}
    return live(document, answers=[_capped(STREAMED_CEILING)]).finishes("Rocks.")


@case("model.ceiling")
def max_tokens_does_not_raise_the_ceiling() -> Runs:
    """An artifact cannot select a ceiling."""
    document = agent(ask(QUESTION, args={"max_tokens": 100_000}), DONE)
    return live(document, answers=[_capped(STREAMED_CEILING)]).finishes("done")


@case("model.ceiling")
def max_tokens_does_not_pass_the_budget() -> Runs:
    """A `max_tokens` within the ceiling does not displace what is left of the budget."""
    document = agent(ask(QUESTION, args={"max_tokens": 500}), DONE, budget=_HUNDRED)
    return live(document, answers=[_capped(100)]).finishes("done")


@case("model.ceiling")
def typed_request_has_the_cap_too() -> Runs:
    """The schema does not displace the cap."""
    return live(typed("int") | {"budget": _HUNDRED}, answers=[_capped(100, 7)]).finishes(7)


@case("model.ceiling")
def cap_falls_with_each_pass_of_a_loop() -> Runs:
    """The cap is worked out for each call, from all that was spent, and not once for a node."""
    document = agent(loop(3, ask(QUESTION)), DONE, budget=_HUNDRED)
    return live(document, answers=[_capped(100), _capped(85), _capped(70)]).finishes("done")


@case("model.ceiling")
def cap_is_one_when_the_budget_is_used_up() -> Runs:
    """With no tokens left, a request that is made has a cap of 1: not 0, and not none."""
    document = agent(ask("First?"), ask("Second?"), DONE, budget={"tokens": 15})
    last = _capped(1, "A", usage=Usage(10, 1)).demanding(least=0)
    return live(document, answers=[_capped(15), last]).fails_at("n1")


@case("model.ceiling")
def cap_counts_what_a_sub_agent_spent() -> Runs:
    """A sub-agent's tokens lower its caller's next cap."""
    document = agent(delegate(PILOT), ask(QUESTION), DONE, budget=_HUNDRED)
    return live(document, agents=[CALLEE], answers=["East.", _capped(85)]).finishes("done")


@case("model.ceiling")
def sub_agent_is_capped_by_its_own_budget() -> Runs:
    """A sub-agent's request is capped by its own `budget.tokens`, under a caller with none."""
    agents = [CALLEE | {"budget": {"tokens": 40}}]
    script = live(agent(delegate(PILOT), DONE), agents=agents, answers=[_capped(40, "East.")])
    return script.finishes("done")


@case("model.ceiling", "resumption.counters")
def cap_counts_what_was_spent_before_a_stop() -> Runs:
    """Stopping and resuming does not give the first half's tokens back."""
    document = agent(ask("First?"), checkpoint("halfway"), ask("Second?"), DONE, budget=_HUNDRED)
    first = live(document, answers=[_capped(100), _capped(85)], stop_at="halfway")
    return first.stops("n1") + first.resumed().finishes("done")
