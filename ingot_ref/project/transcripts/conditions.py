"""What a replay needs besides its cassette, and reads from the transcript."""

import os
import re
from collections import Counter
from collections.abc import Mapping

import msgspec

from ingot_ref import limits
from ingot_ref.document.ir import AgentIr, Node, Ref, parts_of
from ingot_ref.errors import FormatError, HostError, Unreachable
from ingot_ref.formats.transcript import field, label_of, parse, path_for, read_text, value_of
from ingot_ref.io import files
from ingot_ref.io.jsonio import Json
from ingot_ref.project.transcripts.calls import CUT_OFF, UNANSWERED, without_outcome

STORED, MAX_STEPS = "stored", "max-steps"
DENIED = field("decision", "denied")
FAILED = "failed"
"""The heading of the last entry of a run that failed."""
_ANY_CONDITION = re.compile(
    rf"\n(?:  (?:{STORED}|{MAX_STEPS}|{UNANSWERED}|{CUT_OFF}) |{DENIED}|{FAILED})"
)


class CutOff(HostError):
    """The recorded run ended at this call, with a failure that a cassette has no row for."""


class Conditions(msgspec.Struct, frozen=True):
    """What a transcript says about its run that the cassette cannot.

    A gate or a call is identified by its entry's text and by the number of equal entries before it.
    """

    memory: Mapping[str, Json] = {}
    """The stored values that the run started from."""
    max_steps: int = limits.DEFAULT_STEPS
    denied: frozenset[tuple[str, int]] = frozenset()
    """The gates that were denied. Every other gate is approved."""
    failures: Mapping[tuple[str, int], tuple[str, str]] = {}
    """The calls that failed and left no row, each with the label and the text of its failure."""
    ends_in_failure: bool = False

    def memory_for(self, ir: AgentIr) -> dict[str, Json]:
        """Return the stored values of the fields that the agent still declares."""
        return {name: value for name, value in self.memory.items() if name in ir.persistent}


def read_conditions(text: str) -> Conditions:
    """Return the conditions that a transcript states. Raises `FormatError` if it is malformed."""
    if not _ANY_CONDITION.search(text):
        return Conditions()  # Most transcripts state none, and then need no parsing.
    entries = parse(text)
    memory, max_steps = {}, limits.DEFAULT_STEPS
    for part in entries[0].labelled([STORED]):
        memory[label_of(part).removeprefix(f"{STORED} ")] = value_of(part)
    for part in entries[0].labelled([MAX_STEPS]):
        if type(max_steps := value_of(part)) is not int:
            raise FormatError(f"`{MAX_STEPS}` must be a whole number")
    denied, failures, seen = set(), {}, Counter[str]()
    for entry in entries:
        name = entry.heading if entry.labelled(["decision"]) else without_outcome(entry).text
        if DENIED in entry.fields:
            denied.add((name, seen[name]))
        for part in entry.labelled([UNANSWERED, CUT_OFF]):
            failures[name, seen[name]] = label_of(part), str(value_of(part))
        seen[name] += 1
    return Conditions(memory, max_steps, frozenset(denied), failures, entries[-1].heading == FAILED)


def conditions_of(cassette: files.PathLike) -> Conditions:
    """Return the conditions in the transcript of the cassette at this path, if it has one."""
    if not os.path.exists(path := path_for(cassette)):
        return Conditions()
    text = read_text(path)
    with files.naming(path):
        return read_conditions(text)


def error_for(label: str, reason: str) -> HostError:
    """Return the error that repeats a failure from `Conditions.failures`."""
    return Unreachable(reason) if label == UNANSWERED else CutOff(reason)


def fields_read(ir: AgentIr) -> set[str]:
    """Return the persistent fields that the agent's flow can read."""
    if not ir.persistent:
        return set()
    read = set()
    for _, part in parts_of(ir.nodes):
        if isinstance(part, Node) and part.kind == "state.read" and part.scope == "memory":
            read.add(part.field)
        elif isinstance(part, Ref) and part.scope == "memory":
            read.update(part.path[:1])
    return {name for name in ir.persistent if name in read}


def memory_can_reach_a_call(ir: AgentIr) -> bool:
    """Return whether stored memory could change which requests the agent makes.

    It cannot if its values only go back into memory, or into an output.
    """
    if not ir.persistent:
        return False
    reads = [node for node in ir.nodes if node.kind == "state.read" and node.scope == "memory"]
    bindings = {node.binding for node in reads}
    for node in ir.nodes:
        if node.kind == "artifact.emit" or (node.kind == "state.write" and node.scope == "memory"):
            continue
        for _, part in parts_of(node):
            if isinstance(part, Ref) and (part.scope == "memory" or bindings & {*part.path[:1]}):
                return True
    # The last binding of a fan-out's body becomes a part of its result.
    return any(node.next is None for node in reads)
