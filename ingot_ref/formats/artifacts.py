"""What a run emits, and the files that it becomes."""

import os
import sys
from collections.abc import Mapping

from ingot_ref.errors import FormatError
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
        if self.content_type in _EXTENSIONS:  # [artifacts.files]
            return str(self.value).encode()
        return jsonio.pretty(self.value) + b"\n"


def write_artifacts(outputs: Mapping[str, Artifact], folder: files.PathLike) -> None:
    written: dict[str, str] = {}
    for artifact in outputs.values():
        path = os.path.join(folder, name := artifact.file_name)
        if sys.platform == "win32" and not files.is_name_on_windows(name):
            raise FormatError(f"{path}: no file can have this name on Windows; rename the output")
        other = written.setdefault(name.casefold(), path)
        if other != path and os.path.exists(path) and os.path.samefile(path, other):
            raise FormatError(f"{path}: on this disk it is the file {other}; rename one output")
        files.write_atomically(path, artifact.content)
