"""Locks between processes.

A lock is released when its holder exits, and leaves no file in the folder.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from ingot_ref.io import files

if sys.platform == "win32":
    import tempfile
    import zlib

    def _lock(folder: str) -> AbstractContextManager[object]:
        """Return a lock on a temporary file named after `folder`. Windows cannot lock a folder."""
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
    """Lock `folder`, creating it if needed, and waiting while another process holds the lock.

    A file that is replaced atomically cannot be locked itself, so lock the folder that it is really
    in.
    """
    with ExitStack() as held:
        with files.naming(folder):
            os.makedirs(folder, exist_ok=True)
            held.enter_context(_lock(folder))
        yield
