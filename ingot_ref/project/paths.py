"""Where a project keeps its source, its build and the files that its runs write."""

import os
import re
from pathlib import Path

from ingot_ref.io import files
from ingot_ref.io.jsonio import Structure

BUILD_FOLDER = Path("target", "ingot")


class _BuildSettings(Structure, frozen=True, rename="kebab"):
    entry: str = "main.ing"
    out_dir: str = str(BUILD_FOLDER)


class _BuildTable(Structure, frozen=True):
    build: _BuildSettings = _BuildSettings()


def build_folder(manifest: Path | None, artifact: Path | None = None) -> Path:
    """Return the folder for run records, memory stores and snapshots."""
    if artifact and Path(os.path.abspath(artifact)).parent.parts[-2:] == BUILD_FOLDER.parts:
        return artifact.parent
    if manifest is None:
        return BUILD_FOLDER
    folder = manifest.parent / files.read_toml(manifest, _BuildTable).build.out_dir
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder


def entry_file(manifest: Path) -> Path:
    return manifest.parent / files.read_toml(manifest, _BuildTable).build.entry


def memory_path(build: Path, agent: str) -> Path:
    return build / "memory" / _file_name(agent)


def journal_notes(build: Path) -> Path:
    """Return the folder where each recording in progress notes the path of its journal."""
    return build.absolute() / "recordings"


def snapshot_path(build: Path, agent: str, label: str) -> Path:
    return build / "snapshots" / _file_name(f"{agent}-{label}")


def _file_name(name: str) -> str:
    name = re.sub(r"[^A-Za-z0-9._-]", "_", name) + ".json"
    return f"_{name}" if os.name == "nt" and not files.is_name_on_windows(name) else name
