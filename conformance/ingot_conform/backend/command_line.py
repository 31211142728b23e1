"""Turning `--backend` into a program, its arguments and its environment."""

import os
import re
import shlex
import shutil
import sys

from ingot_conform.errors import CannotJudge
from ingot_ref.errors import FormatError
from ingot_ref.project import manifest

_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""")
_NEEDS_A_SHELL = re.compile(r"[|&;<>]+|^\s*\w+=")


def split(command: str) -> list[str]:
    # On Windows a backslash is part of a path, and escapes nothing.
    quoted = command.replace("\\", "\\\\") if sys.platform == "win32" else command
    try:
        words = [os.path.expanduser(word) for word in shlex.split(quoted)]
    except ValueError as error:
        raise CannotJudge(f"the backend command `{command}` cannot be read: {error}") from None
    if not words:
        raise CannotJudge("the backend command is empty")
    if syntax := _NEEDS_A_SHELL.search(_QUOTED.sub("_", quoted)):
        raise CannotJudge(
            f"no shell runs the backend command, so `{syntax[0].strip()}` means nothing there; "
            """use a script, `env NAME=VALUE CMD`, or sh -c 'CMD "$1"' sh"""
        )
    program = shutil.which(words[0])
    if program is None:
        raise CannotJudge(f"the backend `{words[0]}` {_why_not_found(words[0])}")
    return [os.path.abspath(program), *words[1:]]


def _why_not_found(name: str) -> str:
    if not os.path.isfile(name):
        return "was not found"
    return f"is not on PATH; write ./{name}" if os.access(name, os.X_OK) else "is not executable"


def environment() -> dict[str, str]:
    """Ours, less the keys of well-known model vendors and those that `ingot.toml` names."""
    try:
        return manifest.load_keys(manifest.find_manifest()).environment()
    except FormatError as error:
        raise CannotJudge(f"{error}. It may name keys that a backend must not get") from None
