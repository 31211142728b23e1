"""Starting a fan-out's elements ahead of the run, and handing it their answers in order.

Everything here happens on the run's thread, tool calls included, so no two are ever open (§2.3).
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
"""Seconds. On Windows, Ctrl-C does not end a wait."""
_WRITES = {"filesystem_write", "external_write"}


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

    def serve(self, request: Request) -> Json:
        """Return the answer to the run's request, fetched ahead or else now, with no live text."""
        outcome = self._take()
        if isinstance(request, ToolInvocation) and outcome is None:
            self._take_over()
            return self._tools.call(request)
        if isinstance(request, CompletionRequest):
            if outcome is None:
                outcome = self._ask(request)
            elif _is_too_long(outcome, request):
                outcome = self._ask_again(request, outcome)
        assert outcome
        return outcome.value()

    def drain(self) -> None:  # [flow.map-overlap]
        self._may_start = False
        while self._in_flight:
            for element in sorted(self._in_flight, key=lambda element: element.index):
                self._serve_held_call(element)
            self._receive()

    def cancel(self) -> None:
        for element in self._in_flight:
            element.cancel()

    def abandon(self) -> None:
        """Wait for nothing, and hang up if the provider can."""
        self.cancel()
        if self._in_flight and (hang_up := getattr(self._provider, "abandon", None)):
            hang_up()

    def unused(self) -> list[Outcome]:
        while not self._inbox.empty():  # An interrupt may leave answers unread.
            element, message = self._inbox.get()
            if isinstance(message, Outcome):
                element.outcomes.append(message)
        return [*self._discarded, *(o for element in self._started for o in element.outcomes)]

    def _take(self) -> Outcome | None:
        """The current element's next outcome, or `None` if it ended before it got that far."""
        while True:
            self._start_more()
            if self._current < len(self._started):
                element = self._started[self._current]
                if not element.outcomes:
                    self._serve_held_call(element)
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
        while sum(1 for element in self._in_flight if not element.held_call) >= self._ceiling:
            self._receive()
        self._caller.element = self._current

    def _ask(self, request: CompletionRequest) -> Outcome:
        self._take_over()
        return Outcome.of(request, lambda: self._provider.complete(request, lambda text: None))

    def _ask_again(self, request: CompletionRequest, first: Outcome) -> Outcome:
        """Learn whether the run's own output ceiling cuts the answer off, as in sequence."""
        element = self._started[self._current]
        self.cancel()  # Little is left of the budget, so no answer ahead is likely to stand.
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
            element = Element(len(self._started), self._provider, self._allowance, self._inbox)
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
        # [flow.map-ceiling]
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
            self._allowance.charge_element(element.steps, element.tokens, element.bills)
            self._may_start = self._may_start and not element.has_failed
        elif isinstance(message, Outcome):
            element.outcomes.append(message)
        elif element.bills and self._allowance.has_a_budget and _writes(message):
            element.held_call = message  # The budget may yet rule out the answer that led to it.
        else:
            self._serve(element, message)

    def _serve_held_call(self, element: Element) -> None:
        if invocation := element.held_call:
            element.held_call = None
            self._serve(element, invocation)

    def _serve(self, element: Element, invocation: ToolInvocation) -> None:
        is_over = element.is_cancelled or self._allowance.is_spent
        if is_over or not self._tools.provides(invocation.tool.name):
            element.cancel()
            return
        self._caller.element = element.index
        element.outcomes.append(Outcome.of(invocation, lambda: self._tools.call(invocation)))
        element.resume_with(element.outcomes[-1])


def _writes(invocation: ToolInvocation) -> bool:
    return not _WRITES.isdisjoint(invocation.tool.effects)


def _is_too_long(outcome: Outcome, request: CompletionRequest) -> bool:
    """Whether the answer needed the higher ceiling that it had before earlier ones were charged."""
    assert isinstance(outcome.request, CompletionRequest)
    usage = getattr(outcome.result, "usage", None)
    return bool(usage and request.max_tokens < usage.output_tokens <= outcome.request.max_tokens)
