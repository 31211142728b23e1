"""Repeating a replay on the user's backend, after the reference has run it."""

import io
from functools import partial

from msgspec.structs import replace

from ingot_conform import trial
from ingot_conform.backend import Backend, probes
from ingot_conform.backend.stage import observe
from ingot_conform.errors import CannotJudge
from ingot_conform.judge.attempts import Attempt, backend_said
from ingot_conform.judge.probed import failed_probe
from ingot_conform.judge.verdict import judge
from ingot_conform.pytest_plugin.settings import Settings
from ingot_conform.pytest_plugin.subjects import Replayed, joined
from ingot_conform.suite.case import Case, Run
from ingot_conform.suite.streams import fields_of, read_capture
from ingot_ref.errors import listing
from ingot_ref.formats.contract import HandBack
from ingot_ref.io import files, jsonio


class MissingFeature(CannotJudge):
    """The backend does not have a feature that the run needs."""


def replay_on(
    backend: Backend, case: Case, optional: set[str], settings: Settings, own: Replayed
) -> Replayed:
    """Run `case` on the backend and return the result. `own` is the reference's result.

    `optional` names features that are dropped if the backend lacks them, since the test did not ask
    for them.
    """
    if wanted := optional & case.needs:
        case = replace(case, runs=[_without(case.runs[0], wanted - probes.extensions(backend))])
    run = case.runs[0]
    if ruled_out := trial.without_running(backend, case):
        raise _no_run(ruled_out)
    (seen,) = observe(backend, [run], backend.new_folder(), extended=bool(case.needs))
    verdict, findings = judge(run, seen, settings.compare, partial(probes.can_run, backend))
    said = backend_said(seen)
    if verdict in ("pass", "unsupported") and (probe := failed_probe(backend, case)):
        raise _no_run(probe)
    if verdict == "unsupported":
        raise MissingFeature(findings[0].message)
    if verdict != "pass" and (seen.ending.fault or not seen.stderr.events):
        raise CannotJudge("\n".join([findings[0].message, *said]))
    with files.naming("the backend's events"):
        events = read_capture(io.BytesIO(joined(seen.stderr.events)))
    if seen.ending.code != 0 or fields_of(events[-1])["event"] == "runFailed":
        failed = "\n".join(said) or f"it exited with {seen.ending.code}"
        return replace(own, stream=joined(events), outputs={}, failure=failed, memory={})
    outputs = {name: data for name, data in seen.artifacts.items() if data is not None}
    # The stage reads only the files that the reference wrote too.
    if own.failure is None and (
        unexpected := seen.artifacts.keys() - (outputs.keys() & own.outputs)
    ):
        raise CannotJudge(
            f"the backend wrote {listing(unexpected)}, which is no artifact of this run"
        )
    memory = None if own.memory else own.memory
    if "memory" in run.needs:
        with files.naming("the backend's `handBack` file"):
            memory = jsonio.decode(seen.hand_back or b"{}", HandBack).memory
    return replace(own, stream=joined(events), outputs=outputs, failure=None, memory=memory)


def _no_run(attempt: Attempt) -> CannotJudge:
    """Return the error for a case that the backend could not run."""
    message = attempt.findings[0].message
    if attempt.verdict == "unsupported":
        return MissingFeature(message)
    return CannotJudge("\n".join([message, *backend_said(attempt.seen[-1])]))


def _without(run: Run, features: set[str]) -> Run:
    if "prices" in features:
        run = replace(run, terms=replace(run.terms, prices=None, unpriced=()))
    if "memory" in features:
        run = replace(run, memory=None, golden=replace(run.golden, memory=None))
    return run
