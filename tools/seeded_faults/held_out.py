"""Faults that the tests leave out, to save time: more of the reference, and some in Node."""

from typing import Any

from msgspec.structs import replace

from ingot_ref import errors, events
from ingot_ref.document import ir, nodes, types
from ingot_ref.formats import prices
from ingot_ref.hosts import replay
from ingot_ref.interpreter import budgets, inputs, operators, policy, stopping, values
from ingot_ref.interpreter.frame import Frame

from .patching import Call, at_node, fault


@fault(events, "AgentCall", "events.fields")
def callee_named_without_its_package(event: Call, node: str, agent: str) -> Any:
    return event(node, agent.rpartition(".")[2])


@fault(operators.BINARY, ">", "values.ordering")
def above_includes_equal(above: Call, left: Any, right: Any) -> Any:
    return operators.BINARY[">="](left, right)


@fault(operators.BINARY, "!=", "values.equality")
def strings_differ_only_by_letters(differ: Call, left: Any, right: Any) -> Any:
    both = type(left) is type(right) is str
    return differ(left.lower(), right.lower()) if both else differ(left, right)


@fault(operators.BUILTINS, "len", "values.len")
def length_of_a_list_is_its_last_index(length: Call, value: Any) -> Any:
    return length(value) - 1 if type(value) is list else length(value)


@at_node(nodes.Parallel, "flow.map-source")
def lone_value_is_a_list_of_one(parallel: Call, frame: Frame, node: nodes.Parallel) -> None:
    is_list = type(values.evaluate(frame, node.source)) is list
    parallel(frame, node if is_list else replace(node, source=ir.ListOf([node.source])))


@at_node(nodes.Parallel, "flow.map-result")
def null_results_dropped(parallel: Call, frame: Frame, node: nodes.Parallel) -> None:
    parallel(frame, node)
    if node.binding:
        frame.bindings[node.binding] = [item for item in frame.bindings[node.binding] if item]


@at_node(nodes.Loop, "flow.loop-bound")
def one_pass_too_few(loop: Call, frame: Frame, node: nodes.Loop) -> None:
    loop(frame, replace(node, max_iterations=(node.max_iterations or 0) - 1))


@at_node(nodes.StateRead, "memory.scope")
def read_ignores_its_scope(read: Call, frame: Frame, node: nodes.StateRead) -> None:
    read(frame, replace(node, scope=None) if node.field in frame.state else node)


@at_node(nodes.Verify, "verify.outcome")
def condition_never_evaluated(verify: Call, frame: Frame, node: nodes.Verify) -> None:
    verify(frame, replace(node, condition=None))


@fault(inputs, "seed_memory", "memory.undeclared")
def undeclared_memory_dropped(seed: Call, frame: Frame, stored: dict[str, Any]) -> None:
    seed(frame, {name: stored[name] for name in stored if name in frame.program.ir.persistent})


@fault(errors.ApprovalDenied, "__init__", "fallback.not-people")
def fallback_absorbs_a_refused_gate(init: Call, error: Any, *arguments: Any) -> None:
    init(error, *arguments)
    error.absorbable = True


@fault(policy, "check_effects", "consult.policy")
def human_needs_no_rule(check: Call, frame: Frame, effects: list[str]) -> None:
    check(frame, [effect for effect in effects if effect != "human"])


@fault(budgets, "tokens_left", "budgets.tokens")
def output_tokens_are_free(left: Call, frame: Frame) -> Any:
    return None if left(frame) is None else left(frame) + frame.usage.output_tokens


@fault(prices.Spend, "plus", "cost.exact")
def cost_rounded_to_cents(plus: Call, *arguments: Any) -> Any:
    spend = plus(*arguments)
    return replace(spend, micros=round(spend.micros, -4), picos=0)


@fault(stopping, "inputs_of_run", "resumption.inputs")
def new_inputs_ignored_on_resuming(choose: Call, supplied: Any, snapshot: Any) -> Any:
    return choose({} if snapshot else supplied, snapshot)


@fault(types, "is_optional", "types.optional")
def optional_field_must_be_there(is_optional: Call, type_: Any) -> bool:
    return False


@fault(replay.Replay, "call", "tools.value-or-error")
def null_result_is_no_result(call: Call, tape: Any, invocation: Any) -> Any:
    if (result := call(tape, invocation)) is None:
        raise errors.ToolError("the row has no value")
    return result


IN_NODE = {
    "slash-escaped": (
        "json.escapes",
        'typeof value !== "object") return JSON.stringify(value);',
        'typeof value !== "object") return JSON.stringify(value).replaceAll("/", "\\\\/");',
    ),
    "keys-by-locale": (
        "json.key-order",
        "Buffer.compare(Buffer.from(a), Buffer.from(b))",
        "a.localeCompare(b)",
    ),
    "floats-as-javascript": ("json.floats", "return float(value);", "return String(value);"),
    "integers-as-doubles": (
        "json.integers",
        '"bigint") return String(value);',
        '"bigint") return String(Number(value));',
    ),
    "indented-by-four": ("json.pretty", 'print(value, "\\n", "  ")', 'print(value, "\\n", "    ")'),
    "markdown-as-txt": ("artifacts.files", 'markdown: "md"', 'markdown: "txt"'),
    "parts-joined-by-lf": ("digests.request-bytes", 'parts.join("\\0")', 'parts.join("\\n")'),
    "temperature-hashed": ("digests.not-context", 'name !== "temperature" && ', ""),
    "model-defaults-to-nothing": ("events.defaults", 'row.model ?? "replay"', 'row.model ?? ""'),
    "node-started-without-kind": ("events.fields", "node: id, kind: node.kind", "node: id"),
    "any-item-will-do": ("types.list", "value.every((item)", "value.some((item)"),
    "null-is-no-json": ("types.json", "(value) => value !== undefined", "(value) => value != null"),
    "first-field-only": ("values.ref", "fields.reduce(field", "fields.slice(0, 1).reduce(field"),
    "parts-joined-by-a-space": ("templates.parts", 'part)).join("")', 'part)).join(" ")'),
    "last-token-refused": ("budgets.tokens", "exceeds(tokens,", "exceeds(tokens + 1,"),
    "nodes-in-file-order": (
        "flow.region",
        "id = node.next;",
        "id = ir.nodes[ir.nodes.indexOf(node) + 1]?.id;",
    ),
}
"""Edits of the Node skeleton: the guilty clause, a piece of its source, and what replaces that."""
