"""The cassette row for a request and its answer."""

from ingot_ref.errors import ProviderError, ToolError
from ingot_ref.formats.cassette import AnyRow, Consultation, Interaction, ToolExchange
from ingot_ref.hosts.replay import TOOL_ERROR_PREFIX, failed_attempt
from ingot_ref.interpreter.protocols import (
    CompletionRequest,
    Question,
    Request,
    ToolInvocation,
)
from ingot_ref.io.jsonio import Json


# [cassettes.unparsed-answer]
def row_of(request: Request, outcome: Json, index: int = 0) -> AnyRow | None:
    """Return the row that records `outcome`, which is an answer or the error in its place.

    Returns `None` for a failed model call whose type accepts every answer.
    """
    if isinstance(request, CompletionRequest):
        answer = failed_attempt(request) if isinstance(outcome, ProviderError) else outcome
        if answer is None:
            return None
        asked = index, request.node, request.digest(), request.response_type
        return Interaction(*asked, answer.value, answer.usage, answer.model)
    if isinstance(request, ToolInvocation):
        tool = request.tool
        called = index, request.node, tool.name, request.digest(), tool.signature.result
        if isinstance(outcome, ToolError):
            return ToolExchange(*called, error=f"{TOOL_ERROR_PREFIX}{outcome}")
        return ToolExchange(*called, value=outcome)
    assert isinstance(request, Question)
    return Consultation(
        index=index,
        node=request.node,
        question_digest=request.digest(),
        question=request.text,
        choices=request.choices,
        answer=outcome,
    )
