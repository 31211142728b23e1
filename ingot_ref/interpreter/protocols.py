"""All that a run can reach: a model, tools, people and a sink, and what it asks of each.

A cassette knows a request by the SHA-256 of its `parts`, joined by NUL.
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
"""The hashed bytes in order, each after a label that says what it is."""


class Request(msgspec.Struct, frozen=True, gc=False):
    """Something that a run asks at `node`, and that a cassette can record."""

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
    """A whole answer, already unwrapped from any `{"value": ...}`, and who gave it."""

    value: Json
    usage: Usage = NO_USAGE
    model: str = "scripted"


class ToolInvocation(Request, frozen=True):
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
    @property
    def name(self) -> str:
        """What `runStarted` calls it."""

    @property
    def streams(self) -> bool:
        """Whether answers arrive in pieces, which earns the higher output ceiling."""

    def complete(self, request: CompletionRequest, on_delta: Callable[[str], None]) -> Completion:
        """The whole answer, or a `HostError`. Pieces go to `on_delta` as they arrive."""


class ToolHost(Protocol):
    def provides(self, tool: str) -> bool:
        """Whether this host serves the tool with that bare name."""

    def call(self, invocation: ToolInvocation) -> Json:
        """The tool's result, or a `ToolError`."""


class Approver(Protocol):
    def approve(self, gate: ApprovalRequested) -> bool:
        """Whether the call after this gate may go ahead."""


class Consultant(Protocol):
    def answer(self, question: Question) -> str:
        """A person's answer, or `NoAnswer`."""


class EventSink(Protocol):
    """Receives the event stream and, apart from it, the live channel (Runtime 0.3 §2).

    A subclass that has no use for live text need only define `emit`.
    """

    def emit(self, event: Event) -> None: ...

    def delta(self, node: str, text: str) -> None:
        """A piece of an answer that is still arriving."""
        return

    def settled(self, node: str, kept: bool) -> None:
        """Whether the pieces shown for `node` became a value."""
        return


class NullSink(EventSink):
    """Discards everything."""

    def emit(self, event: Event) -> None:
        return


class Nobody:
    """Stands in for a provider, a tool host or a person that a run was not given, and refuses."""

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
