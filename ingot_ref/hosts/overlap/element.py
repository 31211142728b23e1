"""One element of a fan-out, run ahead of the run on a thread of its own."""

import threading
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from typing import TypeAlias

import msgspec

from ingot_ref.errors import Abandoned
from ingot_ref.hosts.overlap.allowance import Allowance
from ingot_ref.hosts.overlap.bodies import Body
from ingot_ref.hosts.spending import billed_for
from ingot_ref.hosts.wrapper import Wrapper
from ingot_ref.interpreter import flow
from ingot_ref.interpreter.frame import Frame
from ingot_ref.interpreter.protocols import (
    ModelProvider,
    NullSink,
    Request,
    ToolInvocation,
)
from ingot_ref.io.jsonio import Json
from ingot_ref.usage import Usage


class Outcome(msgspec.Struct, frozen=True):
    """What a request came to: a `Completion`, a tool's result, or an exception."""

    request: Request
    result: Json

    @classmethod
    def of(cls, request: Request, attempt: Callable[[], Json]) -> "Outcome":
        try:
            return cls(request, attempt())
        except Exception as error:
            return cls(request, error)

    @property
    def billed(self) -> dict[str, Usage]:
        return billed_for(self.request, self.result)

    def value(self) -> Json:
        if isinstance(self.result, Exception):
            raise self.result
        return self.result


Inbox: TypeAlias = "SimpleQueue[tuple[Element, Outcome | ToolInvocation | None]]"
"""What elements tell the run's thread: an answer, a tool to call, or `None` when they end."""


class Element(Wrapper):
    """The provider and the tool host of a frame that nobody watches."""

    def __init__(
        self, index: int, provider: ModelProvider, allowance: Allowance, inbox: Inbox
    ) -> None:
        self.index = index
        super().__init__(provider)
        self._allowance, self._inbox = allowance, inbox
        self._tool_outcomes: SimpleQueue[Outcome | None] = SimpleQueue()
        self.is_cancelled = False
        self.outcomes: deque[Outcome] = deque()
        """Those that the run has yet to take. Only its thread touches them."""
        self.held_call: ToolInvocation | None = None
        """The call that it is waiting for, if that is put off until the run gets there."""
        # The rest is read once the element has ended.
        self.has_failed = True
        self.steps = self.tokens = 0
        self.bills: list[dict[str, Usage]] = []

    def frame_for(self, run: Frame, body: Body, value: Json) -> Frame:
        """The run's frame as this element will find it, except for the counters."""
        world = msgspec.structs.replace(
            run.world, provider=self, tools=self, sink=NullSink(), unpriced={}
        )
        frame = Frame(run.program, world, run.step_cap)
        # What an earlier element left in a name is unknown here, so reading it fails the element.
        frame.bindings = {name: v for name, v in run.bindings.items() if name not in body.binds}
        frame.bindings[body.node.binder] = value
        frame.state, frame.memory = run.state, run.memory
        frame.call_depth, frame.region_depth = run.call_depth, run.region_depth
        return frame

    def run(self, frame: Frame, body: Body, caller: threading.local) -> None:
        caller.element = self.index
        steps, tokens = frame.steps, frame.usage.total
        try:
            flow.run_region(frame, body.node.body)
            self.has_failed = False
        except Exception:  # The run meets the same failure in its turn.
            pass
        finally:
            self.steps, self.tokens = frame.steps - steps, frame.usage.total - tokens
            self._inbox.put((self, None))

    def cancel(self) -> None:
        """Start no other call."""
        self.is_cancelled = True
        self._tool_outcomes.put(None)

    def serve(self, request: Request, forward: Callable[[], Json]) -> Json:
        if isinstance(request, ToolInvocation):
            return self._wait_for_tool(request)
        if self.is_cancelled or self._allowance.is_spent:
            raise Abandoned("the fan-out has ended")
        outcome = Outcome.of(request, forward)
        self.bills.append(outcome.billed)
        self._allowance.charge_answer(self.bills[-1])
        self._inbox.put((self, outcome))
        return outcome.value()

    def provides(self, tool: str) -> bool:
        return True  # Only the run's thread may ask the host, which it does before the call.

    def _wait_for_tool(self, invocation: ToolInvocation) -> Json:
        self._inbox.put((self, invocation))
        outcome = self._tool_outcomes.get()
        if outcome is None:
            raise Abandoned("the fan-out has ended")
        return outcome.value()

    def resume_with(self, outcome: Outcome) -> None:
        """End the tool call that it is waiting for."""
        self._tool_outcomes.put(outcome)
