"""The other side of each de-facto clause about bytes, words and files."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from contrary.side import Object, Side, each_event, editing, wrapping
from ingot_conform.suite.case import Run
from ingot_ref import errors
from ingot_ref.hosts import replay
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

_LAID_OUT_BY_A_SPEC = {
    "loopIteration": ("iteration",),
    "mapIteration": ("index", "total"),
    "verified": ("node", "verifier", "outcome"),
    "runStopped": ("node", "label"),
    "fallbackTaken": ("node", "because"),
    "consultationAsked": ("node", "index", "question", "choices"),
}
"""Read from the specs again, and not taken from the comparer, which is what is being tested."""


def _other_layout(stream: list[Object], run: Run, error: object) -> list[Object]:
    """Other keys in another order, and a `nodeStarted` only before a fallback."""
    laid_out, falls_back = [], False
    for event in reversed(stream):
        name = event["event"]
        kept = ("event", *_LAID_OUT_BY_A_SPEC.get(name, ()))
        if name != "nodeStarted" or falls_back:
            fields = {key if key in kept else f"the_{key}": event[key] for key in reversed(event)}
            laid_out.append({"schema": 2, **fields})
        falls_back = name == "fallbackTaken"
    return laid_out[::-1]


def _zero_cache_reads(event: Object) -> Object:
    return (
        event | {"usage": {"cacheReadTokens": 0, **event["usage"]}} if "usage" in event else event
    )


def _counted_from_one(event: Object) -> Object:
    if event["event"] == "consultationAsked":
        event.setdefault("choices", [])
    return event | {"index": event["index"] + 1} if "consultation" in event["event"] else event


def _other_labels(document: Object) -> None:
    for node in document["nodes"]:
        if node["kind"] in ("approval", "checkpoint"):
            node.setdefault("label", node["id"])


def _other_model(cassette: Object) -> None:
    for row in cassette["interactions"]:
        row.setdefault("model", "unknown")


def _read_leniently(run: Run) -> Run:
    with suppress(errors.FormatError):
        jsonio.parse(run.cassette)
        return run
    text = re.sub(r",(?=\s*\])|(?<=: )0+(?=\d)|\\ud8..", "", run.cassette.decode())
    cassette, _ = json.JSONDecoder(strict=False, parse_constant=lambda _: None).raw_decode(text)
    return replace(run, cassette=jsonio.as_given(cassette))


def _stating_0_3(*versions: str) -> Callable[[Object], None]:
    """Reads a cassette of one of `versions`, or else of an unknown one, as if it stated 0.3."""

    def edit(cassette: Object) -> None:
        stated = cassette["cassetteVersion"]
        if stated in versions if versions else stated not in ("0.1", "0.2"):
            cassette["cassetteVersion"] = "0.3"

    return edit


def _only_the_digest(expect: Any, tape: object, request: object, what: str, *both: str) -> None:
    if what == "digest":
        expect(tape, request, what, *both)


def _own_inputs_win(run: Run) -> Run:
    recorded = {} if run.terms.resume else jsonio.parse(run.cassette).get("inputs", {})
    return replace(run, inputs=jsonio.as_given(jsonio.parse(run.inputs) | recorded))


def _optionals_are_null(run: Run) -> Run:
    declared = {} if run.terms.resume else jsonio.parse(run.artifact)["inputs"]
    nulls = {name: None for name, type_ in declared.items() if type_.endswith("?")}
    return replace(run, inputs=jsonio.as_given(nulls | jsonio.parse(run.inputs))) if nulls else run


def _never_below_zero(cassette: Object) -> None:
    for row in cassette["interactions"]:
        row["usage"] = {key: max(count, 0) for key, count in row["usage"].items()}


def _parsed_again(cassette: Object) -> None:
    for row in cassette["interactions"]:
        if row["responseType"] == "json" and isinstance(row["value"], str):
            with suppress(errors.FormatError):
                row["value"] = jsonio.parse(row["value"].encode())


def _nothing_is_null(cassette: Object) -> None:
    for row in cassette.get("toolCalls", ()):
        if "error" not in row:
            row.setdefault("value", None)


def _as_a_double(value: Json) -> Json:
    return int(float(value)) if type(value) is int else value


def _without_its_point(value: Json) -> Json:
    return int(value) if type(value) is float and value.is_integer() else value


SIDES = {
    "json.strict": Side(request=_read_leniently),
    "json.repeated-field": Side(request=editing(lambda document: None)),  # The last counts.
    "json.compact": Side(spelling={"event_separators": (", ", ": ")}),
    "json.pretty": Side(spelling={"indent": None}),
    "json.escapes": Side(spelling={"ensure_ascii": True}),
    "json.key-order": Side(output=lambda v: dict(reversed(v.items())) if type(v) is dict else v),
    "json.integers": Side(output=_as_a_double),
    "json.floats": Side(output=_without_its_point),
    "startup.contract-version": Side(
        request=lambda run: replace(run, terms=replace(run.terms, contract=None))
    ),
    "inputs.optional": Side(request=_optionals_are_null),
    "inputs.named": Side(wording={errors.InputError: "the request does not fit the agent"}),
    "budgets.named": Side(wording={errors.BudgetExceeded: "the budget ran out"}),
    "cassettes.consultation-version": Side(request=editing(cassette=_stating_0_3("0.2"))),
    "cassettes.unknown-version": Side(request=editing(cassette=_stating_0_3())),
    "cassettes.counts": Side(request=editing(cassette=_never_below_zero)),
    "cassettes.row-labels": Side(wrapping(replay._Tape, "expect", _only_the_digest)),
    "cassettes.request-inputs": Side(request=_own_inputs_win),
    "cassettes.parsed-value": Side(request=editing(cassette=_parsed_again)),
    "tools.empty-row": Side(request=editing(cassette=_nothing_is_null)),
    "events.defaults": Side(request=editing(_other_labels, _other_model)),
    "events.usage": each_event(_zero_cache_reads),
    "consult.index": each_event(_counted_from_one),
    "events.fields": Side(events=_other_layout),  # Last, since it renames what the others read.
}
