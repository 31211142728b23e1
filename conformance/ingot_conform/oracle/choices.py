"""Where the specs allow more than one behaviour: which are open in a run, and what each permits."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ingot_conform.suite.case import Choice, Run
from ingot_conform.suite.streams import ENDINGS, fields_of
from ingot_ref import errors, events
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

MEANINGS: dict[Choice, str] = {
    "failure-event": "a lone `runFailed` in place of no events",
    "refusal": "failing before the first node, with or without `runStarted` and `runFailed`",
    "ill-formed": "failing on load, at the faulty node, or anywhere between",
    "budget-first": "no `modelCall` for the call that went past the budget",
    "quiet-callees": "leaving out a sub-agent's events, its steps, or both",
}

_FEATURE_OF_KIND = {
    "tool.call": "tools",
    "agent.call": "agents",
    "approval": "approvals",
    "consult": "consultations",
}
DECLINABLE = (*_FEATURE_OF_KIND.values(), "fallbacks")
"""What a backend may say that it does not implement."""

_FAULTS_OF_THE_DOCUMENT = (
    errors.FormatError,
    errors.MalformedIr,
    errors.UnsupportedIrVersion,
    errors.UnsupportedResponseType,
    errors.TypeMismatch,
    errors.AgentNotAvailable,
)
_FAULTS_OF_THE_CALLER = (errors.InputError, errors.UnusableSnapshot)
_FAILED = jsonio.lines([events.RunFailed("")]).rstrip()


def features_used(run: Run) -> set[str]:
    nodes = [node for data in (run.artifact, *run.agents.values()) for node in _outline(data)[1]]
    used = {_FEATURE_OF_KIND.get(str(node.get("kind")), "") for node in nodes}
    used |= {"fallbacks" for node in nodes if node.get("fallback") is not None}
    return used - {""}


def needs_a_person(run: Run) -> set[str]:
    """The features for which the specs tell a backend with nobody to ask to refuse up front."""
    return (
        set() if run.needs & {"approvals"} else features_used(run) & {"approvals", "consultations"}
    )


def open_choices(run: Run, error: errors.IngotError | None) -> set[Choice]:
    """The choices open to a run whose golden ended with `error`."""
    cause = error and error.root_cause
    is_open: dict[Choice, object] = {
        "failure-event": not run.golden.events,
        "refusal": isinstance(cause, _FAULTS_OF_THE_CALLER),
        "ill-formed": isinstance(cause, _FAULTS_OF_THE_DOCUMENT),
        "budget-first": isinstance(cause, errors.BudgetExceeded) and cause.budget != "steps",
        "quiet-callees": "agents" in features_used(run),
    }
    return {choice for choice, holds in is_open.items() if holds}


def streams_allowed(run: Run, first_half: Sequence[bytes]) -> list[list[bytes]]:
    """Every whole stream that is right, the golden first. A resumed run has a `first_half`."""
    streams = [run.golden.events]
    if "quiet-callees" in run.terms.accepts:
        own_steps = _without_callee_steps([*first_half, *run.golden.events])[len(first_half) :]
        streams += [own_steps, _without_callees(streams[0]), _without_callees(own_steps)]
        if "refusal" in run.terms.accepts:
            streams += [told for stream in streams[:2] for told in _with_callee_refusal(stream)]
    if "budget-first" in run.terms.accepts:
        streams += map(_without_last_model_call, list(streams))
    return streams


def failures_allowed(run: Run, length: int) -> Iterator[list[bytes]]:
    """The shorter streams, of about `length` events, with which the run may fail instead."""
    accepts, golden = set(run.terms.accepts), run.golden.events
    if "failure-event" in accepts and not golden:
        yield [_FAILED]
    if accepts & {"refusal", "ill-formed"}:
        yield from refusals(run)
    if "ill-formed" in accepts:
        for stream in streams_allowed(run, []) if golden else [_opening(run)]:
            yield [*(stream[:-1] if golden else stream)[: max(length - 1, 0)], _FAILED]


def refusals(run: Run) -> list[list[bytes]]:
    return [[], [_FAILED], [*_opening(run)[:1], _FAILED]]


def _opening(run: Run) -> list[bytes]:
    """`runStarted` and the first `nodeStarted`, even of a document that cannot be run."""
    document, nodes = _outline(run.artifact)
    entry = [node for node in nodes if node.get("id") == document.get("entry")][:1]
    opening: list[events.Event] = [events.RunStarted(document.get("agent", ""), "")]
    opening += [events.NodeStarted(node.get("id", ""), node.get("kind", "")) for node in entry]
    return jsonio.lines(opening).splitlines()


def _outline(artifact: bytes) -> tuple[dict[str, Json], list[dict[str, Json]]]:
    try:
        document = jsonio.convert(jsonio.parse(artifact), dict[str, Json])
        return document, jsonio.convert(document.get("nodes"), list[dict[str, Json]])
    except errors.FormatError:
        return {}, []


def _nested(stream: Sequence[bytes]) -> Iterator[tuple[int, dict[str, Json], bytes]]:
    """Each event after the depth of the run that it belongs to. The outermost is 1."""
    depth = 0
    for line in stream:
        fields = fields_of(line)
        depth += fields["event"] == "runStarted"
        yield depth, fields, line
        depth -= fields["event"] in ENDINGS


def _without_callees(stream: Sequence[bytes]) -> list[bytes]:
    return [line for depth, _, line in _nested(stream) if depth <= 1]


def _without_callee_steps(stream: Sequence[bytes]) -> list[bytes]:
    delegated: dict[int, int] = {}
    lines = []
    for depth, fields, line in _nested(stream):
        if fields["event"] == "runStarted" and depth > 1:
            delegated[depth] = 0
        elif fields["event"] == "runFinished":
            own = fields["steps"] - delegated.get(depth, 0)
            delegated[depth - 1] = delegated.get(depth - 1, 0) + fields["steps"]
            line = re.sub(rb'"steps":\d+', b'"steps":%d' % own, line)
        lines.append(line)
    return lines


def _with_callee_refusal(stream: list[bytes]) -> Iterator[list[bytes]]:
    """A callee that refuses its inputs may say so in events, as any run may."""
    for after, (line, following) in enumerate(pairwise(stream), 1):
        call = fields_of(line)
        if (call["event"], fields_of(following)["event"]) == ("agentCall", "runFailed"):
            started = jsonio.lines([events.RunStarted(call["agent"], "")]).rstrip()
            yield [*stream[:after], _FAILED, *stream[after:]]
            yield [*stream[:after], started, _FAILED, *stream[after:]]


def _without_last_model_call(stream: list[bytes]) -> list[bytes]:
    for index in reversed(range(len(stream))):
        event = fields_of(stream[index])["event"]
        if event == "modelCall":
            return stream[:index] + stream[index + 1 :]
        if event != "runFailed":
            break
    return stream
