"""The nodes that read and write state and emit outputs. None of them costs a step."""

from ingot_ref import events
from ingot_ref.document import nodes
from ingot_ref.errors import TypeMismatch
from ingot_ref.formats.artifacts import Artifact
from ingot_ref.interpreter.frame import Frame
from ingot_ref.interpreter.values import evaluate, read_field


def state_read(frame: Frame, node: nodes.StateRead) -> None:
    frame.bind(node, read_field(frame, node.scope, node.field))  # [state.binding]


def state_write(frame: Frame, node: nodes.StateWrite) -> None:
    """Check a value against its field's type, and store it in working or persistent memory."""
    program = frame.program
    value = evaluate(frame, node.value)
    if node.scope == "memory":  # [memory.scope] [memory.write]
        store, declared = frame.memory, program.memory_types
    else:
        store, declared = frame.state, program.ir.state
    # Quirk: a field that is not declared takes any value.
    # [state.validated]
    if fault := program.types.mismatch(value, declared.get(node.field, "json")):
        raise TypeMismatch(f"the field `{node.field}` cannot take this value: {fault}")
    store[node.field] = value  # [state.read-write]
    frame.emit(events.StateWritten(node.id, node.field))


def artifact_emit(frame: Frame, node: nodes.Emit) -> None:
    """Check a value against its output's type, and make it that output's value."""
    value = evaluate(frame, node.value)
    content_type = frame.program.content_types[node.output]
    if fault := frame.program.types.mismatch(value, content_type):  # [artifacts.validated]
        raise TypeMismatch(f"the output `{node.output}` cannot take this value: {fault}")
    # [artifacts.emit] [artifacts.last-wins]
    frame.outputs[node.output] = Artifact(node.output, content_type, value)
    frame.emit(events.Emitted(node.id, node.output))
