"""Steps, tokens and cost (Runtime 0.1 §8, 0.2 §3). Reaching a limit is fine; passing it is not."""

from collections.abc import Mapping

from ingot_ref.errors import BudgetExceeded
from ingot_ref.formats import prices
from ingot_ref.formats.prices import Spend
from ingot_ref.interpreter.frame import Frame
from ingot_ref.usage import NO_USAGE, Usage

STREAMED_CEILING = 64_000
WHOLE_BODY_CEILING = 16_000


def step_limit(frame: Frame) -> int:
    budget = frame.program.ir.budget.steps
    return budget if budget is not None and 0 <= budget < frame.step_cap else frame.step_cap


def tokens_left(frame: Frame) -> int | None:
    budget = frame.program.ir.budget.tokens
    return None if budget is None or budget < 0 else budget - frame.usage.total


def output_ceiling(frame: Frame) -> int:
    """The most that one call may produce. The transport sets it (Runtime 0.3 §4)."""
    ceiling = STREAMED_CEILING if frame.world.provider.streams else WHOLE_BODY_CEILING
    left = tokens_left(frame)
    return ceiling if left is None or left > ceiling else max(1, left)


def charge_step(frame: Frame) -> None:
    frame.steps += 1
    if frame.steps > step_limit(frame):
        raise BudgetExceeded("steps", step_limit(frame))


def charge_call(frame: Frame, model: str, usage: Usage) -> None:
    # Only a cost budget reads what is billable, and a caller's may cover this agent's calls.
    is_billed = frame.program.ir.budget.cost or frame.call_depth
    _charge(frame, usage, {model: prices.billable(usage)} if is_billed else {})


def charge_callee(frame: Frame, callee: Frame) -> None:
    frame.steps += callee.steps
    _charge(frame, callee.usage, callee.billable)


def spend(frame: Frame) -> Spend:
    """Money is counted only against a cost budget, which gives the currency."""
    budget = frame.program.ir.budget.cost
    if budget is None:
        return frame.spent_before
    return frame.spent_before.plus(frame.billable, frame.world.options.prices, budget.currency)


def _charge(frame: Frame, usage: Usage, billable: Mapping[str, Usage]) -> None:
    frame.usage += usage
    for model, used in billable.items():
        frame.billable[model] = frame.billable.get(model, NO_USAGE) + used

    budget = frame.program.ir.budget
    left = tokens_left(frame)
    if left is not None and left < 0:
        raise BudgetExceeded("tokens", budget.tokens)
    if budget.cost:
        spent = spend(frame)
        frame.world.unpriced.update(spent.unpriced)
        # A total that missed a call is reported, and never enforced (Runtime 0.2 §3.3).
        if not spent.unpriced and spent.total_picos > prices.picos_in(budget.cost):
            raise BudgetExceeded("cost", f"{budget.cost.amount} {budget.cost.currency}")
