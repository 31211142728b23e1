"""`ingot-conform report`."""

import glob
import os
import sys
from collections.abc import Iterator
from typing import Any

import click
from msgspec.structs import replace

from ingot_conform.cli import outputs
from ingot_conform.report.merge import Shard, load_report, merge


@click.command("report")
@click.argument("sources", metavar="[LABEL=]FILE...", nargs=-1, required=True)
@outputs.flags
def command(sources: tuple[str, ...], **forms: Any) -> None:
    """Merge shards, and lay backends side by side.

    Each FILE is a JSON report, or a glob for several. Reports that name one backend are its shards.
    LABEL= gives the backend in FILE that name.

    Exits 0 if every report is as expected, 1 if a backend fell short, and 2 on an error.
    """
    # By path and label, so that a file which two globs match counts once.
    shards = {(shard[0], shard[1].backend): shard for text in sources for shard in _shards(text)}
    outputs.check(forms, inputs=(path for path, _ in shards))
    reports = merge(shards.values())
    outputs.publish(*reports, **forms)
    sys.exit(0 if all(report.ok for report in reports) else 1)


def _shards(source: str) -> Iterator[Shard]:
    label, _, pattern = source.partition("=")
    if not pattern or os.path.lexists(source):
        label, pattern = "", source
    # A shell expands neither a glob nor a `~` that follows a label.
    matches = [] if os.path.lexists(pattern) else sorted(glob.glob(os.path.expanduser(pattern)))
    for path in matches or [pattern]:
        report = load_report(path)
        yield path, replace(report, backend=label or report.backend)
