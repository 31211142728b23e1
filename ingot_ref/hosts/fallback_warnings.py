"""Why each fallback was taken, which no event says."""

from collections.abc import Callable
from typing import TypeVar

from ingot_ref.errors import HostError
from ingot_ref.events import Event, FallbackTaken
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
    """A provider, a tool host and a sink in one."""

    def __init__(
        self, provider: ModelProvider, tools: ToolHost, say: Callable[[str], None]
    ) -> None:
        self._provider, self._tools, self._say = provider, tools, say
        self.name, self.streams = provider.name, provider.streams
        self._failure: HostError | None = None

    def emit(self, event: Event) -> None:
        if type(event) is FallbackTaken:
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
