"""Calls to a model or a tool, and what happens when an attempt fails.

Each call has the same phases: check the policy, charge the step, evaluate, call, validate, emit.
"""

from collections.abc import Callable
from typing import TypeVar

from ingot_ref import events
from ingot_ref.document import nodes, types
from ingot_ref.errors import (
    HostError,
    InvalidResponse,
    ProviderFailed,
    RunError,
    ToolError,
    ToolFailed,
    ToolNotAvailable,
    UnsupportedResponseType,
)
from ingot_ref.interpreter import budgets
from ingot_ref.interpreter.frame import Frame
from ingot_ref.interpreter.kinds.live_text import LiveText
from ingot_ref.interpreter.policy import check_effects
from ingot_ref.interpreter.protocols import Completion, CompletionRequest, ToolInvocation
from ingot_ref.interpreter.values import evaluate, evaluate_arguments, render
from ingot_ref.io.jsonio import Json

Call = TypeVar("Call", bound=nodes.Call)

_SETTINGS = ("temperature", "max_tokens")


def with_fallback(attempt: Callable[[Frame, Call], Json]) -> Callable[[Frame, Call], None]:
    """Return a function that runs `attempt` and binds its result.

    If the attempt fails with an absorbable error and the node has a fallback, the function binds
    the fallback's value instead.
    """

    def execute(frame: Frame, node: Call) -> None:
        try:
            result = attempt(frame, node)  # [fallback.unused]
        except RunError as error:
            because = nodes.KINDS[node.kind].because
            if because is None or node.fallback is None or not error.absorbable:
                raise
            result = evaluate(frame, node.fallback)  # [fallback.taken] [fallback.reads]
            frame.emit(events.FallbackTaken(node.id, because))  # [fallback.event]
        frame.bind(node, result)

    return execute


def llm_call(frame: Frame, node: nodes.LlmCall) -> Json:
    """Ask the model, and return its answer once it has been validated and charged."""
    # [policy.model-call]
    check_effects(frame, node.effects)  # [policy.before-effect] [policy.when-reached]
    budgets.charge_step(frame)
    request = _completion_request(frame, node)
    live, kept = LiveText(frame.world.sink, node.id), False
    try:
        answer = _validated_answer(frame, request, live.show)  # [model.call]
        frame.emit(events.ModelCall(node.id, answer.model, node.response_type, answer.usage))
        budgets.charge_call(frame, answer.model, answer.usage)  # [fallback.accounting]
        kept = True
    finally:
        live.settle(kept)
    return answer.value


def _validated_answer(
    frame: Frame, request: CompletionRequest, on_delta: Callable[[str], None]
) -> Completion:
    try:
        frame.world.model_calls += 1
        answer = frame.world.provider.complete(request, on_delta)
        # [model.validated] [model.typed]
        if fault := frame.program.types.mismatch(answer.value, request.response_type):
            raise InvalidResponse(f"the answer is not of type `{request.response_type}`: {fault}")
    except HostError as error:
        raise ProviderFailed("the model call", error) from error
    return answer


def _completion_request(frame: Frame, node: nodes.LlmCall) -> CompletionRequest:
    """Evaluate the node's prompt and arguments into a request for the provider."""
    program = frame.program
    # [model.not-requestable]
    if (name := program.types.beyond_a_model(node.response_type)) is not None:
        why = "only a tool can produce" if name in types.BINARY else "is not declared"
        raise UnsupportedResponseType(f"a model cannot be asked for `{name}`, which {why}")
    prompt = render(evaluate(frame, node.prompt))
    system, context = None, []
    for argument in node.args:
        value = evaluate(frame, argument.value)
        if argument.name == "system":
            system = value
        elif argument.name not in _SETTINGS:  # [digests.not-context]
            context.append((argument.name, value))
    return CompletionRequest(
        node=node.id,
        system=system if type(system) is str else None,
        prompt=prompt,
        context=context,
        response_type=node.response_type,
        types=program.types,
        model=program.ir.requirements.model,
        max_tokens=budgets.output_ceiling(frame),
    )


def tool_call(frame: Frame, node: nodes.ToolCall) -> Json:
    """Call a tool, and return its result once it has been validated."""
    tool = frame.program.tools[node.tool]
    # The tool's own effects count too: a node cannot escape the policy by leaving one out.
    check_effects(frame, [*node.effects, *tool.effects])
    budgets.charge_step(frame)
    if not frame.world.tools.provides(tool.name):  # [tools.no-host]
        raise ToolNotAvailable(f"no host provides the tool `{tool.name}`")
    arguments = dict(evaluate_arguments(frame, node.args))  # [tools.arguments]
    invocation = ToolInvocation(node.id, frame.program.ir.agent, tool, arguments)
    try:
        frame.world.tool_calls += 1
        result = frame.world.tools.call(invocation)  # [tools.call]
        # [tools.validated]
        if fault := frame.program.types.mismatch(result, tool.signature.result):
            raise ToolError(f"the result is not of type `{tool.signature.result}`: {fault}")
    except HostError as error:
        raise ToolFailed(f"the tool `{tool.name}`", error) from error
    frame.emit(events.ToolCall(node.id, node.tool, node.effects))
    return result
