"""The models and tools that a live run reaches, from the manifest and the operator's choices."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec

from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import FormatError, ToolNotAvailable, listing
from ingot_ref.hosts.manifest import load_mcp_config
from ingot_ref.hosts.models.catalogue import ModelConfig
from ingot_ref.hosts.redaction import Redactor
from ingot_ref.hosts.tools.functions import load_tools
from ingot_ref.interpreter import RunOptions
from ingot_ref.interpreter.policy import reachable_agents
from ingot_ref.interpreter.protocols import ModelProvider, ToolHost
from ingot_ref.interpreter.startup import prepare
from ingot_ref.project.needed_tools import needed_tools


class HostChoices(msgspec.Struct, frozen=True, kw_only=True):
    """What the operator may choose besides the manifest. Each is a flag of `ingot-ref run`."""

    provider: str = "auto"
    model: str | None = None
    effort: str | None = None
    max_output_tokens: int | None = None
    tools: tuple[str, ...] = ()
    no_tools: bool = False
    may_ask_early: bool = False
    """Whether the approver can be asked about a server before the run, where no event shows it."""


def model_provider(
    ir: AgentIr,
    config: ModelConfig,
    choices: HostChoices,
    warn: Callable[[str], None] | None = None,
) -> ModelProvider:
    """Return the provider for a live run. Raise an error at once if its key is missing."""
    from ingot_ref.hosts.models.routing import RoutingProvider  # A replay loads no HTTP client.

    router = RoutingProvider.from_config(
        config,
        model=choices.model,
        effort=choices.effort,
        max_output_tokens=choices.max_output_tokens,
        warn=warn,
    )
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
    needs_all: bool = True,
) -> Iterator[ToolHost]:
    """Start the run's tool servers, yield one host for all its tools, and stop them afterwards.

    Call the host from the run's own thread, one call at a time. The caller must redact its results
    and errors. With `needs_all`, the run is refused if it may call a tool that nothing serves.
    """
    try:
        functions = load_tools(choices.tools)
    except FormatError as error:
        raise FormatError(keys.message(str(error))) from None
    if choices.no_tools:  # Its use is to see the run fail at the call.
        yield functions
        return
    frame, entry, _ = prepare(ir, agents, options=options)  # A refused run starts no server.
    with ExitStack() as stack:
        tools: ToolHost = functions
        if manifest and (config := load_mcp_config(manifest)).server:
            from ingot_ref.hosts.tools.servers import McpTools

            servers = McpTools(
                config,
                reachable_agents(frame.world, ir.agent),
                project=manifest.parent,
                beside=functions,
                approvals=options.approvals if choices.may_ask_early else None,
                keys=keys,
                warn=lambda warning: say(f"warning: {warning}"),
            )
            tools = stack.enter_context(servers)
        needed = needed_tools(frame, entry) if needs_all else ()
        if missing := [name for name in needed if not tools.provides(name)]:
            noun = "tool" if len(missing) == 1 else "tools"
            raise ToolNotAvailable(f"no host provides the {noun} {listing(missing)}")
        yield tools
