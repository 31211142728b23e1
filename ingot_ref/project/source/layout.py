"""Where a project's files are, by Ingot's rules."""

import os
from pathlib import Path

import msgspec

from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import FormatError
from ingot_ref.hosts.manifest import MANIFEST, find_manifest
from ingot_ref.io import files
from ingot_ref.project.paths import BUILD_FOLDER, build_folder, entry_file

CASSETTES = Path("tests", "cassettes")


class Project(msgspec.Struct, frozen=True):
    """A project's paths. A lone `.ing` file that no manifest names counts as a project too."""

    root: Path
    entry: Path
    build: Path
    manifest: Path | None
    """The nearest one. It gives a lone file its prices, providers and tool servers too."""
    is_lone_file: bool = False

    def cassettes(self, folder: files.PathLike = CASSETTES) -> Path:
        """Return the cassettes' folder: beside the entry file as in Ingot, or else in the project's
        root.
        """
        beside_entry, at_root = self.entry.parent / folder, self.root / folder
        is_only_at_root = os.path.isdir(at_root) and not os.path.isdir(beside_entry)
        return at_root if is_only_at_root else beside_entry


def find_project(path: files.PathLike | None = None) -> Project:
    """Return the project of a folder or a `.ing` file, or by default the nearest project."""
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
    project = _enclosing_project(path)
    if project and os.path.realpath(project.entry) == os.path.realpath(path):
        return project
    return _of_lone_file(path)


def project_of(artifact: files.PathLike, ir: AgentIr) -> Project | None:
    """Return the project whose source the IR file at `artifact` was probably compiled from."""
    folder = Path(os.path.abspath(artifact)).parent
    project = _enclosing_project(artifact)
    spans = (node.source_span for node in ir.nodes if node.source_span)
    name = next((os.path.basename(span.source) for span in spans), None)
    is_entry = project and project.entry.name == name and project.build.absolute() == folder
    if name and not is_entry and folder.parts[-2:] == BUILD_FOLDER.parts:
        source = folder.parent.parent / name
        if os.path.isfile(source):
            return _of_lone_file(source)
    return project


def _enclosing_project(file: files.PathLike) -> Project | None:
    """Return the project of the nearest manifest above `file`."""
    manifests = (folder / MANIFEST for folder in Path(os.path.abspath(file)).parents)
    return next((_of_manifest(path) for path in manifests if os.path.isfile(path)), None)


def _of_manifest(manifest: Path) -> Project:
    return Project(manifest.parent, entry_file(manifest), build_folder(manifest), manifest)


def _of_lone_file(source: Path) -> Project:
    return Project(source.parent, source, source.parent / BUILD_FOLDER, find_manifest(source), True)
