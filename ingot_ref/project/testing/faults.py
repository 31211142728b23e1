"""A cassette in which chosen calls fail. It is an ordinary one, so any runtime can replay it."""

import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from ingot_ref import events
from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import RunError
from ingot_ref.formats.cassette import Cassette, Interaction, ToolExchange
from ingot_ref.hosts.replay import NO_ANSWER, TOOL_ERROR_PREFIX, Replay, failed_attempt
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
from ingot_ref.project.source.compiler import short_name
from ingot_ref.project.source.lines import SourceLines
from ingot_ref.project.testing.call_stack import CallStack, Site
from ingot_ref.project.testing.results import FaultOutcome, FaultResult, RowList
from ingot_ref.project.testing.rows import digest_of, list_for, lists_of


class HostCall(msgspec.Struct, frozen=True):
    """A call to a model or a tool."""

    request: CompletionRequest | ToolInvocation
    stack: list[Site]
    """Each call that is under way, from the outermost to this one."""


class Faulted(msgspec.Struct, frozen=True):
    cassette: Cassette
    """The rows that the run plays. If it goes on past what was recorded, they run out there."""
    failed: list[HostCall]
    fallback: Site | None
    """The first fallback that was taken once a call had failed."""
    error: RunError | None
    has_run_out: bool

    @property
    def is_portable(self) -> bool:
        """A call for `json` takes any answer, so only the reference sees that its row failed."""
        requests = (call.request for call in self.failed)
        return all(failed_attempt(r) for r in requests if isinstance(r, CompletionRequest))


def with_failures(
    ir: AgentIr,
    agents: Mapping[str, AgentIr],
    cassette: Cassette,
    options: RunOptions,
    should_fail: Callable[[HostCall], bool],
) -> Faulted:
    """`should_fail` is asked of each call in turn. Any other gets the row with its digest."""
    host = _FailingReplay(cassette, should_fail)
    ending = None
    try:
        host.run(ir, agents=agents, sink=host, options=options)
    except RunError as error:
        ending = error
    return Faulted(host.played, host.failed, host.fallback, ending, host.has_run_out)


def each_call_failing(
    agents: Mapping[str, AgentIr], cassette: Cassette, options: RunOptions, lines: SourceLines
) -> Iterator[FaultResult]:
    """One run for each call to a model or a tool that `cassette`, which must replay, holds."""
    ir, indexes = agents[cassette.agent], Counter[RowList]()
    for number in range(len(cassette.interactions) + len(cassette.tool_calls)):
        faulted = with_failures(ir, agents, cassette, options, _only_call(number))
        (call,), rows = faulted.failed, list_for(faulted.failed[0].request)
        outcome: FaultOutcome = "ends" if faulted.error else "absorbed"
        ends = [*lines.of_failure(ir.agent, faulted.error)] if faulted.fallback else []
        yield FaultResult(
            rows=rows,
            index=indexes[rows],
            places=[lines.place(*site) for site in call.stack],
            outcome="unrecorded" if faulted.has_run_out else outcome,
            fallback=lines.place(*faulted.fallback) if faulted.fallback else None,
            end=ends[-1] if ends else None,
        )
        indexes[rows] += 1


def _only_call(number: int) -> Callable[[HostCall], bool]:
    numbers = itertools.count()
    return lambda call: next(numbers) == number


class NamedCalls:
    """A `should_fail` for the calls that have one of `names`. docs/pytest.md lists the forms."""

    def __init__(self, names: Iterable[str], lines: SourceLines) -> None:
        # Every agent is in the entry file, so the folder that `--faults` shows adds nothing.
        self._wanted, self._lines = {name.rpartition("/")[2] for name in names}, lines
        self.seen: Counter[str] = Counter()
        self.unmatched = set(self._wanted)

    def __call__(self, call: HostCall) -> bool:
        names = set(self._names(call))
        self.seen.update(names)
        matched = self._wanted & {*names, *(f"{name}#{self.seen[name]}" for name in names)}
        self.unmatched -= matched
        return bool(matched)

    def _names(self, call: HostCall) -> Iterator[str]:
        if isinstance(call.request, ToolInvocation):
            yield call.request.tool.name
        for depth, (agent, node) in enumerate(call.stack):
            if depth == 0:
                yield node
            else:
                for name in (agent, short_name(agent)):
                    yield from (name, f"{name}:{node}")
            place = self._lines.place(agent, node)
            if place.file:
                yield f"{place.file.rpartition('/')[2]}:{place.line}"


class _FailingReplay(Replay, EventSink):
    """Adds each row to the cassette that it plays, just before it plays it."""

    def __init__(self, recorded: Cassette, should_fail: Callable[[HostCall], bool]) -> None:
        self.played = replace(
            recorded, cassette_version="0.3", interactions=[], tool_calls=[], consultations=[]
        )
        super().__init__(self.played)
        self.failed: list[HostCall] = []
        self._should_fail = should_fail
        self.fallback: Site | None = None
        self.has_run_out = False
        self._where = CallStack()
        # Not by position: a callee that fails early leaves the rest of its rows unplayed.
        self._rows: dict[str, deque[Any]] = defaultdict(deque)
        for row in itertools.chain(*lists_of(recorded).values()):
            self._rows[digest_of(row)].append(row)

    def emit(self, event: events.Event) -> None:
        self._where.emit(event)
        if type(event) is events.FallbackTaken and self.failed and self.fallback is None:
            self.fallback = self._where.stack[-1]

    def complete(self, request: CompletionRequest, on_delta: Callable[[str], None]) -> Completion:
        row = self._recorded(request)
        if self._fails(request):
            answer = failed_attempt(request) or Completion(None, model=NO_ANSWER)
            asked = request.node, request.digest(), request.response_type
            row = Interaction(0, *asked, answer.value, answer.usage, answer.model)
        self._append(self.played.interactions, row)
        return super().complete(request, on_delta)

    def call(self, invocation: ToolInvocation) -> Json:
        row, tool = self._recorded(invocation), invocation.tool
        if self._fails(invocation):
            asked = invocation.node, tool.name, invocation.digest(), tool.signature.result
            row = ToolExchange(0, *asked, error=f"{TOOL_ERROR_PREFIX}the test makes it fail")
        self._append(self.played.tool_calls, row)
        return super().call(invocation)

    def answer(self, question: Question) -> str:
        self._append(self.played.consultations, self._recorded(question))
        return super().answer(question)

    def _recorded(self, request: Request) -> Any:
        rows = self._rows[request.digest()]
        return rows.popleft() if rows else None

    def _fails(self, request: CompletionRequest | ToolInvocation) -> bool:
        call = HostCall(request, list(self._where.stack))
        if fails := self._should_fail(call):
            self.failed.append(call)
        return fails

    def _append(self, rows: list[Any], row: Any) -> None:
        if row is None:
            self.has_run_out = True
        else:
            rows.append(replace(row, index=len(rows)))
