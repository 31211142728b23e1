"""Charges each model call to the ledger, and warns when a cost budget cannot be enforced."""

from collections.abc import Callable, Iterable, Mapping

from ingot_ref.document.ir import AgentIr, ModelRequirement
from ingot_ref.errors import PriceMissing, ProviderError
from ingot_ref.events import Event, FallbackTaken, ModelCall
from ingot_ref.formats.prices import Price
from ingot_ref.hosts.ledger import Ledger
from ingot_ref.hosts.wrapper import Wrapper
from ingot_ref.interpreter import RunOptions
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
    """An answer that came after failed attempts. `retried` is the usage of those attempts."""

    retried: Usage = NO_USAGE


def estimated_usage(asked: int, answered: int) -> Usage:
    """Estimate a call's tokens from the number of characters sent and received."""
    return Usage(asked // _CHARACTERS_FOR_A_TOKEN, answered // _CHARACTERS_FOR_A_TOKEN)


def billed_for(request: Request, result: object) -> tuple[str, Usage] | None:
    """Return the model and the usage billed for a provider's answer or error, if there is any.

    If an answer has no token counts, they are estimated.
    """
    if isinstance(result, ProviderError) and result.usage is not None:
        return result.model or "", result.usage
    if not (isinstance(request, CompletionRequest) and isinstance(result, Completion)):
        return None
    usage = result.usage
    if not usage.total:
        asked = request.system or "", request.prompt, *(value for _, value in request.context)
        usage = estimated_usage(sum(len(str(part)) for part in asked), len(str(result.value)))
    if isinstance(result, RetriedCompletion):
        usage += result.retried
    return result.model, usage


def unenforced(model: str, why: str) -> str:
    return (
        f"warning: the cost budget is not enforced for `{model}`: {why}; give it a "
        "`[[model.price]]` in ingot.toml"
    )


class SpendingGuard(Wrapper, EventSink):
    """Wraps a provider to charge each call to `ledger`. As a sink, it passes events to the ledger.

    `name_for` returns the name of the model that a request will ask for.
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
        self.ledger = Ledger(agents, options)
        self._prices = {price.model: price for price in reversed(options.prices)}
        self._name_for, self._say = name_for, say
        self._warned: set[str] = set()
        self._price_missing: PriceMissing | None = None
        """An error that is held until the call's event, so that the answer is recorded first."""
        self._wasted = NO_USAGE
        """The usage billed for answers that the run could not use."""
        self._undecided: Usage | None = None
        """The usage of the last answer, until the next event shows whether the run used it."""

    def serve(self, request: Request, forward: Callable[[], Json]) -> Json:
        assert isinstance(request, CompletionRequest)
        if not self._prices and any(account.budget.cost for account in self.ledger.accounts):
            # [cost.warning]
            self._warn(
                "warning: ingot.toml has no `[[model.price]]`, so cost budgets are not enforced"
            )
        try:
            answer = forward()
        except ProviderError as error:
            self._charge(request, error)
            raise
        self._charge(request, answer)
        if not answer.usage.total and any(a.limits_spending for a in self.ledger.accounts):
            self._warn(f"warning: `{answer.model}` reported no tokens, so budgets use an estimate")
        return answer

    def emit(self, event: Event) -> None:
        if type(event) is ModelCall and self._undecided is None:
            return  # `mend` took the answer from a cassette, so nothing was billed.
        if self._undecided and type(event) is not ModelCall:
            self._wasted += self._undecided
        self._undecided = None
        if self._price_missing and type(event) in (ModelCall, FallbackTaken):
            raise self._price_missing
        self.ledger.emit(event)

    def warn_of_waste(self, never_taken: Iterable[Usage]) -> None:
        """Warn about tokens billed for answers that were unusable or never needed.

        `never_taken` is the usage of the answers that a fan-out fetched ahead and never used.
        """
        bills = {"were unusable": self._wasted, "were never needed": sum(never_taken, NO_USAGE)}
        for what, usage in bills.items():
            if usage.total:
                self._say(
                    f"warning: answers that {what} were billed too: "
                    f"{usage.input_tokens} tokens in, {usage.output_tokens} out"
                )

    def _charge(self, request: CompletionRequest, result: Completion | ProviderError) -> None:
        if bill := billed_for(request, result):
            model, usage = bill
            self.ledger.charge(model, usage)
            self._undecided = usage
            if isinstance(result, RetriedCompletion):
                self._undecided = result.usage
                self._wasted += result.retried
            for account in self.ledger.accounts:
                if why := account.spend.unpriced.get(model):
                    self._lacks_a_price(request, model, why)

    def _lacks_a_price(self, request: CompletionRequest, model: str, why: str) -> None:
        asked = None if model in self._prices else self._name_for(request.model)
        if asked in self._prices:
            self._price_missing = PriceMissing(model, asked, _as_toml(self._prices[asked], model))
        else:
            self._warn(unenforced(model, why))

    def _warn(self, line: str) -> None:
        if line not in self._warned:
            self._warned.add(line)
            self._say(line)


def _as_toml(price: Price, model: str) -> list[str]:
    rates = {"input": price.input, "output": price.output, "cache-read": price.cache_read}
    fields = {"model": model, **rates, "currency": price.currency}
    lines = [f"{key} = {jsonio.compact(text).decode()}" for key, text in fields.items() if text]
    return ["[[model.price]]", *lines]
