"""Counts the steps that a live run really took, and the tokens that it was really billed.

The events may count less. They leave out an unusable answer, a reply with no token counts, and
everything that a sub-agent did before it failed (Runtime 0.7 §4). The ledger enforces the run's
limits on the real totals, which Runtime 0.1 §8 allows.
"""

from collections.abc import Mapping, Sequence
from typing import Self

import msgspec

from ingot_ref.document import nodes
from ingot_ref.document.ir import AgentIr, Budget
from ingot_ref.errors import BilledPastBudget, BudgetExceeded
from ingot_ref.events import (
    Event,
    FallbackTaken,
    ModelCall,
    NodeStarted,
    RunFailed,
    RunFinished,
    RunStarted,
)
from ingot_ref.formats.prices import Price, Spend, billable
from ingot_ref.formats.resumption import Bill, Resumption
from ingot_ref.interpreter import RunOptions, budgets
from ingot_ref.interpreter.frame import Frame
from ingot_ref.interpreter.protocols import EventSink
from ingot_ref.usage import Usage


def is_a_step(event: Event) -> bool:
    """Return whether `event` starts a node that costs a step."""
    return type(event) is NodeStarted and event.kind in _STEP_KINDS


_STEP_KINDS = {name for name, kind in nodes.KINDS.items() if kind.costs_a_step}


class Account(msgspec.Struct):
    """One agent's limits, and what its run has used so far, sub-agents included."""

    budget: Budget
    step_limit: int
    prices: Sequence[Price]
    steps: int = 0
    tokens: int = 0
    spend: Spend = Spend(0)
    # The part of `steps` and `tokens` that the events count.
    counted_steps: int = 0
    counted_tokens: int = 0

    @classmethod
    def of(cls, frame: Frame) -> Self:
        """Return an account of what the interpreter has counted in `frame`."""
        limits = frame.program.ir.budget, budgets.step_limit(frame), frame.world.options.prices
        return cls(*limits, frame.steps, frame.usage.total, budgets.spend(frame))

    @property
    def limits_spending(self) -> bool:
        """Whether there is a token budget, or a cost budget and prices to enforce it with."""
        has_tokens = budgets.left_of(self.budget.tokens, 0) is not None
        return has_tokens or bool(self.budget.cost and self.prices)

    def charge(self, model: str, usage: Usage) -> None:
        self.tokens += usage.total
        if cost := self.budget.cost:
            self.spend = self.spend.plus({model: billable(usage)}, self.prices, cost.currency)

    def overrun(self) -> BudgetExceeded | None:
        """Return the error for this run if it is over its token or cost budget."""
        left = budgets.left_of(self.budget.tokens, self.tokens)
        return budgets.overrun(self.budget, left, self.spend)


class Ledger(EventSink):
    """A sink that keeps an `Account` for each running agent, outermost first.

    It ends a run by raising from `emit`, so it must be the last sink. It does that only when an
    agent has used more than its events show, or a sub-agent would go on past its caller's budget.
    Otherwise the interpreter enforces the limits.
    """

    def __init__(self, agents: Mapping[str, AgentIr], options: RunOptions) -> None:
        self._agents, self._options = agents, options
        self.accounts: list[Account] = []

    def charge(self, model: str, usage: Usage) -> None:
        for account in self.accounts:
            account.charge(model, usage)

    def emit(self, event: Event) -> None:
        match event:
            case NodeStarted() if is_a_step(event):
                self._take_step(event.node)
            case RunStarted():
                self._open(self._agents[event.agent].budget)
            case RunFinished():
                self.accounts.pop()
            case RunFailed():
                failed = self.accounts.pop()
                for account in self.accounts:
                    account.counted_steps -= failed.counted_steps
                    account.counted_tokens -= failed.counted_tokens
            case ModelCall():
                for account in self.accounts:
                    account.counted_tokens += event.usage.total
                self._check_bills()
            case FallbackTaken():
                self._check_bills()

    def with_bill(self, snapshot: Resumption) -> Resumption:
        """Return the snapshot of a stopped run, adding any usage that its events leave out."""
        [account] = self.accounts
        failed_steps = account.steps - account.counted_steps
        if failed_steps or (account.limits_spending and account.tokens > account.counted_tokens):
            bill = Bill(account.tokens, account.spend, failed_steps)
            return msgspec.structs.replace(snapshot, billed=bill)
        return snapshot

    def _open(self, budget: Budget) -> None:
        options = self._options
        account = Account(budget, budgets.capped(budget.steps, options.max_steps), options.prices)
        if options.resume and not self.accounts:
            resume = options.resume
            bill = resume.billed or Bill(resume.usage.total, resume.spend)
            account.counted_steps, account.counted_tokens = resume.steps, resume.usage.total
            account.steps = resume.steps + bill.failed_steps
            account.tokens, account.spend = bill.tokens, bill.spend
        self.accounts.append(account)

    def _take_step(self, node: str) -> None:
        # The interpreter charges a caller only when its sub-agent returns, which may be many calls
        # later.
        for caller in self.accounts[:-1]:
            if past := caller.overrun():
                why = "a caller's budget also limits the sub-agents that it calls"
                error = BilledPastBudget(past.budget, past.limit, why)
                error.node = node
                raise error
        for account in self.accounts:
            account.steps += 1
            account.counted_steps += 1
            if account.steps > max(account.step_limit, account.counted_steps):
                why = "the limit also counts the steps of sub-agents that failed"
                error = BilledPastBudget("steps", account.step_limit, why)
                error.node = node
                raise error

    def _check_bills(self) -> None:
        for account in reversed(self.accounts):
            if account.tokens > account.counted_tokens and (past := account.overrun()):
                billed = account.tokens if past.budget == "tokens" else account.spend.cost
                why = (
                    f"{billed} billed; the budget also counts unusable answers, and those that "
                    "came with no token counts"
                )
                raise BilledPastBudget(past.budget, past.limit, why)
