"""What a pytest run has done so far: enough to tell a live snapshot from an orphan."""

from collections import defaultdict
from pathlib import Path

import pytest

FOLDER = "__ingot_snapshots__"
"""Not inside `__snapshots__`, where syrupy deletes any file that it cannot relate to a test."""


class RunState:
    def __init__(self) -> None:
        self.collected: dict[pytest.Collector, pytest.CollectReport] = {}
        self.passed: dict[pytest.Item, bool] = {}
        self.used: dict[pytest.Item, set[Path]] = defaultdict(set)
        self.listings: dict[Path, dict[str, list[Path]]] = {}
        """The files in each snapshot folder when it was first needed, by their test."""
        self.differences: dict[pytest.Item, str] = {}
        """Why a test's latest comparison with a snapshot was false."""

    def sites(self) -> list[Path]:
        """The snapshot folders beside the test files that were collected."""
        folders = {node.path.parent for node in self.collected if isinstance(node, pytest.File)}
        return [folder / FOLDER for folder in sorted(folders) if (folder / FOLDER).is_dir()]


_KEY = pytest.StashKey[RunState]()


def of(config: pytest.Config) -> RunState:
    if _KEY not in config.stash:
        config.stash[_KEY] = RunState()
    return config.stash[_KEY]
