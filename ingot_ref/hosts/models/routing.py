"""Routes each request to the vendor that its agent names, and never to another."""

import os
from collections.abc import Callable, Mapping

from ingot_ref.document.ir import ExactModel, ModelRequirement
from ingot_ref.errors import ProviderMisconfigured, listing
from ingot_ref.hosts import redaction
from ingot_ref.hosts.models.catalogue import ModelConfig, ProviderConfig, ProviderKind
from ingot_ref.hosts.models.live import DIALECTS, HttpProvider
from ingot_ref.interpreter.protocols import Completion, CompletionRequest, ModelProvider


class RoutingProvider:
    """Chooses a provider by vendor name. `default` is used for agents that name no vendor."""

    name = "router"

    def __init__(self, providers: Mapping[str, ModelProvider], default: str | None = None) -> None:
        self._providers, self._default = dict(providers), default
        self.streams = all(provider.streams for provider in providers.values())
        self.concurrent = all(getattr(p, "concurrent", False) for p in providers.values())

    @classmethod
    def from_config(
        cls,
        config: ModelConfig,
        *,
        model: str | None = None,
        effort: str | None = None,
        max_output_tokens: int | None = None,
        warn: Callable[[str], None] | None = None,
    ) -> "RoutingProvider":
        """Build a router over the declared providers, and each built-in one whose key is set."""
        available = {
            c.name: c for c in [*filter(None, map(_built_in, ProviderKind)), *config.provider]
        }
        providers = {
            name: HttpProvider(
                provider,
                catalogue=config.catalogue,
                model=model,
                effort=effort,
                max_output_tokens=max_output_tokens,
                warn=warn,
            )
            for name, provider in available.items()
        }
        return cls(providers, config.default)

    def complete(self, request: CompletionRequest, on_delta: Callable[[str], None]) -> Completion:
        return self.route(request.model).complete(request, on_delta)

    def model_for(self, requirement: ModelRequirement) -> str | None:
        """Return the name of the model to request, or `None` if the provider cannot say."""
        provider = self.route(requirement)
        return provider.model_for(requirement) if isinstance(provider, HttpProvider) else None

    def abandon(self) -> None:
        for provider in self._providers.values():
            if abandon := getattr(provider, "abandon", None):
                abandon()

    def route(self, requirement: ModelRequirement) -> ModelProvider:
        """Return the provider for `requirement`, or raise an error that says how to set one up."""
        if vendor := _pinned_vendor(requirement) or self._default:
            return self.named(vendor)
        if len(self._providers) == 1:
            return next(iter(self._providers.values()))
        if self._providers:
            raise ProviderMisconfigured(
                f"the agent pins no vendor, and {listing(self._providers)} are all available; "
                "pass --provider, or set `default` under `[model]` in ingot.toml"
            )
        variables = ", ".join(names[0] for names in redaction.VARIABLES.values())
        raise ProviderMisconfigured(
            f"no model provider is available; export one of {variables}, declare a "
            "`[[model.provider]]` in ingot.toml, or replay with `run --cassette`"
        )

    def named(self, vendor: str) -> ModelProvider:
        if vendor in self._providers:
            return self._providers[vendor]
        remedy = (
            f"export {' or '.join(redaction.VARIABLES[vendor])}"
            if vendor in redaction.VARIABLES
            else "declare it as a `[[model.provider]]` in ingot.toml"
        )
        raise ProviderMisconfigured(
            f"the provider `{vendor}` is not available; {remedy}, or replay with `run --cassette` "
            f"(available: {listing(self._providers)})"
        )


def _pinned_vendor(requirement: ModelRequirement) -> str | None:
    if isinstance(requirement, ExactModel) and "/" in requirement.reference:
        return requirement.reference.partition("/")[0]
    return None


def _built_in(kind: ProviderKind) -> ProviderConfig | None:
    variable = next(filter(redaction.key_in, redaction.VARIABLES[kind]), None)
    url = os.environ.get(f"INGOT_{kind.name}_BASE_URL", "").strip() or DIALECTS[kind].URL
    return None if variable is None else ProviderConfig(kind.value, kind, url, variable)
