from pathlib import Path

import pytest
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
        ("string", ' "a=b" ', ' "a=b" '),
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
    assert (read("text", "@in"), read("int[]", "@in")) == ("[1,\n2]\n", [1, 2])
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
