"""The cassette row for a request and its answer."""

from ingot_ref.errors import ToolError
from ingot_ref.formats.cassette import Consultation, Interaction, ToolExchange
from ingot_ref.hosts.replay import TOOL_ERROR_PREFIX
from ingot_ref.interpreter.protocols import Completion, CompletionRequest, Question, ToolInvocation
from ingot_ref.io.jsonio import Json


def interaction_row(index: int, request: CompletionRequest, answer: Completion) -> Interaction:
    asked = index, request.node, request.digest(), request.response_type
    return Interaction(*asked, answer.value, answer.usage, answer.model)


def tool_row(index: int, invocation: ToolInvocation, result: Json | ToolError) -> ToolExchange:
    tool = invocation.tool
    asked = index, invocation.node, tool.name, invocation.digest(), tool.signature.result
    if isinstance(result, ToolError):
        return ToolExchange(*asked, error=f"{TOOL_ERROR_PREFIX}{result}")
    return ToolExchange(*asked, value=result)


def consultation_row(index: int, question: Question, answer: str) -> Consultation:
    return Consultation(
        index=index,
        node=question.node,
        question_digest=question.digest(),
        question=question.text,
        choices=question.choices,
        answer=answer,
    )
