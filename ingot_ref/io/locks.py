"""Taking turns with other processes. A lock leaves nothing behind, and ends with its holder."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ingot_ref.io import files

if sys.platform == "win32":
    import errno
    import msvcrt
    import tempfile
    import time
    import zlib

    def _open(folder: str) -> int:
        """Windows cannot lock a folder, so a temporary file stands for it."""
        number = zlib.crc32(os.fsencode(os.path.normcase(os.path.realpath(folder))))
        path = os.path.join(tempfile.gettempdir(), f"ingot-ref-{number:08x}.lock")
        return os.open(path, os.O_RDWR | os.O_CREAT)

    def _wait(descriptor: int) -> None:
        while True:  # Its own wait tries once a second, and does not notice Ctrl-C.
            try:
                return msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            except OSError as error:
                if error.errno != errno.EACCES:
                    raise
            time.sleep(0.02)

else:
    import fcntl

    def _open(folder: str) -> int:
        return os.open(folder, os.O_RDONLY)

    def _wait(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX)


@contextmanager
def exclusive(folder: str) -> Iterator[None]:
    """Wait until nobody else holds `folder`, and hold it. It is created if need be.

    A file that is replaced atomically cannot hold a lock, so lock the folder that it is really in.
    """
    with files.naming(folder):
        os.makedirs(folder, exist_ok=True)
        descriptor = _open(folder)
    try:
        with files.naming(folder):
            _wait(descriptor)
        yield
    finally:
        os.close(descriptor)
