"""Runs a case on the reference in this process, to make its goldens or to explain them."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from ingot_conform.oracle import choices
from ingot_conform.suite.case import Case, Golden, Manifest, Outcome, Run, stored_memory, with_runs
from ingot_conform.suite.clauses import Basis
from ingot_ref import (
    CollectingSink,
    Resumption,
    RunOptions,
    RunReport,
    ScriptedApprovals,
    errors,
    limits,
    parse_ir,
)
from ingot_ref.formats import contract
from ingot_ref.formats.cassette import Cassette
from ingot_ref.hosts.replay import ReplayResult, replay
from ingot_ref.interpreter.protocols import Request
from ingot_ref.io import files, jsonio


class Played(msgspec.Struct, frozen=True):
    """The reference's result for one run. `run` is a copy with the resulting golden and outcome."""

    run: Run
    error: errors.IngotError | None
    requests: list[Request]
    """Every request that the run made of the cassette, in order."""
    left_over: str | None
    """A description of the cassette rows that were never used, if any."""
    unpriced: dict[str, str] = {}
    """The models that kept a cost budget from being enforced, each with the reason."""


def play(case: Case) -> Iterator[Played]:
    """Run each of the case's runs on the reference, passing snapshots and memory along."""
    runs: list[Run] = []
    snapshot = None
    for run in case.runs:
        sink = CollectingSink()
        try:
            resume = snapshot if run.terms.resume else None
            played = replay_run(run, stored_memory([*runs, run]), resume, sink)
        except errors.IngotError as unreadable:
            played = ReplayResult(None, unreadable, [], None)
        report = played.report
        if report and report.resumption:
            snapshot = report.resumption
        runs.append(_as_golden(run, sink, report))
        unpriced = dict(report.unpriced) if report else {}
        yield Played(runs[-1], played.error, played.requests, played.left_over, unpriced)


def bless(case: Case) -> Case:
    """Return `case` with its goldens, outcomes, choices and failure names set by the reference."""
    runs = []
    for played in play(case):
        terms = played.run.terms
        accepts = tuple(sorted({*terms.accepts, *choices.open_choices(played.run, played.error)}))
        names = terms.failure_names or _required_name(played.error)
        runs.append(replace(played.run, terms=replace(terms, accepts=accepts, failure_names=names)))
    return with_runs(case, runs)


def make_case(
    name: str, what: str, *runs: Run, clauses: Sequence[str] = (), basis: Basis | None = None
) -> Case:
    """Return a case whose goldens are what the reference does.

    Check that they are what you meant.
    """
    manifest = Manifest(what=what, outcome="finished", clauses=tuple(clauses), basis=basis)
    return bless(with_runs(Case(name, manifest, []), list(runs)))


def _required_name(error: errors.IngotError | None) -> str | tuple[()]:
    """Return the name that the specs require a failure to mention, shortened to fit any wording."""
    match error.root_cause if error else None:
        case errors.CapabilityDenied(effect=effect):
            return effect.removesuffix("_access")
        case errors.VerificationFailed(verifier=verifier):
            return verifier
    return ()


def replay_run(
    run: Run, memory: bytes | None, resume: Resumption | None, sink: CollectingSink
) -> ReplayResult:
    """Replay one run of a case. Raise an `IngotError` if one of its files cannot be parsed."""
    terms = run.terms
    if terms.contract not in (None, contract.PLAIN):
        message = f"contract {terms.contract} is not implemented"
        raise errors.FormatError(message).about("contract", "conformance", terms.contract)
    with files.naming("the cassette"):
        cassette = jsonio.decode(run.cassette, Cassette)
    options = replace(options_of(run, memory), resume=resume)
    agents = {ir.agent: ir for ir in map(parse_ir, run.agents.values())}
    return replay(parse_ir(run.artifact), cassette, options, agents=agents, sink=sink)


def options_of(run: Run, memory: bytes | None) -> RunOptions:
    terms = run.terms
    return RunOptions(
        inputs=jsonio.parse(run.inputs),
        approvals=ScriptedApprovals(terms.approvals or ()),
        max_steps=limits.DEFAULT_STEPS if terms.max_steps is None else terms.max_steps,
        memory=jsonio.parse(memory or b"{}"),
        stop_at=terms.stop_at,
        prices=terms.prices or (),
    )


def _as_golden(run: Run, sink: CollectingSink, report: RunReport | None) -> Run:
    outcome: Outcome = "failed"
    if report:
        outcome = "stopped" if report.resumption else "finished"
    outputs = report.outputs.values() if report and outcome == "finished" else ()
    golden = Golden(
        events=sink.jsonl().splitlines(),
        outputs={artifact.file_name: artifact.content for artifact in outputs},
        memory=report.memory if report and "memory" in run.needs else None,
    )
    unpriced = tuple(sorted(report.unpriced)) if report and "prices" in run.needs else ()
    return replace(run, terms=replace(run.terms, outcome=outcome, unpriced=unpriced), golden=golden)
