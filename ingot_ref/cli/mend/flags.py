"""The flags of `ingot-ref mend`, and the combinations that make no sense."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import click
import msgspec

from ingot_ref.io import shell


class MendFlags(msgspec.Struct, frozen=True, kw_only=True):
    paths: tuple[Path, ...]
    live: bool
    refresh: bool
    keep_answers: bool
    dry_run: bool
    project: Path | None
    no_build: bool
    agent: str | None
    renames: tuple[str, ...]
    inputs: tuple[str, ...]
    memory: Path | None
    no_memory: bool
    failing: bool
    provider: str
    model: str | None
    effort: str | None
    max_output_tokens: int | None
    tools: tuple[str, ...]
    yes: bool
    earlier_writes: Literal["repeat", "skip"] | None
    answers: tuple[str, ...]
    max_steps: int | None
    allow_unenforced_scopes: bool

    def __post_init__(self) -> None:
        conflicts = {
            "--live cannot go with --dry-run, which makes no call": self.live and self.dry_run,
            "--live cannot go with --keep-answers, which makes no call": (
                self.live and self.keep_answers
            ),
            "--refresh asks the model again, so it needs --live": self.refresh and not self.live,
            "--no-memory cannot go with --memory": self.no_memory and self.memory,
            "--rename takes OLD=NEW": any("=" not in rename for rename in self.renames),
        }
        for message, applies in conflicts.items():
            if applies:
                raise click.UsageError(message)

    @property
    def new_names(self) -> dict[str, str]:
        """The new name for each old one, from `--rename`."""
        return dict(rename.split("=", 1) for rename in self.renames)

    def command_with(self, flag: str) -> str:
        """Return this command with `flag` in place of any --live, --keep-answers or --dry-run."""
        words: list[object] = ["ingot-ref", "mend", flag]
        for name in ("no_build", "no_memory", "failing"):
            if getattr(self, name):
                words.append(f"--{name.replace('_', '-')}")
        values: dict[str, Sequence[object]] = {
            "--project": [self.project],
            "--agent": [self.agent],
            "--memory": [self.memory],
            "--max-steps": [self.max_steps],
            "--rename": self.renames,
            "--input": self.inputs,
            "--tools": self.tools,
        }
        for option, given in values.items():
            words += [word for value in given if value is not None for word in (option, value)]
        return shell.join(map(str, [*words, *self.paths]))
