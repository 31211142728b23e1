"""The flags of `ingot-ref run`, and the combinations that make no sense."""

from pathlib import Path

import click
import msgspec

from ingot_ref.io import shell
from ingot_ref.project.live_hosts import HostChoices

_NOT_REPEATED = ("artifact", "inputs", "answers", "stop_at", "snapshot", "resume", "migrate_memory")
"""The flags that the command to resume a run leaves out."""
_DEFAULTS = {"provider": "auto", "events": "text", "approvals": "auto"}


class Flags(msgspec.Struct, frozen=True, kw_only=True):
    artifact: Path
    inputs: tuple[str, ...]
    provider: str
    cassette: Path | None
    record: Path | None
    model: str | None
    effort: str | None
    max_output_tokens: int | None
    tools: tuple[str, ...]
    no_tools: bool
    events: str
    out_dir: Path | None
    yes: bool
    approvals: str
    answers: tuple[str, ...]
    max_steps: int | None
    stop_at: str | None
    snapshot: Path | None
    resume: Path | None
    memory: Path | None
    no_memory: bool
    migrate_memory: bool
    no_history: bool
    allow_unenforced_scopes: bool
    manifest: Path | None

    def __post_init__(self) -> None:
        is_piped = self.approvals == "stdin"
        conflicts = {
            "--provider replay needs --cassette FILE": (
                self.provider == "replay" and not self.cassette
            ),
            f"--cassette replays a run, and --provider {self.provider} makes a live one; to "
            "record, use --record": self.cassette and self.provider not in ("auto", "replay"),
            "a replay serves tools from its cassette; leave out --tools": (
                self.cassette and self.tools
            ),
            "a replay takes its answers from its cassette; leave out --answer": (
                self.cassette and self.answers
            ),
            "--snapshot needs --stop-at LABEL": self.snapshot and self.stop_at is None,
            "--no-memory cannot go with --memory or --migrate-memory": (
                self.no_memory and (self.memory or self.migrate_memory)
            ),
            "a replay uses no memory store, so --migrate-memory needs --memory FILE": (
                self.cassette and self.migrate_memory and not self.memory
            ),
            "--approvals stdin needs --events json, where the gates and questions appear": (
                is_piped and self.events != "json"
            ),
            "--model must be printable text": self.model and not self.model.isprintable(),
            "--approvals stdin cannot go with --yes": is_piped and self.yes,
        }
        for message, applies in conflicts.items():
            if applies:
                raise click.UsageError(message)

    @property
    def may_ask_early(self) -> bool:
        return self.approvals != "stdin"  # A program answers only the gates that events show.

    def host_choices(self) -> HostChoices:
        return HostChoices(**{name: getattr(self, name) for name in HostChoices.__struct_fields__})

    def to_resume(self, snapshot: Path) -> str:
        """Return the command that resumes from `snapshot`, with the same flags."""
        command: list[object] = ["ingot-ref", "run", self.artifact, "--resume", snapshot]
        for name, value in msgspec.structs.asdict(self).items():
            if name in _NOT_REPEATED or value is False or value == _DEFAULTS.get(name):
                continue
            flag = f"--{name.replace('_', '-')}"
            for item in value if isinstance(value, tuple) else [value]:
                command += [flag] if item is True else [flag, item]
        return shell.join(map(str, command))
