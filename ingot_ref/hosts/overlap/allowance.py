"""Decides whether a run's limits leave room to run more elements ahead."""

import threading
from copy import copy

from ingot_ref.hosts.ledger import Account
from ingot_ref.usage import NO_USAGE, Usage


class Allowance:
    """Copies of the run's accounts, which are charged for each answer as soon as it arrives.

    A running element is assumed to take the most steps that it can, and to use as many tokens of
    each model as the most expensive element so far.
    """

    def __init__(self, accounts: list[Account], most_steps: int) -> None:
        self._steps_left = min(account.step_limit - account.steps for account in accounts)
        self._most_steps = most_steps
        self._accounts = [copy(account) for account in accounts if account.limits_spending]
        self._most_usage: dict[str, Usage] = {}
        self._lock = threading.Lock()

    @property
    def steps_for_an_element(self) -> int:
        return min(self._most_steps, self._steps_left)

    @property
    def is_spent(self) -> bool:
        """Whether the answers so far exceed a budget, including those not yet used by the run."""
        return any(account.overrun() for account in self._accounts)

    def covers(self, elements: int) -> bool:
        """Return whether the limits are likely to hold with this many elements in flight."""
        if elements * self._most_steps > self._steps_left:
            return False
        if self._accounts and not self._most_usage:
            return False  # An element's cost cannot be predicted until one has been billed.
        for forecast in map(copy, self._accounts):
            for model, most in self._most_usage.items():
                usage = Usage(elements * most.input_tokens, elements * most.output_tokens)
                forecast.charge(model, usage)
            if forecast.overrun():
                return False
        return True

    def charge_answer(self, model: str, usage: Usage) -> None:
        """Count an answer. Any thread may call this."""
        with self._lock:
            for account in self._accounts:
                account.charge(model, usage)

    def charge_element(self, steps: int, billed: dict[str, Usage]) -> None:
        """Count the steps of a finished element, and update the forecast with its usage."""
        self._steps_left -= steps
        for model, usage in billed.items():
            most = self._most_usage.get(model, NO_USAGE)
            self._most_usage[model] = Usage(
                max(most.input_tokens, usage.input_tokens),
                max(most.output_tokens, usage.output_tokens),
            )
