"""Everything that `ingot-ref run` reads or refuses before it spends anything."""

import os

from ingot_ref.cli import terminal
from ingot_ref.cli.flags import Flags
from ingot_ref.cli.inputs import read_inputs
from ingot_ref.cli.people import whoever_is_there
from ingot_ref.errors import FormatError
from ingot_ref.formats.cassette import load_cassette
from ingot_ref.formats.resumption import load_resumption
from ingot_ref.hosts.replay import Replay
from ingot_ref.hosts.scripted import ScriptedApprovals
from ingot_ref.interpreter import RunOptions
from ingot_ref.io import files
from ingot_ref.project.build_folder import load_agents
from ingot_ref.project.destinations import about_to_be_replaced
from ingot_ref.project.manifest import (
    build_folder,
    find_manifest,
    load_keys,
    load_model_config,
    memory_path,
    snapshot_path,
)


class Setup:
    """The agent, and all that it will run against."""

    def __init__(self, flags: Flags) -> None:
        self.flags = flags
        self.agents = load_agents(flags.artifact)
        self.ir = next(iter(self.agents.values()))
        self.manifest = manifest = flags.manifest or find_manifest(flags.artifact)
        self.config = load_model_config(manifest)
        self.build = build_folder(manifest, flags.artifact)
        self.snapshot = flags.snapshot or snapshot_path(
            self.build, self.ir.agent, flags.stop_at or ""
        )
        self.memory = None
        if self.ir.persistent and not flags.no_memory:
            self.memory = flags.memory or memory_path(self.build, self.ir.agent)

        self.resume = load_resumption(flags.resume) if flags.resume else None
        self.cassette = load_cassette(flags.cassette) if flags.cassette else None
        self.replay = Replay(self.cassette, self.resume) if self.cassette else None
        self._check_destinations()
        self._check_cassette()

        self.keys = load_keys(self.manifest)
        self.options = self._options()

    def _options(self) -> RunOptions:
        flags = self.flags
        inputs = read_inputs(flags.inputs, self.ir, self.cassette.inputs if self.cassette else None)
        if self.cassette and not inputs and not self.resume:
            inputs = self.cassette.inputs
        people = whoever_is_there(flags.approvals)
        return RunOptions(
            inputs=inputs,
            approvals=ScriptedApprovals(otherwise=True) if flags.yes else people,
            consultant=self.replay or people,
            max_steps=flags.max_steps,
            stop_at=flags.stop_at,
            resume=self.resume,
            prices=self.config.price,
            allow_unenforced_scopes=flags.allow_unenforced_scopes or self.replay is not None,
        )

    def _check_cassette(self) -> None:
        if self.cassette and self.cassette.agent != self.ir.agent:
            terminal.say(
                f"warning: {self.flags.cassette} was recorded from `{self.cassette.agent}`, "
                f"and this is `{self.ir.agent}`"
            )

    def _check_destinations(self) -> None:
        """A result that has been paid for must have somewhere to go."""
        flags = self.flags
        snapshot = None if flags.stop_at is None else self.snapshot
        about_to_be_replaced(snapshot, "snapshot", load_resumption)
        written = [path for path in (flags.record, snapshot, self.memory) if path]
        places = [os.path.realpath(path) for path in (*written, flags.cassette) if path]
        if len(set(places)) < len(places):
            raise FormatError("--cassette, --record, --snapshot and --memory need a file each")
        for folder in filter(None, [*(path.parent for path in written), flags.out_dir]):
            with files.naming(folder):
                existing = next(p for p in (folder, *folder.absolute().parents) if p.exists())
            if not existing.is_dir() or not os.access(existing, os.W_OK):
                raise FormatError(f"{existing}: not a folder that can be written to")
