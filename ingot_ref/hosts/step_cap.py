"""The library's `run`, which enforces `max_steps` on the steps that a run really takes.

The interpreter leaves out the steps of a sub-agent that failed (Runtime 0.7 §4), so its count alone
does not bound the calls that are made.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from ingot_ref import interpreter
from ingot_ref.document.ir import AgentIr, Budget
from ingot_ref.hosts.ledger import Ledger
from ingot_ref.hosts.sinks import TeeSink
from ingot_ref.interpreter import RunOptions, RunReport
from ingot_ref.interpreter.protocols import EventSink, ModelProvider, NullSink, ToolHost


def step_cap(
    ir: AgentIr,
    agents: Mapping[str, AgentIr] | None,
    provider: ModelProvider | None,
    options: RunOptions,
) -> Ledger | None:
    """Return a ledger that enforces only `max_steps`, or `None` if the run needs none.

    An agent's own budget keeps the meaning that the spec gives it. A replay makes no calls, and
    must play every cassette to its end.
    """
    if provider and provider.name == "replay":
        return None
    everyone = {**(agents or {}), ir.agent: ir}
    return Ledger({name: replace(one, budget=Budget()) for name, one in everyone.items()}, options)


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
    if cap := step_cap(ir, agents, provider, options or RunOptions()):
        sink = TeeSink(sink or NullSink(), cap)
    return interpreter.run(
        ir, agents=agents, provider=provider, tools=tools, sink=sink, options=options
    )
