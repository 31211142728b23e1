"""From the drafts to the files under conformance/cases/ and cassettes/."""

import importlib
import json
import pkgutil
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from corpus import ROOT, areas, live
from corpus.claims import ROW_LISTS
from corpus.drafts import Draft, FaultyCase
from ingot_conform.suite import layout
from ingot_conform.suite.case import Case, Run, with_runs
from ingot_ref.io import jsonio

CASES, CASSETTES = "conformance/cases", "cassettes"
_EMPTY = jsonio.as_given(
    {"cassetteVersion": "0.3", "agent": "conformance.Main", "interactions": []}
)


def drafts() -> Iterator[Draft]:
    for package in (areas, live):
        for area in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            module = importlib.import_module(area.name)
            yield from (value for value in vars(module).values() if isinstance(value, Draft))


def corpus_files() -> dict[str, bytes]:
    """Every generated file, by its path from the root of the checkout."""
    contents: dict[str, bytes] = {}
    recordings = {_EMPTY: f"{CASSETTES}/empty.json"}
    faults = []
    for draft in drafts():
        try:
            case = _sharing_cassettes(draft.build(), recordings)
        except FaultyCase as fault:
            faults.append(f"{draft.name}: {fault}")
            continue
        for path, data in layout.case_files(case).items():
            if "../" not in path:
                contents[f"{CASES}/{case.name}/{path}"] = data
    if faults:
        raise FaultyCase("\n".join(faults))
    return contents | {path: data for data, path in recordings.items()}


def _sharing_cassettes(case: Case, recordings: dict[bytes, str]) -> Case:
    """`case` with its cassettes in `recordings`, each named for the first case that replays it."""
    runs = []
    for number, run in enumerate(case.runs):
        recording = _recording(run)
        # One that may be broken on purpose stays with its case, so all of cassettes/ is valid.
        # So does a live case's, which no backend is given.
        if recording == _EMPTY or not ("ill-formed" in run.terms.accepts or run.script):
            suffix = f"-then-{number}" if number else ""
            path = recordings.setdefault(recording, f"{CASSETTES}/{case.name}{suffix}.json")
            depth = f"{CASES}/{case.name}/{layout.run_prefix(number)}".count("/")
            run = replace(run, terms=replace(run.terms, cassette="../" * depth + path))
        runs.append(run)
    return with_runs(case, runs)


def _recording(run: Run) -> bytes:
    try:
        cassette = json.loads(run.cassette)
    except ValueError:
        return run.cassette
    is_empty = not any(cassette.get(rows) for rows in ROW_LISTS)
    return _EMPTY if is_empty and cassette["agent"] == "conformance.Main" else run.cassette


def stale_paths(contents: dict[str, bytes], root: Path = ROOT) -> list[str]:
    """The files that are missing, differ or should not be there."""
    on_disk = {
        path.relative_to(root).as_posix(): path.read_bytes()
        for folder in (CASES, CASSETTES)
        for path in (root / folder).rglob("*")
        if path.is_file()
    }
    return sorted(path for path in on_disk | contents if on_disk.get(path) != contents.get(path))


def mend(paths: list[str], contents: dict[str, bytes], root: Path = ROOT) -> None:
    layout.write_files(root, {path: contents[path] for path in paths if path in contents})
    for path in (root / path for path in paths if path not in contents):
        path.unlink()
        while not any((path := path.parent).iterdir()):
            path.rmdir()
