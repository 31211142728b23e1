"""The `ingot_snapshot` fixture: syrupy keeps the files, and the runner's comparer judges."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from syrupy.assertion import SnapshotAssertion
from syrupy.data import SnapshotCollection

from ingot_conform.compare.artifacts import compare_artifact, same_artifact
from ingot_conform.compare.events import Mode, compare_events, same_events
from ingot_conform.errors import CannotJudge
from ingot_conform.pytest_plugin import run_state, storage
from ingot_conform.pytest_plugin.settings import failure, for_pytest, near, settings_for
from ingot_conform.pytest_plugin.subjects import Artifacts, Replayed, joined, read_subject, split
from ingot_conform.report.views import terminal
from ingot_conform.suite.streams import fields_of, read_golden
from ingot_ref.errors import FormatError, IngotError
from ingot_ref.io import files
from ingot_ref.io.text import printable

_UPDATE = "if the change is meant, --snapshot-update stores it"
_STALE = re.compile(r"cassette|recorded for a different|re-?record", re.IGNORECASE)


class _Kept(storage.Files):
    """One file. Each comparison has an instance of its own."""

    def read_snapshot_data_from_location(self, **arguments: Any) -> Any:
        self.path: str = arguments["snapshot_location"]
        return super().read_snapshot_data_from_location(**arguments)

    @classmethod
    def write_snapshot_collection(
        cls, *, snapshot_collection: SnapshotCollection, name_order: Any = None
    ) -> None:
        """syrupy's own would leave a file that only its owner can read."""
        data: Any = next(iter(snapshot_collection)).data
        files.write_atomically(snapshot_collection.location, data)


class _Stream(_Kept):
    mode: Mode = "bytes"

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


class _Fields(_Stream):
    mode = "fields"


class _Stated(_Stream):
    mode = "spec"


_STREAMS = {kind.mode: kind for kind in (_Stream, _Fields, _Stated)}


class _Artifact(_Kept):
    mode: Mode = "bytes"

    def matches(self, *, serialized_data: Any, snapshot_data: Any) -> bool:
        expected = _as_written(snapshot_data, serialized_data)
        return same_artifact(self.path, expected, serialized_data, self.mode)

    def diff_lines(self, serialized_data: Any, snapshot_data: Any) -> Iterator[str]:
        name, expected = self.path.rpartition("@")[2], _as_written(snapshot_data, serialized_data)
        return terminal.findings([compare_artifact(name, expected, serialized_data)])


class _Value(_Artifact):
    mode = "spec"


def _as_written(stored: bytes, actual: bytes) -> bytes:
    """`stored` without what a checkout or an editor may have added, if `actual` has none of it."""
    if not actual.startswith(codecs.BOM_UTF8):
        stored = stored.removeprefix(codecs.BOM_UTF8)
    return stored if b"\r\n" in actual else stored.replace(b"\r\n", b"\n")


class Snapshot:
    """Equal to a stream, or to artifacts, if they are what the test's next snapshot holds."""

    def __init__(
        self, plain: SnapshotAssertion, counts: Counter[type], name: str | None, fails: bool
    ) -> None:
        self._plain, self._counts, self._name, self._fails = plain, counts, name, fails
        self._item = plain.test_location.item
        self._used = run_state.of(self._item.config).used[self._item]

    @classmethod
    def like(cls, plain: SnapshotAssertion) -> Self:
        """With the test and the options of syrupy's own fixture."""
        return cls(plain, Counter(), None, False)

    def __call__(self, *, name: str | None = None, fails: bool = False) -> Self:
        """`name` stands for the order of the comparison. `fails` says that a failure is meant."""
        return type(self)(self._plain, self._counts, name, fails)

    def __repr__(self) -> str:
        return "ingot_snapshot"

    def __eq__(self, subject: object) -> bool:
        __tracebackhide__ = True
        difference = self._difference(subject, may_write=True)
        run_state.of(self._item.config).differences[self._item] = difference
        return not difference

    def __ne__(self, subject: object) -> bool:
        __tracebackhide__ = True
        return bool(self._difference(subject, may_write=False))

    def _difference(self, subject: object, may_write: bool) -> str:
        # Bad input raises, because `!=` would take a false comparison for a pass.
        __tracebackhide__ = True
        try:
            found = read_subject(subject)
            label = f"+{self._counts[type(found)]}" if self._counts[type(found)] else ""
            if self._name is None:
                self._counts[type(found)] += 1
            else:
                label = f"+{storage.spelt(str(self._name))}"
            if isinstance(found, dict):
                lines = self._artifacts(found, label, may_write)
            else:
                is_meant = self._fails or isinstance(subject, Replayed)
                lines = self._stream(found, label, may_write, is_meant)
        except IngotError as error:
            raise failure(printable(str(error))) from None
        return for_pytest(*lines)

    def _stream(
        self, events: list[bytes], label: str, may_write: bool, is_meant: bool
    ) -> list[str]:
        ending = f"{label}.jsonl"
        refusal = (
            None if is_meant else _refusal_to_store(events, storage.path_of(self._item, ending))
        )
        kind = _STREAMS[settings_for(self._item.config).compare]
        return self._check(kind, ending, joined(events), may_write, refusal)

    def _artifacts(self, artifacts: Artifacts, label: str, may_write: bool) -> list[str]:
        endings = {f"{label}@{storage.artifact_name(n)}": data for n, data in artifacts.items()}
        paths = {storage.path_of(self._item, ending) for ending in endings}
        kind = _Value if settings_for(self._item.config).compare == "spec" else _Artifact
        lines = []
        prefix = storage.path_of(self._item, f"{label}@").name
        for path in storage.stored(self._item):
            if path in paths or not path.name.startswith(prefix):
                continue
            if may_write and self._plain.update_snapshots and path not in self._used:
                if not self._item.config.getoption("no_cleanup"):
                    path.unlink()
            else:
                where = near(self._item.config, path)
                lines += [f"this run has no artifact for {where}", _UPDATE]
        for ending, data in sorted(endings.items()):
            lines += self._check(kind, ending, data, may_write)
        return lines

    def _check(
        self,
        kind: type[_Kept],
        ending: str,
        data: bytes,
        may_write: bool,
        refusal: str | None = None,
    ) -> list[str]:
        """Compare `data` with one file, or store it there. No lines means that all is well."""
        path, plain = storage.path_of(self._item, ending), self._plain
        is_first = path not in self._used
        self._used.add(path)
        writes = may_write and is_first and not refusal
        assertion = replace(
            plain,
            extension_class=kind,
            update_snapshots=writes and plain.update_snapshots,
            update_new_snapshots_only=writes and plain.update_new_snapshots_only,
        )
        if assertion(name=ending) == data:
            return []
        result, where = assertion.executions[0], near(self._item.config, path)
        if result.exception:
            raise CannotJudge(f"the snapshot {where} cannot be used: {result.exception}")
        stored: Any = result.recalled_data
        if stored is None and not may_write:
            raise CannotJudge(f"there is no snapshot {where} to differ from")
        if stored is None:
            return [f"there is no snapshot {where}", refusal or "--snapshot-update writes it"]
        advice = refusal or _UPDATE
        if not is_first:
            advice = "an earlier comparison in this test has the same name"
        return [f"- {where}, + this run", *assertion.extension.diff_lines(data, stored), advice]


def _refusal_to_store(events: list[bytes], path: Path) -> str | None:
    """Why a failed run should not become the snapshot at `path`, unless the test means it to."""
    last = fields_of(events[-1])
    if last["event"] != "runFailed":
        return None
    reason = str(last.get("reason"))
    why = f"its cassette looks stale: {printable(reason)}" if _STALE.search(reason) else None
    with suppress(FormatError, IndexError):
        if not why and fields_of(read_golden(path)[-1])["event"] != "runFailed":
            why = "the run in the snapshot did not fail"
    return why and (
        f"--snapshot-update does not store this failed run, because {why}\n"
        "if it is meant to fail, compare it with `ingot_snapshot(fails=True)`"
    )
