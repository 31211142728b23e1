"""The base class for anything that intercepts a run's calls to its model, tools and person."""

from collections.abc import Callable

from ingot_ref.interpreter.protocols import (
    Completion,
    CompletionRequest,
    Consultant,
    ModelProvider,
    Nobody,
    Question,
    Request,
    ToolHost,
    ToolInvocation,
)
from ingot_ref.io.jsonio import Json


class Wrapper:
    """Acts as a provider, a tool host and a consultant, and passes every request to `serve`."""

    def __init__(
        self,
        provider: ModelProvider | None = None,
        tools: ToolHost | None = None,
        consultant: Consultant | None = None,
    ) -> None:
        self._provider = provider or Nobody()
        self._tools = tools or Nobody()
        self._consultant = consultant or Nobody()
        self.name, self.streams = self._provider.name, self._provider.streams

    def serve(self, request: Request, forward: Callable[[], Json]) -> Json:
        """Return the answer to `request`: a `Completion`, a tool's result or a person's reply.

        `forward` gets that answer from the wrapped host. Subclasses override this method.
        """
        return forward()

    def complete(self, request: CompletionRequest, on_delta: Callable[[str], None]) -> Completion:
        answer: Completion = self.serve(request, lambda: self._provider.complete(request, on_delta))
        return answer

    def provides(self, tool: str) -> bool:
        return self._tools.provides(tool)

    def call(self, invocation: ToolInvocation) -> Json:
        return self.serve(invocation, lambda: self._tools.call(invocation))

    def answer(self, question: Question) -> str:
        reply: str = self.serve(question, lambda: self._consultant.answer(question))
        return reply
