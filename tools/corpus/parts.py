"""Pieces that cases of several areas are made of."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from corpus.claims import digest
from corpus.drafts import Script, run
from ingot_conform.suite.builder import (
    agent,
    ask,
    binary,
    branch,
    call,
    delegate,
    emit,
    given,
    items,
    read,
    ref,
    tool,
    write,
)
from ingot_conform.suite.builder.flows import Object
from ingot_ref.formats.prices import Price
from ingot_ref.io.jsonio import Json

MAIN = "conformance.Main"
PROGRAMS = Path(__file__).parent / "programs"

CLOCK = tool("clock.read")
SEARCH = tool("web.search", effects=["network"])
POST = tool("board.post", effects=["external_write"])
TOP = {"top": True}
"""The inputs of a run of `calling_itself`."""

FALSY = [0, "", False, None, [], {}]

AWKWARD = {
    "\U0001f30a": "\b\x1b\x7f\u2028</e\u0301",
    "\uff5e": [1.0, 0.1, 1e-5, 1e-6, 1e16, 2**53 + 1],
    "a": {"y": None, "x": []},
    "B": 0,
    "2": 0,
    "10": 0,
}
"""Every trap of the area `json` in one value, for the other places that print JSON."""
AWKWARD_TEXT = (
    '{"10":0,"2":0,"B":0,"a":{"x":[],"y":null},'
    '"\uff5e":[1.0,0.1,0.00001,1e-6,1e+16,9007199254740993],'
    '"\U0001f30a":"\\b\\u001b\x7f\u2028</e\u0301"}'
)


def out(value: Json, type_: str = "json") -> Object:
    """Emits `value` as `out`. A `json` output takes anything, so it hides no missing check."""
    return emit("out", value, type_)


DONE = out("done", "text")
ANSWER = out(ref("answer"))
LAST = write("last", ref("answer"))


def computing(*values: Json, **options: Json) -> Script:
    """A run that emits the list of `values`."""
    return run(agent(out(items(*values))), **options)


def asking(type_: str, answer: Json, **fields: Json) -> Script:
    """A run that asks a model for a `type_`, and emits what it gets."""
    return run(agent(ask("Well?", type_, into="answer"), ANSWER, **fields), answers=[answer])


def calling(type_: str, result: Json, **fields: Json) -> Script:
    """A run that calls a tool that is declared to return a `type_`, and emits what it gets."""
    flow = call(tool("probe.read", type_), into="answer"), ANSWER
    return run(agent(*flow, **fields), results=[result])


def taking(type_: str, value: Json, **fields: Json) -> Script:
    """A run that emits its input `parcel`, which is declared as a `type_`."""
    document = agent(out(given("parcel")), inputs={"parcel": type_}, **fields)
    return run(document, inputs={"parcel": value})


def questions(count: int) -> list[Object]:
    return [ask(f"Question {number}?") for number in range(1, count + 1)]


def increment(field: str, scope: str | None = None) -> list[Object]:
    old = ref(f"${scope or 'state'}.{field}")
    return [read(field, scope=scope), write(field, binary(old, "+", 1), scope=scope)]


def kept(type_: str, initial: Json) -> Object:
    """A persistent field's declaration."""
    return {"type": type_, "initial": initial}


def calling_itself(caller: Sequence[Object], callee: Sequence[Object], **fields: Json) -> Object:
    """Two flows in one document, since contract 0.1 has no other way to reach a sub-agent."""
    inputs = {"top": "bool", **fields.pop("inputs", {})}
    return agent(branch(given("top"), caller, callee), inputs=inputs, **fields)


def self_call(**options: Json) -> Object:
    """Runs the `callee` flow of `calling_itself`."""
    return delegate(MAIN, {"top": False}, **options)


def dollars(amount: str) -> Object:
    return {"cost": {"amount": amount, "currency": "usd"}}


def price(input_: str, output: str = "0", **fields: Json) -> Price:
    return Price(**{"model": "stub-1", "currency": "usd", **fields}, input=input_, output=output)


def changing(rows: str, index: int = 0, **fields: Json) -> Callable[[Object], None]:
    """An `edit_cassette` that sets fields of one row."""
    return lambda cassette: cassette[rows][index].update(fields)


def adding_answer(prompt: str, type_: str, value: Json) -> Callable[[Object], None]:
    """An `edit_cassette` that answers a request of `n0` which the reference never makes."""
    row = {"index": 0, "node": "n0", "requestDigest": digest("n0", "", prompt, type_)}
    row |= {"responseType": type_, "value": value, "usage": {"inputTokens": 10, "outputTokens": 5}}
    return lambda cassette: cassette["interactions"].append(row)


def compiled(name: str) -> Object:
    """What Ingot's compiler made of the agent `name` in programs/."""
    document: Object = json.loads((PROGRAMS / f"{name}.ir.json").read_bytes())
    return document


def keeping(*flow: Object, **fields: Json) -> Object:
    """Emits the `answer` that `LAST` last kept. What a second emit does is de facto."""
    return agent(
        *flow, read("last", into="kept"), out(ref("kept")), state={"last": "json"}, **fields
    )
