"""One run that takes its answers from earlier recordings, and builds the new cassette."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping

import msgspec
from msgspec.structs import replace

from ingot_ref import events
from ingot_ref.document import nodes
from ingot_ref.document.ir import AgentIr
from ingot_ref.document.types import Types
from ingot_ref.errors import (
    BilledPastBudget,
    HostError,
    IngotError,
    InputError,
    PriceMissing,
    ToolNotAvailable,
)
from ingot_ref.formats.cassette import AnyRow, Cassette
from ingot_ref.formats.transcript import Entry
from ingot_ref.hosts.sinks import TeeSink
from ingot_ref.interpreter import RunOptions
from ingot_ref.interpreter.protocols import CompletionRequest, EventSink, Request, ToolInvocation
from ingot_ref.io import jsonio
from ingot_ref.project.call_stack import Site
from ingot_ref.project.mending.recordings import (
    Obstacle,
    OldRow,
    Recording,
    is_failure,
    is_ill_typed,
    writes,
)
from ingot_ref.project.testing.growing_replay import GrowingReplay
from ingot_ref.project.testing.rows import rekeyed
from ingot_ref.project.transcripts import calls
from ingot_ref.project.transcripts.conditions import Conditions, CutOff
from ingot_ref.project.transcripts.failures import deepest_cause
from ingot_ref.project.transcripts.narrator import Narrator


class MendingJob(msgspec.Struct, frozen=True, kw_only=True):
    """The agent, inputs and settings of the run that the mended cassette must record."""

    ir: AgentIr
    agents: Mapping[str, AgentIr]
    options: RunOptions
    conditions: Conditions
    redact: calls.Redact
    must_fail: bool
    keeps_answers: bool = False
    """Whether a recorded answer is kept even though its request has changed."""
    model_flag: str | None = None
    """The model that `--model` puts in place of the agents' own."""

    def empty(self) -> Cassette:
        """Return a cassette for this run with no rows yet."""
        inputs = dict(self.options.inputs)
        return Cassette(cassette_version="0.3", agent=self.ir.agent, inputs=inputs, interactions=[])


class Call(msgspec.Struct, frozen=True):
    """A request of the new run, and where it was made."""

    request: Request
    stack: list[Site]
    signature: str
    """The call's model, types and effects, and any `--model`, as a journal stores them."""


class NoRow(HostError):
    """No recorded answer may be used for `call`."""

    def __init__(self, call: Call, obstacle: Obstacle, row: AnyRow | None = None) -> None:
        super().__init__("it has no recorded answer")
        self.call, self.obstacle = call, obstacle
        self.row = row
        """The answer that was probably recorded for this step. It serves only to explain."""


class MendingRun(GrowingReplay):
    """A run that reuses recorded answers where they are still valid, and builds a new cassette.

    A request with no valid answer goes to `fetch`. If there is no `fetch`, it ends the run with
    `NoRow`. `refused` holds the `id` of each row that must not be reused.
    """

    def __init__(
        self,
        job: MendingJob,
        recordings: list[Recording],
        refused: Collection[int],
        fetch: Callable[["MendingRun", Call], AnyRow] | None,
    ) -> None:
        super().__init__(job.empty())
        self.job, self.recordings, self._refused, self._fetch = job, recordings, refused, fetch
        self.narrator = Narrator(job.conditions, job.redact)
        self.error: IngotError | None = None
        self.replayed_writes: list[tuple[Call, AnyRow, Recording]] = []
        self.has_written = False
        self.kept_anyway: list[OldRow] = []
        """The rows that were kept under a changed request."""
        self._times_asked = Counter[OldRow]()
        self._equal_requests: dict[OldRow, tuple[Call, list[OldRow]]] = {}
        self._gates: dict[int, list[events.ApprovalRequested]] = {}
        self._is_calling: dict[int, bool] = {}
        self._types = {name: Types(ir.types) for name, ir in job.agents.items()}
        self._fallbacks = {
            (name, node.id) for name, ir in job.agents.items() for node in ir.nodes if node.fallback
        }

    def play(self, *sinks: EventSink) -> None:
        """Run the agent. A failure is kept in `error`."""
        job, sink = self.job, TeeSink(self, *sinks)
        try:
            runner = self.narrator.run
            self.run(job.ir, agents=job.agents, sink=sink, options=job.options, runner=runner)
        except IngotError as error:
            self.error = error

    @property
    def cause(self) -> BaseException | None:
        return deepest_cause(self.error) if self.error else None

    @property
    def is_own_failure(self) -> bool:
        """Whether the run failed in a way that a replay would repeat.

        It is false if the run only lacked an answer, or could not be set up.
        """
        cause = self.cause
        if cause is None or isinstance(self.error, InputError):
            return False
        if isinstance(cause, HostError):
            return cause.absorbable or isinstance(cause, CutOff)
        return not isinstance(cause, BilledPastBudget | PriceMissing | ToolNotAvailable)

    @property
    def unused(self) -> list[OldRow]:
        """The rows of the old cassette that this run has not reused."""
        return [old for old in self.recordings[0].rows if not old.is_taken]

    @property
    def open_gates(self) -> list[events.ApprovalRequested]:
        """The gates that guard the calls now under way. The replay approved them without asking."""
        depths = range(1, len(self._where.stack) + 1)
        return [gate for depth in depths for gate in self._gates[depth]]

    @property
    def types(self) -> Types:
        return self._types[self._where.stack[-1][0]]

    def ambiguous(self) -> list[tuple[Call, list[OldRow]]]:
        """Return each repeated request whose recorded answers can no longer be told apart.

        That happens when equal requests had different answers, and the run now makes the request a
        different number of times. Each request comes with its rows.
        """
        found = []
        for first, (call, rows) in self._equal_requests.items():
            times = self._times_asked[first]
            answers = {jsonio.document(replace(old.row, index=0, node="")) for old in rows}
            if isinstance(call.request, CompletionRequest):  # Its digests differ by node.
                answers = {jsonio.compact(getattr(old.row, "value", None)) for old in rows}
            elif times > len(rows):  # A tool or a person may answer differently each time.
                found.append((call, rows))
            if times < len(rows) and len(answers) > 1:
                found.append((call, rows))
        return found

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
        signature = calls.signature_of(self.narrator.entries[-1])
        if self.job.model_flag and isinstance(request, CompletionRequest):
            signature += f"\n--model {self.job.model_flag}"
        call = Call(request, list(self._where.stack), signature)
        write = request if isinstance(request, ToolInvocation) and writes(request.tool) else None
        try:
            recording, old = self._reusable(call)
        except NoRow:
            if self._fetch is None:
                raise
            row, is_new = self._fetch(self, call), True
        else:
            old.is_taken = True
            row, is_new = rekeyed(request, old.row), False
            if write:
                self.replayed_writes.append((call, row, recording))
        if write:
            self.has_written = self.has_written or is_new
            for recording in self.recordings:
                recording.note_write(write, is_new=is_new)
        return row

    def _reusable(self, call: Call) -> tuple[Recording, OldRow]:
        """Return a row that may answer `call`, and its recording.

        Raise `NoRow` if there is none.
        """
        entry, obstacles = self.narrator.entries[-1], list[tuple[Obstacle, AnyRow]]()
        for recording in self.recordings:
            signature = calls.signature_of(entry) if recording.is_own else call.signature
            rows = []
            for old in recording.rows_for(call.request, calls.prompt_of(entry)):
                if obstacle := self._obstacle(recording, old, call.request, signature):
                    obstacles.append((obstacle, old.row))
                else:
                    rows.append(old)
            if rows and recording.is_own and not self.job.keeps_answers:
                self._equal_requests.setdefault(rows[0], (call, rows))
                self._times_asked[rows[0]] += 1
            if free := next((old for old in rows if not old.is_taken), None):
                return recording, free
        if obstacles:
            raise NoRow(call, *obstacles[0])
        free = None if self._fetch else self._next_of_its_kind(entry)
        if not (free and self.job.keeps_answers):
            raise NoRow(call, "request", free.row if free else None)
        self.kept_anyway.append(free)
        return self.recordings[0], free

    def _obstacle(
        self, recording: Recording, old: OldRow, request: Request, signature: str
    ) -> Obstacle | None:
        """Return why `old` cannot answer an equal request, or `None` if it can."""
        if id(old.row) in self._refused:
            return "refused"
        if self.job.keeps_answers:
            if old in self.kept_anyway:  # This request's answer was already given to another step.
                return "ambiguous"
            return (
                "type"
                if is_ill_typed(old.row, self.types) and signature not in old.signatures
                else None
            )
        if obstacle := recording.obstacle(old, request, signature, self.types):
            return obstacle
        if is_failure(old.row, self.types):
            is_absorbed = not self._fallbacks.isdisjoint(self._where.stack)
            if not (recording.is_own and (is_absorbed or self.job.must_fail)):
                return "failure"
        return None

    def _next_of_its_kind(self, entry: Entry) -> OldRow | None:
        """Return the first unused row of the same tool or type, if its answer is of that type."""
        rows = (old for old in self.unused if calls.heading_of(old.row) == entry.heading)
        old = next(rows, None)
        if (
            old
            and is_ill_typed(old.row, self.types)
            and calls.signature_of(entry) not in old.signatures
        ):
            return None
        return old
