"""syrupy extensions that compare an event stream or an artifact as the runner does."""

import codecs
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from syrupy.data import SnapshotCollection

from ingot_conform.compare.artifacts import compare_artifact, same_artifact
from ingot_conform.compare.events import Mode, compare_events, same_events
from ingot_conform.pytest_plugin import storage
from ingot_conform.pytest_plugin.subjects import split
from ingot_conform.report.views import terminal
from ingot_conform.suite.streams import read_golden
from ingot_ref.errors import FormatError
from ingot_ref.io import files
from ingot_ref.io.text import printable


class SnapshotFile(storage.Files):
    """One snapshot file. Each comparison gets its own instance."""

    mode: Mode

    def read_snapshot_data_from_location(self, **arguments: Any) -> Any:
        self.path: str = arguments["snapshot_location"]
        return super().read_snapshot_data_from_location(**arguments)

    @classmethod
    def write_snapshot_collection(
        cls, *, snapshot_collection: SnapshotCollection, name_order: Any = None
    ) -> None:
        """Write the file with the usual permissions. syrupy would make it readable only by its
        owner.
        """
        data: Any = next(iter(snapshot_collection)).data
        files.write_atomically(snapshot_collection.location, data)


class StreamFile(SnapshotFile):
    @cached_property
    def _events(self) -> list[bytes]:
        return read_golden(self.path)

    def matches(self, *, serialized_data: Any, snapshot_data: Any) -> bool:
        if serialized_data == snapshot_data:
            return True
        try:
            return same_events(self._events, split(serialized_data), self.mode)
        except FormatError:
            return False  # So that `--snapshot-update` mends a damaged file.

    def diff_lines(self, serialized_data: Any, snapshot_data: Any) -> Iterator[str]:
        try:
            return terminal.findings(
                compare_events(self._events, split(serialized_data), self.mode)
            )
        except FormatError as error:
            return iter([f"the snapshot is damaged: {printable(str(error))}"])


class ArtifactFile(SnapshotFile):
    def matches(self, *, serialized_data: Any, snapshot_data: Any) -> bool:
        expected = as_written(snapshot_data, serialized_data)
        return same_artifact(self.path, expected, serialized_data, self.mode)

    def diff_lines(self, serialized_data: Any, snapshot_data: Any) -> Iterator[str]:
        name = re.split("[@=]", self.path)[-1]
        expected = as_written(snapshot_data, serialized_data)
        return terminal.findings([compare_artifact(name, expected, serialized_data)])


def as_written(stored: bytes, actual: bytes) -> bytes:
    """Return `stored` without a BOM or CRLFs, unless `actual` has them. Git or an editor may add
    them.
    """
    if not actual.startswith(codecs.BOM_UTF8):
        stored = stored.removeprefix(codecs.BOM_UTF8)
    return stored if b"\r\n" in actual else stored.replace(b"\r\n", b"\n")
