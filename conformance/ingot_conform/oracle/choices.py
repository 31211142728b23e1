"""Handles the places where the specs allow more than one behaviour.

It finds which choices are open in a run, and lists the event streams that each one permits.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, product

from ingot_conform.oracle import language
from ingot_conform.oracle.language import declarations
from ingot_conform.suite.case import Choice, Run
from ingot_conform.suite.streams import ENDINGS, fields_of
from ingot_ref import errors, events
from ingot_ref.document.ir import parse_ir
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

MEANINGS: dict[Choice, str] = {
    "failure-event": "a lone `runFailed` in place of no events",
    "refusal": "failing before the first node, with or without `runStarted` and `runFailed`",
    "ill-formed": "failing on load, at the faulty node, or anywhere between",
    "policy-first": "checking the policy early: failing on load, or anywhere before the call",
    "budget-first": "failing at the call that passed the budget, with or without its `modelCall`",
    "quiet-callees": "leaving out a sub-agent's events, its steps, or both",
}

_FEATURE_OF_KIND = {
    "tool.call": "tools",
    "agent.call": "agents",
    "approval": "approvals",
    "consult": "consultations",
}
DECLINABLE = (*_FEATURE_OF_KIND.values(), "fallbacks", "self-calls")
"""The features that a backend may declare that it does not implement."""
HANDWRITTEN = "handwritten-ir"
"""The feature that a backend lacks if it refuses a document that no compiler would write."""

_FAULTS_OF_THE_DOCUMENT = (
    errors.FormatError,
    errors.MalformedIr,
    errors.UnsupportedIrVersion,
    errors.UnsupportedResponseType,
    errors.TypeMismatch,
    errors.AgentNotAvailable,
)
_FAULTS_OF_THE_CALLER = (errors.InputError, errors.UnusableSnapshot)
_TOPIC_OF_CHOICE = {"policy-first": "policy", "refusal": "steps"}
_FAILED = jsonio.lines([events.RunFailed("")]).rstrip()


def features_used(run: Run) -> set[str]:
    """Return the features in `DECLINABLE` that the documents of `run` use."""
    nodes = [node for data in (run.artifact, *run.agents.values()) for node in _outline(data)[1]]
    used = {_FEATURE_OF_KIND.get(str(node.get("kind")), "") for node in nodes}
    used |= {"fallbacks" for node in nodes if node.get("fallback") is not None}
    if _calls_itself(run):
        used.add("self-calls")
    return used - {""}


def _calls_itself(run: Run) -> bool:
    document, nodes = _outline(run.artifact)
    calls = (node for node in nodes if node.get("kind") == "agent.call")
    return any(call.get("agent") == document.get("agent") for call in calls)


def rightful_refusals(run: Run) -> Iterator[tuple[str, list[bytes]]]:
    """Yield each feature that a backend may refuse without a note, and a stream that does so."""
    if run.terms.resume:  # The backend has already run this document, so it cannot refuse it now.
        if run.terms.stop_at is not None:
            # Stopping is optional (Runtime 0.5 §2.1), and `ingot run` stops a run only once.
            yield from product(["repeated-stops"], refusals(run))
        return
    used = features_used(run)
    # A backend with nobody to ask must refuse up front, and the language forbids recursion.
    up_front = {"self-calls"}
    if "approvals" not in run.needs:
        up_front |= {"approvals", "consultations"}
    yield from product(used & up_front, refusals(run))
    if "self-calls" in used:
        own_name = _outline(run.artifact)[0].get("agent")
        for at, line in enumerate(run.golden.events):
            if (fields := fields_of(line))["event"] == "agentCall" and fields["agent"] == own_name:
                for length in (at, at + 1):
                    yield "self-calls", [*run.golden.events[:length], _FAILED]
                break
    if excuses(run):
        yield from product([HANDWRITTEN], [*refusals(run), *_refusals_of_a_callee(run)])


def excuses(run: Run) -> list[language.Objection]:
    """Return the reasons that a backend could have for refusing the documents of `run` on load.

    The error that the run is meant to test is left out, since the case says how it must be
    reported.
    """
    if "ill-formed" in run.terms.accepts:
        return []
    tested = {"recursion", *(_TOPIC_OF_CHOICE.get(choice) for choice in run.terms.accepts)}
    return [found for found in language.objections(run) if found.topic not in tested]


def _refusals_of_a_callee(run: Run) -> Iterator[list[bytes]]:
    """Yield the streams of a backend that refuses a sub-agent's document only at the call."""
    own_name = _outline(run.artifact)[0].get("agent")
    faulty = {objection.agent for objection in excuses(run)} - {own_name}
    for at, (depth, fields, _) in enumerate(_nested(run.golden.events)):
        if fields["event"] == "agentCall" and fields["agent"] in faulty:
            for length, endings in product((at, at + 1), {1, depth}):
                yield [*run.golden.events[:length], *[_FAILED] * endings]
            break


def open_choices(run: Run, error: errors.IngotError | None) -> set[Choice]:
    """Return the choices that are open in a run whose golden ended with `error`."""
    cause = error.root_cause if error else None
    budget = cause.budget if isinstance(cause, errors.BudgetExceeded) else None
    is_open: dict[Choice, object] = {
        "failure-event": not run.golden.events,
        "refusal": isinstance(cause, _FAULTS_OF_THE_CALLER)
        or (budget == "steps" and cannot_fit_its_steps(run.artifact)),
        "policy-first": isinstance(cause, errors.CapabilityDenied),
        "ill-formed": isinstance(cause, _FAULTS_OF_THE_DOCUMENT),
        "budget-first": budget in ("tokens", "cost"),
        "quiet-callees": "agents" in features_used(run),
    }
    return {choice for choice, holds in is_open.items() if holds}


def cannot_fit_its_steps(artifact: bytes) -> bool:
    """Return whether the shortest path exceeds the step budget, which Language 0.1 §5.3 forbids."""
    try:
        return declarations.cannot_fit_its_steps(parse_ir(artifact))
    except errors.IngotError:
        return False


def may_fail_early(run: Run) -> bool:
    return not {"ill-formed", "policy-first"}.isdisjoint(run.terms.accepts)


def streams_allowed(run: Run, first_half: Sequence[bytes]) -> list[list[bytes]]:
    """Return every correct complete stream, starting with the golden.

    For a resumed run, `first_half` holds the events from before the stop.
    """
    streams = [run.golden.events]
    if "quiet-callees" in run.terms.accepts:
        own_steps = _without_callee_steps([*first_half, *run.golden.events])[len(first_half) :]
        streams += [own_steps, _without_callees(streams[0]), _without_callees(own_steps)]
        if "refusal" in run.terms.accepts:
            streams += [told for stream in streams[:2] for told in _with_callee_refusal(stream)]
    if "budget-first" in run.terms.accepts:
        streams += [early for stream in streams for early in _failing_in_the_callee(stream)]
        streams += map(_without_last_model_call, list(streams))
    return streams


def failures_allowed(run: Run, length: int) -> Iterator[list[bytes]]:
    """Yield the shorter streams, of about `length` events, in which the run may fail early."""
    accepts, golden = set(run.terms.accepts), run.golden.events
    if "failure-event" in accepts and not golden:
        yield [_FAILED]
    if "refusal" in accepts or may_fail_early(run):
        yield from refusals(run)
    if may_fail_early(run):
        streams = streams_allowed(run, []) if golden else [[*_opening(run), _FAILED]]
        for stream in streams:
            for endings in range(1, _most_endings(stream) + 1):
                start = stream[:-1][: max(length - endings, 0)]
                if endings in (1, _most_endings(start, at_its_end=True)):
                    yield [*start, *[_FAILED] * endings]
        yield from _with_first_element(run)


def _most_endings(stream: Sequence[bytes], *, at_its_end: bool = False) -> int:
    """Return the most runs in progress at once, or those in progress at the stream's end.

    Each of them may write its own `runFailed`.
    """
    depths = [0]
    for depth, fields, _ in _nested(stream):
        change = {"agentCall": 1, **dict.fromkeys(ENDINGS, -1)}.get(fields["event"], 0)
        depths.append(depth + change)
    return depths[-1] if at_its_end else max(1, *depths)


def _with_first_element(run: Run) -> Iterator[list[bytes]]:
    """Yield a stream that finds a fan-out's dangling `body` only after its first `mapIteration`."""
    nodes = {node.get("id"): node for node in _outline(run.artifact)[1]}
    started = run.golden.events[:-1]
    node = nodes.get(fields_of(started[-1]).get("node"), {}) if started else {}
    if node.get("kind") == "parallel" and node.get("body") not in nodes:
        total = len((node.get("source") or {}).get("items", ()))
        yield [
            *started,
            jsonio.lines([events.MapIteration(node["id"], 0, total)]).rstrip(),
            _FAILED,
        ]


def refusals(run: Run) -> list[list[bytes]]:
    """Return the streams with which a backend may refuse a run before its first node."""
    return [[], [_FAILED], [*_opening(run)[:1], _FAILED]]


def _opening(run: Run) -> list[bytes]:
    """Return `runStarted` and the first `nodeStarted`, even for a document that cannot be run."""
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
    """Yield the depth of each event's run (the outermost is 1), its fields and its line."""
    depth = 0
    for line in stream:
        fields = fields_of(line)
        if fields["event"] == "runStarted":
            depth += 1
        yield depth, fields, line
        if fields["event"] in ENDINGS:
            depth -= 1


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
    """Yield `stream` with the events that a sub-agent may emit when it refuses its inputs."""
    for after, (line, following) in enumerate(pairwise(stream), 1):
        call = fields_of(line)
        if (call["event"], fields_of(following)["event"]) == ("agentCall", "runFailed"):
            started = jsonio.lines([events.RunStarted(call["agent"], "")]).rstrip()
            yield [*stream[:after], _FAILED, *stream[after:]]
            yield [*stream[:after], started, _FAILED, *stream[after:]]


def _failing_in_the_callee(stream: list[bytes]) -> Iterator[list[bytes]]:
    """Yield `stream` ending at a sub-agent's last model call, instead of at its return.

    A runtime may charge the caller's budget at each of the sub-agent's calls (Runtime 0.1 §8).
    """
    nested = list(_nested(stream))
    names = [fields["event"] for _, fields, _ in nested]
    if names[-2:] == ["runFinished", "runFailed"] and "modelCall" in names:
        at = len(names) - 1 - names[::-1].index("modelCall")
        yield [*stream[: at + 1], *[_FAILED] * nested[at][0]]


def _without_last_model_call(stream: list[bytes]) -> list[bytes]:
    for index in reversed(range(len(stream))):
        event = fields_of(stream[index])["event"]
        if event == "modelCall":
            return stream[:index] + stream[index + 1 :]
        if event != "runFailed":
            break
    return stream
