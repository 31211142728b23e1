"""Runtime bugs that Ingot's changelog tells of, and others that once passed, each fail a case."""

from contextlib import suppress

import pytest
from msgspec.structs import replace

from contrary import unchecked
from contrary.in_process import answers, judged
from contrary.side import Side, each_event, wrapping
from ingot_conform.suite.selection import find_cases
from ingot_ref import Replay, ScriptedApprovals, errors
from ingot_ref.document import nodes, types
from ingot_ref.formats.prices import Spend
from ingot_ref.interpreter import budgets, flow, values


def gates_after_a_call(decision):
    def lose_the_operator(charge, frame, callee):
        approvals = ScriptedApprovals(otherwise=decision)
        frame.world.options = replace(frame.world.options, approvals=approvals)
        charge(frame, callee)

    return Side(wrapping(budgets, "charge_callee", lose_the_operator))


def guard_is_read_once(loop, frame, node):
    holds = node.guard is None or values.evaluate_condition(frame, node.guard)
    loop(frame, replace(node, guard=None, max_iterations=node.max_iterations if holds else 0))


def binary_types_are_unknown(mismatch, known, value, type_):
    return "unknown type" if type_ in types.BINARY else mismatch(known, value, type_)


def stale_row_is_a_failed_tool(call, replay, invocation):
    with suppress(errors.ReplayMismatch):
        return call(replay, invocation)
    raise errors.ToolError("the recording does not match")


def writes_are_discarded(fan_out, frame, node):
    state = dict(frame.state)
    fan_out(frame, node)
    frame.state = state


def no_reason(plus, *args):
    spend = plus(*args)
    return replace(spend, unpriced=dict.fromkeys(spend.unpriced, ""))


def changing(name, key, change):
    return each_event(lambda e: e | {key: change(e[key])} if e["event"] == name else e)


BUGS = {
    "gates after a sub-agent are denied": ("approvals.each-time", gates_after_a_call(False)),
    "gates after a sub-agent are granted": ("approvals.each-time", gates_after_a_call(True)),
    "an unbound last node gives null": ("flow.map-result", unchecked.COLLECTS_NULL),
    "a guard is read once": ("flow.loop-guard", Side(wrapping(flow, "loop", guard_is_read_once))),
    "loops count from 0": (
        "flow.loop-count",
        changing("loopIteration", "iteration", lambda n: n - 1),
    ),
    "an unchecked verifier passes": (
        "verify.not-performed",
        changing("verified", "outcome", lambda was: "passed" if was == "notPerformed" else was),
    ),
    "file is an unknown type": (
        "tools.binary",
        Side(wrapping(types.Types, "mismatch", binary_types_are_unknown)),
    ),
    "cost is never charged": ("cost.enforced", Side(wrapping(Spend, "plus", lambda _, s, *a: s))),
    "a stale tool row is absorbed": (
        "fallback.not-stale",
        Side(wrapping(Replay, "call", stale_row_is_a_failed_tool)),
    ),
    "a write in a fan-out is discarded": (
        "flow.map-keeps-effects",
        Side([(flow._EXECUTE, nodes.Parallel, writes_are_discarded)]),
    ),
    "an unpriced model has no reason": (
        "cost.unpriced-reason",
        Side(wrapping(Spend, "plus", no_reason)),
    ),
}
ENTRIES = find_cases()


@pytest.mark.parametrize("bug", BUGS)
def test_the_bug_fails_a_case_of_its_clause_on_what_the_specs_state(bug):
    clause, side = BUGS[bug]
    cases = [entry.load() for entry in ENTRIES if entry.manifest.clauses[0] == clause]
    assert cases[0].manifest.basis == ("advice" if clause == "cost.unpriced-reason" else "spec")
    done = answers(cases, [side])
    assert "fail" in {judged(case, done[case.name], "spec").verdict for case in cases}
