"""The `ingot_snapshot` fixture, which compares a value with the test's snapshot files."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import pytest

from ingot_conform.errors import CannotJudge
from ingot_conform.pytest_plugin import extensions, keys, run_state, storage
from ingot_conform.pytest_plugin.extensions import as_written
from ingot_conform.pytest_plugin.settings import failure, for_pytest, near, settings_for
from ingot_conform.pytest_plugin.subjects import (
    Artifacts,
    Replayed,
    joined,
    read_subject,
    refuse_keys,
)
from ingot_conform.suite.streams import fields_of, read_golden
from ingot_ref.document.nodes import ANSWERED_BY_A_CASSETTE
from ingot_ref.errors import FormatError, IngotError
from ingot_ref.hosts.manifest import find_manifest
from ingot_ref.io import jsonio
from ingot_ref.io.text import printable

_CREATE = "--snapshot-update-new-only writes it, and changes no snapshot that exists"
_UPDATE = "if the change is meant, --snapshot-update stores it"
_ONLY_SPACE_DIFFERS = (
    "they differ only in a final newline or in spaces at the ends of lines. If a hook such as "
    "end-of-file-fixer, or an editor, changed the snapshot, exclude __ingot_snapshots__/ from it "
    "first; then --snapshot-update restores the file"
)

_OF_A_TEST, _OF_A_RUN = "@", "="
"""What stands before a file's name: artifacts that a test gave, or the values of a replay."""

_MEMORY = "persistent-memory.json"
"""No output has this name, since a name with `-` is given a hash."""


class Snapshot:
    """Compares equal to a run, a stream or artifacts that match the test's next snapshot."""

    def __init__(
        self,
        item: pytest.Item,
        counts: Counter[type] | None = None,
        name: str | None = None,
        fails: bool = False,
    ) -> None:
        self._item, self._name, self._fails = item, name, fails
        self._counts = Counter[type]() if counts is None else counts
        self._used = run_state.of_test(item).used

    def __call__(self, *, name: str | None = None, fails: bool = False) -> Self:
        """Return a snapshot with this `name` instead of a number. `fails` allows storing a failed
        run.
        """
        return type(self)(self._item, self._counts, name, fails)

    def __repr__(self) -> str:
        return "ingot_snapshot"

    def __eq__(self, subject: object) -> bool:
        __tracebackhide__ = True
        difference = self._difference(subject, may_write=True)
        run_state.of_test(self._item).difference = difference
        return not difference

    def __ne__(self, subject: object) -> bool:
        __tracebackhide__ = True
        return bool(self._difference(subject, may_write=False))

    def _difference(self, subject: object, may_write: bool) -> str:
        # Bad input raises, because `!=` would take a false comparison for a pass.
        __tracebackhide__ = True
        try:
            keys.learn(find_manifest(self._item.path))
            found = read_subject(subject)
            label = f"+{self._counts[type(found)]}" if self._counts[type(found)] else ""
            if self._name is None:
                self._counts[type(found)] += 1
            else:
                label = f"+{storage.file_safe(str(self._name))}"
            if isinstance(found, dict):
                lines = self._artifacts(_by_file_name(found), label + _OF_A_TEST, may_write)
            elif isinstance(subject, Replayed):
                lines = self._replay(subject, found, label, may_write)
            else:
                lines = self._stream(found, label, may_write, self._fails)
        except IngotError as error:
            raise failure(printable(str(error))) from None
        return for_pytest(*lines)

    def _replay(self, run: Replayed, events: list[bytes], label: str, may_write: bool) -> list[str]:
        """Compare a replay's events, outputs and memory, and return the lines that differ."""
        values = _by_file_name(run.outputs)
        if run.memory:
            values[_MEMORY] = jsonio.pretty(run.memory) + b"\n"
        refuse_keys(*values.values())
        lines = self._stream(events, label, may_write, is_meant=True)
        if lines and not (may_write and self._path(f"{label}.jsonl").exists()):
            return lines
        option = self._item.config.option
        if not (option.update_snapshots or option.update_new_snapshots_only):
            values = {
                n: data
                for n, data in values.items()
                if not self._has_its_own_snapshot(label, n, data)
            }
        unknown = [_MEMORY] if run.memory is None else []
        return lines + self._artifacts(values, label + _OF_A_RUN, may_write, unknown)

    def _has_its_own_snapshot(self, label: str, name: str, data: bytes) -> bool:
        """Return whether an output has no `=` file, but an `@` file of the test holds the same
        bytes.
        """
        own, given = (self._path(label + mark + name) for mark in (_OF_A_RUN, _OF_A_TEST))
        if own.exists() or not given.is_file():
            return False
        return as_written(given.read_bytes(), data) == data

    def _stream(
        self, events: list[bytes], label: str, may_write: bool, is_meant: bool
    ) -> list[str]:
        ending = f"{label}.jsonl"
        refusal = None if is_meant else _refusal_to_store(events, self._path(ending))
        return self._check(extensions.StreamFile, ending, joined(events), may_write, refusal)

    def _artifacts(
        self, artifacts: Artifacts, prefix: str, may_write: bool, unknown: Collection[str] = ()
    ) -> list[str]:
        """Compare `artifacts` with the files under `prefix`, and return the lines that differ.

        A file with no artifact is a difference too, unless its name is in `unknown`.
        """
        config, start = self._item.config, self._path(prefix).name
        lines = []
        for path in storage.stored(self._item):
            name = path.name.removeprefix(start)
            if not path.name.startswith(start) or name in artifacts:
                continue
            if name in unknown:
                self._used.add(path)
            elif may_write and config.option.update_snapshots and path not in self._used:
                if not config.option.no_cleanup:
                    path.unlink()
            else:
                lines += [f"this run has no artifact for {near(config, path)}", _UPDATE]
        for name, data in sorted(artifacts.items()):
            lines += self._check(extensions.ArtifactFile, prefix + name, data, may_write)
        return lines

    def _check(
        self,
        kind: type[extensions.SnapshotFile],
        ending: str,
        data: bytes,
        may_write: bool,
        refusal: str | None = None,
    ) -> list[str]:
        """Compare `data` with one file, or store it there. Return the lines that differ, if any."""
        path = self._path(ending)
        is_first = path not in self._used
        self._used.add(path)
        assertion = storage.assertion(self._item, kind, may_write and is_first and not refusal)
        extension: Any = assertion.extension
        extension.mode = settings_for(self._item.config).compare
        if assertion(name=ending) == data:
            return []
        result, where = assertion.executions[0], near(self._item.config, path)
        if result.exception:
            raise CannotJudge(f"the snapshot {where} cannot be used: {result.exception}")
        stored: Any = result.recalled_data
        if stored is None and not may_write:
            raise CannotJudge(f"there is no snapshot {where} to differ from")
        if stored is None:
            return [f"there is no snapshot {where}", refusal or _CREATE]
        advice = refusal or _UPDATE
        if not is_first:
            advice = "an earlier comparison in this test has the same name"
        elif not storage.is_stream(path) and _without_trailing_space(
            as_written(stored, data)
        ) == _without_trailing_space(data):
            advice = _ONLY_SPACE_DIFFERS
        return [f"- {where}, + this run", *extension.diff_lines(data, stored), advice]

    def _path(self, ending: str) -> Path:
        return storage.path_of(self._item, ending)


def _by_file_name(artifacts: Artifacts) -> Artifacts:
    return {storage.artifact_name(name): data for name, data in artifacts.items()}


def _without_trailing_space(text: bytes) -> list[bytes]:
    return [line.rstrip() for line in text.rstrip().split(b"\n")]


def _refusal_to_store(events: list[bytes], path: Path) -> str | None:
    """Return why a failed run must not become the snapshot at `path`, or `None` if it may."""
    last = fields_of(events[-1])
    if last["event"] != "runFailed":
        return None
    why = None
    if _ends_unanswered(events):
        reason = printable(str(last.get("reason")))
        why = f"a call got no answer, as it would from a stale cassette: {reason}"
    with suppress(FormatError, IndexError):
        if not why and fields_of(read_golden(path)[-1])["event"] != "runFailed":
            why = "the run in the snapshot did not fail"
    if why is None:
        return None
    return (
        f"--snapshot-update does not store this failed run, because {why}\n"
        "if it is meant to fail, compare it with `ingot_snapshot(fails=True)`"
    )


def _ends_unanswered(events: list[bytes]) -> bool:
    """Return whether the run failed straight after a request that needed a recorded answer."""
    last = next((e for e in map(fields_of, reversed(events)) if e["event"] != "runFailed"), {})
    if last.get("event") == "nodeStarted":
        return last.get("kind") in ANSWERED_BY_A_CASSETTE
    return last.get("event") == "consultationAsked"
