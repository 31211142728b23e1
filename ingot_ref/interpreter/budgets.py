"""Steps, tokens and cost (Runtime 0.1 §8, 0.2 §3). Reaching a limit is fine; passing it is not."""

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
    """Return the failure of a run that has `left` tokens left and has spent `spent`, if any.

    Hosts that count more than the events show, or that look ahead, ask this too.
    """
    if left is not None and left < 0:  # [budgets.tokens] [budgets.last-token]
        return BudgetExceeded("tokens", budget.tokens)
    # A total that missed a call is reported, and never enforced.
    # [cost.enforced] [cost.unpriced]
    if budget.cost and not spent.unpriced and spent.total_picos > prices.picos_in(budget.cost):
        return BudgetExceeded("cost", f"{budget.cost.amount} {budget.cost.currency}")
    return None


def output_ceiling(frame: Frame) -> int:
    """The most that one call may produce. The transport sets it (Runtime 0.3 §4)."""
    # [model.ceiling]
    ceiling = STREAMED_CEILING if frame.world.provider.streams else WHOLE_BODY_CEILING
    left = tokens_left(frame)
    return ceiling if left is None or left > ceiling else max(1, left)


def charge_step(frame: Frame) -> None:
    frame.steps += 1  # [budgets.step-charge]
    if frame.steps > step_limit(frame):  # [budgets.steps]
        raise BudgetExceeded("steps", step_limit(frame))


def charge_call(frame: Frame, model: str, usage: Usage) -> None:
    # Only a cost budget reads what is billable, and a caller's may cover this agent's calls.
    is_billed = frame.program.ir.budget.cost or frame.call_depth
    _charge(frame, usage, {model: prices.billable(usage)} if is_billed else {})


def charge_callee(frame: Frame, callee: Frame) -> None:
    frame.steps += callee.steps
    _charge(frame, callee.usage, callee.billable)  # [agents.usage] [cost.callees]


def spend(frame: Frame) -> Spend:
    """Money is counted only against a cost budget, which gives the currency."""
    budget = frame.program.ir.budget.cost
    if budget is None:  # [cost.no-budget]
        return frame.spent_before
    return frame.spent_before.plus(frame.billable, frame.world.options.prices, budget.currency)


def _charge(frame: Frame, usage: Usage, billable: Mapping[str, Usage]) -> None:
    frame.usage += usage
    for model, used in billable.items():
        frame.billable[model] = frame.billable.get(model, NO_USAGE) + used

    spent = spend(frame)
    frame.world.unpriced.update(spent.unpriced)
    if failure := overrun(frame.program.ir.budget, tokens_left(frame), spent):
        raise failure
