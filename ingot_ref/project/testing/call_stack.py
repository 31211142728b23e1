"""Where a run is, from its events."""

from ingot_ref import events
from ingot_ref.interpreter.protocols import EventSink


class CallStack(EventSink):
    def __init__(self) -> None:
        self.stack: list[tuple[str, str]] = []
        """The agent and the node of each call that is under way, from the outermost inwards."""

    def emit(self, event: events.Event) -> None:
        match event:
            case events.RunStarted():
                self.stack.append((event.agent, ""))
            case events.NodeStarted():
                self.stack[-1] = self.stack[-1][0], event.node
            case events.RunFinished() | events.RunFailed():
                self.stack.pop()
