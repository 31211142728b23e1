"""What the scripted servers received and sent. The checks see nothing else of them."""

from typing import Literal, TypeAlias

from ingot_ref.io.jsonio import Json, Structure

Party: TypeAlias = Literal["model", "tools", "person", "nobody"]


class Exchange(Structure, frozen=False, kw_only=True):  # type: ignore[misc]
    """One request or message that reached a server, and the reply to it."""

    party: Party
    """Which kind of server got the request, or `nobody` if no server has its path."""
    server: str = ""
    """The dialect, or the name of a tool server."""
    method: str
    """The HTTP method or the JSON-RPC one. A tool server also logs `response`, for a reply to a
    request of its own, and the `start`, `end-of-input` or `killed` of its process."""
    path: str = ""
    """The HTTP path, with its query."""
    headers: dict[str, str] = {}
    """The HTTP headers, in lower case."""
    body: Json = None
    """The body as JSON, or as text if it is not JSON. For `start`, the process's environment."""
    process: int | None = None
    """Which process of a stdio server it reached."""
    call: int | None = None
    """The position, from 0, of the call in the script that this request was matched to."""
    opened: int = 0
    """When it came, on a counter that all exchanges share."""
    closed: int | None = None
    """When its reply began, on the same counter."""
    reply: str = ""
    """What was sent back, as it was sent."""
    session: str | None = None
    """The session id that the reply gave out."""
    was_abandoned: bool = False
    """The runtime hung up, or ended, while the reply was held."""
    was_unannounced: bool = False
    """The runtime asked the person without first writing the event that announces it."""


class Log(Structure, frozen=True):
    """A `traffic.json`: every exchange of one live run, in the order of arrival."""

    traffic_version: Literal[1]
    """The version of this format."""
    exchanges: list[Exchange]
    """In the order of arrival."""
