"""One call to a model, in terms that belong to no vendor."""

from typing import Literal, Protocol, TypeAlias

import msgspec

from ingot_ref.errors import ProviderMisconfigured
from ingot_ref.events import NO_USAGE, Usage
from ingot_ref.hosts.models.schema import ResponseShape
from ingot_ref.io.jsonio import Json

Ending: TypeAlias = Literal["finished", "truncated", "declined"]


class Call(msgspec.Struct, frozen=True):
    model: str
    system: str | None
    message: str
    shape: ResponseShape
    max_tokens: int
    effort: str | None

    def unsupported(self, why: str) -> ProviderMisconfigured:
        return ProviderMisconfigured(
            f"`{self.model}` cannot be asked for `{self.shape.type_text}`: {why}. "
            "Change the type, or use a provider of kind `openai`"
        )


class Reply(msgspec.Struct):
    """What a stream has said so far, apart from its text."""

    model: str
    usage: Usage = NO_USAGE
    ending: Ending | None = None
    reason: str = ""
    """The vendor's own word for the ending."""
    is_closed: bool = False
    """Whether the stream has said that nothing follows."""


class Dialect(Protocol):
    """A module that speaks one vendor's protocol."""

    URL: str

    def endpoint(self, base_url: str, model: str) -> str: ...

    def headers(self, key: str | None) -> dict[str, str]: ...

    def body(self, call: Call) -> Json: ...

    def read(self, chunk: Json, reply: Reply) -> str:
        """Note what one event of the stream says, and return its text."""
