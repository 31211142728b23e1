"""Recording which source a build came from, so that it can be checked without `ingot`.

File times would not do, since a checkout or a cache resets them.
"""

import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ingot_ref.errors import FormatError
from ingot_ref.io import files
from ingot_ref.project.source.layout import Project

_IMPORTED = re.compile(rb'"([^"\n]+\.ing)"')


def source_digest(project: Project) -> str:
    """Return a digest of the entry file and of all that it imports, whatever their line ends."""
    digests, paths = [], [Path(os.path.realpath(project.entry))]
    for path in paths:
        text = b""
        with suppress(FormatError):  # The compiler says what is wrong, if the file matters.
            text = files.read_bytes(path) if os.path.isfile(path) else b""
        digests.append(_digest(text))
        for name in _IMPORTED.findall(text):
            imported = Path(os.path.realpath(path.parent / os.fsdecode(name.replace(b"\0", b""))))
            if imported not in paths:
                paths.append(imported)
    return _digest("".join(digests).encode())


def write(project: Project, digest: str, documents: Mapping[str, bytes]) -> None:
    """Record that the source with this digest compiles to `documents`."""
    text = "".join(f"{line}\n" for line in (digest, *map(_digest, documents.values()))).encode()
    if not os.path.isfile(_path(project)) or files.read_bytes(_path(project)) != text:
        files.write_atomically(_path(project), text)


def agents_built_from(project: Project, digest: str, documents: Mapping[str, bytes]) -> list[str]:
    """Return the agents that were built from the source with this digest.

    The list is empty if the source has changed, or if one of their `documents` is missing or
    edited.
    """
    noted: list[str] = []
    with suppress(FormatError):
        noted = files.read_text(_path(project)).decode().split()
    agents = {_digest(document): agent for agent, document in documents.items()}
    if noted[:1] != [digest] or not agents.keys() >= set(noted[1:]):
        return []
    return [agents[document] for document in noted[1:]]


def _path(project: Project) -> Path:
    return project.build / f"{project.entry.name}.built"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()
