"""Runs an agent, a region, and the nodes that contain other nodes (Runtime 0.1 §4, §5)."""

from collections.abc import Callable
from typing import Any

from ingot_ref import events, limits
from ingot_ref.document import nodes, types
from ingot_ref.document.problems import dangling, nothing_to_collect, too_deep
from ingot_ref.errors import (
    AgentNotAvailable,
    LimitExceeded,
    MalformedIr,
    OutputNotProduced,
    RunError,
    SubAgentFailed,
    TypeMismatch,
    listing,
)
from ingot_ref.interpreter import budgets, policy, sizes
from ingot_ref.interpreter.frame import Frame
from ingot_ref.interpreter.inputs import bind_inputs, seed_memory
from ingot_ref.interpreter.kinds import calls, people, stores, verify
from ingot_ref.interpreter.values import evaluate, evaluate_arguments, evaluate_condition
from ingot_ref.io.jsonio import Json


class Stopped(Exception):
    """The run reached the checkpoint at which it was asked to stop."""

    def __init__(self, checkpoint: nodes.Checkpoint) -> None:
        self.checkpoint = checkpoint


def run_agent(frame: Frame, entry: str | None) -> None:
    """Run an agent from the node `entry`, emitting every event from `runStarted` to the last."""
    ir = frame.program.ir
    frame.emit(events.RunStarted(ir.agent, frame.world.provider.name))
    try:
        run_region(frame, entry)
        if missing := ir.outputs.keys() - frame.outputs:  # [artifacts.all-emitted]
            message = f"the flow ended without emitting {listing(missing)}"
            raise OutputNotProduced(message).about(*missing)
    except RunError as error:
        frame.emit(events.RunFailed(str(error)))
        raise
    frame.emit(events.RunFinished(frame.steps, frame.usage))


def run_region(frame: Frame, node_id: str | None) -> None:
    """Run the nodes from `node_id` to the end of its region, following each `next`."""
    by_id, emit = frame.program.nodes, frame.emit
    while node_id is not None:  # [flow.region] [flow.empty]
        node = by_id.get(node_id)
        if node is None:
            raise dangling(node_id).error()
        emit(events.NodeStarted(node_id, node.kind))
        try:
            _EXECUTE[type(node)](frame, node)
        except RunError as error:
            if error.node is None:
                error.node = node_id
            raise
        except MemoryError:  # Many values can fill the memory although each is within its limit.
            raise LimitExceeded("the run's values are too large for the available memory") from None
        node_id = node.next  # [flow.nesting]


def branch(frame: Frame, node: nodes.Branch) -> None:
    taken = evaluate_condition(frame, node.condition)
    frame.emit(events.BranchTaken(node.id, "then" if taken else "else"))
    run_region(frame, node.then if taken else node.otherwise)  # [flow.branch]


def loop(frame: Frame, node: nodes.Loop) -> None:
    """Run the body up to `maxIterations` times, checking any guard before each pass."""
    # [flow.loop-bound] [budgets.no-own-limits] [budgets.wide-limits]
    for iteration in range(1, (node.max_iterations or 0) + 1):
        # [flow.loop-guard]
        if node.guard is not None and not evaluate_condition(frame, node.guard):
            break
        frame.emit(events.LoopIteration(node.id, iteration))  # [flow.loop-count]
        run_region(frame, node.body)


def parallel(frame: Frame, node: nodes.Parallel) -> None:
    """Run the body once for each element, in order, and bind the list of results.

    The events are the same as if the elements had run concurrently (Runtime 0.6 §1).
    """
    source = evaluate(frame, node.source)
    if type(source) is not list:  # [flow.map-source]
        raise TypeMismatch(f"the `source` must be a list, and is {types.describe(source)}")
    last = frame.program.last_node(node.body)
    # [flow.map-scope]
    shadowed = {node.binder: frame.bindings[node.binder]} if node.binder in frame.bindings else {}
    results = []
    with frame.world.hooks.fan_out(frame, node, source) as elements:
        # [flow.map-sequential] [flow.map-event-order] [flow.map-failure] [budgets.in-fan-out]
        for index, element in enumerate(elements):
            frame.emit(events.MapIteration(node.id, index, len(source)))  # [flow.map-count]
            frame.bindings[node.binder] = element  # [flow.map]
            run_region(frame, node.body)  # [flow.map-keeps-effects]
            results.append(_iteration_value(frame, last))  # [flow.map-result] [fallback.in-fan-out]
    frame.bindings.pop(node.binder, None)
    frame.bindings.update(shadowed)
    frame.bind(node, sizes.checked_list(results))


def _iteration_value(frame: Frame, last: nodes.Node | None) -> Json:
    if last is None:  # [flow.map-unbound]
        return None
    if last.binding is None:
        raise nothing_to_collect(last.id).error()
    return frame.bindings.get(last.binding)


def agent_call(frame: Frame, node: nodes.AgentCall) -> Json:
    """Run a sub-agent and return its first output.

    The sub-agent starts a fresh run with its own policy, budgets and memory. It may take no more
    steps than the caller has left.
    """
    world = frame.world
    if node.agent not in world.agents:
        raise AgentNotAvailable(
            f"the agent `{node.agent}` is not available; these are: {listing(world.agents)}"
        )
    # [agents.human-unlisted]
    human = ["human"] if policy.consults(world, node.agent) else []  # [agents.human]
    policy.check_effects(frame, [*node.effects, *human])  # [agents.own-policy]
    budgets.charge_step(frame)
    frame.emit(events.AgentCall(node.id, node.agent))
    inputs = dict(evaluate_arguments(frame, node.args))
    try:
        callee = _callee_frame(frame, node.agent)
        bind_inputs(callee, inputs)  # [agents.fresh-run]
        seed_memory(callee, {})  # [agents.own-memory]
        run_agent(callee, callee.program.ir.entry)  # [agents.call]
    except RunError as error:
        raise SubAgentFailed(f"the agent `{node.agent}`", error) from error  # [agents.failure]
    budgets.charge_callee(frame, callee)
    # The "first output" is the first by name.
    # [agents.no-output]
    return callee.outputs[min(callee.outputs)].value if callee.outputs else None


def _callee_frame(caller: Frame, agent: str) -> Frame:
    world = caller.world
    program = world.hooks.program(world.agents[agent])
    # [agents.own-budget] [agents.steps-left]
    callee = Frame(program, world, budgets.step_limit(caller) - caller.steps)
    callee.call_depth = caller.call_depth + 1
    callee.region_depth += caller.region_depth
    if callee.call_depth > limits.CALL_DEPTH:
        raise LimitExceeded(f"agents call each other more than {limits.CALL_DEPTH} deep")
    if callee.region_depth > limits.REGION_DEPTH:
        raise too_deep().error()
    return callee


def checkpoint(frame: Frame, node: nodes.Checkpoint) -> None:
    frame.emit(events.Checkpoint(node.id, node.label or ""))  # [flow.checkpoint]
    if node is frame.stop_at:  # [resumption.stops] [resumption.event]
        frame.emit(events.RunStopped(node.id, node.label or ""))
        raise Stopped(node)


def malformed(frame: Frame, node: nodes.Malformed) -> None:
    raise MalformedIr(node.fault)


_EXECUTE: dict[type, Callable[[Frame, Any], None]] = {
    nodes.LlmCall: calls.with_fallback(calls.llm_call),
    nodes.ToolCall: calls.with_fallback(calls.tool_call),
    nodes.AgentCall: calls.with_fallback(agent_call),
    nodes.Branch: branch,
    nodes.Parallel: parallel,
    nodes.Loop: loop,
    nodes.Approval: people.approval,
    nodes.Consult: people.consult,
    nodes.Verify: verify.verify,
    nodes.StateRead: stores.state_read,
    nodes.StateWrite: stores.state_write,
    nodes.Emit: stores.artifact_emit,
    nodes.Checkpoint: checkpoint,
    nodes.Malformed: malformed,
}
