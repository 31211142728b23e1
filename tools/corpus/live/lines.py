"""One line of a live case: what a server sends for a call, and what that must mean to a runtime."""

from dataclasses import dataclass, field, replace
from typing import Literal

from msgspec import structs

from corpus.drafts import FaultyCase
from ingot_conform.live import calls
from ingot_conform.live.script import ModelAsk, ModelReply, ToolAsk, ToolReply, ToolServer
from ingot_conform.suite.builder import Answer, ToolFailure
from ingot_ref.errors import HostError
from ingot_ref.hosts.replay import NO_ANSWER
from ingot_ref.interpreter.protocols import CompletionRequest, ToolInvocation
from ingot_ref.io.jsonio import Json


@dataclass(frozen=True)
class Line:
    meaning: Literal["value", "fault", "fatal"]
    value: Json
    replies: tuple[dict[str, Json], ...]
    """The fields of a `ModelReply` or a `ToolReply`, for each request in turn."""
    demands: dict[str, Json] = field(default_factory=dict)

    def demanding(self, **fields: Json) -> "Line":
        """Set fields of the `ModelAsk` or `ToolAsk`, such as `ceiling`, `most` or `name`."""
        return replace(self, demands=self.demands | fields)

    def then(self, **reply: Json) -> "Line":
        """The reply that a retry gets. Without one, it gets the same again."""
        return replace(self, replies=(*self.replies, reply))

    def as_answer(self) -> Answer:
        """What a cassette holds for it. For a fatal line it holds nothing."""
        self._end_if_fatal()
        if self.meaning == "fault":
            return Answer(None, (0, 0), NO_ANSWER)
        reply = ModelReply(**self.replies[-1])
        counts = structs.astuple(reply.usage)
        return Answer(self.value, counts if counts[2] else counts[:2], reply.model)

    def as_result(self) -> Json:
        self._end_if_fatal()
        return ToolFailure() if self.meaning == "fault" else self.value

    def model_ask(self, request: CompletionRequest | None) -> ModelAsk:
        """`request` is `None` for a call that a sequential run never comes to."""
        if request is None and "prompt" not in self.demands:
            raise FaultyCase("a line that the run never reaches needs `.demanding(prompt=...)`")
        replies = tuple(self._model_reply(request, fields) for fields in self.replies)
        ask = (
            calls.model_ask(request, *replies) if request else ModelAsk(prompt="", replies=replies)
        )
        is_retried = replies[0].is_fault or self.meaning != "value"
        return structs.replace(ask, **{"most": None if is_retried else 1, **self._demanded()})

    def tool_ask(self, invocation: ToolInvocation | None, server: ToolServer) -> ToolAsk:
        if invocation is None and "name" not in self.demands:
            raise FaultyCase("a line that the run never reaches needs `.demanding(name=...)`")
        replies = tuple(self._tool_reply(invocation, fields) for fields in self.replies)
        ask = ToolAsk(server="", name="", replies=replies)
        ask = calls.tool_ask(invocation, *replies) if invocation else ask
        return structs.replace(ask, **{"server": server.name, **self._demanded()})

    def _demanded(self) -> dict[str, Json]:
        """A runtime may see a fatal fault coming. A failure with no reply must not be asked for."""
        if self.meaning != "value" and self.replies == ({},):
            return {"least": 0, "most": 0, **self.demands}
        return {"least": 0, **self.demands} if self.meaning == "fatal" else self.demands

    def _model_reply(self, request: CompletionRequest | None, fields: Json) -> ModelReply:
        if "text" in fields or self.meaning != "value":
            return ModelReply(**fields)
        return ModelReply(
            text=calls.answer_text(request, self.value) if request else self.value, **fields
        )

    def _tool_reply(self, invocation: ToolInvocation | None, fields: Json) -> ToolReply:
        if "result" in fields or self.meaning != "value":
            return ToolReply(**fields)
        if invocation is None:
            return ToolReply(result=calls.text_result(self.value), **fields)
        return ToolReply(result=calls.tool_result(invocation, self.value), **fields)

    def _end_if_fatal(self) -> None:
        if self.meaning == "fatal":
            raise HostError("the script ends the run here")


def says(value: Json, **reply: Json) -> Line:
    """The call gives `value`. Unless `text` or `result` is given, it travels in the usual way."""
    return Line("value", value, (reply,))


def fault(**reply: Json) -> Line:
    """The call fails, in a way that a fallback absorbs."""
    return Line("fault", None, (reply,))


def fatal(**reply: Json) -> Line:
    """The call fails, in a way that no fallback absorbs. With no `reply`, it is never made."""
    return Line("fatal", None, (reply,))
