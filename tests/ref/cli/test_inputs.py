import json
import shutil
import subprocess
from pathlib import Path

import pytest
from ref import servers
from ref.agents import agent, emit, write, write_agent
from support import ingot_ref

from ingot_ref import IngotError
from ingot_ref.cli.inputs import read_inputs
from ingot_ref.io import jsonio


def read(type_text, text):
    return read_inputs([f"x={text}"], agent(inputs={"x": type_text}))["x"]


def test_42_for_a_string_stays_a_string():
    artifact = write_agent(emit("x"), inputs={"x": "string"})
    assert ingot_ref("run", artifact, "--input", "x=42").stdout == '"42"\n'


@pytest.mark.parametrize(
    ("type_text", "text", "value"),
    [
        ("string", ' "a=b " ', "a=b "),
        ("text", " a b\n", "a b"),
        ("string", '"a" b', '"a" b'),
        ("bytes", '"aGk="', "aGk="),
        ("string?", '"null"', "null"),
        ("markdown", "[1]", "[1]"),
        ("string", "", ""),
        ("string", "@@handle", "@handle"),
        ("int", " 42 ", 42),
        ("float", "1e2", 100.0),
        ("bool", "true", True),
        ("string[]", '["a"]', ["a"]),
        ("json", '"a"', "a"),
        ("json", "words", "words"),
        ("string?", "42", "42"),
        ("string?", "null", None),
        ("int | string", "42", 42),
        ("int | string", "4.5", "4.5"),
        ("file", "notes.md", {"path": "notes.md"}),
        ("file", "2026", {"path": "2026"}),
        ("file", '{"path":"a"}', {"path": "a"}),
    ],
)
def test_an_input_is_read_by_its_declared_type(type_text, text, value):
    assert jsonio.equal(read(type_text, text), value)


def test_a_file_is_read_by_the_declared_type_however_it_was_saved():
    write("in", "\ufeff[1,\r\n2]\r\n")
    assert (read("text", "@in"), read("int[]", "@in")) == ("\ufeff[1,\r\n2]\r\n", [1, 2])
    Path("in").write_bytes(b"\xff\x00")
    assert (read("bytes", "@in"), read("file", "@in")) == ("/wA=", {"path": "in"})
    with pytest.raises(IngotError, match="in: line 1 is not UTF-8"):
        read("text", "@in")


@pytest.mark.parametrize(
    ("type_text", "text", "message"),
    [
        ("string[]", "a,b", "write it as JSON"),
        ("json", '{"a":1', "not valid JSON"),
        ("text", "@absent", "absent: No such file"),
    ],
)
def test_an_unreadable_input_is_refused_with_the_cause(type_text, text, message):
    with pytest.raises(IngotError, match=message):
        read(type_text, text)


@pytest.mark.parametrize("text", ["words\n", "", "{oops"])
def test_a_json_input_from_a_file_must_be_json(text):
    write("in", text)
    with pytest.raises(IngotError, match="write it as JSON; in is not valid JSON"):
        read("json", "@in")


@pytest.mark.parametrize(
    ("type_text", "recorded", "value"),
    [
        ("text", "[1]\n", "[1]\n"),
        ("json", "[1]\r\n", "[1]\r\n"),
        ("text", "[2]\n", "\ufeff[1]\r\n"),
        ("int[]", "[1]\n", [1]),
    ],
)
def test_a_replay_takes_the_recorded_text_of_the_same_file(type_text, recorded, value):
    write("in", "\ufeff[1]\r\n")
    assert read_inputs(["x=@in"], agent(inputs={"x": type_text}), {"x": recorded}) == {"x": value}


SOURCE = """language 0.2
agent Same(doc: text, name: string, note: string, rows: int[], data: json) -> out<text> {
  model exact "openai/m"
  flow { emit out = ask<text>("${doc} ${name} ${note} ${rows} ${data}") }
}
"""


@pytest.mark.skipif(not shutil.which("ingot"), reason="needs ingot")
def test_the_same_flags_give_the_cassette_that_ingot_records(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", servers.KEY)
    monkeypatch.setenv("INGOT_CONFIG_DIR", "config")
    write("same.ing", SOURCE)
    write("doc.txt", "\ufeffa\r\nb\r\n")
    given = ["doc=@doc.txt", 'name="bob"', "note= a ", "rows=[1]", "data=words"]
    flags = [part for argument in given for part in ("-i", argument)]
    server.script += [servers.openai("hi")] * 2
    for command in (["build", "--out-dir", "."], ["run", "--record", "theirs.json", *flags]):
        subprocess.run(["ingot", *command, "./same.ing"], check=True, capture_output=True)
    assert ingot_ref("run", "Same.ir.json", "--cassette", "theirs.json", *flags).stdout == "hi\n"
    ingot_ref("run", "Same.ir.json", "--record", "ours.json", *flags)
    ours, theirs = (json.loads(Path(f"{who}.json").read_bytes()) for who in ("ours", "theirs"))
    assert ours == theirs
    write("doc.txt", "a\nb\n")  # As another checkout has it.
    assert ingot_ref("run", "Same.ir.json", "--cassette", "theirs.json", *flags).stdout == "hi\n"
