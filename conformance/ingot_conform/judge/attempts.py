"""The verdict on all the runs of a case, from what was observed of them."""

import os
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import msgspec
from msgspec.structs import replace

from ingot_conform.backend.observation import Observation
from ingot_conform.compare.events import Mode
from ingot_conform.compare.findings import Finding, shown, side_by_side
from ingot_conform.compare.lines import with_placeholder
from ingot_conform.judge.digests import compare_hashed
from ingot_conform.judge.results import CaseResult, Verdict
from ingot_conform.judge.resumed import compare_resumed
from ingot_conform.judge.verdict import failure_reasons, judge
from ingot_conform.judge.wording import compare_wording
from ingot_conform.suite.case import Case
from ingot_conform.suite.versions.cases import range_of

_MOST_SAID = 12


class Attempt(msgspec.Struct, frozen=True):
    """The verdict on one try at a case. `--repeat` makes several."""

    verdict: Verdict
    findings: list[Finding]
    seen: Sequence[Observation] = ()
    """The observation of each run, up to the one that decided the verdict."""
    same_bytes: bool | None = None
    against_specs: tuple[Finding, ...] | None = None
    against_bytes: tuple[Finding, ...] = ()
    dialects: dict[str, Verdict] = {}


def judge_attempt(
    case: Case, seen: Sequence[Observation], mode: Mode, can_run: Callable[[], bool]
) -> Attempt:
    """Return the verdict under `mode`, and also whether the specs and the bytes are met.

    `seen` has an observation for each run. For a case that stops and resumes, it may end with one
    more, of the same run without a stop.
    """
    exact = _judge_as("bytes", case, seen, can_run)
    if exact.verdict == "pass":
        return replace(exact, same_bytes=True, against_specs=())
    if exact.verdict == "unsupported":
        return exact
    stated = _judge_as("spec", case, seen, can_run)
    if stated.verdict == "unsupported":  # A rightful refusal, in other bytes.
        return stated
    asked = {"bytes": exact, "spec": stated}.get(mode) or _judge_as(mode, case, seen, can_run)
    if stated.findings and len(stated.seen) > len(asked.seen):  # A later run breaks a spec.
        asked = replace(stated, findings=[*asked.findings, *stated.findings])
    return replace(
        asked,
        same_bytes=False,
        against_specs=tuple(stated.findings),
        against_bytes=tuple(exact.findings),
    )


def _judge_as(
    mode: Mode, case: Case, seen: Sequence[Observation], can_run: Callable[[], bool]
) -> Attempt:
    before_stop: list[bytes] = []
    for index, (run, observed) in enumerate(zip(case.runs, seen, strict=False)):
        if not run.terms.resume:
            before_stop = []
        verdict, findings = judge(run, observed, mode, can_run, before_stop)
        if verdict == "pass" and (findings := compare_wording(run, seen[: index + 1])):
            verdict = "fail"
        hashed = [note.hashed for note in observed.stderr.notes if note.hashed]
        if verdict == "fail" and hashed:
            findings = compare_hashed(case, index, hashed) + findings
        if verdict != "pass":
            findings = [_as_shown(found, run_label(case, index)) for found in findings]
            return Attempt(verdict, findings, seen[: index + 1])
        before_stop = [*before_stop, *run.golden.events]
    parts, whole = seen[: len(case.runs)], seen[len(case.runs) :]
    findings = compare_resumed(case, parts, whole[0], mode) if whole else []
    return Attempt("fail" if findings else "pass", findings, parts)


def run_label(case: Case, index: int) -> str:
    """Return the prefix that says which run a message is about, if the case has several."""
    return f"run {index + 1} of {len(case.runs)}: " if case.manifest.then else ""


def _as_shown(finding: Finding, prefix: str) -> Finding:
    """Return `finding` with `prefix` before its message, and a placeholder for any free text."""
    diff = tuple(map(with_placeholder, finding.diff))
    return replace(finding, message=prefix + finding.message, diff=diff)


def against_the_first(first: Attempt, again: Attempt, number: int) -> Attempt:
    """Return a failure if `again` differs from `first` in any byte, even of a free field."""
    if again.verdict not in ("pass", "fail"):
        return again
    before, after = ([*_everything(attempt), b""] for attempt in (first, again))
    for earlier, later in zip(before, after, strict=False):
        if earlier != later:
            cause = "the backend does not reproduce its own bytes"
            message = f"{cause}: attempt {number} differs from attempt 1"
            finding = Finding(cause, message, side_by_side(earlier, later), "unsteady")
            return Attempt("fail", [finding, *again.findings], again.seen, False, (finding,))
    return again


def _everything(attempt: Attempt) -> Iterator[bytes]:
    for seen in attempt.seen:
        yield from seen.stderr.events
        for name, content in sorted(seen.artifacts.items()):
            yield os.fsencode(name) + b": " + (content or b"")


def result(case: Case, attempt: Attempt) -> CaseResult:
    """Return `attempt` in the form that a report holds."""
    passed, verdict = attempt.verdict == "pass", attempt.verdict
    if case.manifest.basis == "advice" and verdict not in ("pass", "unsupported"):
        verdict = "advice"
    return CaseResult(
        case=case.name,
        what=case.manifest.what,
        pins=case.manifest.rules,
        passed=passed,
        findings=[finding.message for finding in attempt.findings],
        verdict=verdict,
        basis=case.manifest.basis,
        clauses=case.manifest.clauses,
        since=range_of(case).since,
        lacks=tuple(name for found in attempt.findings for name in found.place.features),
        details=tuple(attempt.findings),
        size=0 if passed else _size(case),
        dialects=attempt.dialects,
        same_bytes=attempt.same_bytes,
        against_specs=attempt.against_specs,
        backend_said=backend_said(attempt.seen[-1]) if attempt.seen and not passed else (),
    )


def _size(case: Case) -> int:
    files = ((run.artifact, run.cassette, run.inputs, *run.agents.values()) for run in case.runs)
    return sum(map(len, chain(*files, *(run.golden.events for run in case.runs))))


def backend_said(seen: Observation) -> tuple[str, ...]:
    """Return the backend's own account of a failure, cut to a few lines."""
    text = seen.stderr.text.decode(errors="backslashreplace")
    reasons = [reason for reason in failure_reasons(seen)[-1:] if reason not in text]
    lines = [line for line in "\n".join([*reasons, text]).split("\n") if line.strip()]
    if len(lines) > _MOST_SAID:  # A stack trace has its cause at one end or the other.
        lines[_MOST_SAID // 2 : -_MOST_SAID // 2] = ["…"]
    return tuple(shown(line.rstrip("\r"), width=400) for line in lines)
