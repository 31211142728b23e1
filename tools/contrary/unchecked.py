"""The reference less one check. A case that must fail would finish on such a runtime.

Otherwise a runtime that lacks the check fails further on, and passes the case by luck.
"""

from typing import Any, get_args

from msgspec.structs import replace

from contrary import meaning
from contrary.backend import DE_FACTO
from contrary.side import Object, Side, editing, forms_in, wrapping
from ingot_conform.suite import builder
from ingot_conform.suite.case import Case, Run
from ingot_ref import Completion, CompletionRequest, Question, Replay, ScriptedApprovals, errors
from ingot_ref.document import ir, nodes, types
from ingot_ref.hosts import replay
from ingot_ref.interpreter import budgets, flow, inputs, policy, stopping, values
from ingot_ref.interpreter.frame import Frame
from ingot_ref.interpreter.kinds import people, verify
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

_NODE_KINDS = get_args(ir.NodeKind)
_KINDS = {
    *_NODE_KINDS,
    *(form.__struct_config__.tag for form in get_args(ir.Value)),
    "text",
    "value",
}


def _without(owner: Any, *names: str) -> Side:
    return Side(wrapping(owner, names, lambda *_: None))


def _ignoring(owner: Any, name: str, fault: type[Exception]) -> Side:
    return Side(wrapping(owner, name, meaning.giving(None, fault)))


def _unknown_kinds_do_nothing(document: Object) -> None:
    for form in forms_in(document["nodes"]):
        if form["kind"] not in _KINDS - {"unknown"}:
            form |= {"kind": "checkpoint"} if "id" in form else builder.literal(None)


def _only_deny_denies(document: Object) -> None:
    for subject, rule in document["policy"].items():
        if subject == "human" or rule["decision"] != "requireApproval":
            rule["decision"] = "deny" if rule["decision"] == "deny" else "allow"


def _only_calls_fall_back(document: Object) -> None:
    for node in document["nodes"]:
        if not node["kind"].endswith(".call"):
            node.pop("fallback", None)


def _every_mode_is_map(document: Object) -> None:
    for node in document["nodes"]:
        node |= {"mode": "map"} if "mode" in node else {}


def _any_source(fan_out: Any, frame: Frame, node: nodes.Parallel) -> None:
    source = list(values.evaluate(frame, node.source) or ())
    fan_out(frame, replace(node, source=ir.Constant("json", source)))


def _any_inputs(bind: Any, frame: Frame, given: Object) -> None:
    frame.bindings |= dict.fromkeys(frame.program.ir.inputs) | given


def _declared_memory(seed: Any, frame: Frame, stored: Object) -> None:
    seed(frame, {name: stored[name] for name in stored if name in frame.program.ir.persistent})


def _no_outputs_owed(run_agent: Any, frame: Frame, entry: str | None) -> None:
    frame.program.ir = replace(frame.program.ir, outputs={})
    run_agent(frame, entry)


def _any_agent(replay_run: Any, run: Replay, document: ir.AgentIr, **others: Any) -> Any:
    calls = [node for node in document.nodes if node.agent]
    idle = ir.parse_ir(jsonio.as_given(builder.agent()))
    stand_ins = {
        call.agent: replace(idle, inputs={one.name: "json" for one in call.args}) for call in calls
    }
    return replay_run(run, document, **others | {"agents": stand_ins | others["agents"]})


def _made_up(complete: Any, tape: Replay, request: CompletionRequest, on_delta: Any) -> Any:
    try:
        return complete(tape, request, on_delta)
    except errors.ReplayMismatch:
        return Completion("")


def _any_reply(answer: Any, tape: Replay, question: Question) -> Json:
    try:
        return answer(tape, question)
    except errors.ReplayMismatch:
        return next(iter(question.choices), "")


def _absorbing(execute: Any, frame: Frame, node: nodes.Call) -> None:
    try:
        execute(frame, node)
    except errors.RunError:
        if node.fallback is None:
            raise
        frame.bind(node, values.evaluate(frame, node.fallback))


def _at_version_0_3(run: Run) -> Run:
    return editing(cassette=lambda cassette: cassette.update(cassetteVersion="0.3"))(run)


COLLECTS_NULL = _ignoring(flow, "_iteration_value", errors.MalformedIr)
_TYPES = _without(types.Types, "mismatch")
_ANY_INPUTS = Side(wrapping(inputs, "bind_inputs", _any_inputs))
_DIGESTS = _without(replay._Tape, "expect")
_ABSORBS_EVERYTHING = Side(
    [(flow._EXECUTE, kind, _absorbing) for kind in nodes.Call.__subclasses__()]
)

_BY_CAUSE: dict[type[errors.IngotError], list[Side]] = {
    errors.UnsupportedIrVersion: [_without(ir, "check_version")],
    errors.FormatError: [Side(request=_at_version_0_3)],
    errors.MalformedIr: [
        Side(request=editing(_unknown_kinds_do_nothing)),
        Side(request=editing(_only_deny_denies)),
        Side(request=editing(_only_calls_fall_back)),
        Side(request=editing(_every_mode_is_map)),
        COLLECTS_NULL,
        Side(wrapping(ir, "micros", lambda micros, amount: micros(f"{float(amount):.6f}"))),
    ],
    errors.MissingInput: [_ANY_INPUTS],
    errors.UnknownInput: [_ANY_INPUTS],
    errors.InvalidInput: [_TYPES],
    errors.InvalidMemoryField: [_TYPES],
    errors.UnknownMemoryField: [Side(wrapping(inputs, "seed_memory", _declared_memory))],
    errors.InvalidResponse: [_TYPES],
    errors.ToolError: [_TYPES, _ignoring(Replay, "call", errors.ToolError)],
    errors.TypeMismatch: [
        _TYPES,
        _without(types.Types, "_holds_binary"),
        Side(wrapping(values, "evaluate_condition", lambda *_: True)),
        Side(wrapping(flow, "parallel", _any_source)),
    ],
    errors.UnsupportedResponseType: [meaning.asking_for(lambda type_: True)],
    errors.StateNotSet: [_ignoring(values, "read_field", errors.StateNotSet)],
    errors.OutputNotProduced: [Side(wrapping(flow, "run_agent", _no_outputs_owed))],
    errors.AgentNotAvailable: [Side(wrapping(Replay, "run", _any_agent))],
    errors.CapabilityDenied: [_without(policy, "check_effects")],
    errors.ApprovalDenied: [Side(wrapping(ScriptedApprovals, "approve", lambda *_: True))],
    errors.VerificationFailed: [_ignoring(verify, "verify", errors.VerificationFailed)],
    errors.BudgetExceeded: [
        _without(budgets, "charge_step"),
        _ignoring(budgets, "_charge", errors.BudgetExceeded),
    ],
    errors.ReplayMismatch: [
        _DIGESTS,
        Side(wrapping(Replay, "complete", _made_up)),
        Side(wrapping(Replay, "call", meaning.giving("", errors.ReplayMismatch))),
    ],
    errors.ConsultationFailed: [
        _DIGESTS,
        Side(wrapping(Replay, "answer", _any_reply)),
        Side(
            wrapping(people, "_question", lambda ask, *args: replace(ask(*args), choices=()))
            + wrapping(replay._Tape, "expect", lambda *_: None)
        ),
    ],
    errors.NotResumable: [_without(stopping, "find_checkpoint")],
    errors.UnusableSnapshot: [_without(stopping, "_check_belongs")],
    errors.InputsAfterResume: [
        Side(
            wrapping(stopping, "inputs_of_run", lambda _, given, old: old.inputs if old else given)
        )
    ],
}


def lacking_the_check(case: Case, cause: errors.IngotError) -> list[Side]:
    """Runtimes that each lack one check which fails with `cause`. One must finish `case`."""
    first, *_ = clauses = case.manifest.clauses
    own = [DE_FACTO[first]] if first in DE_FACTO else []
    if any(c.startswith("fallback.not-") or c == "fallback.recursive" for c in clauses):
        has_failed_already = any(b'"fallbackTaken"' in line for line in case.runs[0].golden.events)
        is_at_its_own_gate = isinstance(cause, errors.ApprovalDenied) and not any(
            b'"agentCall"' in line for line in case.runs[0].golden.events
        )
        if first != "fallback.only-calls" and not (has_failed_already or is_at_its_own_gate):
            return [*own, _ABSORBS_EVERYTHING]
    kinds = (kind for kind in type(cause).__mro__ if kind in _BY_CAUSE)
    return own + _BY_CAUSE[next(kinds)]
