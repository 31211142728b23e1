"""`ingot-ref run`: running the agent, saving its files and reporting how it ended."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from ingot_ref.cli import terminal
from ingot_ref.cli.flags import Flags
from ingot_ref.cli.interrupts import Interrupts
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
    PriceMissing,
    RunError,
    ToolNotAvailable,
    UnenforcedScope,
)
from ingot_ref.formats.artifacts import Artifact, write_artifacts
from ingot_ref.formats.memory import Memory, open_memory
from ingot_ref.formats.resumption import Resumption
from ingot_ref.hosts.replay import NoFittingRow
from ingot_ref.hosts.sinks import TeeSink
from ingot_ref.interpreter import RunReport
from ingot_ref.interpreter.protocols import NullSink
from ingot_ref.io import jsonio
from ingot_ref.project.call_stack import CallStack
from ingot_ref.project.history import History
from ingot_ref.project.live_run import LiveRun
from ingot_ref.project.paths import journal_notes
from ingot_ref.project.replayed_run import ReplayedRun
from ingot_ref.project.storage.destinations import write_elsewhere
from ingot_ref.project.storage.pending_memory import PendingMemory
from ingot_ref.project.storage.snapshots import Snapshots

_DISPLAYS: dict[str, type[Display]] = {
    "text": TextSink,
    "json": JsonSink,
    "quiet": Display,
}
_HINTS: dict[type[IngotError], str] = {
    InputsAfterResume: "leave out --input",
    InputError: "give each input as --input NAME=VALUE, or NAME=@FILE",
    ToolNotAvailable: "add an `[[mcp.server]]` to ingot.toml, or pass --tools FILE.py",
    AgentNotAvailable: "put its .ir.json beside the artifact; `ingot build` writes them all",
    PriceMissing: "if its rates are the same, add these lines to ingot.toml",
    UnenforcedScope: "to run it anyway, pass --allow-unenforced-scopes",
}


def main(flags: Flags) -> int:
    interrupts = Interrupts()
    try:
        with terminal.stdout_held_back():
            setup = Setup(flags)
            session = _Session(setup, interrupts)
            report = session.run()
        interrupts.files_are_written()
        if isinstance(report, RunError):
            _explain(report, setup)
        elif report.resumption is None:
            session.deliver(report.outputs)
    except KeyboardInterrupt:
        say("interrupted")
        return INTERRUPTED
    except InputError as error:
        _explain(error, None)
        return FAILED
    if session.has_lost_a_file:
        return REFUSED
    return FAILED if isinstance(report, RunError) else FINISHED


def _explain(error: RunError, setup: Setup | None) -> None:
    if setup:
        from ingot_ref.cli.test import explain_run  # Only a run that fails pays for it.

        with suppress(OSError):
            os.chdir(setup.start)  # A tool may have left it.
        explain_run(setup, error)
    else:
        say(f"error: {error}")
    cause = error.root_cause
    if hint := _hint(cause, setup):
        say(f"hint: {hint}")
    if isinstance(cause, PriceMissing):
        for line in cause.table:
            say(line)


def _hint(cause: IngotError, setup: Setup | None) -> str | None:
    if isinstance(cause, BudgetExceeded) and cause.budget == "steps":
        return "the limit is the lower of the agent's `budget.steps` and --max-steps"
    if isinstance(cause, NoFittingRow) and setup and setup.cassette:
        if cause.row is None and not setup.cassette.unfinished:
            return "the recorded run may have stopped at a checkpoint, or failed at this call"
        if cause.row and setup.ir.persistent:
            return (
                "the recorded run may have begun with other stored memory; a replay takes that of "
                "--memory FILE or of the cassette's transcript, or else the initial values"
            )
    return next((hint for kind, hint in _HINTS.items() if isinstance(cause, kind)), None)


class _Session:
    def __init__(self, setup: Setup, interrupts: Interrupts) -> None:
        self._setup, self._flags, self._interrupts = setup, setup.flags, interrupts
        self._display = _DISPLAYS[setup.flags.events]()
        self._record = History(setup.build).record()
        self._snapshots = Snapshots(setup.build, say)
        self._pending = PendingMemory(setup.memory) if setup.memory else None
        self._calls = CallStack()
        self._hosted = self._replayed_or_live()
        self._has_failed_to_write = False

    @property
    def has_lost_a_file(self) -> bool:
        file = self._hosted.cassette_file
        return self._has_failed_to_write or bool(file and file.is_lost)

    def run(self) -> RunReport | RunError:
        setup, report = self._setup, None
        history = NullSink() if self._flags.no_history else self._record
        sink = TeeSink(self._interrupts, history, self._display, self._calls)
        with ExitStack() as held:
            memory = self._open_memory(held)
            options = setup.options
            if memory:
                options = msgspec.structs.replace(options, memory=memory.fields)
            self._warn()
            try:
                with self._record:
                    report = self._hosted.run(options, sink)
                    self._record.finish(report)
                self._keep_state(report, memory)
            except RunError as error:
                return error
            finally:
                self._display.flush()  # Only an interrupt leaves anything.
                self._account(report)
        return report

    def deliver(self, outputs: Mapping[str, Artifact]) -> None:
        """Write the outputs to `--out-dir`, or else to stdout."""
        folder = self._flags.out_dir
        if folder and self._keep(lambda: write_artifacts(outputs, self._setup.start / folder)):
            for name, artifact in outputs.items():
                self._tell(f"{name} -> {folder / artifact.file_name}")
            return
        # Also when the folder failed: they have been paid for.
        text = "".join(a.content.decode().removesuffix("\n") + "\n" for a in outputs.values())
        if self._keep(lambda: terminal.out_text(text)) or self._flags.cassette:
            return
        for name, artifact in outputs.items():
            if copy := write_elsewhere(artifact.file_name, artifact.content):
                say(f"note: the output `{name}` is in {copy}")

    def _replayed_or_live(self) -> ReplayedRun | LiveRun:
        setup, flags = self._setup, self._flags
        if setup.cassette:
            return ReplayedRun(
                setup.ir,
                setup.agents,
                setup.cassette,
                keys=setup.keys,
                record=flags.record,
                has_store=setup.memory is not None,
                no_tools=flags.no_tools,
                say=say,
                locate=self._locate,
            )
        return LiveRun(
            setup.ir,
            setup.agents,
            manifest=setup.manifest,
            choices=flags.host_choices(),
            record=flags.record,
            say=say,
            locate=self._locate,
            on_progress=self._display.progress,
            journal_notes=journal_notes(setup.build),
        )

    def _locate(self, node: str) -> str:
        """Return the file and line of a node of the running agent, or else its id and agent."""
        agent, _ = self._calls.stack[-1]
        place = self._setup.lines.place(agent, node)
        return f"{place.file}:{place.line}" if place.file else str(place)

    def _open_memory(self, held: ExitStack) -> Memory | None:
        path = self._setup.memory
        if path is None:
            return None
        memory = held.enter_context(
            open_memory(
                path,
                self._setup.ir,
                migrate=self._flags.migrate_memory,
                on_wait=lambda: say(f"waiting for another run to finish with {path}"),
            )
        )
        resume = self._setup.resume
        if resume and self._pending and (pending := self._pending.find(resume)):
            memory.fields = Memory(pending, self._setup.ir, migrate=False).fields
        for name, why in memory.dropped.items():
            say(f"warning: dropping the memory field `{name}`, which {why}")
        return memory

    def _warn(self) -> None:
        if self._flags.allow_unenforced_scopes and not self._flags.cassette:
            tools = (tool for ir in self._setup.agents.values() for tool in ir.tools)
            for name in sorted({tool.name for tool in tools if tool.scopes}):
                say(f"warning: nothing stops `{name}` from going beyond its declared reach")

    def _keep_state(self, report: RunReport, memory: Memory | None) -> None:
        """Save the memory and any snapshot."""
        setup, flags = self._setup, self._flags
        if flags.resume and setup.resume and not flags.cassette:
            self._snapshots.mark_resumed(setup.start / flags.resume, setup.resume)
        snapshot = report.resumption
        if snapshot and memory and self._pending:
            self._pending.write(snapshot, memory.document(report.memory))
        path = self._keep_snapshot(snapshot) if snapshot else None
        if snapshot and path is None:
            return  # The run must be made again, from the memory that it started with.
        if memory:
            self._keep_memory(memory, report)
        if snapshot and path:
            say(f"stopped at `{snapshot.label}`; to go on: {flags.to_resume(path)}")

    def _keep_memory(self, memory: Memory, report: RunReport) -> None:
        if not self._keep(lambda: memory.save(report.memory)):
            copy = write_elsewhere("memory.json", memory.document(report.memory))
            say(f"note: the store is as it was{f', and the new one is {copy}' if copy else ''}")
        elif self._pending:
            self._pending.clear()

    def _keep_snapshot(self, snapshot: Resumption) -> Path | None:
        wanted, is_named = self._setup.snapshot, self._flags.snapshot is not None
        try:
            path = self._snapshots.save(snapshot, self._setup.start / wanted, is_named=is_named)
        except FormatError as error:
            self._could_not_write(error)
            return write_elsewhere(wanted.name, jsonio.document(snapshot))
        return wanted.with_name(path.name)

    def _account(self, report: RunReport | None) -> None:
        """Print the path of the run record, and the cost."""
        if self._record.fault:
            say(f"warning: the run history was not written: {self._record.fault}")
        elif self._record.path:
            self._tell(f"history: {self._record.path}")
        if report and report.spend.cost:
            self._tell(f"cost: {report.spend.cost}")

    def _keep(self, write: Callable[[], None]) -> bool:
        """Call `write` and return whether it worked. A failure is reported, and stops no other
        write.
        """
        try:
            write()
        except FormatError as error:
            self._could_not_write(error)
            return False
        return True

    def _could_not_write(self, error: FormatError) -> None:
        say(f"error: {error}")
        self._has_failed_to_write = True

    def _tell(self, line: str) -> None:
        if self._flags.events != "quiet":
            say(line)
