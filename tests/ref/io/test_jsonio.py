import json
import random

import pytest

from ingot_ref import Cassette, ModelConfig, Usage
from ingot_ref.errors import FormatError
from ingot_ref.io import jsonio


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("[1e2,1.0,1e-5,1e-6,1e15,1e16]", "[100.0,1.0,0.00001,1e-6,1000000000000000.0,1e+16]"),
        (
            "[18446744073709551615,18446744073709551616]",
            "[18446744073709551615,1.8446744073709552e+19]",
        ),
        (
            '[-0, "-0 ", "\\"-0,", 1e-0, -0.5, {"a":-0}]',
            '[-0.0,"-0 ","\\"-0,",1.0,-0.5,{"a":-0.0}]',
        ),
        ("-0", "-0.0"),
        ("0.9856906946328695", "0.9856906946328695"),
        ('{"😀":1,"\\uffff":2,"a":3,"a":4}', '{"a":4,"\uffff":2,"😀":1}'),
        ('"\\u001f\\u007f\\/\\u2028\\b"', '"\\u001f\x7f/\u2028\\b"'),
    ],
)
def test_data_prints_in_one_spelling(text, printed):
    assert jsonio.compact(jsonio.parse(text.encode())).decode() == printed


@pytest.mark.parametrize("text", ["NaN", "1e400", "9" * 400, "01", "[1,]", '"\\ud800"', '"\t"', ""])
def test_what_is_not_json_is_refused(text):
    with pytest.raises(FormatError, match="not valid JSON"):
        jsonio.parse(text.encode())


@pytest.mark.parametrize("core", [b"[]", b"{}", b"[1]", b'{"a":1}'])
def test_127_containers_may_nest_and_128_may_not(core):
    assert jsonio.parse(b"[" * 126 + core + b"]" * 126)
    with pytest.raises(FormatError, match="127"):
        jsonio.parse(b"[" * 127 + core + b"]" * 127)


def test_a_structure_may_not_repeat_a_field_even_behind_an_escaped_colon():
    data = b'{"inputTokens":1,"inputTokens":2,"outputTokens":3,"note":"\\u003a"}'
    with pytest.raises(FormatError, match=r"given twice - at `\$.inputTokens`"):
        jsonio.decode(data, Usage)
    assert jsonio.decode(b'{"inputTokens":1,"outputTokens":3,"x":0,"x":0}', Usage) == Usage(1, 3)


def test_any_double_prints_with_pythons_digits_and_a_signed_exponent():
    randomness = random.Random(1)
    for _ in range(2000):
        number = randomness.uniform(-10, 10) * 10.0 ** randomness.randint(16, 300)
        value = {"in text": "1e16,", "number": [number]}
        assert jsonio.compact(value) == json.dumps(value, separators=(",", ":")).encode()
        assert jsonio.pretty(value) == json.dumps(value, indent=2).encode()


def test_brackets_quotes_and_numbers_in_strings_are_only_text():
    value = ["[" * 200, "\\", '"{' * 200, '\\"' + "[" * 200, "-0,", "9" * 30, {"]" * 200: [[]]}]
    assert jsonio.parse(json.dumps(value).encode()) == value
    with pytest.raises(FormatError, match="127"):
        jsonio.parse(b'["\\\\", "]]]", ' + b"[" * 127 + b"]" * 128)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[1,\n"é" 2]'.encode(), "expected"),
        (b'{\n"a":\n', "ends too soon"),
        (b'["NaN",\n"a",-1e400]', "`-1e400` is not a number"),
        (b'[\n"a",' + b"9" * 400 + b"]", "is not a number"),
        (b'[\n"abc\xff"]', "not UTF-8"),
    ],
)
def test_a_mistake_is_named_by_line_and_column(text, cause):
    with pytest.raises(FormatError, match=f"{cause}.*: line 2 column 5$") as caught:
        jsonio.parse(text)
    assert caught.value.line == 2


@pytest.mark.parametrize("value", [{1}, b"x", float("nan"), "\ud800", object()])
def test_a_python_value_that_json_lacks_is_refused(value):
    with pytest.raises(FormatError):
        jsonio.from_python([value])


def test_an_indented_file_gets_every_check():
    def nested(depth):
        return jsonio.as_given({"a": json.loads("[" * (depth - 1) + "]" * (depth - 1))})

    assert jsonio.as_given(jsonio.parse(nested(127))) == nested(127)
    for too_deep in (nested(128), b'{\n  "a": ' + b"[" * 300 + b"]" * 300 + b"\n}"):
        with pytest.raises(FormatError, match="nested more than 127"):
            jsonio.parse(too_deep)
    assert jsonio.compact(jsonio.parse(b'{\n  "a": -0\n}\n')) == b'{"a":-0.0}'
    with pytest.raises(FormatError, match="twice"):
        jsonio.decode(
            b'{\n  "inputTokens": 1,\n  "outputTokens": 1,\n  "outputTokens": 1\n}', Usage
        )


@pytest.mark.parametrize(
    ("kind", "value", "said"),
    [
        (Cassette, {"cassetteVersion": "9.0"}, "'0.1', '0.2', '0.3', got '9.0' - at `$.cassette"),
        (ModelConfig, {"provider": [{"kind": "opnai"}]}, "'openai', 'google', got 'opnai' - at"),
    ],
)
def test_an_unknown_version_or_kind_is_shown_beside_the_known_ones(kind, value, said):
    with pytest.raises(FormatError) as caught:
        jsonio.convert(value, kind)
    assert said in str(caught.value)
