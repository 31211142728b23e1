"""Making cassettes of the journals that killed runs left, and saying where they are."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ingot_ref.errors import FormatError
from ingot_ref.formats.journal import SUFFIX, load_journal
from ingot_ref.io import files, jsonio, locks
from ingot_ref.project.paths import journal_notes
from ingot_ref.project.storage import destinations
from ingot_ref.project.storage.journal import lock_if_abandoned


def recover(
    build: Path,
    say: Callable[[str], None],
    *,
    cassette: Path | None = None,
    record: Path | None = None,
) -> None:
    """Recover the journals noted in `build`, and those beside the files that a command names."""
    notes: dict[Path, Path] = {}
    with suppress(OSError):
        for note in journal_notes(build).glob("[0-9a-f]*"):
            notes[note] = Path(os.fsdecode(note.read_bytes()))
    journals = [*notes.values()]
    for path in filter(None, (cassette, record)):
        journals += destinations.found_beside(path.absolute(), f".{'[0-9a-f]' * 8}{SUFFIX}")
    for journal in sorted(set(journals)):
        if journal.suffix == SUFFIX and not _is_same(journal, cassette):
            with suppress(OSError), lock_if_abandoned(journal) as is_abandoned:
                if is_abandoned:
                    _recover(journal, record, say)
    for note, journal in notes.items():
        if not os.path.lexists(journal):
            with suppress(OSError):
                note.unlink()


def _recover(journal: Path, record: Path | None, say: Callable[[str], None]) -> None:
    with open(journal, "rb") as file:
        has_begun = file.readline().endswith(b"\n")
    if not has_begun:  # No call is made before the first line is whole.
        journal.unlink()
        return
    try:
        cassette = load_journal(journal)
    except FormatError as error:
        say(f"warning: an interrupted run left a journal that cannot be read: {error}")
        return
    if any(cassette.counts):
        data, path = jsonio.document(cassette), journal.with_suffix("").with_suffix("")
        left = f"note: an interrupted run left {cassette.contents}"
        try:
            with files.naming(path), locks.exclusive(str(path.parent)):
                if os.path.lexists(path) or _is_same(path, record):
                    path = destinations.first_free(destinations.names_beside(path, "failed"), data)
                destinations.write_to_disk(path, data, as_private_as=journal)
        except FormatError:
            say(f"{left}, which --cassette can replay, in {journal}")
            return
        say(f"{left}, now in {path}")
    journal.unlink()


def _is_same(path: Path, other: Path | None) -> bool:
    return other is not None and os.path.realpath(path) == os.path.realpath(other)
