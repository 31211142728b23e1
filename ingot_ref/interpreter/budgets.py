"""Enforces the budgets for steps, tokens and cost (Runtime 0.1 §8, 0.2 §3).

A run may reach a limit exactly. It fails only when it goes past one.
"""

from collections.abc import Mapping

from ingot_ref.document.ir import Budget
from ingot_ref.errors import BudgetExceeded
from ingot_ref.formats import prices
from ingot_ref.formats.prices import Spend
from ingot_ref.interpreter.frame import Frame
from ingot_ref.usage import NO_USAGE, Usage

STREAMED_CEILING = 64_000
WHOLE_BODY_CEILING = 16_000


def step_limit(frame: Frame) -> int:
    return capped(frame.program.ir.budget.steps, frame.step_cap)


def capped(budget: int | None, cap: int) -> int:
    """Return the lower of a step budget and a cap."""
    return budget if budget is not None and 0 <= budget < cap else cap  # [budgets.cap]


def tokens_left(frame: Frame) -> int | None:
    budget = frame.program.ir.budget.tokens
    return left_of(budget, frame.usage.total)


def left_of(budget: int | None, used: int) -> int | None:
    """Return what is left of a token budget, or `None` if there is no such budget."""
    return None if budget is None or budget < 0 else budget - used


def overrun(budget: Budget, left: int | None, spent: Spend) -> BudgetExceeded | None:
    """Return the error for a run that is over its token or cost budget, or `None` if it is not.

    `left` is the number of tokens left, and `spent` is the money spent. Hosts that count more usage
    than the events show, or that run ahead, call this too.
    """
    if left is not None and left < 0:  # [budgets.tokens] [budgets.last-token]
        return BudgetExceeded("tokens", budget.tokens)
    # If any call had no price, the total is incomplete. It is reported but never enforced.
    # [cost.enforced] [cost.unpriced]
    if budget.cost and not spent.unpriced and spent.total_picos > prices.picos_in(budget.cost):
        return BudgetExceeded("cost", f"{budget.cost.amount} {budget.cost.currency}")
    return None


def output_ceiling(frame: Frame) -> int:
    """Return the most tokens that one model call may produce (Runtime 0.3 §4).

    The ceiling depends on whether the provider streams, and on the tokens left in the budget.
    """
    # [model.ceiling]
    ceiling = STREAMED_CEILING if frame.world.provider.streams else WHOLE_BODY_CEILING
    left = tokens_left(frame)
    return ceiling if left is None or left > ceiling else max(1, left)


def charge_step(frame: Frame) -> None:
    frame.steps += 1  # [budgets.step-charge]
    if frame.steps > step_limit(frame):  # [budgets.steps]
        raise BudgetExceeded("steps", step_limit(frame))


def charge_call(frame: Frame, model: str, usage: Usage) -> None:
    # Billable usage is needed only for a cost budget: this agent's own, or perhaps its caller's.
    is_billed = frame.program.ir.budget.cost or frame.call_depth
    _charge(frame, usage, {model: prices.billable(usage)} if is_billed else {})


def charge_callee(frame: Frame, callee: Frame) -> None:
    frame.steps += callee.steps
    _charge(frame, callee.usage, callee.billable)  # [agents.usage] [cost.callees]


def spend(frame: Frame) -> Spend:
    """Return the money spent so far. It is counted only if a cost budget gives the currency."""
    budget = frame.program.ir.budget.cost
    if budget is None:  # [cost.no-budget]
        return frame.spent_before
    return frame.spent_before.plus(frame.billable, frame.world.options.prices, budget.currency)


def _charge(frame: Frame, usage: Usage, billable: Mapping[str, Usage]) -> None:
    frame.usage += usage
    for model, used in billable.items():
        frame.billable[model] = frame.billable.get(model, NO_USAGE) + used

    budget, spent = frame.program.ir.budget, frame.spent_before
    if budget.cost:
        spent = spend(frame)
        frame.world.unpriced.update(spent.unpriced)
    if failure := overrun(budget, tokens_left(frame), spent):
        raise failure
