"""Turns a document and scripted answers into a run with a real cassette."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import msgspec
from msgspec.structs import replace

from ingot_conform.suite.builder.flows import Object
from ingot_conform.suite.case import Run, Terms
from ingot_ref import errors
from ingot_ref.document import ir
from ingot_ref.hosts.recording import Recorder
from ingot_ref.hosts.scripted import ScriptedApprovals
from ingot_ref.interpreter import RunOptions
from ingot_ref.interpreter.protocols import Completion, CompletionRequest, Question, ToolInvocation
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

Responses: TypeAlias = Iterable[Json] | Callable[[Any], Json]
"""The responses to give: a list that is used in order, or a function of the request."""


class Answer(msgspec.Struct, frozen=True):
    """A model's answer. `usage` is (input, output, cached) tokens, or the JSON object to record."""

    value: Json
    usage: tuple[int, ...] | Object = (10, 5)
    model: str | None = "stub-1"


class ToolFailure(msgspec.Struct, frozen=True):
    """A scripted tool result that makes the tool fail."""

    message: str = "it broke"


def make_run(
    document: Object,
    *,
    inputs: Mapping[str, Json] | None = None,
    answers: Responses = (),
    results: Responses = (),
    replies: Responses = (),
    agents: Sequence[Object] = (),
    memory: Mapping[str, Json] | None = None,
    recorded: Mapping[str, Json] | None = None,
    edit_cassette: Callable[[Object], object] | None = None,
    **terms: Json,
) -> Run:
    """Return a run in which models give `answers`, tools `results` and people `replies`.

    The cassette is recorded with every check switched off. It therefore holds the rows that a
    runtime would go on to use if it skipped a check. `recorded` overrides the `document`, `inputs`
    or `memory` that is used for recording, and `edit_cassette` alters the cassette in place.
    `terms` are the fields of `Terms`.
    """
    recording: Object = {"document": document, "inputs": inputs or {}, "memory": memory or {}}
    cassette = _record(
        _ScriptedHosts(answers, results, replies), agents, **recording | {**(recorded or {})}
    )
    if edit_cassette:
        edit_cassette(cassette)
    return Run(
        terms=Terms(outcome="finished", **terms),
        artifact=jsonio.as_given(document),
        cassette=jsonio.as_given(cassette),
        inputs=jsonio.as_given(inputs or {}),
        agents={f"{callee['agent']}.ir.json": jsonio.as_given(callee) for callee in agents},
        memory=None if memory is None else jsonio.as_given(memory),
    )


def resumed(stopped: Run, **terms: Json) -> Run:
    """Return the run that resumes from where `stopped` stops."""
    kept = {"prices": stopped.terms.prices, "max_steps": stopped.terms.max_steps}
    terms = {"outcome": "finished", "resume": True, **kept, **terms}
    return replace(stopped, terms=Terms(**terms), inputs=b"{}\n", memory=None)


class _ScriptedHosts:
    """The scripted model, tools and person. It keeps each response exactly as it was written."""

    name = "scripted"
    streams = False

    def __init__(self, answers: Responses, results: Responses, replies: Responses) -> None:
        self._answer, self._result, self._reply = map(_reader, (answers, results, replies))
        self.answers: list[Answer] = []
        self.results: list[Json] = []

    def complete(self, request: CompletionRequest, on_delta: Callable[[str], None]) -> Completion:
        answer = self._answer(request)
        self.answers.append(answer if isinstance(answer, Answer) else Answer(answer))
        return Completion(jsonio.parse(jsonio.as_given(self.answers[-1].value)))

    def provides(self, tool: str) -> bool:
        return True

    def call(self, invocation: ToolInvocation) -> Json:
        self.results.append(result := self._result(invocation))
        if isinstance(result, ToolFailure):
            raise errors.ToolError(result.message)
        return jsonio.parse(jsonio.as_given(result))

    def answer(self, question: Question) -> str:
        return str(self._reply(question))


def _reader(script: Responses) -> Callable[[Any], Json]:
    if callable(script):
        return script
    lines = iter(script)

    def next_line(request: object) -> Json:
        for line in lines:
            return line
        raise errors.HostError("the script has ended")

    return next_line


def _record(
    hosts: _ScriptedHosts,
    agents: Sequence[Object],
    document: Object,
    inputs: Object,
    memory: Object,
) -> Object:
    """Run `document` with no checks against the scripted hosts, and return the cassette."""
    rows: Object = {"interactions": []}
    with suppress(errors.IngotError):
        main = _unchecked(document)
        main = replace(main, inputs=dict.fromkeys(inputs, "json"))
        options = RunOptions(
            inputs=jsonio.parse(jsonio.as_given(inputs)),
            memory={name: value for name, value in memory.items() if name in main.persistent},
            approvals=ScriptedApprovals(otherwise=True),
            consultant=hosts,
            allow_unenforced_scopes=True,
        )
        recorder = Recorder(main, provider=hosts, tools=hosts, options=options)
        with suppress(errors.RunError):
            recorder.run(agents={callee["agent"]: _unchecked(callee) for callee in agents})
        rows = msgspec.to_builtins(recorder.cassette())
    for row, answer in zip(rows["interactions"], hosts.answers, strict=True):
        keys = ("inputTokens", "outputTokens", "cacheReadTokens")
        counts = answer.usage
        usage = counts if isinstance(counts, dict) else dict(zip(keys, counts, strict=False))
        row.update(value=answer.value, usage=usage, model=answer.model)
        if answer.model is None:
            del row["model"]
    for row, result in zip(rows.get("toolCalls", ()), hosts.results, strict=True):
        if not isinstance(result, ToolFailure):
            row["value"] = result
    return {"cassetteVersion": "0.3", "agent": document.get("agent", ""), **rows}


def _unchecked(document: Object) -> ir.AgentIr:
    """Return `document` without the budgets, policy, checks and types that could end its run."""
    agent = ir.parse_ir(jsonio.as_given({**document, "irVersion": "0.4"}))
    effects = [effect for node in agent.nodes for effect in node.effects]
    effects += [effect for grant in agent.tools for effect in grant.effects]
    return replace(
        agent,
        inputs=dict.fromkeys(agent.inputs, "json"),
        outputs=dict.fromkeys(agent.outputs, "json"),
        state={},
        persistent={name: replace(field, type="json") for name, field in agent.persistent.items()},
        budget=ir.Budget(),
        policy=dict.fromkeys([*effects, "secrets", "human"], ir.Rule("allow")),
        nodes=[replace(n, condition=None) if n.kind == "verify" else n for n in agent.nodes],
    )
