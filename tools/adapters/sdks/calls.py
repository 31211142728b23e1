"""What a runtime does round an SDK's call: it builds the request, and judges the reply."""

import json
from collections.abc import Callable
from typing import TypeAlias

import msgspec

from ingot_ref import Usage, errors
from ingot_ref.hosts.models.live import HttpProvider
from ingot_ref.hosts.models.schema import ResponseShape
from ingot_ref.interpreter.protocols import Completion, CompletionRequest
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

_WHOLE_CEILING = 16_000  # Runtime 0.3 §4


class Call(msgspec.Struct, frozen=True):
    dialect: str
    url: str
    """The manifest's `base-url`."""
    key: str
    model: str
    system: str | None
    message: str
    schema: Json
    cap: int
    streams: bool


class Reply(msgspec.Struct, frozen=True):
    text: str = ""
    has_finished: bool = False
    model: str = ""
    usage: tuple[int, int, int] = (0, 0, 0)
    """All input tokens, all output tokens, and those of the input that were cached."""
    error: str | None = None
    status: int | None = None


Ask: TypeAlias = Callable[[Call], Reply]


def complete(
    ask: Ask,
    streams: bool,
    replaced: object,
    provider: HttpProvider,
    request: CompletionRequest,
    on_delta: object,
) -> Completion:
    """Stand in for `HttpProvider.complete`."""
    config, shape = provider._config, ResponseShape(request.response_type, request.types)
    context = [f"{name}: {json.dumps(value)}" for name, value in request.context]
    call = Call(
        dialect="openai-responses" if config.base_url.endswith("/responses") else config.kind.value,
        url=config.base_url,
        key=provider._key() or "",
        model=provider.model_for(request.model),
        system=request.system,
        message="\n\n".join([*context, request.prompt]),
        schema=shape.schema() if shape.has_schema else None,
        cap=request.max_tokens if streams else min(request.max_tokens, _WHOLE_CEILING),
        streams=streams,
    )
    reply = ask(call)
    if reply.error is not None:
        is_setup = reply.status in (401, 404)
        kind = errors.ProviderMisconfigured if is_setup else errors.RequestRejected
        raise kind(reply.error.replace(call.key, "[key]"))  # Every SDK quotes the server.
    if not reply.has_finished or not reply.text:
        raise errors.InvalidResponse("the model did not finish an answer")
    try:
        value = reply.text if shape.is_prose else shape.unwrap(jsonio.parse(reply.text.encode()))
    except errors.FormatError:
        raise errors.InvalidResponse("the answer is not JSON") from None
    return Completion(value, Usage(*reply.usage), reply.model)
