"""A fan-out whose calls may overlap. No case demands that they do."""

from collections.abc import Sequence

from corpus.parts import ANSWER
from ingot_conform.suite.builder import agent, ask, delegate, given, items, parallel, ref, text
from ingot_conform.suite.builder.flows import Object
from ingot_ref.io.jsonio import Json

PORTS = ("Brest", "Cork", "Dover", "Hull", "Oban", "Vigo", "Wick", "Yarmouth")
TWO, THREE = PORTS[:2], PORTS[:3]

PILOT = "conformance.Pilot"
PROMPT = text("Describe ", ref("port"), ".")
DESCRIBE = ask(PROMPT, into="note")
RATE = ask(text("Rate ", ref("port"), "."), args={"context": ref("note")}, into="rating")
DELEGATE = delegate(PILOT, {"port": ref("port")}, into="note")
DESCRIBE_INPUT = ask(text("Describe ", given("port"), "."), into="answer")


def over(ports: Sequence[str], *body: Object, **fields: Json) -> Object:
    return agent(parallel(items(*ports), "port", *body, into="answer"), ANSWER, **fields)


def pilot(*flow: Object, **fields: Json) -> list[Object]:
    return [agent(*flow, ANSWER, name=PILOT, inputs={"port": "string"}, **fields)]


def notes_on(ports: Sequence[str]) -> list[str]:
    return [port.upper() for port in ports]
