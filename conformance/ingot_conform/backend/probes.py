"""Probes: trivial requests that are sent once, to learn what a backend can do at all."""

from msgspec.structs import replace

from ingot_conform.backend import Backend
from ingot_conform.backend.observation import Observation
from ingot_conform.backend.stage import observe
from ingot_conform.errors import CannotJudge
from ingot_conform.suite.case import Run, Terms
from ingot_conform.suite.versions import NEWEST, RUNTIMES
from ingot_conform.suite.versions.cases import presented_run, well_typed
from ingot_ref.formats import contract


class OtherVersion(CannotJudge):
    """The backend implements another version of the spec than the one that it is judged on."""


_NEWEST = RUNTIMES[NEWEST]
_SIMPLEST_RUN = Run(
    terms=Terms(outcome="finished"),
    artifact=b"""{
  "irVersion": "%s", "language": "%s", "agent": "conformance.Hello",
  "inputs": {}, "outputs": {"out": "artifact<text>"},
  "requirements": {"model": {"mode": "unspecified"}}, "budget": {}, "policy": {}, "effects": [],
  "entry": "n0",
  "nodes": [{
    "id": "n0", "kind": "artifact.emit",
    "value": {"kind": "literal", "type": "string", "value": "hello"}, "output": "out", "next": null
  }]
}
"""
    % (_NEWEST.ir.encode(), _NEWEST.language.encode()),
    cassette=b'{"cassetteVersion": "%s", "agent": "conformance.Hello", "interactions": []}\n'
    % _NEWEST.cassette.encode(),
    inputs=b"{}",
)
_SIMPLEST_EXTENDED_RUN = replace(
    _SIMPLEST_RUN,
    # A backend without the extension may refuse it, also by a panic that says so.
    terms=Terms(
        outcome="failed",
        failure_names=(contract.EXTENDED, "conformance", "contract", "version", "handBack"),
    ),
)


def extensions(backend: Backend) -> frozenset[str]:
    """Return the features that `backend` declares.

    The set may be empty because the probe failed, which `failure` reports.
    """
    with backend.probe_lock:
        if backend.extensions is None:
            seen = _ask(backend, _SIMPLEST_EXTENDED_RUN, extended=True)
            notes = seen.stderr.notes
            backend.extensions = frozenset(name for note in notes for name in note.features or ())
            if seen.ending.fault or (backend.extensions and not _finished(seen)):
                backend.failed_probes["extended"] = seen
        return backend.extensions


def can_run(backend: Backend) -> bool:
    """Return whether `backend` finishes a trivial request.

    If it does not, none of its failures can count as a correct refusal. Raises `OtherVersion` if it
    finishes the request only in the formats of another version of the spec.
    """
    with backend.probe_lock:
        if backend.can_run is None:
            seen = _ask(backend, _SIMPLEST_RUN, extended=False)
            backend.can_run = _finished(seen)
            if not backend.can_run:
                backend.failed_probes["plain"] = seen
                if seen.ending.fault != "timeout":  # Each further try would take as long.
                    backend.other_spec = _spec_that_runs(backend)
            else:
                backend.usual_lines = frozenset(seen.stderr.plain_lines)
        if backend.other_spec:
            raise OtherVersion(_wrong_version(backend.spec, backend.other_spec))
        return backend.can_run


def _spec_that_runs(backend: Backend) -> str | None:
    """Return the newest other version in whose formats `backend` finishes the trivial request."""
    tried = {_formats(backend.spec)}
    for spec in reversed(RUNTIMES):
        if _formats(spec) not in tried:
            tried.add(_formats(spec))
            if _finished(_ask(backend, _SIMPLEST_RUN, extended=False, spec=spec)):
                return spec
    return None


def _formats(spec: str) -> str:
    return f"Agent IR {RUNTIMES[spec].ir} and cassette {RUNTIMES[spec].cassette}"


def _wrong_version(spec: str, other: str) -> str:
    return (
        f"the backend fails a trivial request in the formats of Runtime {spec} ({_formats(spec)}), "
        f"but finishes it in those of Runtime {other} ({_formats(other)}). "
        f"To judge it on that version, pass --spec {other}"
    )


def failure(backend: Backend, *, extended: bool) -> Observation | None:
    """Return what `backend` did with a trivial request if it failed, and otherwise `None`."""
    if extended:
        extensions(backend)
    else:
        can_run(backend)
    return backend.failed_probes.get("extended" if extended else "plain")


def _ask(backend: Backend, run: Run, extended: bool, spec: str | None = None) -> Observation:
    run = well_typed(presented_run(run, spec or backend.spec))
    (seen,) = observe(backend, [run], backend.new_folder(), extended=extended)
    return seen


def _finished(seen: Observation) -> bool:
    """Return whether the run finished. Its bytes are not judged, since the cases do that."""
    events = b"".join(seen.stderr.events)
    got_there = b'"emitted"' in events or b'"runFinished"' in events
    return (
        got_there and b'"runFailed"' not in events and not (seen.ending.fault or seen.ending.code)
    )
