"""The mistakes in edits.txt, each put in by swapping the code of the functions that it changes."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import msgspec

import ingot_ref.adapter

_PACKAGE = Path(ingot_ref.adapter.__file__).parent


class Edit(msgspec.Struct, frozen=True):
    clause: str
    path: Path
    old: str
    new: str

    def swaps(self) -> list[tuple[FunctionType, CodeType]]:
        """Each function that it changes, with its new code. None if it no longer fits the file."""
        source = self.path.read_text("utf-8")
        before = _codes(compile(source, self.path, "exec"))
        try:
            after = _codes(compile(source.replace(self.old, self.new, 1), self.path, "exec"))
        except SyntaxError:
            return []
        return [
            (function, after[place])
            for function in _functions().get(str(self.path), [])
            if (place := _place(function.__code__)) in before and before[place] != after[place]
        ]


def read() -> dict[str, Edit]:
    """By a name such as `edits.txt:12`."""
    edits, path = {}, _PACKAGE
    lines = Path(__file__).with_suffix(".txt").read_text("utf-8").splitlines()
    for number, line in enumerate(lines, 1):
        if line.startswith("@ "):
            path = _PACKAGE / line[2:]
        elif line and not line.startswith("#"):
            clause, old, new = (part.strip() for part in line.split(" ::"))
            edits[f"edits.txt:{number}"] = Edit(clause, path, old, new)
    return edits


@contextmanager
def swapped(swaps: list[tuple[FunctionType, CodeType]]) -> Iterator[None]:
    originals = [(function, function.__code__) for function, _ in swaps]
    try:
        for function, code in swaps:
            function.__code__ = code
        yield
    finally:
        for function, code in originals:
            function.__code__ = code
        for cached in _caches():  # They may hold what the faulty code gave.
            cached.cache_clear()


@cache
def _caches() -> list[Any]:
    modules = [module for name, module in sys.modules.items() if name.startswith("ingot_ref.")]
    return [one for own in modules for one in vars(own).values() if hasattr(one, "cache_clear")]


def _place(code: CodeType) -> tuple[str, int]:
    return code.co_qualname, code.co_firstlineno


def _codes(code: CodeType) -> dict[tuple[str, int], CodeType]:
    inner = (_codes(one) for one in code.co_consts if isinstance(one, CodeType))
    return {_place(code): code} | {place: one for codes in inner for place, one in codes.items()}


@cache
def _functions() -> dict[str, list[FunctionType]]:
    """By file. Closures and lambdas in tables have no name to be found by."""
    found: dict[str, list[FunctionType]] = {}
    for one in gc.get_objects():
        if type(one) is FunctionType:
            found.setdefault(one.__code__.co_filename, []).append(one)
    return found
