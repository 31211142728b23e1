"""mutmut's mutants of the semantics, each with the kind of code that it is in."""

import ast
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import chdir
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Literal, TypeAlias

from mutmut.configuration import config
from mutmut.mutation.file_mutation import create_mutations

from corpus import semantics

Place: TypeAlias = Literal["declaration", "no case", "wording", "semantics"]


@dataclass(frozen=True)
class Mutant:
    path: Path
    line: int
    place: Place
    source: str
    """The whole of the mutated file."""


def mutants(paths: Iterable[Path]) -> Iterator[Mutant]:
    _configure_mutmut()
    for path in paths:
        source = path.read_text(encoding="utf-8")
        places = _places(source)
        module, mutations, *_ = create_mutations(str(path), source)
        for mutation in mutations:
            assert mutation.source_span
            line = mutation.source_span.start_line
            place = places.get(line, "semantics")
            mutated = module.deep_replace(mutation.original_node, mutation.mutated_node)
            yield Mutant(path, line, place, module.code_for_node(mutated))


def _configure_mutmut() -> None:
    """It reads its settings once, from the working folder. The defaults are what is wanted."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("src").mkdir()
        config()


def _places(source: str) -> dict[int, Place]:
    """The lines that are not plain semantics."""
    no_case = chain(*semantics.NO_CASE.values(), semantics.SUPPORTING)
    places: dict[int, Place] = {}
    places |= dict.fromkeys(_lines(source, semantics.WORDING, with_guards=False), "wording")
    places |= dict.fromkeys(_lines(source, no_case, with_guards=True), "no case")
    for number, line in enumerate(source.splitlines(), 1):
        if re.match("|".join(semantics.DECLARATIONS), line):
            places[number] = "declaration"
    return places


def _lines(source: str, patterns: Iterable[str], *, with_guards: bool) -> set[int]:
    """The lines of each statement that starts like a pattern, and of an `if` that holds only it."""
    pattern, lines = re.compile("|".join(patterns)), source.splitlines()

    def matches(node: ast.stmt | ast.ExceptHandler) -> bool:
        match node:
            case ast.If(body=[guarded], orelse=[]) if with_guards and matches(guarded):
                return True
        return bool(pattern.match("\n".join(lines[node.lineno - 1 : node.end_lineno]).lstrip()))

    return {
        line
        for node in ast.walk(ast.parse(source))
        if isinstance(node, (ast.stmt, ast.ExceptHandler)) and matches(node)
        for line in range(node.lineno, (node.end_lineno or node.lineno) + 1)
    }
