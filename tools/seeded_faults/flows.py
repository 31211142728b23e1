"""Faults in the flow of a run, and in what it keeps."""

from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from ingot_ref import errors, events
from ingot_ref.document import nodes
from ingot_ref.formats import artifacts
from ingot_ref.interpreter import flow, stopping, values
from ingot_ref.interpreter.frame import Frame

from .patching import Call, at_node, fault


@fault(events, "LoopIteration", "flow.loop-count")
def loop_counted_from_zero(event: Call, node: str, iteration: int) -> Any:
    return event(node, iteration - 1)


@fault(events, "MapIteration", "flow.map-count")
def fan_out_counted_from_one(event: Call, node: str, index: int, total: int) -> Any:
    return event(node, index + 1, total)


@at_node(nodes.Branch, "flow.branch")
def else_never_run(branch: Call, frame: Frame, node: nodes.Branch) -> None:
    branch(frame, replace(node, otherwise=None))


@at_node(nodes.Branch, "flow.branch-boolean")
def condition_is_truthy(branch: Call, frame: Frame, node: nodes.Branch) -> None:
    taken = bool(values.evaluate(frame, node.condition))
    frame.emit(events.BranchTaken(node.id, "then" if taken else "else"))
    flow.run_region(frame, node.then if taken else node.otherwise)


@at_node(nodes.Loop, "flow.loop-guard")
def guard_checked_once(loop: Call, frame: Frame, node: nodes.Loop) -> None:
    if node.guard is None or values.evaluate_condition(frame, node.guard):
        loop(frame, replace(node, guard=None, max_iterations=min(node.max_iterations or 0, 200)))


@at_node(nodes.Parallel, "flow.map-result")
def results_reversed(parallel: Call, frame: Frame, node: nodes.Parallel) -> None:
    parallel(frame, node)
    if node.binding:
        frame.bindings[node.binding].reverse()


@at_node(nodes.Checkpoint, "flow.checkpoint")
def checkpoint_is_silent(checkpoint: Call, frame: Frame, node: nodes.Checkpoint) -> None:
    if node.resumable:
        checkpoint(frame, node)


@fault(events, "Verified", "verify.not-performed")
def check_without_a_condition_passes(event: Call, node: str, verifier: str, outcome: str) -> Any:
    return event(node, verifier, outcome.replace("notPerformed", "passed"))


@fault(values, "read_field", "state.unset")
def unset_field_is_null(read: Call, *arguments: Any) -> Any:
    with suppress(errors.StateNotSet):
        return read(*arguments)
    return None


@at_node(nodes.Emit, "artifacts.validated")
def emit_unchecked(emit: Call, frame: Frame, node: nodes.Emit) -> None:
    value, type_ = values.evaluate(frame, node.value), frame.program.content_types[node.output]
    frame.outputs[node.output] = artifacts.Artifact(node.output, type_, value)
    frame.emit(events.Emitted(node.id, node.output))


@fault(flow, "run_agent", "artifacts.all-emitted")
def missing_output_goes_unnoticed(run: Call, frame: Frame, entry: str | None) -> None:
    frame.program.ir = (
        replace(frame.program.ir, outputs={}) if not frame.stop_at else frame.program.ir
    )
    run(frame, entry)


@fault(stopping, "restore", "resumption.carries")
def resuming_forgets_the_state(restore: Call, frame: Frame, snapshot: Any) -> Any:
    return restore(frame, replace(snapshot, state={}))


@fault(stopping, "_check_belongs", "resumption.same-artifact")
def any_snapshot_resumes(check: Call, known: Any, snapshot: Any) -> None:
    pass
