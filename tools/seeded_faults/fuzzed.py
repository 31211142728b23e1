"""The faults on which the fuzzer is measured, as well as blame."""

import json
import os
import signal
import time
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from ingot_ref import Usage, errors, events
from ingot_ref.document import nodes, types
from ingot_ref.formats import artifacts, prices
from ingot_ref.interpreter import (
    budgets,
    operators,
    protocols,
    stopping,
    values,
)
from ingot_ref.interpreter.frame import Frame
from ingot_ref.interpreter.kinds import calls
from ingot_ref.io import jsonio

from .patching import Call, at_node, fault

# Policy and budgets


@fault(calls, "check_effects", "policy.absent")
def absent_rule_allows(check: Call, frame: Frame, effects: list[str]) -> None:
    check(frame, [e for e in effects if e == "secret_access" or e in frame.program.ir.policy])


@fault(calls, "check_effects", "policy.every-effect")
def only_first_effect_checked(check: Call, frame: Frame, effects: list[str]) -> None:
    check(frame, effects[:1])


@fault(budgets, "step_limit", "budgets.steps")
def last_step_refused(limit: Call, frame: Frame) -> Any:
    return limit(frame) - 1


@fault(budgets, "tokens_left", "budgets.tokens")
def one_token_too_many(left: Call, frame: Frame) -> Any:
    return None if left(frame) is None else left(frame) + 1


@fault(budgets, "tokens_left", "budgets.cache-reads")
def cache_reads_counted(left: Call, frame: Frame) -> Any:
    return None if left(frame) is None else left(frame) - frame.usage.cache_read_tokens


@fault(prices.Price, "picos", "cost.cache-read")
def cache_rate_ignored(picos: Call, price: prices.Price, usage: Usage) -> Any:
    return picos(price, replace(usage, cache_read_tokens=0))


@fault(budgets, "charge_callee", "agents.usage")
def callee_tokens_dropped(charge: Call, frame: Frame, callee: Frame) -> None:
    frame.steps += callee.steps


@fault(stopping, "restore", "resumption.counters")
def resuming_forgets_steps(restore: Call, frame: Frame, snapshot: Any) -> Any:
    return restore(frame, replace(snapshot, steps=0))


# Digests and templates


@fault(protocols.CompletionRequest, "parts", "digests.request-bytes")
def system_prompt_not_hashed(parts: Call, request: protocols.CompletionRequest) -> Any:
    return parts(replace(request, system=None))


@fault(protocols.CompletionRequest, "parts", "digests.not-context")
def context_sorted(parts: Call, request: protocols.CompletionRequest) -> Any:
    return parts(replace(request, context=sorted(request.context)))


@fault(values, "render", "templates.json")
def json_part_compact(render: Call, value: Any, *type_: str) -> Any:
    return render(value)


@fault(values, "render", "templates.rendering")
def null_part_spelt_out(render: Call, value: Any, *type_: str) -> Any:
    return "null" if value is None else render(value, *type_)


# Values and their bytes


@fault(jsonio, "pretty", "json.floats")
def floats_as_python_prints_them(pretty: Call, value: Any) -> bytes:
    return json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False).encode()


@fault(jsonio, "pretty", "json.key-order")
def keys_in_utf16_order(pretty: Call, value: Any) -> bytes:
    def by_code_unit(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        return dict(sorted(pairs, key=lambda pair: pair[0].encode("utf-16-be")))

    return jsonio.as_given(json.loads(pretty(value), object_pairs_hook=by_code_unit))[:-1]


@fault(operators.BUILTINS, "len", "values.len-units")
def length_in_utf16_units(length: Call, value: Any) -> Any:
    return len(value.encode("utf-16-be")) // 2 if type(value) is str else length(value)


@fault(operators.BINARY, "==", "values.strict-equality")
def one_equals_one_point_zero(equal: Call, left: Any, right: Any) -> Any:
    return left == right if {type(left), type(right)} == {int, float} else equal(left, right)


@fault(operators.BINARY, "<=", "values.ordering")
def at_most_is_less_than(at_most: Call, left: Any, right: Any) -> Any:
    return operators.BINARY["<"](left, right)


@fault(types.Types, "mismatch", "types.no-coercion")
def a_boolean_is_an_int(mismatch: Call, known: types.Types, value: Any, type_: str) -> Any:
    return None if (type(value), type_) == (bool, "int") else mismatch(known, value, type_)


@fault(artifacts.Artifact, "content", "artifacts.files")
def prose_gets_a_newline(content: Call, artifact: artifacts.Artifact) -> Any:
    return content(artifact).removesuffix(b"\n") + b"\n"


# Nodes


@at_node(nodes.Loop, "flow.loop-bound")
def one_pass_too_many(loop: Call, frame: Frame, node: nodes.Loop) -> None:
    extra = node.guard is not None
    loop(frame, replace(node, max_iterations=(node.max_iterations or 0) + extra))


@fault(errors.CallFailed, "__init__", "fallback.not-stale")
def fallback_absorbs_a_stale_row(init: Call, error: Any, callee: str, cause: Exception) -> None:
    init(error, callee, cause)
    error.absorbable |= isinstance(cause, errors.ReplayMismatch)


@at_node(nodes.Verify, "verify.ends-run")
def failed_check_goes_on(verify: Call, frame: Frame, node: nodes.Verify) -> None:
    with suppress(errors.VerificationFailed):
        verify(frame, node)


@at_node(nodes.StateWrite, "state.validated")
def write_unchecked(write: Call, frame: Frame, node: nodes.StateWrite) -> None:
    store = frame.memory if node.scope == "memory" else frame.state
    store[node.field] = values.evaluate(frame, node.value)
    frame.emit(events.StateWritten(node.id, node.field))


@at_node(nodes.Emit, "artifacts.last-wins")
def first_emit_wins(emit: Call, frame: Frame, node: nodes.Emit) -> None:
    earlier = dict(frame.outputs)
    emit(frame, node)
    frame.outputs |= earlier


@fault(events, "ToolCall", "events.fields")
def tool_named_without_transport(event: Call, node: str, tool: str, effects: Any) -> Any:
    return event(node, tool.removeprefix("mcp:"), effects)


@at_node(nodes.Parallel, None)
def crash_on_empty_fan_out(parallel: Call, frame: Frame, node: nodes.Parallel) -> None:
    if values.evaluate(frame, node.source) == []:
        os.kill(os.getpid(), signal.SIGTERM)
    parallel(frame, node)


@at_node(nodes.Loop, None)
def hang_on_bound_of_zero(loop: Call, frame: Frame, node: nodes.Loop) -> None:
    time.sleep(0 if node.max_iterations else 600)
    loop(frame, node)
