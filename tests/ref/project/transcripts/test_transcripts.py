"""Transcripts: what a recording writes, and what `test` makes of an edit."""

import codecs
import difflib
import json
import random
import re
import shlex
import shutil
from pathlib import Path

import pytest
from ref.servers import KEY, openai, refusal
from support import ROOT, conform, ingot_ref, make_project, needs

from ingot_conform.validate import validate
from ingot_ref.formats import transcript
from ingot_ref.io import files
from ingot_ref.project.testing.results import ProjectReport

ASK = 'a = ask<text>("A"); emit out = a'
DOWN = refusal(400, "the service is down")


def edit(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


def follow_hint(demo, said, *answers):
    words = shlex.split(re.search(r"`ingot-ref (.+?)`", said)[1])
    return demo.command(*words, answers=answers)[0]


@needs("ingot")
def test_a_changed_output_fails_once_for_all_cassettes_until_it_is_accepted(demo):
    demo.record(ASK, "reply")
    demo.record(ASK, "another", to=demo.cassette.with_stem("b"))
    demo.write('a = ask<text>("A"); emit out = "${a}, ${topic}"')
    code, said = demo.command("test")
    assert (code, said.count("FAIL"), "the same in 1 other cassette: b" in said) == (1, 1, True)
    assert 'at main.ing:27: emit out = "${a}, ${topic}"' in said
    assert "-   value: reply\n       +   value: reply, tides\n" in said
    assert (follow_hint(demo, said), demo.command("test")[0]) == (0, 0)


@needs("ingot")
@pytest.mark.parametrize(
    ("edits", "command", "shown", "answers"),
    [
        ({"flow": 'checkpoint "c"; {}'}, "test", '+ checkpoint "c"', ""),
        ({"helper": 'checkpoint "c"'}, "test", '+ checkpoint "c"', ""),
        ({"flow": 'b = ask<text>("B"); {}'}, "mend", "prompt: B", "bb"),
    ],
)
def test_an_added_step_is_shown_alone_and_the_hint_mends_every_cassette(
    demo, edits, command, shown, answers
):
    flow = 'h = call Helper("x"); r = call fs.read("x"); emit out = h'
    for name in "ab":
        demo.record(flow, "1", to=demo.cassette.with_stem(name))
    demo.write(edits.get("flow", "{}").format(flow), helper=edits.get("helper", ""))
    code, said = demo.command(command)
    assert (code, said.count("FAIL"), shown in said, "  - " in said) == (1, 1, True, False)
    assert (follow_hint(demo, said, *answers), demo.command("test")[0]) == (0, 0)


@needs("ingot")
@pytest.mark.parametrize("command", ["test", "mend"])
def test_an_edited_prompt_of_a_sub_agent_is_shown_as_a_diff(demo, command):
    demo.record('h = call Helper("x"); emit out = h', "1")
    edit("main.ing", "Help with", "Assist with")
    said = demo.command(command, "a")[1]
    assert re.search("-   prompt: Help with x\n +\\+   prompt: Assist with x\n +`ingot-ref", said)
    hint = said if command == "test" else said.partition("still serves")[2]
    assert (follow_hint(demo, hint, "2"), demo.answers) == (0, ["2" if command == "test" else "1"])


@needs("ingot")
def test_the_hints_for_a_renamed_input_and_a_renamed_agent_work(demo):
    demo.record(ASK, "1")
    demo.write(ASK, inputs="theme: string")
    said = demo.command("test")[1]
    assert "the cassette has `topic` instead" in said
    assert follow_hint(demo, said.replace("OLD=NEW", "topic=theme")) == 0
    demo.write(ASK, inputs="theme: string", name="Other")
    assert follow_hint(demo, demo.command("test")[1].replace("NEW_NAME", "Other")) == 0
    assert demo.command("test")[0] == 0


@needs("ingot")
def test_mend_counts_no_call_that_it_had_no_key_for(demo, monkeypatch):
    demo.record(ASK, "1")
    edit("main.ing", '"A"', '"B"')
    monkeypatch.delenv("OPENAI_API_KEY")
    code, said = demo.live()
    assert (code, "spent: nothing" in said, "asking" in said) == (1, True, False)


@needs("ingot")
@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("stub-1", "dear", "+   model: openai/dear"),
        ("wide: int", "wide: int\n tall: int", "+   type size: { wide: int, tall: int }"),
    ],
)
def test_an_answer_of_another_model_or_type_is_never_accepted(demo, old, new, shown):
    flow = 's = ask<size>("S") else spare; emit out = "${s.wide}"'
    demo.write(flow, inputs="spare: size")
    record = "run", "-i", 'spare={"wide": 0, "tall": 0}', "--record", demo.cassette
    assert demo.command(*record, answers=['{"wide": 1}'])[0] == 0
    before = demo.transcript.read_bytes()
    edit("main.ing", old, new)
    code, said = demo.command("test", "--update")
    assert (code, shown in said) == (1, True)
    code, refused = demo.command("mend")
    assert (code, shown in refused, "--keep-answers" in refused) == (1, True, "model" in shown)
    assert demo.transcript.read_bytes() == before
    assert (follow_hint(demo, said, '{"wide": 2, "tall": 3}'), demo.command("test")[0]) == (0, 0)


@needs("ingot")
def test_update_does_not_accept_a_run_that_now_fails(demo):
    demo.record('a = ask<text>("A"); b = ask<text>("B"); emit out = a', *"12")
    edit("main.ing", "steps <= 50", "tokens <= 1")
    assert (demo.command("test", "--update")[0], demo.command("test")[0]) == (1, 1)


@needs("ingot")
def test_an_added_step_changes_only_its_own_lines(demo):
    flow = 'h = call Helper("x"); r = call fs.read("x"); if r == "" {; b = h; }; ' + ASK
    demo.record(flow, *"12")
    before = demo.transcript.read_text().splitlines()
    demo.write('checkpoint "new"; ' + flow)
    assert demo.command("mend")[0] == 0
    diff = difflib.ndiff(before, demo.transcript.read_text().splitlines())
    assert sorted(line for line in diff if line[0] != " ") == ["+ ", '+ checkpoint "new"']


ENDINGS = {
    "denied gate": ('p = call board.post("x"); ' + ASK, [], "decision: denied"),
    "tool error": ('r = call fs.read("missing"); ' + ASK, [], "no such file"),
    "model error": ('h = call Helper("x"); ' + ASK, [DOWN], "the service is down"),
    "cut off": (ASK, [openai("half", stop="length")], "cut off"),
    "no person": ('c = consult("Go?"); ' + ASK, [], "no terminal"),
    "json fallback": ('j = ask<json>("J") else spare; ' + ASK, [DOWN, "1"], "unanswered"),
}


@needs("ingot")
@pytest.mark.parametrize(("flow", "answers", "shown"), ENDINGS.values(), ids=ENDINGS)
def test_any_recording_is_a_test_that_passes_and_can_be_mended(demo, flow, answers, shown):
    parts = {"posting": "require approval", "inputs": "spare: json"}
    demo.write(flow, **parts)
    record = "run", "-i", "spare=1", "--tools", "tools.py", "--record", demo.cassette
    demo.command(*record, answers=answers)
    assert shown in demo.transcript.read_text()
    assert demo.command("test", "--faults")[0] == 0
    demo.write('checkpoint "new"; ' + flow, **parts)
    assert (demo.command("test")[0], demo.command("mend")[0], demo.command("test")[0]) == (1, 0, 0)
    assert shown in demo.transcript.read_text()


@needs("ingot")
def test_a_release_that_rewords_a_failure_changes_no_test(demo):
    demo.write('p = call board.post("x"); ' + ASK, posting="require approval")
    demo.command("run", "-i", "topic=t", "--tools", "tools.py", "--record", demo.cassette)
    for path in (demo.cassette, demo.transcript):
        path.write_text(re.sub('(reason:|it failed) [^"\n]*', r"\1 other words", path.read_text()))
    before = demo.cassette.read_bytes(), demo.transcript.read_bytes()
    assert all(b"other words" in data for data in before)
    assert [demo.command(*c)[0] for c in (["test"], ["test", "--update"], ["mend"])] == [0, 0, 0]
    assert (demo.cassette.read_bytes(), demo.transcript.read_bytes()) == before


@needs("ingot")
def test_another_failure_or_one_at_another_step_is_a_difference(demo):
    add = "memory.visits = memory.visits + {}".format
    big, end = 2**63 - 1, '; emit out = "x"'
    demo.record(f"{add(1)}; {add(big)}; {add(0)}{end}", code=1)
    assert (
        "  cause: IntegerOverflow\n  step: state.write visits #2 in" in demo.transcript.read_text()
    )
    demo.write(f"{add(1)}; {add(0)}; {add(big)}{end}")
    code, said = demo.command("test")
    assert (code, "+   step: state.write visits #3 in demo.Main" in said) == (1, True)
    demo.record(ASK, "1", code=1, to=demo.cassette.with_stem("b"), budget="tokens <= 1")
    edit("main.ing", "tokens <= 1", "tokens <= 2")
    code, said = demo.command("test", "b")
    assert (code, "+   cause: BudgetExceeded tokens 2" in said) == (1, True)


@needs("ingot")
def test_a_replay_repeats_the_recorded_failure_and_suggests_no_mend(demo):
    demo.write('b = ask<text>("B"); h = call Helper("x"); ' + ASK)
    record = "run", "-i", "topic=t", "--record"
    demo.command(*record, "cap.json", "--max-steps", "2", answers="1")
    demo.command(*record, "down.json", answers=["1", DOWN])
    for name, reason in (("cap", "error: the agent"), ("down", "no further, because the agent")):
        code, said = demo.command("run", "--cassette", f"{name}.json", "--events", "quiet")
        assert (code, reason in said, "mend" in said, "node" in said) == (1, True, False, False)


@needs("ingot")
def test_a_model_failure_is_of_one_request_and_only_failing_keeps_it_from_a_live_mend(demo):
    failing = demo.cassette.parent / "failing/a.json"
    for path in (demo.cassette, failing):
        demo.record(ASK, DOWN, code=1, to=path)
    assert (demo.live("up")[0], demo.prompts, demo.answers) == (0, ["A"], ["up"])
    edit("main.ing", '"A"', '"B"')
    assert demo.command("test", "--update", failing)[0] == 1


@needs("ingot")
def test_a_recording_keeps_the_memory_that_it_read_even_across_a_stop(demo):
    flow = 'memory.visits = memory.visits + 1; n = memory.visits; checkpoint "half"; '
    demo.record(flow + 'emit out = ask<text>("Visit ${n}")', "1", to="first.json")
    record, half = ("run", "--record", demo.cassette), ("--snapshot", "half.json")
    assert demo.command(*record, "-i", "topic=t", "--stop-at", "half", *half)[0] == 0
    assert demo.command("test")[0] == 1
    assert demo.command(*record, "--resume", "half.json", answers="2")[0] == 0
    assert "  stored visits = 1\n" in demo.transcript.read_text()
    assert demo.command("test")[0] == demo.command("run", "--cassette", demo.cassette)[0] == 0
    replay = "run", "--cassette", demo.cassette
    assert demo.command(*replay, "--stop-at", "half", "--snapshot", "again.json")[0] == 0
    code, said = demo.command(*replay, "--resume", "again.json")
    assert (code, "warning" in said) == (0, False)


@needs("ingot")
def test_a_key_is_kept_out_and_a_replay_changes_no_recorded_value(demo):
    demo.write('a = ask<text>("A ${topic}"); emit out = topic')
    shown = "sk-not-in-the-environment-yet"
    record = "run", "-i", f"topic={shown}", "--record", demo.cassette
    assert demo.command(*record, answers=[KEY])[0] == 0
    assert KEY not in demo.transcript.read_text()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANTHROPIC_API_KEY", shown)
        assert demo.command("run", "--cassette", demo.cassette, "--record", "copy.json")[0] == 0
    assert Path("copy.json").read_bytes() == demo.cassette.read_bytes()
    assert shown not in Path("copy.transcript").read_text()


@needs("ingot")
def test_what_is_written_beside_a_private_cassette_is_private(demo):
    demo.record(ASK, "1")
    demo.cassette.chmod(0o600)
    demo.record(ASK, "2")
    demo.record(ASK, DOWN, code=1)
    modes = {path.name: path.stat().st_mode & 0o777 for path in demo.cassette.parent.iterdir()}
    assert (len(modes), set(modes.values())) == (4, {0o600})


@needs("ingot")
def test_diff_shows_the_old_and_the_new_request(demo):
    demo.record(ASK, "1", to="old.json")
    demo.record('checkpoint "c"; ' + ASK.replace('"A"', '"B"'), "1", to="new.json")
    lines = conform("diff", "old.json", "new.json").stdout.splitlines()
    assert [line.split()[-1] for line in lines if "prompt:" in line] == ["A", "B"]


def test_the_stored_transcript_passes_however_it_was_saved(tmp_path):
    stored = ROOT / "tests/stored/0.3.0/harbour.transcript"
    path = make_project(tmp_path, "harbour") / "tests/cassettes/example.transcript"
    shutil.copy(stored, path)
    result = json.loads(ingot_ref("test", tmp_path, "--json").stdout)["results"][0]
    assert (result["transcript"], result.get("failure")) == ("compared", None)
    saved = stored.read_bytes().replace(b"\n", b" \r\n\r\n").rstrip()
    path.write_bytes(codecs.BOM_UTF8 + saved)
    assert ingot_ref("test", tmp_path).returncode == 0
    path.write_bytes(stored.read_bytes().replace(b"  decision", b" decision"))
    result = ingot_ref("test", tmp_path, "--update")
    assert (result.returncode, "example.transcript: line 61" in result.stderr) == (2, True)


def test_a_stored_transcript_of_a_failure_passes(tmp_path):
    cassette = make_project(tmp_path, "harbour") / "tests/cassettes/example.json"
    recorded = json.loads(cassette.read_bytes())
    recorded["toolCalls"].pop()  # The denied gate comes before it.
    cassette.write_text(json.dumps(recorded))
    shutil.copy(ROOT / "tests/stored/0.3.0/denied.transcript", transcript.path_for(cassette))
    result = json.loads(ingot_ref("test", tmp_path, "--json").stdout)["results"][0]
    assert (result["transcript"], "expectedFailure" in result) == ("compared", True)
    assert "failure" not in result


def test_different_values_are_written_differently_and_every_field_is_read_back():
    rng, pieces = random.Random(0), [*' .\n\\"|>=$\r\t\x1b\u2028é1', ". ", "a" * 130, "word " * 30]
    values = ["".join(rng.choices(pieces, k=rng.randrange(7))) for _ in range(3000)]
    values += [1, "1", None, "null", [], {"a": values[:20]}]
    fields = {json.dumps(value): transcript.field("label", value) for value in values}
    assert len(set(fields.values())) == len(fields)
    entries = [transcript.Entry("heading", list(fields.values()))]
    assert transcript.parse(text := transcript.text_of(entries)) == entries
    assert all(line.isprintable() and len(line) < 250 for line in text.split("\n"))
    assert all(transcript.value_of(transcript.exact_field("a", v)) == v for v in values)


@pytest.mark.parametrize("value", ["QUJD" * 250_000, "A line.\n" * 100_000], ids=["binary", "long"])
def test_a_huge_value_stays_short_and_still_shows_a_change_in_its_middle(value):
    changed = value[:400_000] + "x" + value[400_001:]
    one, other = (transcript.field("label", text) for text in (value, changed))
    assert (len(one) < 3000, one != other) == (True, True)


def test_validate_knows_a_transcript_and_says_when_its_cassette_is_gone(tmp_path):
    path = make_project(tmp_path, "harbour") / "tests/cassettes/example.transcript"
    shutil.copy(ROOT / "tests/stored/0.3.0/harbour.transcript", path)
    (found,) = [result for result in validate(path.parent).files if result.kind == "transcript"]
    assert found.valid
    path.with_suffix(".json").unlink()
    assert "its cassette example.json" in validate(path).files[0].errors[0].message
    edit(path, "\n\nconsult", "\n=======\nconsult")
    assert "conflict markers" in validate(path).files[0].errors[0].message


@needs("ingot")
def test_validate_excuses_a_stop_snapshot_in_the_build_folder_after_an_edit(demo):
    demo.write('checkpoint "c"; ' + ASK)
    assert demo.command("run", "-i", "topic=t", "--stop-at", "c")[0] == 0
    (snapshot,) = Path("target/ingot/snapshots").iterdir()
    shutil.copy(snapshot, "kept.json")
    edit("main.ing", '"A"', '"B"')
    assert (validate(snapshot).valid, validate("kept.json").valid) == (True, False)


@needs("ingot")
def test_a_recording_never_replaces_another_file_of_the_transcripts_name(demo):
    Path("meeting.transcript").write_text("Ann: Hello.")
    demo.record(ASK, code=2, to="meeting.json")
    assert (Path("meeting.transcript").read_text(), demo.prompts) == ("Ann: Hello.", [])


def test_a_stored_report_with_a_difference_opens():
    report = files.read_json(ROOT / "tests/stored/0.3.0/project-report.json", ProjectReport)
    assert report.results[0].failure.changes[0].summary == "`output bulletin` differs in value"
