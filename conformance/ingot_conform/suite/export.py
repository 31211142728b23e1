"""Exports a suite as self-contained cases, in the layout of Ingot's runner where possible."""

import os
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ingot_conform import bundled
from ingot_conform.errors import CannotJudge
from ingot_conform.suite import layout, selection
from ingot_conform.suite.case import FLAT_SEPARATOR, Case, with_runs
from ingot_conform.suite.versions import NEWEST
from ingot_conform.suite.versions.cases import presented
from ingot_ref.io import files


def export(
    entries: list[selection.Entry], folder: files.PathLike, spec: str = NEWEST
) -> dict[str, int]:
    """Write the cases and the vectors under `folder`. Return the number of cases by subfolder."""
    parts: dict[str, dict[str, dict[str, bytes]]] = {selection.CASES: {}, selection.EXTENDED: {}}
    for entry in entries:
        case = _self_contained(presented(entry.load(), spec))
        name = case.name.replace("/", FLAT_SEPARATOR)
        is_advice = case.manifest.basis == "advice"  # Ingot's runner would call it a failure.
        if case.is_extended or case.manifest.then or case.manifest.contract or is_advice:
            parts[selection.EXTENDED][name] = layout.case_files(case)
        else:
            parts[selection.CASES][name] = layout.case_files(case) | _split_manifest(case)
    contents = {
        os.path.join(part, name, path): data
        for part, cases in parts.items()
        for name, own in cases.items()
        for path, data in own.items()
    }
    for vectors in sorted(Path(bundled.VECTORS).iterdir()):
        contents[os.path.join("vectors", vectors.name)] = vectors.read_bytes()
    _refuse_to_overwrite(folder, contents)
    layout.write_files(folder, contents)
    return {part: len(cases) for part, cases in parts.items()}


def _self_contained(case: Case) -> Case:
    own = [replace(run, terms=replace(run.terms, cassette="cassette.json")) for run in case.runs]
    return with_runs(case, own)


def _split_manifest(case: Case) -> dict[str, bytes]:
    """Return a `case.toml` with only the keys that Ingot knows, and an extra file for ours."""
    manifest = case.manifest
    theirs = {"what": manifest.what, "pins": manifest.rules, "outcome": manifest.outcome}
    if manifest.names:
        theirs["failure-names"] = manifest.names[0]
    keys = msgspec.to_builtins(manifest)
    ours = {key: value for key, value in keys.items() if key not in theirs}
    if len(manifest.names) > 1:
        ours["failure-names"] = manifest.names
    extra = {layout.MANIFEST_EXTRA: layout.toml(ours)} if ours else {}
    return {layout.MANIFEST: layout.toml(theirs), **extra}


def _refuse_to_overwrite(folder: files.PathLike, contents: dict[str, bytes]) -> None:
    """Refuse to overwrite a file that differs, since the user may have edited it."""
    for name, data in contents.items():
        path = os.path.join(folder, name)
        if os.path.lexists(path):
            with files.naming(path), open(path, "rb") as file:
                if file.read() != data:
                    raise CannotJudge(f"{path} exists and differs; export to an empty folder")
