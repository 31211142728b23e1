"""A provider that streams its answers from a service. A partial answer is never a value."""

import os
import re
from collections.abc import Callable, Sequence

import httpx

from ingot_ref.document.ir import CapableModel, ExactModel, ModelRequirement
from ingot_ref.errors import (
    Declined,
    FormatError,
    InvalidResponse,
    ProviderError,
    ProviderMisconfigured,
    Truncated,
    Unreachable,
)
from ingot_ref.hosts import redaction
from ingot_ref.hosts.models import anthropic, google, openai
from ingot_ref.hosts.models.catalogue import (
    BUILT_IN,
    CatalogueEntry,
    ProviderConfig,
    ProviderKind,
    choose_model,
)
from ingot_ref.hosts.models.exchange import Call, Dialect, Reply
from ingot_ref.hosts.models.schema import ResponseShape
from ingot_ref.hosts.models.transport import Line, Passing, Transport, with_retries
from ingot_ref.interpreter.protocols import Completion, CompletionRequest
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

DIALECTS: dict[ProviderKind, Dialect] = {
    ProviderKind.ANTHROPIC: anthropic,
    ProviderKind.OPENAI: openai,
    ProviderKind.GOOGLE: google,
}
DEFAULT_TIMEOUT = 180
_LONGEST_TIMEOUT = 10**6
"""Sockets and timers overflow not far past this."""
_LONGEST_ANSWER = 2**24
"""Characters: some fifty times what the output ceiling allows."""


class HttpProvider:
    """One service. `model` overrides what agents ask for, and `effort` is reasoning effort."""

    streams = True
    concurrent = True

    def __init__(
        self,
        config: ProviderConfig,
        *,
        catalogue: Sequence[CatalogueEntry] = (),
        model: str | None = None,
        effort: str | None = None,
    ) -> None:
        self.name = config.name
        self._config, self._catalogue, self._model, self._effort = config, catalogue, model, effort
        self._dialect = DIALECTS[config.kind]
        self._keys = redaction.Redactor([config.api_key_env] if config.api_key_env else [])
        self._transport = Transport(self.name, _timeout(config), self._keys.message)
        self._lines: set[Line] = set()

    def abandon(self) -> None:
        """From any thread: make every call that is in flight raise `Abandoned`."""
        for line in self._lines.copy():
            line.abandon()

    def complete(self, request: CompletionRequest, on_delta: Callable[[str], None]) -> Completion:
        call = Call(
            model=self._model or self._model_for(request.model),
            system=request.system,
            message=_user_message(request),
            shape=ResponseShape(request.response_type, request.types),
            max_tokens=request.max_tokens,
            effort=self._effort,
        )
        self._lines.add(line := Line())
        try:
            text, reply = self._exchange(call, on_delta, line)
        finally:
            self._lines.remove(line)
        try:
            return self._completion(call, text, reply)
        except ProviderError as error:
            error.usage, error.model = reply.usage, self._keys.value(reply.model)
            raise

    def _completion(self, call: Call, text: str, reply: Reply) -> Completion:
        if reply.ending == "truncated":
            raise Truncated(f"the answer was cut off; the ceiling was {call.max_tokens} tokens")
        if reply.ending == "declined":
            raise Declined(f"the model declined to answer: {self._keys.message(reply.reason)}")
        if not text.strip():
            raise InvalidResponse("the answer is blank")
        value = text if call.shape.is_prose else call.shape.unwrap(_parse_answer(text))
        return Completion(self._keys.value(value), reply.usage, self._keys.value(reply.model))

    def _exchange(
        self, call: Call, on_delta: Callable[[str], None], line: Line
    ) -> tuple[str, Reply]:
        """The whole text of a stream that came to an end."""
        url = self._dialect.endpoint(self._base_url(), call.model)
        headers, body = self._dialect.headers(self._key()), self._dialect.body(call)
        shown: list[str] = []

        def show(text: str) -> None:
            if text:
                shown.append(text)
                on_delta(text)

        def attempt() -> Reply:
            reply, held, length = Reply(call.model), "", 0

            def receive(data: str) -> bool:
                nonlocal held, length
                if data == "[DONE]":
                    return False
                piece = self._read(data, reply)
                length += len(piece)
                if length > _LONGEST_ANSWER:
                    raise InvalidResponse(f"the answer is over {_LONGEST_ANSWER} characters long")
                text, held = self._keys.split(held + piece)
                show(text)
                return not reply.is_closed

            self._transport.stream(url, headers, body, receive, line)
            if reply.ending is None:
                raise Passing(Unreachable(f"the stream from `{self.name}` broke off"))
            show(held)
            return reply

        reply = with_retries(attempt, lambda: bool(shown), line)
        return "".join(shown), reply

    def _read(self, data: str, reply: Reply) -> str:
        try:
            chunk = jsonio.parse(data.encode())
            if type(chunk) is dict and chunk.get("error"):
                raise self._transport.error_event(chunk["error"], data)
            return self._dialect.read(chunk, reply)
        except FormatError as error:
            raise InvalidResponse(f"`{self.name}` sent an unreadable event: {error}") from None

    def _model_for(self, requirement: ModelRequirement) -> str:
        if isinstance(requirement, CapableModel):
            return choose_model(self._catalogue, self.name, requirement)
        if isinstance(requirement, ExactModel):
            return requirement.reference.split("/", 1)[-1]
        if self._config.kind == ProviderKind.ANTHROPIC:
            return BUILT_IN.model.partition("/")[2]
        raise ProviderMisconfigured(
            f"the agent names no model, and `{self.name}` has no default; pass --model"
        )

    def _key(self) -> str | None:
        variable = self._config.api_key_env
        if variable is None:
            return None
        key = redaction.key_in(variable)
        if not key:
            raise ProviderMisconfigured(f"`{self.name}` has no API key; export {variable}")
        if not re.fullmatch(r"[ -~]+", key):
            raise ProviderMisconfigured(f"{variable} holds a character that no API key has")
        return key

    def _base_url(self) -> str:
        try:
            url = httpx.URL(self._config.base_url)
            if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
                return self._config.base_url
        except httpx.InvalidURL:
            pass
        # The URL is not shown, because people put keys in them.
        raise ProviderMisconfigured(f"the base URL of `{self.name}` must be an http or https URL")


def _timeout(config: ProviderConfig) -> int | None:
    seconds = config.timeout_seconds
    if seconds is None:
        text = os.environ.get("INGOT_MODEL_TIMEOUT_SECONDS", "").strip() or str(DEFAULT_TIMEOUT)
        if not re.fullmatch(r"[0-9]{1,20}", text):
            raise ProviderMisconfigured(
                f"INGOT_MODEL_TIMEOUT_SECONDS is `{text}`, and must be a whole number of seconds"
            )
        seconds = int(text)
    return min(seconds, _LONGEST_TIMEOUT) or None


def _user_message(request: CompletionRequest) -> str:
    blocks = [
        f"<{name}>\n{value if type(value) is str else jsonio.pretty(value).decode()}\n</{name}>"
        for name, value in request.context
    ]
    return "\n\n".join([*blocks, request.prompt])


def _parse_answer(text: str) -> Json:
    try:
        value = jsonio.parse(text.strip().encode())
        jsonio.from_python([[[value]]])  # It must still be readable three levels into a cassette.
    except FormatError as error:
        raise InvalidResponse(f"the answer is {error}") from None
    return value
