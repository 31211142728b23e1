"""Writing a run's files so that none takes the place of a better one."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ingot_ref.errors import FormatError, IngotError
from ingot_ref.io import files

T = TypeVar("T")


def about_to_be_replaced(path: Path | None, noun: str, load: Callable[[Path], T]) -> T | None:
    """What `path` holds now. A mistyped path must not replace a file of another kind."""
    if path is None or not os.path.exists(path):
        return None
    if not os.path.isfile(path):
        raise FormatError(f"{path}: a {noun} must go to a plain file")
    try:
        return load(path) if os.path.getsize(path) else None
    except IngotError:
        raise FormatError(f"{path}: not a {noun}; delete it, or name another file") from None


def names_beside(path: Path, ending: str) -> Iterator[Path]:
    """`FILE.ending`, `FILE.ending.2` and so on. None is a `*.json`, which would pass for a test."""
    yield path.with_name(f"{path.name}.{ending}")
    for number in itertools.count(2):
        yield path.with_name(f"{path.name}.{ending}.{number}")


def first_free(names: Iterable[Path], data: bytes) -> Path:
    """The first of `names` at which writing `data` would lose nothing."""
    return next(name for name in names if not os.path.lexists(name) or holds(name, data))


def holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data


def write_to_disk(path: Path, data: bytes, as_private_as: Path | None = None) -> None:
    """Write `path` so that it outlasts a power cut, since its only other copy is about to go."""
    files.write_atomically(path, data, as_private_as)
    with suppress(OSError), open(path, "ab") as file:
        os.fsync(file.fileno())


def write_elsewhere(name: str, data: bytes) -> Path | None:
    """Write to the temporary folder what has been paid for, and has no room in its own."""
    import tempfile

    with suppress(OSError, FormatError):
        path = Path(tempfile.mkdtemp(prefix="ingot-ref-"), name)
        files.write_atomically(path, data)
        return path
    return None
