"""Replaces a case with a new version of it, for `add --update`."""

import os
import shutil
from pathlib import Path

import msgspec

from ingot_conform.suite import layout
from ingot_conform.suite.case import Case
from ingot_ref.io import files


def replace_case(folder: str, old: Case, new: Case) -> None:
    """Replace the case's folder as a whole, keeping unrelated files and comments in `case.toml`."""
    root = Path(os.path.realpath(folder))
    with files.naming(folder):
        present = {p.relative_to(root).as_posix(): p for p in root.rglob("*") if p.is_file()}
        ours = layout.case_files(old)
        contents = {
            name: path.read_bytes()
            for name, path in present.items()
            if name not in ours and not name.startswith("expected/")
        }
    contents |= layout.case_files(new)
    contents[layout.MANIFEST] = _manifest(root / layout.MANIFEST, old, new)
    draft, earlier = files.draft_beside(root), files.draft_beside(root)
    files.create_folder(draft, contents)
    with files.naming(folder):
        try:
            files.rename(root, earlier)
            files.rename(draft, root)
        finally:
            if not root.exists():
                files.rename(earlier, root)
            shutil.rmtree(draft, ignore_errors=True)
            shutil.rmtree(earlier, ignore_errors=True)


def _manifest(path: Path, old: Case, new: Case) -> bytes:
    import tomlkit  # Only authoring writes TOML.

    document = tomlkit.parse(files.read_text(path).decode())
    before, after = (msgspec.to_builtins(case.manifest) for case in (old, new))
    for key in before.keys() - after.keys():
        del document[key]
    for key, value in after.items():
        if before.get(key) != value:
            document[key] = value
    return tomlkit.dumps(document).encode()
