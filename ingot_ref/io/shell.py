"""Quotes and splits command lines: for `sh`, or on Windows for cmd.exe and the C runtime."""

import os
import re
import shlex
import sys
from collections.abc import Iterable

IS_WINDOWS = sys.platform == "win32"

_PLAIN = re.compile(r"[\w+=:./\\-]+", re.ASCII)
_QUOTED_FOR_SH = r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\."""
# An apostrophe quotes only a whole word, since it is an ordinary character in a Windows path.
_IN_APOSTROPHES = r"""(?<!\S)(?:'[^']*'|"'")+(?!\S)"""
_QUOTED_FOR_WINDOWS = rf'''{_IN_APOSTROPHES}|\\[\\"]|"(?:\\.|[^"\\])*"'''


def quote(word: str) -> str:
    """Quote `word` as one argument of a command that is typed at a prompt."""
    if not IS_WINDOWS:
        return shlex.quote(word)
    if "%" not in word:
        return _quote_for_windows(word)
    # At the prompt, `%` can be escaped only outside quotes. The quotes also stop the text between
    # two `%` from being read as a variable's name.
    return "^%".join(_in_double_quotes(piece) if piece else "" for piece in word.split("%"))


def join(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))


def in_folder(folder: str, command: str) -> str:
    return f"cd {'/d ' if IS_WINDOWS else ''}{quote(folder)} && {command}"


def batch_file(folder: str, words: Iterable[str]) -> bytes:
    """Return a `.cmd` file that runs a command in `folder` and exits with the command's status."""
    place, *command = (_quote_for_windows(word).replace("%", "%%") for word in (folder, *words))
    lines = [f"cd /d {place} && {' '.join(command)}"]
    if not lines[0].isascii():  # Each line is read in the console's code page of that moment.
        lines = [
            'for /f "tokens=2 delims=:." %%p in (\'chcp\') do set "page=%%p"',
            "chcp 65001 >nul",
            *lines,
            'set "code=%errorlevel%"',
            "chcp %page% >nul",
            "exit /b %code%",
        ]
    return os.fsencode("\r\n".join(["@echo off", "setlocal", *lines, ""]))


def split(command: str) -> list[str]:
    """Split `command` into words. Raise `ValueError` if a quote is left open."""
    if not IS_WINDOWS:
        return shlex.split(command)
    if '"' in unquoted(command):
        raise ValueError("No closing quotation")
    words = re.findall(rf"(?:{_QUOTED_FOR_WINDOWS}|\S)+", command)
    return [
        shlex.split(word)[0] if re.fullmatch(_IN_APOSTROPHES, word) else _unquote_for_windows(word)
        for word in words
    ]


def unquoted(command: str) -> str:
    """Return `command` with `_` in place of each part that is quoted or escaped."""
    return re.sub(_QUOTED_FOR_WINDOWS if IS_WINDOWS else _QUOTED_FOR_SH, "_", command)


def find_program(name: str) -> str | None:
    """Return a program's absolute path, or `None`. On Windows `name` may lack `.exe` or `.cmd`."""
    import shutil  # It is slow to import, and few commands need it.

    names = [name]
    if IS_WINDOWS:  # Before Python 3.12, `which` adds no ending to a name that has a folder.
        endings = os.environ.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";")
        if os.path.splitext(name)[1].lower() not in filter(None, endings):
            names = [name + ending for ending in endings if ending]
    found = next(filter(None, map(shutil.which, names)), None)
    return os.path.abspath(found) if found else None


def _quote_for_windows(word: str) -> str:
    return word if _PLAIN.fullmatch(word) else _in_double_quotes(word)


def _in_double_quotes(word: str) -> str:
    # A quote is doubled: cmd.exe does not know `\"`, and would take it for the end of the word.
    escaped = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""')
    return f'"{escaped}"'


def _unquote_for_windows(word: str) -> str:
    """Remove Windows quoting from one word. Backslashes are special only just before a quote."""
    text, is_quoted, has_just_closed = "", False, False
    for backslashes, other in re.findall(r'(\\*)"|(\\+|[^\\"]+)', word):
        pairs, is_escaped = divmod(len(backslashes), 2)
        text += other or "\\" * pairs
        is_doubled = has_just_closed and not backslashes and not other
        if is_escaped or is_doubled:
            text += '"'
        is_mark = not other and not is_escaped
        has_just_closed = is_mark and is_quoted
        if is_mark:
            is_quoted = not is_quoted
    return text
