"""The `ingot_replay` fixture."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

import pytest
from msgspec.structs import replace

from ingot_conform import trial
from ingot_conform.backend import REFERENCE, Backend, probes
from ingot_conform.backend.stage import observe
from ingot_conform.compare.events import compare_events
from ingot_conform.compare.findings import first_difference, shown
from ingot_conform.errors import CannotJudge
from ingot_conform.judge.attempts import Attempt, backend_said
from ingot_conform.judge.probed import failed_probe
from ingot_conform.judge.verdict import judge
from ingot_conform.oracle import reference
from ingot_conform.oracle.user_case import recorded_run, with_gates_approved
from ingot_conform.pytest_plugin import LeftOverWarning, storage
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
from ingot_conform.suite.streams import fields_of, read_capture, read_golden
from ingot_ref import load_cassette
from ingot_ref.errors import ApprovalDenied, FormatError, IngotError, ReplayMismatch, listing
from ingot_ref.hosts.redaction import Redactor
from ingot_ref.io import files, jsonio
from ingot_ref.io.jsonio import Json
from ingot_ref.io.text import printable
from ingot_ref.project.build_folder import load_agents

_STALE = "stale"
_WIDTH = 1000


class _Lacking(CannotJudge):
    """The backend does not have a feature that the run needs."""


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
        memory: Mapping[str, Json] | None = None,
        prices: Sequence[Mapping[str, str]] | None = None,
        max_steps: int | None = None,
        backend: str | None = None,
    ) -> Replayed:
        """Run the IR document at `artifact` on a recording, and fail the test if the run fails.

        `approve` is a decision for every gate, or one for each in turn. `fails` says that the run
        must fail, and may be text that the failure must hold. Only `"stale"` accepts a cassette
        that does not fit the run.
        """
        __tracebackhide__ = True
        config = self._item.config
        decisions = None if isinstance(approve, bool) else approve or None
        terms = {"approvals": decisions, "prices": prices, "max-steps": max_steps}
        try:
            settings = settings_for(config, backend=backend)
            recording = locate(self._item, cassette)
            case = _case(locate(self._item, artifact), recording, inputs, memory, terms)
            case = with_gates_approved(case) if approve is True else case
            # The reference always plays. Only it can tell which rows were stale or left over.
            played = next(reference.play(case))
            run = _from_reference(case.name, played)
            is_stale = _is_caused_by(played.error, ReplayMismatch)
            surprise = self._surprise(run, fails, is_stale, played)
            if not surprise and settings.backend not in (None, REFERENCE):
                with backend_for(config, settings, shared=settings.worker) as command:
                    run = _from_backend(command, replace(case, runs=[played.run]), settings, run)
                surprise = self._surprise(run, fails, is_stale, None)
        except IngotError as error:
            if isinstance(error, _Lacking) and not settings.strict:
                pytest.skip(str(error))
            raise failure(*map(printable, str(error).split("\n"))) from None
        if surprise:
            raise failure(*surprise)
        if run.left_over and run.failure is None:
            warnings.warn(f"{near(config, recording)}: {run.left_over}", LeftOverWarning, 2)
        return run

    def _surprise(
        self, run: Replayed, fails: bool | str, is_stale: bool, played: reference.Played | None
    ) -> list[str]:
        """How `run` did not end as the test expects. `played` is absent for a backend's run."""
        who = printable(run.agent) + ("" if played else " on the backend")
        if run.failure is None:
            return [f"{who} finished, and the test expects it to fail"] if fails else []
        if is_stale and played and fails != _STALE:
            return [
                f"{who} no longer fits its cassette",
                *self._diff(run),
                *_last_request(played),
                "record it again with `ingot-ref run --record`; --snapshot-update cannot mend this",
            ]
        if not fails:
            is_gate = played and _is_caused_by(played.error, ApprovalDenied)
            advice = "to approve its gates, pass `approve=True`; " if is_gate else ""
            advice += "if it is meant to fail, pass `fails=True`"
            return [f"{who} failed", *self._diff(run), advice]
        if fails is True or (is_stale if fails == _STALE else fails.lower() in run.failure.lower()):
            return []
        return [f"{who} failed, but not with `{fails}`: {shown(run.failure, width=_WIDTH)}"]

    def _diff(self, run: Replayed) -> Iterator[str]:
        """The failure and, if the test has snapshots, where it leaves the nearest of them."""
        yield from (shown(line, width=_WIDTH) for line in str(run.failure).split("\n"))
        snapshots = {}
        for path in storage.stored(self._item):
            if run.stream and "@" not in path.name:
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
    artifact: files.PathLike,
    cassette: files.PathLike,
    inputs: Mapping[str, Json] | None,
    memory: Mapping[str, Json] | None,
    terms: dict[str, Json],
) -> Case:
    ir, *callees = load_agents(artifact).values()
    recorded = load_cassette(cassette).inputs
    with files.naming("the arguments of `ingot_replay`"):
        manifest = jsonio.convert({"what": "", "outcome": "finished", **terms}, Manifest)
        given = _data(recorded if inputs is None else inputs)
        stored = None if memory is None else jsonio.compact(_data(memory))
    run = recorded_run(manifest, artifact, cassette, given, callees)
    return Case(ir.agent, manifest, [replace(run, memory=stored)])


def _data(values: Mapping[str, Json]) -> Json:
    """Without API keys, as the recorded run saw them."""
    return Redactor().value(jsonio.from_python(jsonio.convert(values, dict[str, Json])))


def _is_caused_by(error: BaseException | None, kind: type[IngotError]) -> bool:
    return error is not None and (isinstance(error, kind) or _is_caused_by(error.__cause__, kind))


def _last_request(played: reference.Played) -> Iterator[str]:
    """A cassette keeps only the digest of the old request, so only the new one can be shown."""
    request = played.requests[-1]
    yield f"the request at node `{shown(request.node)}` is now:"
    for label, part in request.parts():
        if part and label != "node id":
            yield f"  {label}: {shown(Redactor().message(part.decode()), width=_WIDTH)}"


def _from_reference(agent: str, played: reference.Played) -> Replayed:
    golden, failed = played.run.golden, None if played.error is None else str(played.error)
    return Replayed(agent, joined(golden.events), golden.outputs, failed, played.left_over)


def _no_run(attempt: Attempt) -> CannotJudge:
    message = attempt.findings[0].message
    if attempt.verdict == "unsupported":
        return _Lacking(message)
    return CannotJudge("\n".join([message, *backend_said(attempt.seen[-1])]))


def _from_backend(backend: Backend, case: Case, settings: Settings, own: Replayed) -> Replayed:
    """The backend's version of the run that the reference made `own` of."""
    run = case.runs[0]
    if ruled_out := trial.without_running(backend, case):
        raise _no_run(ruled_out)
    (seen,) = observe(backend, [run], backend.new_folder(), extended=bool(case.needs))
    verdict, findings = judge(run, seen, settings.compare, partial(probes.can_run, backend))
    said = backend_said(seen)
    if verdict in ("pass", "unsupported") and (probe := failed_probe(backend, case)):
        raise _no_run(probe)
    if verdict == "unsupported":
        raise _Lacking(findings[0].message)
    if verdict != "pass" and (seen.ending.fault or not seen.transcript.events):
        raise CannotJudge("\n".join([findings[0].message, *said]))
    with files.naming("the backend's events"):
        events = read_capture(io.BytesIO(joined(seen.transcript.events)))
    if seen.ending.code != 0 or fields_of(events[-1])["event"] == "runFailed":
        failed = "\n".join(said) or f"it exited with {seen.ending.code}"
        return replace(own, stream=joined(events), outputs={}, failure=failed)
    outputs = {name: data for name, data in seen.artifacts.items() if data is not None}
    # The stage reads only the files that the reference wrote too.
    if own.failure is None and (strays := seen.artifacts.keys() - (outputs.keys() & own.outputs)):
        raise CannotJudge(f"the backend wrote {listing(strays)}, which is no artifact of this run")
    return replace(own, stream=joined(events), outputs=outputs, failure=None)
