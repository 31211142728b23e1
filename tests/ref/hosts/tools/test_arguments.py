import pytest

from ingot_ref.hosts.tools.arguments import without_refused_nulls

STRING = {"type": "string"}


def sent(value, field, **more):
    schema = {"type": "object", "properties": {"a": field}, **more}
    return without_refused_nulls({"a": value}, schema, schema)


@pytest.mark.parametrize(
    "field", [STRING, {"enum": ["x"]}, {"anyOf": [STRING, {"type": "number"}]}]
)
def test_a_null_that_the_schema_refuses_is_left_out_unless_it_is_required(field):
    assert (sent(None, field), sent(None, field, required=["a"])) == ({}, {"a": None})


@pytest.mark.parametrize(
    "field",
    [
        {"type": ["string", "null"]},
        {"anyOf": [STRING, {"type": "null"}]},
        STRING | {"nullable": True},
        {"$ref": "#/properties/a"},
        {"$ref": "#/missing"},
        {},
        True,
    ],
)
def test_any_other_null_is_sent(field):
    assert sent(None, field) == {"a": None}


def test_nulls_are_left_out_inside_records_and_lists():
    edits = {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/Edit"}}, {"type": "null"}]}
    definitions = {"$defs": {"Edit": {"type": "object", "properties": {"note": STRING}}}}
    assert sent([{"note": None, "x": None}], edits, **definitions) == {"a": [{"x": None}]}
