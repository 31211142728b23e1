"""`ingot-ref run`: the run itself, and what is kept and said when it ends."""

import signal
from collections.abc import Callable, Mapping
from contextlib import ExitStack

import msgspec

from ingot_ref.cli import terminal
from ingot_ref.cli.flags import Flags
from ingot_ref.cli.setup import Setup
from ingot_ref.cli.terminal import FAILED, FINISHED, INTERRUPTED, REFUSED, say
from ingot_ref.cli.trace import Display, JsonSink, TextSink
from ingot_ref.errors import (
    AgentNotAvailable,
    BudgetExceeded,
    FormatError,
    IngotError,
    InputError,
    InputsAfterResume,
    ReplayMismatch,
    RunError,
    ToolNotAvailable,
    UnenforcedScope,
)
from ingot_ref.formats.artifacts import Artifact, write_artifacts
from ingot_ref.formats.memory import Memory, open_memory
from ingot_ref.formats.prices import Spend
from ingot_ref.hosts.fallback_warnings import FallbackWarnings
from ingot_ref.hosts.recording import Recorder
from ingot_ref.hosts.replay import Replay
from ingot_ref.hosts.scripted import DenyAllTools, ScriptedProvider
from ingot_ref.hosts.sinks import TeeSink
from ingot_ref.interpreter import RunReport, run
from ingot_ref.interpreter.protocols import NullSink
from ingot_ref.project.cassette_file import CassetteFile
from ingot_ref.project.history import History
from ingot_ref.project.live_run import LiveRun

_DISPLAYS: dict[str, type[Display]] = {
    "text": TextSink,
    "json": JsonSink,
    "quiet": Display,
}
_HINTS: dict[type[IngotError], str] = {
    InputsAfterResume: "leave out --input",
    InputError: "give each input as --input NAME=VALUE, or NAME=@FILE",
    ToolNotAvailable: "serve it by `[[mcp.server]]` or --tools FILE.py, or replay with --cassette",
    AgentNotAvailable: "put its .ir.json beside the artifact; `ingot build` writes them all",
    UnenforcedScope: "--allow-unenforced-scopes runs it all the same",
}


def main(flags: Flags) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that a recording is kept.
    try:
        with terminal.stdout_held_back():
            session = _Session(Setup(flags))
            report = session.run()
    except KeyboardInterrupt:
        say("interrupted")
        return INTERRUPTED
    except InputError as error:
        return _fail(error)
    if isinstance(report, RunError):
        return _fail(report, has_memory=bool(session.memory and session.memory.fields))
    if report.resumption is None:
        session.deliver(report.outputs)
    return REFUSED if session.has_lost_a_file else FINISHED


def _fail(error: RunError, has_memory: bool = False) -> int:
    say(f"error: {error}")
    if hint := _hint(error.root_cause, has_memory):
        say(f"hint: {hint}")
    return FAILED


def _hint(cause: IngotError, has_memory: bool) -> str | None:
    if isinstance(cause, BudgetExceeded) and cause.budget == "steps":
        return "the limit is the lower of the agent's `budget.steps` and --max-steps"
    if isinstance(cause, ReplayMismatch) and has_memory:
        return "stored memory may have changed since; --no-memory starts from the initial values"
    return next((hint for kind, hint in _HINTS.items() if isinstance(cause, kind)), None)


class _Session:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._flags = setup, setup.flags
        self._witness = FallbackWarnings(ScriptedProvider(), DenyAllTools(), lambda line: None)
        record = setup.flags.record
        self._source: Replay | LiveRun = setup.replay or LiveRun(
            setup.ir,
            setup.agents,
            manifest=setup.manifest,
            choices=setup.flags.host_choices(),
            record=record,
            say=say,
        )
        if isinstance(self._source, LiveRun):
            self._cassette_file = self._source.cassette_file
        else:
            self._cassette_file = CassetteFile(record, say) if record else None
        self._display = _DISPLAYS[setup.flags.events]()
        self._record = History(setup.build).record()
        self.memory: Memory | None = None
        self.has_lost_a_file = False

    def run(self) -> RunReport | RunError:
        report = None
        with ExitStack() as held:
            self._open_memory(held)
            self._warn()
            try:
                with self._record:
                    report = self._interpret()
                    self._record.finish(report)
                self._keep_state(report)
            except RunError as error:
                return error
            finally:
                self._display.flush()  # Only an interrupt leaves anything.
                if self._witness.has_started:
                    if self._cassette_file and self._cassette_file.is_lost:
                        self.has_lost_a_file = True
                    self._account(report)
        return report

    def deliver(self, outputs: Mapping[str, Artifact]) -> None:
        folder = self._flags.out_dir
        if folder and self._keep(lambda: write_artifacts(outputs, folder)):
            for name, artifact in outputs.items():
                self._tell(f"{name} -> {folder / artifact.file_name}")
            return
        for artifact in outputs.values():  # Also when the folder failed: they have been paid for.
            terminal.out_text(artifact.content.decode().removesuffix("\n") + "\n")

    def _open_memory(self, held: ExitStack) -> None:
        if path := self._setup.memory:
            self.memory = held.enter_context(
                open_memory(
                    path,
                    self._setup.ir,
                    migrate=self._flags.migrate_memory,
                    on_wait=lambda: say(f"waiting for another run to finish with {path}"),
                )
            )
            for name, why in self.memory.dropped.items():
                say(f"warning: dropping the memory field `{name}`, which {why}")

    def _warn(self) -> None:
        setup = self._setup
        if setup.ir.budget.cost and not setup.config.price and not setup.replay:
            say("warning: ingot.toml has no `[[model.price]]`, so nothing enforces the cost budget")
        if self._flags.allow_unenforced_scopes and not setup.replay:
            tools = (tool for ir in setup.agents.values() for tool in ir.tools)
            for name in sorted({tool.name for tool in tools if tool.scopes}):
                say(f"warning: nothing holds `{name}` to its declared reach")

    def _interpret(self) -> RunReport:
        setup, flags = self._setup, self._flags
        history = NullSink() if flags.no_history else self._record
        sink = TeeSink(history, self._display, self._witness)
        memory = self.memory.fields if self.memory else {}
        options = msgspec.structs.replace(setup.options, memory=memory)
        if isinstance(self._source, LiveRun):
            return self._source.run(options, sink)
        tools, options = setup.keys.guard(self._source, options)
        hosts = FallbackWarnings(self._source, tools, say)
        sink = TeeSink(sink, hosts)
        if self._cassette_file is None:
            return run(
                setup.ir,
                agents=setup.agents,
                provider=hosts,
                tools=hosts,
                sink=sink,
                options=options,
            )
        recorder = Recorder(
            setup.ir, provider=hosts, tools=hosts, options=options, first_half=setup.cassette
        )
        return self._cassette_file.record(recorder, setup.agents, sink)

    def _keep_state(self, report: RunReport) -> None:
        snapshot, path, memory = report.resumption, self._setup.snapshot, self.memory
        if snapshot:
            if not self._keep(lambda: snapshot.save(path)):
                return  # The run must be made again, from the memory that it started with.
            say(f"stopped at `{snapshot.label}`; to go on: {self._flags.to_resume(path)}")
        if memory:
            self._keep(lambda: memory.save(report.memory))

    def _account(self, report: RunReport | None) -> None:
        setup, record = self._setup, self._record
        if record.fault:
            say(f"warning: the run history was not written: {record.fault}")
        elif record.path:
            self._tell(f"history: {record.path}")

        unpriced = report.unpriced if report else {}
        if report is None and (budget := setup.ir.budget.cost):
            spent = Spend(0).plus(self._witness.usage, setup.config.price, budget.currency)
            unpriced = spent.unpriced
        if report and report.spend.cost:
            self._tell(f"cost: {report.spend.cost}")
        for model, why in unpriced.items():
            say(
                f"warning: the cost budget was not enforced for `{model}`: {why}; give it a "
                "`[[model.price]]` in ingot.toml"
            )
        budgeted = setup.ir.budget.tokens is not None or setup.ir.budget.cost
        for model, usage in self._witness.usage.items() if budgeted and not setup.replay else ():
            if not usage.total:
                say(f"warning: `{model}` reported no tokens, so no budget could hold it")
        has_stopped = report and report.resumption
        if setup.replay and not has_stopped and (left_over := setup.replay.left_over()):
            say(f"warning: {left_over}")

    def _keep(self, write: Callable[[], None]) -> bool:
        """One file that cannot be written must not cost the others."""
        try:
            write()
        except FormatError as error:
            say(f"error: {error}")
            self.has_lost_a_file = True
            return False
        return True

    def _tell(self, line: str) -> None:
        if self._flags.events != "quiet":
            say(line)
