"""The interpreter's entry point.

A run that fails a check here emits no event and spends nothing.
"""

from collections.abc import Mapping

import msgspec

from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import FormatError, InvalidInput, InvalidMemoryField, RunError
from ingot_ref.formats.artifacts import Artifact
from ingot_ref.formats.prices import Spend
from ingot_ref.formats.resumption import Resumption
from ingot_ref.interpreter import budgets, flow, policy, stopping
from ingot_ref.interpreter.frame import Frame, RunOptions, World
from ingot_ref.interpreter.hooks import Hooks
from ingot_ref.interpreter.inputs import bind_inputs, seed_memory
from ingot_ref.interpreter.protocols import EventSink, ModelProvider, Nobody, NullSink, ToolHost
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json
from ingot_ref.usage import Usage


class RunReport(msgspec.Struct, frozen=True):
    """The result of a run that finished, or stopped at a checkpoint."""

    agent: str
    outputs: dict[str, Artifact]
    resumption: Resumption | None
    """The snapshot to resume from, if the run stopped at a checkpoint."""
    memory: dict[str, Json]
    """The value of every persistent field, whether or not the run wrote it."""
    usage: Usage
    steps: int
    spend: Spend
    unpriced: dict[str, str]
    """The reason, by model, why a cost budget (also a sub-agent's) could not be enforced."""


def run(
    ir: AgentIr,
    *,
    agents: Mapping[str, AgentIr] | None = None,
    provider: ModelProvider | None = None,
    tools: ToolHost | None = None,
    sink: EventSink | None = None,
    options: RunOptions | None = None,
) -> RunReport:
    """Run an agent until it finishes or stops, or raise a `RunError`.

    `agents` holds the sub-agents that it may call, by full name. An agent can always call itself.
    """
    frame, entry, inputs = prepare(ir, agents, provider, tools, sink, options)
    resumption = None
    try:
        flow.run_agent(frame, entry)
    except flow.Stopped as stop:
        resumption = stopping.snapshot(frame, stop.checkpoint, inputs)
    return RunReport(
        agent=ir.agent,
        outputs=dict(sorted(frame.outputs.items())),
        resumption=resumption,
        memory=frame.memory,  # [memory.reported] [memory.no-files]
        usage=frame.usage,
        steps=frame.steps,
        spend=budgets.spend(frame),
        unpriced=frame.world.unpriced,
    )


def prepare(
    ir: AgentIr,
    agents: Mapping[str, AgentIr] | None = None,
    provider: ModelProvider | None = None,
    tools: ToolHost | None = None,
    sink: EventSink | None = None,
    options: RunOptions | None = None,
) -> tuple[Frame, str | None, dict[str, Json]]:
    """Make the checks that come before `runStarted`. Return the frame, first node id and inputs."""
    options = options or RunOptions()
    hooks = options.hooks or Hooks()
    program = hooks.program(ir)
    world = World(
        agents={**(agents or {}), ir.agent: ir},
        provider=provider or Nobody(),
        tools=tools or Nobody(),
        sink=sink or NullSink(),
        options=options,
        hooks=hooks,
    )
    frame = Frame(program, world, options.max_steps)

    inputs = stopping.inputs_of_run(_copied(options.inputs, InvalidInput), options.resume)
    bind_inputs(frame, inputs)
    seed_memory(frame, _copied(options.memory, InvalidMemoryField))
    # [resumption.concatenates]
    entry = stopping.restore(frame, options.resume) if options.resume else ir.entry
    if options.stop_at is not None:
        frame.stop_at = stopping.find_checkpoint(program, entry, options.stop_at)
    if not options.allow_unenforced_scopes:
        policy.check_scopes(world, ir.agent)
    return frame, entry, inputs


def _copied(values: Mapping[str, Json], refusal: type[RunError]) -> dict[str, Json]:
    copies = {}
    for name, value in values.items():
        try:
            copies[name] = jsonio.from_python(value)
        except FormatError as error:
            raise refusal(f"`{name}` is invalid: {error}") from None
    return copies
