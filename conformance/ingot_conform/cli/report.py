"""`ingot-conform report`, which merges the reports of shards or compares backends."""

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
    """Merge the reports of shards, or compare backends.

    Each FILE is a JSON file that --report wrote, or a glob for several. Reports on the same backend
    are merged, and different backends are shown side by side. Put LABEL= before a file to rename
    its backend, as in `old=before.json new=after.json`.

    Exits 0 if every run passed, 1 if one failed, and 2 on an error.
    """
    # The key is the path and the label, so that a file which two globs match counts once.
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
