"""Matching a cassette's rows to requests."""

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
    """Return the name of the cassette's list that holds answers to this kind of request."""
    return _LISTS[type(request)]


def rekeyed(request: Request, row: AnyRow) -> AnyRow:
    """Return `row` with the node and digest of `request`, and its answer unchanged."""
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
    """The digests that `request` would have had at another node, or in a renamed agent.

    A row with one of them was recorded for an equal request. A model call's digest includes its
    node. A tool call's includes its agent's name, which may have been any of `agents`.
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
