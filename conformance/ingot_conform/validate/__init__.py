"""Strict validation of Ingot's files and this kit's. docs/validate.md is the guide.

Read it in this order:

    kinds.py, folders.py, single.py  finding the files, and detecting the kind of each
    projects.py, packages.py         finding the IR that a file belongs to, and the IR in a package
    formats.py, shape.py, places.py  checking a file against its schema, with messages and lines
    documents.py, stored.py          the checks that a schema cannot express
    streams/                         checking the lines of an event stream or a run record
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TypeAlias, get_args

from ingot_conform.validate import folders, kinds
from ingot_conform.validate.projects import IrFinder
from ingot_conform.validate.results import MAX_ERRORS, Fault, Kind, Summary, Validation
from ingot_conform.validate.stored import Agents
from ingot_ref.errors import FormatError
from ingot_ref.io import files
from ingot_ref.project.build_folder import load_agents

__all__ = ["Fault", "Kind", "Summary", "Validation", "validate"]

Source: TypeAlias = files.PathLike | IO[bytes]


def validate(
    *sources: Source,
    kind: Kind | None = None,
    ir: files.PathLike | None = None,
    max_errors: int = MAX_ERRORS,
) -> Summary:
    """Validate files, folders and open binary files.

    `kind` overrides the kind that is detected from the content. `ir` is the IR document that
    streams, cassettes, snapshots and memory stores must match. Without it, each file's own IR is
    looked for. Raises `FormatError` if a source cannot be read, or if there is nothing to validate.
    """
    if kind not in (None, *get_args(Kind)) or max_errors < 1:
        raise ValueError(f"`kind` must be one of {get_args(Kind)}, and `max_errors` at least 1")
    agents = None
    if ir is not None:
        by_name = load_agents(ir)
        agents = Agents(next(iter(by_name.values())), by_name)

    finder = IrFinder(agents, max_errors)
    results: list[Validation] = []
    cases: list[str] = []
    for source in sources:
        if isinstance(source, (str, os.PathLike)) and os.path.isdir(source):
            found = list(folders.check_folder(os.fspath(source), kind, finder))
            results += found
            cases += [os.path.dirname(result.file) for result in found if result.kind == "case"]
        else:
            with _on_disk(source) as (path, name):
                results.append(_check_named(path, name, kind, finder))
    if not results:
        raise FormatError(f"there is no file of a known kind in {', '.join(map(str, sources))}")
    results = folders.excuse(results, cases)
    return Summary(all(result.valid for result in results), results)


def _check_named(path: str, name: str, kind: Kind | None, finder: IrFinder) -> Validation:
    if kind is None and (what := kinds.compilers_own(path, name)):
        note = f"it is {what}, which only `ingot` can check"
        return Validation(file=name, kind=None, valid=True, checked=False, notes=[note])
    return finder.check(path, name, kind or kinds.detect(path, name, is_named=True))


@contextmanager
def _on_disk(source: Source) -> Iterator[tuple[str, str]]:
    """Yield a path for `source` and its name in messages. A pipe is copied, to be read twice."""
    if not isinstance(source, (str, os.PathLike)):
        with _copy(source, name := str(getattr(source, "name", "<stream>"))) as path:
            yield path, name
    elif os.path.isfile(name := os.fspath(source)):
        yield name, name
    else:
        with files.naming(name):
            file = open(name, "rb")  # noqa: SIM115
        with file, _copy(file, name) as path:
            yield path, name


@contextmanager
def _copy(file: IO[bytes], name: str) -> Iterator[str]:
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "copy")
        with files.naming(name), open(path, "wb") as copy:
            shutil.copyfileobj(file, copy)
        yield path
