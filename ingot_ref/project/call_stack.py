"""Tracking which node of which agent a run is at."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

from ingot_ref import events
from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import RunError, SubAgentFailed
from ingot_ref.interpreter.protocols import EventSink

Site: TypeAlias = tuple[str, str]
"""An agent and one of its nodes."""


class CallStack(EventSink):
    def __init__(self) -> None:
        self.stack: list[Site] = []
        """Each call that is under way, from the outermost inwards."""

    def emit(self, event: events.Event) -> None:
        match event:
            case events.RunStarted():
                self.stack.append((event.agent, ""))
            case events.NodeStarted():
                self.stack[-1] = self.stack[-1][0], event.node
            case events.RunFinished() | events.RunFailed():
                self.stack.pop()


def failed_sites(
    agents: Mapping[str, AgentIr], agent: str, error: BaseException | None
) -> Iterator[Site]:
    """Yield the node at which a run of `agent` failed, and then that of each agent called there."""
    while isinstance(error, RunError) and error.node is not None:
        yield agent, error.node
        if not isinstance(error, SubAgentFailed):
            return
        callees = {node.id: node.agent for node in agents[agent].nodes}
        agent, error = callees[error.node] or "", error.cause
