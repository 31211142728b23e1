"""Checks and binds what a run starts with: its inputs and its persistent memory."""

from collections.abc import Mapping

from ingot_ref.errors import (
    InvalidInput,
    InvalidMemoryField,
    MissingInput,
    UnknownInput,
    UnknownMemoryField,
    listing,
)
from ingot_ref.interpreter.frame import Frame
from ingot_ref.io.jsonio import Json


def bind_inputs(frame: Frame, inputs: Mapping[str, Json]) -> None:
    """Check the inputs against their declared types, and bind them (Runtime 0.1 §3)."""
    declared = frame.program.ir.inputs
    for name, type_text in sorted(declared.items()):
        if name not in inputs:  # [inputs.missing] [inputs.optional] [inputs.named]
            message = f"the input `{name}` is missing; supply a `{type_text}`"
            raise MissingInput(message).about(name, type_text)
        if fault := frame.program.types.mismatch(inputs[name], type_text):  # [inputs.wrong-type]
            raise InvalidInput(f"the input `{name}` is invalid: {fault}").about(name, type_text)
    if unknown := inputs.keys() - declared:  # [inputs.undeclared]
        message = f"unknown input {listing(unknown)}; the agent has: {listing(declared)}"
        raise UnknownInput(message).about(*unknown)
    frame.bindings.update(inputs)  # [inputs.bound]


def seed_memory(frame: Frame, stored: Mapping[str, Json]) -> None:
    """Fill persistent memory from the stored values and the initial ones (Runtime 0.5 §3.1).

    A stored field that the agent does not declare is an error, because dropping it would lose data.
    """
    declared = frame.program.ir.persistent
    for name, field in sorted(declared.items()):
        frame.memory[name] = stored.get(name, field.initial)  # [memory.initial] [memory.supplied]
        # [memory.validated]
        if fault := frame.program.types.mismatch(frame.memory[name], field.type):
            raise InvalidMemoryField(f"the memory field `{name}` is invalid: {fault}").about(name)
    if unknown := stored.keys() - declared:  # [memory.undeclared] [memory.declared-listed]
        message = f"unknown memory field {listing(unknown)}; the agent has: {listing(declared)}"
        raise UnknownMemoryField(message).about(*unknown)
