"""Runs the elements of a fan-out concurrently (Runtime 0.6), while the run stays sequential.

Each element is run ahead on its own thread and frame, only to fetch the answers that it needs. The
real run then takes those answers in element order. So its events, totals, failure and recording
are the same as those of a sequential run.

    bodies.py     which fan-outs may overlap, and the most steps that an element can take
    allowance.py  whether the run's limits leave room to start another element
    element.py    one element that runs ahead
    schedule.py   starts elements, and passes their answers to the run
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

import msgspec

from ingot_ref import limits
from ingot_ref.document import nodes
from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import BudgetExceeded, PriceMissing, RunError
from ingot_ref.hosts.ledger import Account, Ledger
from ingot_ref.hosts.overlap.allowance import Allowance
from ingot_ref.hosts.overlap.bodies import Bodies
from ingot_ref.hosts.overlap.element import Outcome
from ingot_ref.hosts.overlap.schedule import Schedule
from ingot_ref.hosts.sinks import TeeSink
from ingot_ref.hosts.spending import billed_for
from ingot_ref.hosts.wrapper import Wrapper
from ingot_ref.interpreter import RunOptions, RunReport, run
from ingot_ref.interpreter.frame import Frame
from ingot_ref.interpreter.hooks import Hooks
from ingot_ref.interpreter.protocols import (
    EventSink,
    ModelProvider,
    NullSink,
    Request,
    ToolHost,
)
from ingot_ref.io.jsonio import Json
from ingot_ref.usage import Usage


class Overlap(Wrapper):
    """Wraps one run's provider and tool host, and runs up to `ceiling` elements at a time.

    The provider is called from other threads only if its `concurrent` is true. Tools never are.
    `on_progress` is called with the number of finished elements and the total.
    """

    def __init__(
        self,
        provider: ModelProvider,
        tools: ToolHost | None = None,
        ceiling: int = limits.DEFAULT_CONCURRENCY,
        *,
        on_progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> None:
        super().__init__(provider, tools)
        self._ceiling = ceiling if getattr(provider, "concurrent", False) is True else 1
        self._on_progress = on_progress
        self._bodies = Bodies()
        self._schedule: Schedule | None = None
        self._phase = 0
        """A counter that goes up when an overlapping fan-out starts, and again when it ends."""
        self._caller = threading.local()
        self.unused: list[Outcome] = []
        """The answers that were fetched ahead and that the run never used."""
        self.ledger: Ledger | None = None
        """The run's ledger. Without one, running ahead is limited only by the events' totals."""

    def run(
        self,
        ir: AgentIr,
        *,
        agents: Mapping[str, AgentIr] | None = None,
        sink: EventSink | None = None,
        options: RunOptions | None = None,
    ) -> RunReport:
        """Run an agent as `ingot_ref.run` does, but with its fan-outs overlapped."""
        options = msgspec.structs.replace(options or RunOptions(), hooks=self.hooks)
        self.ledger = Ledger({**(agents or {}), ir.agent: ir}, options)
        sink = TeeSink(sink or NullSink(), self.ledger)
        return run(ir, agents=agents, provider=self, tools=self, sink=sink, options=options)

    @property
    def hooks(self) -> Hooks:
        """The hooks to pass as `RunOptions.hooks`."""
        return Hooks(self.fan_out)

    def unused_bills(self) -> list[Usage]:
        """Return the usage billed for each answer that the run never used."""
        bills = (billed_for(outcome.request, outcome.result) for outcome in self.unused)
        return [usage for _, usage in filter(None, bills)]

    def position(self) -> tuple[int, int]:
        """Return a sort key for this thread's current call, to put calls in sequential order."""
        return self._phase, self._caller.element if self._schedule else 0

    def serve(self, request: Request, forward: Callable[[], Json]) -> Json:
        return self._schedule.serve(request) if self._schedule else forward()

    @contextmanager
    def fan_out(
        self, frame: Frame, node: nodes.Parallel, elements: list[Json]
    ) -> Iterator[Iterable[Json]]:
        """Overlap a fan-out's elements if that is allowed. A nested fan-out is sequential (§4)."""
        is_free = self._ceiling > 1 and len(elements) > 1 and self._schedule is None
        body = self._bodies.to_overlap(frame, node) if is_free else None
        if body is None:
            yield elements
            return
        accounts = [Account.of(frame)]
        if self.ledger:
            accounts += self.ledger.accounts
        schedule = self._schedule = Schedule(
            frame,
            body,
            elements,
            allowance=Allowance(accounts, body.most_steps),
            provider=self._provider,
            tools=self._tools,
            ceiling=self._ceiling,
            caller=self._caller,
            on_progress=self._on_progress,
        )
        self._phase += 1
        try:
            try:
                yield schedule.elements()
            except RunError as error:
                # Running elements finish (§3.4). After a budget error they start no new call.
                if isinstance(error.root_cause, BudgetExceeded | PriceMissing):
                    schedule.cancel()
                schedule.drain()
                raise
            schedule.drain()
        except BaseException:
            schedule.abandon()
            raise
        finally:
            self.unused += schedule.unused()
            self._schedule = None
            self._phase += 1
