"""A correct runtime that goes the other way wherever the specs allow a choice."""

import sys

from msgspec.structs import replace

from ingot_ref import adapter, errors, events
from ingot_ref.document import nodes
from ingot_ref.hosts.replay import Replay
from ingot_ref.interpreter import budgets, flow
from ingot_ref.interpreter.kinds import calls
from ingot_ref.interpreter.protocols import NullSink

run, callee_frame = Replay.run, flow._callee_frame
charge_callee, step_limit = budgets.charge_callee, budgets.step_limit
fan_out = flow.parallel


def strict_run(self, ir, *, sink, **others):
    """It refuses on load what it can, says so with an event, and minds rows that are left over."""
    said = []
    emit, sink.emit = sink.emit, lambda event: (said.append(event), emit(event))
    try:
        if any(node.response_type in ("file", "bytes") for node in ir.nodes):
            raise errors.MalformedIr("a model cannot be asked for that")
        report = run(self, ir, sink=sink, **others)
    except errors.RunError as error:
        if not said:
            emit(events.RunFailed(str(error)))
        raise
    if not report.resumption and self.left_over():
        raise errors.ReplayMismatch(self.left_over())
    return report


def quiet_frame(caller, agent):
    callee = callee_frame(caller, agent)
    callee.emit = NullSink().emit
    return callee


def charge_tokens_only(frame, callee):
    callee.steps = 0
    charge_callee(frame, callee)


def budget_first(frame, node):
    held, emit = [], frame.emit
    frame.emit = held.append
    try:
        return calls.llm_call(frame, node)
    except errors.BudgetExceeded:
        held.clear()
        raise
    finally:
        frame.emit = emit
        for event in held:
            emit(event)


def drained(frame, node):
    """After an element fails, the others are still announced."""
    passes, emit = [], frame.emit
    frame.emit = lambda event: (passes.append(event), emit(event))
    try:
        fan_out(frame, node)
    except errors.RunError:
        own = [e for e in passes if isinstance(e, events.MapIteration) and e.node == node.id]
        for index in range(len(own), own[0].total if own else 0):
            emit(replace(own[0], index=index))
        raise
    finally:
        frame.emit = emit


if __name__ == "__main__":
    Replay.run = strict_run
    flow._callee_frame = quiet_frame
    budgets.charge_callee = charge_tokens_only
    budgets.step_limit = lambda frame: min(step_limit(frame), 50)
    flow._EXECUTE[nodes.LlmCall] = calls.with_fallback(budget_first, "model")
    flow._EXECUTE[nodes.Parallel] = drained
    sys.exit(adapter.main(sys.argv[1]))
