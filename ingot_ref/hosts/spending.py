"""Holding a live run to what it is billed, which may be more than its events count.

The interpreter charges nothing for an answer that was no value, nor a caller for a callee that
failed, counts a reply with no token counts as 0, and enforces no cost budget on a model with no
price (Runtime 0.2 §3.3). Runtime 0.1 §8 allows a stricter limit, which this is.
"""

from collections.abc import Callable, Mapping

import msgspec

from ingot_ref.document.ir import AgentIr, Budget, ModelRequirement
from ingot_ref.errors import BilledPastBudget, PriceMissing, ProviderError
from ingot_ref.events import Event, FallbackTaken, ModelCall, RunFailed, RunFinished, RunStarted
from ingot_ref.formats.prices import Price, Spend, billable
from ingot_ref.formats.resumption import Bill, Resumption
from ingot_ref.hosts.wrapper import Wrapper
from ingot_ref.interpreter import RunOptions, budgets
from ingot_ref.interpreter.protocols import (
    Completion,
    CompletionRequest,
    EventSink,
    ModelProvider,
    Request,
)
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json
from ingot_ref.usage import NO_USAGE, Usage

_CHARACTERS_FOR_A_TOKEN = 4


class RetriedCompletion(Completion, frozen=True):
    """An answer after attempts that failed, and were billed `retried`. No event counts that."""

    retried: Usage = NO_USAGE


def _retried(result: object) -> Usage:
    return result.retried if isinstance(result, RetriedCompletion) else NO_USAGE


def estimated_usage(asked: int, answered: int) -> Usage:
    """For a reply with no token counts, from the characters sent and received."""
    return Usage(asked // _CHARACTERS_FOR_A_TOKEN, answered // _CHARACTERS_FOR_A_TOKEN)


def billed_for(request: Request, result: object) -> dict[str, Usage]:
    """By model, for what a provider returned or raised."""
    if not isinstance(result, Completion | ProviderError) or result.usage is None:
        return {}
    usage = billable(result.usage)
    if (
        isinstance(request, CompletionRequest)
        and isinstance(result, Completion)
        and not usage.total
    ):
        asked = request.system or "", request.prompt, *(value for _, value in request.context)
        usage = estimated_usage(sum(len(str(part)) for part in asked), len(str(result.value)))
    return {result.model or "": usage + _retried(result)}


def unenforced(model: str, why: str) -> str:
    return (
        f"warning: the cost budget is not enforced for `{model}`: {why}; give it a "
        "`[[model.price]]` in ingot.toml"
    )


class _Account:
    """What one agent's run has been billed so far, its callees included."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.tokens = 0
        self.spend = Spend(0)
        self.exceeds_events = False
        """Whether it was billed more than the events count."""

    @property
    def has_a_limit(self) -> bool:
        return self.budget.tokens is not None or self.budget.cost is not None

    def restore(self, snapshot: Resumption) -> None:
        bill = snapshot.billed or Bill(snapshot.usage.total, snapshot.spend)
        self.tokens, self.spend = bill.tokens, bill.spend
        self.exceeds_events = snapshot.billed is not None


class SpendingGuard(Wrapper, EventSink):
    """A provider and a sink in one. It ends a run by raising from `emit`, so it is the last sink.

    `name_for` gives the name of the model that is asked for.
    """

    def __init__(
        self,
        provider: ModelProvider,
        agents: Mapping[str, AgentIr],
        options: RunOptions,
        name_for: Callable[[ModelRequirement], str | None],
        say: Callable[[str], None],
    ) -> None:
        super().__init__(provider)
        self._agents, self._options = agents, options
        self._name_for, self._say = name_for, say
        self._accounts: list[_Account] = []
        self._warned: set[str] = set()
        self._misnamed: PriceMissing | None = None
        self._last_bill = self._last_retried = NO_USAGE
        self.uncounted = NO_USAGE
        """What was billed for answers that were no value."""

    def serve(self, request: Request, forward: Callable[[], Json]) -> Json:
        assert isinstance(request, CompletionRequest)
        if not self._options.prices and any(account.budget.cost for account in self._accounts):
            # [cost.warning]
            self._warn("warning: ingot.toml has no `[[model.price]]`, so no cost budget holds")
        try:
            answer = forward()
        except ProviderError as error:
            self._charge(request, error)
            raise
        self._charge(request, answer)
        return answer

    def emit(self, event: Event) -> None:
        match event:
            case RunStarted():
                account = _Account(self._agents[event.agent].budget)
                if (resume := self._options.resume) and not self._accounts:
                    account.restore(resume)
                self._accounts.append(account)
            case RunFinished():
                self._accounts.pop()
            case RunFailed():
                self._leave_uncounted(self._accounts.pop().tokens)
            case ModelCall():
                self._last_bill = self._last_retried
                self._leave_uncounted(self._last_bill.total)
                self._enforce()
            case FallbackTaken():
                self._leave_uncounted(self._last_bill.total)
                self._enforce()

    def with_bill(self, snapshot: Resumption) -> Resumption:
        """The snapshot of the run that has just stopped, with what its events leave out."""
        [account] = self._accounts
        if not (account.has_a_limit and account.exceeds_events):
            return snapshot
        return msgspec.structs.replace(snapshot, billed=Bill(account.tokens, account.spend))

    def _charge(self, request: CompletionRequest, result: Completion | ProviderError) -> None:
        is_estimate = isinstance(result, Completion) and not result.usage.total
        self._last_retried = _retried(result)
        for model, usage in billed_for(request, result).items():
            self._last_bill = usage
            for account in self._accounts:
                account.tokens += usage.total
                if is_estimate and account.has_a_limit:
                    account.exceeds_events = True
                    self._warn(f"warning: `{model}` reported no tokens, so budgets use an estimate")
                if cost := account.budget.cost:
                    prices = self._options.prices
                    account.spend = account.spend.plus({model: usage}, prices, cost.currency)
                    if why := account.spend.unpriced.get(model):
                        self._lacks_a_price(request, model, why)

    def _lacks_a_price(self, request: CompletionRequest, model: str, why: str) -> None:
        prices = {price.model: price for price in reversed(self._options.prices)}
        asked = None if model in prices else self._name_for(request.model)
        if asked in prices:
            self._misnamed = PriceMissing(model, asked, _as_toml(prices[asked], model))
        else:
            self._warn(unenforced(model, why))

    def _leave_uncounted(self, tokens: int) -> None:
        self.uncounted += self._last_bill
        self._last_bill = NO_USAGE
        for account in self._accounts if tokens else ():
            account.exceeds_events = True

    def _enforce(self) -> None:
        if self._misnamed:
            raise self._misnamed
        for account in reversed(self._accounts):
            if not account.exceeds_events:
                continue  # The interpreter has the same totals, and its own place to stop.
            left = budgets.left_of(account.budget.tokens, account.tokens)
            if past := budgets.overrun(account.budget, left, account.spend):
                billed = account.tokens if past.budget == "tokens" else account.spend.cost
                raise BilledPastBudget(past.budget, past.limit, billed)

    def _warn(self, line: str) -> None:
        if line not in self._warned:
            self._warned.add(line)
            self._say(line)


def _as_toml(price: Price, model: str) -> list[str]:
    rates = {"input": price.input, "output": price.output, "cache-read": price.cache_read}
    fields = {"model": model, **rates, "currency": price.currency}
    lines = [f"{key} = {jsonio.compact(text).decode()}" for key, text in fields.items() if text]
    return ["[[model.price]]", *lines]
