"""The verdict on a case when the backend has failed a probe, which is a trivial request."""

from msgspec.structs import replace

from ingot_conform.backend import Backend, probes
from ingot_conform.backend.observation import Observation
from ingot_conform.compare.findings import Finding, Place
from ingot_conform.judge.attempts import Attempt
from ingot_conform.judge.verdict import silence
from ingot_conform.suite.case import Case
from ingot_ref.io.text import counted


def failed_probe(backend: Backend, case: Case) -> Attempt | None:
    """Return a failure for `case` if `backend` failed a probe that the case depends on."""
    seen, request = probes.failure(backend, extended=False), "a trivial request"
    if seen:
        finding = _finding(seen)
    elif case.is_extended and (seen := probes.failure(backend, extended=True)):
        request = "a trivial extended request"
        finding = _finding(seen)
        finding = replace(finding, cause=f"{finding.cause}, on {request}")
    else:
        return None
    finding = replace(
        finding,
        message=f"on {request}, which only emits a string, {finding.message}; "
        "until that is fixed, the backend cannot pass or decline this case",
        place=Place(features=tuple(sorted(case.needs))),
    )
    return Attempt(seen.ending.fault or "fail", [finding], [seen])


def _finding(seen: Observation) -> Finding:
    ending, events = seen.ending, seen.stderr.events
    if ending.fault:
        cause = f"the backend {ending.how}"
        advice = " (if it is only slow, raise --timeout)" if ending.fault == "timeout" else ""
        return Finding(cause, cause + advice, kind="no-answer")
    if not events:
        return silence(seen)
    written = counted(len(events), "event")
    message = f"the run does not finish: it exits with {ending.code} after {written}"
    return Finding("the backend cannot finish the simplest run", message, kind="no-answer")
