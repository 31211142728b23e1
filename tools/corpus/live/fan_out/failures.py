"""Elements that fail, and budgets that trip, while others are in flight."""

from corpus.drafts import Runs, case
from corpus.live.fan_out import DESCRIBE, PROMPT, RATE, THREE, TWO, over
from corpus.live.lines import Line, fault, says
from corpus.live.writing import KEY, LiveScript, check, live
from corpus.parts import dollars, price
from ingot_conform.live.script import Hold
from ingot_conform.suite.builder import (
    ask,
)
from ingot_conform.suite.builder.flows import Object
from ingot_ref.io.jsonio import Json
from ingot_ref.usage import Usage


def _ahead(prompt: str, line: Line) -> Line:
    """A call that only a runtime which runs ahead of the failure makes."""
    return line.demanding(prompt=prompt)


def _failing(document: Object, *answers: Line, **options: Json) -> LiveScript:
    return live(document, answers=answers, max_concurrency=4, allows_later_elements=True, **options)


@case("fallback.in-fan-out")
def fallback_stays_with_its_own_element() -> Runs:
    """The second element fails first and falls back, and the others keep their places."""
    answers = [says("BREST", hold=Hold(after=(1,))), fault(status=400), "DOVER"]
    document = over(THREE, ask(PROMPT, into="note", fallback="Unknown."))
    script = live(document, answers=answers, max_concurrency=2)
    return script.finishes(["BREST", "Unknown.", "DOVER"])


@case("model.partial")
def cut_answer_within_a_fan_out_is_not_bound() -> Runs:
    """An answer that is not shown as it comes is held to the same rule."""
    answers = ["BREST", fault(text="CO", finish="length")]
    return live(over(TWO, DESCRIBE), answers=answers, max_concurrency=2).fails_at("n1")


@case("model.secrets")
def key_in_an_elements_error_reaches_no_event() -> Runs:
    """The key is taken out of a failure that was kept for later."""
    answers = ["BREST", fault(status=400, error=f"Bad request with {KEY}")]
    return live(over(TWO, DESCRIBE), answers=answers, max_concurrency=2).fails_at("n1")


@case("flow.map-overlap")
def failure_waits_for_the_calls_in_flight() -> Runs:
    """When the first element fails, a request that was sent for the second is not abandoned."""
    first = fault(status=400, hold=Hold(until_open=2))
    second = _ahead("Describe Cork.", says("CORK", hold=Hold(after=(0,), seconds=0.2)))
    checks = [check("drained", "flow.map-overlap")]
    return _failing(over(TWO, DESCRIBE), first, second, checks=checks).fails_at("n1")


@case("flow.map-overlap")
def later_failure_does_not_cancel_an_earlier_element() -> Runs:
    """The last element fails first, and the first still makes its second call and is shown."""
    slow = says("Naval base", hold=Hold(after=(2,), seconds=0.1))
    checks = [check("drained", "flow.map-overlap")]
    answers = slow, says("Fair"), fault(status=400)
    return _failing(over(TWO, DESCRIBE, RATE), *answers, checks=checks).fails_at("n1")


@case("flow.map-overlap")
def iteration_in_flight_runs_to_its_end() -> Runs:
    """An element that has begun when the first one fails still makes its second call."""
    answers = (
        fault(status=400, hold=Hold(until_open=2)),
        _ahead("Describe Cork.", says("River town", hold=Hold(after=(0,), seconds=0.1))),
        _ahead("Rate Cork.", says("Good")),
    )
    checks = [check("followed", "flow.map-overlap", call=1, by=2)]
    return _failing(over(TWO, DESCRIBE, RATE), *answers, checks=checks).fails_at("n1")


@case("flow.map-failure", "flow.map-overlap")
def first_failure_is_by_element_and_not_by_time() -> Runs:
    """The second element fails early and the first late, and the first one's error is reported."""
    first = fault(status=400, error="Brest is fogbound", hold=Hold(after=(1,), seconds=0.05))
    second = _ahead("Describe Cork.", fault(status=400, error="Cork is silted up"))
    checks = [check("reports-first", "flow.map-failure", first="fogbound", later="silted")]
    return _failing(over(TWO, DESCRIBE), first, second, checks=checks).fails_at("n1")


@case("budgets.in-fan-out")
def tokens_trip_at_the_element_that_would_in_sequence() -> Runs:
    """The second element passes the budget, though by arrival it would be the first."""
    answers = [
        says("BREST", usage=Usage(400_000, 5), hold=Hold(after=(1,))),
        says("CORK", usage=Usage(700_000, 5), hold=Hold(after=(2,))),
        _ahead("Describe Dover.", says("DOVER")),
    ]
    document = over(THREE, DESCRIBE, budget={"tokens": 1_000_000})
    return live(document, answers=answers, max_concurrency=3).fails_at("n1")


@case("budgets.in-fan-out")
def cost_trips_at_the_element_that_would_in_sequence() -> Runs:
    """The money runs out at the second element, although its reply comes before the first's."""
    answers = [
        says("BREST", usage=Usage(400_000, 5), hold=Hold(after=(1,))),
        says("CORK", usage=Usage(700_000, 5)),
    ]
    document = over(TWO, DESCRIBE, budget=dollars("1"))
    return live(document, answers=answers, prices=(price("1"),), max_concurrency=2).fails_at("n1")


@case("budgets.in-fan-out")
def steps_trip_at_the_node_that_would_in_sequence() -> Runs:
    """The second element's second call is the fourth step, even if it is ready to be the third."""
    answers = [
        says("Naval base", hold=Hold(after=(2,), seconds=0.05)),
        "Fair",
        "River town",
        _ahead("Rate Cork.", says("Good")),
    ]
    document = over(TWO, DESCRIBE, RATE, budget={"steps": 3})
    return live(document, answers=answers, max_concurrency=2).fails_at("n2")
