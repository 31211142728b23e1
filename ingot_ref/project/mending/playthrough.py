"""One run on a cassette's rows, in whatever order it asks for them. It writes the new cassette."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import msgspec
from msgspec.structs import replace

from ingot_ref import events
from ingot_ref.document.ir import AgentIr
from ingot_ref.document.types import Types
from ingot_ref.errors import IngotError
from ingot_ref.formats.cassette import Cassette, Consultation, ToolExchange
from ingot_ref.hosts.replay import NO_ANSWER, Replay
from ingot_ref.hosts.sinks import TeeSink
from ingot_ref.interpreter import RunOptions
from ingot_ref.interpreter.protocols import (
    Completion,
    CompletionRequest,
    EventSink,
    Question,
    Request,
    ToolInvocation,
)
from ingot_ref.io.jsonio import Json
from ingot_ref.project.mending.stock import Stock, StockRow
from ingot_ref.project.source.compiler import short_name
from ingot_ref.project.testing.call_stack import CallStack, Site
from ingot_ref.project.testing.rows import AnyRow, keyed_for

Supplier: TypeAlias = Callable[["Playthrough", Request], AnyRow]
"""Gives the row for a request that has none, or ends the run."""

_CALLS = ("llm.call", "tool.call", "agent.call", "consult")


class Job(msgspec.Struct, frozen=True, kw_only=True):
    """A cassette, and the run that it must answer from now on."""

    cassette: Cassette
    spares: Sequence[Cassette]
    """The answers that unfinished mends fetched."""
    ir: AgentIr
    agents: Mapping[str, AgentIr]
    options: RunOptions
    must_fail: bool
    former_names: Sequence[str]
    """Short names that the project's agents may have had."""
    passes: bool
    """Whether the cassette passes as it is. Then its rows keep their order."""

    def stock(self, pinned: Mapping[Site, str]) -> Stock:
        # A tool call may have moved to another agent, and an agent or its package been renamed.
        package = self.cassette.agent.rpartition(".")[0]
        names = [*map(short_name, self.agents), *self.former_names]
        renamed = (f"{package}.{name}".lstrip(".") for name in names)
        agents = dict.fromkeys([self.cassette.agent, *self.agents, *renamed])
        return Stock(self.cassette, self.spares, agents, pinned)

    def empty(self) -> Cassette:
        return Cassette(
            cassette_version="0.3",
            agent=self.ir.agent,
            inputs=dict(self.options.inputs),
            interactions=[],
            tool_calls=[],
            consultations=[],
        )


class Miss(msgspec.Struct, frozen=True):
    """A request for which there was no row."""

    request: Request
    stack: list[Site]
    has_failed_row: bool
    """Whether it had one, which is a failure that would now end the run."""


class Playthrough(Replay, EventSink):
    """Adds each row to the cassette that it plays, just before it plays it."""

    def __init__(self, job: Job, pinned: Mapping[Site, str], supply: Supplier) -> None:
        self.cassette = job.empty()
        super().__init__(self.cassette)
        self.job, self.stock, self._supply = job, job.stock(pinned), supply
        self.misses: list[Miss] = []
        self.rekeyed = 0
        self.fitted_before_a_miss = 0
        self.error: IngotError | None = None
        self._where = CallStack()
        self._has_failed_row = False
        self._gates: dict[int, list[events.ApprovalRequested]] = {}
        self._is_calling: dict[int, bool] = {}
        self._types = {name: Types(ir.types) for name, ir in job.agents.items()}
        self._fallbacks = {
            (name, node.id)
            for name, ir in job.agents.items()
            for node in ir.nodes
            if node.fallback is not None
        }

    def play(self, *sinks: EventSink) -> "Playthrough":
        job = self.job
        try:
            self.run(job.ir, agents=job.agents, sink=TeeSink(self, *sinks), options=job.options)
        except IngotError as error:
            self.error = error
        return self

    @property
    def open_gates(self) -> list[events.ApprovalRequested]:
        """Those before the calls that are under way. The run passed them with nobody asked."""
        depths = range(1, len(self._where.stack) + 1)
        return [gate for depth in depths for gate in self._gates[depth]]

    @property
    def types(self) -> Types:
        return self._types[self._where.stack[-1][0]]

    def is_failure(self, row: AnyRow) -> bool:
        if isinstance(row, Consultation):
            return bool(row.choices) and row.answer not in row.choices
        if isinstance(row, ToolExchange):
            return row.value is msgspec.UNSET or bool(
                self.types.mismatch(row.value, row.result_type)
            )
        return row.model == NO_ANSWER or bool(self.types.mismatch(row.value, row.response_type))

    def emit(self, event: events.Event) -> None:
        self._where.emit(event)
        depth = len(self._where.stack)
        match event:
            case events.RunStarted():
                self._is_calling[depth], self._gates[depth] = False, []
            case events.NodeStarted():
                if self._is_calling[depth]:
                    self._gates[depth] = []
                self._is_calling[depth] = event.kind in _CALLS
            case events.ApprovalRequested():
                self._gates[depth].append(event)

    def complete(self, request: CompletionRequest, on_delta: Callable[[str], None]) -> Completion:
        self._add(self.cassette.interactions, request)
        return super().complete(request, on_delta)

    def call(self, invocation: ToolInvocation) -> Json:
        self._add(self.cassette.tool_calls, invocation)
        return super().call(invocation)

    def answer(self, question: Question) -> str:
        self._add(self.cassette.consultations, question)
        return super().answer(question)

    def _add(self, rows: list[Any], request: Request) -> None:
        self._has_failed_row = False
        if held := self._take(request):
            row = keyed_for(request, held.row)
            if row != held.row and not held.is_spare:
                self.rekeyed += 1
            if not self.misses:
                self.fitted_before_a_miss += 1
        else:
            self.misses.append(Miss(request, list(self._where.stack), self._has_failed_row))
            row = self._supply(self, request)
        rows.append(replace(row, index=len(rows)))

    def _take(self, request: Request) -> StockRow | None:
        if self.job.passes:
            return self.stock.take_next(request)
        return self.stock.take(self._where.stack[-1], request, self._is_usable)

    def _is_usable(self, held: StockRow) -> bool:
        """A failure answers only a run that can bear it. Its fallback, or its type, may be gone."""
        if not self.is_failure(held.row):
            return True
        if not held.is_spare:
            self._has_failed_row = True
        can_bear = self.job.must_fail or not self._fallbacks.isdisjoint(self._where.stack)
        return can_bear and not held.is_spare
