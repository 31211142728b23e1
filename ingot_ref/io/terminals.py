"""Keeping what JSON leaves raw, and a terminal would obey, away from any terminal."""

import io
import re
import sys
from typing import TYPE_CHECKING, Any, BinaryIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

# In UTF-8: DEL, the C1 controls, the line and paragraph separators, and the controls of direction.
_OBEYED = rb"\x7f|\xc2[\x80-\x9f]|\xd8\x9c|\xe2\x80[\x8e\x8f\xa8-\xae]|\xe2\x81[\xa6-\xa9]"


def escape_controls(data: bytes) -> bytes:
    """JSON stays the same value, since such characters can stand only in its strings."""
    return re.sub(_OBEYED, lambda match: b"\\u%04x" % ord(match[0].decode()), data)


def guard_standard_streams() -> None:
    """From now on, escape all that goes to a terminal. A pipe or a file gets the exact bytes."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream and stream.isatty():
            buffer: Any = _Escaping(stream.buffer)
            guarded = io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True)
            setattr(sys, name, guarded)


class _Escaping(io.BufferedIOBase):
    def __init__(self, terminal: BinaryIO) -> None:
        self._terminal = terminal

    def write(self, data: "ReadableBuffer") -> int:
        self._terminal.write(escape_controls(whole := bytes(data)))
        return len(whole)

    def flush(self) -> None:
        self._terminal.flush()

    def fileno(self) -> int:
        return self._terminal.fileno()

    def isatty(self) -> bool:
        return True

    def writable(self) -> bool:
        return True
