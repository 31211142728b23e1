"""The standard streams: a terminal gets nothing that it would obey, and a pipe the exact bytes."""

import errno
import io
import re
import sys
from typing import TYPE_CHECKING, Any, BinaryIO, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

# In UTF-8: DEL, the C1 controls, the line and paragraph separators, and the controls of direction.
_OBEYED = rb"\x7f|\xc2[\x80-\x9f]|\xd8\x9c|\xe2\x80[\x8e\x8f\xa8-\xae]|\xe2\x81[\xa6-\xa9]"


def escape_controls(data: bytes) -> bytes:
    """JSON stays the same value, since such characters can stand only in its strings."""
    return re.sub(_OBEYED, lambda match: b"\\u%04x" % ord(match[0].decode()), data)


def is_terminal(stream: TextIO) -> bool:
    """On Windows `isatty` holds for NUL too. Only a console is not opened as a file there."""
    raw = getattr(stream.buffer, "raw", stream.buffer)
    return stream.isatty() and not (sys.platform == "win32" and isinstance(raw, io.FileIO))


def guard_standard_streams() -> None:
    """From now on, escape all that goes to a terminal. A pipe or a file gets the exact bytes."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream and is_terminal(stream):
            buffer: Any = _Escaping(stream.buffer)
            guarded = io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True)
            setattr(sys, name, guarded)
        elif stream and sys.platform == "win32":
            setattr(sys, name, _as_elsewhere(stream))


def _as_elsewhere(stream: TextIO) -> TextIO:
    """UTF-8 and LF, where Windows would write its ANSI code page and CRLF."""
    buffer = io.BufferedWriter(_WindowsOutput(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(buffer, "utf-8", "backslashreplace", "\n", line_buffering=True)


class _WindowsOutput(io.FileIO):
    def write(self, data: "ReadableBuffer") -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno == errno.EINVAL:  # As the C runtime reports a pipe that has closed.
                raise BrokenPipeError(errno.EPIPE, "Broken pipe") from None
            raise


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
