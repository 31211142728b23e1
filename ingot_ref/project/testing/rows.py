"""A cassette's rows of any kind, and the proof that one of them is of a given request."""

from collections.abc import Iterable

from msgspec.structs import replace

from ingot_ref.formats.cassette import (
    AnyRow,
    Interaction,
    RowList,
    ToolExchange,
)
from ingot_ref.interpreter.protocols import CompletionRequest, Question, Request, ToolInvocation

_LISTS: dict[type, RowList] = {
    CompletionRequest: "interactions",
    ToolInvocation: "toolCalls",
    Question: "consultations",
}


def list_for(request: Request) -> RowList:
    return _LISTS[type(request)]


def keyed_for(request: Request, row: AnyRow) -> AnyRow:
    """`row` with its answer, as a recording of `request` would have it."""
    if isinstance(row, Interaction):
        return replace(row, node=request.node, request_digest=request.digest())
    if isinstance(row, ToolExchange):
        return replace(row, node=request.node, invocation_digest=request.digest())
    assert isinstance(request, Question)
    return replace(
        row,
        node=request.node,
        question_digest=request.digest(),
        question=request.text,
        choices=request.choices,
    )


class Digests:
    """Those that `request` would have had in another place.

    A row with one of them is of this very request. Only a model call's digest holds its node, and
    only a tool call's its agent, which may have been any of `agents`.
    """

    def __init__(self, request: Request, agents: Iterable[str] = ()) -> None:
        self._request = request
        self._anywhere = [request.digest()]
        if isinstance(request, ToolInvocation):
            self._anywhere += [replace(request, agent=agent).digest() for agent in agents]

    def at(self, node: str) -> list[str]:
        if isinstance(self._request, CompletionRequest) and node != self._request.node:
            return [*self._anywhere, replace(self._request, node=node).digest()]
        return self._anywhere
