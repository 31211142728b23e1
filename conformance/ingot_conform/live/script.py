"""A live run's `script.json`: how the servers are set up, what they say, and what is checked.

`${KEY}` and `${TOKEN}` anywhere in the file stand for the made-up model key and tool token.
"""

from collections.abc import Sequence
from typing import Literal, TypeAlias, TypeVar

from ingot_conform.backend import keys
from ingot_conform.suite.case import Choice, Outcome
from ingot_ref.formats.contract import Dialect, LiveFeature
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json, Structure, always_written
from ingot_ref.usage import Count, Usage

PROVIDER, MODEL = "scripted", "model-1"
"""A live artifact pins `scripted/model-1`, unless its case is about the choice of a model."""

Finish: TypeAlias = Literal["stop", "length", "refusal", "filter", "other"]
Framing: TypeAlias = Literal["lf", "crlf", "comments", "no-space", "fields"]
"""Line ends, keep-alive comments, no space after `data:`, or `id` and `retry` lines."""


class _Part(Structure, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A part of a script, in which a misspelt key is an error."""


class Hold(_Part, frozen=True, kw_only=True):
    """What a reply waits for. A wait is given up after a short time, so nothing can deadlock."""

    after: tuple[Count, ...] = ()
    """The model calls, by position from 0, that are answered first."""
    until_open: Count = 0
    """How many requests must be open at once, to the model or to the tools as this one is."""
    seconds: float = 0
    """A pause after that, in which a runtime may hang up."""


class ModelReply(_Part, frozen=True, kw_only=True):
    """What the model server does with one request, in any dialect, streamed or whole."""

    text: str = ""
    """The answer exactly as the model writes it, so JSON text for a type that is not prose."""
    usage: Usage = Usage(10, 5)
    model: str = "stub-1"
    finish: Finish = "stop"
    """Why the model stopped. `other` is a rarer reason for which the answer is incomplete."""
    thinking: str = ""
    """The model's reasoning, which comes before the answer in a block or a field of its own."""
    thinking_tokens: Count = 0
    """How many of the output tokens were reasoning. Gemini reports those apart from the rest."""
    other_content: bool = False
    """Whether a block, a part or a chunk that is neither text nor reasoning comes first."""
    changes_id: bool = False
    """Whether each chunk of a Chat Completions stream has an id of its own."""
    status: int = 200
    """Any other than 200 is an error, with `error` for its message. A 502 is a page of HTML."""
    error: str | None = None
    """With the status 200, an error that is reported in the stream, after the text."""
    breaks: Literal["before-reply", "before-finish", "inside-chunk"] | None = None
    """Where the connection closes: at once, cleanly after the text, or in the middle of a chunk."""
    ends_with_text: bool = False
    """Whether the last delta shares its chunk with the finish reason, where the dialect allows."""
    piece: Count = 0
    """How many characters each delta has. With 0, the text comes in two halves."""
    in_blocks: bool = False
    """Whether each piece is a block or a part of its own, where the dialect has those."""
    packet: Count = 0
    """How many bytes are written at a time, even within a character. With 0, all at once."""
    framing: Framing = "lf"
    """How the event stream is formatted."""
    hold: Hold = Hold()
    """What the reply waits for."""
    interrupts: bool = False
    """The runner sends the backend SIGTERM, and refuses the request only a second later."""

    @property
    def is_fault(self) -> bool:
        return bool(self.status != 200 or self.error or self.breaks or self.finish != "stop")

    @property
    def invites_retry(self) -> bool:
        """Whether a runtime is likely to wait and then retry after this reply."""
        return self.status in (408, 429) or self.status >= 500 or self.breaks == "before-reply"


class _Call(_Part, frozen=True, kw_only=True):
    least: Count = 1
    """How many requests for this call must arrive, if the run gets that far."""
    most: Count | None = 1
    """How many requests for this call may arrive. Null allows any number of retries."""
    clause: str | None = None
    """The clause that is broken if more requests arrive."""


class ModelAsk(_Call, frozen=True, kw_only=True):
    """One model call that the runtime should make. A request is matched to it by its texts."""

    prompt: str
    system: str = ""
    """The system text."""
    context: tuple[str, ...] = ()
    """The strings, keys and whole numbers in the call's context."""
    schema: Json = "open"
    """The JSON Schema that the request must carry. `none` forbids one, and `open` allows any."""
    ceiling: Count | None = None
    """The most output tokens that the request may ask for. Runtime 0.3 §4's limits then apply."""
    model: str | None = None
    """The model that the request must name."""
    replies: tuple[ModelReply, ...]
    """The reply to each request for this call, in turn. The last is repeated."""


class ToolReply(_Part, frozen=True, kw_only=True):
    """What a tool server does with one request, on either transport."""

    result: Json = None
    """The JSON-RPC `result`. If it is null, `initialize` and `tools/list` get the usual one."""
    error: Json = None
    """The JSON-RPC `error`, in place of a result."""
    before: tuple[Json, ...] = ()
    """Messages that are sent first. An `id` of `${ID}` stands for the request's own, and one of
    `${EARLIER_ID}` for that of the request before it."""
    noise: str = ""
    """A line that is no message, which a stdio server first writes to standard output."""
    instead: Literal["exit", "silence", "notifications"] | None = None
    """What the server does instead of replying in time. With `exit`, its process exits or its
    connection drops. Otherwise it sends nothing, or only notifications, until past the deadline."""
    stderr: str = ""
    """What a stdio server writes to standard error first. `${ID}` is the request's id."""
    stderr_padding: Count = 0
    """How many bytes of log lines come before `stderr`."""
    padding: Count = 0
    """How many bytes are added to the result, under `_meta`."""
    status: int = 200
    """Over HTTP, any other than 200 is sent with `error` for its body, and with no message.
    A 404 ends the session, so that every later request with its id gets a 404 too."""
    hold: Hold = Hold()
    """What the reply waits for."""

    @property
    def is_fault(self) -> bool:
        has_failed = type(self.result) is dict and self.result.get("isError")
        return bool(has_failed or self.error or self.instead or self.status != 200)


class ToolAsk(_Call, frozen=True, kw_only=True):
    """One `tools/call` that the runtime should make, matched by its name and arguments."""

    server: str
    """The name of the server that must get it."""
    name: str
    """The server's name for the tool."""
    arguments: dict[str, Json] = {}
    """By parameter name."""
    replies: tuple[ToolReply, ...]
    """The reply to each request for this call, in turn. The last is repeated."""


class ToolServer(_Part, frozen=True, kw_only=True):
    """One `[[mcp.server]]`, and how it behaves apart from its calls."""

    name: str = "toolbox"
    transport: Literal["stdio", "http"] = "stdio"
    tools: tuple[str, ...] = ()
    """The names that it publishes."""
    input_schema: Json = None
    """What it publishes for each tool. By default, any object."""
    revision: str | None = None
    """The revision that it answers with. By default, the client's."""
    has_tools: bool = True
    """Whether it declares the `tools` capability."""
    initialize: ToolReply = ToolReply()
    """Its reply to `initialize`."""
    listing: ToolReply = ToolReply()
    """Its reply to `tools/list`."""
    cursors: tuple[str, ...] = ()
    """If there are any, it lists one tool on each page, and these lead to the later pages."""
    lingers: bool = False
    """Whether its process stays when its input is closed."""
    session: bool = True
    """Over HTTP, whether it gives out a session id."""
    streams: bool = False
    """Over HTTP, whether even a single reply is sent as an event stream."""
    framing: Framing = "lf"
    """How an event stream is formatted."""
    charset: bool = False
    """Over HTTP, whether its `content-type` has that parameter."""
    delete_status: int = 200
    """Over HTTP, its status for the DELETE that ends a session."""
    settings: dict[str, Json] = {}
    """More keys of its table in the manifest, such as `tools`, `pass-env` or `auth-env`.
    Null takes a key out."""


class PersonAsk(_Part, frozen=True, kw_only=True):
    """One approval or question that the person should be asked. They are answered in order."""

    node: str
    reply: bool | str | None = None
    """A decision, an answer, or null for a person who has left."""
    context: tuple[str, ...] = ()
    """What the person must be shown."""
    is_announced: bool = True
    """Whether the reply waits for the asking event. A sub-agent's events may be left out."""


class Check(_Part, frozen=True, kw_only=True):
    """One of the checks in docs/live.md, and the clause that is broken if it fails."""

    name: str
    clause: str
    """The clause's id."""
    arguments: dict[str, Json] = {}
    """What the check takes, by name."""


class Alternative(_Part, frozen=True, kw_only=True):
    """Another correct result, for where the specs can be read in two ways."""

    outcome: Outcome
    events: tuple[str, ...]
    """Each as its line of the stream."""
    outputs: dict[str, str] = {}
    """The text of each artifact, by its file name."""
    accepts: tuple[Choice, ...] = ()


class Script(_Part, frozen=True, kw_only=True):
    """All that the servers do in one run."""

    script_version: Literal[1] = always_written(1)
    """The version of this format."""
    dialect: Literal["each", "any"] | Dialect | None = None
    """The model API to use. `each` runs the case in every dialect that the backend has, and `any`
    in one of them. Null means that no model is called."""
    has_key: bool = True
    """Whether the variable that the manifest names for the model's key is set."""
    max_concurrency: Count | None = None
    """`[model] max-concurrency`."""
    catalogue: tuple[dict[str, Json], ...] = ()
    """Each `[[model.catalogue]]`."""
    tool_timeout: Count | None = None
    """`[mcp] timeout-seconds`."""
    servers: tuple[ToolServer, ...] = ()
    """The tool servers."""
    models: tuple[ModelAsk, ...] = ()
    """The model calls, in the order of a sequential run."""
    tools: tuple[ToolAsk, ...] = ()
    """The tool calls, in the same order."""
    people: tuple[PersonAsk, ...] | None = None
    """What the person is asked. Null means that there is nobody to ask."""
    allows_surplus: bool = False
    """Whether calls that the script lacks may be made, as when a fan-out overlaps and fails."""
    allows_later_elements: bool = False
    """Whether a fan-out that fails may first write the events of the elements after that one."""
    records: bool = False
    """Whether a cassette is asked for. The reference must replay it to the same events."""
    replays: Literal["cassette", "recording"] | None = None
    """The request is a replay, of the run's cassette or of the backend's last recording. The
    manifest only lies beside the artifact."""
    snapshot: dict[str, Json] | None = None
    """The reference's snapshot, which the run resumes in place of the backend's own."""
    needs: tuple[LiveFeature, ...] = ()
    """Features that it needs besides those that follow from the rest."""
    checks: tuple[Check, ...] = ()
    """Checks besides those that every live run gets."""
    alternatives: tuple[Alternative, ...] = ()
    """Results that are right besides the golden."""

    @property
    def features(self) -> set[str]:
        """The features that a backend must have for this run, apart from a dialect."""
        implied = {
            "people": self.people is not None,
            "recording": self.records,
            "shared-snapshots": self.snapshot is not None,
        }
        needed = {name for name, is_needed in implied.items() if is_needed}
        return {*needed, *self.needs, *(f"mcp-{server.transport}" for server in self.servers)}

    @property
    def interrupts(self) -> bool:
        return any(reply.interrupts for call in self.models for reply in call.replies)


R = TypeVar("R", bound=ModelReply | ToolReply)


def reply_for(replies: Sequence[R], attempt: int) -> R:
    """Return the reply to a call's request number `attempt`, from 0. The last is repeated."""
    return replies[min(attempt, len(replies) - 1)]


def parse_script(data: bytes) -> Script:
    for name, secret in (("${KEY}", keys.MODEL_KEY), ("${TOKEN}", keys.TOOL_TOKEN)):
        data = data.replace(name.encode(), secret.encode())
    return jsonio.decode(data, Script)
