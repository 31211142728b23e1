"""Vendor-neutral types for a model call and for the parts of its reply."""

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
"""An optional part of a request, which is left out for servers that refuse it."""


class ModelQuery(msgspec.Struct, frozen=True):
    """One request to a model, before a dialect writes it in its vendor's format."""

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
        """Return the system prompt and the user message.

        If a JSON answer is needed and no schema is sent, an instruction to answer in JSON is added.
        """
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
    """The content of one stream event. A reply that is not streamed is read as a single event."""

    text: str = ""
    model: str = ""
    usage: Usage = NO_USAGE
    """The token counts so far. A count that the event leaves out is 0."""
    reason: str = ""
    """The server's finish reason, in its own words."""
    explanation: str = ""
    is_last: bool = False
    has_reasoning: bool = False
    may_be_finished: bool = True
    """False if an unknown `reason` must be taken to mean that the answer is incomplete."""


class Dialect(Protocol):
    """A module that implements one vendor's API."""

    URL: str

    def endpoint(self, base_url: str, call: ModelQuery) -> str: ...

    def headers(self, key: str | None) -> dict[str, str]: ...

    def body(self, call: ModelQuery) -> Json: ...

    def read(self, event: Json, *, is_whole: bool) -> Part:
        """Parse an event whose null fields were removed, or raise `msgspec.ValidationError`."""
