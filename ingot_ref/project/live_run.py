"""A run against real models and tools, shared by `ingot-ref run` and the adapter."""

from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec

from ingot_ref import limits
from ingot_ref.document.ir import AgentIr
from ingot_ref.formats.cassette import Cassette
from ingot_ref.hosts.fallbacks import FallbackGuard, quoted_id
from ingot_ref.hosts.manifest import load_keys, load_model_config
from ingot_ref.hosts.overlap import Overlap
from ingot_ref.hosts.recording import Recorder
from ingot_ref.hosts.sinks import TeeSink
from ingot_ref.hosts.spending import SpendingGuard
from ingot_ref.interpreter import RunOptions, RunReport, run
from ingot_ref.interpreter.protocols import EventSink, ToolHost
from ingot_ref.project.live_hosts import HostChoices, model_provider, open_tools
from ingot_ref.project.storage.cassette_file import CassetteFile
from ingot_ref.project.storage.journal import Journal, JournalledHosts
from ingot_ref.project.storage.recorded_run import run_recorded


class LiveRun:
    """One run of `ir`, recorded to `record` if that is given. `say` gets warnings and notes.

    `locate` names a node in a fallback's warning. The constructor refuses a bad manifest, provider
    or `record` path, before anything is spent.

    A call passes through these, from the run outwards:

        Recorder          the cassette's rows, in the order of the run
        FallbackGuard     why a fallback was taken, and whether it may be
        SpendingGuard     what was billed, for the ledger
        Overlap           answers fetched ahead, on other threads
        JournalledHosts   each answer on disk, in the order of arrival
        Redactor          no key in what a tool or a person gives
    """

    def __init__(
        self,
        ir: AgentIr,
        agents: Mapping[str, AgentIr],
        *,
        manifest: Path | None,
        choices: HostChoices | None = None,
        record: Path | None = None,
        say: Callable[[str], None] = lambda line: None,
        locate: Callable[[str], str] = quoted_id,
        on_progress: Callable[[int, int], None] = lambda done, total: None,
        journal_notes: Path | None = None,
    ) -> None:
        self._ir, self._agents, self._say = ir, {**agents, ir.agent: ir}, say
        self._on_progress, self._journal_notes = on_progress, journal_notes
        self._locate = locate
        self._manifest = manifest.absolute() if manifest else None
        self._choices = choices or HostChoices()
        self._config, self._keys = load_model_config(manifest), load_keys(manifest)
        self.cassette_file = CassetteFile(record, say) if record else None
        self._provider = model_provider(ir, self._config, self._choices, self._warn)

    def run(self, options: RunOptions, sink: EventSink) -> RunReport:
        """Run the agent like `ingot_ref.run`, at the manifest's prices unless `options` has its
        own.
        """
        ir, agents = self._ir, self._agents
        options = msgspec.structs.replace(options, prices=options.prices or self._config.price)
        self._keys.check_inputs(options.inputs)  # Before any server is started.
        first_half = None
        if self.cassette_file and options.resume:
            first_half, resume = self.cassette_file.first_half(ir, agents, options.resume)
            options = msgspec.structs.replace(options, resume=resume)
        with open_tools(
            ir,
            agents,
            manifest=self._manifest,
            choices=self._choices,
            options=options,
            keys=self._keys,
            say=self._say,
        ) as tools:
            tools, options = self._keys.guard(tools, options, self._warn)
            return self._run(tools, options, sink, first_half)

    def _run(
        self, tools: ToolHost, options: RunOptions, sink: EventSink, first_half: Cassette | None
    ) -> RunReport:
        ir, agents, file, say = self._ir, self._agents, self.cassette_file, self._say
        provider = self._provider
        if file:
            journal = Journal(file.path, self._journal_notes)
            provider = tools = kept = JournalledHosts(provider, tools, options.consultant, journal)
            options = msgspec.structs.replace(options, consultant=kept)
        ceiling = self._config.max_concurrency
        ceiling = limits.DEFAULT_CONCURRENCY if ceiling is None else ceiling
        overlap = Overlap(provider, tools, ceiling, on_progress=self._on_progress)
        options = msgspec.structs.replace(options, hooks=overlap.hooks)
        name_for = getattr(self._provider, "model_for", lambda requirement: None)
        guard = SpendingGuard(overlap, agents, options, name_for, say)
        overlap.ledger = guard.ledger
        hosts = FallbackGuard(guard, overlap, say, self._locate)
        sink = TeeSink(sink, hosts, guard)
        try:
            if file:
                kept.position = overlap.position
                recorder = Recorder(
                    ir, provider=hosts, tools=hosts, options=options, first_half=first_half
                )
                report = run_recorded(recorder, agents, sink, file, journal, self._keys, say)
            else:
                report = run(
                    ir, agents=agents, provider=hosts, tools=hosts, sink=sink, options=options
                )
        finally:
            guard.warn_of_waste(overlap.unused_bills())
        if report.resumption is None:
            return report
        return msgspec.structs.replace(report, resumption=guard.ledger.with_bill(report.resumption))

    def _warn(self, warning: str) -> None:
        self._say(f"warning: {warning}")
