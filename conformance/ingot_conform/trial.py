"""Trying one case on a backend: run it, judge what was observed, and make the result."""

import os
from functools import partial

from msgspec.structs import replace

from ingot_conform.backend import Backend, probes
from ingot_conform.backend.stage import observe
from ingot_conform.compare.events import Mode
from ingot_conform.judge import attempts, resumed
from ingot_conform.judge.attempts import Attempt
from ingot_conform.judge.probed import failed_probe
from ingot_conform.judge.results import CaseResult
from ingot_conform.judge.verdict import lacking
from ingot_conform.oracle import choices
from ingot_conform.suite.case import Case
from ingot_conform.suite.versions.cases import presented

_IF_IT_FAILS_EVERYTHING = ("unsupported", "fails-early", "failure-text")
"""The kinds of finding that a backend gets if it fails every request, whatever the rule."""


def try_case(
    backend: Backend,
    case: Case,
    *,
    compare: Mode = "bytes",
    repeat: int = 1,
    keep: str | None = None,
) -> CaseResult:
    """Judge `backend` on `case`. With `keep`, the last attempt's files stay under that folder."""
    case = presented(case, backend.spec)
    probes.can_run(backend)  # First, to learn which lines the backend prints for any request.
    if ruled_out := without_running(backend, case):
        return attempts.result(case, ruled_out)
    if case.manifest.basis == "advice":
        compare = "spec"  # Advice is about what a run does, whatever its bytes.
    folder = backend.new_folder()  # One path for every attempt, since a failure may quote it.
    kept = None if keep is None else os.path.join(keep, case.name)
    first = None
    for number in range(1, repeat + 1):
        attempt = _attempt(backend, case, folder, compare, kept)
        if first is not None:
            attempt = attempts.against_the_first(first, attempt, number)
        if attempt.against_specs != ():  # Stop at the same attempt whatever `compare` is.
            break
        first = first or attempt
    attempt = _refusal_of_the_control(backend, case, attempt, compare) or attempt
    return attempts.result(case, _after_the_probes(backend, case, attempt))


def _after_the_probes(backend: Backend, case: Case, attempt: Attempt) -> Attempt:
    """Return `attempt`, corrected if the backend fails even a trivial request.

    Such a backend fails everything, so its failure here cannot count as a correct refusal or as
    declining a feature.
    """
    if attempt.verdict == "fail" and attempt.against_specs == ():
        return replace(attempt, against_specs=None) if failed_probe(backend, case) else attempt
    findings = attempt.against_specs or attempt.findings
    if not findings or findings[0].kind in _IF_IT_FAILS_EVERYTHING:
        return failed_probe(backend, case) or attempt
    return attempt


def _attempt(backend: Backend, case: Case, folder: str, mode: Mode, keep: str | None) -> Attempt:
    can_run = partial(probes.can_run, backend)
    if case.is_live:
        from ingot_conform.judge import live  # Only `--live` pays for loading the servers.

        return live.attempt(backend, case, folder, mode, keep, can_run)
    runs = [*case.runs, *resumed.uninterrupted(case)]
    seen = observe(backend, runs, folder, extended=bool(case.needs), keep=keep)
    return attempts.judge_attempt(case, seen, mode, can_run)


def _refusal_of_the_control(
    backend: Backend, case: Case, attempt: Attempt, mode: Mode
) -> Attempt | None:
    """Return a failure if the backend refused the case's document for the wrong reason.

    A backend may refuse a document that no compiler writes. To see whether that is why it refused,
    it is given the same request with a trivial flow, which it must run.
    """
    if [finding.place.features for finding in attempt.findings] != [(choices.HANDWRITTEN,)]:
        return None
    from ingot_conform.oracle.control import control_for  # Few backends need it.

    control = control_for(case.runs[len(attempt.seen) - 1])
    if control is None:
        return None
    again = _attempt(backend, control, backend.new_folder(), mode, None)
    has_begun = any(b'"emitted"' in line for seen in again.seen for line in seen.stderr.events)
    return again if again.verdict == "fail" and not has_begun else None


def without_running(backend: Backend, case: Case) -> Attempt | None:
    """Return the verdict if `backend` lacks what the case needs, and otherwise `None`."""
    missing = _missing_features(backend, case)
    if missing or (case.is_extended and probes.failure(backend, extended=True)):
        return failed_probe(backend, case) or Attempt("unsupported", [lacking(missing)])
    return None


def _missing_features(backend: Backend, case: Case) -> set[str]:
    if case.is_live:
        from ingot_conform.judge import live

        missing = live.missing_features(backend, case)
    else:
        missing = {need for need in case.needs if need not in probes.extensions(backend)}
    if backend.unsupported:
        missing |= backend.unsupported & set().union(*map(choices.features_used, case.runs))
    return missing
