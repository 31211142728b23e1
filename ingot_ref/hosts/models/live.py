"""The provider that calls a model over HTTP. It never returns a partial answer."""

import os
import re
import threading
import warnings
from collections.abc import Callable, Sequence
from functools import partial

import httpx
import msgspec

from ingot_ref.document.ir import CapableModel, ExactModel, ModelRequirement
from ingot_ref.errors import ProviderMisconfigured
from ingot_ref.hosts import redaction
from ingot_ref.hosts.models.answer import quoted
from ingot_ref.hosts.models.attempts import Attempts, Service
from ingot_ref.hosts.models.catalogue import (
    BUILT_IN,
    CatalogueEntry,
    ProviderConfig,
    ProviderKind,
    choose_model,
)
from ingot_ref.hosts.models.dialects import anthropic, google, openai
from ingot_ref.hosts.models.exchange import Dialect, ModelQuery
from ingot_ref.hosts.models.http.transport import Connections, Transport
from ingot_ref.hosts.models.restrictions import Restrictions
from ingot_ref.hosts.models.schema import ResponseShape
from ingot_ref.interpreter.protocols import Completion, CompletionRequest
from ingot_ref.io import jsonio

DIALECTS: dict[ProviderKind, Dialect] = {
    ProviderKind.ANTHROPIC: anthropic,
    ProviderKind.OPENAI: openai,
    ProviderKind.GOOGLE: google,
}
DEFAULT_TIMEOUT = 180
_LONGEST_TIMEOUT = 10**6
"""The cap on a timeout, in seconds. Sockets and timers overflow on much larger values."""


class HttpProvider:
    """Calls one model server.

    `model` overrides the agents' choice, and `effort` sets reasoning effort.
    """

    streams = True
    concurrent = True

    def __init__(
        self,
        config: ProviderConfig,
        *,
        catalogue: Sequence[CatalogueEntry] = (),
        model: str | None = None,
        effort: str | None = None,
        max_output_tokens: int | None = None,
        warn: Callable[[str], None] | None = None,
    ) -> None:
        if max_output_tokens is not None and max_output_tokens < 1:
            raise ProviderMisconfigured("`max_output_tokens` must be at least 1")
        self.name = config.name
        self._config, self._catalogue, self._model, self._effort = config, catalogue, model, effort
        self._max_output_tokens, self._timeout = max_output_tokens, _timeout(config)
        self._keys = redaction.Redactor([config.api_key_env] if config.api_key_env else [])
        self._warn = warn or warnings.warn
        self._lock = threading.Lock()
        self._service: Service | None = None
        self._restrictions: dict[str, Restrictions] = {}
        self._in_flight: set[Connections] = set()

    def abandon(self) -> None:
        """Make every call in progress raise `Abandoned`. Any thread may call this."""
        for connections in self._in_flight.copy():
            connections.abandon()

    def complete(self, request: CompletionRequest, on_delta: Callable[[str], None]) -> Completion:
        call = ModelQuery(  # [model.request]
            model=self.model_for(request.model),
            system=request.system,
            message=_user_message(request),
            shape=ResponseShape(request.response_type, request.types),
            max_tokens=min(request.max_tokens, self._max_output_tokens or request.max_tokens),
            effort=self._effort,
        )
        self._in_flight.add(connections := Connections())
        try:
            service, restrictions = self._connect(), self._restrictions_of(call.model)
            attempts = Attempts(service, call, restrictions, connections, on_delta)
            try:
                return attempts.complete()
            finally:
                with self._lock:
                    self._restrictions[call.model] |= attempts.confirmed
        finally:
            self._in_flight.remove(connections)

    def _connect(self) -> Service:
        url, key = self._base_url(), self._key()
        with self._lock:
            if self._service is None:
                transport = Transport(
                    self.name, url, self._timeout, partial(quoted, keys=self._keys)
                )
                dialect = DIALECTS[self._config.kind]
                self._service = Service(
                    self._config, dialect, transport, self._keys, key, self._warn
                )
            return msgspec.structs.replace(self._service, key=key)

    def _restrictions_of(self, model: str) -> Restrictions:
        with self._lock:
            if model not in self._restrictions:
                listed = (e.context for e in self._catalogue if e.model == f"{self.name}/{model}")
                host = self._base_url().host
                self._restrictions[model] = Restrictions.known_of(
                    self._config.kind, host, model, next(listed, None)
                )
            return self._restrictions[model]

    def model_for(self, requirement: ModelRequirement) -> str:
        """Return the name of the model to request for `requirement`."""
        if self._model:
            return self._model
        if isinstance(requirement, CapableModel):
            return choose_model(self._catalogue, self.name, requirement)  # [startup.catalogue]
        if isinstance(requirement, ExactModel):  # [startup.model-choice]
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
            raise ProviderMisconfigured(
                f"{variable} holds a character that is not valid in an API key"
            )
        return key

    def _base_url(self) -> httpx.URL:
        try:
            url = httpx.URL(self._config.base_url)
            if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
                return url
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
