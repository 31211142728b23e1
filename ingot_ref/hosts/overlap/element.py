"""One element of a fan-out, which runs ahead of the real run on its own thread."""

import threading
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from typing import TypeAlias

import msgspec

from ingot_ref.errors import Abandoned
from ingot_ref.events import Event
from ingot_ref.hosts.ledger import is_a_step
from ingot_ref.hosts.overlap.allowance import Allowance
from ingot_ref.hosts.overlap.bodies import Body
from ingot_ref.hosts.spending import billed_for
from ingot_ref.hosts.wrapper import Wrapper
from ingot_ref.interpreter import flow
from ingot_ref.interpreter.frame import Frame
from ingot_ref.interpreter.protocols import (
    EventSink,
    ModelProvider,
    Request,
    ToolInvocation,
)
from ingot_ref.io.jsonio import Json
from ingot_ref.usage import NO_USAGE, Usage


class Outcome(msgspec.Struct, frozen=True):
    """A request and its result: a `Completion`, a tool's result, or an exception."""

    request: Request
    result: Json

    @classmethod
    def of(cls, request: Request, attempt: Callable[[], Json]) -> "Outcome":
        try:
            return cls(request, attempt())
        except Exception as error:
            return cls(request, error)

    def value(self) -> Json:
        if isinstance(self.result, Exception):
            raise self.result
        return self.result


Inbox: TypeAlias = "SimpleQueue[tuple[Element, Outcome | ToolInvocation | None]]"
"""Messages from elements to the run's thread: an answer, a tool to call, or `None` at the end."""


class Element(Wrapper, EventSink):
    """Runs one element ahead, as the provider, tool host and sink of its private frame."""

    def __init__(
        self, index: int, provider: ModelProvider, allowance: Allowance, inbox: Inbox
    ) -> None:
        super().__init__(provider)
        self.index, self._allowance, self._inbox = index, allowance, inbox
        self._step_limit = allowance.steps_for_an_element
        self._tool_outcomes: SimpleQueue[Outcome | None] = SimpleQueue()
        self.is_cancelled = False
        self.outcomes: deque[Outcome] = deque()
        """The outcomes that the run has not taken yet. Only the run's thread uses this."""
        self.is_held = False
        """Whether the element is waiting for the run to reach its tool call."""
        # The fields below are read only after the element has ended.
        self.has_failed = True
        self.steps = 0
        self.billed: dict[str, Usage] = {}

    def frame_for(self, run: Frame, body: Body, value: Json) -> Frame:
        """Return a copy of the run's frame for this element, as far as it can be known yet."""
        world = msgspec.structs.replace(
            run.world, provider=self, tools=self, sink=self, unpriced={}
        )
        frame = Frame(run.program, world, run.step_cap)
        # Leave out the names that the body binds. An earlier element may change them, so an element
        # that reads one before binding it must fail here.
        frame.bindings = {name: v for name, v in run.bindings.items() if name not in body.binds}
        frame.bindings[body.node.binder] = value
        frame.state, frame.memory, frame.usage = run.state, run.memory, run.usage
        frame.call_depth, frame.region_depth = run.call_depth, run.region_depth
        return frame

    def run(self, frame: Frame, body: Body, caller: threading.local) -> None:
        caller.element = self.index
        try:
            flow.run_region(frame, body.node.body)
            self.has_failed = False
        except Exception:  # The real run will meet the same failure when it gets here.
            pass
        finally:
            self._inbox.put((self, None))

    def cancel(self) -> None:
        """Stop the element from starting any more calls."""
        self.is_cancelled = True
        self._tool_outcomes.put(None)

    def resume_with(self, outcome: Outcome) -> None:
        """Give the element the outcome of the tool call that it is waiting for."""
        self.is_held = False
        self.outcomes.append(outcome)
        self._tool_outcomes.put(outcome)

    def emit(self, event: Event) -> None:
        if is_a_step(event):
            self.steps += 1
            if self.steps > self._step_limit or self.is_cancelled or self._allowance.is_spent:
                raise Abandoned("the element may go no further ahead")

    def provides(self, tool: str) -> bool:
        return True  # Only the run's thread may ask the host, which it does before the call.

    def serve(self, request: Request, forward: Callable[[], Json]) -> Json:
        if isinstance(request, ToolInvocation):
            self._inbox.put((self, request))
            outcome = self._tool_outcomes.get()
            if outcome is None:
                raise Abandoned("the fan-out has ended")
            return outcome.value()
        outcome = Outcome.of(request, forward)
        if bill := billed_for(request, outcome.result):
            model, usage = bill
            self.billed[model] = self.billed.get(model, NO_USAGE) + usage
            self._allowance.charge_answer(model, usage)
        self._inbox.put((self, outcome))
        return outcome.value()
