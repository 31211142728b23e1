"""What each test has done so far, from which unused snapshots are found."""

from pathlib import Path

import pytest
from syrupy.session import SnapshotSession

FOLDER = "__ingot_snapshots__"
"""Not inside `__snapshots__`, where syrupy deletes any file that it cannot relate to a test."""

SYRUPY = pytest.StashKey[SnapshotSession]()

COLLECTED = pytest.StashKey[dict[pytest.Collector, pytest.CollectReport]]()
"""In the stash of the configuration: each collector that pytest has opened, and what it held."""


class TestState:
    def __init__(self) -> None:
        self.passed: bool | None = None
        self.used: set[Path] = set()
        self.difference = ""
        """Why its latest comparison with a snapshot was false."""
        self.notes: set[str] = set()
        """What it could not check. Each is said once, at the end of the run."""
        self.verdict: str | None = None
        """For a test of `corpus()`, a JSON report of its one case."""


_TEST = pytest.StashKey[TestState]()


def of_test(item: pytest.Item) -> TestState:
    return item.stash.setdefault(_TEST, TestState())


def snapshot_folders(config: pytest.Config) -> list[Path]:
    """Return the snapshot folders beside the test files that were collected."""
    collected = config.stash.get(COLLECTED, {})
    folders = {node.path.parent for node in collected if isinstance(node, pytest.File)}
    return [folder / FOLDER for folder in sorted(folders) if (folder / FOLDER).is_dir()]
