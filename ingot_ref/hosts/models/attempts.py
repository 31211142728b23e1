"""Makes the HTTP requests for one model call, with retries (Runtime 0.3 §1.1).

If the server refuses a request and its error says why, the request is changed and sent again. A
temporary failure is retried. Neither happens once any text has been streamed.
"""

import json
from collections.abc import Callable

import msgspec

from ingot_ref.errors import (
    InvalidResponse,
    ProviderError,
    ProviderMisconfigured,
    RateLimited,
    RequestRejected,
)
from ingot_ref.hosts.fallbacks import UnknownRejection
from ingot_ref.hosts.models import server_table as table
from ingot_ref.hosts.models.answer import IncomingAnswer, quoted
from ingot_ref.hosts.models.catalogue import ProviderConfig
from ingot_ref.hosts.models.exchange import Dialect, ModelQuery, Part
from ingot_ref.hosts.models.http.refusals import Refusal
from ingot_ref.hosts.models.http.transport import Connections, Retryable, Transport
from ingot_ref.hosts.models.restrictions import Restrictions, lacking, lower_ceiling, other_ways
from ingot_ref.hosts.redaction import Redactor
from ingot_ref.hosts.spending import RetriedCompletion, estimated_usage
from ingot_ref.interpreter.protocols import Completion
from ingot_ref.io.jsonio import Json
from ingot_ref.usage import NO_USAGE

ATTEMPTS = 4
FIRST_WAIT = 0.5
"""Seconds before the first retry, if the server names no delay. It doubles with each retry."""
LONGEST_WAIT = 120
"""If a server asks us to wait more seconds than this, the call fails instead."""
_MOST_CHANGES = 16
"""The most times that one request may be changed, so that refusals cannot loop for ever."""


class Service(msgspec.Struct, frozen=True):
    """Everything that is needed to send a request to one provider."""

    config: ProviderConfig
    dialect: Dialect
    transport: Transport
    keys: Redactor
    key: str | None
    warn: Callable[[str], None]


class Attempts:
    """The attempts at one model call."""

    def __init__(
        self,
        service: Service,
        call: ModelQuery,
        restrictions: Restrictions,
        connections: Connections,
        on_delta: Callable[[str], None],
    ) -> None:
        self._service, self._wanted, self._on_delta = service, call, on_delta
        self._connections = connections
        self._name = f"`{service.config.name}`"
        self._restrictions, self._changes = restrictions, 0
        self._room: int | None = None
        self._retried = NO_USAGE
        """The usage that the server reported for attempts that were then retried."""
        self.confirmed = Restrictions()
        """The restrictions under which the server accepted a request, to reuse for later calls."""

    def complete(self) -> Completion:
        """Return the answer, retrying or changing the request as needed."""
        faults = 0
        while True:
            call = self._restrictions.fit(self._wanted, self._room)
            answer = IncomingAnswer(call, self._service.keys, self._on_delta, self._service.warn)
            try:
                if self._attempt(answer):
                    given = answer.value(), answer.usage, answer.model
                    if self._retried.total:
                        return RetriedCompletion(*given, self._retried)
                    return Completion(*given)
            except Retryable as fault:
                wait = FIRST_WAIT * 2**faults if fault.wait is None else fault.wait
                faults += 1
                # [model.stream-retry]
                if faults == ATTEMPTS or wait > LONGEST_WAIT or answer.has_streamed_text:
                    raise self._billed(fault.error, answer) from None
                self._connections.wait(wait)
            except ProviderError as error:
                self._billed(error, answer)
                raise
            self._retried += answer.usage

    def _attempt(self, answer: IncomingAnswer) -> bool:
        """Make one request. Return true if it was answered, or false if it must be changed."""
        try:
            self._receive(answer)
        except Refusal as refusal:
            if not answer.has_streamed_text and self._learn(refusal, answer.call):
                return False
            raise self._fault(refusal) from None
        self.confirmed = self._restrictions
        is_uncounted = answer.usage == NO_USAGE and not answer.call.uses("stream_options")
        # A reply that is not streamed always has its token counts.
        if not answer.is_streamed or is_uncounted:
            self.confirmed |= lacking("stream")
        if answer.ending == "interrupted":
            raise Retryable(RequestRejected(f"{self._name} gave up on the answer: {answer.why}"))
        return True

    def _request(self, call: ModelQuery) -> tuple[str, Json]:
        dialect = self._service.dialect
        return dialect.endpoint(self._service.config.base_url, call), dialect.body(call)

    def _receive(self, answer: IncomingAnswer) -> None:
        """Send the request, and add each event of the reply to `answer`."""
        service, event = self._service, None
        url, body = self._request(answer.call)
        accept = "text/event-stream" if answer.call.uses("stream") else "application/json"
        headers = {**service.dialect.headers(service.key), "accept": accept}
        with service.transport.post(url, headers, body, self._connections) as (is_streamed, events):
            answer.is_streamed = is_streamed
            for event in events:
                if refusal := Refusal.within(event):
                    raise refusal
                # [model.one-parser] [model.chunk-ids]
                answer.add(part := self._read(event, is_whole=not is_streamed))
                if part.is_last:
                    break
        if answer.ending != "none":
            return
        if is_streamed or (answer.length and answer.parts > 1):
            raise service.transport.broke_off()
        if not answer.length and answer.usage != NO_USAGE:
            raise InvalidResponse(f"the reply from {self._name} holds no answer")
        if not answer.length:
            raise Refusal(200, json.dumps(event))
        if not part.may_be_finished:
            raise InvalidResponse(f"the reply from {self._name} does not say that it is finished")
        answer.ending = "finished"  # A whole reply is complete even without a finish reason.

    def _read(self, event: Json, *, is_whole: bool) -> Part:
        try:
            return self._service.dialect.read(event, is_whole=is_whole)
        except (msgspec.ValidationError, UnicodeError, RecursionError) as error:
            raise InvalidResponse(f"{self._name} sent an unreadable event: {error}") from None

    def _learn(self, refusal: Refusal, call: ModelQuery) -> bool:
        """Add the restrictions that `refusal` implies. Return whether the request has changed."""
        self._changes += 1
        if self._changes > _MOST_CHANGES or refusal.meaning(table.MEANINGS):
            return False
        if lowered := lower_ceiling(refusal, call):
            restriction, self._room = lowered
            self._restrictions |= restriction
            return True
        for restriction in other_ways(refusal, call):
            restrictions = self._restrictions | restriction
            if self._request(restrictions.fit(self._wanted, self._room)) != self._request(call):
                self._restrictions = restrictions
                return True
        return False

    def _fault(self, refusal: Refusal) -> Exception:
        """Return the error to raise for a refusal that no change to the request can avoid."""
        status, proxy = refusal.status, self._service.transport.proxy
        said = quoted(refusal.message, self._service.keys)
        may_be_from_proxy = refusal.may_be_from_proxy and status in table.PROXY_STATUSES
        is_from_proxy = may_be_from_proxy and not refusal.is_json
        who = self._name
        if is_from_proxy:
            who = f"{proxy}, on the way to {who},"
        elif may_be_from_proxy:
            who = f"{who}, or {proxy},"
        what = "sent an error" if refusal.is_after_success else f"answered {status}"
        message = f"{who} {what}" + (f": {said}" if said else "")

        meaning = refusal.meaning(table.MEANINGS)
        if meaning is None and refusal.calls_request_invalid:
            meaning = refusal.meaning(table.LAST_MEANINGS)
        if meaning:
            return meaning.error(f"{message} ({meaning.advice})" if meaning.advice else message)
        if status in table.ADVICE_FOR_STATUS:
            advice = table.PROXY if is_from_proxy else table.ADVICE_FOR_STATUS[status]
            return ProviderMisconfigured(f"{message} ({advice})")
        if status < 400:
            return ProviderMisconfigured(f"{message} (this is not a model's reply; {table.URL})")
        if (refusal.wait or 0) > LONGEST_WAIT:
            message += f" (it asks for a wait of {refusal.wait:.0f} s)"
            if refusal.says(table.DAILY_LIMIT):
                return ProviderMisconfigured(message)
        if status in (400, 422) and not refusal.is_retryable:
            return UnknownRejection(message)
        error = (RateLimited if status == 429 else RequestRejected)(message)
        return Retryable(error, refusal.wait) if refusal.is_retryable else error

    def _billed(self, error: ProviderError, answer: IncomingAnswer) -> ProviderError:
        """Add the usage that the failed call was billed to `error`, and return it."""
        usage = answer.usage
        has_answered = answer.length or answer.ending != "none"
        # No event shows this usage, so an estimate is acceptable.
        if has_answered and usage == NO_USAGE:
            usage = estimated_usage(len(answer.asked), answer.length)
        usage += self._retried
        if has_answered or usage.total:
            error.usage, error.model = usage, answer.model
        return error
