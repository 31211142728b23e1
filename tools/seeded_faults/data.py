"""Faults in types, values and their bytes."""

import json
import re
from collections.abc import Callable
from typing import Any

import msgspec

from ingot_ref.document import ir, program, types
from ingot_ref.formats import artifacts
from ingot_ref.interpreter import (
    inputs,
    operators,
    values,
)
from ingot_ref.interpreter.frame import Frame
from ingot_ref.io import jsonio

from .patching import Call, fault

# Starting


@fault(program, "check_version", "startup.major-version")
def any_version_runs(check: Call, version: str) -> None:
    pass


@fault(inputs, "bind_inputs", "inputs.undeclared")
def surplus_input_ignored(bind: Call, frame: Frame, given: dict[str, Any]) -> None:
    bind(frame, {name: given[name] for name in given if name in frame.program.ir.inputs})


@fault(inputs, "bind_inputs", "inputs.missing")
def missing_text_is_empty(bind: Call, frame: Frame, given: dict[str, Any]) -> None:
    bind(frame, dict.fromkeys(frame.program.ir.inputs, "") | given)


@fault(inputs, "seed_memory", "memory.supplied")
def stored_memory_ignored(seed: Call, frame: Frame, stored: dict[str, Any]) -> None:
    seed(frame, stored)
    seed(frame, {})


# Types


@fault(types.Types, "_list_fault", "types.list")
def only_first_item_checked(check: Call, known: types.Types, items: Any, *rest: Any) -> Any:
    return check(known, items[:1], *rest)


@fault(types.Types, "_record_fault", "types.record")
def missing_field_accepted(check: Call, known: types.Types, *rest: Any) -> Any:
    found = check(known, *rest)
    return None if found and found[2] is ... else found


@fault(types._SHAPED, "bytes", "types.bytes")
def any_string_is_bytes(fits: Call, value: Any) -> bool:
    return type(value) is str


@fault(types._SHAPED, "file", "types.file")
def any_object_is_a_file(fits: Call, value: Any) -> bool:
    return type(value) is dict


@fault(types.Types, "mismatch", "types.widening")
def an_integer_is_no_float(mismatch: Call, known: types.Types, value: Any, type_: str) -> Any:
    return (
        "not a float" if (type(value), type_) == (int, "float") else mismatch(known, value, type_)
    )


# Values


@fault(values._FORMS, ir.Unknown, "startup.unknown-value")
def unknown_is_null(evaluate: Call, frame: Frame, value: Any) -> None:
    return None


@fault(values._FORMS, ir.ListOf, "values.list")
def list_reversed(evaluate: Call, frame: Frame, form: Any) -> Any:
    return evaluate(frame, form)[::-1]


@fault(values._FORMS, ir.Template, "templates.parts")
def template_trimmed(evaluate: Call, frame: Frame, form: Any) -> Any:
    return evaluate(frame, form).strip()


@fault(operators.BINARY, "||", "values.logic")
def or_is_exclusive(either: Call, left: Any, right: Any) -> Any:
    return (left is True) != (right is True)


@fault(operators.BINARY, "-", "values.arithmetic")
def subtraction_reversed(subtract: Call, left: Any, right: Any) -> Any:
    return subtract(right, left)


# Bytes. These reach artifacts, digests and templates at once.


def _written(clause: str) -> Callable[[Call], None]:
    def register(faulty: Call) -> None:
        for writer in ("compact", "pretty"):
            fault(jsonio, writer, clause)(faulty)

    return register


@_written("json.key-order")
def keys_left_unsorted(write: Call, value: Any) -> bytes:
    is_pretty = write([0]) != b"[0]"
    return msgspec.json.format(jsonio.as_given(value), indent=2 if is_pretty else -1)


@_written("json.escapes")
def only_ascii_written(write: Call, value: Any) -> bytes:
    text = write(value).decode()
    return re.sub(r"[^\x00-\x7f]", lambda found: json.dumps(found[0])[1:-1], text).encode()


@_written("json.floats")
def whole_floats_lose_their_point(write: Call, value: Any) -> bytes:
    return re.sub(rb'("(?:[^"\\]|\\.)*")|\.0\b', rb"\1", write(value))


@fault(artifacts.Artifact, "content", "json.pretty")
def artifacts_compact(content: Call, artifact: artifacts.Artifact) -> Any:
    is_json = artifact.file_name.endswith(".json")
    return jsonio.compact(artifact.value) if is_json else content(artifact)
