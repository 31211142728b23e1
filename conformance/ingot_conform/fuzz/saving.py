"""Saves findings as cases during the search, so that a killed run loses none."""

import os
import shutil
from collections.abc import Iterable

from ingot_conform.fuzz import presentation
from ingot_conform.fuzz.bugs import Bug
from ingot_conform.suite import layout
from ingot_conform.suite.selection import CASES
from ingot_ref.io import files


class SavedFindings:
    """Keeps the case folders of a suite in step with the bugs that have been found."""

    def __init__(self, suite: str) -> None:
        self._folder = os.path.join(suite, CASES)
        self._written: set[str] = set()
        with files.naming(suite):
            os.makedirs(self._folder, exist_ok=True)

    def update(self, bugs: Iterable[Bug]) -> None:
        """Save each new bug, then delete this run's cases that a smaller one has replaced."""
        cases = {case.name: case for case in map(presentation.case_of, bugs)}
        for name, case in cases.items():
            if not os.path.exists(path := os.path.join(self._folder, name)):
                files.create_folder(path, layout.case_files(case))
                self._written.add(name)
        for name in self._written - cases.keys():
            shutil.rmtree(os.path.join(self._folder, name), ignore_errors=True)
            self._written.remove(name)
