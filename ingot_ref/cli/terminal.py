"""Writing to stdout and stderr. A closed pipe does not stop a run."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from typing import TextIO

from ingot_ref.errors import FormatError
from ingot_ref.io.terminals import escape_controls
from ingot_ref.io.text import printable

FINISHED, FAILED, REFUSED, INTERRUPTED = 0, 1, 2, 130

_status = ""


def out(data: bytes) -> None:
    fault = _write(sys.stdout, data)
    if fault and not isinstance(fault, BrokenPipeError):
        raise FormatError(f"standard output: {fault.strerror}")


def out_text(text: str) -> None:
    """Write `text` to stdout. Control characters are escaped only if that is a terminal."""
    if sys.stdout and sys.stdout.isatty():
        text = printable_lines(escape_controls(text.encode()).decode())  # JSON stays JSON.
    out(text.encode())


def err(data: bytes) -> None:
    status("")
    _write(sys.stderr, data)


def status(line: str) -> None:
    """Show a line that the next output on stderr replaces, if stderr is a terminal."""
    global _status
    if line != _status and sys.stderr and sys.stderr.isatty():
        _write(sys.stderr, f"\r{' ' * len(_status)}\r{line}".encode())
        _status = line


def say(line: str) -> None:
    """Write one line to stderr, escaped so that it cannot pass for an event or move the cursor."""
    err(f"{printable(line)}\n".encode())


@contextmanager
def stdout_held_back() -> Iterator[None]:
    """Redirect stdout to stderr, so that what a tool prints is not mixed with the artifacts."""
    with ExitStack() as undo:
        with suppress(OSError):  # Either may have been closed before we started.
            saved = os.dup(1)
            undo.callback(os.close, saved)
            undo.callback(os.dup2, saved, 1)
            os.dup2(2, 1)
        with redirect_stdout(sys.stderr):
            yield


def printable_lines(text: str) -> str:
    """Return `text` with its control characters escaped, except for line breaks and tabs."""
    return re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", _escaped, text)


def _escaped(match: re.Match[str]) -> str:
    return printable(match[0])


def _write(stream: TextIO | None, data: bytes) -> OSError | None:
    if stream is None:  # It was closed before we started.
        return None
    try:
        stream.flush()
        stream.buffer.write(data)
        stream.buffer.flush()
    except OSError as error:
        # Otherwise each later write fails too, and so does the flush when Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return error
    return None
