"""Explains each fallback in a warning, and ends a run whose model rejects every call."""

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
    """The server rejected a request as invalid. The cause may be this prompt, or the set-up."""


def quoted_id(node: str) -> str:
    return f"`{node}`"


class FallbackGuard(Wrapper, EventSink):
    """Wraps a provider and a tool host to note their failures, and warns when a fallback is taken.

    It must also be one of the run's sinks. If a model rejects all of its first few calls, the guard
    ends the run, so that fallbacks cannot hide a broken set-up. It sees calls in the order of the
    run, so a concurrent fan-out ends at the same call as a sequential one.

    `locate` turns the id of a node of the running agent into the place that the warning names.
    """

    def __init__(
        self,
        provider: ModelProvider,
        tools: ToolHost,
        say: Callable[[str], None],
        locate: Callable[[str], str],
    ) -> None:
        super().__init__(provider, tools)
        self._say, self._locate = say, locate
        self._failure: HostError | None = None
        self._calls, self._rejections = Counter[str](), Counter[str]()

    def emit(self, event: Event) -> None:
        if type(event) is FallbackTaken:
            why = self._failure or "the result was not of its declared type"
            self._say(f"warning: the fallback at {self._locate(event.node)} was taken: {why}")

    def serve(self, request: Request, forward: Callable[[], Json]) -> Json:
        model = repr(request.model) if isinstance(request, CompletionRequest) else ""
        self._calls[model] += 1
        self._failure = None
        try:
            return forward()
        except HostError as error:
            self._failure = error
            if isinstance(error, UnknownRejection):
                self._rejections[model] += 1
            if not self._rejections[model] == self._calls[model] == _MOST_REJECTIONS:
                raise
            raise ProviderMisconfigured(
                f"{error} (the server rejected all of the first {_MOST_REJECTIONS} calls, so no "
                "more fallbacks are taken; check the model and the provider's settings)"
            ) from None
