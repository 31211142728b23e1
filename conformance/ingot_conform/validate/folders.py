"""Validates the files in a folder, and skips those of other programs."""

import os
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from ingot_conform.oracle import reference
from ingot_conform.suite import layout
from ingot_conform.suite.case import Case, Run
from ingot_conform.validate import kinds, packages
from ingot_conform.validate.projects import IrFinder
from ingot_conform.validate.results import Fault, Kind, Validation
from ingot_conform.validate.single import check_file
from ingot_conform.validate.stored import Agents
from ingot_ref import parse_ir
from ingot_ref.errors import FormatError, IngotError, ReplayMismatch
from ingot_ref.formats import transcript
from ingot_ref.io import files

_FOREIGN = ("node_modules", "site-packages", "__pycache__")
_KIND_IN_A_CASE: dict[str, Kind] = {
    layout.MANIFEST: "case",
    layout.MANIFEST_EXTRA: "case-extra",
    layout.ARTIFACT: "ir",
    layout.SCRIPT: "script",
    "cassette.json": "cassette",
    "inputs.json": "inputs",
    "memory.json": "inputs",
    "events.jsonl": "events",
}


def check_folder(folder: str, kind: Kind | None, finder: IrFinder) -> Iterator[Validation]:
    """Validate a folder recursively. With `kind`, every file with its extension is of that kind."""
    suffixes = _suffixes(kind)
    for parent, folders, names in os.walk(folder, onerror=_refuse):
        folders[:] = sorted(n for n in folders if not n.startswith(".") and n not in _FOREIGN)
        if kind is None and _is_case(parent, names):
            folders.clear()
            yield from _check_case(parent, finder.max_errors)
            continue
        if kind in (None, "ir") and packages.is_package(names):
            folders.clear()
            yield from packages.check_package(parent, finder.max_errors)
            continue
        for path in _files(parent, names, suffixes):
            if found := kind or kinds.detect(path, path, is_named=False):
                yield finder.check(path, path, found)


def excuse(results: list[Validation], cases: list[str]) -> list[Validation]:
    """Return `results`, marking as valid the files that the cases in `cases` break on purpose."""
    faulty = {os.path.realpath(result.file): result for result in results if not result.valid}
    excused = {path for folder in cases if faulty for path in _broken_on_purpose(folder, faulty)}
    return [
        replace(result, valid=True, on_purpose=True)
        if not result.valid and os.path.realpath(result.file) in excused
        else result
        for result in results
    ]


def _suffixes(kind: Kind | None) -> tuple[str, ...]:
    if kind is None:
        return (".json", ".toml", transcript.SUFFIX, *kinds.LINE_SUFFIXES)
    if kind == "transcript":
        return (transcript.SUFFIX,)
    if kind in kinds.STREAMS:
        return kinds.LINE_SUFFIXES
    return (".toml",) if kind in kinds.TOML else (".json",)


def _refuse(error: OSError) -> None:
    raise FormatError(f"{error.filename}: {error.strerror}")


def _files(parent: str, names: list[str], suffixes: tuple[str, ...]) -> Iterator[str]:
    chosen = (n for n in sorted(names) if n.lower().endswith(suffixes) and not n.startswith("."))
    return filter(os.path.isfile, (os.path.join(parent, name) for name in chosen))


def _is_case(folder: str, names: list[str]) -> bool:
    path = os.path.join(folder, layout.MANIFEST)
    if layout.MANIFEST not in names:
        return False
    return layout.ARTIFACT in names or kinds.detect(path, path, is_named=False) == "case"


def _check_case(folder: str, max_errors: int) -> Iterator[Validation]:
    """Validate a case folder. A file's name gives its kind, and goldens must match the IR."""
    case, unreadable = None, None
    try:
        case = _read_case(folder)
    except IngotError as error:
        unreadable = error
    runs = {
        os.path.normpath(os.path.join(folder, layout.run_prefix(number), "expected")): run
        for number, run in enumerate(case.runs if case else ())
    }
    results: list[Validation] = []
    for parent, folders, names in os.walk(folder, onerror=_refuse):
        is_expected = os.path.basename(parent) == "expected"  # Its `outputs` may be anything.
        folders[:] = [] if is_expected else sorted(folders)
        run = runs.get(os.path.normpath(parent))
        outcome = run.terms.outcome if run else None
        # If the IR is invalid, do not report its errors again for the golden.
        agents = _agents(run) if run and all(r.valid for r in results if r.kind == "ir") else None
        for path in _files(parent, names, _suffixes(None)):
            kind = _KIND_IN_A_CASE.get(os.path.basename(path)) or kinds.detect(path, path, False)
            if kind:
                results.append(check_file(path, path, kind, agents, max_errors, outcome))
    is_explained = not all(result.valid for result in results)
    for result in results:
        if result.kind == "case" and unreadable and not is_explained:
            result = replace(result, valid=False, errors=[Fault(1, "", str(unreadable))])
        yield result


def _read_case(folder: str) -> Case:
    case = layout.read_case("", folder, layout.read_manifest(folder), goldens=False)
    for number in range(len(case.runs)):
        golden = os.path.join(folder, layout.run_prefix(number), "expected", "events.jsonl")
        with files.naming(golden):
            os.stat(golden)
    return case


def _agents(run: Run) -> Agents | None:
    with suppress(IngotError):
        root = parse_ir(run.artifact)
        others = {agent.agent: agent for agent in map(parse_ir, run.agents.values())}
        return Agents(root, others | {root.agent: root})
    return None


def _broken_on_purpose(folder: str, faulty: dict[str, Validation]) -> Iterator[str]:
    """Yield the paths of the files that the case in `folder` expects a runtime to reject."""
    with suppress(IngotError):
        case = _read_case(folder)
        for number, run in enumerate(case.runs):
            own = os.path.join(folder, layout.run_prefix(number))
            home = own if os.path.exists(own + layout.ARTIFACT) else folder
            names = (layout.ARTIFACT, *(f"agents/{name}" for name in run.agents))
            artifact, *agents = (os.path.realpath(os.path.join(home, name)) for name in names)
            cassette = os.path.realpath(own + run.terms.cassette)
            if "ill-formed" in run.terms.accepts:
                yield from (artifact, *agents, cassette)
            if "failure-event" in run.terms.accepts and _fails_at_start_up(faulty.get(artifact)):
                yield artifact
            if cassette in faulty and run.terms.outcome == "failed":
                error = list(reference.play(case))[number].error
                if error and isinstance(error.root_cause, ReplayMismatch):
                    yield cassette


def _fails_at_start_up(result: Validation | None) -> bool:
    """Return whether a run would find all of an IR's errors before its first event."""
    declarations = ("inputs.", "persistent.", "types.")
    return result is not None and all(e.field.startswith(declarations) for e in result.errors)
