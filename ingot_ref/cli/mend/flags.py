"""The flags of `ingot-ref mend`, and the combinations that make no sense."""

from pathlib import Path
from typing import Literal

import click
import msgspec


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
        """What `--rename` gave, by the old name."""
        return dict(rename.split("=", 1) for rename in self.renames)
