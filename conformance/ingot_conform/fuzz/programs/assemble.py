"""Turns a sketch into a case: the IR that a compiler would write, a cassette and the goldens."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import cycle

import msgspec
from msgspec.structs import replace

from ingot_conform.fuzz.programs.lowering import Documents
from ingot_conform.fuzz.programs.sketch import STOP, ScriptedReply, Sketch, steps_in
from ingot_conform.oracle import reference
from ingot_conform.suite import builder
from ingot_conform.suite.builder.flows import Object
from ingot_conform.suite.case import Case, Golden, Manifest, Run
from ingot_ref import Usage, errors, limits
from ingot_ref.document.nodes import ANSWERED_BY_A_CASSETTE
from ingot_ref.formats.prices import MILLION
from ingot_ref.interpreter.protocols import CompletionRequest, Question, Request, ToolInvocation
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

_DIGESTS = {
    "interactions": "requestDigest",
    "toolCalls": "invocationDigest",
    "consultations": "questionDigest",
}


class Generated(msgspec.Struct, frozen=True):
    """A generated program: its sketch, its case, and the reference's events and error for it."""

    sketch: Sketch
    case: Case
    events: list[dict[str, Json]]
    error: errors.IngotError | None
    """The root cause of the failure, if the run fails."""


class _Consumption(msgspec.Struct):
    """The steps, tokens, cost and approvals that a run uses when it has no limits."""

    by_agent: dict[str, Counter[str]] = {}
    gates: int = limits.DEFAULT_STEPS
    gates_before_stop: int = 0


def assemble(sketch: Sketch) -> Generated:
    """Build the case for `sketch`, and run the reference on it."""
    use = _Consumption()
    if sketch.gates or any(step.slack for step in steps_in((sketch.main,))):
        use = _measured(sketch, _events(play_freely(sketch).run))
    run = _run(sketch, use)
    case = _case(run)
    if case.manifest.outcome == "stopped" and not sketch.stops_at_its_end:
        decisions = run.terms.approvals
        if decisions:
            decisions = decisions[use.gates_before_stop :]
        second = builder.resumed(run, approvals=decisions)
        # The backend is asked to return its memory only if the golden has a `memory`.
        golden = Golden(memory=None if sketch.memory is None else {})
        case = _case(run, replace(second, golden=golden))
    has_failed = case.runs[-1].terms.outcome == "failed"
    error = list(reference.play(case))[-1].error if has_failed else None
    events = [event for run in case.runs for event in _events(run)]
    return Generated(sketch, case, events, error.root_cause if error else None)


def play_freely(sketch: Sketch) -> reference.Played:
    """Run the reference on `sketch` with no limits, no stop, and every approval granted."""
    free = replace(sketch, stops=False, gates="granted" if sketch.gates else None)
    manifest = Manifest(what="", outcome="finished")
    return next(reference.play(Case("", manifest, [_run(free, _Consumption())])))


def _case(*runs: Run) -> Case:
    return reference.make_case("fuzz", "A generated program.", *runs)


def _events(run: Run) -> list[dict[str, Json]]:
    events: list[dict[str, Json]] = jsonio.parse(b"[%b]" % b",".join(run.golden.events))
    return events


def _measured(sketch: Sketch, events: list[dict[str, Json]]) -> _Consumption:
    """Return what each agent consumed in the run that gave these events."""
    use = _Consumption(gates=0)
    prices = {price.model: price for price in sketch.prices or ()}
    running: list[tuple[str, Counter[str]]] = []
    for event in events:
        match event["event"]:
            case "runStarted":
                running.append((event["agent"], Counter()))
            case "nodeStarted" if event["kind"] in ANSWERED_BY_A_CASSETTE:
                running[-1][1].update(("steps", "cap"))
            case "modelCall":
                usage = jsonio.convert(event["usage"], Usage)
                price = prices.get(event["model"])
                running[-1][1].update(
                    tokens=usage.total, cost=price.picos(usage) // MILLION if price else 0
                )
            case "approvalRequested":
                use.gates += 1
            case "checkpoint" if event["label"] == STOP:
                use.gates_before_stop = use.gates
            case "runFinished" | "runFailed":
                agent, used = running.pop()
                use.by_agent[agent] = use.by_agent.get(agent, used) | used
    return use


def _run(sketch: Sketch, use: _Consumption) -> Run:
    """Return the first run of `sketch`, with its limits set relative to `use`."""
    documents = Documents(sketch, use.by_agent)
    script = _Replies(documents.replies, keeps_inputs=not sketch.avoided.de_facto)
    inputs = {name: given.value for name, given in sketch.main.args.items()}
    supplied = inputs | sketch.wrong_inputs
    decisions = (True,) * use.gates
    if sketch.gates == "last refused":
        decisions = (*decisions[1:], False)
    memory = sketch.memory
    run = builder.make_run(
        documents.main,
        agents=documents.callees,
        inputs={name: supplied[name] for name in supplied if name != sketch.withheld_input},
        memory=None if memory is None else {name: memory[name].value for name in memory},
        recorded={"inputs": inputs},
        answers=script.answer,
        results=script.result,
        replies=script.reply,
        edit_cassette=script.apply_faults,
        approvals=decisions if sketch.gates else None,
        prices=sketch.prices,
        max_steps=documents.limits(sketch.main).get("cap"),
        stop_at=STOP if sketch.stops else None,
        accepts=("refusal",) if sketch.stops_at_its_end else (),
    )
    files = ("artifact", "cassette", "inputs") if sketch.escaped else ()
    return replace(run, **{name: _escaped(getattr(run, name)) for name in files})


def _escaped(document: bytes) -> bytes:
    return json.dumps(jsonio.parse(document)).encode()


class _Replies:
    """Gives each node its scripted replies in turn, then damages the rows marked as faulty."""

    def __init__(
        self, replies: dict[tuple[str, str], tuple[ScriptedReply, ...]], keeps_inputs: bool
    ) -> None:
        self._keeps_inputs = keeps_inputs
        self._replies: dict[tuple[str, str], Iterator[ScriptedReply]] = {
            key: cycle(own) for key, own in replies.items()
        }
        self._given: dict[str, list[ScriptedReply]] = defaultdict(list)

    def answer(self, request: CompletionRequest) -> builder.Answer:
        reply = self._next("interactions", request, request.response_type)
        return builder.Answer(reply.value, reply.usage, reply.model)

    def result(self, invocation: ToolInvocation) -> Json:
        reply = self._next("toolCalls", invocation, invocation.tool.ref)
        return builder.ToolFailure() if reply.fault == "error" else reply.value

    def reply(self, question: Question) -> Json:
        return self._next("consultations", question, "consult").value

    def _next(self, rows: str, request: Request, asked: str) -> ScriptedReply:
        self._given[rows].append(reply := next(self._replies[request.node, asked]))
        return reply

    def apply_faults(self, cassette: Object) -> None:
        """Remove each row that is meant to be unrecorded, and corrupt each stale one."""
        # No spec says that the request's inputs win over the cassette's.
        if not self._keeps_inputs:
            cassette.pop("inputs", None)
        for rows, given in self._given.items():
            for index, reply in reversed(list(enumerate(given))):
                if reply.fault == "unrecorded":
                    del cassette[rows][index:]
                elif reply.fault == "stale":
                    cassette[rows][index][_DIGESTS[rows]] = "0" * 64
