"""One run on a cassette's rows, in whatever order it asks for them. It writes the new cassette."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import msgspec

from ingot_ref import events
from ingot_ref.document import nodes
from ingot_ref.document.ir import AgentIr
from ingot_ref.document.types import Types
from ingot_ref.errors import IngotError
from ingot_ref.formats.cassette import AnyRow, Cassette, Consultation, ToolExchange
from ingot_ref.hosts.replay import NO_ANSWER
from ingot_ref.hosts.sinks import TeeSink
from ingot_ref.interpreter import RunOptions
from ingot_ref.interpreter.protocols import (
    EventSink,
    Request,
)
from ingot_ref.project.mending.old_rows import OldRow, OldRows
from ingot_ref.project.source.compiler import short_name
from ingot_ref.project.testing.call_stack import Site
from ingot_ref.project.testing.growing_replay import GrowingReplay
from ingot_ref.project.testing.rows import keyed_for

Supplier: TypeAlias = Callable[["MendingRun", Request], AnyRow]
"""Gives the row for a request that has none, or ends the run."""


class MendingJob(msgspec.Struct, frozen=True, kw_only=True):
    """A cassette, and the run that it must answer from now on."""

    cassette: Cassette
    journals: Sequence[Cassette]
    """The answers that unfinished mends fetched."""
    ir: AgentIr
    agents: Mapping[str, AgentIr]
    options: RunOptions
    must_fail: bool
    former_names: Sequence[str]
    """Short names that the project's agents may have had."""
    passes: bool
    """Whether the cassette passes as it is. Then its rows keep their order."""

    def old_rows(self, pinned: Mapping[Site, str]) -> OldRows:
        # A tool call may have moved to another agent, and an agent or its package been renamed.
        package = self.cassette.agent.rpartition(".")[0]
        names = [*map(short_name, self.agents), *self.former_names]
        renamed = (f"{package}.{name}".lstrip(".") for name in names)
        agents = dict.fromkeys([self.cassette.agent, *self.agents, *renamed])
        return OldRows(self.cassette, self.journals, agents, pinned)

    def empty(self) -> Cassette:
        inputs = dict(self.options.inputs)
        return Cassette(cassette_version="0.3", agent=self.ir.agent, inputs=inputs, interactions=[])


class Miss(msgspec.Struct, frozen=True):
    """A request for which there was no row."""

    request: Request
    stack: list[Site]
    has_failed_row: bool
    """Whether it had one, which is a failure that would now end the run."""


class MendingRun(GrowingReplay):
    """Takes an old row for each request that has one, and asks `supply` for the others."""

    def __init__(self, job: MendingJob, pinned: Mapping[Site, str], supply: Supplier) -> None:
        super().__init__(job.empty())
        self.job, self.old_rows, self._supply = job, job.old_rows(pinned), supply
        self.misses: list[Miss] = []
        self.rekeyed = 0
        self.fitted_before_a_miss = 0
        self.error: IngotError | None = None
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

    def play(self, *sinks: EventSink) -> "MendingRun":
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
        super().emit(event)
        depth = len(self._where.stack)
        match event:
            case events.RunStarted():
                self._is_calling[depth], self._gates[depth] = False, []
            case events.NodeStarted():
                if self._is_calling[depth]:
                    self._gates[depth] = []
                self._is_calling[depth] = nodes.KINDS[event.kind].costs_a_step
            case events.ApprovalRequested():
                self._gates[depth].append(event)

    def row_for(self, request: Request) -> AnyRow:
        self._has_failed_row = False
        if old := self._take(request):
            row = keyed_for(request, old.row)
            if row != old.row and not old.is_from_journal:
                self.rekeyed += 1
            if not self.misses:
                self.fitted_before_a_miss += 1
        else:
            self.misses.append(Miss(request, list(self._where.stack), self._has_failed_row))
            row = self._supply(self, request)
        return row

    def _take(self, request: Request) -> OldRow | None:
        if self.job.passes:
            return self.old_rows.take_next(request)
        return self.old_rows.take(self._where.stack[-1], request, self._is_usable)

    def _is_usable(self, old: OldRow) -> bool:
        """A failed row is used only under a fallback, or in a run that is meant to fail."""
        if not self.is_failure(old.row):
            return True
        if not old.is_from_journal:
            self._has_failed_row = True
        may_fail = self.job.must_fail or not self._fallbacks.isdisjoint(self._where.stack)
        return may_fail and not old.is_from_journal
