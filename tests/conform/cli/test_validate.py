import codecs
import json
import shutil

import pytest
from conform.validate.specimens import (
    BULLETIN,
    CASE,
    GONE,
    RECORD,
    changed,
    check,
    jsonl,
    lines_of,
    read,
    specimens,
)
from support import SAMPLES, conform

from ingot_conform.validate import validate

NO_USAGE = jsonl(changed(lines_of(RECORD), (21, "usage"), GONE))


def test_everything_that_ingot_wrote_is_valid_and_is_known_for_what_it_is():
    result = conform("validate", "--json", SAMPLES)
    summary = json.loads(result.stdout)
    assert (result.returncode, summary["valid"]) == (0, True)
    assert sorted(file["kind"] for file in summary["files"]) == [
        *["cassette"] * 3,
        *["ir"] * 3,
        "memory",
        *["record"] * 5,
        "snapshot",
    ]


def test_text_with_no_event_in_it_is_not_a_stream():
    result = conform("validate", "--kind", "events", "-", input='{"type":"runStarted"}\n')
    assert (result.returncode, "no line here is an event" in result.stdout) == (1, True)


def test_a_fault_on_standard_input_is_one_line_and_exit_1():
    result = conform("validate", "-", "--ir", BULLETIN, input=NO_USAGE)
    assert result.returncode == 1
    assert result.stdout == "<stdin>:22: usage: `usage` is missing; expected an object\n"


def test_an_unfinished_record_in_a_folder_is_reported_and_exits_0(tmp_path):
    (tmp_path / "run.jsonl").write_bytes(RECORD.read_bytes()[:-20])
    result = conform("validate", ".", cwd=tmp_path)
    assert result.returncode == 0
    assert "run.jsonl: valid but unfinished (record); line 48 is cut off" in result.stdout


@pytest.mark.parametrize("arguments", [["absent.json"], ["."], [RECORD, "--ir", "absent.json"]])
def test_what_cannot_be_read_exits_2(arguments, tmp_path):
    result = conform("validate", *arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("error: ") and result.stderr.count("\n") == 1


def test_a_files_own_text_cannot_drive_the_terminal():
    result = conform("validate", "-", input=json.dumps({**read(BULLETIN), "\x1b[2J\n": 1}))
    assert "\x1b" not in result.stdout and result.stdout.count("\n") == 1


def test_the_kind_comes_from_the_content_unless_it_is_given():
    unmarked = ("note", "inputs", "validation", "case", "case-extra", "baseline", "clauses")
    only_in_schemas = ("journal", "project-report")
    for kind, value in specimens():
        if kind not in unmarked + only_in_schemas and "event" not in value:
            assert check(json.dumps(value)).kind == kind
    assert check("[failures]\na = 'Not yet.'").kind == "baseline"
    assert "no known kind" in check({"name": "x"}).errors[0].message
    assert "`cassetteVersion` is missing" in str(check({"name": "x"}, kind="cassette").errors)


def test_only_a_jsonl_file_may_be_empty(tmp_path):
    (tmp_path / "events.JSONL").touch()
    assert validate(tmp_path / "events.JSONL").valid
    assert "this file is empty" in check("").errors[0].message


def test_a_document_under_a_comment_is_told_of_the_comment():
    result = check(b"// Recorded today.\n" + BULLETIN.read_bytes())
    assert result.kind == "ir" and "not valid JSON" in result.errors[0].message


def test_in_a_repository_only_our_files_are_judged(tmp_path):
    unrelated = {
        "package.json": '{"name": "x", "agent": "y"}',
        "tsconfig.json": '// A comment.\n{"compilerOptions": {"outDir": "a"}}',
        "lock.json": '{"irVersion": "0.4", "language": "0.4", "agents": []}',
        "list.json": "[1, 2",
        "empty.json": "",
        "train.jsonl": '{"event": "checkpoint", "step": 5}\n{"record": "started"}\n',
        "cfd/case.toml": "mesh = 3",
        "ingot.toml": "[model]\ndefault = 'a'",
        "entry.md": BULLETIN.read_text(encoding="utf-8"),
        "node_modules/a/x.ir.json": '{"irVersion": 1, "nodes": 1}',
        ".git/x.ir.json": '{"irVersion": 1, "nodes": 1}',
    }
    ours = {"target/A.IR.JSON": '{"irVersion": "0.4", "langu', "target/runs/1-1.JSONL": NO_USAGE}
    for name, text in (unrelated | ours).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    shutil.copytree(SAMPLES.parents[1] / "schemas", tmp_path / "schemas")
    assert [(result.file, len(result.errors)) for result in validate(tmp_path).files] == [
        (str(tmp_path / name), 1) for name in ours
    ]


@pytest.mark.parametrize(
    "text",
    [
        RECORD.read_text(encoding="utf-8"),
        NO_USAGE,
        BULLETIN.read_text(encoding="utf-8").replace('"next": "n2"', '"next": "n0x"'),
        CASE.replace("resume", "resum"),
    ],
    ids=["record", "faulty record", "faulty ir", "faulty case"],
)
def test_a_file_as_people_save_it_gives_the_result_of_a_clean_one(text):
    data, clean = text.encode(), check(text)
    for variant in (codecs.BOM_UTF8 + data, data.replace(b"\n", b"\r\n"), data.rstrip()):
        assert check(variant) == clean
    spaced = check(b"\n" + data.replace(b"\n", b"\n \n"))
    assert (spaced.kind, spaced.unfinished) == (clean.kind, False)
    assert [(e.line, e.message) for e in spaced.errors] == [
        (2 * e.line, e.message) for e in clean.errors
    ]
    for encoding in ("utf-16", "utf-16-le"):
        wide = check(text.encode(encoding))
        assert wide.kind == clean.kind and ["not UTF-8" in e.message for e in wide.errors] == [True]


def test_a_byte_that_is_not_utf8_is_found_on_its_line():
    for path in (RECORD, BULLETIN):
        data = path.read_bytes()
        (error,) = check(data.replace(b"outlook-ready", b"\xe7")).errors
        assert error.line == data.count(b"\n", 0, data.index(b"outlook-ready")) + 1
        assert "UTF-8" in error.message
