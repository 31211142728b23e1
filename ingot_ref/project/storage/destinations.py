"""Choosing where a run's files go, so that nothing valuable is overwritten."""

import glob
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ingot_ref.errors import FormatError, IngotError
from ingot_ref.io import files

T = TypeVar("T")


def load_before_replacing(path: Path | None, noun: str, load: Callable[[Path], T]) -> T | None:
    """Return what `load` reads from `path`, or `None` if the file is missing or empty.

    Raise `FormatError` if it is another kind of file, so that a mistyped path destroys nothing.
    """
    if path is None or not os.path.exists(path):
        return None
    if not os.path.isfile(path):
        raise FormatError(f"{path}: a {noun} must go to a plain file")
    try:
        return load(path) if os.path.getsize(path) else None
    except IngotError:
        raise FormatError(f"{path}: not a {noun}; delete it, or name another file") from None


def names_beside(path: Path, ending: str) -> Iterator[Path]:
    """Yield `FILE.ending`, `FILE.ending.2` and so on.

    `test` ignores them, as none is a `*.json`.
    """
    yield path.with_name(f"{path.name}.{ending}")
    for number in itertools.count(2):
        yield path.with_name(f"{path.name}.{ending}.{number}")


def found_beside(path: Path, pattern: str) -> list[Path]:
    """Return the files whose names are that of `path` followed by the glob `pattern`, in order."""
    return sorted(path.parent.glob(glob.escape(path.name) + pattern))


def first_free(names: Iterable[Path], data: bytes) -> Path:
    """Return the first of `names` that does not exist, or that already holds `data`."""
    return next(name for name in names if not os.path.lexists(name) or holds(name, data))


def holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data


def write_to_disk(path: Path, data: bytes, as_private_as: Path | None = None) -> None:
    """Write `path` atomically and sync it, since the only other copy may be deleted next."""
    files.write_atomically(path, data, as_private_as)
    with suppress(OSError), open(path, "ab") as file:
        os.fsync(file.fileno())


def write_elsewhere(name: str, data: bytes) -> Path | None:
    """Write `data` to a temporary folder as a last resort.

    Return the path, or `None` on failure.
    """
    import tempfile

    with suppress(OSError, FormatError):
        path = Path(tempfile.mkdtemp(prefix="ingot-ref-"), name)
        files.write_atomically(path, data)
        return path
    return None
