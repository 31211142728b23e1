"""What a program is made of, as a set of short phrases.

Shrinking removes every trait that a failure can do without, so those that are left describe the
fault. A trait is `KIND: DETAIL`, and the plainest of anything has none.
"""

import re
from collections import Counter
from collections.abc import Iterator

from ingot_conform.fuzz.programs import data
from ingot_conform.fuzz.programs.assemble import Generated
from ingot_conform.fuzz.programs.sketch import (
    SAMPLING,
    Expr,
    ScriptedReply,
    Sketch,
    Step,
    expressions_of,
    steps_in,
)
from ingot_ref import errors
from ingot_ref.io.jsonio import Json

_TEXT = {
    "non-ASCII": r"[^\x00-\x7f]",
    "astral": r"[^\x00-\uffff]",
    "control character": r"[\x00-\x1f\x7f]",
    "punctuation": r"""["\\/<&>'$%{\[]""",
    "blank at an end": r"\A\s|\s\Z",
    "long": r"(?s).{60}",
    "like JSON": r"\A(-?[0-9.]+|true|null)\Z",
}
_WIDE = {32: 2**31 - 1, 53: 2**53}
_NOTABLE_EVENTS = ("approvalRequested", "fallbackTaken", "loopIteration", "runStopped")
_TERMS = ("memory", "gates", "prices", "backwards", "escaped")


def traits_of(program: Generated) -> frozenset[str]:
    sketch = program.sketch
    found = {f"terms: {name}" for name in _TERMS if getattr(sketch, name) not in (None, False)}
    declared = (given.type for given in sketch.main.args.values())
    found |= {f"type: {_family(type_)}" for type_ in declared if data.has_alternatives(type_)}
    found |= {"terms: inputs"} if sketch.main.args else set()
    found |= {f"budget: {limit}" for step in steps_in((sketch.main,)) for limit in step.slack}
    found |= {trait for name in sketch.main.args for trait in _of_name(name)}
    refused = (
        given.type for name, given in sketch.main.args.items() if name in sketch.wrong_inputs
    )
    found |= {f"type: {_family(type_)}" for type_ in refused if type_ not in data.STRINGS}
    for step in steps_in(sketch.main.body):
        found.update(_of_step(step))
    kinds = Counter(step.kind for step in steps_in(sketch.main.body))
    found |= {f"node: {kind}" for kind in kinds} | {f"several: {k}" for k in kinds if kinds[k] > 1}
    for value in values_in(sketch):
        found.update(_of_value(value))
    found.update(_of_run(program))
    return frozenset(found)


def values_in(sketch: Sketch) -> Iterator[Json]:
    """All the data that is written in a program or its cassette."""
    yield from sketch.wrong_inputs.values()
    for fields in (sketch.initial, sketch.memory or {}):
        yield from (given.value for given in fields.values())
    for step in steps_in((sketch.main,)):
        yield from (e.value for e in expressions_of(step) if e.op in ("literal", "words"))
        yield from step.choices
        if step.kind == "checkpoint":
            yield step.name
        for reply in step.replies:
            yield from (reply.value, reply.model or "a")


def scalars_in(value: Json) -> Iterator[Json]:
    if type(value) in (list, dict):
        for part in value.values() if type(value) is dict else value:
            yield from scalars_in(part)
    else:
        yield value


def _of_run(program: Generated) -> Iterator[str]:
    for event in program.events:
        if event["event"] in _NOTABLE_EVENTS:
            yield f"event: {event['event']}"
        if event.get("arm") == "else":
            yield "flow: the else arm"
        if event.get("iteration") == 2 or event.get("index") == 1:
            yield "flow: a second pass"
    if isinstance(error := program.error, errors.CapabilityDenied):
        yield "policy: deny" if error.explicit else "policy: no rule"
    if error:
        yield f"failure: {type(error).__name__}"


def _of_step(step: Step) -> Iterator[str]:
    for name in (step.name, step.into or "", *step.args):
        yield from _of_name(name)
    for name in step.args:
        is_setting = name in ("system", *SAMPLING)
        yield f"argument: {name if is_setting else 'any'}"
    features = {
        "argument: several": len(step.args) > 1,
        "call: a fallback": step.fallback,
        "call: effects": step.effects,
        "call: secret_access": "secret_access" in step.effects,
        "call: no binding": step.replies and not step.into,
        "call: choices": step.choices,
        "flow: a guard": step.kind == "loop" and step.value,
        "flow: a bound of 0": step.most == 0,
        "flow: no condition": step.kind == "verify" and not step.value,
        "flow: persistent memory": step.scope == "memory",
        "output: prose": step.kind == "artifact.emit" and step.type in ("text", "markdown"),
    }
    yield from (trait for trait, is_there in features.items() if is_there)
    if step.type not in (*data.STRINGS, "json"):
        yield f"type: {_family(step.type)}"
    for reply in step.replies:
        yield from _of_reply(reply)
    for expression in expressions_of(step):
        yield from _of_expression(expression)


def _family(type_: str) -> str:
    if data.has_alternatives(type_):
        return "union" if "|" in type_ else "optional"
    return "list" if data.item_of(type_) else "record" if type_ in data.RECORDS else type_


def _of_reply(reply: ScriptedReply) -> Iterator[str]:
    if reply.fault:
        yield f"row: {reply.fault}"
    if len(reply.usage) > 2:
        yield "row: cache reads"
    if reply.model is None:
        yield "row: no model"


def _of_expression(expression: Expr) -> Iterator[str]:
    op = expression.op
    if op in ("state", "memory"):
        yield "node: state.read"
        yield from _of_name(expression.value)
    elif op == "ref":
        if len(expression.value) > 1:
            yield "flow: a field"
    elif op == "template":
        yield "form: template"
        yield from ("form: a json part" for part in expression.operands if part.type == "json")
    elif op == "list":
        yield "value: a list"
    elif op not in ("literal", "words"):
        yield f"operator: {op}"


def _of_name(name: str) -> Iterator[str]:
    if name in data.BUILT_IN_NAMES:
        yield "name: built-in"


def _of_value(value: Json) -> Iterator[str]:
    if value is None:
        yield "value: null"
    elif not value:
        yield "value: empty, zero or false"
    if type(value) is str:
        yield from (f"text: {name}" for name in _TEXT if re.search(_TEXT[name], value))
    elif type(value) is float:
        if value.is_integer() and abs(value) < 1e16:
            yield "float: whole"
        if value != 0 and not 1e-3 < abs(value) < 1e16:
            yield "float: extreme"
    elif type(value) is int:
        yield from (f"integer: past {bits} bits" for bits in _WIDE if abs(value) >= _WIDE[bits])
    elif type(value) is list:
        yield from ["value: a list", "value: a long list"] if len(value) > 3 else ["value: a list"]
        yield from (trait for item in value for trait in _of_value(item))
    elif type(value) is dict:
        yield "value: an object"
        if list(value) != sorted(value):
            yield "keys: unsorted"
        for key, member in value.items():
            yield from (*_of_name(key), *_of_value(key), *_of_value(member))
