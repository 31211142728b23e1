"""What a run emits, and the files that it becomes."""

import os
from collections.abc import Mapping

from ingot_ref.io import files, jsonio
from ingot_ref.io.jsonio import Json, Structure

_EXTENSIONS = {"markdown": "md", "text": "txt"}


class Artifact(Structure, frozen=True):
    """The value last emitted for one output."""

    name: str
    content_type: str
    value: Json

    @property
    def file_name(self) -> str:
        return f"{self.name}.{_EXTENSIONS.get(self.content_type, 'json')}"

    @property
    def content(self) -> bytes:
        """The file's bytes: prose exactly as it is, anything else as pretty JSON."""
        if self.content_type in _EXTENSIONS:
            return str(self.value).encode()
        return jsonio.pretty(self.value) + b"\n"


def write_artifacts(outputs: Mapping[str, Artifact], folder: files.PathLike) -> None:
    for artifact in outputs.values():
        files.write_atomically(os.path.join(folder, artifact.file_name), artifact.content)
