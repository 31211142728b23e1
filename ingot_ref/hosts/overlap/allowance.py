"""Whether a run's limits leave room to start one more element ahead of it."""

from ingot_ref.events import Usage
from ingot_ref.formats.prices import Spend, picos_in
from ingot_ref.hosts.overlap.element import Element
from ingot_ref.interpreter import budgets
from ingot_ref.interpreter.frame import Frame


class Allowance:
    """Steps are certain: an element in flight is taken to need the most that it can.

    Tokens and money are an estimate: it is taken to need as much as the dearest one so far.
    """

    def __init__(self, frame: Frame, most_steps: int) -> None:
        self._most_steps, self._step_limit = most_steps, budgets.step_limit(frame)
        self._cost, self._prices = frame.program.ir.budget.cost, frame.world.options.prices
        self._steps, self._tokens = frame.steps, frame.usage.total
        self._tokens_left = budgets.tokens_left(frame)
        self._spent = budgets.spend(frame)
        self._most_tokens = self._most_picos = 0

    @property
    def lacks_a_price(self) -> bool:
        return bool(self._prices and self._spent.unpriced)

    def set_counters(self, frame: Frame, in_flight: int) -> None:
        """For the next element: the most steps that it can start from, and the fewest tokens."""
        frame.steps = self._steps_after(in_flight)
        frame.usage, frame.spent_before = Usage(self._tokens, 0), self._spent

    def covers(self, in_flight: int) -> bool:
        if self._steps_after(in_flight) > self._step_limit:
            return False
        if self._tokens_left is not None and in_flight * self._most_tokens > self._tokens_left:
            return False
        picos = self._spent.total_picos + in_flight * self._most_picos
        return self._cost is None or picos <= picos_in(self._cost)

    def charge(self, element: Element) -> None:
        """Count an element that has finished."""
        self._steps += element.steps
        self._tokens += element.tokens
        tokens = sum(usage.total for usage in element.billed.values())
        self._most_tokens = max(self._most_tokens, tokens)
        if self._tokens_left is not None:
            self._tokens_left -= tokens
        if self._cost:
            priced = element.billed, self._prices, self._cost.currency
            self._most_picos = max(self._most_picos, Spend(0).plus(*priced).total_picos)
            self._spent = self._spent.plus(*priced)

    def _steps_after(self, in_flight: int) -> int:
        return self._steps + in_flight * self._most_steps
