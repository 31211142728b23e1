import json
import random

import pytest
from conform.validate.specimens import (
    BULLETIN,
    CASE,
    CHANGES,
    GONE,
    HARBOUR,
    LOGBOOK,
    MISSPELT,
    changed,
    check,
    only_error,
    paths_in,
    read,
)
from support import command, needs

from ingot_conform.suite.builder import agent, ask
from ingot_conform.validate import validate

IR, CASSETTE = read(BULLETIN), read(HARBOUR / "cassette.json")
LOGBOOK_IR = LOGBOOK / "Logbook.ir.json"
SNAPSHOT, MEMORY = read(LOGBOOK / "snapshot.json"), read(LOGBOOK / "memory.json")


def line_of(document, error):
    return json.dumps(document, indent=2).splitlines()[error.line - 1].strip()


@pytest.mark.parametrize(
    ("path", "change", "field", "words"),
    [
        (("irVersion",), "1.0", "irVersion", "major part is 0"),
        (("irVersion",), MISSPELT, "irVersionn", "did you mean `irVersion`?"),
        (("tools",), MISSPELT, "toolss", "did you mean `tools`?"),
        (("tools",), 3, "tools", "expected a list, found 3"),
        (("entry",), GONE, "entry", "`entry` is missing; expected a string"),
        (("entry",), "n99", "entry", "leads to `n99`, and no node has that id"),
        (("inputs", "ports"), "strng[]", "inputs.ports", "did you mean `string`?"),
        (("inputs", "ports"), "[" * 99, "inputs.ports", "more than 64 brackets"),
        (("outputs", "bulletin"), "text", "outputs.bulletin", "`artifact<T>`"),
        (("outputs", "../up"), "artifact<text>", "outputs.../up", "a plain file name"),
        (
            ("types", "outlook", "fields", 0, "type"),
            "gale?",
            "types.outlook.fields[0].type",
            "gale",
        ),
        (("policy", "netwrk"), {"decision": "deny"}, "policy.netwrk", "did you mean `network`?"),
        (("policy", "human", "decision"), "requireApproval", "policy.human.decision", "or deny"),
        (("budget", "steps"), 20.0, "budget.steps", "found 20.0"),
        (("budget", "cost", "amount"), "0.1234567", "budget.cost.amount", "six fraction digits"),
        (("nodes", 0, "kind"), "tool_call", "nodes[0].kind", "did you mean `tool.call`?"),
        (("nodes", 0, "kind"), MISSPELT, "nodes[0].kindd", "did you mean `kind`?"),
        (("nodes", 0, "kind"), "teleport", "nodes[0].kind", "one of 13 names"),
        (("nodes", 0, "tool"), "mcp:tide.reed", "nodes[0].tool", "`mcp:tide.read`?"),
        (("nodes", 0, "effects", 0), "net", "nodes[0].effects[0]", 'one of "external_write"'),
        (("nodes", 0, "sourceSpan", "source"), "../a", "nodes[0].sourceSpan.source", "relative"),
        (("nodes", 1, "body"), "n3", "", "no `binding` to collect"),
        (("nodes", 2, "condition", "op"), "=>", "nodes[2].condition.op", 'found "=>"'),
        (("nodes", 3, "field"), "trie", "nodes[3].field", "did you mean `tries`?"),
        (("nodes", 8, "next"), "n5", "nodes[8].next", "in a cycle"),
        (("nodes", 9, "binding"), MISSPELT, "nodes[9].bindingg", "did you mean `binding`?"),
        (("nodes", 9, "prompt"), GONE, "nodes[9].prompt", "`prompt` is missing"),
        (("nodes", 9, "prompt"), "Hello", "nodes[9].prompt", 'expected an object, found "Hello"'),
        (("nodes", 9, "responseType"), "Outlook", "nodes[9].responseType", "`outlook`?"),
        (("nodes", 10, "fallback"), {}, "nodes[10].fallback", "`checkpoint` has no key"),
        (("nodes", 14, "condition"), {"kind": "unknown"}, "nodes[14].condition.kind", "failed"),
        (("nodes", 14, "condition", "path", 0), "veiw", "nodes[14].condition.path[0]", "`view`?"),
        (("nodes", 17, "next"), GONE, "nodes[17].next", "`next` is missing"),
        (("nodes", 17, "output"), "other", "nodes[17].output", "among the agent's `outputs`"),
    ],
)
def test_a_fault_in_an_ir_is_one_error_that_says_what_was_expected(path, change, field, words):
    errors = check(changed(IR, path, change)).errors
    assert words in errors[0].message
    if field:
        assert [error.field for error in errors] == [field]


def test_every_fault_of_shape_is_found_on_its_line():
    document = changed(IR, ("nodes", 5, "maxIterations"), MISSPELT)
    document = changed(document, ("nodes", 14, "then"), 77)
    assert [line_of(document, error) for error in check(document).errors] == [
        '"maxIterationss": 3',
        '"then": 77,',
    ]


def test_every_fault_of_meaning_is_found_on_its_line():
    document = changed(IR, ("nodes", 9, "prompt", "parts", 1, "type"), "harbour[]")
    document = changed(document, ("nodes", 14, "then"), "n77")
    document["nodes"].append({"id": "n2", "kind": "checkpoint", "next": None})
    assert [line_of(document, error) for error in check(document).errors] == [
        '"type": "harbour[]"',
        '"then": "n77",',
        '"id": "n2",',
    ]


def test_a_value_of_the_wrong_shape_says_that_the_meaning_was_not_checked():
    result = check(changed(IR, ("nodes", 5, "maxIterations"), "three"))
    assert [error.field for error in result.errors] == ["nodes[5].maxIterations"]
    assert "more checks will run once" in result.notes[0]


def test_no_change_to_one_part_of_a_document_is_a_crash_or_a_flood():
    rng = random.Random(1)
    for document, kind in [
        (read(LOGBOOK_IR), "ir"),
        (CASSETTE, "cassette"),
        (SNAPSHOT, "snapshot"),
    ]:
        for path in rng.sample(list(paths_in(document)), 30):
            result = check(changed(document, path, rng.choice(CHANGES)), kind=kind)
            assert len(result.errors) <= 7, path  # An empty object lacks each of its keys.


def test_a_fault_under_the_deepest_nesting_is_still_found():
    value = {"kind": "literal", "type": "bool"}
    for _ in range(120):
        value = {"kind": "unary", "op": "!", "operand": value}
    assert "value" in str(only_error(changed(IR, ("nodes", 14, "condition"), value)))


@pytest.mark.parametrize("number", ["NaN", "Infinity", "-Infinity", "1e999"])
def test_a_number_that_json_cannot_hold_is_refused_with_its_line(number):
    text = json.dumps(changed(CASSETTE, ("inputs", "depth"), "?"), indent=2)
    error = only_error(text.replace('"?"', number))
    assert number.lstrip("-") in error.message
    assert "depth" in text.splitlines()[error.line - 1]


def test_a_key_that_is_given_twice_is_refused_by_name():
    text = BULLETIN.read_text(encoding="utf-8")
    text = text.replace('"next": "n2"', '"next": "n3",\n"n\\u0065xt": "n2"')
    error = only_error(text)
    assert (error.field, text.splitlines()[error.line - 1]) == (
        "nodes[1].next",
        '"n\\u0065xt": "n2"',
    )
    assert "`next` appears twice" in error.message


@pytest.mark.parametrize(
    ("document", "ir", "path", "change", "words"),
    [
        (CASSETTE, None, ("toolCalls", 1, "index"), 5, "expected 1, the row's position"),
        (CASSETTE, None, ("toolCalls", 0), GONE, "expected 0, the row's position"),
        (CASSETTE, None, ("cassetteVersion",), "0.2", "has no `consultations`"),
        (CASSETTE, None, ("cassetteVersion",), "0.4", 'one of "0.1", "0.2", "0.3"'),
        (CASSETTE, None, ("interactions", 0, "requestDigest"), "ABC", "64 lower-case hex"),
        (CASSETTE, BULLETIN, ("interactions", 0, "node"), "n10", "no `llm.call` with the id `n10`"),
        (CASSETTE, BULLETIN, ("interactions", 1, "responseType"), "int", 'expected "text"'),
        (CASSETTE, BULLETIN, ("toolCalls", 0, "tool"), "mcp:tide.read", 'expected "tide.read"'),
        (CASSETTE, BULLETIN, ("agent",), "Other", "as the IR has it"),
        (SNAPSHOT, LOGBOOK_IR, ("artifact",), "sha256:" + "0" * 64, "the IR has changed"),
        (SNAPSHOT, LOGBOOK_IR, ("resumeAt",), "n10", 'expected "n9"'),
        (SNAPSHOT, LOGBOOK_IR, ("stoppedAt",), "n7", "a resumable checkpoint"),
        (SNAPSHOT, None, ("outputs", "entry", "name"), "x", "the output's key"),
        (MEMORY, None, ("fields", "visits"), "1", "expected `int`"),
        (MEMORY, None, ("fields", "extra"), 1, "not in `shape`"),
        (MEMORY, LOGBOOK_IR, ("shape", "visits"), "float", 'expected "int"'),
        (read(LOGBOOK_IR), None, ("persistent", "visits", "initial"), "0", "expected `int`"),
    ],
)
def test_a_fault_in_a_stored_file_is_one_error(document, ir, path, change, words):
    assert check(document, ir=ir).valid
    assert words in only_error(changed(document, path, change), ir=ir).message


def test_a_cassettes_nodes_are_not_blamed_when_a_sub_agents_ir_is_absent(tmp_path):
    alone = tmp_path / BULLETIN.name
    alone.write_bytes(BULLETIN.read_bytes())
    result = check(CASSETTE, ir=alone)
    assert result.valid and "samples.harbour.Headline" in result.notes[0]


@pytest.mark.parametrize(
    ("old", "new", "field"),
    [
        ('outcome = "stopped"', 'outcome = "stoped"', "outcome"),
        ('"quiet-callees"', '"quiet"', "accepts[1]"),
        ('input = "3"', "input = 3", "prices[0].input"),
        ("resume = true", "'resum' = true", "then[0].resum"),
        ('["step", "cap"]', '["step", 1979-05-27]', "then[1].failure-names[1]"),
        ('input = "0.5"', 'input = "0.5e3"', "then[1].prices[0].input"),
        ("stop-at = 'mid'", "stop-at = 'mid", ""),
    ],
)
def test_a_fault_in_toml_is_on_its_line(old, new, field):
    assert check(CASE).valid
    text = CASE.replace(old, new)
    error = only_error(text)
    assert error.field == field
    assert new in text.splitlines()[error.line - 1]


def test_a_case_cannot_resume_before_it_stops():
    assert only_error(CASE.replace('"stopped"', '"finished"')).field == "then[0].resume"


@needs("ingot")
def test_the_oddest_things_that_the_compiler_writes_are_valid(tmp_path):
    (tmp_path / "main.ing").write_text("""
        language 0.4
        package odd
        type page { title: string?
                    body: markdown | text }
        tool web.get(url: string) -> page? !network("example.org")
        verifier Positive(n: int) = n > 0
        agent Odd(ns: int[], u: (int | string)[]) -> out<text> {
          tools { mcp web.get }
          policy { network allow ["example.org"]
                   secrets deny export
                   human allow }
          flow {
            a = parallel map ns as n { verify Positive(n)
                                       n }
            b = parallel map ns as n { n + 1 }
            none = []
            got = call web.get("x")
            if true { }
            emit out = ask<text>("${none} ${u} ${got}")
          }
        }""")
    built = command("ingot", "build", "main.ing", "--out-dir", "out", cwd=tmp_path)
    assert built.returncode == 0, built.stderr
    assert "scopes" in read(tmp_path / "out/Odd.ir.json")["tools"][0]
    assert [result.errors for result in validate(tmp_path).files] == [[]]


@pytest.mark.parametrize(
    "text",
    ['{"irVersion":' + "[" * 10**5, '{"irVersion":"' + '\\"' * 10**5, "what = " + "[" * 10**5],
    ids=["deep JSON", "an endless string", "deep TOML"],
)
def test_a_wreck_is_one_error(text):
    assert only_error(text).line == 1


@pytest.mark.parametrize(
    ("stamp", "change", "needed"),
    [
        ("0.3", {"fallback": {"kind": "literal", "type": "string", "value": "-"}}, "0.4"),
        ("0.2", {"kind": "consult", "effects": ["human"]}, "0.3"),
        ("0.1", {"sourceSpan": {"source": "main.ing", "start": 0, "end": 1}}, "0.2"),
    ],
)
def test_a_feature_newer_than_the_stamp_is_refused(stamp, change, needed):
    document = agent(ask("Well?", "string", into="answer"))
    document["nodes"][0] |= change
    error = only_error({**document, "irVersion": stamp})
    assert f"needs `irVersion` {needed}, and this document states {stamp}" in error.message
    assert check({**document, "irVersion": needed}).valid
