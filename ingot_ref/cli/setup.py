"""Loading and checking everything that `ingot-ref run` needs, before anything is spent.

A tool may change the working folder, so join a path to `start` before writing to it.
"""

import os
from functools import cached_property
from pathlib import Path

from ingot_ref import limits
from ingot_ref.cli import terminal
from ingot_ref.cli.flags import Flags
from ingot_ref.cli.inputs import read_inputs
from ingot_ref.cli.people import GivenAnswers, choose_operator
from ingot_ref.document.ir import content_type
from ingot_ref.errors import FormatError, IngotError
from ingot_ref.formats import journal
from ingot_ref.formats.artifacts import Artifact
from ingot_ref.formats.cassette import Cassette, load_cassette
from ingot_ref.formats.resumption import load_resumption
from ingot_ref.hosts.manifest import find_manifest, load_keys, load_model_config
from ingot_ref.hosts.scripted import ScriptedApprovals
from ingot_ref.interpreter import RunOptions
from ingot_ref.io import files
from ingot_ref.project.build_folder import load_agents
from ingot_ref.project.paths import build_folder, memory_path, snapshot_path
from ingot_ref.project.source.lines import SourceLines
from ingot_ref.project.storage.destinations import load_before_replacing
from ingot_ref.project.storage.recovery import recover
from ingot_ref.project.transcripts.conditions import conditions_of


class Setup:
    """The agent, its options and its files."""

    def __init__(self, flags: Flags) -> None:
        self.flags = flags
        self.start = Path().absolute()
        """What every path here is relative to."""
        self.agents = load_agents(flags.artifact)
        self.ir = next(iter(self.agents.values()))
        self.manifest = flags.manifest or find_manifest(flags.artifact)
        self.config, self.keys = load_model_config(self.manifest), load_keys(self.manifest)
        self.build = build_folder(self.manifest, flags.artifact)
        recover(self.build, terminal.say, cassette=flags.cassette, record=flags.record)

        self.snapshot = flags.snapshot or snapshot_path(
            self.build, self.ir.agent, flags.stop_at or ""
        )
        self.memory = None
        if self.ir.persistent and not flags.no_memory:
            live_store = None if flags.cassette else memory_path(self.build, self.ir.agent)
            self.memory = flags.memory or live_store

        self.resume = load_resumption(flags.resume) if flags.resume else None
        self.cassette = self._cassette(flags.cassette) if flags.cassette else None
        self._check_destinations()
        self.options = self._options()

    @cached_property
    def lines(self) -> SourceLines:
        """The source lines of the agents' nodes. Finding them may run the compiler."""
        from ingot_ref.project.source.built import provenance  # Most runs never need it.

        try:
            return provenance(self.start / self.flags.artifact, self.agents).lines
        except IngotError:
            return SourceLines(self.agents, None)

    def _options(self) -> RunOptions:
        flags = self.flags
        inputs = read_inputs(flags.inputs, self.ir, self.cassette.inputs if self.cassette else None)
        if self.cassette and not inputs and not self.resume:
            inputs = self.cassette.inputs
        memory, max_steps = {}, flags.max_steps
        if flags.cassette:
            recorded = conditions_of(flags.cassette)
            if not (flags.no_memory or flags.memory):
                memory = recorded.memory_for(self.ir)
            if max_steps is None:
                max_steps = recorded.max_steps
        people = choose_operator(flags.approvals)
        return RunOptions(
            inputs=inputs,
            approvals=ScriptedApprovals(otherwise=True) if flags.yes else people,
            consultant=GivenAnswers(flags.answers, people),
            memory=memory,
            max_steps=limits.DEFAULT_STEPS if max_steps is None else max_steps,
            stop_at=flags.stop_at,
            resume=self.resume,
            prices=self.config.price,
            allow_unenforced_scopes=flags.allow_unenforced_scopes,
        )

    def _cassette(self, path: Path) -> Cassette:
        load = journal.load_journal if path.suffix == journal.SUFFIX else load_cassette
        cassette = load(path)
        if cassette.agent != self.ir.agent:
            terminal.say(
                f"warning: {path} was recorded from `{cassette.agent}`, "
                f"and this is `{self.ir.agent}`"
            )
        return cassette

    def _check_destinations(self) -> None:
        """Raise `FormatError` if one of the run's files could not be written, or would replace
        another.
        """
        flags = self.flags
        snapshot = None if flags.stop_at is None else self.snapshot
        load_before_replacing(snapshot, "snapshot", load_resumption)
        written = [path for path in (flags.record, snapshot, self.memory) if path]
        places = [os.path.realpath(path) for path in (*written, flags.cassette) if path]
        if len(set(places)) < len(places):
            raise FormatError("--cassette, --record, --snapshot and --memory need a file each")
        places += [os.path.realpath(path) for path in (flags.artifact, flags.resume) if path]
        if flags.out_dir:
            for name, type_ in self.ir.outputs.items():
                path = flags.out_dir / Artifact(name, content_type(type_), None).file_name
                if "\0" not in name and os.path.realpath(path) in places:
                    raise FormatError(f"{path}: the output `{name}` would replace it")
        for folder in filter(None, [*(path.parent for path in written), flags.out_dir]):
            with files.naming(folder):
                existing = next(p for p in (folder, *folder.absolute().parents) if p.exists())
            if not existing.is_dir() or not os.access(existing, os.W_OK):
                raise FormatError(f"{existing}: not a folder that can be written to")
