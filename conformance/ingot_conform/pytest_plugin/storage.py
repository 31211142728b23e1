"""Where snapshots are kept, and which of them no test needs any more.

__ingot_snapshots__/FILE/TEST.jsonl        a test's first stream
                         TEST+1.jsonl      its next, or TEST+NAME.jsonl for one with a name
                         TEST@entry.md     an artifact, or TEST+NAME@entry.md
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from syrupy.assertion import SnapshotAssertion
from syrupy.data import Snapshot, SnapshotCollection, SnapshotCollections
from syrupy.extensions.single_file import SingleFileSnapshotExtension
from syrupy.location import PyTestLocation

from ingot_conform.pytest_plugin import run_state

_READABLE = 60
_PLAIN = re.compile(r"[a-z_][a-z0-9_]*(\[[a-z0-9_.-]*\])?")
_SNAPSHOT = re.compile(r"([^.+@][^+@]*)(?:(?:\+[^@]+)?@.+|(?:\+.+)?\.jsonl)")


def spelt(name: str) -> str:
    """`name` as part of a file name that no other name shares, even where case is ignored."""
    if len(name) <= _READABLE and _PLAIN.fullmatch(name):
        return name
    readable = re.sub(r"[^\w.\[\]-]+", "_", name.replace("::", "."), flags=re.ASCII)
    digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()
    return f"{readable[:_READABLE]}~{digest[:12]}"


def artifact_name(name: str) -> str:
    """An artifact keeps its extension, so that editors and code review know how to show it."""
    stem, extension = os.path.splitext(name)
    return spelt(stem) + extension if re.fullmatch(r"\.[a-z]{1,8}", extension) else spelt(name)


def _stem(item: pytest.Item) -> str:
    # Not from the node id, to which xdist may add a group.
    nodes = [node for node in item.listchain() if isinstance(node, pytest.Class | pytest.Item)]
    return spelt("::".join(node.name for node in nodes))


def path_of(item: pytest.Item, ending: str) -> Path:
    return item.path.parent / run_state.FOLDER / item.path.stem / (_stem(item) + ending)


def stored(item: pytest.Item) -> list[Path]:
    """The test's snapshots. Each folder is listed once, however many tests share it."""
    record, folder = run_state.of(item.config), path_of(item, "").parent
    if folder not in record.listings:
        record.listings[folder] = _by_test(folder)
    paths = {*record.listings[folder].get(_stem(item), ()), *record.used[item]}
    return sorted(filter(Path.is_file, paths))


def _by_test(folder: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in sorted(folder.glob("*")):
        if (match := _SNAPSHOT.fullmatch(path.name)) and path.is_file():
            found[match[1]].append(path)
    return found


class Files(SingleFileSnapshotExtension):
    """The layout above. The index of a snapshot is the end of its file's name."""

    snapshot_dirname = run_state.FOLDER

    @classmethod
    def get_location(cls, *, test_location: PyTestLocation, index: Any) -> str:
        return str(path_of(test_location.item, index))

    @classmethod
    def get_snapshot_name(cls, *, test_location: PyTestLocation, index: Any = 0) -> str:
        return test_location.snapshot_name

    @classmethod
    def matches_test_location(
        cls, *, test_location: PyTestLocation, snapshot_location: str
    ) -> bool:
        return Path(snapshot_location).parent.name == test_location.basename

    def discover_snapshots(self, **arguments: Any) -> SnapshotCollections:
        """None. syrupy would delete that of a test which failed early or was never reached."""
        return SnapshotCollections()


class Orphans(Files):
    """Shows syrupy the snapshots that are certainly unused, for it to report or delete."""

    @classmethod
    def discovery_dirname(cls, *, test_location: PyTestLocation) -> str:
        return (
            run_state.FOLDER
        )  # The same for every test, so that syrupy does not ask in each folder.

    def discover_snapshots(self, **arguments: Any) -> SnapshotCollections:
        found = SnapshotCollections()
        ignored = {f".{extension}" for extension in arguments["ignore_extensions"] or ()}
        for path in _orphans(arguments["test_location"].item.config):
            if path.suffix not in ignored:
                found.add(collection := SnapshotCollection(str(path)))
                # By its test's name, syrupy would spare it whenever another parameter is skipped.
                collection.add(Snapshot(f"{path.parent.name}/{path.name}"))
        return found


def report_orphans(config: pytest.Config) -> None:
    session = getattr(config, "_syrupy", None)
    nodes = (node for report in run_state.of(config).collected.values() for node in report.result)
    any_test = next((node for node in nodes if isinstance(node, pytest.Function)), None)
    if session and any_test and any(_orphans(config)):
        SnapshotAssertion(session, Orphans, PyTestLocation(any_test), update_snapshots=False)


def _orphans(config: pytest.Config) -> Iterator[Path]:
    """A snapshot is unused if its test passed without it, or is known to exist no longer."""
    record = run_state.of(config)
    tests: dict[Path, dict[str, pytest.Item]] = defaultdict(dict)
    whole: dict[Path, bool] = {}
    for collector, report in record.collected.items():
        if isinstance(collector, pytest.File | pytest.Class):
            folder = collector.path.parent / run_state.FOLDER / collector.path.stem
            items = [node for node in report.result if isinstance(node, pytest.Item)]
            tests[folder] |= {_stem(item): item for item in items}
            opened = all(isinstance(n, pytest.Item) or n in record.collected for n in report.result)
            whole[folder] = whole.get(folder, True) and report.passed and opened
    used = set().union(*record.used.values())
    filtered = config.getoption("lf", False)  # `--lf` drops tests while it collects them.
    for site in record.sites():
        files_here = {path.stem for path in site.parent.iterdir() if path.is_file()}
        for folder in sorted(site.glob("*/")):
            is_known = folder.name not in files_here or (whole.get(folder) and not filtered)
            for stem, paths in _by_test(folder).items():
                owner = tests[folder].get(stem)
                if record.passed.get(owner) if owner else is_known:
                    yield from (path for path in paths if path not in used)
