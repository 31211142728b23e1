"""What the tests of both packages share."""

import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
from msgspec.structs import replace

from ingot_ref.project.source import stamp
from ingot_ref.project.source.compiler import read_build
from ingot_ref.project.source.layout import find_project

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "tests" / "samples"
SCRIPTS = Path(sysconfig.get_path("scripts"))


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"`{program}` is not on PATH")


def command(*argv, **options):
    """Run a real command, with its output as text."""
    options = {"capture_output": True, "encoding": "utf-8", "timeout": 120, **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run([str(part) for part in argv], **options)


def ingot_ref(*argv, **options):
    return command(SCRIPTS / "ingot-ref", *argv, **options)


def conform(*argv, **options):
    return command(SCRIPTS / "ingot-conform", *argv, **options)


def make_project(root, sample, manifest=""):
    """A sample as an Ingot project that has been built, with one cassette, `example`."""
    for folder in ("target/ingot", "tests/cassettes"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    (root / "ingot.toml").write_text(f'[project]\nname = "{sample}"\n{manifest}')
    shutil.copy(SAMPLES / sample / "main.ing", root)
    shutil.copy(SAMPLES / sample / "cassette.json", root / "tests/cassettes/example.json")
    for document in (SAMPLES / sample).glob("*.ir.json"):
        shutil.copy(document, root / "target/ingot")
    project = replace(find_project(root), build=root / "target/ingot")
    # As `ingot-ref test` leaves it, so that no compiler is needed.
    stamp.write(project, stamp.source_digest(project), read_build(project.build).documents)
    return root
