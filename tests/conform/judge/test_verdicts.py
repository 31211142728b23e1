"""What a backend writes, right and wrong, and what the runner makes of it."""

import pytest

from ingot_conform.oracle.reference import make_case
from ingot_conform.suite.builder import agent, make_run

ALL_PASS = dict.fromkeys(["check", "data", "gate", "loop", "note", "refused"], "pass")
NOISE = r"""
noise = [
    b"starting up\n", b"\n", b"\xff\xfe\x00 not text\n", b'{"level":"info","msg":"event"}\n',
    b'{"delta":{"node":"n0","text":"\\"event\\": no"}}\n', b'{"settled":{"kept":true}}\n',
    b'DEBUG emitting {"event":"runStarted"}\n', b"{ event: 'x' }\n", b"{\n", b"[1, 2]\n",
    b'{"done":"loading"}\n', b'{"nested":{"event":"x"}}\n', b'{"a":{"event":"x"},"b":NaN}\n',
]
lines[:] = [*noise, *[part for line in lines for part in (line, *noise)]]
print("anything at all")
"""


@pytest.mark.parametrize(
    "behaviour",
    [
        "",
        NOISE,
        """swap(b'"replay"', b'"my \\\\"tape\\\\" player"')""",
        """swap(b"the check `Seaworthy` did not hold", "✗ SEAWORTHY\u2028\u0085".encode())""",
        """swap(b"Seaworthy` did not hold", b"`"); lines.append(b"Error: Seaworthy" * code)""",
        "code *= 77",
        'if case == "check": files["draft.txt"] = b"x"',
        'lines.insert(0, b"x" * 9_000_000 + b"\\n")',
        'for byte in b"".join(lines): os.write(2, bytes([byte]))\nlines.clear()',
    ],
    ids=[
        "exact",
        "logs-and-deltas",
        "own-provider-name",
        "own-wording",
        "name-in-plain-text",
        "own-exit-code",
        "emitted-before-failing",
        "a-huge-log-line",
        "a-byte-at-a-time",
    ],
)
def test_a_correct_backend_is_never_blamed(bench, behaviour):
    assert bench.verdicts(behaviour) == ALL_PASS


FAULTS = {
    "missing-event": ("loop", "del lines[40]", "event 41: `stateWritten` at node `n1` is missing"),
    "surplus-event": (
        "note",
        "lines.insert(2, lines[1])",
        "`nodeStarted` at node `n0` is unexpected",
    ),
    "swapped-events": (
        "note",
        "lines[2:4] = lines[3:1:-1]",
        "`modelCall` at node `n0` must come before",
    ),
    "wrong-field": (
        "note",
        """lines[2] = lines[2].replace(b':10,', b':11,')""",
        "`usage.inputTokens` should be 10, not 11",
    ),
    "renamed-field": (
        "note",
        "swap(b'responseType', b'response_type')",
        "`response_type` is unexpected",
    ),
    "a-clock": (
        "data",
        """lines[1] = lines[1][:-2] + b',"at":5}\\n'""",
        "`at` should not be there",
    ),
    "key-order": (
        "note",
        """swap(b'"node":"n1","output":"note"', b'"output":"note","node":"n1"')""",
        "same fields in different bytes: key order",
    ),
    "spacing": ("note", """swap(b'":', b'": ')""", "same fields in different bytes: spacing"),
    "escapes": ("data", """swap("ä".encode(), b"\\\\u00e4")""", "different bytes: string escapes"),
    "crlf": ("note", """swap(b"\\n", b"\\r\\n")""", "different bytes: CRLF line endings (and"),
    "byte-order-mark": ("note", """lines[0] = b"\\xef\\xbb\\xbf" + lines[0]""", "byte order mark"),
    "cut-off-event": ("note", "lines[-1] = lines[-1][:25]", "corrupt or cut off"),
    "cut-off-surplus": ("note", """lines.append(b'{"eve')""", "corrupt or cut off"),
    "undecodable-event": ("note", """swap(b'"replay"', b'"\\xff"')""", "corrupt or cut off"),
    "duplicate-key": (
        "note",
        """swap(b'"replay"', b'"a","provider":"b"')""",
        "`provider` appears twice",
    ),
    "no-free-field": ("note", """swap(b',"provider":"replay"', b"")""", "must be a string"),
    "free-field-not-text": ("note", """swap(b'"replay"', b"null")""", "must be a string"),
    "events-on-stdout": (
        "note",
        "sys.stdout.buffer.writelines(lines); lines.clear()",
        "stdout is not read",
    ),
    "exit-0-from-failure": ("check", "code = 0", "must fail, but the backend exited with 0"),
    "exit-1-from-success": (
        "note",
        "code = 1",
        "must have finished, but the backend exited with 1",
    ),
    "fails-early": (
        "note",
        "if case == 'note': code = 1; "
        """lines[2:] = [b'{"event":"runFailed","reason":"bad digest"}\\n']""",
        "the run failed at node `n0` (llm.call), where it should go on: bad digest",
    ),
    "name-only-in-an-event": ("check", "swap(b'`Seaworthy`', b'it')", "must name `Seaworthy`"),
    "name-only-in-a-log": (
        "check",
        "swap(b'`Seaworthy`', b'it'); lines.insert(0, b'loading Seaworthy\\n')",
        "must name `Seaworthy`",
    ),
    "name-only-in-a-delta": (
        "refused",
        """if case == "refused": lines[:] = [b'{"delta":{"text":"topic"}}\\n']""",
        "must name `topic`",
    ),
    "missing-artifact": ("note", "files.clear()", "`note.md` was not written"),
    "surplus-artifact": ("note", "files['.tmp'] = b''", "`.tmp` is in the output folder"),
    "artifact-never-emitted": ("check", "files['final.txt'] = b''", "`final.txt` is in the output"),
    "added-newline": ("note", "files['note.md'] += b'\\n'", "a newline added at its end"),
    "artifact-crlf": (
        "note",
        "files['note.md'] = files['note.md'].replace(b'\\n', b'\\r\\n')",
        "CRLF",
    ),
    "float-as-int": (
        "data",
        "files['data.json'] = files['data.json'].replace(b'1.0', b'1')",
        "`$.b` should be 1.0, not 1",
    ),
    "float-text": (
        "data",
        "files['data.json'] = files['data.json'].replace(b'e-7', b'e-07')",
        "the text of a number",
    ),
    "artifact-is-a-folder": (
        "note",
        "files.clear(); os.mkdir(out + '/note.md')",
        "not a plain file",
    ),
    "artifact-is-a-pipe": (
        "note",
        "files.clear(); os.mkfifo(out + '/note.md')",
        "not a plain file",
    ),
    "artifact-is-a-link": (
        "note",
        "files['../real'] = files.pop('note.md'); os.symlink('../real', out + '/note.md')",
        "not a plain file",
    ),
}


@pytest.mark.parametrize(("case", "fault", "finding"), FAULTS.values(), ids=FAULTS)
def test_one_fault_is_one_finding_that_names_it(bench, case, fault, finding):
    result = bench.judge(case, fault)
    assert (result["verdict"], result["passed"]) == ("fail", False)
    assert len(result["findings"]) == 1, result["findings"]
    assert finding in result["findings"][0]


def test_comparing_by_fields_frees_the_spelling_of_events_only(bench):
    respelt = """
    lines[:] = [json.dumps(json.loads(l), sort_keys=True).encode() + b"\\r\\n" if l[0] == 123 else l
                for l in lines]
    if case == "note": files["note.md"] += b" "
    """
    assert bench.verdicts(respelt, "--compare", "fields") == {**ALL_PASS, "note": "fail"}


@pytest.mark.parametrize("mode", ["bytes", "fields"])
def test_a_number_is_not_a_boolean_and_an_integer_is_not_a_float(bench, mode):
    fault = """swap(b"false", b"0"); swap(b'"outputTokens":5', b'"outputTokens":5.0')"""
    assert bench.verdicts(fault, "--compare", mode) == {**ALL_PASS, "gate": "fail", "note": "fail"}


def test_a_failure_shows_the_case_the_diff_the_backends_words_and_a_rerun(bench):
    fault = r"""
    if case == "note":
        files["note.md"] = files["note.md"].replace(b"High", b"\x1b[2JLow")
        lines.append(b"\x1b]0;title\x07warning: low tide\n")
    """
    result = bench.run(fault, "--color", "never")
    assert result.returncode == 1
    assert "\x1b" not in result.stdout
    for line in [
        "FAIL note",
        "  The note case.",
        "    - High tide.\\n",
        "    + \\x1b[2JLow tide.\\n",
        "    \\x1b]0;title\\x07warning: low tide",
        "6 cases: 5 passed, 1 failed",
    ]:
        assert line in result.stdout.splitlines()


def test_failures_with_one_cause_are_shown_once_and_the_most_common_first(bench):
    fault = """
    if case == "check": code = 0
    else: swap(b'"kind"', b'"type"')
    """
    headings = [line for line in bench.run(fault).stdout.splitlines() if line.startswith("FAIL")]
    assert headings == ["FAIL data, and 3 more: `nodeStarted.kind` is missing", "FAIL check"]


def test_a_backend_that_cannot_start_is_reported_once_and_passes_no_refusal(bench):
    bench.add(make_case("unknown", "Refused on load.", make_run(agent({"kind": "teleport"}))))
    output = bench.run(
        "import no_such_module",
    ).stdout
    assert output.splitlines()[-1] == "7 cases: 7 crashed"
    assert output.count("CRASH") == 1
    assert "ModuleNotFoundError: No module named 'no_such_module'" in output


def test_a_report_of_what_was_hashed_locates_the_wrong_byte(bench):
    fault = """
    hashed = {"hashed": {"node": "n0", "parts": ["n0", "", 'About "tides"', "markdown"]}}
    lines[2:] = [json.dumps(hashed).encode() + b'\\n{"event":"runFailed","reason":"stale"}\\n']
    code = 1
    """
    finding = bench.judge("note", fault)["details"][0]
    assert finding["message"] == "the digest at node `n0`: part 3, the prompt, differs at byte 6"
    assert finding["diff"] == ["- About tides", '+ About "tides"']


def test_repeating_finds_a_clock_in_a_free_field(bench):
    fault = """if case == "check": swap(b"did not hold", b"failed at %d" % time.time_ns())"""
    assert bench.verdicts(fault) == ALL_PASS
    assert bench.verdicts(fault, "--repeat", "3") == {**ALL_PASS, "check": "fail"}


def test_repeating_does_not_blame_a_failure_that_quotes_its_request(bench):
    fault = """swap(b"did not hold", request["artifact"].encode())"""
    assert bench.judge("check", fault, "--repeat", "3")["verdict"] == "pass"
