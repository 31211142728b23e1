"""The replay that `ingot-ref run --cassette` makes."""

from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec

from ingot_ref.document.ir import AgentIr
from ingot_ref.events import Event, ModelCall
from ingot_ref.formats.cassette import Cassette
from ingot_ref.formats.prices import Spend
from ingot_ref.hosts.fallbacks import FallbackGuard
from ingot_ref.hosts.first_half import replay_first_half
from ingot_ref.hosts.recording import Recorder
from ingot_ref.hosts.redaction import Redactor
from ingot_ref.hosts.replay import replay
from ingot_ref.hosts.scripted import DenyAllTools
from ingot_ref.hosts.sinks import TeeSink
from ingot_ref.hosts.spending import unenforced
from ingot_ref.interpreter import RunOptions, RunReport, run
from ingot_ref.interpreter.protocols import EventSink, ModelProvider, ToolHost
from ingot_ref.project.storage.cassette_file import CassetteFile
from ingot_ref.project.storage.transcript_file import keep_transcript
from ingot_ref.usage import NO_USAGE, Usage


class ReplayedRun(EventSink):
    """One run of `ir` that replays `cassette`. `say` and `locate` are as in `LiveRun`."""

    def __init__(
        self,
        ir: AgentIr,
        agents: Mapping[str, AgentIr],
        cassette: Cassette,
        *,
        keys: Redactor,
        record: Path | None,
        has_store: bool,
        no_tools: bool = False,
        say: Callable[[str], None],
        locate: Callable[[str], str],
    ) -> None:
        self._ir, self._agents, self._cassette = ir, agents, cassette
        self._keys, self._has_store, self._say = keys, has_store, say
        self._no_tools, self._locate = no_tools, locate
        self.cassette_file = CassetteFile(record, say) if record else None
        self._usage: dict[str, Usage] | None = None
        """The tokens of each model, counted here because a run that fails has no report."""

    def emit(self, event: Event) -> None:
        if self._usage is None:
            self._usage = {}
        if type(event) is ModelCall:
            self._usage[event.model] = self._usage.get(event.model, NO_USAGE) + event.usage

    def run(self, options: RunOptions, sink: EventSink) -> RunReport:
        options = self._after_first_half(options)
        played = replay(
            self._ir, self._cassette, options, agents=self._agents, sink=sink, runner=self._play
        )
        if self._usage is not None:
            unpriced = played.report.unpriced if played.report else {}
            if played.report is None and (cost := self._ir.budget.cost):
                unpriced = Spend(0).plus(self._usage, options.prices, cost.currency).unpriced
            for model, why in unpriced.items():
                self._say(unenforced(model, why))
            if played.left_over:
                self._say(f"warning: {played.left_over}")
        return played.report_or_raise()

    def _after_first_half(self, options: RunOptions) -> RunOptions:
        """Return `options` with the memory that a resumed replay starts from.

        No file holds the memory of a replay that stopped, so its first half is played again.
        """
        if options.resume is None:
            return options
        stored = None if self._has_store else options.memory  # That of the transcript, if any.
        played = replay_first_half(self._ir, self._agents, self._cassette, options.resume, stored)
        if played:
            memory = options.memory if self._has_store else played[1]
            return msgspec.structs.replace(options, resume=played[0], memory=memory)
        if self._ir.persistent and not self._has_store:
            self._say(
                "warning: this cassette does not lead to this snapshot from the initial memory, so "
                "the memory starts anew here; to use a store, pass --memory FILE"
            )
        return options

    def _play(
        self,
        ir: AgentIr,
        *,
        agents: Mapping[str, AgentIr],
        provider: ModelProvider,
        tools: ToolHost,
        sink: EventSink,
        options: RunOptions,
    ) -> RunReport:
        tools = DenyAllTools() if self._no_tools else tools
        hosts = FallbackGuard(provider, tools, self._say, self._locate)
        sink = TeeSink(sink, hosts, self)
        if self.cassette_file is None:
            return run(ir, agents=agents, provider=hosts, tools=hosts, sink=sink, options=options)
        first_half = self._cassette.first(options.resume.counts) if options.resume else None
        recorder = Recorder(
            ir, provider=hosts, tools=hosts, options=options, first_half=first_half, redacts=False
        )
        try:
            return recorder.run(agents=agents, sink=sink)
        finally:
            if recorder.has_started:
                file, cassette = self.cassette_file, recorder.cassette()
                file.keep(cassette, "replayed")
                keep_transcript(file, cassette, recorder, agents, self._keys, self._say)
