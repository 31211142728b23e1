"""Protects a terminal from control characters in our output. Pipes and files get exact bytes."""

import errno
import io
import re
import sys
from typing import TYPE_CHECKING, Any, BinaryIO, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

# In UTF-8: DEL, the C1 controls, the line and paragraph separators, and the controls of direction.
_CONTROLS = rb"\x7f|\xc2[\x80-\x9f]|\xd8\x9c|\xe2\x80[\x8e\x8f\xa8-\xae]|\xe2\x81[\xa6-\xa9]"


def escape_controls(data: bytes) -> bytes:
    """Replace control characters with JSON escapes.

    This does not change the value of JSON text, where such characters can appear only in strings.
    """
    return re.sub(_CONTROLS, lambda match: b"\\u%04x" % ord(match[0].decode()), data)


def is_terminal(stream: TextIO) -> bool:
    """Return whether `stream` is a real terminal.

    On Windows `isatty` is true for NUL too, but NUL is opened as a `FileIO` and a console is not.
    """
    raw = getattr(stream.buffer, "raw", stream.buffer)
    return stream.isatty() and not (sys.platform == "win32" and isinstance(raw, io.FileIO))


def guard_standard_streams() -> None:
    """Make stdout and stderr escape control characters if they are terminals."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream and is_terminal(stream):
            buffer: Any = _Escaping(stream.buffer)
            guarded = io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True)
            setattr(sys, name, guarded)
        elif stream and sys.platform == "win32":
            setattr(sys, name, _utf8_stream(stream))


def _utf8_stream(stream: TextIO) -> TextIO:
    """Return a stream that writes UTF-8 and LF, where Windows would use its code page and CRLF."""
    buffer = io.BufferedWriter(_WindowsOutput(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(buffer, "utf-8", "backslashreplace", "\n", line_buffering=True)


class _WindowsOutput(io.FileIO):
    def write(self, data: "ReadableBuffer") -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno == errno.EINVAL:  # This is how the C runtime reports a closed pipe.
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
