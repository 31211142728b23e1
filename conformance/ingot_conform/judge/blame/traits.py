"""What a case exercises, as a set of short labels, so that cases can be told alike or apart."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from ingot_conform.compare.findings import in_general
from ingot_conform.oracle import reference
from ingot_conform.suite.case import FLAT_SEPARATOR, Run
from ingot_conform.suite.selection import Entry, find_cases
from ingot_conform.suite.streams import fields_of
from ingot_ref import errors
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

_TEXTS = {
    "empty": r"\A\Z",
    "padded": r"\A\s|\s\Z",
    "control": r"[\x00-\x1f\x7f]",
    "quote": r'["\\]',
    "html": r"[<>&]",
    "slash": r"/",
    "braces": r"[{}$%]",
    "non-ascii": r"[^\x00-\x7f]",
    "astral": r"[^\x00-\uffff]",
    "digits": r"\A-?[\d.]+\Z",
    "built-in": r"\A(__proto__|constructor|toString|hasOwnProperty|valueOf|length)\Z",
}
_TYPE_PARTS = re.compile(r"\[\]|[?|]|\b(?:string|text|markdown|int|float|bool|json|file|bytes)\b")
_SETTINGS = ("op", "scope", "mode", "decision")


@cache
def of_case(name: str) -> frozenset[str]:
    """Nothing is known of a case that is not in the corpus."""
    entry = _corpus().get(name.replace(FLAT_SEPARATOR, "/"))
    if entry is None:
        return frozenset()
    case = entry.load(goldens=False)
    found = {f"needs {extension}" for extension in case.needs}
    found.update(["several runs"] if len(case.runs) > 1 else [])
    for run, played in zip(case.runs, reference.play(case), strict=True):
        found.update(_given(run), _done(played))
    return frozenset(found)


@cache
def _corpus() -> dict[str, Entry]:
    return {entry.name: entry for entry in find_cases()}


def _given(run: Run) -> Iterator[str]:
    for document in (run.artifact, *run.agents.values()):
        with suppress(errors.FormatError):
            yield from _form("document", jsonio.parse(document))
    for data in (run.inputs, run.memory or b"{}"):
        if type(values := _parsed(data)) is dict:
            yield from (f"given {trait}" for value in values.values() for trait in _value(value))
    cassette = _parsed(run.cassette)
    for name, rows in cassette.items() if type(cassette) is dict else ():
        for row in rows if type(rows) is list else ():
            if type(row) is dict:
                yield from (f"{name} {key}" for key in row)
                yield from (f"given {trait}" for trait in _value(row.get("value", "text")))


def _parsed(data: bytes) -> Json:
    with suppress(errors.FormatError):
        return jsonio.parse(data)
    return None


def _form(place: str, form: Json) -> Iterator[str]:
    """The kinds in a part of a document, the fields that they have, and what stands in them."""
    if type(form) is list:
        yield from (trait for item in form for trait in _form(place, item))
    if type(form) is not dict:
        return
    kind = form.get("kind")
    if kind is not None:
        yield from (f"{kind}", f"{place} is {kind}")
    if kind == "literal":
        yield from (f"given {trait}" for trait in _value(form.get("value")))
        return
    for key, value in form.items():
        if value not in (None, [], {}):
            here = f"{kind or place}.{key}"
            yield here if key != "fallback" else key
            if key in _SETTINGS or (key == "name" and place.endswith(".args")):
                yield f"{key} {value}"
            elif type(value) is str and key != "value":
                yield from (f"type {part}" for part in _TYPE_PARTS.findall(value))
            yield from _form(here, value)


def _value(value: Json) -> Iterator[str]:
    if type(value) is str:
        yield from _text(value)
        return
    yield type(value).__name__
    if not value:
        yield "falsy"
    if type(value) is float:
        yield "whole float" if value.is_integer() else "fraction"
    if type(value) in (int, float) and value and not 1e-4 <= abs(value) < 2**31:
        yield "extreme number"
    if type(value) is dict:
        yield from (f"key {trait}" for key in value for trait in _text(key))
        yield from ["several keys"] if len(value) > 1 else []
    if type(value) in (list, dict):
        items = value.values() if type(value) is dict else value
        yield from (trait for item in items for trait in _value(item))


@cache
def _text(text: str) -> list[str]:
    return [name for name, pattern in _TEXTS.items() if re.search(pattern, text)]


def _done(played: reference.Played) -> Iterator[str]:
    """What the reference does with a run."""
    golden = played.run.golden
    names = []
    for line in golden.events:
        event = fields_of(line)
        names.append(event["event"])
        yield from (f"{key} {event[key]}" for key in ("arm", "outcome", "because") if key in event)
        yield from ["cache reads"] if b"cacheReadTokens" in line else []
    yield from names
    yield from (f"several {name}" for name in set(names) if names.count(name) > 1)
    for name, content in golden.outputs.items():
        value = _parsed(content) if name.endswith(".json") else content.decode()
        yield f"output .{name.rpartition('.')[2]}"
        yield from (f"output {trait}" for trait in _value(value))
    for request in played.requests:
        for part, data in request.parts():
            value = _parsed(data) if part == "argument value" else data.decode()
            yield from (f"hashed {trait}" for trait in ([part, *_value(value)] if data else []))
    if error := played.error:
        cause = error.root_cause
        yield from ("fails", *(f"fails after {name}" for name in names[-2:-1]))
        yield f"ends saying {in_general(' '.join(map(str, cause.args)))}"
        yield from (f"ends with {type(one).__name__}" for one in (error, cause))
        yield from [f"ends with {cause.budget}"] if isinstance(cause, errors.BudgetExceeded) else []
