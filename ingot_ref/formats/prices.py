"""Prices and what a run has spent, in exact integers (Runtime 0.2 §3).

A rate is millionths of a currency unit for a million tokens, so a charge is a whole number of
millionths of millionths, and nothing is rounded.
"""

from collections.abc import Mapping, Sequence

from ingot_ref.document.ir import Cost, micros
from ingot_ref.errors import FormatError
from ingot_ref.io.jsonio import Structure, always_written
from ingot_ref.usage import Count, Usage

MILLION = 10**6


def picos_in(cost: Cost) -> int:
    return micros(cost.amount) * MILLION


def billable(usage: Usage) -> Usage:
    """Return `usage` with its input tokens raised to at least its cache reads.

    Some providers report more cache reads than input, which would give a negative charge.
    """
    cached = usage.cache_read_tokens
    return usage if cached <= usage.input_tokens else Usage(cached, usage.output_tokens, cached)


class Price(Structure, frozen=True, rename="kebab", forbid_unknown_fields=True):
    """What one model costs for a million tokens. Rates are decimal strings."""

    model: str
    input: str
    output: str
    currency: str
    cache_read: str | None = None

    def __post_init__(self) -> None:
        try:
            self.picos(Usage(0, 0))
        except FormatError as error:
            raise FormatError(f"the price of `{self.model}`: {error}") from None

    def picos(self, usage: Usage) -> int:
        """Return the price of `usage` in millionths of millionths."""
        cache_read = self.input if self.cache_read is None else self.cache_read  # [cost.cache-read]
        return (
            # [cost.rates] [cost.cached-within-input]
            (usage.input_tokens - usage.cache_read_tokens) * micros(self.input)
            + usage.cache_read_tokens * micros(cache_read)
            + usage.output_tokens * micros(self.output)
        )


def _price_of(model: str, prices: Sequence[Price]) -> Price | None:
    for price in prices:
        if price.model == model:  # [cost.exact-model]
            return price
    return None


class Spend(Structure, frozen=True):
    """Money spent on the calls that had a price, and why each other model had none."""

    micros: Count
    currency: str | None = always_written(None)
    unpriced: dict[str, str] = always_written({})
    picos: Count = 0
    """What is left over after the whole millionths."""

    @property
    def total_picos(self) -> int:
        return self.micros * MILLION + self.picos

    @property
    def cost(self) -> str | None:
        """Such as `0.018 USD`, or `None` if no call was priced."""
        if self.currency is None:
            return None
        whole, fraction = divmod(self.total_picos, MILLION * MILLION)
        return f"{whole}.{fraction:012}".rstrip("0").rstrip(".") + f" {self.currency.upper()}"

    def plus(self, usage: Mapping[str, Usage], prices: Sequence[Price], currency: str) -> "Spend":
        """Return this spend plus the price in `currency` of each model's usage."""
        total, priced_in, unpriced = self.total_picos, self.currency, dict(self.unpriced)
        for model, used in usage.items():
            price = _price_of(model, prices)
            if price is None:
                unpriced[model] = "no price is configured"
            # [cost.unpriced-reason]
            elif price.currency.lower() != currency.lower():  # [cost.currency] [cost.currency-case]
                unpriced[model] = f"priced in {price.currency}, which the budget is not"
            else:
                # [cost.no-rounding]
                total, priced_in = total + price.picos(used), currency  # [cost.exact]
        return Spend(total // MILLION, priced_in, unpriced, total % MILLION)
