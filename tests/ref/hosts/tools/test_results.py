import pytest
from ref.agents import agent
from ref.hosts.tools.helpers import text

from ingot_ref.document.types import Types
from ingot_ref.errors import ToolError
from ingot_ref.hosts.tools.results import value_of

FIELDS = {"R": ("value", "int"), "Loose": ("note", "string?"), "Game": ("result", "string")}
RECORDS = {record: {"fields": [{"name": n, "type": t}]} for record, (n, t) in FIELDS.items()}
TYPES = Types(agent(types=RECORDS).types)
IMAGE = {"type": "image", "data": "", "mimeType": "image/png"}


def result(*pieces, structured=None, **fields):
    return text(*pieces, structuredContent=structured, **fields)["result"]


@pytest.mark.parametrize(
    ("declared", "sent", "value"),
    [
        ("text", result(" a\r\n", "b"), " a\r\nb"),
        ("string", result("hello", structured={"result": "hello"}), "hello"),
        ("string", result("hello", structured={"value": "other"}), "hello"),
        ("string", result('"quoted"'), '"quoted"'),
        ("string", result(structured={"value": "only"}), "only"),
        ("bytes", result("AAAA"), "AAAA"),
        ("markdown", result(), ""),
        ("markdown", {}, ""),
        ("text", {"content": [IMAGE, {"type": "video"}, {"type": "text", "text": "a"}]}, "a"),
        ("int", result("7"), 7),
        ("int", result("7", structured={"value": 8}), 8),
        ("int", result("7", structured={"result": 7}), 7),
        ("int", result("7", structured={"value": None}), None),
        ("int", result('"7"'), "7"),
        ("bool", {"content": [IMAGE], "structuredContent": {"value": False}}, False),
        ("R[]", result("[1]", structured={"value": []}), []),
        ("R", result("1", structured={"value": 3}), {"value": 3}),
        ("json", result("1", structured={}), {}),
        ("json", result("null"), None),
        ("file", result('{"path":', '"a"}'), {"path": "a"}),
        ("R?", result(structured={"value": 3}), {"value": 3}),
        ("R?", result(structured={"value": None}), None),
        ("string?", result("7", structured={"result": "7"}), "7"),
        ("int | string", result("7"), 7),
        ("int[]", result("1", "2", structured={"result": [1, 2]}), [1, 2]),
        ("string[]", result("[]", structured={"result": ["[]"]}), ["[]"]),
        ("string[]", result(structured={"result": []}), []),
        ("int[]", result("[1]", structured={"result": "[1]"}), [1]),
        ("string?", result(structured={"result": None}), None),
        ("string?", result("null", structured={"result": "null"}), "null"),
        ("R", result('{"value":3}', structured={"result": '{"value":3}'}), {"value": 3}),
        ("R", result(structured={"result": {"value": 3}}), {"value": 3}),
        ("Loose", result(structured={"result": {"note": "a"}}), {"note": "a"}),
        ("Loose?", result(structured={"result": None}), None),
        ("Game", result(structured={"result": "won"}), {"result": "won"}),
        ("Game", result(structured={"result": {"result": "won"}}), {"result": "won"}),
        ("json", result("7", structured={"result": 7}), {"result": 7}),
        ("text", result(structured={"result": None}), ""),
        ("int?", result(), None),
        ("json", result("1", "2", "3"), [1, 2, 3]),
        ("int", result("1", "2", "3"), [1, 2, 3]),
        ("int[]", result("1", "2", "3"), [1, 2, 3]),
        ("int[]", result("[1,", "2]"), [1, 2]),
        ("string[]", result("1", "b"), ["1", "b"]),
        ("string[]", result("1"), ["1"]),
        ("string[]?", result("ebb"), ["ebb"]),
        ("string[]", result("[1,", "2]"), [1, 2]),
        ("R[]", result('{"value":3}'), [{"value": 3}]),
    ],
)
def test_the_declared_type_chooses_the_source(declared, sent, value):
    assert value_of(sent, declared, TYPES) == value


@pytest.mark.parametrize(
    ("declared", "sent", "said"),
    [
        ("text", result("disk full", isError=True), "reported an error: disk full"),
        ("text", {"content": [IMAGE, {"type": "audio"}]}, "only `audio`, `image` content"),
        ("text", result(structured={"a": 1}), "not of type `text`"),
        ("int", result(), "not of type `int`.*no text"),
        ("json", result(), "not of type `json`"),
        ("string[]", result(), "needs a return annotation"),
        ("string[]", result("ebb\nflood"), "not valid JSON"),
        ("string[]", result('["ebb", "flo'), "not valid JSON"),
        ("int | bool", result(), r"not of type `int \| bool`"),
        ("string[]", result("a, b", structured={"items": ["a", "b"]}), "has no `value`"),
        ("text", {"content": "a"}, "not a list"),
        ("text", {"content": [{"type": "text"}]}, "malformed block"),
    ],
)
def test_a_result_with_no_value_says_why(declared, sent, said):
    with pytest.raises(ToolError, match=said):
        value_of(sent, declared, TYPES)
