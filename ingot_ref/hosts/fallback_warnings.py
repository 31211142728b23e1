"""What the command must tell the operator, and the event stream or a failed run cannot."""

from collections.abc import Callable
from typing import TypeVar

from ingot_ref.errors import HostError
from ingot_ref.events import NO_USAGE, Event, FallbackTaken, ModelCall, Usage
from ingot_ref.interpreter.protocols import (
    Completion,
    CompletionRequest,
    EventSink,
    ModelProvider,
    ToolHost,
    ToolInvocation,
)
from ingot_ref.io.jsonio import Json

T = TypeVar("T")


class FallbackWarnings(EventSink):
    """A provider, a tool host and a sink in one. It says why each fallback was taken."""

    def __init__(
        self, provider: ModelProvider, tools: ToolHost, say: Callable[[str], None]
    ) -> None:
        self._provider, self._tools, self._say = provider, tools, say
        self.name, self.streams = provider.name, provider.streams
        self._failure: HostError | None = None
        self.has_started = False
        self.usage: dict[str, Usage] = {}
        """By model. A run that fails has no report to give it."""

    def emit(self, event: Event) -> None:
        self.has_started = True
        if type(event) is ModelCall:
            self.usage[event.model] = self.usage.get(event.model, NO_USAGE) + event.usage
        elif type(event) is FallbackTaken:
            why = self._failure or "the result was not of its declared type"
            self._say(f"warning: the fallback at `{event.node}` was taken: {why}")

    def complete(self, request: CompletionRequest, on_delta: Callable[[str], None]) -> Completion:
        return self._attempt(lambda: self._provider.complete(request, on_delta))

    def provides(self, tool: str) -> bool:
        return self._tools.provides(tool)

    def call(self, invocation: ToolInvocation) -> Json:
        return self._attempt(lambda: self._tools.call(invocation))

    def _attempt(self, call: Callable[[], T]) -> T:
        self._failure = None
        try:
            return call()
        except HostError as error:
            self._failure = error
            raise
