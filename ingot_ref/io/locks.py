"""Taking turns with other processes. A lock ends with its holder, and leaves the folder clean."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from ingot_ref.io import files

if sys.platform == "win32":
    import tempfile
    import zlib

    def _lock(folder: str) -> AbstractContextManager[object]:
        """Windows cannot lock a folder, so a temporary file stands for it."""
        from filelock import FileLock  # It is slow to import.

        number = zlib.crc32(os.fsencode(os.path.normcase(os.path.realpath(folder))))
        return FileLock(os.path.join(tempfile.gettempdir(), f"ingot-ref-{number:08x}.lock"))

else:
    import fcntl

    @contextmanager
    def _lock(folder: str) -> Iterator[None]:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


@contextmanager
def exclusive(folder: str) -> Iterator[None]:
    """Wait until nobody else holds `folder`, and hold it. It is created if need be.

    A file that is replaced atomically cannot hold a lock, so lock the folder that it is really in.
    """
    with ExitStack() as held:
        with files.naming(folder):
            os.makedirs(folder, exist_ok=True)
            held.enter_context(_lock(folder))
        yield
