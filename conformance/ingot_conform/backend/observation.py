"""What a backend did with a request. The files that it wrote are read as untrusted."""

import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice

import msgspec

from ingot_conform.backend.process import ProcessEnding
from ingot_conform.backend.stderr import StderrReader

DISK_BYTES = 256 * 2**20
"""How much a backend may write to its folder beyond twice the golden artifacts."""

_MOST_FILES = 10_000
_SPARE_BYTES = 2**20


class Observation(msgspec.Struct, frozen=True):
    """All that a backend did with one request."""

    ending: ProcessEnding
    stderr: StderrReader
    artifacts: dict[str, bytes | None]
    """`None` stands for anything that is not a plain file. A huge file is cut short."""
    hand_back: bytes | None


def artifacts(out: str, expected: Mapping[str, bytes]) -> dict[str, bytes | None]:
    found: dict[str, bytes | None] = {}
    with suppress(OSError), os.scandir(out) as entries:
        for entry in islice(entries, _MOST_FILES):
            most = 2 * len(expected[entry.name]) + _SPARE_BYTES if entry.name in expected else 0
            found[entry.name] = read_plain(entry.path, most)
    return found


def read_plain(path: str, most: int) -> bytes | None:
    """Return at most `most` bytes of a regular file, or `None` for anything else.

    A link is not followed, since it could lead to the goldens, and reading a pipe could block.
    """
    with suppress(OSError):
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode):
            with open(path, "rb") as file:
                return file.read(min(status.st_size, most))
    return None


def excess(folder: str, expected: Mapping[str, bytes]) -> str | None:
    """Return what `folder` holds too much of, if anything."""
    allowance = DISK_BYTES + 2 * sum(map(len, expected.values()))
    sizes = list(islice(_sizes(folder), _MOST_FILES + 1))
    if len(sizes) > _MOST_FILES:
        return f"more than {_MOST_FILES} files"
    return f"more than {DISK_BYTES >> 20} MiB of files" if sum(sizes) > allowance else None


def _sizes(folder: str) -> Iterator[int]:
    pending = [folder]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                yield entry.stat(follow_symlinks=False).st_size
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
