"""Where snapshots are kept, and which of them no test needs any more.

__ingot_snapshots__/FILE/TEST.jsonl        a test's first stream
                         TEST+1.jsonl      its next, or TEST+NAME.jsonl for one with a name
                         TEST@entry.md     an artifact, or TEST+NAME@entry.md
                         TEST=entry.md     an output of the replay in TEST.jsonl, or its memory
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

from ingot_conform.errors import CannotJudge
from ingot_conform.pytest_plugin import run_state

_LISTINGS = pytest.StashKey[dict[Path, dict[str, list[Path]]]]()
_READABLE = 60
_PLAIN = re.compile(r"[a-z_][a-z0-9_]*(\[[a-z0-9_.-]*\])?")
_SNAPSHOT = re.compile(r"([^.+@=][^+@=]*)(?:(?:\+[^@=]+)?[@=].+|(?:\+.+)?\.jsonl)")


def file_safe(name: str) -> str:
    """Return `name` as part of a file name that is unique to it, even if case is ignored."""
    if len(name) <= _READABLE and _PLAIN.fullmatch(name):
        return name
    readable = re.sub(r"[^\w.\[\]-]+", "_", name.replace("::", "."), flags=re.ASCII)
    digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()
    return f"{readable[:_READABLE]}~{digest[:12]}"


def artifact_name(name: str) -> str:
    """Return a safe file name for an artifact.

    It keeps its extension, for editors and code review.
    """
    stem, extension = os.path.splitext(name)
    return (
        file_safe(stem) + extension if re.fullmatch(r"\.[a-z]{1,8}", extension) else file_safe(name)
    )


def _stem(item: pytest.Item) -> str:
    # Not from the node id, to which xdist may add a group.
    nodes = [node for node in item.listchain() if isinstance(node, pytest.Class | pytest.Item)]
    return file_safe("::".join(node.name for node in nodes))


def path_of(item: pytest.Item, ending: str) -> Path:
    return item.path.parent / run_state.FOLDER / item.path.stem / (_stem(item) + ending)


def stored(item: pytest.Item) -> list[Path]:
    """Return the test's snapshot files. Each folder is listed once, however many tests share it."""
    listings, folder = item.config.stash.setdefault(_LISTINGS, {}), path_of(item, "").parent
    if folder not in listings:
        listings[folder] = _by_test(folder)
    paths = {*listings[folder].get(_stem(item), ()), *run_state.of_test(item).used}
    return sorted(filter(Path.is_file, paths))


def is_stream(path: Path) -> bool:
    return not {"@", "="} & set(path.name)


def assertion(item: pytest.Item, kind: type["Files"], may_write: bool) -> SnapshotAssertion:
    """Return an assertion like that of syrupy's fixture, which updates only if it `may_write`."""
    session = item.config.stash.get(run_state.SYRUPY, None)
    if session is None:
        raise CannotJudge("Ingot snapshots need the pytest plugin `syrupy`, which is not loaded")
    option = item.config.option
    return SnapshotAssertion(
        session=session,
        extension_class=kind,
        test_location=PyTestLocation(item),
        update_snapshots=may_write and option.update_snapshots,
        update_new_snapshots_only=may_write and option.update_new_snapshots_only,
    )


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
        """Return no snapshots, or syrupy would delete those of a test that failed early or did not
        run.
        """
        return SnapshotCollections()


class Orphans(Files):
    """Shows syrupy the snapshots that are certainly unused, for it to report or delete."""

    @classmethod
    def discovery_dirname(cls, *, test_location: PyTestLocation) -> str:
        """Return one name for every test, so that syrupy asks only once."""
        return run_state.FOLDER

    def discover_snapshots(self, **arguments: Any) -> SnapshotCollections:
        found = SnapshotCollections()
        ignored = {f".{extension}" for extension in arguments["ignore_extensions"] or ()}
        for path in _orphans(arguments["test_location"].item.session):
            if path.suffix not in ignored:
                found.add(collection := SnapshotCollection(str(path)))
                # By its test's name, syrupy would spare it whenever another parameter is skipped.
                collection.add(Snapshot(f"{path.parent.name}/{path.name}"))
        return found


def report_orphans(session: pytest.Session) -> None:
    collected = session.config.stash[run_state.COLLECTED].values()
    tests = (n for report in collected for n in report.result if isinstance(n, pytest.Function))
    if (any_test := next(tests, None)) and any(_orphans(session)):
        assertion(any_test, Orphans, may_write=False)


def _orphans(session: pytest.Session) -> Iterator[Path]:
    """Yield each snapshot whose test passed without it, or is known to be gone."""
    collected = session.config.stash[run_state.COLLECTED]
    passed: dict[tuple[Path, str], bool | None] = {}
    is_whole: dict[Path, bool] = {}
    for collector, report in collected.items():
        if isinstance(collector, pytest.File | pytest.Class):
            folder = collector.path.parent / run_state.FOLDER / collector.path.stem
            is_whole[folder] = is_whole.get(folder, True) and report.passed
            for node in report.result:
                if isinstance(node, pytest.Item):
                    passed[folder, _stem(node)] = run_state.of_test(node).passed
                elif node not in collected:
                    is_whole[folder] = False
    if session.config.getoption("lf", False):  # It drops tests while it collects them.
        is_whole.clear()
    used = {path for item in session.items for path in run_state.of_test(item).used}
    for site in run_state.snapshot_folders(session.config):
        files_here = {path.stem for path in site.parent.iterdir() if path.is_file()}
        for folder in sorted(site.glob("*/")):
            has_no_other_test = folder.name not in files_here or is_whole.get(folder)
            for stem, paths in _by_test(folder).items():
                if passed.get((folder, stem), has_no_other_test):
                    yield from (path for path in paths if path not in used)
