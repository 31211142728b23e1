"""Writing report files without overwriting anything but an earlier report."""

import os
import stat
import sys
import tempfile
from collections.abc import Callable
from typing import IO

from ingot_conform.errors import CannotJudge
from ingot_ref.io import files
from ingot_ref.io.terminals import escape_controls


def identity(path: str) -> object:
    """Return a value that is equal for any two paths to one file, which need not exist yet."""
    found = _stat(path)
    return (found.st_dev, found.st_ino) if found else os.path.normcase(os.path.realpath(path))


def is_stdout(path: str) -> bool:
    return _standard_stream(path) is sys.stdout.buffer


def is_discarded(path: str) -> bool:
    return identity(path) == identity(os.devnull)


def is_job_summary(path: str) -> bool:
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    return identity(path) == identity(summary) if summary else False


def check(path: str, form: str, is_ours: Callable[[str], bool]) -> None:
    """Refuse a `path` that cannot be written, or that holds anything but an earlier `form`."""
    if _standard_stream(path):
        return
    with files.naming(path):
        if os.path.isdir(path) or not os.path.basename(path):
            raise CannotJudge(f"`{path}` is not the name of a file; {form} needs one")
        if os.path.exists(path) and not os.access(path, os.W_OK):
            raise CannotJudge(f"{path}: it is read-only")
        if _is_added_to(path):
            return
        if os.path.exists(path) and os.path.getsize(path) and not is_ours(path):
            raise CannotJudge(
                f"{path} exists and is not {form} from ingot-conform, so it is left as it is; "
                "delete it, or choose another name"
            )
        folder = os.path.dirname(os.path.realpath(path))
        while not os.path.lexists(folder) and folder != os.path.dirname(folder):
            folder = os.path.dirname(folder)
        tempfile.TemporaryFile(dir=folder).close()


def write(path: str, data: bytes) -> None:
    if stream := _standard_stream(path):
        stream.write(data)
        stream.flush()
    elif _is_added_to(path):
        with files.naming(path), open(path, "ab") as file:
            file.write(escape_controls(data) if file.isatty() else data)
    else:
        files.write_atomically(path, data)


def _is_added_to(path: str) -> bool:
    """Return whether `path` is appended to: a device, a pipe or a job's shared summary."""
    found = _stat(path)
    return found is not None and (not stat.S_ISREG(found.st_mode) or is_job_summary(path))


def _standard_stream(path: str) -> IO[bytes] | None:
    """Return the standard stream that `path` names, even if the shell sent it to a file."""
    if path == "-":
        return sys.stdout.buffer
    found = None if is_discarded(path) else _stat(path)
    for stream in (sys.stdout, sys.stderr):
        if found and os.path.samestat(found, os.fstat(stream.fileno())):
            return stream.buffer
    return None


def _stat(path: str) -> os.stat_result | None:
    return os.stat(path) if os.path.exists(path) else None
