"""Where a project's files are, by Ingot's rules."""

import os
from pathlib import Path

import msgspec

from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import FormatError
from ingot_ref.io import files
from ingot_ref.project.manifest import (
    BUILD_FOLDER,
    MANIFEST,
    build_folder,
    entry_file,
    find_manifest,
)

CASSETTES = Path("tests", "cassettes")


class Project(msgspec.Struct, frozen=True):
    """A folder with an `ingot.toml`, or that of a source file which is no manifest's entry."""

    root: Path
    entry: Path
    build: Path
    manifest: Path | None


def find_project(path: files.PathLike | None = None) -> Project:
    """The project of a folder or a `.ing` file. By default, the nearest one."""
    if path is None:
        manifest = find_manifest()
        if manifest is None:
            raise FormatError(
                f"there is no {MANIFEST} in {os.getcwd()} or above it; name a project's folder or "
                "a .ing file"
            )
        return _of_manifest(manifest)
    path = Path(path)
    if os.path.isfile(path / MANIFEST):
        return _of_manifest(path / MANIFEST)
    if os.path.isdir(path):
        raise FormatError(f"{path}: this folder has no {MANIFEST}")
    if not os.path.exists(path):
        raise FormatError(f"{path}: No such file or directory")
    if path.suffix != ".ing":
        raise FormatError(f"{path}: neither a project's folder nor a .ing file")
    if os.path.isfile(path.with_name(MANIFEST)):
        project = _of_manifest(path.with_name(MANIFEST))
        if project.entry == path:
            return project
    return _of_lone_file(path)


def project_of(artifact: files.PathLike, ir: AgentIr) -> Project | None:
    """The project that holds the file of `ir`, and whose source may have been compiled to it."""
    folder = Path(os.path.abspath(artifact)).parent
    manifest = next((m for f in (folder, *folder.parents) if (m := f / MANIFEST).is_file()), None)
    project = _of_manifest(manifest) if manifest else None
    spans = (node.source_span for node in ir.nodes if node.source_span)
    name = next((os.path.basename(span.source) for span in spans), None)
    is_entry = project and project.entry.name == name and project.build.absolute() == folder
    if name and not is_entry and folder.parts[-2:] == BUILD_FOLDER.parts:
        source = folder.parent.parent / name
        if os.path.isfile(source):
            return _of_lone_file(source)
    return project


def _of_manifest(manifest: Path) -> Project:
    return Project(manifest.parent, entry_file(manifest), build_folder(manifest), manifest)


def _of_lone_file(source: Path) -> Project:
    return Project(source.parent, source, source.parent / BUILD_FOLDER, None)
