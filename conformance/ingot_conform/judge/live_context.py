"""Adding what the scripted servers did to the findings of a live run, to explain them."""

from collections.abc import Sequence

from msgspec.structs import replace

from ingot_conform.compare.findings import Finding
from ingot_conform.compare.lines import name_of, running_node
from ingot_conform.live.checks import exhibits
from ingot_conform.live.log import Exchange
from ingot_conform.live.script import Script
from ingot_conform.live.words import why_the_call_fails
from ingot_conform.oracle import reference
from ingot_conform.suite.case import Case, Run
from ingot_ref.errors import ConsultationFailed, HostError, IngotError
from ingot_ref.io import jsonio


def with_live_reasons(case: Case, scripts: Sequence[Script]) -> Case:
    """Return `case` with the reason in each expected `runFailed` describing what a server does.

    Goldens are made by replaying, so the original reason speaks of a cassette, which would mislead
    in a live run.
    """
    if all(run.terms.outcome != "failed" for run in case.runs):
        return case
    runs = [
        _with_reason(run, script) if _stands_for_a_server(played.error) else run
        for run, script, played in zip(case.runs, scripts, reference.play(case), strict=True)
    ]
    return replace(case, runs=runs)


def _stands_for_a_server(error: IngotError | None) -> bool:
    return error is not None and isinstance(error.root_cause, HostError | ConsultationFailed)


def _with_reason(run: Run, script: Script) -> Run:
    events = run.golden.events
    failures = [at for at, line in enumerate(events) if name_of(line) == "runFailed"]
    if script.replays or not failures:
        return run
    reason = why_the_call_fails(script, running_node(events, failures[0]).get("kind", ""))
    failure = jsonio.compact({"event": "runFailed", "reason": reason})
    events = [failure if at in failures else line for at, line in enumerate(events)]
    return replace(run, golden=replace(run.golden, events=events))


def with_traffic(
    run: Run, script: Script, log: list[Exchange], findings: Sequence[Finding]
) -> list[Finding]:
    """Return `findings` with the request and the reply that came before the first of them."""
    if not findings:
        return []
    first, *others = findings
    events = run.golden.events
    index = len(events) if first.place.index is None else first.place.index - 1
    if exchange := exhibits.call_at(events, index, log) or _unscripted(log):
        traffic = exhibits.request_and_reply(exchange, script, log)
    else:
        traffic = [exhibits.calls("The calls that arrived", _calls(log))]
    if script.servers and all(arrived.call is None for arrived in log):
        traffic.append(exhibits.manifest(script))  # The run did not get as far as a call.
    return [replace(first, traffic=tuple(traffic)), *others]


def _calls(log: list[Exchange]) -> list[Exchange]:
    return [e for e in log if e.party != "tools" or e.method == "tools/call"]


def _unscripted(log: list[Exchange]) -> Exchange | None:
    """Return the first call that the script lacks. If no call came, return the last handshake."""
    if calls := _calls(log):
        return next((call for call in calls if call.call is None), None)
    return next((e for e in reversed(log) if e.reply), None)
