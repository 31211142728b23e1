"""Turning `--backend` into a program, its arguments and its environment."""

import os
import re

from ingot_conform.errors import CannotJudge
from ingot_ref.errors import FormatError
from ingot_ref.hosts import manifest
from ingot_ref.io import shell

NO_WINDOWS_PROGRAM = "is no program that Windows can start; put its interpreter before it"

_NEEDS_A_SHELL = re.compile(r"[|&;<>]+|^\s*\w+=")


def split(command: str) -> list[str]:
    """Return the program's path and its arguments, or raise `CannotJudge` if it cannot run."""
    try:
        words = [os.path.expanduser(word) for word in shell.split(command)]
    except ValueError as error:
        raise CannotJudge(f"the backend command `{command}` cannot be read: {error}") from None
    if not words:
        raise CannotJudge("the backend command is empty; give the command that runs your adapter")
    if syntax := _NEEDS_A_SHELL.search(shell.unquoted(command)):
        others = "" if shell.IS_WINDOWS else """, `env NAME=VALUE CMD`, or sh -c 'CMD "$1"' sh"""
        raise CannotJudge(
            f"no shell runs the backend command, so `{syntax[0].strip()}` means nothing there; "
            f"use a script{others}"
        )
    program = shell.find_program(words[0])
    if program is None:
        raise CannotJudge(f"the backend `{words[0]}` {_why_not_found(words[0])}")
    return [program, *words[1:]]


def _why_not_found(name: str) -> str:
    if not os.path.isfile(name):
        return "was not found; give its path, or put it on PATH"
    if shell.IS_WINDOWS:
        return NO_WINDOWS_PROGRAM
    if os.access(name, os.X_OK):
        return f"is not on PATH; write ./{name}"
    return "is not executable; put its interpreter before it, or make it executable"


def environment() -> dict[str, str]:
    """Return our environment, less model vendors' keys and those that `ingot.toml` names."""
    try:
        return manifest.load_keys(manifest.find_manifest()).environment()
    except FormatError as error:
        raise CannotJudge(
            f"{error}. Fix that file first, since it may name keys that a backend must not get"
        ) from None
