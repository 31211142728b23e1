import jsonschema
import pytest
from ref.agents import agent

from ingot_ref.document.types import Types
from ingot_ref.hosts.models.schema import ResponseShape


def records(**fields):
    declared = {
        name: {"fields": [{"name": field, "type": type_} for field, type_ in members.items()]}
        for name, members in fields.items()
    }
    return Types(agent(types=declared).types)


TYPES = records(leaf={"n": "int"}, tree={"kids": "(tree | leaf)[]", "note": "string?"})
VALUES = [
    *(None, True, 1, 1.5, "s", [], [1], ["s", None], {"n": 1}, {"n": "s"}, [{"n": 1}]),
    {"kids": [], "note": None},
    {"kids": [{"n": 1}, {"kids": [{"n": 2}], "note": "s"}], "note": None},
    {"kids": [{"kids": [3], "note": "s"}], "note": None},
]


@pytest.mark.parametrize(
    "type_text",
    ["string", "int", "float", "bool", "int?", "int | text", "string?[]", "leaf", "leaf[]", "tree"],
)
def test_a_schema_admits_the_values_of_its_type_and_no_others(type_text):
    schema = ResponseShape(type_text, TYPES).schema()
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    wrap = (lambda v: v) if type_text in TYPES.records else (lambda v: {"value": v})
    admitted = [value for value in VALUES if validator.is_valid(wrap(value))]
    assert admitted == [value for value in VALUES if not TYPES.mismatch(value, type_text)]
    assert admitted


def test_a_schema_grows_with_its_records_and_not_with_the_paths_through_them():
    chain = {f"r{n}": {"left": f"r{n + 1}", "right": f"r{n + 1}"} for n in range(2000)}
    shape = ResponseShape("r0", records(**chain, r2000={}))
    assert len(shape.schema()["$defs"]) == 2000
    assert not shape.is_recursive
