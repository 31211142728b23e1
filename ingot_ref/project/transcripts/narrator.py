"""Writing the transcript of a replay, one entry for each thing that the run does."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from ingot_ref import events, limits
from ingot_ref.document import ir as document
from ingot_ref.document.ir import AgentIr
from ingot_ref.document.program import Program
from ingot_ref.errors import IngotError, ReplayMismatch, listing
from ingot_ref.formats.prices import Spend, billable
from ingot_ref.formats.transcript import Entry, exact_field, field, text_of
from ingot_ref.hosts.replay import NoFittingRow, Replay
from ingot_ref.hosts.sinks import TeeSink
from ingot_ref.hosts.wrapper import Wrapper
from ingot_ref.interpreter import RunOptions, RunReport, run
from ingot_ref.interpreter.hooks import Hooks
from ingot_ref.interpreter.protocols import EventSink, Request
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json
from ingot_ref.io.text import printable
from ingot_ref.project.call_stack import CallStack, Site, failed_sites
from ingot_ref.project.transcripts import calls, failures
from ingot_ref.project.transcripts.conditions import (
    FAILED,
    MAX_STEPS,
    STORED,
    Conditions,
    CutOff,
    error_for,
)
from ingot_ref.usage import NO_USAGE, Usage

ENTER = "enter agent "
"""How the heading starts with which a sub-agent begins."""


class Narrator(Wrapper, EventSink):
    """Runs one replay under `conditions`, and writes its transcript.

    Pass `run` to `replay` as its `runner`. The narrator then sees every call and event, and decides
    the gates.
    """

    name, streams = Replay.name, Replay.streams

    def __init__(self, conditions: Conditions, redact: calls.Redact) -> None:
        self._conditions, self.redact = conditions, redact
        self.entries: list[Entry] = []
        self.stacks: list[list[Site]] = []
        """For each entry, the calls that were under way, from the outermost inwards."""
        self.last_call = 0
        """The index of the latest entry that is a call."""
        self._where = CallStack()
        self._seen = Counter[str]()
        self._usage: dict[str, Usage] = {}
        self._emitted: dict[str, list[Site]] = {}

    @property
    def text(self) -> str:
        return text_of(self.entries)

    def run(
        self,
        ir: AgentIr,
        *,
        agents: Mapping[str, AgentIr] | None,
        provider: Replay,
        sink: EventSink | None,
        options: RunOptions,
        **_: Any,
    ) -> RunReport:
        super().__init__(provider, provider, provider)
        self._replay, self._agents = provider, {**(agents or {}), ir.agent: ir}
        self._hooks = options.hooks or Hooks()
        options = replace(
            options,
            approvals=self,
            consultant=self,
            memory=self._conditions.memory_for(ir),
            max_steps=self._conditions.max_steps,
            hooks=self._hooks,
        )
        self._begin(ir, options)
        sink = TeeSink(self, sink) if sink else self
        try:
            report = run(ir, agents=agents, provider=self, tools=self, sink=sink, options=options)
        except IngotError as error:
            self._fail(ir, error, options)
            raise
        self._end(ir, report, options)
        return report

    def serve(self, request: Request, forward: Callable[[], Json]) -> Json:
        entry = calls.request_entry(request, self._program().types, self.redact)
        self.last_call = len(self.entries)
        self.entries.append(entry)
        self.stacks.append(list(self._where.stack))
        if failure := self.failure_without_a_row(request, entry):
            entry.fields.append(exact_field(*failure))
            raise error_for(*failure)
        try:
            answer = forward()
        except IngotError as error:
            if not isinstance(error, NoFittingRow) and error.absorbable:
                entry.fields += calls.outcome_fields(self._replay.last_row(request), self.redact)
            raise
        entry.fields += calls.outcome_fields(self._replay.last_row(request), self.redact)
        return answer

    def failure_without_a_row(self, request: Request, entry: Entry) -> tuple[str, str] | None:
        """Return the label and the text of this call's failure, if the recording has no row."""
        if not self._conditions.failures:
            return None
        return self._conditions.failures.get(self._occurrence(entry.text))

    def approve(self, gate: events.ApprovalRequested) -> bool:
        heading = printable(f"gate for {listing(gate.effects)}: {gate.reason}")
        is_approved = not self.is_denied(gate, heading)
        self._add(heading, field("decision", "approved" if is_approved else "denied"))
        return is_approved

    def is_denied(self, gate: events.ApprovalRequested, heading: str) -> bool:
        return self._occurrence(heading) in self._conditions.denied

    def emit(self, event: events.Event) -> None:
        match event:
            case events.NodeStarted():
                pass
            case events.ModelCall():
                used = self._usage.get(event.model, NO_USAGE)
                self._usage[event.model] = used + billable(event.usage)
            case events.RunStarted() if self._where.stack:
                self._add(ENTER + event.agent)
            case events.RunFinished() | events.RunFailed():
                if len(self._where.stack) == 1:
                    return  # The last entries belong to the node at which the run ended.
                self._add(f"leave agent {self._where.stack[-1][0]}")
            case events.BranchTaken():
                condition = _condition_text(self._node(event.node).condition)
                self._add(f"if {condition}: {'true' if event.arm == 'then' else 'false'}")
            case events.LoopIteration():
                self._add(f"loop: pass {event.iteration}")
            case events.MapIteration():
                self._add(f"parallel map: element {event.index + 1}")
            case events.FallbackTaken():
                self._add(f"else: the {event.because} failed, so the fallback is used")
            case events.Verified():
                outcome = event.outcome.replace("notPerformed", "not performed")
                self._add(f"verify {event.verifier}: {outcome}")
            case events.Checkpoint():
                self._add(f'checkpoint "{event.label}"')
            case events.Emitted() if len(self._where.stack) == 1:
                self._emitted[event.output] = list(self._where.stack)
            case events.StateWritten() if len(self._where.stack) == 1:
                self._emitted[f"memory.{event.field}"] = list(self._where.stack)
        self._where.emit(event)

    def _begin(self, ir: AgentIr, options: RunOptions) -> None:
        fields = [self._field(f"input {k}", value) for k, value in sorted(options.inputs.items())]
        for name, value in sorted(options.memory.items()):
            fields.append(exact_field(f"{STORED} {name}", self.redact(value)))
        if options.max_steps != limits.DEFAULT_STEPS:
            fields.append(exact_field(MAX_STEPS, options.max_steps))
        self._add(f"agent {ir.agent}", *fields)

    def _end(self, ir: AgentIr, report: RunReport, options: RunOptions) -> None:
        results = {
            name: (f"output {name}", output.value) for name, output in report.outputs.items()
        }
        for name, value in sorted(report.memory.items()):
            results[f"memory.{name}"] = f"store memory.{name}", value
        for name, (heading, value) in results.items():
            if name in self._emitted:
                self._add(heading, self._field("value", value))
                self.stacks[-1] = self._emitted[name]
        self._add("finished", *self._totals(options))
        self.stacks[-1] = []

    def _fail(self, ir: AgentIr, error: IngotError, options: RunOptions) -> None:
        cause = failures.deepest_cause(error)
        if isinstance(cause, ReplayMismatch):
            self._add("the recording ends here")
            return
        message = failures.message_without_nodes(cause if isinstance(cause, CutOff) else error)
        fields = [self._field("cause", failures.cause_name(cause))]
        if sites := list(failed_sites(self._agents, ir.agent, error)):
            agent, node = sites[-1]
            fields.append(self._field("step", failures.step_name(self._agents[agent], node)))
        self._add(FAILED, *fields, self._field(failures.REASON, message), *self._totals(options))

    def _totals(self, options: RunOptions) -> list[str]:
        usage = sum(self._usage.values(), NO_USAGE)
        totals = [field("tokens", f"{usage.input_tokens} in, {usage.output_tokens} out")]
        if cost := cost_of(self._usage, options):
            totals.append(field("cost", cost))
        return totals

    def _add(self, heading: str, *fields: str) -> None:
        self.entries.append(Entry(printable(self.redact(heading)).rstrip(), list(fields)))
        self.stacks.append(list(self._where.stack))

    def _field(self, label: str, value: Json) -> str:
        return field(label, self.redact(value))

    def _occurrence(self, text: str) -> tuple[str, int]:
        """Return `text` and the number of times that it has been seen before."""
        self._seen[text] += 1
        return text, self._seen[text] - 1

    def _program(self) -> Program:
        return self._hooks.program(self._agents[self._where.stack[-1][0]])

    def _node(self, node: str) -> Any:
        return self._program().nodes[node]


def cost_of(usage: Mapping[str, Usage], options: RunOptions) -> str | None:
    """Return the price of `usage`, which is by model, or `None` if no model has a price."""
    currencies = sorted({price.currency.lower() for price in options.prices})
    spends = [Spend(0).plus(usage, options.prices, currency) for currency in currencies]
    cost = " + ".join(spend.cost for spend in spends if spend.cost)
    if cost and (unpriced := usage.keys() - {price.model for price in options.prices}):
        return f"{cost}, without {listing(unpriced)}, which has no price"
    return cost or None


def _condition_text(value: document.Value, is_operand: bool = False) -> str:
    """Return a condition much as the source spells it."""
    match value:
        case document.Constant():
            return jsonio.compact(value.value).decode()
        case document.Ref():
            scope = [value.scope] if value.scope in ("state", "memory") else []
            return ".".join([*scope, *value.path]).removeprefix("$")
        case document.Unary():
            return value.op + _condition_text(value.operand, is_operand=True)
        case document.Binary():
            text = (
                f"{_condition_text(value.lhs, True)} {value.op} {_condition_text(value.rhs, True)}"
            )
            return f"({text})" if is_operand else text
        case document.Builtin():
            return f"{value.name}({', '.join(map(_condition_text, value.args))})"
    return "..."
