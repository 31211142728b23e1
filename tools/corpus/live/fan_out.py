"""A fan-out whose calls may overlap. No case demands that they do."""

from corpus.drafts import Runs, case
from corpus.live.lines import fault, says
from corpus.live.writing import check, live
from corpus.parts import ANSWER
from ingot_conform.live.script import Hold
from ingot_conform.suite.builder import agent, ask, items, parallel, ref, text
from ingot_conform.suite.builder.flows import Object

PORTS = ("Brest", "Cork", "Dover", "Hull", "Oban", "Vigo")


def asking_about(*ports: str) -> Object:
    body = ask(text("Describe ", ref("port"), "."), into="note")
    return agent(parallel(items(*ports), "port", body, into="answer"), ANSWER)


@case("flow.map-ceiling")
def calls_in_flight_stay_within_the_ceiling() -> Runs:
    """With `max-concurrency = 2`, no third request arrives while two are open."""
    answers = [says(port.upper(), hold=Hold(until_open=3)) for port in PORTS]
    checks = [check("peak", "flow.map-ceiling", most=2)]
    script = live(asking_about(*PORTS), answers=answers, max_concurrency=2, checks=checks)
    return script.finishes([port.upper() for port in PORTS])


@case("flow.map-overlap")
def failure_waits_for_the_calls_in_flight() -> Runs:
    """When the first element fails, a request that was sent for the second is not abandoned."""
    first = fault(status=400, hold=Hold(until_open=2))
    second = says("CORK", hold=Hold(after=(0,), seconds=0.2)).demanding(prompt="Describe Cork.")
    checks = [check("drained", "flow.map-overlap")]
    document = asking_about("Brest", "Cork")
    return live(document, answers=[first, second], max_concurrency=2, checks=checks).fails_at("n1")
