"""What a check is given, what it yields, and how it is registered."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias, TypeVar

import msgspec

from ingot_conform.compare.excerpts import text_without
from ingot_conform.compare.findings import Excerpt, Finding, shown
from ingot_conform.live.checks import exhibits
from ingot_conform.live.log import Exchange
from ingot_conform.live.script import Script
from ingot_conform.suite.case import Case, Run

_WIDTH = 600
_MOST_REASONS = 40


class ObservedRun(msgspec.Struct, frozen=True, kw_only=True):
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

    def failure_without(self, absent: str) -> Excerpt:
        """Return the failure's text, for a fault that is something missing from it."""
        lines: list[str] = []
        for line in filter(str.strip, self.reasons.split("\n")[-_MOST_REASONS:]):
            # A runtime often prints the reason of its `runFailed` again, after a prefix.
            if not any(line.endswith(earlier) for earlier in lines):
                lines.append(line)
        return text_without("The failure's text", "\n".join(lines), absent)

    def received(self, party: str, *methods: str, server: str | None = None) -> list[Exchange]:
        """Return what reached `party`, limited to `methods` and to `server` if those are given."""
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
    """The request that bears on it, which is shown in full with its reply."""
    clause: str | None = None
    """The broken clause, for a check in `always.py`. For any other check, the script gives it."""
    shows: Sequence[Excerpt] = ()
    """Excerpts with the faulty part marked. By default, a summary of `exchange` is shown."""
    diff: tuple[str, ...] = ()
    """For a fault that is a difference between two streams or files."""

    def finding(self, observed: ObservedRun, clause: str | None) -> Finding:
        message = f"{self.cause}: {self.detail}" if self.detail else self.cause
        excerpts, traffic = self.shows, []
        if self.exchange:
            excerpts = excerpts or [exhibits.request_line(self.exchange)]
            traffic = exhibits.request_and_reply(self.exchange, observed.script, observed.log)
        return Finding(
            self.cause,
            shown(message, width=_WIDTH),
            self.diff,
            "traffic",
            clause=clause,
            excerpts=tuple(excerpts),
            traffic=tuple(traffic),
        )


Offences: TypeAlias = Iterator[Offence]
F = TypeVar("F", bound=Callable[..., Offences])

CHECKS: dict[str, Callable[..., Offences]] = {}
"""The checks by their names in a script. Each takes the run, and then the script's arguments."""


def check(function: F) -> F:
    """Register `function` as a check. `explain` shows its docstring to users."""
    CHECKS[function.__name__.replace("_", "-")] = function
    return function
