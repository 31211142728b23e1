"""Running commands side by side."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple, TypeAlias

Command: TypeAlias = Sequence[str | Path]

SCRIPTS = Path(sys.executable).parent
INGOT_REF = SCRIPTS / "ingot-ref"
CONFORM = SCRIPTS / "ingot-conform"


class Row(NamedTuple):
    work: str
    ours: float
    theirs: float | None = None
    target: float | None = None
    """The least ratio of their time to ours."""

    @property
    def is_missed(self) -> bool:
        return bool(self.theirs and self.target and self.theirs / self.ours < self.target)

    def markdown(self) -> str:
        theirs = f"{self.theirs:.3f} | {self.theirs / self.ours:.2f}" if self.theirs else "- | -"
        target = f"{self.target or '-'}{', missed' if self.is_missed else ''}"
        return f"| {self.work} | {self.ours:.3f} | {theirs} | {target} |"


def seconds(command: Command, cwd: Path | None = None) -> float:
    """One run, with its output drained through a pipe, as a runner or a CI log would."""
    started = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd=cwd
    ) as run:
        assert run.stdout
        last = b""
        while chunk := os.read(run.stdout.fileno(), 2**16):
            last = chunk
    if run.returncode:
        sys.exit(f"{command} exited with {run.returncode}:\n{last[-2000:].decode()}")
    return time.perf_counter() - started


def alone(work: str, command: Command, rounds: int) -> Row:
    """For work that Ingot has no command for."""
    return Row(work, median(seconds(command) for _ in range(rounds)))


def race(work: str, ours: Command, theirs: Command, target: float | None, rounds: int = 5) -> Row:
    """The median of each, taking turns, so that a busy moment slows both."""
    turns = [(seconds(ours), seconds(theirs)) for _ in range(rounds)]
    our_median, their_median = map(median, zip(*turns, strict=True))
    return Row(work, our_median, their_median, target)
