"""The `[model]` tables of `ingot.toml`: providers, the models that they offer, and prices."""

import re
from collections.abc import Sequence
from enum import StrEnum

from ingot_ref.document.ir import CapableModel
from ingot_ref.errors import ProviderMisconfigured, listing
from ingot_ref.formats.prices import Price
from ingot_ref.hosts.redaction import Redactor
from ingot_ref.io.jsonio import Structure
from ingot_ref.usage import Count


class ProviderKind(StrEnum):
    """The API that a provider implements, whichever company runs the server."""

    ANTHROPIC = "anthropic"
    OPENAI = "openai"
    GOOGLE = "google"

    @classmethod
    def _missing_(cls, value: object) -> "ProviderKind | None":
        return {"openai-compatible": cls.OPENAI, "gemini": cls.GOOGLE}.get(str(value))


class _Table(Structure, frozen=True, rename="kebab", forbid_unknown_fields=True):
    """A TOML table that rejects unknown keys, so that a misspelt setting is not ignored."""


class ProviderConfig(_Table, frozen=True):
    """One `[[model.provider]]`. `name` is the vendor half of `model exact "vendor/name"`."""

    name: str
    kind: ProviderKind
    base_url: str
    api_key_env: str | None = None
    timeout_seconds: Count | None = None

    def __post_init__(self) -> None:
        if not self.name or "/" in self.name:
            raise ValueError("a provider needs a `name`, with no `/` in it")
        if self.api_key_env is None:
            if self.kind != ProviderKind.OPENAI:
                raise ValueError(f"a provider of kind `{self.kind}` needs `api-key-env`")
        elif not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", self.api_key_env):
            raise ValueError("`api-key-env` takes the name of an environment variable, not a key")


class CatalogueEntry(_Table, frozen=True):
    """One `[[model.catalogue]]`: what the model `vendor/name` can do."""

    model: str
    context: Count | None = None
    capabilities: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[^/]+/.+", self.model):
            raise ValueError(f"write `{self.model}` as `vendor/name`")

    def shortfall(self, wanted: CapableModel) -> str | None:
        """Return why this model does not meet the requirement, or `None` if it does."""
        if missing := set(wanted.capabilities).difference(self.capabilities):
            return f"lacks {listing(missing)}"
        if wanted.context_tokens is None:
            return None
        if self.context is None:
            return "has no known `context`"
        least = wanted.context_tokens.min
        return f"has a `context` of {self.context}, not {least}" if self.context < least else None


BUILT_IN = CatalogueEntry(
    "anthropic/claude-opus-5",
    context=1_000_000,
    capabilities=(
        "tool_calling",
        "structured_output",
        "streaming",
        "vision",
        "reasoning",
        "parallel_tool_calls",
    ),
)


class ModelConfig(_Table, frozen=True):
    """The `[model]` table and the tables under it."""

    default: str | None = None
    max_concurrency: Count | None = None
    """How many elements of a fan-out may run at once."""
    provider: tuple[ProviderConfig, ...] = ()
    catalogue: tuple[CatalogueEntry, ...] = ()
    price: tuple[Price, ...] = ()

    def __post_init__(self) -> None:
        names = [provider.name for provider in self.provider]
        if repeated := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"more than one provider is named {listing(repeated)}")
        known = {*names, *ProviderKind}
        if self.default is not None and self.default not in known:
            raise ValueError(f"`default` is `{self.default}`; the providers are {listing(known)}")

    def api_keys(self) -> Redactor:
        return Redactor(provider.api_key_env for provider in self.provider if provider.api_key_env)


def choose_model(catalogue: Sequence[CatalogueEntry], vendor: str, wanted: CapableModel) -> str:
    """Return the name of the vendor's first model in the catalogue that meets the requirement."""
    replaced = any(entry.model == BUILT_IN.model for entry in catalogue)
    refusals = []
    for entry in catalogue if replaced else [*catalogue, BUILT_IN]:
        if entry.model.startswith(f"{vendor}/"):
            shortfall = entry.shortfall(wanted)
            if shortfall is None:
                return entry.model.partition("/")[2]
            refusals.append(f"`{entry.model}` {shortfall}")
    raise ProviderMisconfigured(
        f"no model of `{vendor}` meets the agent's requirements "
        f"({'; '.join(refusals) or 'the catalogue has none'}); add one to `[[model.catalogue]]` "
        "in ingot.toml, or pass --model"
    )
