"""The other side of each de-facto clause about what a run does."""

import operator
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from contrary.choices import POLICY_ON_LOAD
from contrary.side import Object, Side, editing, forms_in, wrapping
from ingot_conform.suite import builder
from ingot_ref import Artifact, Price, Question, Replay, Spend, ToolInvocation, Usage, errors
from ingot_ref.document import ir, nodes, types
from ingot_ref.interpreter import budgets, flow, operators, values
from ingot_ref.interpreter.frame import Frame
from ingot_ref.interpreter.kinds import calls, stores
from ingot_ref.io.jsonio import Json

_ORDERINGS = ("<", "<=", ">", ">=")
_MOST_PASSES = 1000


def giving(default: Json, *faults: type[Exception]) -> Callable[..., Json]:
    """A wrapper that gives `default` in place of one of `faults`."""

    def wrapper(original: Any, *args: object) -> Json:
        try:
            return original(*args)
        except faults:
            return default

    return wrapper


def _mended(document: Object) -> None:
    """Each missing field gets a default, and each name that leads nowhere is made good."""
    ids = {node["id"] for node in document["nodes"]}
    defaults: dict[str, Object] = {
        "branch": {"condition": builder.literal(False)},
        "artifact.emit": {"value": builder.literal(None)},
        "loop": {"maxIterations": 1},
        "parallel": {"binder": "item"},
        "verify": {"verifier": "check"},
        "state.write": {"field": "value"},
    }
    for node in [document, *document["nodes"]]:
        node |= defaults.get(node.get("kind", ""), {}) | node
        links = ("entry", "next", "then", "else", "body")
        node |= {key: None for key in links if key in node and node[key] not in ids}
        if "output" in node:
            document["outputs"].setdefault(node["output"], "artifact<json>")
        if "tool" in node:  # Of two grants of one tool, the first counts.
            document.setdefault("tools", []).append(builder.tool(node["tool"].partition(":")[2]))


def _undeclared_is_anything(fault: Any, known: Any, value: Json, type_: Any, *rest: Any) -> Any:
    is_declared = not isinstance(type_, str) or type_ in (*types.BUILT_IN, *known.records)
    return fault(known, value, type_, *rest) if is_declared else None


def _whole_floats_fit(fault: Any, known: Any, value: Json, type_: Any, *rest: Any) -> Any:
    fits = type_ == "int" and type(value) is float and value.is_integer()
    return None if fits else fault(known, value, type_, *rest)


def _only_the_path(call: Any, replay: Replay, invocation: ToolInvocation) -> Json:
    result = call(replay, invocation)
    is_file = invocation.tool.signature.result == "file" and type(result) is dict
    return {key: result[key] for key in result if key == "path"} if is_file else result


def asking_for(is_allowed: Callable[[str], bool]) -> Side:
    def request(make: Any, frame: Frame, node: nodes.LlmCall) -> Any:
        if not is_allowed(node.response_type):
            return make(frame, node)
        made = make(frame, replace(node, response_type="json"))
        return replace(made, response_type=node.response_type)

    return Side(wrapping(calls, "_completion_request", request))


def _open_set(document: Object) -> None:
    for form in forms_in(document["nodes"]):
        if form["kind"] == "ref" and form["scope"] not in ("input", "state", "memory"):
            form["scope"] = "binding"
        for part in form["parts"] if form["kind"] == "template" else ():
            part["kind"] = "text" if isinstance(part["value"], str) else "value"
        is_open = {
            "unary": form.get("op") not in operators.UNARY,
            "binary": form.get("op") not in operators.BINARY,
            "builtin": form.get("name") not in operators.BUILTINS or not form.get("args"),
        }
        if is_open.get(form["kind"]):
            form |= builder.literal(None)


def _equality_after(change: Callable[[Json], Json]) -> Side:
    def compare(original: Any, left: Json, right: Json) -> Json:
        return original(change(left), change(right))

    return Side(wrapping(operators.BINARY, ("==", "!="), compare))


def _as_a_number(value: Json) -> Json:
    return float(value) if type(value) in (int, bool) and abs(value) < 2**53 else value


def _loosely(value: Json) -> Json:
    if type(value) is str:
        return unicodedata.normalize("NFC", value)
    return round(value, 9) if type(value) is float else object() if _is_container(value) else value


def _is_container(value: Json) -> bool:
    return type(value) in (list, dict)


def _in_32_bits(calculate: Any, left: Json, right: Json) -> Json:
    result = calculate(left, right)
    is_whole = type(result) is int or (type(result) is float and result.is_integer())
    return (int(result) + 2**31) % 2**32 - 2**31 if is_whole else result


def _short_circuit(evaluate: Any, frame: Frame, form: ir.Binary) -> Json:
    if form.op not in ("&&", "||"):
        return evaluate(frame, form)
    left = bool(values.evaluate(frame, form.lhs))
    return left if left == (form.op == "||") else bool(values.evaluate(frame, form.rhs))


def _in_bytes(length: Any, value: Json) -> Json:
    return len(value.encode()) if type(value) is str else length(value)


def _as_python_prints(render: Any, value: Json, type_: str = "string") -> Json:
    return render(value, type_) if type_ == "json" and value is not None else str(value)


def _any_guard(loop: Any, frame: Frame, node: nodes.Loop) -> None:
    guard = node.guard
    if isinstance(guard, ir.Constant):
        guard = replace(guard, value=bool(guard.value))
    loop(frame, replace(node, guard=guard))


def _last_nodes_bind(document: Object) -> None:
    """The result of a body's last node is collected, whether or not it has a `binding`."""
    by_id = {node["id"]: node for node in document["nodes"]}
    for fan_out in (node for node in document["nodes"] if node["kind"] == "parallel"):
        last = by_id.get(fan_out.get("body"), {})
        while last.get("next") in by_id:
            last = by_id[last["next"]]
        last.setdefault("binding", "$collected")


def _at_the_last_token(overrun: Any, budget: object, left: int | None, spent: Spend) -> Any:
    return overrun(budget, -1 if left == 0 else left, spent)


def _few_passes(loop: Any, frame: Frame, node: nodes.Loop) -> None:
    if (node.max_iterations or 0) > _MOST_PASSES:
        raise errors.BudgetExceeded("steps", _MOST_PASSES)
    loop(frame, node)


def _binder_stays(fan_out: Any, frame: Frame, node: nodes.Parallel) -> None:
    fan_out(frame, node)
    for element in values.evaluate(frame, node.source):
        frame.bindings[node.binder] = element


def _less_cache_reads(tokens_left: Any, frame: Frame) -> Json:
    left = tokens_left(frame)
    return None if left is None else left - frame.usage.cache_read_tokens


def _cached_besides(picos: Any, price: Price, usage: Usage) -> Json:
    return picos(price, replace(usage, input_tokens=usage.input_tokens + usage.cache_read_tokens))


def _same_letters(plus: Any, spend: Spend, usage: Any, prices: Any, currency: str) -> Json:
    return plus(spend, usage, [price for price in prices if price.currency == currency], currency)


def _empty_output(run_agent: Any, frame: Frame, entry: str | None) -> None:
    run_agent(frame, entry)
    if frame.call_depth and not frame.outputs:
        frame.outputs["none"] = Artifact("none", "text", "")


def _tidied(answer: Any, replay: Replay, question: Question) -> Json:
    reply = answer(replay, question)
    if not (question.choices or reply.strip()):
        raise errors.NoAnswer("the answer is blank")
    return reply if question.choices else reply.strip()


def _no_arguments_to_a_check(document: Object) -> None:
    for node in document["nodes"]:
        if node["kind"] == "verify":
            node.pop("args", None)


def _first_wins(emit: Any, frame: Frame, node: nodes.Emit) -> None:
    earlier = dict(frame.outputs)
    emit(frame, node)
    frame.outputs |= earlier


def _joining(add: Any, left: Json, right: Json) -> Json:
    with suppress(errors.TypeMismatch):
        return add(left, right)
    return operator.add(left, right) if type(left) is type(right) in (str, list) else 0


SIDES = {
    "startup.node-fields": Side(
        wrapping(types.Types, "_fault", _undeclared_is_anything)
        + wrapping(types.Types, "declares", lambda *_: True),
        request=editing(_mended),
    ),
    "types.int-token": Side(wrapping(types.Types, "_fault", _whole_floats_fit)),
    "types.file-fields": Side(wrapping(Replay, "call", _only_the_path)),
    "model.not-requestable-within": asking_for(lambda type_: type_ not in types.BINARY),
    "values.unresolved": Side(
        wrapping(values, "_reference", giving(None, errors.MalformedIr, errors.TypeMismatch))
    ),
    "values.store-ref": Side(
        wrapping(values, "_reference", lambda read, f, ref: read(f, replace(ref, scope="binding")))
    ),
    "values.closed-set": Side(request=editing(_open_set)),
    "values.strict-equality": _equality_after(_as_a_number),
    "values.deep-equality": _equality_after(_loosely),
    "values.number-kinds": Side(wrapping(operators.BINARY, ("+", "-"), _in_32_bits)),
    "values.operand-kinds": Side(
        wrapping(operators.BINARY, "+", _joining)
        + wrapping(operators.BINARY, "-", giving(0, errors.TypeMismatch))
        + wrapping(operators.BINARY, _ORDERINGS, giving(False, errors.TypeMismatch))
        + wrapping(operators.BUILTINS, ["len"], giving(0, errors.TypeMismatch))
    ),
    "values.len-units": Side(wrapping(operators.BUILTINS, "len", _in_bytes)),
    "values.ill-typed": Side(
        wrapping(values, "_binary", _short_circuit)
        + wrapping(operators.UNARY, "!", lambda _, value: not value)
    ),
    "templates.rendering": Side(wrapping(values, "render", _as_python_prints)),
    "templates.json": Side(wrapping(values, "render", lambda render, value, *_: render(value))),
    "flow.guard-boolean": Side(wrapping(flow, "loop", _any_guard)),
    "flow.map-scope": Side(wrapping(flow, "parallel", _binder_stays)),
    "flow.map-unbound": Side(request=editing(_last_nodes_bind)),
    "policy.when-reached": POLICY_ON_LOAD,
    "budgets.cache-reads": Side(wrapping(budgets, "tokens_left", _less_cache_reads)),
    "budgets.last-token": Side(wrapping(budgets, "overrun", _at_the_last_token)),
    "budgets.no-own-limits": Side(wrapping(flow, "loop", _few_passes)),
    "cost.cached-within-input": Side(wrapping(Price, "picos", _cached_besides)),
    "cost.currency-case": Side(wrapping(Spend, "plus", _same_letters)),
    "agents.no-output": Side(wrapping(flow, "run_agent", _empty_output)),
    "consult.verbatim": Side(wrapping(Replay, "answer", _tidied)),
    "verify.arguments": Side(request=editing(_no_arguments_to_a_check)),
    "artifacts.last-wins": Side(wrapping(stores, "artifact_emit", _first_wins)),
}
