"""What the servers of one run share: the log, and the waits that depend on it."""

import threading
import time
from collections.abc import Callable, Sequence
from itertools import count

from ingot_conform.live.log import Exchange
from ingot_conform.live.script import Hold

FIRST_PATIENCE, LATER_PATIENCE = 0.4, 0.03
"""How many seconds of silence a held reply waits through, for a request that may never come.

After one such wait has failed, the runtime is known to be sequential or at its limit, so later
waits are short. No verdict on a correct runtime depends on either value.
"""

_PAUSES_OF_PATIENCE = 3
"""For a slow runtime, the wait is this many times the longest pause that it made before a call."""
_TICK = 0.01
_LONGEST_HOLD = 5.0


class Traffic:
    def __init__(self) -> None:
        self.exchanges: list[Exchange] = []
        self.has_ended = False
        self.waiting_since: float | None = None
        self._changed = threading.Condition()
        self._clock = count(1)
        self._last_change: float | None = None
        self._longest_pause = self._longest_silence = 0.0

    def open(self, exchange: Exchange, choose: Callable[[], int | None] = lambda: None) -> int:
        """Log a request, matched to the call that `choose` returns.

        Returns how many earlier requests were matched to the same call.
        """
        with self._changed:
            exchange.call, exchange.opened = choose(), next(self._clock)
            earlier = (
                0 if exchange.call is None else self.calls(exchange.party).count(exchange.call)
            )
            self.exchanges.append(exchange)
            if exchange.call is not None:
                now = time.monotonic()
                self._longest_pause = max(self._longest_pause, now - (self._last_change or now))
                self._last_change = now
            self._changed.notify_all()
        return earlier

    def close(self, exchange: Exchange) -> None:
        """Log that the reply begins.

        Call this before writing the reply, or the runtime's next request may seem to overlap.
        """
        with self._changed:
            exchange.closed = next(self._clock)
            if exchange.call is not None:
                self._last_change = time.monotonic()
            self._changed.notify_all()

    def note(self, exchange: Exchange) -> None:
        self.open(exchange)
        self.close(exchange)

    def calls(self, party: str) -> list[int]:
        return [e.call for e in self.exchanges if e.party == party and e.call is not None]

    def begin_waiting(self) -> None:
        """Note that the runtime now has a reason to wait, or to sleep before a retry."""
        self.waiting_since = self.waiting_since or time.monotonic()

    def hold(self, exchange: Exchange, hold: Hold) -> None:
        """Block until what `hold` waits for has happened, or clearly will not."""

        def awaited() -> list[Exchange]:
            return [e for e in self.exchanges if e.party == "model" and e.call in hold.after]

        def have_come() -> bool:
            held = [e for e in self.exchanges if e.party == exchange.party and e.closed is None]
            return {e.call for e in awaited()} >= {*hold.after} and len(held) >= hold.until_open

        self.begin_waiting()
        self._wait_patiently(have_come)
        self.wait(lambda: all(e.closed for e in awaited()), _LONGEST_HOLD)
        if hold.seconds:  # A slow runtime or a busy machine needs longer to hang up.
            for _ in range(round((hold.seconds + self._longest_pause) / _TICK)):
                self.wait(lambda: False, _TICK)

    def _wait_patiently(self, condition: Callable[[], bool]) -> None:
        """Wait until `condition` holds, or until the runtime has clearly sent all that it will.

        A wait that ended too soon would let one call too many pass unseen. So silence starts
        anew with each request, and it is counted in ticks, which a busy machine stretches.
        """
        silence, arrived = 0.0, len(self.exchanges)
        while not self.wait(condition, _TICK) and not self.has_ended:
            silence = silence + _TICK if arrived == len(self.exchanges) else 0
            arrived = len(self.exchanges)
            wanted = max(FIRST_PATIENCE, _PAUSES_OF_PATIENCE * self._longest_pause)
            if silence >= (wanted if wanted > self._longest_silence else LATER_PATIENCE):
                self._longest_silence = max(self._longest_silence, silence)
                return

    def wait(self, condition: Callable[[], bool], seconds: float | None) -> bool:
        """Wait for `condition`, and return whether it holds. The end of the run ends every wait."""
        with self._changed:
            self._changed.wait_for(lambda: self.has_ended or condition(), seconds)
            return condition()

    def end(self) -> list[Exchange]:
        with self._changed:
            self.has_ended = True
            for exchange in self.exchanges:
                exchange.was_abandoned |= exchange.closed is None
            self._changed.notify_all()
            return list(self.exchanges)


def best_call(ranks: Sequence[tuple[int, ...]], used: Sequence[int], is_whole: bool) -> int | None:
    """Return the index of the call that a request matches best, or `None` if no call is left.

    Among calls of equal rank, an unused one comes first, and then the earliest. `is_whole` says
    whether the request matches some call in full. If not, it is matched to an unused call, so that
    the run goes on and the checks can say what the request lacked.
    """
    taken = set(used)
    options = [index for index in range(len(ranks)) if is_whole or index not in taken]
    return max(options, key=lambda i: (ranks[i], i not in taken, -i), default=None)
