"""The nodes that keep or check values. None of them costs a step."""

from collections.abc import Mapping

from ingot_ref import events
from ingot_ref.document import nodes
from ingot_ref.errors import (
    InvalidInput,
    InvalidMemoryField,
    MalformedIr,
    MissingInput,
    TypeMismatch,
    UnknownInput,
    UnknownMemoryField,
    VerificationFailed,
    listing,
)
from ingot_ref.formats.artifacts import Artifact
from ingot_ref.interpreter.frame import Frame
from ingot_ref.interpreter.values import (
    evaluate,
    evaluate_arguments,
    evaluate_condition,
    read_field,
)
from ingot_ref.io.jsonio import Json


def bind_inputs(frame: Frame, inputs: Mapping[str, Json]) -> None:
    """Runtime 0.1 §3."""
    declared = frame.program.ir.inputs
    for name, type_text in sorted(declared.items()):
        if name not in inputs:
            raise MissingInput(f"the input `{name}` is missing; supply a `{type_text}`")
        if fault := frame.program.types.mismatch(inputs[name], type_text):
            raise InvalidInput(f"the input `{name}` is invalid: {fault}")
    if unknown := inputs.keys() - declared:
        raise UnknownInput(f"unknown input {listing(unknown)}; the agent has: {listing(declared)}")
    frame.bindings.update(inputs)


def seed_memory(frame: Frame, stored: Mapping[str, Json]) -> None:
    """Runtime 0.5 §3.1. An undeclared field is refused, because dropping it would lose data."""
    declared = frame.program.ir.persistent
    for name, field in sorted(declared.items()):
        frame.memory[name] = stored.get(name, field.initial)
        if fault := frame.program.types.mismatch(frame.memory[name], field.type):
            raise InvalidMemoryField(f"the memory field `{name}` is invalid: {fault}")
    if unknown := stored.keys() - declared:
        raise UnknownMemoryField(
            f"unknown memory field {listing(unknown)}; the agent has: {listing(declared)}"
        )


def state_read(frame: Frame, node: nodes.StateRead) -> None:
    frame.bind(node, read_field(frame, node.scope, node.field))


def state_write(frame: Frame, node: nodes.StateWrite) -> None:
    program = frame.program
    value = evaluate(frame, node.value)
    if node.scope == "memory":
        store, declared = frame.memory, program.memory_types
    else:
        store, declared = frame.state, program.ir.state
    # Quirk: a field that is not declared takes any value.
    if fault := program.types.mismatch(value, declared.get(node.field, "json")):
        raise TypeMismatch(f"the field `{node.field}` cannot take this value: {fault}")
    store[node.field] = value
    frame.emit(events.StateWritten(node.id, node.field))


def artifact_emit(frame: Frame, node: nodes.Emit) -> None:
    value = evaluate(frame, node.value)
    content_type = frame.program.content_types.get(node.output)
    if content_type is None:
        raise MalformedIr(f"`{node.output}` is not among the agent's `outputs`")
    if fault := frame.program.types.mismatch(value, content_type):
        raise TypeMismatch(f"the output `{node.output}` cannot take this value: {fault}")
    frame.outputs[node.output] = Artifact(node.output, content_type, value)
    frame.emit(events.Emitted(node.id, node.output))


def verify(frame: Frame, node: nodes.Verify) -> None:
    """Runtime 0.4. The record says what the check found before it says that the run ended."""
    evaluate_arguments(frame, node.args)
    if node.condition is None:
        frame.emit(events.Verified(node.id, node.verifier, "notPerformed"))
    elif evaluate_condition(frame, node.condition):
        frame.emit(events.Verified(node.id, node.verifier, "passed"))
    else:
        frame.emit(events.Verified(node.id, node.verifier, "failed"))
        raise VerificationFailed(node.verifier)
