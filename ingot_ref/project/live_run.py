"""A run against real models and tools. It needs no terminal, so every command shares it."""

from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec

from ingot_ref.document.ir import AgentIr
from ingot_ref.hosts.fallback_warnings import FallbackWarnings
from ingot_ref.hosts.recording import Recorder
from ingot_ref.hosts.sinks import TeeSink
from ingot_ref.interpreter import RunOptions, RunReport, run
from ingot_ref.interpreter.protocols import EventSink
from ingot_ref.project.cassette_file import CassetteFile
from ingot_ref.project.live_hosts import HostChoices, model_provider, open_tools
from ingot_ref.project.manifest import load_keys, load_model_config


class LiveRun:
    """One run of `ir`, recorded to `record` if that is given. `say` gets warnings and notes.

    A manifest, a provider or a `record` that will not do is refused here, with nothing spent.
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
    ) -> None:
        self._ir, self._agents, self._say = ir, {**agents, ir.agent: ir}, say
        self._manifest = manifest.absolute() if manifest else None
        self._choices = choices or HostChoices()
        self._config, self._keys = load_model_config(manifest), load_keys(manifest)
        self.cassette_file = CassetteFile(record, say) if record else None
        self._provider = model_provider(ir, self._config, self._choices)

    def run(self, options: RunOptions, sink: EventSink) -> RunReport:
        """As `ingot_ref.run`, at the manifest's prices unless `options` has its own."""
        ir, agents = self._ir, self._agents
        options = msgspec.structs.replace(options, prices=options.prices or self._config.price)
        with open_tools(
            ir,
            agents,
            manifest=self._manifest,
            choices=self._choices,
            options=options,
            keys=self._keys,
            say=self._say,
        ) as tools:
            tools, options = self._keys.guard(tools, options)
            hosts = FallbackWarnings(self._provider, tools, self._say)
            sink = TeeSink(sink, hosts)
            if (file := self.cassette_file) is None:
                return run(
                    ir, agents=agents, provider=hosts, tools=hosts, sink=sink, options=options
                )
            recorder = Recorder(
                ir, provider=hosts, tools=hosts, options=options, first_half=file.earlier
            )
            return file.record(recorder, agents, sink)
