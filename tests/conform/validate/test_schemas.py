import json
import random
import re
from functools import cache
from pathlib import Path

import pytest
from conform.validate.specimens import CHANGES, GONE, changed, check, paths_in, read, specimens
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from support import ROOT, command, needs

from ingot_conform.validate.formats import FORMATS
from ingot_conform.validate.shape import check_shape, conforms

SCHEMAS = ROOT / "schemas"
SPECIMENS = specimens()
SMALL = [(name, value) for name, value in SPECIMENS if len(json.dumps(value)) < 4000]


@cache
def stock(name):
    return Draft202012Validator(read(SCHEMAS / f"{name}.schema.json"))


def test_the_schemas_are_what_the_generator_writes(tmp_path):
    result = command("python", ROOT / "tools/schemas/generate.py", tmp_path)
    assert result.returncode == 0, result.stderr
    written, kept = ({p.name: p.read_bytes() for p in f.iterdir()} for f in (tmp_path, SCHEMAS))
    assert written == kept, "run tools/schemas/generate.py"


@pytest.mark.parametrize("name", FORMATS)
def test_a_schema_is_documented_and_stands_alone(name):
    schema = stock(name).schema
    assert re.findall(r'"\$(?:ref|id)": "[^#]', json.dumps(schema)) == []
    for title, definition in schema.get("$defs", {}).items():
        bare = [key for key, part in definition["properties"].items() if "description" not in part]
        assert definition["description"] and not bare, f"describe {title} {bare}"
    own = [value for kind, value in SPECIMENS if kind == name]
    assert own and all(map(stock(name).is_valid, own))


@given(st.data())
@settings(max_examples=300, derandomize=True, deadline=None, database=None)
def test_jsonschema_and_our_reader_agree_on_a_changed_document(data):
    name, value = data.draw(st.sampled_from(SMALL))
    path = data.draw(st.sampled_from(list(paths_in(value))))
    value = changed(value, path, data.draw(st.sampled_from(CHANGES)))
    if name == "record" and "record" not in value:
        name = "events"
    errors = list(stock(name).iter_errors(value))
    if not check_shape(name, value):
        # Only a rule between fields is left, and those are tested one by one.
        assert all(error.validator in ("oneOf", "maxItems", "type", "required") for error in errors)
        assert not errors or name in ("cassette", "record")
    else:
        assert errors and not conforms(name, value)
        assert all(path for path, _ in check_shape(name, value)), "a fault was not located"


@pytest.mark.parametrize(
    ("path", "change"),
    [
        (("cassetteVersion",), "0.2"),
        (("toolCalls", 0, "value"), GONE),
        (("toolCalls", 1, "value"), None),
    ],
)
def test_the_rules_between_a_cassettes_fields_are_in_its_schema_too(path, change):
    cassette = changed(dict(reversed(SPECIMENS))["cassette"], path, change)
    assert not stock("cassette").is_valid(cassette)
    assert len(check(cassette).errors) == 1


def test_a_stock_validator_reports_only_on_the_form_that_was_meant():
    event = {"event": "modelCall", "node": "n0", "model": "m", "responseType": "text"}
    assert [error.message for error in stock("record").iter_errors(event)] == [
        "'usage' is a required property"
    ]


@needs("node")
@pytest.mark.skipif(
    not (ROOT / "tests/node_modules/ajv").exists(),
    reason="Ajv is missing: npm install --prefix tests --no-package-lock",
)
def test_ajv_compiles_every_schema_without_a_warning_and_agrees_with_jsonschema():
    rng = random.Random(0)
    spoilt = [
        (name, changed(value, rng.choice(list(paths_in(value))), rng.choice(CHANGES)))
        for name, value in rng.choices(SMALL, k=300)
    ]
    script = Path(__file__).with_name("ajv.js")
    result = command("node", script, SCHEMAS, input=json.dumps(SPECIMENS + spoilt))
    assert result.returncode == 0, result.stderr
    verdicts = [stock(name).is_valid(value) for name, value in spoilt]
    assert json.loads(result.stdout) == [True] * len(SPECIMENS) + verdicts
    assert 30 < sum(verdicts) < 150
