"""Tests that run only on Windows, against the installed package. `.ci/windows` uses Wine."""

import shutil
import sys

import pytest
from support import SAMPLES

from ref.conftest import live, offline, server  # noqa: F401  # isort: skip

collect_ignore_glob = [] if sys.platform == "win32" else ["test_*.py"]


@pytest.fixture(autouse=True)
def folder(offline, tmp_path, monkeypatch):  # noqa: F811
    """The working folder. Its name needs quotes, and no ANSI code page has all of it."""
    folder = tmp_path / "O'Neill & Çeşme 海"
    shutil.copytree(SAMPLES, folder)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", sys.prefix, prepend=";")  # For `python`.
    return folder
