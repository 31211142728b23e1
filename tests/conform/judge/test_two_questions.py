"""Whether the bytes are Ingot's, and whether the specs are kept."""

import json

from preloaded import conform

UNSTATED = """
events = [json.loads(line) for line in lines if line[0] == 123 and b"nodeStarted" not in line]
for event in events:
    event.update(extra=1, usage=None)
    if event["event"] != "verified": event.pop("node", None)
if events: lines[:] = [json.dumps(event, sort_keys=True).encode() + b"\\n" for event in events]
if case == "data": files["data.json"] = b'{"b":1,"a":["\\\\u00e9",0.0000001]}'
if case == "note": files["note.md"] += b"\\n"
"""
STATED = """
swap(b'"iteration":30', b'"iteration":29'); swap(b'"failed"', b'"notPerformed"')
if case == "data": files["data.json"] = files["data.json"].replace(b"1.0", b"true")
if case == "note": files["note.md"] = files["note.md"].strip()
if case == "gate": lines[:] = [line for line in lines if b"approvalRequested" not in line]
if case == "refused": lines[:] = [b"no\\n"]
"""


def test_what_no_spec_states_fails_only_the_bytes(bench):
    for mode, passed in (("spec", 6), ("bytes", 1)):
        cases = bench.report(UNSTATED, "--compare", mode, "--worker")["cases"]
        assert sum(case["passed"] for case in cases) == passed
        assert [case["case"] for case in cases if case["sameBytes"]] == ["refused"]
        assert all(case["againstSpecs"] == [] for case in cases)


def test_what_a_spec_states_fails_both(bench):
    cases = bench.report(STATED, "--compare", "spec", "--worker")["cases"]
    assert {case["case"]: case["details"][0]["kind"] for case in cases} == {
        "check": "event-field",
        "data": "artifact-value",
        "gate": "missing-event",
        "loop": "event-field",
        "note": "artifact-bytes",
        "refused": "failure-text",
    }


def test_only_spec_cases_are_judged_against_the_specs():
    listed = conform("--compare", "spec", "--case", "templates", "--list", "--json")
    assert {case["basis"] for case in json.loads(listed.stdout)["cases"]} == {"spec"}
    refused = conform("--compare", "spec", "--basis", "de-facto")
    assert (refused.returncode, "is de facto" in refused.stderr) == (2, True)
