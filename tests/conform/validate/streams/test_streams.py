import json
import tracemalloc

import pytest
from conform.validate.specimens import (
    BULLETIN,
    GONE,
    LOGBOOK,
    MISSPELT,
    RECORD,
    changed,
    check,
    jsonl,
    lines_of,
    only_error,
)

from ingot_conform.validate import validate

LINES = lines_of(RECORD)
EVENTS = LINES[1:-1]
LOGBOOK_IR = LOGBOOK / "Logbook.ir.json"
FAILED = {"event": "runFailed", "reason": "no"}
with_and_without_ir = pytest.mark.parametrize("ir", [None, BULLETIN], ids=["alone", "with-ir"])


def at(name, nth=0, lines=LINES):
    return [i for i, line in enumerate(lines) if name in (line.get("event"), line.get("record"))][
        nth
    ]


def totals(steps, tokens_in, tokens_out, cached):
    usage = {"inputTokens": tokens_in, "outputTokens": tokens_out, "cacheReadTokens": cached}
    return {"event": "runFinished", "steps": steps, "usage": usage}


@with_and_without_ir
@pytest.mark.parametrize(
    ("index", "key", "change", "words"),
    [
        (at("modelCall"), "usage", GONE, "`usage` is missing; expected an object"),
        (at("modelCall"), "responseType", MISSPELT, "did you mean `responseType`?"),
        (at("modelCall"), "event", "modelcall", "did you mean `modelCall`?"),
        (at("modelCall"), "event", MISSPELT, "did you mean `event`?"),
        (at("modelCall"), "node", "n8", "the node that is running"),
        (at("nodeStarted"), "timestamp", 5, "`nodeStarted` has no key `timestamp`"),
        (at("runStarted", 1), "provider", 1, "expected a string, found 1"),
        (at("runStarted", 1), "agent", "Other", "as called"),
        (at("runStarted"), "agent", GONE, "`agent` is missing"),
        (at("approvalDecided"), "allowed", 1, "expected `true` or `false`, found 1"),
        (at("loopIteration"), "iteration", 2, "expected 1, found 2"),
        (at("loopIteration"), "iteration", 1.0, "found 1.0"),
        (at("loopIteration"), "node", "n1", "not in a `loop`"),
        (at("mapIteration", 1), "total", 3, "expected 2, as before"),
        (at("fallbackTaken"), "because", "model", 'expected "tool"'),
        (at("consultationAnswered"), "index", 1, "that of the question"),
        (at("consultationAnswered"), "answer", "rude", "not among the choices"),
        (at("runFinished"), "steps", 2, "expected 1, the calls so far"),
        (at("runFinished", 1), "steps", 8, "expected 7, the calls so far"),
        (at("runFinished", 1), "usage", totals(0, 240, 61, 40)["usage"], "expected 60"),
        (at("started"), "schemaVersion", 2, "expected 1"),
        (at("started"), "record", MISSPELT, "did you mean `record`?"),
        (at("finished"), "steps", 8, "expected 7, as in `runFinished`"),
        (at("finished"), "usage", totals(0, 1, 1, 1)["usage"], "as in `runFinished`"),
        (at("finished"), "usage", GONE, "needed when `ok` is true"),
        (at("finished"), "reason", "why", "no `reason` when `ok` is true"),
        (at("finished"), "startedUnix", 1, "as in the first line"),
    ],
)
def test_a_faulty_field_is_one_error_on_its_line(index, key, change, words, ir):
    error = only_error(jsonl(changed(LINES, (index, key), change)), ir=ir)
    assert (error.line, key in error.field, words in error.message) == (index + 1, True, True)


@pytest.mark.parametrize(
    ("index", "key", "change", "words"),
    [
        (at("branchTaken"), "arm", "else", "leads to node `n17`, not to node `n15`"),
        (at("modelCall"), "responseType", "text", 'expected "outlook"'),
        (at("toolCall"), "effects", [], 'expected ["network"]'),
        (at("verified"), "outcome", "notPerformed", "the node has a `condition`"),
        (at("emitted"), "output", "other", 'expected "line"'),
        (at("nodeStarted", 5), "node", "n99", "no node `n99`"),
    ],
)
def test_some_faults_show_only_against_the_graph(index, key, change, words):
    text = jsonl(changed(LINES, (index, key), change))
    assert check(text).valid
    assert words in only_error(text, ir=BULLETIN).message


def test_a_loop_keeps_to_its_bound():
    first, after = at("loopIteration"), at("modelCall") - 1
    body = LINES[first + 1 : after]
    passes = [line for n in (1, 2, 3, 4) for line in ({**LINES[first], "iteration": n}, *body)]
    error = only_error(jsonl(LINES[:first] + passes + LINES[after:]), ir=BULLETIN)
    assert "at most 3" in error.message


def test_any_line_that_is_left_out_or_repeated_is_exactly_one_error():
    for index in range(len(LINES) - 1):
        for lines in (LINES[:index] + LINES[index + 1 :], LINES[: index + 1] + LINES[index:]):
            assert len(check(jsonl(lines), ir=BULLETIN).errors) == 1, (len(lines), LINES[index])


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ([*EVENTS, *EVENTS], "nothing may follow `runFinished`"),
        ([*EVENTS[:3], FAILED, FAILED], "nothing may follow `runFailed`"),
        ([*LINES, *LINES], "nothing may follow the `finished` line"),
        (EVENTS[:5] + EVENTS[8:], "left after 1 of its 2 elements"),
        (changed(EVENTS, (at("approvalDecided") - 1, "allowed"), False), "expected `runFailed`"),
        ([*LINES[:5], FAILED, LINES[-1]], "expected false, after `runFailed`"),
        ([*LINES[:5], {"delta": {"node": "n0", "text": "a"}}, *LINES[5:]], "are not events"),
        ([*EVENTS[:5], "<garbage>", *EVENTS[5:]], "not valid JSON"),
        ([*EVENTS[:4], json.dumps(EVENTS[4])[:30]], "not valid JSON"),
        ([*LINES[:5], json.dumps(LINES[5])[:30], *LINES[6:]], "not valid JSON"),
        ([*LINES[:2], '{"event":"nodeStarted","node":"a","node":"b"}'], "`node` appears twice"),
        ([EVENTS[0], '{"event":"runFinished","steps":NaN}'], "`NaN` is not a number"),
    ],
)
def test_an_illegal_stream_is_one_error(lines, words):
    assert words in only_error(jsonl(lines)).message


CALLED, RETURNED = at("agentCall", lines=EVENTS) + 1, at("runFinished", lines=EVENTS) + 1
ABSORBED = [FAILED, {"event": "fallbackTaken", "node": "n12", "because": "agent"}]


@pytest.mark.parametrize(
    "lines",
    [
        pytest.param([FAILED], id="a lone failure"),
        pytest.param(["error: an input is missing", FAILED], id="a refusal with its text"),
        pytest.param([*EVENTS[:CALLED], *EVENTS[RETURNED:]], id="a quiet callee"),
        pytest.param([*EVENTS[:-1], totals(6, 240, 60, 40)], id="only its own steps"),
        pytest.param(
            [*EVENTS[: RETURNED - 1], *ABSORBED, *EVENTS[RETURNED:-1], totals(6, 120, 30, 20)],
            id="an absorbed callee whose tokens are not counted",
        ),
        pytest.param([*EVENTS[: RETURNED - 1], FAILED, FAILED], id="a failed callee"),
        pytest.param([*EVENTS[:CALLED], FAILED, FAILED], id="a refused callee"),
        pytest.param(
            ["ok", *EVENTS[:3], {"delta": {}}, {"settled": {}}, {"done": 0}, *EVENTS[3:], "{x}"],
            id="a capture",
        ),
        pytest.param(
            [*LINES[:-1], {**lines_of(LOGBOOK / "run-failed.jsonl")[-1], "reason": "no output"}],
            id="Ingot's record of a missing output",
        ),
    ],
)
def test_what_a_correct_runtime_may_write_is_valid(lines):
    result = check(jsonl(lines))
    assert (result.errors, result.unfinished) == ([], False)


@pytest.mark.parametrize("ir", [None, LOGBOOK_IR])
def test_the_totals_of_each_half_of_a_stopped_run_are_checked(ir):
    stopped, resumed = (lines_of(LOGBOOK / f"run-{half}.jsonl") for half in ("stopped", "resumed"))
    assert only_error(jsonl(changed(stopped, (-1, "steps"), 3)), ir=ir).field == "steps"
    assert "resumed" in check(jsonl(resumed), ir=ir).notes[0]
    assert "at least 1" in only_error(jsonl(changed(resumed, (-2, "steps"), 0)), ir=ir).message


def test_a_record_that_is_cut_off_anywhere_is_valid_and_unfinished():
    head = jsonl(LINES[: at("consultationAsked")]).encode()
    question = {**LINES[at("consultationAsked")], "question": "Çeşme\u0001"}
    whole = RECORD.read_bytes().rstrip()
    asked = head + json.dumps(question, ensure_ascii=False).encode()
    cuts = [asked[:end] for end in range(len(head), len(asked))]
    cuts += [whole[:end] for end in range(len(whole) - 180, len(whole), 3)]
    for data in (*cuts, cuts[9] + b"\r\n\n", whole[: whole.index(b"\n")]):
        result = check(data)
        assert (result.valid, result.unfinished) == (True, True), data[-80:]


@pytest.mark.parametrize("character", ["\u2028", "\u0085"])
def test_a_line_separator_in_a_string_does_not_end_its_line(character):
    failed = json.dumps({**FAILED, "reason": f"a{character}b"}, ensure_ascii=False)
    assert check(jsonl([EVENTS[0], failed])).errors == []


def test_errors_are_capped_with_a_count_of_the_rest():
    result = check(jsonl({**event, "at": 1} for event in EVENTS), max_errors=3)
    assert (len(result.errors), result.omitted) == (3, len(EVENTS) - 3)


def test_a_longer_record_takes_no_more_memory(tmp_path):
    def peak(passes):
        loop = {"event": "loopIteration", "node": "n5"}
        lines = LINES[: at("loopIteration")] + [{**loop, "iteration": n + 1} for n in range(passes)]
        (tmp_path / "run.jsonl").write_text(jsonl(lines))
        tracemalloc.start()
        assert validate(tmp_path / "run.jsonl").valid
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(20_000) < 1.2 * peak(5_000)
