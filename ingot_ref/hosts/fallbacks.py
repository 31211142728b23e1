"""Saying why each fallback was taken, and ending a run whose every call would take one."""

from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from ingot_ref.errors import HostError, ProviderMisconfigured, RequestRejected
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

_MOST_REJECTIONS = 3


class UnknownRejection(RequestRejected):
    """The server calls the request invalid, and may mean this prompt or every request."""


class FallbackGuard(EventSink):
    """A provider, a tool host and a sink in one.

    It sees calls in the order of the run, so a fan-out that overlaps ends at the same call.
    """

    def __init__(
        self, provider: ModelProvider, tools: ToolHost, say: Callable[[str], None]
    ) -> None:
        self._provider, self._tools, self._say = provider, tools, say
        self.name, self.streams = provider.name, provider.streams
        self._failure: HostError | None = None
        self._calls, self._rejections = Counter[str](), Counter[str]()

    def emit(self, event: Event) -> None:
        if type(event) is FallbackTaken:
            why = self._failure or "the result was not of its declared type"
            self._say(f"warning: the fallback at `{event.node}` was taken: {why}")

    def complete(self, request: CompletionRequest, on_delta: Callable[[str], None]) -> Completion:
        model = repr(request.model)
        self._calls[model] += 1
        try:
            return self._attempt(lambda: self._provider.complete(request, on_delta))
        except UnknownRejection as error:
            self._rejections[model] += 1
            if not self._rejections[model] == self._calls[model] == _MOST_REJECTIONS:
                raise
            raise ProviderMisconfigured(
                f"{error} (it has refused the first {_MOST_REJECTIONS} calls, so it is taken to "
                "refuse every call)"
            ) from None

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
