"""The `ingot_replay` fixture."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from ingot_conform.backend import REFERENCE
from ingot_conform.compare.events import compare_events
from ingot_conform.compare.findings import first_difference, shown
from ingot_conform.errors import CannotJudge
from ingot_conform.oracle import reference
from ingot_conform.pytest_plugin import LeftOverWarning, keys, run_state, storage
from ingot_conform.pytest_plugin.backends import MissingFeature, replay_on
from ingot_conform.pytest_plugin.settings import (
    Settings,
    backend_for,
    failure,
    locate,
    near,
    settings_for,
)
from ingot_conform.pytest_plugin.subjects import Replayed, joined, split
from ingot_conform.report.views import terminal
from ingot_conform.suite.case import Case, Manifest
from ingot_conform.suite.streams import read_golden
from ingot_conform.user_case import recorded_run, with_gates_approved
from ingot_ref import AgentIr, Cassette, ScriptedApprovals, load_cassette
from ingot_ref.errors import ApprovalDenied, BudgetExceeded, FormatError, IngotError, listing
from ingot_ref.hosts.manifest import find_manifest
from ingot_ref.io import files, jsonio
from ingot_ref.io.jsonio import Json
from ingot_ref.io.text import printable
from ingot_ref.project.build_folder import load_agents
from ingot_ref.project.source.built import provenance
from ingot_ref.project.source.compiler import NOT_CHECKED, CompileError
from ingot_ref.project.source.lines import SourceLines
from ingot_ref.project.testing import views
from ingot_ref.project.testing.faults import NamedCalls, with_failures
from ingot_ref.project.testing.results import TestFailure
from ingot_ref.project.testing.stale import with_advice
from ingot_ref.project.testing.tester import failure_of

_FAILS_AS_STALE = "stale"
_WIDTH = 1000
_NO_MEMORY = "the backend hands back no memory, so persistent memory was not compared"


class ReplayPlan(msgspec.Struct, frozen=True):
    """A replay, and how the test expects it to end."""

    case: Case
    lines: SourceLines
    fails: bool | str
    optional: set[str]
    """The features of the case that the test did not ask for."""
    has_faults: bool = False
    is_portable: bool = True
    recording: str | None = None
    """The cassette's path, if `ingot-ref mend` would make the same run of it."""

    def failure(self, error: IngotError) -> TestFailure:
        """Return the explanation of `error`, with advice if `mend` could help."""
        cassette = jsonio.decode(self.case.runs[0].cassette, Cassette)
        why = failure_of(self.case.name, error, cassette, self.lines, keys.redactor())
        return with_advice(why, self.recording) if self.recording else why


class AsOutcome:
    """A context manager that turns an `IngotError` into the test's failure or skip.

    It is a class because with `contextmanager` pytest would report a line of contextlib.
    """

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        __tracebackhide__ = True
        if not isinstance(error, IngotError):
            return
        if isinstance(error, MissingFeature) and not settings_for(self._config).strict:
            pytest.skip(str(error))
        said = error.diagnostics if isinstance(error, CompileError) else ""
        raise failure(*map(printable, f"{error}\n{said}".strip().split("\n"))) from None


class Replayer:
    def __init__(self, item: pytest.Item) -> None:
        self._item = item

    def __repr__(self) -> str:
        return "ingot_replay"

    def __call__(
        self,
        artifact: files.PathLike,
        cassette: files.PathLike,
        *,
        inputs: Mapping[str, Json] | None = None,
        approve: bool | Sequence[bool] = False,
        fails: bool | str = False,
        fail: str | Sequence[str] = (),
        stop_at: str | None = None,
        memory: Mapping[str, Json] | None = None,
        prices: Sequence[Mapping[str, str]] | None = None,
        max_steps: int | None = None,
        backend: str | None = None,
    ) -> Replayed:
        """Run the IR document at `artifact` on a recording, and fail the test if the run fails.

        `approve` is a decision for every gate, or one for each in turn. `fails` says that the run
        must fail, and may be text that the failure must hold. Only `"stale"` accepts a cassette
        that does not fit the run. `fail` names calls that are made to fail.
        """
        __tracebackhide__ = True
        config = self._item.config
        decisions = None if isinstance(approve, bool) else approve or None
        terms = {"approvals": decisions, "prices": prices, "max-steps": max_steps}
        with AsOutcome(config):
            settings = settings_for(config, backend=backend)
            document, recording = locate(self._item, artifact), locate(self._item, cassette)
            keys.learn(find_manifest(document))
            agents = load_agents(document)
            lines = self._check_build(document, agents)
            case = _case(document, recording, agents, inputs, memory, terms | {"stop-at": stop_at})
            given = {"prices": prices, "memory": memory}
            plan = ReplayPlan(case, lines, fails, {name for name in given if given[name] is None})
            if inputs is None and memory is None and stop_at is None:
                plan = replace(plan, recording=near(config, recording))
            if fail:
                plan = _with_faults(plan, agents, fail, approve is True)
            if approve is True:
                plan = replace(plan, case=with_gates_approved(plan.case))
            run = self.run(plan, settings)
        if run.left_over and run.failure is None:
            warnings.warn(f"{near(config, recording)}: {run.left_over}", LeftOverWarning, 2)
        return run

    def run(self, plan: ReplayPlan, settings: Settings) -> Replayed:
        """Replay on the reference, and then on the backend if there is one. Return the last run.

        The reference always runs, because only it can tell which rows were stale or left over.
        """
        __tracebackhide__ = True
        played = next(reference.play(plan.case))
        agent, error = plan.case.name, played.error
        run = _from_reference(agent, played)
        why = plan.failure(error) if error else None
        unexpected = self._unexpected_ending(plan, run, why, error)
        if not unexpected and settings.backend not in (None, REFERENCE):
            run = self._on_backend(plan, played, settings, run)
            unexpected = self._unexpected_ending(plan, run, why, None)
        if unexpected:
            raise failure(*unexpected)
        return run

    def _on_backend(
        self, plan: ReplayPlan, played: reference.Played, settings: Settings, own: Replayed
    ) -> Replayed:
        if not plan.is_portable:
            raise MissingFeature("no cassette can make a call for `json` fail on another runtime")
        cause = played.error and played.error.root_cause
        needs_prices = isinstance(cause, BudgetExceeded) and cause.budget == "cost"
        optional = plan.optional - {"prices"} if needs_prices else plan.optional
        with backend_for(self._item.config, settings, shared=settings.worker) as backend:
            run = replay_on(backend, replace(plan.case, runs=[played.run]), optional, settings, own)
        if run.memory is None:
            if settings.strict:
                raise MissingFeature(_NO_MEMORY)
            run_state.of_test(self._item).notes.add(_NO_MEMORY)
        return run

    def _check_build(self, document: Path, agents: Mapping[str, AgentIr]) -> SourceLines:
        """Fail if the IR file is a stale build, and otherwise return its source lines."""
        origin = provenance(document, agents)
        notes, where = run_state.of_test(self._item).notes, near(self._item.config, document)
        if origin.is_in_build_folder and not origin.is_checked:
            notes.add(NOT_CHECKED)
        for agent, is_declared in origin.outdated.items():
            if origin.is_in_build_folder and is_declared:
                why = f"the source of `{agent}` has changed; run `ingot build`"
                raise CannotJudge(f"{where} is a stale build: {why}")
            if origin.is_in_build_folder:
                raise CannotJudge(f"{where} is a stale build: the source has no agent `{agent}`")
            if is_declared:
                notes.add(printable(f"{where} is not what the source of `{agent}` compiles to"))
        return origin.lines

    def _unexpected_ending(
        self, plan: ReplayPlan, run: Replayed, why: TestFailure | None, error: IngotError | None
    ) -> list[str]:
        """Return lines that say how `run` did not end as the test expects, or none if it did.

        `why` is the reference's failure. `error` is given only if `run` is the reference's run.
        """
        fails, is_stale = plan.fails, why is not None and why.cause == "stale"
        who = printable(run.agent)
        if run.failure is None:
            return [f"{who} finished, and the test expects it to fail"] if fails else []
        if error and why:
            said = list(views.explanation(why))
        else:
            who += " on the backend"
            said = [shown(line, width=_WIDTH) for line in run.failure.split("\n")]
        if is_stale and error and fails != _FAILS_AS_STALE:
            if plan.has_faults:
                what = "goes on past what its cassette recorded, once the call has failed"
                return [f"{who} {what}", *said[1:], 'to test it that far, pass `fails="stale"`']
            return [
                f"{who} no longer fits its cassette",
                said[0],
                *self._first_difference(run),
                *said[1:],
                *([] if why and why.advice else ["record it again with `ingot-ref run --record`"]),
                "--snapshot-update cannot mend this",
            ]
        if not fails:
            is_gate = error and isinstance(error.root_cause, ApprovalDenied)
            advice = "to approve its gates, pass `approve=True`; " if is_gate else ""
            advice += "if it is meant to fail, pass `fails=True`"
            return [f"{who} failed", *said, *self._first_difference(run), advice]
        if fails is True or (
            is_stale if fails == _FAILS_AS_STALE else fails.lower() in run.failure.lower()
        ):
            return []
        return [f"{who} failed, but not with `{fails}`", *said]

    def _first_difference(self, run: Replayed) -> Iterator[str]:
        """Yield the first difference from the most similar of the test's snapshots, if any."""
        snapshots = {}
        for path in storage.stored(self._item):
            if run.stream and storage.is_stream(path):
                with suppress(FormatError):
                    snapshots[path] = read_golden(path)
        if snapshots:
            path = max(snapshots, key=lambda p: first_difference(joined(snapshots[p]), run.stream))
            for first in compare_events(snapshots[path], split(run.stream))[:1]:
                yield f"- {near(self._item.config, path)}, + this run"
                # Its message would only repeat the failure.
                yield from terminal.findings(
                    [replace(first, message=f"event {first.place.index}:")]
                )


def _case(
    artifact: Path,
    cassette: Path,
    agents: Mapping[str, AgentIr],
    inputs: Mapping[str, Json] | None,
    memory: Mapping[str, Json] | None,
    terms: Mapping[str, Json],
) -> Case:
    ir, *callees = agents.values()
    recorded = load_cassette(cassette).inputs
    if memory is None and ir.persistent:
        memory = {}  # A case has its final memory only if it states the first.
    with files.naming("the arguments of `ingot_replay`"):
        manifest = jsonio.convert({"what": "", "outcome": "finished", **terms}, Manifest)
        given = _data(recorded if inputs is None else inputs)
        stored = None if memory is None else jsonio.compact(_data(memory))
    run = recorded_run(manifest, artifact, cassette, given, callees)
    return Case(ir.agent, manifest, [replace(run, memory=stored)])


def _data(values: Mapping[str, Json]) -> Json:
    return jsonio.from_python(jsonio.convert(values, dict[str, Json]))


def _with_faults(
    plan: ReplayPlan, agents: Mapping[str, AgentIr], fail: str | Sequence[str], approves_all: bool
) -> ReplayPlan:
    """Return `plan` with a cassette in which the calls named by `fail` fail."""
    with files.naming("`fail`"):
        names = [fail] if isinstance(fail, str) else jsonio.convert(fail, list[str])
    plain = next(reference.play(with_gates_approved(plan.case) if approves_all else plan.case))
    if plain.error and plan.failure(plain.error).cause == "stale":
        return plan  # The test reports that first.
    run, chosen = plan.case.runs[0], NamedCalls(names, plan.lines)
    ir, options = agents[plan.case.name], reference.options_of(run, run.memory)
    if approves_all:
        options = replace(options, approvals=ScriptedApprovals(otherwise=True))
    faulted = with_failures(ir, agents, jsonio.decode(run.cassette, Cassette), options, chosen)
    if chosen.unmatched:
        raise CannotJudge(
            f"`fail` names {listing(chosen.unmatched)}, and the run makes no such call; its calls "
            f"have the names {listing(chosen.seen)}"
        )
    case = replace(plan.case, runs=[replace(run, cassette=jsonio.document(faulted.cassette))])
    return replace(
        plan, case=case, has_faults=True, recording=None, is_portable=faulted.is_portable
    )


def _from_reference(agent: str, played: reference.Played) -> Replayed:
    golden, failed = played.run.golden, None if played.error is None else str(played.error)
    memory = golden.memory or {}
    stream, left_over = joined(golden.events), played.left_over
    return Replayed(agent, stream, golden.outputs, memory, failed, left_over, played.requests)
