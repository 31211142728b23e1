"""Whether a run's limits leave room for more work ahead of it."""

import threading
from collections.abc import Iterable, Mapping

from ingot_ref.formats.prices import Spend
from ingot_ref.interpreter import budgets
from ingot_ref.interpreter.frame import Frame
from ingot_ref.usage import Usage


class Allowance:
    """Steps are certain: an element in flight is taken to need the most that it can.

    Tokens and money are an estimate: it is taken to need as much as the dearest one so far.
    """

    def __init__(self, frame: Frame, most_steps: int) -> None:
        self._most_steps, self._step_limit = most_steps, budgets.step_limit(frame)
        self._budget = frame.program.ir.budget
        self._cost, self._prices = self._budget.cost, frame.world.options.prices
        self._steps, self._tokens = frame.steps, frame.usage.total
        self._tokens_left = budgets.tokens_left(frame)
        self._spent = budgets.spend(frame)
        self._most_tokens = self._most_picos = 0
        self._lock = threading.Lock()

    @property
    def has_a_budget(self) -> bool:
        return self._tokens_left is not None or self._cost is not None

    @property
    def lacks_a_price(self) -> bool:
        return bool(self._prices and self._spent.unpriced)

    @property
    def is_spent(self) -> bool:
        """Whether the answers so far, taken by the run or not, are past a budget."""
        return not self._can_pay_for(0)

    def set_counters(self, frame: Frame, in_flight: int) -> None:
        """For the next element: the most steps that it can start from, and the fewest tokens."""
        frame.steps = self._steps_after(in_flight)
        frame.usage, frame.spent_before = Usage(self._tokens, 0), self._spent

    def covers(self, in_flight: int) -> bool:
        return self._steps_after(in_flight) <= self._step_limit and self._can_pay_for(in_flight)

    def charge_answer(self, billed: Mapping[str, Usage]) -> None:
        """From any thread, as soon as it arrives."""
        with self._lock:
            if self._tokens_left is not None:
                self._tokens_left -= sum(usage.total for usage in billed.values())
            self._spent = self._priced(self._spent, billed)

    def charge_element(self, steps: int, tokens: int, bills: Iterable[Mapping[str, Usage]]) -> None:
        """Count one that has finished, by what its frame counted and what it was billed."""
        self._steps += steps
        self._tokens += tokens
        billed_tokens, spent = 0, Spend(0)
        for billed in bills:
            billed_tokens += sum(usage.total for usage in billed.values())
            spent = self._priced(spent, billed)
        self._most_tokens = max(self._most_tokens, billed_tokens)
        self._most_picos = max(self._most_picos, spent.total_picos)

    def _can_pay_for(self, elements: int) -> bool:
        left = self._tokens_left
        if left is not None:
            left -= elements * self._most_tokens
        # Not `unpriced`: the calls that have a price are reason enough to start no more.
        spent = Spend(0, picos=self._spent.total_picos + elements * self._most_picos)
        return budgets.overrun(self._budget, left, spent) is None

    def _priced(self, spent: Spend, billed: Mapping[str, Usage]) -> Spend:
        return spent.plus(billed, self._prices, self._cost.currency) if self._cost else spent

    def _steps_after(self, in_flight: int) -> int:
        return self._steps + in_flight * self._most_steps
