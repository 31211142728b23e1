"""`ingot-conform add --update`."""

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from preloaded import conform
from support import SAMPLES

from ingot_conform.cli import add as add_command

CASE = Path("suite/cases/bulletin")


def add(*flags):
    arguments = ["Bulletin.ir.json", "cassette.json", "--suite", "suite", *flags]
    result = CliRunner().invoke(add_command.command, arguments)
    return str(result.exception or result.output)


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def contents():
    return {path: path.read_bytes() for path in Path("suite").rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def added(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES / "harbour", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    assert add("--yes", "--what", "Mine.").startswith("added")


def test_a_rebuild_is_taken_in_and_the_users_own_work_stays():
    assert [path.name for path in (CASE / "agents").iterdir()] == ["Headline.ir.json"]
    assert "is up to date" in add("--update")
    (CASE / "agents/Headline.ir.json").rename(CASE / "agents/1.ir.json")  # As 0.1.0 named it.
    (CASE / "NOTES.md").write_text("mine")
    edit(CASE / "case.toml", "what =", "# Why.\nmax-steps = 50\nwhat =")
    manifest = (CASE / "case.toml").read_text()
    edit("Bulletin.ir.json", "outlook-ready", "ready")

    said = add("--update")
    assert '"label":"ready"' in said
    assert "updated suite" in said
    assert [path.name for path in (CASE / "agents").iterdir()] == ["Headline.ir.json"]
    assert ((CASE / "case.toml").read_text(), (CASE / "NOTES.md").read_text()) == (manifest, "mine")
    assert list(CASE.parent.iterdir()) == [CASE]
    assert conform("--suite", "suite").returncode == 0


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [("Headline.ir.json", "a headline", "a title"), ("Bulletin.ir.json", ": 5000", ": 5")],
    ids=["stale", "over-budget"],
)
def test_a_new_failure_is_pinned_only_when_asked(file, old, new):
    before = contents()
    edit(file, old, new)
    assert "pass --failing" in add("--update")
    assert contents() == before
    assert "updated suite/cases/bulletin: failed" in add("--update", "--failing")
    assert not (CASE / "expected/outputs").exists()
    edit(file, new, old)
    add("--update", "--yes")
    assert contents() == before


def test_there_must_be_a_case_to_update():
    assert "is not a case" in add("--update", "--name", "other")
