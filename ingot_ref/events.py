"""The events that a run emits, and a table of facts about each (Runtime 0.1 §9).

An event's fields are written in the order that its class declares them. No event holds a timestamp,
so a replay gives the same stream, byte for byte.
"""

from typing import Annotated, Literal, NamedTuple, TypeAlias

from msgspec import Meta

from ingot_ref.document.ir import NodeKind
from ingot_ref.io.jsonio import Structure
from ingot_ref.usage import Count, Usage


def _lower_first(name: str) -> str:
    return name[0].lower() + name[1:]


# [events.stream] [events.fields]
class _Event(Structure, frozen=True, tag_field="event", tag=_lower_first):
    """Something that a run did, told apart by `event`."""


class RunStarted(_Event, frozen=True):
    """An agent passed its start-up checks. Each sub-agent's run emits this event too."""

    agent: str
    provider: str


class NodeStarted(_Event, frozen=True):
    """A node began. This comes before any other event of that node."""

    node: str
    kind: NodeKind


class ModelCall(_Event, frozen=True):
    """A model gave an answer of the declared type."""

    node: str
    model: str
    response_type: str
    usage: Usage


class ToolCall(_Event, frozen=True):
    """A tool returned a value of its declared type."""

    node: str
    tool: str
    effects: tuple[str, ...]


class AgentCall(_Event, frozen=True):
    """A sub-agent is about to run."""

    node: str
    agent: str


class ApprovalRequested(_Event, frozen=True):
    """An `approval` node is waiting for the operator's decision."""

    node: str
    effects: tuple[str, ...]
    reason: str


class ApprovalDecided(_Event, frozen=True):
    """The operator allowed or denied an approval request."""

    node: str
    allowed: bool


class ConsultationAsked(_Event, frozen=True):
    """A question is waiting for a person. `index` counts this agent's questions from 0."""

    node: str
    index: Count
    question: str
    choices: tuple[str, ...] = ()


class ConsultationAnswered(_Event, frozen=True):
    """A person answered a question."""

    node: str
    index: Count
    answer: str


class FallbackTaken(_Event, frozen=True):
    """A call failed, and the node's fallback value is used instead."""

    node: str
    because: Literal["model", "tool", "agent"]


class StateWritten(_Event, frozen=True):
    """A field of working or persistent memory was written."""

    node: str
    field: str


class Verified(_Event, frozen=True):
    """A `verify` node ran. `outcome` is the result of its check."""

    node: str
    verifier: str
    outcome: Literal["passed", "failed", "notPerformed"]


class Checkpoint(_Event, frozen=True):
    """The run reached a checkpoint."""

    node: str
    label: str


class BranchTaken(_Event, frozen=True):
    """A branch chose an arm. This is emitted even if the arm has no nodes."""

    node: str
    arm: Literal["then", "else"]


class LoopIteration(_Event, frozen=True):
    """An iteration of a loop begins. `iteration` counts from 1."""

    node: str
    iteration: Annotated[int, Meta(ge=1)]


class MapIteration(_Event, frozen=True):
    """A fan-out begins an element. `index` counts from 0."""

    node: str
    index: Count
    total: Count


class Emitted(_Event, frozen=True):
    """An output was produced, or replaced."""

    node: str
    output: str


class RunFinished(_Event, frozen=True):
    """The flow ended with every output emitted. The totals include sub-agents."""

    steps: Count
    usage: Usage


class RunFailed(_Event, frozen=True):
    """The run ended early. The wording of `reason` is free."""

    reason: str


class RunStopped(_Event, frozen=True):
    """The run stopped at a checkpoint, as it was asked to."""

    node: str
    label: str


Event: TypeAlias = (
    RunStarted
    | NodeStarted
    | ModelCall
    | ToolCall
    | AgentCall
    | ApprovalRequested
    | ApprovalDecided
    | ConsultationAsked
    | ConsultationAnswered
    | FallbackTaken
    | StateWritten
    | Verified
    | Checkpoint
    | BranchTaken
    | LoopIteration
    | MapIteration
    | Emitted
    | RunFinished
    | RunFailed
    | RunStopped
)


class Facts(NamedTuple):
    """Facts about one kind of event. `nodes.KINDS` says which kind of node emits it."""

    since: str = "0.1"
    """The version of the Runtime spec that introduced it, or gave it its present fields."""
    stated: tuple[str, ...] = ()
    """The fields that a spec defines. The other fields, and the exact bytes, are de facto."""
    free: str | None = None
    """The field on which two correct runtimes may differ."""
    ends_a_run: bool = False


FACTS: dict[str, Facts] = {
    "runStarted": Facts(free="provider"),
    "nodeStarted": Facts(),
    "modelCall": Facts(),
    "toolCall": Facts(),
    "agentCall": Facts(),
    "approvalRequested": Facts(),
    "approvalDecided": Facts(),
    "consultationAsked": Facts("0.6", ("node", "question", "choices")),  # Agent IR 0.3 §2.1
    "consultationAnswered": Facts("0.6"),
    "fallbackTaken": Facts("0.7", ("node", "because")),  # Runtime 0.7 §2.2
    "stateWritten": Facts(),
    "verified": Facts("0.2", ("node", "verifier", "outcome")),  # Runtime 0.2 §1
    "checkpoint": Facts(),
    "branchTaken": Facts(),
    "loopIteration": Facts(stated=("iteration",)),  # Runtime 0.1 §9.1
    "mapIteration": Facts(stated=("index", "total")),  # Runtime 0.1 §9.1
    "emitted": Facts(),
    "runFinished": Facts(ends_a_run=True),
    "runFailed": Facts(free="reason", ends_a_run=True),
    "runStopped": Facts("0.5", ("node", "label"), ends_a_run=True),  # Runtime 0.5 §2.2
}
