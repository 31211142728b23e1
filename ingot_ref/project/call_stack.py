"""Where a run is, from its events."""

from typing import TypeAlias

from ingot_ref import events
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
