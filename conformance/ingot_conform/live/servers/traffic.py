"""What the servers of one run share: the log, and the waits that depend on it."""

import threading
from collections.abc import Callable, Sequence
from itertools import count

from ingot_conform.live.log import Exchange
from ingot_conform.live.script import Hold

FIRST_PATIENCE, LATER_PATIENCE = 0.4, 0.03
"""Seconds that a held reply waits for a request which may never come. Once one has waited in vain,
the runtime is sequential or at its ceiling. No verdict on a right runtime depends on either."""

_LONGEST_HOLD = 5.0


class Traffic:
    def __init__(self) -> None:
        self.exchanges: list[Exchange] = []
        self.has_ended = self.is_waiting = False
        self._changed = threading.Condition()
        self._clock = count(1)
        self._patience = FIRST_PATIENCE

    def open(self, exchange: Exchange, choose: Callable[[], int | None] = lambda: None) -> int:
        """Log an arrival as the call that `choose` picks. Returns how often that came before."""
        with self._changed:
            exchange.call, exchange.opened = choose(), next(self._clock)
            earlier = (
                0 if exchange.call is None else self.calls(exchange.party).count(exchange.call)
            )
            self.exchanges.append(exchange)
            self._changed.notify_all()
        return earlier

    def close(self, exchange: Exchange) -> None:
        """Call it before the reply is written, so that the next request never seems to overlap."""
        with self._changed:
            exchange.closed = next(self._clock)
            self._changed.notify_all()

    def note(self, exchange: Exchange) -> None:
        self.open(exchange)
        self.close(exchange)

    def calls(self, party: str) -> list[int]:
        return [e.call for e in self.exchanges if e.party == party and e.call is not None]

    def hold(self, exchange: Exchange, hold: Hold) -> None:
        def awaited() -> list[Exchange]:
            return [e for e in self.exchanges if e.party == "model" and e.call in hold.after]

        def have_come() -> bool:
            held = [e for e in self.exchanges if e.party == exchange.party and e.closed is None]
            return {e.call for e in awaited()} >= {*hold.after} and len(held) >= hold.until_open

        if not self.wait(have_come, self._patience):
            self._patience = LATER_PATIENCE
        self.wait(lambda: all(e.closed for e in awaited()), _LONGEST_HOLD)
        self.wait(lambda: False, hold.seconds)

    def wait(self, condition: Callable[[], bool], seconds: float | None) -> bool:
        """Whether `condition` came to hold in time. The end of the run ends every wait."""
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
    """The call that ranks highest, an unused one before a used one, and then the earliest.

    A request that is no call's in whole is taken for an unused one, so that the run goes on and
    the checks can say what it lacked.
    """
    taken = set(used)
    options = [index for index in range(len(ranks)) if is_whole or index not in taken]
    return max(options, key=lambda i: (ranks[i], i not in taken, -i), default=None)
