"""Cost budgets. A rate is for a million tokens, so 1,000 tokens at 3 cost 0.003."""

from collections.abc import Sequence

from corpus.drafts import Runs, Script, case, run
from corpus.parts import DONE, dollars, price, questions
from ingot_conform.suite.builder import Answer, agent, ask, delegate, items, parallel
from ingot_ref.errors import BudgetExceeded, MalformedIr
from ingot_ref.io.jsonio import Json

_HELPER = "conformance.Helper"
_CALL = Answer("a", (1000, 100))
_CACHED = Answer("a", (1000, 0, 600))
_OTHER = Answer("a", (1000, 100), model="other-1")
_RATES = price("3", "15")


def _spending(budget: str, prices: Sequence[Json] | None, *answers: Answer) -> Script:
    document = agent(*questions(len(answers)), DONE, budget=dollars(budget))
    return run(document, answers=answers, prices=prices and tuple(prices))


def _overspends(script: Script, at: str = "n0") -> Runs:
    return script.fails(BudgetExceeded, at)


@case("cost.unpriced")
def no_prices_no_enforcement() -> Runs:
    """Under contract 0.1 there are no prices, so the smallest budget is not enforced."""
    return _spending("0.000001", None, _CALL).finishes("done")


@case("cost.six-digits")
def budget_with_seven_digits() -> Runs:
    """A budget with seven fraction digits is refused, and not rounded or ignored."""
    return _spending("1.0000001", [_RATES], _CALL).is_refused(MalformedIr)


@case("cost.enforced", "cost.rates")
def at_the_limit() -> Runs:
    """A run may spend its whole budget."""
    return _spending("0.009", [_RATES], _CALL, _CALL).finishes("done")


@case("cost.enforced", "cost.rates")
def past_the_limit() -> Runs:
    """Input and output add up over calls, and a millionth too much ends the run."""
    return _overspends(_spending("0.008999", [_RATES], _CALL, _CALL), "n1")


@case("cost.enforced", "cost.exact")
def whole_units() -> Runs:
    """A budget of `2` is two whole units."""
    return _overspends(_spending("2", [price("1000")], _CALL, _CALL, _CALL), "n2")


@case("cost.rates", "cost.exact-model")
def each_model_has_its_own_price() -> Runs:
    """Calls to two models are each charged at their own rates, into one total."""
    prices = [_RATES, price("1", model="other-1")]
    return _overspends(_spending("0.006", prices, _CALL, _OTHER, _OTHER), "n2")


@case("cost.exact")
def decimals_are_not_floats() -> Runs:
    """0.1 and 0.2 make exactly 0.3."""
    return _spending("0.3", [price("100", "2000")], _CALL).finishes("done")


@case("cost.cached-within-input", "cost.cache-read")
def cache_reads_at_the_limit() -> Runs:
    """Cached tokens are charged at their own rate, in place of the input rate."""
    return _spending("0.00138", [price("3", cache_read="0.3")], _CACHED).finishes("done")


@case("cost.cache-read")
def cache_reads_past_the_limit() -> Runs:
    """Cached tokens are not free."""
    return _overspends(_spending("0.001379", [price("3", cache_read="0.3")], _CACHED))


@case("cost.cache-read")
def cache_reads_have_their_own_rate() -> Runs:
    """A `cache-read` rate above the input rate is the one that is charged."""
    return _overspends(_spending("0.005", [price("1", cache_read="10")], _CACHED))


@case("cost.cache-read")
def cache_reads_with_no_rate() -> Runs:
    """With no `cache-read` rate, cached tokens are charged as input."""
    return _overspends(_spending("0.002999", [price("3")], _CACHED))


@case("cost.cached-within-input")
def more_cache_reads_than_input() -> Runs:
    """Cache reads beyond the input do not make the rest of it cost less than nothing."""
    answer = Answer("a", (100, 0, 1000))
    return _overspends(_spending("0.000999", [price("3", cache_read="1")], answer))


@case("cost.unpriced")
def unpriced_model_is_named() -> Runs:
    """A run with an empty price list finishes, and names each model that it could not price."""
    script = _spending("0.000001", (), _CALL, _OTHER)
    return script.finishes("done", unpriced=["other-1", "stub-1"])


@case("cost.unpriced")
def total_that_missed_a_call() -> Runs:
    """After one unpriced call, priced calls past the budget do not end the run."""
    return _spending("0.001", [_RATES], _OTHER, _CALL).finishes("done", unpriced=["other-1"])


@case("cost.exact-model")
def price_is_not_a_prefix() -> Runs:
    """`stub-1` does not price `stub-1-mini`, and neither does `STUB-1-MINI`."""
    prices = [_RATES, price("3", model="STUB-1-MINI")]
    script = _spending("0.001", prices, Answer("a", (1000, 0), "stub-1-mini"))
    return script.finishes("done", unpriced=["stub-1-mini"])


@case("cost.currency")
def price_in_another_currency() -> Runs:
    """A price in euros is not converted, or taken for dollars."""
    script = _spending("0.001", [price("3", currency="eur")], _CALL)
    return script.finishes("done", unpriced=["stub-1"])


@case("cost.currency-case")
def currency_in_capitals() -> Runs:
    """A price in `USD` is charged against a budget in `usd`."""
    return _overspends(_spending("0.001", [price("3", currency="USD")], _CALL))


@case("cost.no-budget")
def no_budget() -> Runs:
    """With no cost budget, no price makes a run fail."""
    script = run(agent(*questions(2), DONE), answers=[_CALL, _CALL], prices=(price("9000"),))
    return script.finishes("done")


@case("fallback.not-budget", "cost.enforced")
def not_absorbed() -> Runs:
    """A fallback does not absorb a cost budget that ran out."""
    document = agent(ask("Well?", fallback="default"), DONE, budget=dollars("0.001"))
    return _overspends(run(document, answers=[_CALL], prices=(_RATES,)))


@case("fallback.accounting")
def failed_attempt_costs_nothing() -> Runs:
    """An answer that was rejected is not charged."""
    document = agent(ask("How many?", "int", fallback=0), DONE, budget=dollars("0.001"))
    return run(document, answers=[_CALL], prices=(_RATES,)).finishes("done")


@case("cost.unpriced")
def no_prices_is_said() -> Runs:
    """A run that has no prices names the model for which its budget was not enforced."""
    document = agent(ask("Well?"), DONE, budget=dollars("5"))
    return run(document, answers=[_OTHER], says=("other-1",)).finishes("done")


@case("budgets.named")
def cost_is_named() -> Runs:
    """A run that passes its cost budget says that it was the cost."""
    return _spending("0.001", [_RATES], _CALL).fails(BudgetExceeded, "n0", "cost")


@case("cost.no-rounding")
def fractions_of_a_millionth_add_up() -> Runs:
    """Two calls of 0.0000006 pass a budget of 0.000001, and one does not."""
    document = agent(*questions(2), DONE, budget=dollars("0.000001"))
    script = run(document, answers=[Answer("a", (1, 0))] * 2, prices=(price("0.6"),))
    return script.fails(BudgetExceeded, "n1")


@case("cost.callees")
def callee_spends_its_callers_money() -> Runs:
    """What a sub-agent with no budget spends counts against its caller's."""
    document = agent(delegate(_HELPER), DONE, budget=dollars("0.000001"))
    helper = agent(ask("Well?"), DONE, name=_HELPER)
    script = run(document, agents=[helper], answers="a", prices=(price("3"),))
    return script.fails(BudgetExceeded, "n1")


@case("budgets.in-fan-out", "cost.enforced")
def in_a_fan_out() -> Runs:
    """A cost budget trips at the element whose call passes it."""
    mapping = parallel(items(1, 2), "n", ask("Well?", into="answer"))
    script = run(
        agent(mapping, DONE, budget=dollars("0.005")), answers=[_CALL] * 2, prices=(_RATES,)
    )
    return script.fails(BudgetExceeded, "n1", events="mapIteration 0, mapIteration 1")


@case("cost.unpriced-reason", "cost.unpriced", "cost.currency")
def unpriced_model_has_its_reason() -> Runs:
    """A run says whether a model had no price, or had one in another currency."""
    document = agent(ask("Well?"), DONE, budget=dollars("5"))
    absent = run(document, answers=[_CALL], prices=())
    euros = run(
        document, answers=[_CALL], prices=(price("3", currency="eur"),), failure_differs=True
    )
    return [
        *absent.finishes("done", unpriced=["stub-1"]),
        *euros.finishes("done", unpriced=["stub-1"]),
    ]
