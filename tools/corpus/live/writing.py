"""How a live case is written: as any case, with `live` in place of `run`.

    @case("model.partial")
    def cut_answer_is_not_bound() -> Runs:
        '''An answer that is cut off by the ceiling never becomes a value.'''
        return live(ASKING, answers=[fault(text="Because", finish="length")]).fails_at("n0")

Each line says what the server sends and what that means. The golden is the replay of the meanings,
so it owes nothing to the reference's live code, which `ingot-conform --live` then tests.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import TypeVar, Unpack

import msgspec
from msgspec import structs

from corpus import drafts
from corpus.claims import Details, broken
from corpus.drafts import FaultyCase, Names, Runs
from corpus.live.lines import Line, says
from ingot_conform.live import wire
from ingot_conform.live.checks import files, refuse_unknown_checks
from ingot_conform.live.script import (
    MODEL,
    PROVIDER,
    Alternative,
    Check,
    Hold,
    ModelAsk,
    Script,
    ToolAsk,
)
from ingot_conform.oracle import reference
from ingot_conform.suite.builder import make_run, resumed
from ingot_conform.suite.builder.flows import Object
from ingot_conform.suite.case import Case, Manifest, Run
from ingot_conform.suite.clauses import register
from ingot_ref import Cassette, CollectingSink
from ingot_ref.errors import FormatError, HostError
from ingot_ref.interpreter.protocols import CompletionRequest, Question, Request, ToolInvocation
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

Ask = TypeVar("Ask", ModelAsk, ToolAsk)

KEY, TOKEN = "${KEY}", "${TOKEN}"
"""In any text of a script, these become the made-up model key and tool token."""

_NOT_AGAIN = "resumption.positions"


def check(name: str, clause: str, /, **arguments: Json) -> Check:
    """One of `ingot_conform.live.checks`, and the clause that failing it offends."""
    if clause not in register():
        raise FaultyCase(f"no such clause: {clause}")
    return Check(name=name, clause=clause, arguments=arguments)


@dataclass(frozen=True)
class _Plan:
    """Every call of a run from its start to its end, with the request that each answers."""

    models: list[tuple[Line, CompletionRequest | None]]
    tools: list[tuple[Line, ToolInvocation | None]]
    settings: dict[str, Json]


@dataclass(frozen=True)
class LiveScript(drafts.Script):
    plan: _Plan
    earlier: tuple[Run, ...] = ()

    def fails_at(self, at: str | None, names: Names = (), **details: Unpack[Details]) -> Runs:
        """It fails at the node `at`, or with no events if that is `None`."""
        error = _play(*self.earlier, self.run)[-1].error
        kinds = type(error.root_cause).__mro__ if error else (HostError,)
        cause = next(kind for kind in kinds if kind.__module__ == HostError.__module__)
        return self.fails(cause, at, names, **details)

    def resumed(self, *, from_reference: bool = False, **options: Json) -> "LiveScript":
        """The second half, from the backend's own snapshot or from the reference's."""
        settings, terms = _split(options)
        if from_reference:
            report = files.replay(self.run, None, CollectingSink())
            settings["snapshot"] = msgspec.to_builtins(report.resumption)
        plan = replace(self.plan, settings=self.plan.settings | {"checks": ()} | settings)
        return _scripted(resumed(self.run, **terms), plan, (*self.earlier, self.run))

    def replayed(self) -> "LiveScript":
        """The backend replays what it has just recorded, and reaches no server."""
        script = Script(replays="recording", needs=("recording",))
        return replace(self, run=_with_script(self.run, script))


def live(
    document: Object,
    *,
    answers: Sequence[Line | Json] = (),
    results: Sequence[Line | Json] = (),
    pin: bool = True,
    **options: Json,
) -> LiveScript:
    """`answers` and `results` are in the order of a sequential run, and a plain value is `says`.

    `options` are those of `make_run` and the fields of the live `Script`. With `replies` or
    `approvals` a person is there. `pin=False` leaves a document that names no model as it is.
    """
    settings, options = _split(options)
    if pin:
        document, options["agents"] = _pinned(document), [*map(_pinned, options.get("agents", ()))]
    models, tools = (
        [x if isinstance(x, Line) else says(x) for x in xs] for xs in (answers, results)
    )
    asked: list[Request] = []
    run = make_run(
        document,
        answers=_reading(models, CompletionRequest, asked, Line.as_answer),
        results=_reading(tools, ToolInvocation, asked, Line.as_result),
        **options,
    )
    if "replies" in options or "approvals" in options:
        settings.setdefault("people", True)
    plan = _Plan(
        list(zip_longest(models, wire.of_kind(CompletionRequest, asked)[: len(models)])),
        list(zip_longest(tools, wire.of_kind(ToolInvocation, asked)[: len(tools)])),
        settings,
    )
    return _scripted(run, plan, ())


def either(usual: Runs, *others: Runs) -> Runs:
    """`usual`, where each of `others` is right too. Only their events and outputs are taken."""
    ((run, claim),), alternatives = usual, []
    for ((other, its_claim),) in others:
        blessed = reference.bless(_case(other))
        if faults := list(broken(its_claim, *reference.play(blessed))):
            raise FaultyCase("; ".join(faults))
        golden, terms = blessed.runs[0].golden, blessed.runs[0].terms
        alternative = Alternative(
            outcome=terms.outcome,
            events=tuple(line.decode() for line in golden.events),
            outputs={name: data.decode() for name, data in golden.outputs.items()},
            accepts=terms.accepts,
        )
        alternatives.append(alternative)
    script = jsonio.decode(run.script or b"", Script)
    return [(_with_script(run, structs.replace(script, alternatives=tuple(alternatives))), claim)]


def _scripted(run: Run, plan: _Plan, earlier: tuple[Run, ...]) -> LiveScript:
    *before, played = _play(*earlier, run)
    done = [request for half in before for request in half.requests]
    settings = dict(plan.settings)
    has_person = settings.pop("people", False)
    script = structs.replace(wire.bare_script(played.run), **settings)
    models = [line.model_ask(request) for line, request in plan.models]
    tools = [line.tool_ask(call, script.servers[0]) for line, call in plan.tools]
    made = [] if script.replays else played.requests
    script = structs.replace(
        script,
        models=_counted(models, plan.models, CompletionRequest, done, made, script),
        tools=_counted(tools, plan.tools, ToolInvocation, done, made, script),
    )
    if has_person:
        rows = jsonio.decode(run.cassette, Cassette).consultations[
            len(wire.of_kind(Question, done)) :
        ]
        people = wire.person_asks(played.run, wire.of_kind(Question, made), rows)
        script = structs.replace(script, people=people)
    if script.dialect and "dialect" not in settings and _is_quick(script):
        script = structs.replace(script, dialect="each")
    return LiveScript(_with_script(run, script), plan, earlier)


def _counted(
    asks: list[Ask],
    lines: Sequence[tuple[Line, object]],
    kind: type[Request],
    done: list[Request],
    made: list[Request],
    script: Script,
) -> tuple[Ask, ...]:
    """A call that this run does not make must not arrive, unless a fan-out may run ahead."""
    start = len(wire.of_kind(kind, done))
    end = start + len(wire.of_kind(kind, made))
    counted = []
    for index, (ask, (line, _)) in enumerate(zip(asks, lines, strict=True)):
        if index < start:
            ask = structs.replace(ask, least=0, most=0, clause=_NOT_AGAIN)
        elif index >= end:
            most = line.demands.get("most", None if script.allows_surplus else 0)
            ask = structs.replace(ask, least=0, most=most)
        counted.append(ask)
    return tuple(counted)


def _is_quick(script: Script) -> bool:
    """Whether it costs little to run in every dialect: nothing is started, held or waited for."""
    replies = [reply for ask in script.models for reply in ask.replies]
    waits = (r.hold != Hold() or r.interrupts or r.breaks == "before-reply" for r in replies)
    return not script.servers and not any(waits)


def _reading(
    lines: list[Line], kind: type[Request], asked: list[Request], meaning: Callable[[Line], Json]
) -> Callable[[Request], Json]:
    def read(request: Request) -> Json:
        position = len(wire.of_kind(kind, asked))
        asked.append(request)
        if position >= len(lines):
            raise HostError("the script has ended")
        return meaning(lines[position])

    return read


def _split(options: dict[str, Json]) -> tuple[dict[str, Json], dict[str, Json]]:
    """The fields of the script, and the rest."""
    own = {key: value for key, value in options.items() if key in Script.__struct_fields__}
    return own, {key: value for key, value in options.items() if key not in own}


def _with_script(run: Run, script: Script) -> Run:
    data = jsonio.document(script)
    try:
        refuse_unknown_checks(jsonio.decode(data, Script))
    except FormatError as error:
        raise FaultyCase(f"its script: {error}") from None
    return structs.replace(run, script=data)


def _pinned(document: Object) -> Object:
    if document["requirements"]["model"]["mode"] != "unspecified":
        return document
    model = {"mode": "exact", "reference": f"{PROVIDER}/{MODEL}"}
    return {**document, "requirements": {"model": model}}


def _case(*runs: Run) -> Case:
    return Case("", Manifest(what="", outcome="finished"), list(runs))


def _play(*runs: Run) -> list[reference.Played]:
    return list(reference.play(_case(*runs)))
