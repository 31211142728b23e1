"""mutmut's mutants of the semantics."""

import ast
import re
import tempfile
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import chdir
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from libcst import SimpleString
from mutmut.configuration import config
from mutmut.mutation.file_mutation import create_mutations

from corpus import semantics


@dataclass(frozen=True)
class Mutant:
    path: Path
    line: int
    statement: range
    """The lines of the statement that it changes. A run that reaches none cannot notice it."""
    changes_a_string: bool
    source: str
    """The whole of the mutated file."""


def mutants(paths: Iterable[Path]) -> Iterator[Mutant]:
    _configure_mutmut()
    for path in paths:
        source, measured = path.read_text(encoding="utf-8"), semantics.lines(path)
        statements = [
            range(node.lineno, (node.end_lineno or 0) + 1)
            for node in ast.walk(ast.parse(source))
            if isinstance(node, ast.stmt)
        ]
        # mutmut skips a function that has a decorator, so it is shown them as comments.
        module, mutations, *_ = create_mutations(str(path), re.sub(r"(?m)^( *)@", r"\1#@", source))
        # To change and print one top-level statement is far quicker than the whole file.
        pieces = [module.code_for_node(node) for node in module.body]
        last_lines = list(accumulate(piece.count("\n") for piece in pieces))
        for mutation in mutations:
            assert mutation.source_span
            if (line := mutation.source_span.start_line) not in measured:
                continue
            at = bisect_left(last_lines, line)
            changed = module.body[at].deep_replace(mutation.original_node, mutation.mutated_node)
            mutated = "".join([*pieces[:at], module.code_for_node(changed), *pieces[at + 1 :]])
            assert mutated != "".join(pieces)
            yield Mutant(
                path,
                line,
                min((lines for lines in statements if line in lines), key=len),
                isinstance(mutation.original_node, SimpleString),
                re.sub(r"(?m)^( *)#@", r"\1@", mutated),
            )


def _configure_mutmut() -> None:
    """It reads its settings once, from the working folder. The defaults are what is wanted."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("src").mkdir()
        config()
