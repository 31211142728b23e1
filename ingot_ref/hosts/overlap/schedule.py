"""Starting a fan-out's elements ahead of the run, and handing it their answers in order.

Everything here happens on the run's thread, tool calls included, so no two are ever open (§2.3).
"""

import threading
from collections.abc import Callable, Iterator
from queue import Empty, SimpleQueue

from ingot_ref.errors import Truncated
from ingot_ref.events import Usage
from ingot_ref.hosts.overlap.allowance import Allowance
from ingot_ref.hosts.overlap.bodies import Body
from ingot_ref.hosts.overlap.element import Element, Inbox, Outcome
from ingot_ref.hosts.spending import billed_for
from ingot_ref.interpreter.frame import Frame
from ingot_ref.interpreter.protocols import (
    Completion,
    CompletionRequest,
    ModelProvider,
    ToolHost,
    ToolInvocation,
)
from ingot_ref.io.jsonio import Json

_LONGEST_WAIT = 0.1
"""Seconds. On Windows, Ctrl-C does not end a wait."""


class Schedule:
    """One fan-out. A call that no element made ahead is made when the run asks for it."""

    def __init__(
        self,
        frame: Frame,
        body: Body,
        values: list[Json],
        *,
        provider: ModelProvider,
        tools: ToolHost,
        ceiling: int,
        caller: threading.local,
        on_progress: Callable[[int, int], None],
    ) -> None:
        self._frame, self._body, self._values = frame, body, values
        self._provider, self._tools, self._ceiling = provider, tools, ceiling
        self._caller, self._on_progress = caller, on_progress
        self._allowance = Allowance(frame, body.most_steps)
        self._inbox: Inbox = SimpleQueue()
        self._started: list[Element] = []
        self._in_flight: set[Element] = set()
        self._may_start = True
        self._current = 0
        """The element that the run has reached."""
        self._discarded: list[Outcome] = []

    def elements(self) -> Iterator[Json]:
        for index, value in enumerate(self._values):
            self._current = index
            yield value

    def complete(self, request: CompletionRequest) -> Completion:
        outcome = self._take()
        if outcome is None:
            outcome = self._ask(request)
        elif _is_too_long(outcome, request):
            outcome = self._ask_again(request, outcome)
        answer: Completion = outcome.value()
        return answer

    def call(self, invocation: ToolInvocation) -> Json:
        if outcome := self._take():
            return outcome.value()
        self._take_over()
        return self._tools.call(invocation)

    def drain(self) -> None:
        self._may_start = False
        while self._in_flight:
            self._receive()

    def cancel(self) -> None:
        for element in self._in_flight:
            element.cancel()

    def abandon(self) -> None:
        """Wait for nothing, and hang up if the provider can."""
        self.cancel()
        if self._in_flight and (hang_up := getattr(self._provider, "abandon", None)):
            hang_up()

    def unused(self) -> list[Usage]:
        outcomes = [*self._discarded, *(o for element in self._started for o in element.outcomes)]
        return [usage for outcome in outcomes for usage in billed_for(outcome.result).values()]

    def _take(self) -> Outcome | None:
        """The current element's next outcome, or `None` if it ended before it got that far."""
        while True:
            self._start_more()
            if self._current < len(self._started):
                element = self._started[self._current]
                if element.outcomes:
                    return element.outcomes.popleft()
                if element not in self._in_flight:
                    return None
            elif not self._in_flight:
                return None
            self._receive()

    def _take_over(self) -> None:
        """Get ready for a call of the run's own."""
        self._may_start = False  # What the run spends from here on is not in the allowance.
        while len(self._in_flight) >= self._ceiling:
            self._receive()
        self._caller.element = self._current

    def _ask(self, request: CompletionRequest) -> Outcome:
        self._take_over()
        return Outcome.of(request, lambda: self._provider.complete(request, lambda text: None))

    def _ask_again(self, request: CompletionRequest, first: Outcome) -> Outcome:
        """Learn whether the run's own output ceiling cuts the answer off, as in sequence."""
        element = self._started[self._current]
        element.cancel()
        while element in self._in_flight:
            self._receive()
        has_acted = any(isinstance(o.request, ToolInvocation) for o in element.outcomes)
        self._discarded += element.outcomes
        element.outcomes.clear()

        second = self._ask(request)
        # The first answer is past the budget, so keeping it ends the run, and no tool acts twice.
        is_usable = isinstance(second.result, Completion) and not has_acted
        takes_second = is_usable or isinstance(second.result, Truncated)
        self._discarded.append(first if takes_second else second)
        return second if takes_second else first

    def _start_more(self) -> None:
        while self._may_start and len(self._started) < len(self._values) and self._has_room():
            element = Element(len(self._started), self._provider, self._inbox)
            frame = element.frame_for(self._frame, self._body, self._values[element.index])
            self._allowance.set_counters(frame, len(self._in_flight))
            self._started.append(element)
            self._in_flight.add(element)
            arguments = frame, self._body, self._caller
            threading.Thread(target=element.run, args=arguments, daemon=True).start()

    def _has_room(self) -> bool:
        in_flight = len(self._in_flight)
        if not in_flight and len(self._started) <= self._current:
            return True  # It is not ahead: its counters are the run's own.
        if self._current == 0 and self._allowance.lacks_a_price:
            return False  # The run may stop at its first answer.
        return in_flight < self._ceiling and self._allowance.covers(in_flight + 1)

    def _receive(self) -> None:
        if not self._in_flight:
            return
        self._on_progress(len(self._started) - len(self._in_flight), len(self._values))
        try:
            element, message = self._inbox.get(timeout=_LONGEST_WAIT)
        except Empty:
            return
        if message is None:
            self._in_flight.remove(element)
            self._allowance.charge(element)
            self._may_start = self._may_start and not element.has_failed
        elif isinstance(message, Outcome):
            element.outcomes.append(message)
        elif element.is_cancelled or not self._tools.provides(message.tool.name):
            element.cancel()
        else:
            self._caller.element = element.index
            element.outcomes.append(Outcome.of(message, lambda: self._tools.call(message)))
            element.resume_with(element.outcomes[-1])


def _is_too_long(outcome: Outcome, request: CompletionRequest) -> bool:
    """Whether the answer needed the higher ceiling that it had before earlier ones were charged."""
    assert isinstance(outcome.request, CompletionRequest)
    length = sum(usage.output_tokens for usage in billed_for(outcome.result).values())
    return request.max_tokens < length <= outcome.request.max_tokens
