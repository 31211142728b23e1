"""The interfaces through which a run reaches models, tools, people and its event sink.

The requests that a run makes are defined here too. A cassette identifies a request by its digest:
the SHA-256 of its `parts`, joined by NUL bytes.
"""

import hashlib
from collections.abc import Callable, Iterable
from typing import Protocol, TypeAlias

import msgspec

from ingot_ref.document.ir import ModelRequirement, Tool
from ingot_ref.document.types import Types
from ingot_ref.errors import NoAnswer, ProviderMisconfigured, ToolError
from ingot_ref.events import ApprovalRequested, Event
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json
from ingot_ref.usage import NO_USAGE, Usage

Context: TypeAlias = list[tuple[str, Json]]
Parts: TypeAlias = list[tuple[str, bytes]]
"""The byte strings that make up a digest, in order, each paired with a label for messages."""


class Request(msgspec.Struct, frozen=True, gc=False):
    """A request that a run makes at `node`, and that a cassette can record."""

    node: str

    def parts(self) -> Parts:
        raise NotImplementedError

    def digest(self) -> str:
        return hashlib.sha256(b"\0".join([part for _, part in self.parts()])).hexdigest()


def _named_values(pairs: Iterable[tuple[str, Json]]) -> Parts:
    parts = []
    for name, value in pairs:
        parts += [("argument name", name.encode()), ("argument value", jsonio.compact(value))]
    return parts


class CompletionRequest(Request, frozen=True):
    """A request for a model's answer of the type `response_type`."""

    system: str | None
    prompt: str
    context: Context
    response_type: str
    types: Types
    model: ModelRequirement
    max_tokens: int

    def parts(self) -> Parts:
        return [
            ("node id", self.node.encode()),  # [digests.request-bytes]
            ("system prompt", (self.system or "").encode()),
            ("prompt", self.prompt.encode()),
            ("response type", self.response_type.encode()),
            *_named_values(self.context),
        ]


class Completion(msgspec.Struct, frozen=True, gc=False):
    """A model's complete answer, unwrapped from any `{"value": ...}`, with its usage and model."""

    value: Json
    usage: Usage = NO_USAGE
    model: str = "scripted"


class ToolInvocation(Request, frozen=True):
    """A call to a tool, made by the agent named `agent`."""

    agent: str
    tool: Tool
    arguments: dict[str, Json]

    def parts(self) -> Parts:
        return [
            ("agent", self.agent.encode()),  # [digests.invocation]
            ("tool ref", self.tool.ref.encode()),
            ("result type", self.tool.signature.result.encode()),
            *_named_values(sorted(self.arguments.items())),
        ]


class Question(Request, frozen=True):
    """A question for a person. If there are `choices`, the answer must be one of them."""

    text: str
    choices: tuple[str, ...]
    context: Context

    def parts(self) -> Parts:
        return [
            ("question", self.text.encode()),  # [digests.question-bytes]
            *[("choice", choice.encode()) for choice in self.choices],
            *_named_values(self.context),
        ]


class ModelProvider(Protocol):
    """Answers a run's model calls."""

    @property
    def name(self) -> str:
        """The provider's name, as it appears in `runStarted`."""

    @property
    def streams(self) -> bool:
        """Whether answers are streamed. A provider that streams gets the higher output ceiling."""

    def complete(self, request: CompletionRequest, on_delta: Callable[[str], None]) -> Completion:
        """Return the whole answer or raise `HostError`. Pass text to `on_delta` as it arrives."""


class ToolHost(Protocol):
    """Answers a run's tool calls."""

    def provides(self, tool: str) -> bool:
        """Return whether this host serves the tool. `tool` is its `name`, not its `ref`."""

    def call(self, invocation: ToolInvocation) -> Json:
        """Call the tool and return its result, or raise `ToolError`."""


class Approver(Protocol):
    """Decides a run's approval requests."""

    def approve(self, gate: ApprovalRequested) -> bool:
        """Return whether the call that follows this approval request may go ahead."""


class Consultant(Protocol):
    """Answers the questions that a run puts to a person."""

    def answer(self, question: Question) -> str:
        """Return a person's answer, or raise `NoAnswer`."""


class EventSink(Protocol):
    """Receives a run's events and, separately, a model's text as it arrives (Runtime 0.3 §2).

    A subclass that has no use for the live text need only define `emit`.
    """

    def emit(self, event: Event) -> None: ...

    def delta(self, node: str, text: str) -> None:
        """Receive a piece of an answer that is still arriving."""
        return

    def settled(self, node: str, kept: bool) -> None:
        """Learn whether the text streamed for `node` was accepted as its answer."""
        return


class NullSink(EventSink):
    """Discards everything."""

    def emit(self, event: Event) -> None:
        return


class Nobody:
    """The default provider, tool host, approver and consultant. It refuses every request."""

    name = "scripted"
    streams = False

    def complete(self, request: CompletionRequest, on_delta: Callable[[str], None]) -> Completion:
        raise ProviderMisconfigured("no provider has an answer for this")

    def provides(self, tool: str) -> bool:
        return False

    def call(self, invocation: ToolInvocation) -> Json:
        raise ToolError("no tool is provided")

    def approve(self, gate: ApprovalRequested) -> bool:  # [approvals.never-default]
        return False

    def answer(self, question: Question) -> str:
        raise NoAnswer("there is nobody to ask")  # [consult.no-default]
