"""Starts a fan-out's elements ahead of the run, and gives the run their answers in order.

Everything here happens on the run's thread, including tool calls, so only one tool call is open at
a time (§2.3). If the body can call a tool that writes, each of its tool calls waits until the real
run has reached it.
"""

import threading
from collections.abc import Callable, Iterator
from queue import Empty, SimpleQueue

from ingot_ref.errors import Truncated
from ingot_ref.hosts.overlap.allowance import Allowance
from ingot_ref.hosts.overlap.bodies import Body
from ingot_ref.hosts.overlap.element import Element, Inbox, Outcome
from ingot_ref.interpreter.frame import Frame
from ingot_ref.interpreter.protocols import (
    Completion,
    CompletionRequest,
    ModelProvider,
    Request,
    ToolHost,
    ToolInvocation,
)
from ingot_ref.io.jsonio import Json

_LONGEST_WAIT = 0.1
"""Seconds to wait at a time. On Windows, Ctrl-C does not interrupt a wait."""


class Schedule:
    """Schedules one fan-out. If no element made a call ahead, it is made when the run asks."""

    def __init__(
        self,
        frame: Frame,
        body: Body,
        values: list[Json],
        *,
        allowance: Allowance,
        provider: ModelProvider,
        tools: ToolHost,
        ceiling: int,
        caller: threading.local,
        on_progress: Callable[[int, int], None],
    ) -> None:
        self._frame, self._body, self._values = frame, body, values
        self._provider, self._tools, self._ceiling = provider, tools, ceiling
        self._caller, self._on_progress = caller, on_progress
        self._allowance = allowance
        self._inbox: Inbox = SimpleQueue()
        self._started: list[Element] = []
        self._in_flight: set[Element] = set()
        self._may_start = True
        self._current = 0
        """The index of the element that the real run has reached."""
        self._discarded: list[Outcome] = []

    def elements(self) -> Iterator[Json]:
        for index, value in enumerate(self._values):
            self._current = index
            yield value

    def serve(self, request: Request) -> Json:
        """Return the answer that was fetched ahead, or make the call now, without streaming."""
        outcome = self._take(request)
        if outcome is None:
            self._take_over()
            outcome = self._call(request)
        elif _is_too_long(outcome, request):
            outcome = self._ask_again(request, outcome)
        return outcome.value()

    def drain(self) -> None:  # [flow.map-overlap]
        """Wait for the running elements, and cancel any that is waiting to call a tool."""
        self._may_start = False
        while self._in_flight:
            for element in self._in_flight:
                if element.is_held:
                    element.cancel()
            self._receive()

    def cancel(self) -> None:
        for element in self._in_flight:
            element.cancel()

    def abandon(self) -> None:
        """Cancel the elements without waiting, and close the provider's connections if it can."""
        self.cancel()
        if self._in_flight and (hang_up := getattr(self._provider, "abandon", None)):
            hang_up()

    def unused(self) -> list[Outcome]:
        while not self._inbox.empty():  # An interrupt may leave answers unread.
            element, message = self._inbox.get()
            if isinstance(message, Outcome):
                element.outcomes.append(message)
        return [*self._discarded, *(o for element in self._started for o in element.outcomes)]

    def _take(self, request: Request) -> Outcome | None:
        """Return the current element's next outcome, or `None` if it did not get that far."""
        while True:
            self._start_more()
            if self._current < len(self._started):
                element = self._started[self._current]
                if element.outcomes:
                    return element.outcomes.popleft()
                if element not in self._in_flight:
                    return None
                if element.is_held:
                    self._caller.element = element.index
                    element.resume_with(self._call(request))
                    continue
            elif not self._in_flight:
                return None
            self._receive()

    def _take_over(self) -> None:
        """Stop starting elements, and wait for a free slot for a call that the run makes itself."""
        self._may_start = False  # What the run spends from here on is not in the allowance.
        while sum(not element.is_held for element in self._in_flight) >= self._ceiling:
            self._receive()
        self._caller.element = self._current

    def _call(self, request: Request) -> Outcome:
        if isinstance(request, ToolInvocation):
            return Outcome.of(request, lambda: self._tools.call(request))
        assert isinstance(request, CompletionRequest)
        # [flow.map-no-deltas]
        return Outcome.of(request, lambda: self._provider.complete(request, lambda text: None))

    def _ask_again(self, request: Request, first: Outcome) -> Outcome:
        """Repeat a call that was made early, with the lower token limit that the budget now allows.

        A sequential run would have sent that lower limit in the first place.
        """
        element = self._started[self._current]
        self.cancel()  # The budget is almost spent, so later answers are unlikely to be used.
        while element in self._in_flight:
            self._receive()
        self._discarded += element.outcomes
        element.outcomes.clear()

        self._take_over()
        second = self._call(request)
        if isinstance(second.result, Completion | Truncated):
            self._discarded.append(first)
            return second
        self._discarded.append(second)
        return first  # This answer exceeds the budget, so it ends the run.

    def _start_more(self) -> None:
        while self._may_start and len(self._started) < len(self._values) and self._has_room():
            element = Element(len(self._started), self._provider, self._allowance, self._inbox)
            frame = element.frame_for(self._frame, self._body, self._values[element.index])
            arguments = frame, self._body, self._caller
            try:
                threading.Thread(target=element.run, args=arguments, daemon=True).start()
            except RuntimeError:  # The system has no more threads, so make do with fewer.
                self._may_start = bool(self._in_flight)
                self._ceiling = max(1, len(self._in_flight) // 2)
                return
            self._started.append(element)
            self._in_flight.add(element)

    def _has_room(self) -> bool:
        in_flight = len(self._in_flight)
        if not in_flight and len(self._started) <= self._current:
            return True  # The run has reached this element, so it is not ahead.
        # [flow.map-ceiling]
        return in_flight < self._ceiling and self._allowance.covers(in_flight + 1)

    def _receive(self) -> None:
        """Wait briefly for one message from an element, and handle it."""
        self._on_progress(len(self._started) - len(self._in_flight), len(self._values))
        try:
            element, message = self._inbox.get(timeout=_LONGEST_WAIT)
        except Empty:
            return
        if message is None:
            self._in_flight.remove(element)
            self._allowance.charge_element(element.steps, element.billed)
            if element.has_failed:
                self._may_start = False
        elif isinstance(message, Outcome):
            element.outcomes.append(message)
        elif element.is_cancelled or not self._tools.provides(message.tool.name):
            element.cancel()
        elif self._body.writes:
            element.is_held = True
        else:
            self._caller.element = element.index
            element.resume_with(self._call(message))


def _is_too_long(outcome: Outcome, request: Request) -> bool:
    """Return whether an early answer is longer than the run's own output ceiling allows."""
    early, usage = outcome.request, getattr(outcome.result, "usage", None)
    if usage and isinstance(early, CompletionRequest) and isinstance(request, CompletionRequest):
        return bool(request.max_tokens < usage.output_tokens <= early.max_tokens)
    return False
