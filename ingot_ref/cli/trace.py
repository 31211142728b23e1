"""Showing a run as it goes, or afterwards: as a trace for people, or as JSON lines."""

import msgspec

from ingot_ref.cli import terminal
from ingot_ref.document import nodes
from ingot_ref.events import (
    Event,
    NodeStarted,
    RunFailed,
    RunFinished,
    RunStopped,
)
from ingot_ref.interpreter.protocols import EventSink
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json
from ingot_ref.io.text import printable

_TOKENS = "{usage[inputTokens]} tokens in, {usage[outputTokens]} out"
_LINES = {
    "runStarted": "run {agent} ({provider})",
    "nodeStarted": "  {node} {kind}",
    "modelCall": "    {model} answered with {responseType}; " + _TOKENS,
    "toolCall": "    called {tool}",
    "agentCall": "    calling {agent}",
    "approvalRequested": "    approval needed for {effects}: {reason}",
    "approvalDecided": "    allowed: {allowed}",
    "consultationAsked": "    asked: {question}",
    "consultationAnswered": "    answered: {answer}",
    "fallbackTaken": "    the {because} failed, and the fallback stands in",
    "stateWritten": "    wrote {field}",
    "verified": "    {verifier}: {outcome}",
    "checkpoint": "    reached {label}",
    "branchTaken": "    took {arm}",
    "loopIteration": "  {node} pass {iteration}",
    "mapIteration": "  {node} element {index}, of {total}",
    "emitted": "    emitted {output}",
    "runFinished": "finished in {steps} step(s); " + _TOKENS,
    "runFailed": "failed: {reason}",
    "runStopped": "stopped at {label}",
}
_CALLEE_INDENT = " " * 4

_BRIEF_KINDS = {
    name for name, kind in nodes.KINDS.items() if not (kind.costs_a_step or kind.asks_a_person)
}
"""These nodes wait for nothing, so another event follows each of theirs at once."""
_MOST_HELD = 500


class Trace:
    """Turns events into lines, with each sub-agent's run indented under its call."""

    def __init__(self) -> None:
        self._open_runs = 0

    @property
    def indent(self) -> str:
        return _CALLEE_INDENT * max(0, self._open_runs - 1)

    def line(self, event: dict[str, Json]) -> str:
        kind = str(event["event"])
        self._open_runs += kind == "runStarted"
        try:
            text = _LINES[kind].format_map({key: _word(value) for key, value in event.items()})
        except (KeyError, TypeError):  # A record may come from another runtime, or a later one.
            text = "    " + jsonio.compact(event).decode()
        line = f"{self.indent}{printable(text)}\n"
        self._open_runs -= kind in ("runFinished", "runFailed")
        return line


def _word(value: Json) -> Json:
    if type(value) is bool:
        return "yes" if value else "no"
    return ", ".join(map(str, value)) if type(value) in (list, tuple) else value


class Display(EventSink):
    """Collects events and shows them in batches, flushing before any step that may wait.

    This base class shows nothing, as `--events quiet` asks.
    """

    def __init__(self) -> None:
        self._batch: list[Event] = []
        self._is_in_a_brief_node = False

    def emit(self, event: Event) -> None:
        self._batch.append(event)
        if type(event) is NodeStarted:
            self._is_in_a_brief_node = event.kind in _BRIEF_KINDS
        has_ended = type(event) in (RunFinished, RunFailed, RunStopped)
        if has_ended or not self._is_in_a_brief_node or len(self._batch) > _MOST_HELD:
            self.flush()

    def flush(self) -> None:
        batch, self._batch = self._batch, []
        if batch:
            self.show(batch)

    def show(self, batch: list[Event]) -> None:
        """Show a batch of events."""

    def progress(self, done: int, total: int) -> None:
        """Show how many of a fan-out's elements are done."""


class TextSink(Display):
    """The trace on stderr, with a model's text set off by a bar as it arrives."""

    def __init__(self) -> None:
        super().__init__()
        self._trace = Trace()
        self._is_quoting = False

    def show(self, batch: list[Event]) -> None:
        self._end_quote()
        terminal.err("".join(map(self._trace.line, msgspec.to_builtins(batch))).encode())

    def delta(self, node: str, text: str) -> None:
        bar = f"{self._trace.indent}    | "
        quoted = terminal.printable_lines(text).replace("\n", f"\n{bar}")
        terminal.err((quoted if self._is_quoting else bar + quoted).encode())
        self._is_quoting = True

    def settled(self, node: str, kept: bool) -> None:
        self._end_quote()
        if not kept:
            terminal.say(f"{self._trace.indent}    the text above was discarded")

    def progress(self, done: int, total: int) -> None:
        terminal.status(f"{self._trace.indent}    {done} of {total} elements done")

    def _end_quote(self) -> None:
        if self._is_quoting:
            terminal.err(b"\n")
        self._is_quoting = False


class JsonSink(Display):
    """The event stream on stderr. Lines of the live channel have no `event` key."""

    def show(self, batch: list[Event]) -> None:
        terminal.err(jsonio.lines(batch))

    def delta(self, node: str, text: str) -> None:
        terminal.err(jsonio.compact({"delta": {"node": node, "text": text}}) + b"\n")

    def settled(self, node: str, kept: bool) -> None:
        terminal.err(jsonio.compact({"settled": {"node": node, "kept": kept}}) + b"\n")
