"""Reading files as people save them, and writing files so that none is ever half replaced."""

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
    """Turn a fault met while reading or writing `path` into an error that names it."""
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
        raise FormatError(f"{path}: too large for the memory that there is") from None


def read_bytes(path: PathLike) -> bytes:
    with naming(path), open(path, "rb", buffering=0) as file:  # A buffer doubles the system calls.
        status = os.fstat(file.fileno())
        size = status.st_size
        data = b"" if size > limits.FILE_BYTES else file.read(size + 1)
        if size <= limits.FILE_BYTES and not (stat.S_ISREG(status.st_mode) and len(data) == size):
            data += io.BufferedReader(file).read(limits.FILE_BYTES + 1)  # It has no true size.
        if max(size, len(data)) > limits.FILE_BYTES:
            raise FormatError(f"larger than the limit of {limits.FILE_BYTES >> 20} MiB")
        return data


def read_text(path: PathLike) -> bytes:
    """The bytes of a UTF-8 file, without a byte order mark."""
    data = read_bytes(path)
    if not data.isascii():
        with naming(path):
            data.decode()
    return data.removeprefix(codecs.BOM_UTF8)


def read_json(path: PathLike, kind: type[T]) -> T:
    data = read_bytes(path).removeprefix(codecs.BOM_UTF8)
    with naming(path):
        try:
            return jsonio.decode(data, kind)
        except FormatError:
            data.decode()  # The parser refuses what is not UTF-8, but this says what to do.
            raise


def read_toml(path: PathLike, kind: type[T]) -> T:
    import tomllib  # Most commands read no TOML.

    text = read_text(path).decode()
    with naming(path):
        try:
            return jsonio.convert(tomllib.loads(text), kind)
        except RecursionError:
            raise FormatError("nested too deeply") from None


def numbered_lines(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """The lines of a JSONL file that are not blank, without line endings or a byte order mark.

    Only LF ends a line: U+2028 and U+0085 are ordinary characters in a JSON string.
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
    """`readline` would need twice the limit in memory to find that a line is past it."""
    pieces = [start]
    while pieces[-1] and not pieces[-1].endswith(b"\n"):
        if len(pieces) * _PIECE_BYTES > limits.FILE_BYTES:
            raise FormatError(f"line {number} is longer than {limits.FILE_BYTES >> 20} MiB", number)
        pieces.append(file.readline(_PIECE_BYTES))
    return b"".join(pieces)


def write_atomically(path: PathLike, data: bytes, as_private_as: PathLike | None = None) -> None:
    """Replace `path` in one step, creating its folder if need be. A link stays a link.

    Nobody may read the new file who could not read the old one, or the file `as_private_as`.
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
                if mode is not None:  # What it replaces may be the only copy.
                    if not _IS_WINDOWS:  # There a read-only draft could not be removed.
                        os.chmod(draft, stat.S_IMODE(mode) & ~_withheld(as_private_as))
                    file.flush()
                    os.fsync(file.fileno())
            rename(draft, target)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)


def create_private(path: PathLike, *like: PathLike | None, buffering: int = -1) -> IO[bytes]:
    """Open a new file to write, which is as private from the start as each of the files `like`."""
    mode = 0o666
    for other in like:
        mode &= ~_withheld(other)
    return open(path, "xb", buffering, opener=lambda name, flags: os.open(name, flags, mode))


def _withheld(path: PathLike | None) -> int:
    """Return the permissions that the file withholds from its group and from others."""
    mode = None if path is None else _mode(path)
    return 0 if mode is None else ~mode & 0o077


def create_folder(path: PathLike, contents: Mapping[str, bytes]) -> None:
    """A new folder with all of these files, by their paths within it, or no folder at all."""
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
    """`os.replace`. Windows refuses while either is open, as to a reader or a virus scanner."""
    if not _IS_WINDOWS:
        return os.replace(source, target)
    for pause in _PAUSES_FOR_A_READER:
        try:
            return os.replace(source, target)
        except PermissionError:
            time.sleep(pause)
    raise PermissionError(errno.EACCES, "it is read-only, or open in another program")


def is_name_on_windows(name: str) -> bool:
    """Whether a file can have this name there. What goes to `nul.md` would be lost."""
    return not re.fullmatch(_NOT_ON_WINDOWS, name)


def draft_beside(path: PathLike) -> str:
    """An unused hidden name that can be renamed to `path`. Its folder is created if need be."""
    folder = os.path.dirname(path) or "."
    os.makedirs(folder, exist_ok=True)
    return os.path.join(folder, f".{os.urandom(8).hex()}.tmp")


def _mode(path: PathLike) -> int | None:
    try:
        return os.stat(path).st_mode
    except FileNotFoundError:
        return None
