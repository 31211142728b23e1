"""Finding a project's cassettes."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ingot_ref.io import files
from ingot_ref.io.text import escaped_path

FAILING = "failing"
"""The subfolder for runs that are meant to fail. `ingot test` looks in no subfolder."""
_NOT_CASSETTES = ("._", ".#", "__ingot_snapshots__")
"""What macOS and Emacs leave beside a file, and the folder of our pytest plugin."""


class FoundCassette(msgspec.Struct, frozen=True):
    name: str
    path: str
    must_fail: bool


def find_cassettes(folder: Path) -> list[FoundCassette]:
    """Return the cassettes in `folder`, and then those in its subfolders."""
    if not os.path.isdir(folder):
        return []
    return list(_walk(folder, "", is_in_failing_folder(folder / "a.json"), set()))


def named_cassette(path: Path, folder: Path) -> FoundCassette:
    """Return the cassette at `path`, with the name that it has when it is found in `folder`."""
    whole, folder = Path(os.path.abspath(path)), Path(os.path.abspath(folder))
    name = whole.relative_to(folder) if whole.is_relative_to(folder) else Path(whole.name)
    stem = escaped_path(name.with_suffix("").as_posix())
    return FoundCassette(stem, str(whole), is_in_failing_folder(whole))


def is_in_failing_folder(path: Path) -> bool:
    """Return whether a cassette is in `failing/`, or further below that within `cassettes/`."""
    folders = Path(os.path.abspath(path)).parent.parts
    if "cassettes" in folders:
        return FAILING in folders[len(folders) - folders[::-1].index("cassettes") :]
    return folders[-1] == FAILING


def _walk(folder: Path, prefix: str, must_fail: bool, seen: set[str]) -> Iterator[FoundCassette]:
    if os.path.realpath(folder) in seen:  # A link leads back to it.
        return
    seen.add(os.path.realpath(folder))
    with files.naming(folder), os.scandir(folder) as listed:
        entries = {e.name: e for e in listed if not e.name.startswith(_NOT_CASSETTES)}
    subfolders = []
    for name in sorted(entries):
        if entries[name].is_dir():
            subfolders.append(name)
        elif name.lower().endswith(".json"):
            yield FoundCassette(escaped_path(prefix + name[:-5]), entries[name].path, must_fail)
    for name in subfolders:
        if not name.startswith("."):
            yield from _walk(folder / name, f"{prefix}{name}/", must_fail or name == FAILING, seen)
