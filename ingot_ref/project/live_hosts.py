"""The models and tools that a live run reaches, from the manifest and the operator's choices."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import msgspec

from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import FormatError
from ingot_ref.hosts.models.catalogue import ModelConfig
from ingot_ref.hosts.redaction import Redactor
from ingot_ref.interpreter import RunOptions
from ingot_ref.interpreter.protocols import ModelProvider, ToolHost
from ingot_ref.project.python_tools import load_tools


class HostChoices(msgspec.Struct, frozen=True, kw_only=True):
    """What the operator may choose besides the manifest. Each is a flag of `ingot-ref run`."""

    provider: str = "auto"
    model: str | None = None
    effort: str | None = None
    tools: tuple[str, ...] = ()


def model_provider(ir: AgentIr, config: ModelConfig, choices: HostChoices) -> ModelProvider:
    from ingot_ref.hosts.models.routing import RoutingProvider  # A replay loads no HTTP client.

    router = RoutingProvider.from_config(config, model=choices.model, effort=choices.effort)
    if choices.provider != "auto":
        return router.named(choices.provider)
    if any(node.kind == "llm.call" for node in ir.nodes):
        router.route(ir.requirements.model)  # Find a missing key before any tool has run.
    return router


@contextmanager
def open_tools(
    ir: AgentIr,
    agents: Mapping[str, AgentIr],
    *,
    manifest: Path | None,
    choices: HostChoices,
    options: RunOptions,
    keys: Redactor,
    say: Callable[[str], None],
) -> Iterator[ToolHost]:
    """Every tool of the run, for as long as the run lasts.

    The host is called from the run's own thread, one call at a time. Keys are taken out of its
    results and its `ToolError`s afterwards.
    """
    try:
        functions = load_tools(choices.tools)
    except FormatError as error:
        raise FormatError(keys.message(str(error))) from None
    yield functions
