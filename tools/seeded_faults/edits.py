"""The mistakes in edits.txt, each put in by swapping the code of the functions that it changes."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType

import msgspec

import ingot_ref.adapter

_PACKAGE = Path(ingot_ref.adapter.__file__).parent


class Edit(msgspec.Struct, frozen=True):
    clause: str
    path: Path
    old: str
    new: str

    def swaps(self) -> list[tuple[FunctionType, CodeType]]:
        """Each function that it changes, with its new code. None if the text is gone."""
        source = self.path.read_text("utf-8")
        before, after = (
            _codes(compile(text, self.path, "exec"))
            for text in (source, source.replace(self.old, self.new, 1))
        )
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
    sound = [(function, function.__code__) for function, _ in swaps]
    try:
        for function, code in swaps:
            function.__code__ = code
        yield
    finally:
        for function, code in sound:
            function.__code__ = code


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
