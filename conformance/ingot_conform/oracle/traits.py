"""Describes what a case exercises, as a set of short labels called traits.

Blame uses them to tell which cases reach a clause, because a clause's `needs` are traits. The
fuzzer uses them to tell one bug from another.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from ingot_conform.compare.findings import in_general
from ingot_conform.oracle import reference
from ingot_conform.suite.case import Case, Run
from ingot_conform.suite.streams import fields_of
from ingot_ref import CompletionRequest, Question, ToolInvocation, errors
from ingot_ref.hosts.replay import NoFittingRow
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
    "long": r"(?s).{60}",
    "digits": r"\A-?[\d.]+\Z",
    "built-in": r"\A(__proto__|constructor|toString|hasOwnProperty|valueOf|length)\Z",
}
_TYPE_PARTS = re.compile(r"\[\]|[?|]|\b(?:string|text|markdown|int|float|bool|json|file|bytes)\b")
_BUILT_IN = re.compile(rb'"(__proto__|constructor|toString|valueOf)"')
_TYPE_NAMES = {"[]": "list", "?": "optional", "|": "union"}
_OPERATORS = {
    **dict.fromkeys(["==", "!="], "equality"),
    **dict.fromkeys(["<", "<=", ">", ">="], "ordering"),
    **dict.fromkeys(["&&", "||", "!"], "logic"),
    **dict.fromkeys(["+", "-"], "arithmetic"),
}
_SETTINGS = ("op", "scope", "mode", "decision")
_DEFAULTS = (b'"model":"replay"', b'"label":""', b'"reason":""', b'"reason":"approval required"')
_ROWS = {CompletionRequest: "model row", ToolInvocation: "tool row", Question: "answer row"}


def traits_of(case: Case) -> frozenset[str]:
    """Return the traits of the documents and data of `case`, and of the reference's run of it."""
    found = {f"needs {extension}" for extension in case.needs}
    if len(case.runs) > 1:
        found.add("several runs")
    for run, played in zip(case.runs, reference.play(case), strict=True):
        found.update(_given(run), _done(played))
    return frozenset(found)


def _given(run: Run) -> Iterator[str]:
    """Yield the traits of the documents, inputs, memory and cassette of a run."""
    if run.terms.resume:
        yield "resumes"
    yield "memory is supplied" if run.memory else "no memory is supplied"
    for document in (run.artifact, *run.agents.values()):
        with suppress(errors.FormatError):
            yield from _form("document", jsonio.parse(document))
        if re.search(rb"\\u(?!00[01])", document + run.inputs + run.cassette):
            yield "escaped text"
        if _BUILT_IN.search(document):
            yield "named like a built-in"
    for source, data in (("input", run.inputs), ("stored", run.memory or b"{}")):
        if type(values := _parsed(data)) is dict:
            own = {trait for value in values.values() for trait in _value(value)}
            yield from (f"{label} {trait}" for trait in own for label in ("given", source))
    cassette = _parsed(run.cassette)
    parts = cassette if type(cassette) is dict else {}
    lists = {name: rows for name, rows in parts.items() if rows and type(rows) is list}
    if parts.get("cassetteVersion") in ("0.1", "0.2"):
        yield "older cassette"
    if len(lists) > 1:
        yield "several lists"
    for name, rows in lists.items():
        if len(rows) > 1:
            yield "several rows"
        for row in rows:
            if type(row) is dict:
                yield from (f"{name} {key}" for key in row)
                yield from (f"given {trait}" for trait in _value(row.get("value", "text")))


def _parsed(data: bytes) -> Json:
    with suppress(errors.FormatError):
        return jsonio.parse(data)
    return None


def _form(place: str, form: Json) -> Iterator[str]:
    """Yield the kinds in a part of a document, the fields that they have, and their values."""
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
    if kind == "branch" and not form.get("else"):
        yield "branch without else"
    for key, value in form.items():
        if value not in (None, [], {}) and key not in ("id", "kind"):
            yield from _meaning(kind, key, value)
            here = f"{kind or place}.{key}"
            yield here if key != "fallback" else key
            if key in _SETTINGS or (key == "name" and place.endswith(".args")):
                yield f"{key} {value}"
            elif type(value) is str and key != "value":
                yield from (f"type {_TYPE_NAMES.get(p, p)}" for p in _TYPE_PARTS.findall(value))
            if key != "sourceSpan":
                yield from _form(here, value)


def _meaning(kind: Json, key: str, value: Json) -> Iterator[str]:
    match kind, key, value:
        case _, "op", str() if value in _OPERATORS:
            yield f"op {_OPERATORS[value]}"
        case None, "nodes", [*nodes] if all(type(node) is dict for node in nodes):
            kinds, ids = ([str(node.get(name)) for node in nodes] for name in ("kind", "id"))
            yield from (f"several {one}" for one in kinds if kinds.count(one) > 1)
            if ids != sorted(ids, key=lambda id_: (len(id_), id_)):
                yield "nodes out of order"
        case _, "irVersion", _:
            yield f"version {value}"
        case "llm.call", "responseType", _:
            yield "asks for prose" if value in ("text", "markdown") else "asks for data"
        case "ref", "path", [_, _, *deeper]:
            yield "reads a field"
            if deeper:
                yield "reads a field of a field"
        case "value", "type", "json":
            yield "substitutes json"
        case "loop", "maxIterations", 0:
            yield "a bound of 0"
        case "builtin", "name", _:
            yield f"op {value}"
        case "template", "parts", [_, _, *_]:
            yield "several parts"
        case str(), "effects", [_, _, *_]:
            yield "several effects"
        case str(), "args", [_, _, *_]:
            yield "several arguments"


def _value(value: Json) -> Iterator[str]:
    """Yield the traits of a JSON value and of everything inside it."""
    yield type(value).__name__
    if type(value) is str:
        yield from _text(value)
    if not value:
        yield "falsy"
    if type(value) is float:
        yield "whole float" if value.is_integer() else "fraction"
    if type(value) in (int, float) and value and not 1e-4 <= abs(value) < 2**31:
        yield "extreme number"
    if type(value) is dict:
        yield from (f"key {trait}" for key in value for trait in _text(key))
        if len(value) > 1:
            yield "several keys"
        if list(value) != sorted(value):
            yield "unsorted keys"
    for item in jsonio.entries(value).values():
        yield from _value(item)


@cache
def _text(text: str) -> list[str]:
    return [name for name, pattern in _TEXTS.items() if re.search(pattern, text)]


def _done(played: reference.Played) -> Iterator[str]:
    """Yield the traits of what the reference does with a run."""
    golden = played.run.golden
    names, kinds = [], []
    for line in golden.events:
        event = fields_of(line)
        names.append(event["event"])
        yield from (f"{key} {event[key]}" for key in ("arm", "outcome", "because") if key in event)
        if "kind" in event:
            kinds.append(event["kind"])
        if b"cacheReadTokens" in line:
            yield "cache reads"
        if any(text in line for text in _DEFAULTS):
            yield "writes a default"
        if event.get("allowed"):
            yield "gate granted"
    yield from names
    yield from (f"runs {kind}" for kind in kinds)
    if played.unpriced:
        yield "leaves a model unpriced"
    if "approvalRequested" in names and not played.run.terms.approvals:
        yield "nobody decides a gate"
    yield from (f"several {name}" for name in set(names) if names.count(name) > 1)
    for name, content in golden.outputs.items():
        value = _parsed(content) if name.endswith(".json") else content.decode()
        yield f"output .{name.rpartition('.')[2]}"
        if not name.endswith(".json"):
            yield "prose output"
        yield from (f"output {trait}" for trait in _value(value))
    for request in played.requests:
        for part, data in request.parts():
            value = _parsed(data) if part == "argument value" else data.decode()
            if data:
                yield from (f"hashed {trait}" for trait in (part, *_value(value)))
    if error := played.error:
        yield from ("fails", *(f"fails after {name}" for name in names[-2:-1]))
        yield from (f"ends at {kind}" for kind in kinds[-1:])
        yield from _ending(error)


def _ending(error: errors.IngotError) -> Iterator[str]:
    """Yield the traits of the error that ended a run."""
    cause = error.root_cause
    yield f"ends saying {in_general(' '.join(map(str, cause.args)))}"
    yield from (f"ends with {type(one).__name__}" for one in (error, cause))
    match cause.__cause__ if isinstance(cause, errors.ConsultationFailed) else cause:
        case errors.BudgetExceeded(budget=budget):
            yield f"ends with {budget}"
        case errors.CapabilityDenied(explicit=explicit):
            yield "effect denied" if explicit else "effect without a rule"
        case NoFittingRow(request=request, row=row):
            yield f"{'stale' if row else 'no'} {_ROWS[type(request)]}"
        case errors.InvalidInput() | errors.InvalidResponse() | errors.InvalidMemoryField():
            yield "rejects a value"
        case errors.ToolError() | errors.TypeMismatch():
            yield "rejects a value"
