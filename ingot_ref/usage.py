"""Counts of tokens."""

from typing import Annotated, TypeAlias

from msgspec import Meta, Struct

Count: TypeAlias = Annotated[int, Meta(ge=0, le=2**53)]
"""Small enough that a run's totals still fit the 64 bits of a JSON integer."""


class Usage(Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    """Tokens, as a provider reported them. Cache reads are part of the input."""

    input_tokens: Count
    output_tokens: Count
    cache_read_tokens: Count = 0  # [events.usage]

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
        )

    @property
    def total(self) -> int:
        """What counts against `budget.tokens`."""
        return self.input_tokens + self.output_tokens  # [budgets.cache-reads]


NO_USAGE = Usage(0, 0)
