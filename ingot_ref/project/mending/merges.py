"""Reading a cassette and its transcript. A merge with conflicts leaves two versions of each."""

import codecs
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import msgspec

from ingot_ref.formats import transcript
from ingot_ref.formats.cassette import Cassette
from ingot_ref.io import files, jsonio
from ingot_ref.project.source.lines import near

_CONFLICT = re.compile(
    rb"^<{7}[^\n]*\n(.*?)(?:^\|{7}[^\n]*\n.*?)?^={7}\r?\n(.*?)^>{7}[^\n]*(?:\n|\Z)",
    re.MULTILINE | re.DOTALL,
)


class Version(msgspec.Struct, frozen=True):
    """A cassette, as bytes and as data, and the text of its transcript if it has one."""

    data: bytes
    cassette: Cassette
    transcript: str | None


def read_versions(path: Path, data: bytes) -> list[Version]:
    """Return the cassette whose bytes are `data`: one version, or two if a merge left conflicts."""
    beside = Path(transcript.path_for(path))
    texts: list[str | None] = [None]
    if os.path.exists(beside):
        texts = [side.decode() for side in _sides(beside, files.read_text(beside))]
    sides = _sides(path, data)
    with files.naming(near(path)):
        versions = [Version(sides[0], jsonio.decode(sides[0], Cassette), texts[0])]
        if len(sides) > 1 or len(texts) > 1:
            versions.append(Version(sides[-1], jsonio.decode(sides[-1], Cassette), texts[-1]))
    return versions


def _sides(path: Path, data: bytes) -> list[bytes]:
    """Return `[data]`, or both sides of the merge if it has conflict markers."""
    if b"<<<<<<<" not in data or not _CONFLICT.search(data):
        return [data]
    # Between the markers git mixes both sides' lines, which can pair one side's request with the
    # other's answer. Its index has each side whole.
    with suppress(OSError, subprocess.CalledProcessError):
        return [_staged(path, stage) for stage in (2, 3)]
    return [_CONFLICT.sub(side, data) for side in (rb"\1", rb"\2")]


def _staged(path: Path, stage: int) -> bytes:
    """Return the file as git's index has it: stage 2 is our side, and stage 3 theirs."""
    command = ["git", "cat-file", "blob", f":{stage}:./{path.name}"]
    done = subprocess.run(command, cwd=path.parent, capture_output=True, check=True)
    return done.stdout.removeprefix(codecs.BOM_UTF8)
