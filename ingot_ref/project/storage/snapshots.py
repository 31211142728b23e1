"""Writing a snapshot without destroying one that was never resumed."""

import hashlib
import itertools
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ingot_ref.errors import FormatError, UnusableSnapshot
from ingot_ref.formats.resumption import Resumption, load_resumption
from ingot_ref.io import files, jsonio, locks
from ingot_ref.project.storage import destinations


class Snapshots:
    """Saves snapshots, and notes in the build folder which of them a live run has resumed."""

    def __init__(self, build: Path, say: Callable[[str], None]) -> None:
        self._marks, self._say = build.absolute() / "resumed", say

    def mark_resumed(self, path: Path, snapshot: Resumption) -> None:
        with suppress(FormatError):  # Without the mark, it is only kept for longer.
            files.write_atomically(self._mark(path, snapshot), b"")

    def save(self, snapshot: Resumption, path: Path, *, is_named: bool) -> Path:
        """Write `snapshot` and return its path.

        A snapshot at `path` that was never resumed is kept. If the operator named the path
        (`is_named`), the old snapshot moves to a numbered name. Otherwise the new one gets the
        number.
        """
        data = jsonio.document(snapshot)
        with files.naming(path), locks.exclusive(str(path.parent)):
            if not destinations.holds(path, data) and self._is_waiting(path):
                numbered = (path.with_stem(f"{path.stem}.{n}") for n in itertools.count(2))
                if is_named:
                    earlier = path.read_bytes()
                    aside = destinations.first_free(numbered, earlier)
                    destinations.write_to_disk(aside, earlier, as_private_as=path)
                    self._say(f"note: the snapshot that was never resumed is now {aside.name}")
                else:
                    self._say(f"note: {path.name} was never resumed, so it stays as it is")
                    path = next(
                        name
                        for name in numbered
                        if destinations.holds(name, data) or not self._is_waiting(name)
                    )
            with suppress(FileNotFoundError, NotADirectoryError):
                self._mark(path, snapshot).unlink()
            destinations.write_to_disk(path, data)
        return path

    def _is_waiting(self, path: Path) -> bool:
        """Return whether `path` holds a snapshot that no live run has resumed."""
        if not path.exists() or not path.stat().st_size:
            return False
        with suppress(UnusableSnapshot):
            return not self._mark(path, load_resumption(path)).exists()
        return True

    def _mark(self, path: Path, snapshot: Resumption) -> Path:
        identity = os.fsencode(os.path.realpath(path)) + jsonio.document(snapshot)
        return self._marks / hashlib.sha256(identity).hexdigest()
