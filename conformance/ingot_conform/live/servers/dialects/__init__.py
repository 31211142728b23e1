"""The wire formats of a model server. Each module reads a request and builds a reply."""

from typing import Protocol

from ingot_conform.live.log import Exchange
from ingot_conform.live.script import ModelReply
from ingot_conform.live.servers.dialects import anthropic, google, openai, responses
from ingot_conform.live.servers.dialects.common import Asked, Stream
from ingot_ref.io.jsonio import Json


class WireFormat(Protocol):
    KIND: str
    """The provider's `kind` in the manifest."""
    PATH: str
    """What follows the server's address in the manifest's `base-url`."""
    ENDPOINT: str
    """A pattern for the path and query of a request for an answer."""
    HEADERS: dict[str, str]
    """The headers that the real service demands, each with the start of its value."""

    def read(self, path: str, body: Json) -> Asked: ...
    def whole(self, asked: Asked, reply: ModelReply) -> Json: ...
    def stream(self, asked: Asked, reply: ModelReply) -> Stream: ...
    def error(self, status: int, message: str) -> Json: ...


WIRE_FORMATS: dict[str, WireFormat] = {
    "openai": openai,
    "anthropic": anthropic,
    "google": google,
    "openai-responses": responses,
}


def asked_in(request: Exchange) -> Asked:
    return WIRE_FORMATS[request.server].read(request.path, request.body)
