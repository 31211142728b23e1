"""What is learnt of a backend once, from the simplest run that there is."""

from ingot_conform.backend import Backend
from ingot_conform.backend.stage import observe
from ingot_conform.backend.transcript import Transcript
from ingot_conform.suite.case import Run, Terms

_SIMPLEST_RUN = Run(
    terms=Terms(outcome="finished"),
    artifact=b"""{
  "irVersion": "0.4", "language": "0.4", "agent": "conformance.Hello",
  "inputs": {}, "outputs": {"out": "artifact<text>"},
  "requirements": {"model": {"mode": "unspecified"}}, "budget": {}, "policy": {}, "effects": [],
  "entry": "n0",
  "nodes": [{
    "id": "n0", "kind": "artifact.emit",
    "value": {"kind": "literal", "type": "string", "value": "hello"}, "output": "out", "next": null
  }]
}
""",
    cassette=b'{"cassetteVersion": "0.3", "agent": "conformance.Hello", "interactions": []}\n',
    inputs=b"{}",
)


def extensions(backend: Backend) -> frozenset[str]:
    """What `backend` has of the extension."""
    with backend.asking:
        if backend.extensions is None:
            notes = _ask(backend, extended=True).notes
            backend.extensions = frozenset(name for note in notes for name in note.features or ())
        return backend.extensions


def can_run(backend: Backend) -> bool:
    """Whether it ever writes an event. If not, failing with none is no sign of a refusal."""
    with backend.asking:
        if backend.can_run is None:
            backend.can_run = bool(_ask(backend, extended=False).events)
        return backend.can_run


def _ask(backend: Backend, extended: bool) -> Transcript:
    (seen,) = observe(backend, [_SIMPLEST_RUN], backend.new_folder(), extended=extended)
    return seen.transcript
