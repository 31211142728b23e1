"""Writing a snapshot and a memory store so that a kill between the two loses neither.

The new store is first put beside the old one, under a name made from the snapshot and the old
store. So only a run that resumes that snapshot finds it, and only while the store is unchanged.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from ingot_ref.errors import FormatError
from ingot_ref.formats.resumption import Resumption
from ingot_ref.io import files, jsonio
from ingot_ref.project.storage import destinations

_SUFFIX = ".pending"


class PendingMemory:
    """The pending copies of one memory store. The caller must hold the store's lock."""

    def __init__(self, store: Path) -> None:
        self._store = Path(os.path.realpath(store))

    def write(self, snapshot: Resumption, document: bytes) -> None:
        with suppress(OSError, FormatError):  # The store's own write will say what is wrong.
            destinations.write_to_disk(self._path(snapshot), document, as_private_as=self._store)

    def find(self, snapshot: Resumption) -> Path | None:
        """Return the new store that a killed run left with `snapshot`, if there is one."""
        path = self._path(snapshot)
        return path if path.exists() and path.stat().st_size else None

    def clear(self) -> None:
        for path in destinations.found_beside(self._store, f".*{_SUFFIX}"):
            with suppress(OSError):
                path.unlink()

    def _path(self, snapshot: Resumption) -> Path:
        stored = files.read_bytes(self._store) if self._store.exists() else b""
        digest = hashlib.sha256(jsonio.document(snapshot) + stored).hexdigest()
        return self._store.with_name(f"{self._store.name}.{digest[:16]}{_SUFFIX}")
