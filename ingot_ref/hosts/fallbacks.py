"""Saying why each fallback was taken, and ending a run whose every call would take one."""

from collections import Counter
from collections.abc import Callable

from ingot_ref.errors import HostError, ProviderMisconfigured, RequestRejected
from ingot_ref.events import Event, FallbackTaken
from ingot_ref.hosts.wrapper import Wrapper
from ingot_ref.interpreter.protocols import (
    CompletionRequest,
    EventSink,
    ModelProvider,
    Request,
    ToolHost,
)
from ingot_ref.io.jsonio import Json

_MOST_REJECTIONS = 3


class UnknownRejection(RequestRejected):
    """The server calls the request invalid, and may mean this prompt or every request."""


class FallbackGuard(Wrapper, EventSink):
    """A provider, a tool host and a sink in one.

    It sees calls in the order of the run, so a fan-out that overlaps ends at the same call.
    """

    def __init__(
        self, provider: ModelProvider, tools: ToolHost, say: Callable[[str], None]
    ) -> None:
        super().__init__(provider, tools)
        self._say = say
        self._failure: HostError | None = None
        self._calls, self._rejections = Counter[str](), Counter[str]()

    def emit(self, event: Event) -> None:
        if type(event) is FallbackTaken:
            why = self._failure or "the result was not of its declared type"
            self._say(f"warning: the fallback at `{event.node}` was taken: {why}")

    def serve(self, request: Request, forward: Callable[[], Json]) -> Json:
        model = repr(request.model) if isinstance(request, CompletionRequest) else ""
        self._calls[model] += 1
        self._failure = None
        try:
            return forward()
        except HostError as error:
            self._failure = error
            self._rejections[model] += isinstance(error, UnknownRejection)
            if not self._rejections[model] == self._calls[model] == _MOST_REJECTIONS:
                raise
            raise ProviderMisconfigured(
                f"{error} (it has refused the first {_MOST_REJECTIONS} calls, so it is taken to "
                "refuse every call)"
            ) from None
