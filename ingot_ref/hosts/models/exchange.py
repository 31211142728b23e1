"""One call to a model, in terms that belong to no vendor."""

from typing import Literal, Protocol, TypeAlias

import msgspec

from ingot_ref.hosts.models.schema import ResponseShape
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json
from ingot_ref.usage import NO_USAGE, Usage

Effort: TypeAlias = Literal["low", "medium", "high", "xhigh", "max"]
Feature: TypeAlias = (
    Literal[
        "max_tokens",
        "max_completion_tokens",
        "stream",
        "stream_options",
        "schema",
        "json_mode",
        "system",
        "effort",
        "thinking_budget",
    ]
    | Effort
)
"""A part of a request that some servers refuse, and that a call can do without."""


class ModelQuery(msgspec.Struct, frozen=True):
    model: str
    system: str | None
    message: str
    shape: ResponseShape
    max_tokens: int
    effort: str | None
    without: frozenset[Feature] = frozenset()

    def uses(self, feature: Feature) -> bool:
        return feature not in self.without

    def texts(self, *, sends_schema: bool) -> tuple[str, str]:
        """The system prompt and the message. They ask for JSON if no schema does."""
        parts = [self.system] if self.system else []
        if not self.shape.is_prose and not sends_schema:
            parts.append("Answer with one JSON value and nothing else.")
            if self.shape.has_schema:
                schema = jsonio.as_given(self.shape.schema()).decode()
                parts.append(f"It must match this JSON Schema: {schema}")
        if self.uses("system"):
            return "\n\n".join(parts), self.message
        return "", "\n\n".join([*parts, self.message])


class Part(msgspec.Struct, frozen=True):
    """What one event of a stream says. A whole reply is read as one such event."""

    text: str = ""
    model: str = ""
    usage: Usage = NO_USAGE
    """The counts so far. One that the event leaves out is 0."""
    reason: str = ""
    """The server's own word for why the answer ends."""
    explanation: str = ""
    is_last: bool = False
    has_reasoning: bool = False
    may_be_finished: bool = True
    """False if only another `reason` could mean that the answer is whole."""


class Dialect(Protocol):
    """A module that speaks one vendor's protocol."""

    URL: str

    def endpoint(self, base_url: str, call: ModelQuery) -> str: ...

    def headers(self, key: str | None) -> dict[str, str]: ...

    def body(self, call: ModelQuery) -> Json: ...

    def read(self, event: Json, *, is_whole: bool) -> Part:
        """`event` has no null fields. One of the wrong form is a `msgspec.ValidationError`."""
