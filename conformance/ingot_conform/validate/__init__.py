"""Checking Ingot's files and ours, strictly. docs/validate.md is the guide.

Read it in this order:

    kinds.py, folders.py, single.py  which files there are, and what each is
    projects.py, packages.py         the IR that a file belongs to, and the IR in a package
    formats.py, shape.py, places.py  the schemas, their objections in words, and on which lines
    documents.py, stored.py          what a document means
    streams/                         how a stream or a record is put together, and what a run may do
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

    `kind` overrides what the content says. `ir` is the document that streams, cassettes, snapshots
    and memory stores must fit; without it, each file's own is looked for. A source that cannot be
    read, or having nothing to validate, raises `FormatError`.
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
        note = f"it is {what}, which is for `ingot` to judge"
        return Validation(file=name, kind=None, valid=True, checked=False, notes=[note])
    return finder.check(path, name, kind or kinds.detect(path, name, is_named=True))


@contextmanager
def _on_disk(source: Source) -> Iterator[tuple[str, str]]:
    """A path that can be read twice, as a pipe cannot, and what to call it."""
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
