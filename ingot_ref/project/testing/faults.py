"""Making chosen calls of a replay fail. The result is a cassette that any runtime can replay."""

import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping

import msgspec
from msgspec.structs import replace

from ingot_ref import events
from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import RunError, ToolError
from ingot_ref.formats.cassette import AnyRow, Cassette, RowList, digest_of, lists_of
from ingot_ref.hosts.replay import NO_ANSWER, failed_attempt
from ingot_ref.hosts.rows import row_of
from ingot_ref.interpreter import RunOptions
from ingot_ref.interpreter.protocols import (
    Completion,
    CompletionRequest,
    Request,
    ToolInvocation,
)
from ingot_ref.project.call_stack import Site
from ingot_ref.project.source.compiler import short_name
from ingot_ref.project.source.lines import SourceLines
from ingot_ref.project.testing.growing_replay import GrowingReplay
from ingot_ref.project.testing.results import FaultOutcome, FaultResult
from ingot_ref.project.testing.rows import list_for


class HostCall(msgspec.Struct, frozen=True):
    """A call to a model or a tool."""

    request: CompletionRequest | ToolInvocation
    stack: list[Site]
    """Each call that is under way, from the outermost to this one."""


class Faulted(msgspec.Struct, frozen=True):
    """A replay in which some calls were made to fail."""

    cassette: Cassette
    """The rows that the run plays. If it goes on past what was recorded, they run out there."""
    failed: list[HostCall]
    fallback: Site | None
    """The first fallback that was taken once a call had failed."""
    error: RunError | None
    has_run_out: bool

    @property
    def is_portable(self) -> bool:
        """Whether another runtime would see the same calls fail.

        A failure is stored as a wrongly typed answer, and no answer is wrongly typed for
        `ask<json>`.
        """
        requests = (call.request for call in self.failed)
        return all(failed_attempt(r) for r in requests if isinstance(r, CompletionRequest))


def with_failures(
    ir: AgentIr,
    agents: Mapping[str, AgentIr],
    cassette: Cassette,
    options: RunOptions,
    should_fail: Callable[[HostCall], bool],
) -> Faulted:
    """Replay `cassette`, failing each call that `should_fail` chooses.

    Every other call gets the row that has its digest.
    """
    host = _FailingReplay(cassette, should_fail)
    try:
        host.run(ir, agents=agents, sink=host, options=options)
    except RunError as error:  # Kept in a local, it would tie the whole run into a cycle.
        return Faulted(host.cassette, host.failed, host.fallback, error, host.has_run_out)
    return Faulted(host.cassette, host.failed, host.fallback, None, host.has_run_out)


def each_call_failing(
    agents: Mapping[str, AgentIr], cassette: Cassette, options: RunOptions, lines: SourceLines
) -> Iterator[FaultResult]:
    """Replay `cassette` once for each model or tool call, with that call failing. Yield the
    results.
    """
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
    """Chooses the calls that have one of `names`, for `with_failures`. See docs/pytest.md."""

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


class _FailingReplay(GrowingReplay):
    def __init__(self, recorded: Cassette, should_fail: Callable[[HostCall], bool]) -> None:
        super().__init__(replace(recorded.first((0, 0, 0)), unfinished=recorded.unfinished))
        self.failed: list[HostCall] = []
        self._should_fail = should_fail
        self.fallback: Site | None = None
        self.has_run_out = False
        # Not by position: a callee that fails early leaves the rest of its rows unplayed.
        self._rows: dict[str, deque[AnyRow]] = defaultdict(deque)
        for row in itertools.chain(*lists_of(recorded).values()):
            self._rows[digest_of(row)].append(row)

    def emit(self, event: events.Event) -> None:
        super().emit(event)
        if type(event) is events.FallbackTaken and self.failed and self.fallback is None:
            self.fallback = self._where.stack[-1]

    def row_for(self, request: Request) -> AnyRow | None:
        rows = self._rows[request.digest()]
        row = rows.popleft() if rows else None
        if isinstance(request, CompletionRequest) and self._fails(request):
            answer = failed_attempt(request) or Completion(None, model=NO_ANSWER)
            return row_of(request, answer)
        if isinstance(request, ToolInvocation) and self._fails(request):
            return row_of(request, ToolError("the test makes it fail"))
        self.has_run_out = self.has_run_out or row is None
        return row

    def _fails(self, request: CompletionRequest | ToolInvocation) -> bool:
        call = HostCall(request, list(self._where.stack))
        if fails := self._should_fail(call):
            self.failed.append(call)
        return fails
