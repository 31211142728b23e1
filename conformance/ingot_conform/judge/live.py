"""Trying a live case: the usual verdict on its events, and the checks of its traffic."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from ingot_conform.backend import Backend, probes
from ingot_conform.backend.observation import Observation
from ingot_conform.backend.stage import observe
from ingot_conform.compare.events import Mode
from ingot_conform.compare.findings import Finding
from ingot_conform.compare.lines import name_of
from ingot_conform.judge.attempts import Attempt, judge_attempt, run_label
from ingot_conform.judge.blame.wire import AS_REPLAYED
from ingot_conform.judge.live_context import with_live_reasons, with_traffic
from ingot_conform.judge.verdict import failure_reasons
from ingot_conform.live import checks
from ingot_conform.live.cases import scripts_of
from ingot_conform.live.script import Alternative, Script
from ingot_conform.live.stage import LiveStaging, RunOutput, in_dialect
from ingot_conform.suite.case import WIRE_AREA, Case, Golden, Run, area_of
from ingot_conform.suite.versions import in_force
from ingot_ref.formats.contract import DIALECTS

SOME_DIALECT = "model-dialect"
"""What a backend lacks if it has no dialect at all."""

_NOT_IN_EVENTS = ("model.secrets", "cassettes.recording")
"""Every run is checked for these, and events that differ say nothing about them."""
_MISREAD = {
    ("modelCall", "model"): "model.reported",
    ("modelCall", "usage"): "model.reported",
    ("consultationAnswered", "answer"): "consult.asked",
}
"""The fields that an event takes from a reply, and the clause that a wrong value breaks."""
_REST_ON_USAGE = ("model.ceiling", "budgets.", "cost.", "cassettes.recording", "resumption.shared")
"""The clauses whose checks a run cannot pass once it has misread a reply's usage."""


def missing_features(backend: Backend, case: Case) -> set[str]:
    """Return the features that the live `case` needs and `backend` does not declare."""
    has, scripts = probes.extensions(backend), scripts_of(case)
    needed = {*case.needs}.union(*(script.features for script in scripts))
    if any(script.people is not None for script in scripts):
        needed.discard("approvals")  # The person decides the gates.
    for script in scripts:
        if script.dialect in DIALECTS:
            needed.add(script.dialect)
        elif script.dialect and has.isdisjoint(DIALECTS):
            needed.add(SOME_DIALECT)
    return needed - has


def attempt(
    backend: Backend,
    case: Case,
    folder: str,
    mode: Mode,
    keep: str | None,
    can_run: Callable[[], bool],
) -> Attempt:
    """Try `case` in each of its dialects, and return the worst result."""
    written = scripts_of(case)
    case = with_live_reasons(case, written)
    results: dict[str | None, Attempt] = {}
    for dialect in _dialects(backend, case, written):
        scripts = [in_dialect(script, dialect) for script in written]
        staging = LiveStaging(backend, scripts)
        seen = observe(backend, case.runs, folder, extended=True, keep=keep, staging=staging)
        results[dialect] = _judge(
            case, scripts, seen, staging.run_outputs, mode, can_run, backend.spec
        )
        if results[dialect].verdict not in ("pass", "unsupported"):
            keep = None  # The files of the first failure stay.
    dialect = max(results, key=lambda name: _severity(results[name]))
    result = results[dialect]
    if result.verdict not in ("pass", "unsupported"):
        result = _naming_dialect(dialect, _traced(backend, case, result, mode, can_run))
    return replace(result, dialects={name: one.verdict for name, one in results.items() if name})


def _severity(result: Attempt) -> tuple[bool, bool, bool]:
    return bool(result.against_specs), result.verdict == "unsupported", not result.same_bytes


def _traced(
    backend: Backend, case: Case, result: Attempt, mode: Mode, can_run: Callable[[], bool]
) -> Attempt:
    """Return `result` with a clause named in each finding, if the fault appears only live.

    To find that out, the case is run again as a replay. If it fails there too, the fault is not in
    the live code, and `result` is returned as it is.
    """
    replay = replace(case, runs=[replace(run, script=None) for run in case.runs])
    seen = observe(backend, replay.runs, backend.new_folder(), extended=replay.is_extended)
    replayed = judge_attempt(replay, seen, mode, can_run)
    if not (replayed.same_bytes or (result.against_specs and replayed.against_specs == ())):
        return result
    misread = None if _misread(replayed, case) else _misread(result, case)
    first = (result.against_specs or result.findings)[0]
    if first.kind == "traffic" and not (misread and _follows_from(first, misread)):
        clause = first.clause
    elif misread:
        clause = _MISREAD[misread]
    else:
        clause = AS_REPLAYED if area_of(case.name) == WIRE_AREA else _own_clause(case)

    def traced(finding: Finding) -> Finding:
        if finding.kind == "traffic" and misread and _follows_from(finding, misread):
            return replace(finding, clause=_MISREAD[misread])
        if finding.kind == "traffic" or (finding.clause and not replayed.same_bytes):
            return finding
        return replace(finding, clause=clause)

    against_specs = tuple(map(traced, result.against_specs or ()))
    return replace(result, findings=list(map(traced, result.findings)), against_specs=against_specs)


def _misread(result: Attempt, case: Case) -> tuple[str, str] | None:
    """Return the event and the field, if the first wrong value is one that a reply gave."""
    first = next((found for found in result.against_bytes if not found.ways), Finding("", ""))
    event, field = first.place.event or "", (first.place.field or "").partition(".")[0]
    if (event, field) not in _MISREAD:
        return None
    golden = {line for run in case.runs for line in run.golden.events}
    lines = (line for seen in result.seen for line in seen.stderr.events)
    # In a fan-out, the events may all be right and only stand in another order.
    is_reordered = golden.issuperset(line for line in lines if name_of(line) == event)
    return None if is_reordered else (event, field)


def _follows_from(finding: Finding, misread: tuple[str, str]) -> bool:
    return misread == ("modelCall", "usage") and (finding.clause or "").startswith(_REST_ON_USAGE)


def _own_clause(case: Case) -> str:
    """Return the case's first clause, skipping any that a passing traffic check has cleared."""
    checked = {check.clause for script in scripts_of(case) for check in script.checks}
    own = [clause for clause in case.manifest.clauses if clause not in _NOT_IN_EVENTS]
    return min(own, key=checked.__contains__, default=AS_REPLAYED)


def _dialects(backend: Backend, case: Case, scripts: list[Script]) -> Sequence[str | None]:
    """Return the dialects in which to run `case`, or `[None]` if the script leaves no choice."""
    has = [dialect for dialect in DIALECTS if dialect in probes.extensions(backend)]
    wanted = {script.dialect for script in scripts}
    if "each" in wanted:
        return has
    if "any" in wanted:
        # Choose by the case's name, so that a rerun or a shard gives it the same dialect.
        return [has[zlib.crc32(case.name.encode()) % len(has)]]
    return [None]


def _naming_dialect(dialect: str | None, result: Attempt) -> Attempt:
    prefix = f"in the {dialect} dialect: " if dialect else ""
    return replace(
        result, findings=[replace(f, message=prefix + f.message) for f in result.findings]
    )


def _judge(
    case: Case,
    scripts: list[Script],
    seen: list[Observation],
    outputs: list[RunOutput],
    mode: Mode,
    can_run: Callable[[], bool],
    spec: str,
) -> Attempt:
    if scripts[0].interrupts and outputs[0].log:  # Only the checks judge an interrupted run.
        result = Attempt("pass", [], seen, True, ())
    else:
        case, result = _best_reading(case, scripts, seen, mode, can_run)
    if result.verdict == "unsupported":
        return result
    last = len(result.seen) - 1
    if result.findings and last >= 0:
        add = partial(with_traffic, case.runs[last], scripts[last], outputs[last].log)
        against_specs = tuple(add(result.against_specs or ()))
        result = replace(result, findings=add(result.findings), against_specs=against_specs)
    found = [
        replace(finding, message=run_label(case, number) + finding.message)
        for number in range(len(result.seen if result.against_specs else seen))
        for finding in _traffic_findings(case, number, scripts[number], seen[number], outputs)
        if finding.clause is None or in_force(finding.clause, spec)
    ]
    if not found:
        return result
    return replace(
        result,
        verdict="fail" if result.verdict == "pass" else result.verdict,
        findings=found + result.findings,
        against_specs=(*found, *(result.against_specs or ())),
    )


def _best_reading(
    case: Case,
    scripts: list[Script],
    seen: list[Observation],
    mode: Mode,
    can_run: Callable[[], bool],
) -> tuple[Case, Attempt]:
    """Judge against the golden, or against an alternative that the backend comes closer to."""
    chosen, best = case, judge_attempt(case, seen, mode, can_run)
    for number, script in enumerate(scripts):
        if best.same_bytes:
            break
        readings = [_ending_in(other, case.runs[number]) for other in script.alternatives]
        if script.allows_later_elements and number < len(seen):
            readings.append(_with_later_elements(case.runs[number], seen[number]))
        for reading in readings:
            runs = list(case.runs)
            runs[number] = reading
            other = judge_attempt(replace(case, runs=runs), seen, mode, can_run)
            if other.same_bytes or (other.against_specs == () and best.against_specs != ()):
                chosen, best = replace(case, runs=runs), other
    return chosen, best


def _with_later_elements(run: Run, seen: Observation) -> Run:
    """Return `run` with its golden also holding the elements that ran after a failed one.

    Runtime 0.6 §3.4 allows a fan-out to report those.
    """
    *before, failure = run.golden.events
    later = seen.stderr.events[len(before) : -1]
    if not later or b'"mapIteration"' not in later[0]:
        return run
    return replace(run, golden=replace(run.golden, events=[*before, *later, failure]))


def _ending_in(alternative: Alternative, run: Run) -> Run:
    """Return `run` with the result of `alternative` as its golden."""
    outputs = {name: text.encode() for name, text in alternative.outputs.items()}
    golden = Golden([line.encode() for line in alternative.events], outputs, run.golden.memory)
    terms = replace(
        run.terms, outcome=alternative.outcome, accepts=alternative.accepts, failure_names=()
    )
    return replace(run, terms=terms, golden=golden)


def _traffic_findings(
    case: Case, number: int, script: Script, seen: Observation, outputs: list[RunOutput]
) -> list[Finding]:
    observed = checks.ObservedRun(
        case=case,
        number=number,
        script=script,
        log=outputs[number].log,
        events=seen.stderr.events,
        has_failed=bool(seen.ending.code or seen.ending.fault),
        reasons="\n".join(
            [*failure_reasons(seen), seen.stderr.failure_text.decode(errors="replace")]
        ),
        plain_text=seen.stderr.text.decode(errors="replace"),
        recording=outputs[number].recording,
        earlier_recording=outputs[number - 1].recording if number else None,
        snapshot=outputs[number].snapshot,
    )
    return checks.findings(observed)
