"""`ingot-ref mend` after real edits, what a test says before it, and `test --faults`."""

import json
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from ref.servers import STALL, openai, refusal
from support import SCRIPTS, command, ingot_ref, needs

from ingot_conform.validate import validate

pytestmark = needs("ingot")

END = 'emit out = ask<text>("End")'
MOVE = 'checkpoint "new"; '
DOWN = refusal(400, "the service is down")


def ask(name, prompt):
    return f'{name} = ask<text>("{prompt}"); '


A, B = ask("a", "A"), ask("b", "B")
SAME_A, SAME_B = ask("a", "Same"), ask("b", "Same")
LOOP = 'loop max %d {; x = ask<text>("Same"); }; '
FAN = 'all = parallel map ["p", "p"] as item {; ask<text>("On ${item}"); }; '
HELPED = 'h = call Helper("x"); i = call Helper("x"); '
USES = 'emit out = ask<text>("Use ${%s}")'

EDITS = {
    "inserted": (A + B + END, 3, A + MOVE + B + END, "123", "steps were added or removed"),
    "removed": (A + B + END, 3, B + END, "23", "a step before it is gone"),
    "reordered": (A + B + END, 3, B + A + END, "213", "now comes later"),
    "cut short": (A + END + "; " + B, 3, A + END, "12", "left over"),
    "fan-out": (FAN + END, 3, MOVE + FAN + END, "123", "steps were added"),
    "rolled up": (SAME_A + SAME_B + END, 3, LOOP % 2 + END, "123", "steps were added"),
    "sub-agent": (HELPED + END, 3, MOVE + HELPED + END, "123", "steps were added"),
}


@pytest.mark.parametrize(("old", "calls", "new", "kept", "why"), EDITS.values(), ids=EDITS)
def test_an_edit_of_the_flow_is_mended_with_no_call(demo, old, calls, new, kept, why):
    Path("ingot.toml").write_text('[project]\nname = "demo"\n[model]\nmax-concurrency = 1\n')
    demo.record(old, *map(str, range(1, calls + 1)))
    demo.write(new, helper='checkpoint "too"')
    code, said = demo.command("test")
    assert (code, why in said) == (1, True), said
    assert why in demo.command("run", "--cassette", demo.cassette)[1]
    assert demo.command("mend")[0] == 0
    assert (demo.answers, demo.prompts) == ([*kept], [])
    assert demo.command("test")[0] == 0


def test_gates_questions_and_recorded_failures_are_kept(demo, monkeypatch):
    monkeypatch.setattr("ingot_ref.cli.people.Unattended.answer", lambda self, question: "yes")
    flow = (
        'a = ask<text>("A") else "none"; r = call fs.read("missing") else "gone"; '
        'c = consult("Post?", choices: ["yes", "no"]); p = call board.post(c); ' + END
    )
    demo.record(flow, refusal(400, "down"), "end", posting="require approval")
    monkeypatch.setattr("ingot_ref.cli.people.Unattended.answer", None)
    before = json.loads(demo.cassette.read_text())
    demo.write(MOVE + flow.replace("End", "Stop"), posting="require approval")
    assert demo.live("stop")[0] == 0  # With no --yes, since the gated call is not made.
    assert (demo.prompts, demo.tool_calls, demo.answers) == (["Stop"], [], [None, "stop"])
    after = json.loads(demo.cassette.read_text())
    assert [row.get("error") for row in after["toolCalls"]] == [
        row.get("error") for row in before["toolCalls"]
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [(SAME_A + SAME_B + USES % "b", SAME_B + USES % "b"), (LOOP % 3 + END, LOOP % 2 + END)],
)
def test_equal_requests_with_different_answers_are_not_dealt_out_by_guess(demo, old, new):
    demo.record(old, *"1234")
    before = demo.cassette.read_bytes()
    demo.write(new)
    assert (demo.command("mend")[0], demo.cassette.read_bytes()) == (1, before)
    assert (demo.live(*"xyz")[0], demo.command("test")[0]) == (0, 0)


def test_without_live_it_names_the_changed_request_and_writes_nothing(demo):
    flow = A + ask("b", "B ${a}") + ask("c", "C") + END
    demo.record(flow, *"1234")
    before = demo.cassette.read_bytes()
    demo.write(MOVE + flow.replace('"A"', '"Other"').replace('"C"', '"D"'))
    code, said = demo.command("mend")
    assert (code, demo.cassette.read_bytes(), demo.prompts) == (1, before, [])
    assert "prompt: Other" in said

    code, said = demo.live("new", "b", "d")
    assert (demo.prompts, demo.answers) == (["Other", "B new", "D"], ["new", "b", "d", "4"])
    assert "main.ing:27: `ask<text>` differs in prompt, answer" in said
    assert (code, "spent: 3 model calls, " in said) == (0, True)


def test_a_row_that_the_run_can_no_longer_bear_is_asked_again(demo):
    sized = 's = ask<size>("Size"); '
    demo.record('a = ask<text>("A") else "none"; ' + sized + END, DOWN, '{"wide": 1}', "end")
    demo.write(A + sized + END, fields="tall: int")
    assert "no fallback absorbs that now" in demo.command("mend")[1]
    assert demo.live("a", '{"tall": 2}')[0] == 0
    assert demo.answers == ["a", {"tall": 2}, "end"]


def test_an_outage_is_not_recorded_and_costs_no_answer(demo):
    flow = A + 'b = ask<text>("B ${a}") else "none"; ' + END
    demo.record(flow, *"123")
    before = demo.cassette.read_bytes()
    demo.write(flow.replace('"A"', '"Other"'))
    code, said = demo.live("paid", DOWN)
    assert (code, "the service is down" in said, demo.cassette.read_bytes()) == (1, True, before)
    assert demo.live("b")[0] == 0
    assert (demo.prompts, demo.answers) == (["B paid"], ["paid", "b", "3"])
    assert sorted(path.suffix for path in demo.cassette.parent.iterdir()) == [
        ".json",
        ".transcript",
    ]


def test_a_killed_mend_costs_no_answer(demo):
    demo.record(A + USES % "a", *"12")
    before = demo.cassette.read_bytes()
    demo.write(ask("a", "Other") + USES % "a")
    demo.server.received.clear()
    demo.server.script[:] = [openai("paid"), STALL]
    with subprocess.Popen([SCRIPTS / "ingot-ref", "mend", "--live"]) as process:
        while len(demo.server.received) < 2 and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    assert demo.cassette.read_bytes() == before
    assert demo.live("end")[0] == 0
    assert (demo.prompts, demo.answers) == (["Use paid"], ["paid", "end"])


def test_a_tool_that_writes_is_called_only_after_a_yes_and_later_reads_are_made_again(demo):
    flow = f'r = call fs.read("x"); {A}w = call fs.write(a); s = call fs.read("x"); {END}'
    demo.record(flow, *"12")
    demo.write(flow.replace('"A"', '"Other"'))
    code, said = demo.live("new")
    assert (code, "since it writes" in said, demo.tool_calls) == (1, True, [])
    assert demo.live(flags=["--yes"])[0] == 0
    assert (demo.prompts, demo.tool_calls) == ([], ["fs.write new", "fs.read x"])


@pytest.mark.parametrize(
    ("write", "flags", "calls"),
    [
        ("fs.write", [], ["fs.write w", "fs.read y"]),
        ("board.post", [], []),
        ("board.post", ["--earlier-writes", "skip"], ["fs.read y"]),
        ("board.post", ["--earlier-writes", "repeat"], ["board.post w", "fs.read y"]),
    ],
)
def test_a_new_call_after_a_replayed_write_needs_that_write(demo, write, flags, calls):
    flow = f'w = call {write}("w"); r = call fs.read("x"); {END}'
    demo.record(flow, "1")
    demo.write(flow.replace('"x"', '"y"'))
    assert (demo.live(flags=["--yes", *flags])[0], demo.tool_calls) == (0 if calls else 1, calls)


def test_a_write_that_a_failed_mend_made_is_not_made_again(demo):
    demo.record(END, "1")
    demo.write('p = call board.post("hi"); ' + A + 'r = call fs.read("x"); ' + END)
    assert (demo.live(DOWN, flags=["--yes"])[0], demo.tool_calls) == (1, ["board.post hi"])
    assert (demo.live("a", flags=["--yes"])[0], demo.tool_calls) == (0, ["fs.read x"])


def test_an_interrupted_write_is_known_next_time_and_yes_alone_does_not_repeat_it(demo):
    demo.record(END, "1")
    demo.cassette.chmod(0o600)
    demo.write('p = call board.post("hi"); ' + END)
    Path("dying.py").write_text('import os\nTOOLS = {"board.post": lambda body: os._exit(9)}')
    assert ingot_ref("mend", "--live", "--yes", "--tools", "dying.py").returncode == 9
    (journal,) = demo.cassette.parent.glob("*.journal")
    assert journal.stat().st_mode == demo.cassette.stat().st_mode
    code, said = demo.live(flags=["--yes"])
    assert (code, "may have been made" in said, demo.tool_calls) == (1, True, [])
    assert demo.live(flags=["--yes", "--earlier-writes", "repeat"])[0] == 0
    assert demo.transcript.stat().st_mode == demo.cassette.stat().st_mode


def test_a_run_that_is_meant_to_fail_makes_no_new_write_even_with_yes(demo):
    flow = A + 'r = call fs.read("${a}"); p = call board.post(r); ' + END
    demo.record(flow, "missing", code=1, to=demo.cassette.parent / "failing/a.json")
    demo.write(flow.replace('"A"', '"Other"'))
    assert (demo.live("there", flags=["--yes"])[0], demo.tool_calls) == (1, ["fs.read there"])


def test_the_gate_of_a_new_call_is_put_to_the_operator(demo):
    demo.record(END, "1")
    demo.write('r = call fs.read("x"); ' + END, reading="require approval")
    assert (demo.live()[0], demo.tool_calls) == (1, [])
    assert (demo.live(flags=["--yes"])[0], demo.tool_calls) == (0, ["fs.read x"])


def test_a_new_question_takes_one_of_its_choices(demo):
    demo.record(END, "1")
    demo.write('c = consult("Go?", choices: ["yes", "no"]); ' + END)
    assert "`ingot-ref mend --live" in demo.command("mend")[1]
    assert "pass --answer TEXT" in demo.live()[1]
    assert "not among the choices" in demo.live(flags=["--answer", "maybe"])[1]
    assert demo.live(flags=["--answer", "no"])[0] == 0
    assert json.loads(demo.cassette.read_text())["consultations"][0]["answer"] == "no"


def test_no_server_starts_and_no_key_is_wanted_until_a_call_needs_it(demo, monkeypatch):
    flow = 'r = call fs.read("x"); ' + END
    demo.record(flow, "1")
    with open("ingot.toml", "a") as manifest:
        manifest.write('[[mcp.server]]\nname = "fs"\ncommand = "./no-such-server"\n')
    demo.write(flow.replace("End", "Stop"))
    assert demo.command("mend", "--live", answers=["2"])[0] == 0
    monkeypatch.delenv("OPENAI_API_KEY")
    demo.write(flow.replace("End", "Stop").replace('"x"', '"y"'))
    assert "the MCP server `fs`" in demo.command("mend", "--live")[1]
    assert (demo.live()[0], demo.tool_calls) == (0, ["fs.read y"])


def test_a_renamed_agent_with_other_inputs_keeps_its_rows(demo):
    flow = 'p = call board.post("hello"); ' + END
    demo.record(flow, "1")
    demo.write(flow, name="Chief", inputs="tone: string")
    assert "mend --agent NEW_NAME" in demo.command("test")[1]
    assert "--input NAME=VALUE" in demo.command("mend", "--agent", "Chief")[1]
    code, said = demo.command("mend", "--agent", "Chief", "-i", "tone=dry")
    assert (code, "no longer takes the input `topic`" in said) == (0, True)
    assert demo.command("test")[0] == 0


def test_stored_memory_comes_from_the_transcript_or_else_from_the_operator(demo):
    flow = "memory.visits = memory.visits + 1; n = memory.visits; if n > 1 {; " + A + "}; " + END
    demo.record(flow, "1", to="first.json")
    (store,) = Path("target/ingot/memory").glob("*.json")
    Path("start.json").write_bytes(store.read_bytes())
    demo.record(flow, "2", "3")
    demo.write(MOVE + flow)
    assert (demo.command("mend")[0], demo.answers) == (0, ["2", "3"])
    demo.transcript.unlink()
    for _, said in (demo.command("mend"), demo.live()):
        assert "pass --memory FILE" in said
    assert (demo.command("mend", "--memory", "start.json")[0], demo.answers) == (0, ["2", "3"])
    assert json.loads(Path("start.json").read_text())["fields"] == {"visits": 1}
    assert demo.command("test")[0] == 0


def test_a_run_that_fails_is_kept_only_if_it_is_meant_to(demo):
    flow = A + 'r = call fs.read("missing"); ' + END
    failing = demo.cassette.parent / "failing/a.json"
    demo.record(flow, "1", code=1, to=failing)
    demo.write(MOVE + flow)
    assert (demo.command("mend")[0], demo.command("test")[0]) == (0, 0)
    failing.rename(demo.cassette)
    before = demo.cassette.read_bytes()
    assert (demo.live()[0], demo.cassette.read_bytes()) == (1, before)


def test_a_file_keeps_its_version_and_other_keys_and_a_bad_one_stops_no_other(demo):
    demo.record(END, "1")
    saved = {"$schema": "s"} | json.loads(demo.cassette.read_text()) | {"cassetteVersion": "0.1"}
    demo.cassette.write_text(json.dumps(saved), encoding="utf-8-sig")
    demo.cassette.with_name("0.json").write_text("{")
    demo.write(MOVE + END)
    assert "would mend" in demo.command("mend", "--dry-run", demo.cassette)[1]
    code, said = demo.command("mend")
    assert (code, "0.json: not valid JSON" in said, "1 answer kept" in said) == (2, True, True)
    mended = json.loads(demo.cassette.read_text())
    assert (mended["$schema"], mended["cassetteVersion"]) == ("s", "0.1")


def test_faults_tell_an_absorbed_failure_from_an_end_and_from_the_unknown(demo):
    flow = (
        'a = ask<text>("A") else "none"; r = call fs.read("x") else "gone"; '
        'h = call Helper("x") else "alone"; ' + USES % "r"
    )
    demo.record(flow, *"123")
    code, said = demo.command("test", "--faults", "--json")
    faults = json.loads(said)["results"][0]["faults"]
    assert [(f["rows"], f["index"], f["outcome"], len(f["places"])) for f in faults] == [
        ("interactions", 0, "absorbed", 1),
        ("toolCalls", 0, "unrecorded", 1),
        ("interactions", 1, "absorbed", 2),
        ("interactions", 2, "ends", 1),
    ]
    assert faults[1]["end"] == faults[3]["places"][0]
    assert faults[2]["fallback"] == faults[2]["places"][0]
    assert (code, demo.prompts, demo.tool_calls) == (0, [], [])


def test_a_newcomers_walk_from_ingot_init(live, monkeypatch):
    def edit(old, new):
        Path("main.ing").write_text(Path("main.ing").read_text().replace(old, new))

    command("ingot", "init", "brief")
    monkeypatch.chdir("brief")
    mine = "tests/cassettes/example.json"
    live.script += [openai("# Tides"), openai("# Tides, briefly")]
    assert ingot_ref("run", "-i", "topic=tides", "--model", "m", "--record", mine).returncode == 0
    assert "coverage: 100%" in ingot_ref("test", "--coverage").stdout

    edit("flow {", 'flow {\n    checkpoint "start"')
    assert f"`ingot-ref mend {mine}`" in ingot_ref("test").stderr
    assert (ingot_ref("mend", mine).returncode, len(live.received)) == (0, 1)
    assert command("ingot", "test").returncode == 0

    edit("short, factual", "very short")
    assert f"`ingot-ref mend --live {mine}`" in ingot_ref("test").stderr
    mended = ingot_ref("mend", "--live", mine, "--model", "m")
    assert (mended.returncode, len(live.received)) == (0, 2)
    assert command("ingot", "test").returncode == 0


def test_a_cassette_that_passes_gets_todays_node_ids_and_keeps_its_order(demo):
    reads = 'loop max 2 {; r = call fs.read("x"); s = call fs.read("x"); }'
    demo.record(f"{END}; {reads}", "1")
    cassette = json.loads(demo.cassette.read_text())
    for row in cassette["toolCalls"]:
        row["value"] = str(row["index"])
    demo.cassette.write_text(json.dumps(cassette))
    demo.transcript.unlink()
    demo.write(END + "; " + MOVE + 'loop max 4 {; r = call fs.read("x"); }')
    assert (demo.command("test")[0], validate(demo.cassette).valid) == (0, False)
    assert "mended" in demo.command("mend")[1]
    assert validate(demo.cassette).valid
    assert [row["value"] for row in json.loads(demo.cassette.read_text())["toolCalls"]] == [*"0123"]
    assert demo.command("mend") == (0, "ok     tests/cassettes/a.json\n")


@pytest.mark.parametrize(("old", "new"), [("Helper", "Aide"), ("package demo", "package other")])
def test_a_renamed_sub_agent_or_package_keeps_its_tool_rows(demo, old, new):
    grant = "tools { mcp fs.read } policy { filesystem_read allow } flow {"
    demo.write(HELPED + END, helper="r = call fs.read(word)")
    source = Path("main.ing").read_text().replace("flow {", grant, 1)
    Path("main.ing").write_text(source)
    record = "run", "-i", "topic=t", "--tools", "tools.py", "--record", demo.cassette
    assert demo.command(*record, answers="123")[0] == 0
    Path("main.ing").write_text(source.replace(old, new))
    assert demo.command("test")[0] == 1
    shutil.rmtree("target")  # As in a fresh clone.
    assert (demo.command("mend", ".", "--agent", "Main")[0], demo.answers) == (0, [*"123"])
    assert demo.command("test")[0] == 0


def test_a_run_that_fails_sooner_than_it_did_loses_no_row_unasked(demo):
    broken, failing = 'r = call fs.read("missing"); ', demo.cassette.parent / "failing/a.json"
    demo.record(A + broken + END, "1", code=1, to=failing)
    before = failing.read_bytes()
    demo.write(broken + A + END)
    assert "the run now fails sooner" in demo.command("test")[1]
    code, said = demo.command("mend")
    assert (code, "may fail sooner" in said, failing.read_bytes()) == (1, True, before)
    assert (demo.command("mend", "--failing")[0], demo.command("test")[0]) == (0, 0)
