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
    """A folder with an `ingot.toml`, or that of a source file which is no manifest's entry."""

    root: Path
    entry: Path
    build: Path
    manifest: Path | None
    """The nearest one. It gives a lone file its prices, providers and tool servers too."""
    is_lone_file: bool = False

    def cassettes(self, folder: files.PathLike = CASSETTES) -> Path:
        """Ingot looks beside the entry file. If nothing is there, the project's folder counts."""
        beside_entry, at_root = self.entry.parent / folder, self.root / folder
        is_only_at_root = os.path.isdir(at_root) and not os.path.isdir(beside_entry)
        return at_root if is_only_at_root else beside_entry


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
    project = _around(path)
    if project and os.path.realpath(project.entry) == os.path.realpath(path):
        return project
    return _of_lone_file(path)


def project_of(artifact: files.PathLike, ir: AgentIr) -> Project | None:
    """The project that holds the file of `ir`, and whose source may have been compiled to it."""
    folder = Path(os.path.abspath(artifact)).parent
    project = _around(artifact)
    spans = (node.source_span for node in ir.nodes if node.source_span)
    name = next((os.path.basename(span.source) for span in spans), None)
    is_entry = project and project.entry.name == name and project.build.absolute() == folder
    if name and not is_entry and folder.parts[-2:] == BUILD_FOLDER.parts:
        source = folder.parent.parent / name
        if os.path.isfile(source):
            return _of_lone_file(source)
    return project


def _around(file: files.PathLike) -> Project | None:
    """The project of the nearest manifest above `file`."""
    manifests = (folder / MANIFEST for folder in Path(os.path.abspath(file)).parents)
    return next((_of_manifest(path) for path in manifests if os.path.isfile(path)), None)


def _of_manifest(manifest: Path) -> Project:
    return Project(manifest.parent, entry_file(manifest), build_folder(manifest), manifest)


def _of_lone_file(source: Path) -> Project:
    return Project(source.parent, source, source.parent / BUILD_FOLDER, find_manifest(source), True)
