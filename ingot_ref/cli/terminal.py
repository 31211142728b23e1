"""The command's two streams. A reader that goes away costs a run nothing."""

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
    """Exactly `text` for a pipe or a file. A terminal gets it with its escapes disarmed."""
    if sys.stdout and sys.stdout.isatty():
        text = printable_lines(escape_controls(text.encode()).decode())  # JSON stays JSON.
    out(text.encode())


def err(data: bytes) -> None:
    status("")
    _write(sys.stderr, data)


def status(line: str) -> None:
    """A line that the next output on stderr replaces. Only a terminal gets it."""
    global _status
    if line != _status and sys.stderr and sys.stderr.isatty():
        _write(sys.stderr, f"\r{' ' * len(_status)}\r{line}".encode())
        _status = line


def say(line: str) -> None:
    """One line on stderr. Whatever it quotes, it cannot pass for an event or move the cursor."""
    err(f"{printable(line)}\n".encode())


@contextmanager
def stdout_held_back() -> Iterator[None]:
    """Send stdout to stderr. What a tool prints, or a program that it runs, is not an artifact."""
    with ExitStack() as undo:
        with suppress(OSError):  # Either may have been closed before we started.
            saved = os.dup(1)
            undo.callback(os.close, saved)
            undo.callback(os.dup2, saved, 1)
            os.dup2(2, 1)
        with redirect_stdout(sys.stderr):
            yield


def printable_lines(text: str) -> str:
    """`text` with its line breaks and tabs, but nothing else that a terminal would obey."""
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
