"""The `live-wire` cases: replay cases whose answers are served by the scripted servers."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from ingot_conform.live import calls
from ingot_conform.live.calls import CannotServe
from ingot_conform.live.script import (
    MODEL,
    PROVIDER,
    ModelAsk,
    ModelReply,
    PersonAsk,
    Script,
    ToolAsk,
    ToolReply,
    ToolServer,
)
from ingot_conform.oracle import reference
from ingot_conform.suite.case import WIRE_AREA, Case, Run
from ingot_conform.suite.streams import fields_of
from ingot_ref.document.ir import AgentIr, parse_ir
from ingot_ref.document.nodes import ANSWERED_BY_A_CASSETTE
from ingot_ref.errors import FormatError, IngotError, ReplayMismatch
from ingot_ref.formats.cassette import Cassette, Consultation, Interaction, ToolExchange
from ingot_ref.hosts.replay import TOOL_ERROR_PREFIX
from ingot_ref.interpreter.protocols import CompletionRequest, Question, Request, ToolInvocation
from ingot_ref.io import jsonio

R = TypeVar("R", bound=Request)


def over_the_wire(case: Case) -> Case | None:
    """Return `case` as a live case.

    Returns `None` if the case makes no calls, or has an answer that no server could give.
    """
    try:
        if any(run.script or run.terms.contract for run in case.runs):
            return None
        if not any(kinds(documents(run)) & ANSWERED_BY_A_CASSETTE for run in case.runs):
            return None
        runs = list(_served_runs(case))
    except (CannotServe, IngotError):
        return None
    if len({run.artifact for run in runs}) < len({run.artifact for run in case.runs}):
        return None  # The case is about a difference that pinning the model has removed.
    return Case(f"{WIRE_AREA}/{case.name}", case.manifest, runs)


def _served_runs(case: Case) -> Iterator[Run]:
    before_the_stop: list[Request] = []
    for run, played in zip(case.runs, reference.play(case), strict=True):
        if _is_stale(played.error):
            raise CannotServe("the case is about its cassette")
        earlier = before_the_stop if run.terms.resume else []
        script = _script(run, earlier, played.requests)
        yield replace(pinned(run), script=jsonio.compact(msgspec.to_builtins(script)))
        if run.terms.outcome == "stopped":
            before_the_stop = [*earlier, *played.requests]


def _is_stale(error: IngotError | None) -> bool:
    """Return whether `error` comes from a cassette that does not match the run."""
    cause = error and error.root_cause
    return isinstance(cause, ReplayMismatch) or isinstance(
        cause and cause.__cause__, ReplayMismatch
    )


def _script(run: Run, earlier: list[Request], requests: list[Request]) -> Script:
    cassette, agents = jsonio.decode(run.cassette, Cassette), documents(run)
    if any(tool.scopes for agent in agents for tool in agent.tools):
        raise CannotServe("a runtime that cannot hold a tool to its reach refuses to run live")
    asked = of_kind(CompletionRequest, requests)
    rows = cassette.interactions[len(of_kind(CompletionRequest, earlier)) :]
    models = list(map(_model_ask, asked, rows))
    is_rejected = (
        r.types.mismatch(row.value, r.response_type) for r, row in zip(asked, rows, strict=False)
    )
    if any(a.budget.tokens is not None or a.budget.cost for a in agents) and any(is_rejected):
        # Runtime 0.1 §8 allows a stricter limit.
        raise CannotServe("a rejected answer is billed, and a runtime may stop for that")
    results = cassette.tool_calls[len(of_kind(ToolInvocation, earlier)) :]
    tools = list(map(_tool_ask, of_kind(ToolInvocation, requests), results))
    answers = cassette.consultations[len(of_kind(Question, earlier)) :]
    script = replace(bare_script(run), models=tuple(models), tools=tuple(tools))
    if "parallel" in kinds(agents):
        _refuse_look_alikes(models, tools)
        script = replace(script, max_concurrency=4)  # So that a runtime which can overlap does.
    if "consult" in kinds(agents):
        script = replace(script, people=person_asks(run, of_kind(Question, requests), answers))
    return with_open_counts(script) if script.allows_surplus else script


def bare_script(run: Run) -> Script:
    """Return a script with no calls yet, set up for the documents and the golden of `run`."""
    agents = documents(run)
    names = dict.fromkeys(tool.name for agent in agents for tool in agent.tools)
    events = {fields_of(line)["event"] for line in run.golden.events}
    is_cut_short = not events.isdisjoint(("runFailed", "fallbackTaken"))
    return Script(
        dialect="any" if "llm.call" in kinds(agents) else None,
        servers=(ToolServer(tools=tuple(names)),) if names else (),
        allows_surplus=is_cut_short and "parallel" in kinds(agents),
    )


def with_open_counts(script: Script) -> Script:
    """Return `script` with no limit on how often each call is made.

    In a fan-out that fails, an element that was started early may repeat another's request.
    """
    models = tuple(replace(call, most=None) for call in script.models)
    return replace(script, models=models, tools=tuple(replace(c, most=None) for c in script.tools))


def person_asks(
    run: Run, questions: Sequence[Question], answers: Sequence[Consultation]
) -> tuple[PersonAsk, ...]:
    """Return what the person is asked: every approval and question of the golden, in order."""
    is_announced = "agent.call" not in kinds(documents(run))
    asks, contexts, replies = [], iter(questions), (row.answer for row in answers)
    for event in map(fields_of, run.golden.events):
        if event["event"] == "approvalDecided":
            asks.append(PersonAsk(node=event["node"], reply=event["allowed"]))
        elif event["event"] == "consultationAsked":
            context = calls.context_texts(next(contexts).context)
            asks.append(PersonAsk(node=event["node"], reply=next(replies, None), context=context))
    return tuple(replace(ask, is_announced=is_announced) for ask in asks)


def _model_ask(request: CompletionRequest, row: Interaction) -> ModelAsk:
    text = calls.answer_text(request, row.value)
    if not text.strip() or row.usage.cache_read_tokens or row.model == "":
        raise CannotServe("a blank answer or model, and cached tokens, are read in several ways")
    reply = ModelReply(text=text, usage=row.usage, model=row.model or "replay")
    return calls.model_ask(request, reply)


def _tool_ask(invocation: ToolInvocation, row: ToolExchange) -> ToolAsk:
    if row.error is None:
        result = calls.tool_result(invocation, row.value)
    else:
        result = calls.text_result(row.error.removeprefix(TOOL_ERROR_PREFIX), isError=True)
    return calls.tool_ask(invocation, ToolReply(result=result))


def _refuse_look_alikes(models: list[ModelAsk], tools: list[ToolAsk]) -> None:
    """Raise `CannotServe` if two equal requests need different replies.

    The calls of a fan-out may arrive in any order, so a server could not tell them apart.
    """
    requests: list[tuple[object, object]] = [
        ({call.prompt, call.system, *call.context}, call.replies) for call in models
    ]
    requests += [((call.name, call.arguments), call.replies) for call in tools]
    if any(one[0] == other[0] and one != other for one, other in combinations(requests, 2)):
        raise CannotServe("two calls of a fan-out cannot be told apart")


def pinned(run: Run) -> Run:
    """Return `run` with every document asking for the scripted model."""
    agents = {name: _pinned(document) for name, document in run.agents.items()}
    return replace(run, artifact=_pinned(run.artifact), agents=agents)


def _pinned(document: bytes) -> bytes:
    fields = jsonio.parse(document)
    if type(fields.get("requirements")) is not dict:
        raise FormatError("the document has no `requirements`")
    fields["requirements"]["model"] = {"mode": "exact", "reference": f"{PROVIDER}/{MODEL}"}
    return jsonio.as_given(fields)


def documents(run: Run) -> list[AgentIr]:
    return [parse_ir(data) for data in (run.artifact, *run.agents.values())]


def kinds(agents: Sequence[AgentIr]) -> set[str]:
    return {node.kind for agent in agents for node in agent.nodes}


def of_kind(kind: type[R], requests: Sequence[Request]) -> list[R]:
    return [request for request in requests if isinstance(request, kind)]
