"""Trying one case on a backend: all its runs, as often as asked, down to one result."""

import os
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from ingot_conform.backend import Backend, probes
from ingot_conform.backend.observation import Observation
from ingot_conform.backend.stage import Stage
from ingot_conform.compare.artifacts import compare_artifacts
from ingot_conform.compare.events import Mode, compare_events
from ingot_conform.compare.findings import Finding, shown, side_by_side
from ingot_conform.judge.results import CaseResult, Verdict
from ingot_conform.judge.verdict import failure_reasons, judge, lacking, silence
from ingot_conform.oracle import choices
from ingot_conform.suite.case import Case, Golden, Run
from ingot_conform.suite.streams import ENDINGS, fields_of

_MOST_SAID = 12


class _Attempt(msgspec.Struct):
    verdict: Verdict = "pass"
    findings: list[Finding] = []
    seen: list[Observation] = []


def try_case(
    backend: Backend,
    case: Case,
    *,
    compare: Mode = "bytes",
    repeat: int = 1,
    keep: str | None = None,
) -> CaseResult:
    """Judge `backend` on `case`. With `keep`, the last attempt's files stay under that folder."""
    if missing := missing_features(backend, case):
        return _result(case, _Attempt("unsupported", [lacking(missing)]))
    folder = backend.new_folder()  # One path for every attempt, since a failure may quote it.
    attempts: list[_Attempt] = []
    while True:
        stage = Stage(backend, folder, extended=bool(case.needs), logged=keep is not None)
        attempt = _attempt(backend, case, stage, compare)
        if attempts and attempt.verdict in ("pass", "fail"):
            _check_repeats(attempts[0], attempt, len(attempts) + 1)
        attempts.append(attempt)
        is_last = attempt.verdict != "pass" or len(attempts) == repeat
        if is_last and keep is not None:
            stage.keep(os.path.join(keep, case.name))
        stage.clear(reuse=is_last and attempt.verdict == "pass")
        if is_last:
            return _result(case, attempt)


def missing_features(backend: Backend, case: Case) -> set[str]:
    missing: set[str] = {need for need in case.needs if need not in probes.extensions(backend)}
    if backend.unsupported:
        missing |= backend.unsupported & set().union(*map(choices.features_used, case.runs))
    return missing


def verdict_on(
    backend: Backend, run: Run, seen: Observation, mode: Mode, first_half: Sequence[bytes] = ()
) -> tuple[Verdict, list[Finding]]:
    """As `judge` has it, unless the backend said nothing because it cannot run anything."""
    says_nothing = not (seen.transcript.events or seen.transcript.named or seen.ending.fault)
    if says_nothing and not probes.can_run(backend):
        return "fail", [silence(seen)]
    return judge(run, seen, mode, first_half)


def _attempt(backend: Backend, case: Case, stage: Stage, mode: Mode) -> _Attempt:
    attempt = _Attempt()
    first_half: list[bytes] = []
    for number, run in enumerate(case.runs, 1):
        seen = stage.observe(run)
        attempt.seen.append(seen)
        first_half = first_half if run.terms.resume else []
        attempt.verdict, attempt.findings = verdict_on(backend, run, seen, mode, first_half)
        if attempt.verdict == "fail":
            attempt.findings[:0] = _digest_findings(case, number - 1, seen)
        if attempt.verdict != "pass":
            prefix = f"run {number} of {len(case.runs)}: " if case.manifest.then else ""
            attempt.findings = [replace(f, message=prefix + f.message) for f in attempt.findings]
            return attempt
        first_half = [*first_half, *run.golden.events]
    if _is_one_interrupted_run(case):
        attempt.findings = _concatenation(case, attempt.seen, stage, mode)
        attempt.verdict = "fail" if attempt.findings else "pass"
    return attempt


def _digest_findings(case: Case, number: int, seen: Observation) -> list[Finding]:
    hashed = [note.hashed for note in seen.transcript.notes if note.hashed]
    if not hashed:
        return []
    from ingot_conform.judge.digests import compare_hashed

    return compare_hashed(case, number, hashed)


def _is_one_interrupted_run(case: Case) -> bool:
    """Stops and resumptions, with nothing changed between them, that end in a finished run."""
    first, *later = case.runs
    unchanged = all(
        run.terms.resume
        and (run.artifact, run.cassette, run.memory) == (first.artifact, first.cassette, None)
        and (run.terms.prices, run.terms.max_steps) == (first.terms.prices, first.terms.max_steps)
        for run in later
    )
    outcomes = [run.terms.outcome for run in case.runs]
    return bool(later) and unchanged and outcomes == ["stopped"] * len(later) + ["finished"]


def _concatenation(
    case: Case, halves: list[Observation], stage: Stage, mode: Mode
) -> list[Finding]:
    """Runtime 0.5 §2.5, on the backend's own streams."""
    first, last = case.runs[0], case.runs[-1]
    decisions = tuple(allowed for run in case.runs for allowed in _decisions(run))
    terms = replace(first.terms, outcome="finished", stop_at=None, approvals=decisions or None)
    golden = Golden([line for run in case.runs for line in run.golden.events], last.golden.outputs)
    memory = b"{}" if "memory" in case.needs and first.memory is None else first.memory
    whole = stage.observe(replace(first, terms=terms, memory=memory, golden=golden))
    pieces = [line for half in halves for line in _unframed(half)]
    findings = compare_events(list(_unframed(whole)), pieces, mode)
    findings += compare_artifacts(last.golden.outputs, whole.artifacts)
    cause = "the halves of a stopped run do not add up to the run without a stop"
    return [Finding(cause, f"{cause}: {found.message}", found.diff) for found in findings[:1]]


def _decisions(run: Run) -> Iterator[bool]:
    for fields in map(fields_of, run.golden.events):
        if fields["event"] == "approvalDecided":
            yield fields["allowed"]


def _unframed(seen: Observation) -> Iterator[bytes]:
    framing = [f'"{name}"'.encode() for name in ("runStarted", *ENDINGS)]
    return (line for line in seen.transcript.events if not any(name in line for name in framing))


def _check_repeats(first: _Attempt, again: _Attempt, number: int) -> None:
    """Against itself a backend has no free fields and no choices."""
    before, after = ([*_everything(attempt), b""] for attempt in (first, again))
    for earlier, later in zip(before, after, strict=False):
        if earlier != later:
            cause = "the backend does not reproduce its own bytes"
            message = f"{cause}: attempt {number} differs from attempt 1"
            again.findings.insert(0, Finding(cause, message, side_by_side(earlier, later)))
            again.verdict = "fail"
            return


def _everything(attempt: _Attempt) -> Iterator[bytes]:
    for seen in attempt.seen:
        yield from seen.transcript.events
        for name, content in sorted(seen.artifacts.items()):
            yield os.fsencode(name) + b": " + (content or b"")


def _result(case: Case, attempt: _Attempt) -> CaseResult:
    passed = attempt.verdict == "pass"
    return CaseResult(
        case=case.name,
        what=case.manifest.what,
        pins=case.manifest.rules,
        passed=passed,
        findings=[finding.message for finding in attempt.findings],
        verdict=attempt.verdict,
        basis=case.manifest.basis,
        clauses=case.manifest.clauses,
        details=tuple(attempt.findings),
        backend_said=backend_said(attempt.seen[-1]) if attempt.seen and not passed else (),
    )


def backend_said(seen: Observation) -> tuple[str, ...]:
    text = seen.transcript.text.decode(errors="backslashreplace")
    reasons = [reason for reason in failure_reasons(seen)[-1:] if reason not in text]
    lines = [line for line in "\n".join([*reasons, text]).split("\n") if line.strip()]
    if len(lines) > _MOST_SAID:  # A stack trace has its cause at one end or the other.
        lines[_MOST_SAID // 2 : -_MOST_SAID // 2] = ["…"]
    return tuple(shown(line.rstrip("\r"), width=400) for line in lines)
