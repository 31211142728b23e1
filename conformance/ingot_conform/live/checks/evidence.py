"""What a check is given, and what it gives back."""

from collections.abc import Callable, Iterator
from typing import TypeAlias, TypeVar

import msgspec

from ingot_conform.compare.findings import Finding, shown
from ingot_conform.live.log import Exchange
from ingot_conform.live.script import Script
from ingot_conform.suite.case import Case, Run
from ingot_ref.io import jsonio
from ingot_ref.io.text import printable

_WIDTH, _END = 600, 300


class Evidence(msgspec.Struct, frozen=True, kw_only=True):
    """All that is known of one live run. The servers' port is 0 in every text."""

    case: Case
    number: int
    """Which of the case's runs it is, from 0."""
    script: Script
    log: list[Exchange]
    events: list[bytes]
    has_failed: bool
    reasons: str
    """A failure's text: every `runFailed.reason`, and plain lines after the last other event."""
    plain_text: str
    """What the runtime wrote to stderr besides events."""
    recording: bytes | None = None
    earlier_recording: bytes | None = None
    """What the run before this one recorded."""
    snapshot: bytes | None = None

    @property
    def run(self) -> Run:
        return self.case.runs[self.number]

    def received(self, party: str, *methods: str, server: str | None = None) -> list[Exchange]:
        return [
            exchange
            for exchange in self.log
            if exchange.party == party
            and (not methods or exchange.method in methods)
            and server in (None, exchange.server)
        ]


class Offence(msgspec.Struct, frozen=True):
    """A way in which a run broke a rule."""

    cause: str
    """The same words in every case that has this fault."""
    detail: str = ""
    exchange: Exchange | None = None
    """The request or reply that shows it."""
    clause: str | None = None
    """Only for a check that every run gets. The script gives the clause of any other."""

    def finding(self, clause: str | None) -> Finding:
        message = f"{self.cause}: {self.detail}" if self.detail else self.cause
        lines = tuple(described(self.exchange)) if self.exchange else ()
        return Finding(self.cause, shown(message, width=_WIDTH), lines, "traffic", clause=clause)


Offences: TypeAlias = Iterator[Offence]
F = TypeVar("F", bound=Callable[..., Offences])

CHECKS: dict[str, Callable[..., Offences]] = {}
"""By the name that a script uses. Each takes the evidence, and then the script's arguments."""


def check(function: F) -> F:
    CHECKS[function.__name__.replace("_", "-")] = function
    return function


def described(exchange: Exchange) -> Iterator[str]:
    body = "" if exchange.body is None else jsonio.compact(exchange.body).decode()
    request = " ".join(filter(None, (exchange.method, exchange.path, body)))
    yield f"  {exchange.server or exchange.party} received: {shown(request, width=_WIDTH)}"
    if reply := exchange.reply.strip():  # What goes wrong in a stream is at its end.
        yield f"  and replied: {'…' if len(reply) > _END else ''}{printable(reply[-_END:])}"
