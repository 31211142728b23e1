"""Finds the spec versions that a case applies to, and rewrites its files for an older backend."""

import re
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from ingot_conform.suite.case import Case, Run
from ingot_conform.suite.versions import (
    BEFORE_STRINGS_WIDEN,
    CASSETTE_LISTS,
    NEWEST,
    OLDEST,
    RUNTIMES,
    Range,
    first_runtime,
    latest,
    order,
    range_of_clauses,
)
from ingot_conform.suite.versions.features import features
from ingot_ref.document.ir import parse_ir
from ingot_ref.errors import FormatError, IngotError
from ingot_ref.events import FACTS
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

_EXTENSIONS = {"prices": "0.2", "memory": "0.5", "resumption": "0.5"}
"""The Runtime version that each part of an extended request needs."""
_LATER_EVENTS = {
    f'{{"event":"{name}"'.encode(): facts.since
    for name, facts in FACTS.items()
    if facts.since != OLDEST
}
_STAMPS = {b'"irVersion"': "ir", b'"language"': "language", b'"cassetteVersion"': "cassette"}
_ABOUT_STAMPS = "startup.minor-versions"
"""The clause whose cases test the stated `irVersion`, and so need a runtime that has it."""

_STRING = rb'"(?:[^"\\]|\\.)*+"'
_TOKEN = re.compile(rb'(%s)(?:\s*:\s*"([0-9.]+)")?|[{}]' % _STRING)


def range_of(case: Case) -> Range:
    """Return the versions that have every clause of `case`, and every feature that it uses."""
    needed = [version for run in case.runs for version in _versions_needed(run)]
    if _ABOUT_STAMPS in case.manifest.clauses:
        stamp = _parsed(case.runs[0].artifact).get("irVersion")
        needed += [name for name, own in RUNTIMES.items() if own.ir == stamp][:1]
    return range_of_clauses(case.manifest.clauses, latest(needed))


def _versions_needed(run: Run) -> Iterator[str]:
    for document in (run.artifact, *run.agents.values()):
        yield from (feature.since for feature in features(_parsed(document)))
    for key in CASSETTE_LISTS.keys() & _parsed(run.cassette).keys():
        yield first_runtime("cassette", CASSETTE_LISTS[key])
    yield from (_EXTENSIONS.get(extension, OLDEST) for extension in run.needs)
    for opening in {line.partition(b",")[0] for line in run.golden.events}:
        yield _LATER_EVENTS.get(opening, OLDEST)
    if run.script:
        yield from _versions_needed_live(run, run.script)


def _versions_needed_live(run: Run, script: bytes) -> Iterator[str]:
    # Without a cassette, only this clause fixes the order of a fan-out's events.
    if any(line.startswith(b'{"event":"mapIteration"') for line in run.golden.events):
        yield range_of_clauses(["flow.map-event-order"]).since
    settings = _parsed(script)
    if settings.get("maxConcurrency"):
        yield range_of_clauses(["flow.map-ceiling"]).since
    servers = settings.get("servers")
    if type(servers) is list and any(
        type(server) is dict and server.get("transport") == "http" for server in servers
    ):
        yield first_runtime("mcp", "0.2")


def _parsed(data: bytes) -> dict[str, Json]:
    """Return the JSON object in `data`, or `{}`. Every version refuses a file that has none."""
    try:
        value = jsonio.parse(data)
    except FormatError:
        return {}
    return value if type(value) is dict else {}


def presented(case: Case, spec: str) -> Case:
    """Return `case` with its files in the versions that a backend of Runtime `spec` reads."""
    return replace(case, runs=[presented_run(run, spec) for run in case.runs])


def presented_run(run: Run, spec: str) -> Run:
    if spec == NEWEST:
        return run
    artifact = _restamped(run.artifact, spec)
    script = run.script
    if script and b"sha256:" in script:  # A snapshot in the script holds its artifact's digest.
        with suppress(IngotError):
            before, after = (parse_ir(data).digest().encode() for data in (run.artifact, artifact))
            script = script.replace(before, after)
    return replace(
        run,
        spec=spec,
        artifact=artifact,
        script=script,
        cassette=_restamped(run.cassette, spec),
        agents={name: _restamped(data, spec) for name, data in run.agents.items()},
    )


def well_typed(run: Run) -> Run:
    """Rewrite a run that only emits a string as `text`, so that its Language version allows it.

    Before Language 0.4, only an input or a call could give a `text`, so the string becomes an
    input.
    """
    document = _parsed(run.artifact)
    if document.get("language") not in BEFORE_STRINGS_WIDEN:
        return run
    (emit,), name = document["nodes"], "text_to_emit"
    inputs = _parsed(run.inputs) | {name: emit["value"]["value"]}
    emit["value"] = {"kind": "ref", "scope": "input", "path": [name]}
    if type(document["inputs"]) is dict:
        document["inputs"][name] = "text"
    return replace(run, artifact=jsonio.as_given(document), inputs=jsonio.as_given(inputs))


def _restamped(data: bytes, spec: str) -> bytes:
    """Return `data` with its top-level version fields lowered to suit `spec`, and no other change.

    A version that no spec has is left alone, since the case then tests that it is refused.
    """
    depth, kept, parts = 0, 0, []
    for token in _TOKEN.finditer(data):
        depth += {b"{": 1, b"}": -1}.get(token[0], 0)
        if depth == 1 and token[2] and (companion := _STAMPS.get(token[1])):
            stated, wanted = token[2].decode(), getattr(RUNTIMES[spec], companion)
            is_known = any(getattr(own, companion) == stated for own in RUNTIMES.values())
            if is_known and order(stated) > order(wanted):
                parts += [data[kept : token.start(2)], wanted.encode()]
                kept = token.end(2)
    return b"".join([*parts, data[kept:]])
