"""Reads files as editors save them, and writes files atomically."""

import codecs
import errno
import io
import os
import re
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO, TypeAlias, TypeVar

from ingot_ref import limits
from ingot_ref.errors import FormatError
from ingot_ref.io import jsonio

PathLike: TypeAlias = str | os.PathLike[str]
T = TypeVar("T")

_PIECE_BYTES = 2**20
_IS_WINDOWS = os.name == "nt"
_PAUSES_FOR_A_READER = (0.01, 0.04, 0.15, 0.3, 0.5, 1, 1)
_NOT_ON_WINDOWS = (
    r"(?is)(con|prn|aux|nul|(com|lpt)[1-9¹²³]|conin\$|conout\$) *(\..*)?"  # Devices.
    r'|.*[<>:"|?*\0-\x1f].*|.*[. ]'
)


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Turn any error while reading or writing `path` into a `FormatError` that names the file."""
    try:
        yield
    except OSError as error:
        raise FormatError(f"{path}: {error.strerror}") from None
    except FormatError as error:
        raise FormatError(f"{path}: {error}", error.line).about(*error.names) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FormatError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None
    except ValueError as error:
        raise FormatError(f"{path}: {error}") from None
    except MemoryError:
        raise FormatError(f"{path}: too large for the available memory") from None


def read_bytes(path: PathLike) -> bytes:
    """Return a file's bytes, or raise `FormatError` if it is unreadable or too large."""
    with naming(path), open(path, "rb", buffering=0) as file:  # A buffer doubles the system calls.
        status = os.fstat(file.fileno())
        size = status.st_size
        data = b"" if size > limits.FILE_BYTES else file.read(size + 1)
        if size <= limits.FILE_BYTES and not (stat.S_ISREG(status.st_mode) and len(data) == size):
            # A pipe or a growing file has no reliable size, so read the rest.
            data += io.BufferedReader(file).read(limits.FILE_BYTES + 1)
        if max(size, len(data)) > limits.FILE_BYTES:
            raise FormatError(f"larger than the limit of {limits.FILE_BYTES >> 20} MiB")
        return data


def read_text(path: PathLike) -> bytes:
    """Return the bytes of a UTF-8 file, without any byte order mark."""
    data = read_bytes(path)
    if not data.isascii():
        with naming(path):
            data.decode()
    return data.removeprefix(codecs.BOM_UTF8)


def read_json(path: PathLike, kind: type[T]) -> T:
    """Read a JSON file as a `kind`. Any error is a `FormatError` that names the file."""
    data = read_bytes(path).removeprefix(codecs.BOM_UTF8)
    with naming(path):
        try:
            return jsonio.decode(data, kind)
        except FormatError:
            data.decode()  # If the file is not UTF-8, this raises an error with a clearer message.
            raise


def read_toml(path: PathLike, kind: type[T]) -> T:
    """Read a TOML file as a `kind`. Any error is a `FormatError` that names the file."""
    import tomllib  # Most commands read no TOML.

    text = read_text(path).decode()
    with naming(path):
        try:
            return jsonio.convert(tomllib.loads(text), kind)
        except RecursionError:
            raise FormatError("nested too deeply") from None


def numbered_lines(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield the number and bytes of each non-blank line of a JSONL file.

    Line endings and a byte order mark are removed. Only LF ends a line, because U+2028 and U+0085
    are ordinary characters in a JSON string.
    """
    for number, line in enumerate(iter(lambda: file.readline(_PIECE_BYTES), b""), 1):
        if len(line) == _PIECE_BYTES:
            line = _whole_line(file, line, number)
        if number == 1:
            if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise FormatError("this is UTF-16, not UTF-8; save the file as UTF-8", 1)
            line = line.removeprefix(codecs.BOM_UTF8)
        if not line.isspace() and line:
            yield number, line.rstrip(b"\r\n")


def _whole_line(file: IO[bytes], start: bytes, number: int) -> bytes:
    """Read the rest of a long line in pieces, and fail if it exceeds the size limit.

    A single `readline` would need twice the limit in memory to find that out.
    """
    pieces = [start]
    while pieces[-1] and not pieces[-1].endswith(b"\n"):
        if len(pieces) * _PIECE_BYTES > limits.FILE_BYTES:
            raise FormatError(f"line {number} is longer than {limits.FILE_BYTES >> 20} MiB", number)
        pieces.append(file.readline(_PIECE_BYTES))
    return b"".join(pieces)


def write_atomically(path: PathLike, data: bytes, as_private_as: PathLike | None = None) -> None:
    """Replace `path` in one step, creating its folder if needed. A symbolic link is followed.

    The new file is no more readable by others than the old file, or than the file `as_private_as`.
    """
    with naming(path):
        mode = _mode(path)
        if mode is not None and not stat.S_ISREG(mode):  # A device or a pipe must stay one.
            with open(path, "wb") as file:
                file.write(data)
            return
        target = os.path.realpath(path) if os.path.islink(path) else path
        draft = draft_beside(target)
        try:
            with create_private(draft, path, as_private_as) as file:
                file.write(data)
                # The old file may be the only copy, so sync before replacing it.
                if mode is not None:
                    if not _IS_WINDOWS:  # Windows could not remove a read-only temporary file.
                        os.chmod(draft, stat.S_IMODE(mode) & ~_withheld(as_private_as))
                    file.flush()
                    os.fsync(file.fileno())
            rename(draft, target)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)


def create_private(path: PathLike, *like: PathLike | None, buffering: int = -1) -> IO[bytes]:
    """Create a file for writing, with permissions no wider than those of any file in `like`."""
    mode = 0o666
    for other in like:
        mode &= ~_withheld(other)
    return open(path, "xb", buffering, opener=lambda name, flags: os.open(name, flags, mode))


def _withheld(path: PathLike | None) -> int:
    """Return the permissions that the file withholds from its group and from others."""
    mode = None if path is None else _mode(path)
    return 0 if mode is None else ~mode & 0o077


def create_folder(path: PathLike, contents: Mapping[str, bytes]) -> None:
    """Create a folder atomically. `contents` maps each file's relative path to its bytes."""
    import shutil  # It is slow to import, and few commands need it.

    with naming(path):
        draft = draft_beside(path)
        try:
            for name, data in contents.items():
                os.makedirs(os.path.dirname(place := os.path.join(draft, name)), exist_ok=True)
                with open(place, "xb") as file:
                    file.write(data)
            rename(draft, path)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def rename(source: PathLike, target: PathLike) -> None:
    """Rename like `os.replace`, but retry for a few seconds on Windows.

    Windows refuses while a reader or a virus scanner has either file open.
    """
    if not _IS_WINDOWS:
        return os.replace(source, target)
    for pause in _PAUSES_FOR_A_READER:
        try:
            return os.replace(source, target)
        except PermissionError:
            time.sleep(pause)
    raise PermissionError(errno.EACCES, "it is read-only, or open in another program")


def is_name_on_windows(name: str) -> bool:
    """Return whether Windows allows this file name. Data written to `nul.md` would be lost."""
    return not re.fullmatch(_NOT_ON_WINDOWS, name)


def draft_beside(path: PathLike) -> str:
    """Return an unused temporary path next to `path`, creating its folder if needed."""
    folder = os.path.dirname(path) or "."
    os.makedirs(folder, exist_ok=True)
    return os.path.join(folder, f".{os.urandom(8).hex()}.tmp")


def _mode(path: PathLike) -> int | None:
    try:
        return os.stat(path).st_mode
    except FileNotFoundError:
        return None
