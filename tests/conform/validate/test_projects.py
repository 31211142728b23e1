"""`validate` in a repository of Ingot projects."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from conform.validate.specimens import check, specimens
from support import ROOT, SAMPLES, SCRIPTS, command, make_project, needs

from ingot_conform.validate import validate

LFS = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"


@pytest.fixture(params=["without", pytest.param("with", marks=needs("ingot"))])
def repository(request, tmp_path, monkeypatch):
    """Two projects, with and without `ingot` on PATH."""
    monkeypatch.chdir(tmp_path)
    if request.param == "without":
        monkeypatch.setenv("PATH", str(SCRIPTS))
    for name in ("harbour", "logbook"):
        make_project(tmp_path / name, name)
    return request.param


def faults(*paths):
    files = validate(*paths).files
    return {Path(f.file).name: f.errors[0].message for f in files if not f.valid}


def edit(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))


def test_each_file_is_held_to_its_own_projects_ir(repository):
    assert faults(".") == {}
    edit("harbour/tests/cassettes/example.json", '"n9"', '"n6"')
    found = {"example.json": "the IR has no `llm.call` with the id `n6`"}
    assert faults(".") == faults("harbour/tests/cassettes/example.json") == found


def test_a_cassette_that_is_empty_or_was_never_fetched_is_invalid(repository):
    Path("other/cassettes").mkdir(parents=True)
    Path("other/cassettes/http.json").write_text('{"version": 1}')
    written = {"empty": "", "blank": "\r\n", "lfs": LFS, "list": "[]", "object": "{}"}
    for name, text in written.items():
        Path(f"logbook/tests/cassettes/{name}.json").write_text(text)
    Path("other/cassettes/far.json").write_text(LFS)
    Path("other/Lost.ir.json").write_text(LFS)
    found = faults(".")
    assert found.keys() == {*(f"{name}.json" for name in written), "far.json", "Lost.ir.json"}
    assert "git lfs pull" in found["lfs.json"]


def test_a_cassette_of_an_agent_that_is_gone_is_invalid_if_the_source_says_so(repository):
    edit("logbook/main.ing", "agent Logbook", "agent Diary")
    assert ("has no agent" in faults(".").get("example.json", "")) == (repository == "with")


def test_only_a_record_of_an_earlier_build_need_not_fit(repository):
    record = Path("logbook/target/ingot/runs/1-1.jsonl")
    record.parent.mkdir()
    shutil.copy(SAMPLES / "logbook/run-finished.jsonl", record)
    edit(record, '"drafted"', '"ready"')
    for when, expected in ((2**31 - 1, {"1-1.jsonl"}), (1, set())):
        os.utime(record, (when, when))
        assert faults(".").keys() == expected


@needs("ingot")
def test_a_package_has_its_ir_checked_and_a_lockfile_is_not_ir(tmp_path):
    command("ingot", "init", tmp_path / "p", check=True)
    command("ingot", "package", tmp_path / "p", "--out-dir", tmp_path / "package", check=True)
    (layer,) = validate(tmp_path / "package").files
    assert (layer.kind, layer.valid) == ("ir", True)
    edit(layer.file, '"output": "brief"', '"output": "grief"')
    digest, output = validate(tmp_path / "package").files[0].errors
    assert ("digest" in digest.message, output.field) == (True, "nodes[1].output")
    os.remove(layer.file)
    assert not validate(tmp_path / "package").valid
    own = validate(tmp_path / "p/ingot.lock", tmp_path / "p/ingot.toml").files
    assert [(file.kind, file.valid, file.checked) for file in own] == [(None, True, False)] * 2


def test_a_document_may_name_its_schema():
    for kind, value in dict(specimens()).items():
        if kind in ("ir", "cassette", "snapshot", "memory", "request", "report"):
            assert check(json.dumps({"$schema": f"./{kind}.schema.json", **value})).valid
            assert not check(json.dumps({"$schema": 1, **value})).valid


def test_the_hook_takes_only_files_that_validate_knows(repository):
    hooks = (ROOT / ".pre-commit-hooks.yaml").read_text()
    entry, pattern = re.search(r"entry: (.*)\n(?s:.*?)files: '(.*)'", hooks).groups()
    chosen = [path for path in Path().rglob("*") if re.search(pattern, path.as_posix())]
    assert "5 files: 5 valid" in command(*entry.split(), *chosen).stdout


def test_a_pytest_snapshot_is_held_to_an_ir_only_when_one_is_named(repository):
    snapshot = Path("logbook/tests/__ingot_snapshots__/test_a/test_a.jsonl")
    snapshot.parent.mkdir(parents=True)
    lines = (SAMPLES / "logbook/run-failed.jsonl").read_text().splitlines(keepends=True)
    snapshot.write_text("".join(lines[1:-1]).replace('"n0"', '"n99"'))
    shutil.copy(snapshot, "logbook/tests/stream.jsonl")
    assert faults(".").keys() == {"stream.jsonl"}
    assert not validate(snapshot, ir="logbook/target/ingot/Logbook.ir.json").valid


@needs("ingot")
def test_add_warns_of_a_stale_build(tmp_path, monkeypatch):
    monkeypatch.chdir(make_project(tmp_path, "logbook"))
    add = SCRIPTS / "ingot-conform", "add", "target/ingot/Logbook.ir.json"
    add += "tests/cassettes/example.json", "--suite", "suite"
    assert command(*add).stderr == ""
    edit("main.ing", "a note", "a poem")
    assert "run `ingot build`" in command(*add, "--update").stderr
