"""What an author says must be true of a run. A golden that disagrees is never written."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypedDict

from ingot_conform.oracle.reference import Played
from ingot_conform.suite.case import Outcome
from ingot_ref.errors import IngotError
from ingot_ref.io.jsonio import Json

ROW_LISTS = {
    "interactions": "requestDigest",
    "toolCalls": "invocationDigest",
    "consultations": "questionDigest",
}


class Details(TypedDict, total=False):
    events: str
    """Such as `loopIteration 1, loopIteration 2`: all events of those kinds, by their values."""
    never: str
    """Kinds of event that do not occur."""
    lines: Sequence[str]
    """Events that occur, to the byte."""
    hashed: Sequence[Sequence[str]]
    """The parts of the digest of each of the cassette's rows."""
    steps: int
    usage: tuple[int, ...]
    memory: Mapping[str, Json]
    unpriced: Sequence[str]


@dataclass(frozen=True)
class Claim:
    outcome: Outcome
    details: Details
    outputs: Mapping[str, Json] = field(default_factory=dict)
    """By output name, its value; or by file name, its bytes."""
    cause: type[IngotError] | None = None
    at: str | None = None
    """The last node that a failed or stopped run starts. `None` if it has no events."""


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def broken(claim: Claim, played: Played) -> Iterator[str]:
    """Each way in which the reference did something other than what is claimed."""
    for what, claimed, found in _comparisons(claim, played):
        # As text, because Python takes 1, 1.0 and True for equal.
        if _spelt(claimed) != _spelt(found):
            yield f"{what}: claimed {claimed!r}, but the reference gives {found!r}"


def _spelt(value: Json) -> str:
    return json.dumps(value, sort_keys=True, default=repr)


def _comparisons(claim: Claim, played: Played) -> Iterator[tuple[str, Json, Json]]:
    run, details = played.run, claim.details
    events = [json.loads(line) for line in run.golden.events]
    cause = played.error and played.error.root_cause
    yield f"outcome ({cause})", claim.outcome, run.terms.outcome
    if claim.outcome != run.terms.outcome:
        return
    kinds = (kind for kind in type(cause).__mro__ if kind.__module__ == IngotError.__module__)
    yield "cause", claim.cause, next(kinds, None)
    yield "outputs", claim.outputs, _outputs(run.golden.outputs, claim.outputs)
    yield "memory", details.get("memory"), run.golden.memory
    yield "unpriced", details.get("unpriced", ()), run.terms.unpriced
    if claim.outcome != "finished":
        started = [event["node"] for event in events if event["event"] == "nodeStarted"]
        yield "last node", claim.at, started[-1] if started else None
    if "steps" in details:
        yield "steps", details["steps"], events[-1]["steps"]
    if "usage" in details:
        yield "usage", details["usage"], list(events[-1]["usage"].values())
    if "events" in details:
        patterns = [pattern.split() for pattern in details["events"].split(",")]
        yield "events", patterns, _matching(patterns, events)
    if "never" in details:
        yield "never", [], [e for e in events if e["event"] in details["never"].split()]
    if "lines" in details:
        wanted = [line.encode() for line in details["lines"]]
        yield "lines", wanted, [line for line in wanted if line in run.golden.events]
    if "hashed" in details:
        cassette = json.loads(run.cassette)
        digests = [row[key] for rows, key in ROW_LISTS.items() for row in cassette.get(rows, ())]
        yield "digests", [digest(*parts) for parts in details["hashed"]], digests


def _outputs(files: Mapping[str, bytes], claimed: Mapping[str, Json]) -> dict[str, Json]:
    outputs: dict[str, Json] = {}
    for file_name, data in files.items():
        name, _, extension = file_name.rpartition(".")
        if file_name in claimed:
            outputs[file_name] = data
        else:
            outputs[name] = json.loads(data) if extension == "json" else data.decode()
    return outputs


def _matching(patterns: list[list[str]], events: list[dict[str, Json]]) -> list[list[str]]:
    """The events of the kinds in `patterns`, each as its pattern if it has all of its words."""
    kinds = {pattern[0] for pattern in patterns}
    found = [
        [value if isinstance(value, str) else json.dumps(value) for value in event.values()]
        for event in events
        if event["event"] in kinds
    ]
    for index, (pattern, words) in enumerate(zip(patterns, found, strict=False)):
        if set(pattern) <= set(words):
            found[index] = pattern
    return found
