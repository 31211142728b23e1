"""`ingot-ref mend` in a team's week: hand-written answers, new models, renames and merges."""

import json
import shutil
import subprocess
import threading
import time
from pathlib import Path

import pytest
from ref.servers import STALL, openai, refusal
from support import ROOT, SCRIPTS, command, needs

from ingot_ref import Completion, HttpProvider, Usage

pytestmark = needs("ingot")

TWO = 'a = ask<text>("A ${topic}"); emit out = ask<text>("B")'
DOWN = refusal(400, "the service is down")


def edit(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


def test_keep_answers_replaces_an_address_everywhere_with_no_call(demo):
    flow = 'c = consult("To ${topic}?"); p = call board.post(topic); ' + TWO
    demo.write(flow)
    flags = "-i", "topic=real@corp", "--tools", "tools.py", "--answer", "ok"
    assert demo.command("run", *flags, "--record", demo.cassette, answers="12")[0] == 0
    assert demo.command("mend", "-i", "topic=a@example")[0] == 1
    code, said = demo.command("mend", "--keep-answers", "-i", "topic=a@example")
    assert (code, "3 of them under a changed request" in said) == (0, True)
    assert "real@corp" not in demo.cassette.read_text() + demo.transcript.read_text()
    assert (demo.answers, demo.tool_calls, demo.command("test")[0]) == (["1", "2"], [], 0)


@pytest.mark.parametrize(
    "flow",
    ['emit out = ask<text>("C")', 'emit out = ask<text>("C"); a = ask<text>("A ${topic}")'],
    ids=["removed", "moved"],
)
def test_keep_answers_refuses_if_the_steps_changed_too(demo, flow):
    demo.record(TWO, *"12")
    demo.write(flow)
    assert (demo.command("mend", "--keep-answers")[0], demo.answers) == (1, ["1", "2"])


def test_refresh_asks_the_model_again_and_no_tool(demo):
    demo.record('p = call board.post("hi"); ' + TWO, *"12")
    code, said = demo.live("3", "4", flags=["--refresh", "--model", "other"])
    assert (code, demo.answers, demo.tool_calls) == (0, ["3", "4"], [])
    assert {request.body["model"] for request in demo.server.received} == {"other"}
    assert "`output out` differs in value\n         -   value: 2\n         +   value: 4" in said
    assert "spent: 2 model calls" in said


def test_answers_that_a_failed_mend_fetched_are_not_used_for_another_model(demo):
    demo.record(TWO, *"12")
    assert demo.live("first", DOWN, flags=["--refresh", "--model", "one"])[0] == 1
    assert demo.live("3", "4", flags=["--refresh", "--model", "two"])[0] == 0
    assert demo.answers == ["3", "4"]


def test_a_new_answer_flag_replaces_that_of_a_failed_mend(demo):
    demo.write('c = consult("Tone?"); emit out = ask<text>("Be ${c}")')
    assert demo.command("run", "-i", "topic=t", "--record", demo.cassette)[0] == 1
    assert demo.live(DOWN, flags=["--answer", "soft"])[0] == 1
    assert demo.live("x", flags=["--answer", "firm"])[0] == 0
    assert demo.prompts == ["Be firm"]


def test_cassettes_are_mended_at_once_within_the_ceiling_and_take_turns_at_tools(demo, monkeypatch):
    flow = 'a = ask<text>("A"); w = call fs.write(a); r = call fs.read("x"); emit out = a'
    demo.record(flow, "1")
    for name in "bcdef":
        shutil.copy(demo.cassette, demo.cassette.with_stem(name))
    Path("ingot.toml").write_text('[project]\nname = "demo"\n[model]\nmax-concurrency = 3\n')
    together, threads = threading.Barrier(3, timeout=30), []

    def answer(provider, request, on_delta):
        threads.append(threading.get_ident())
        together.wait()
        return Completion("new", Usage(1, 1), "stub-1")

    monkeypatch.setattr(HttpProvider, "complete", answer)
    demo.write(flow.replace('"A"', '"Other"'))
    code, said = demo.live(flags=["--yes"])
    assert (code, len(threads), len(set(threads))) == (0, 6, 3), said
    assert demo.tool_calls == ["fs.write new", "fs.read x"] * 6
    assert "spent: 6 model calls, 12 tool calls" in said
    assert not list(demo.cassette.parent.glob("*.journal"))


def test_a_renamed_input_keeps_its_value(demo):
    demo.record(TWO, *"12")
    edit("main.ing", "topic", "subject")
    assert "--rename OLD=NEW" in demo.command("test")[1]
    assert demo.command("mend", "--rename", "topic=subject")[0] == 0
    assert json.loads(demo.cassette.read_text())["inputs"] == {"subject": "tides"}
    assert demo.command("test")[0] == 0


def test_a_cassette_changes_its_agent_only_with_the_flag(demo):
    demo.record(TWO, *"12")
    edit("main.ing", "package demo", "package other")
    code, said = demo.live()
    assert (code, "--agent NAME" in said, demo.prompts) == (2, True, [])
    other = demo.cassette.with_stem("b")
    other.write_text(demo.cassette.read_text().replace("demo.Main", "demo.Helper"))
    assert "all gone" in demo.command("mend", "--agent", "Main")[1]
    assert demo.command("mend", "--agent", "Main", demo.cassette)[0] == 0


def test_a_build_that_cannot_be_checked_mends_nothing(demo, monkeypatch):
    demo.record(TWO, *"12")
    demo.write('emit out = "none"')
    assert command("ingot", "build").returncode == 0
    demo.write(TWO + "; b = a")
    monkeypatch.setenv("PATH", "")
    assert (demo.command("mend")[0], demo.answers) == (2, ["1", "2"])


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [("stub-1", "stub-1-mini", "a different model"), ("wide: int", "wide: text", "fits its type")],
)
def test_without_a_transcript_the_row_itself_must_show_that_it_fits(demo, old, new, why):
    flow = 's = ask<size>("Size"); emit out = "${s.wide}"'
    demo.record(flow, '{"wide": 1}')
    cassette = json.loads(demo.cassette.read_text())
    cassette["interactions"][0]["model"] = "stub-1-2026-01-31"
    demo.cassette.write_text(json.dumps(cassette))
    assert demo.command("mend")[0] == 0
    demo.transcript.unlink()
    edit("main.ing", old, new)
    code, said = demo.command("mend")
    assert (code, why in said) == (1, True)


@needs("git")
@pytest.mark.parametrize("has_index", [True, False], ids=["in git", "markers alone"])
def test_after_a_merge_the_rows_of_both_sides_are_used(demo, has_index):
    def git(*words):
        identity = "-c", "user.name=a", "-c", "user.email=a@example.com"
        return command("git", *identity, "-c", "merge.conflictStyle=diff3", *words).returncode

    def commit(flow, *answers):
        demo.write(flow)
        assert demo.live(*answers)[0] == 0
        assert git("add", "tests") == git("commit", "-m", "edit") == 0

    base = 'a = ask<text>("A"); b = ask<text>("B"); emit out = "${a} ${b}"'
    demo.record(base, *"12")
    git("init", "-b", "ours")
    commit(base)
    git("checkout", "-b", "theirs")
    commit('checkpoint "x"; checkpoint "y"; ' + base.replace('"B"', '"B2"'), "theirs")
    git("checkout", "ours")
    commit('checkpoint "z"; ' + base.replace('"A"', '"A2"'), "ours")
    assert git("merge", "theirs") == 1
    assert "<<<<<<<" in demo.cassette.read_text()
    if not has_index:
        git("reset")
    demo.write(base.replace('"A"', '"A2"').replace('"B"', '"B2"'))
    assert "`ingot-ref mend" in demo.command("test")[1]
    assert (demo.command("mend")[0], demo.answers) == (0, ["ours", "theirs"])
    assert demo.command("test")[0] == 0


def test_an_interrupt_ends_every_call_and_loses_no_answer(demo):
    demo.record('a = ask<text>("A"); emit out = ask<text>("B ${a}")', *"12")
    shutil.copy(demo.cassette, demo.cassette.with_stem("b"))
    edit("main.ing", '"A"', '"Other"')
    demo.server.received.clear()
    demo.server.script[:] = [openai("paid"), STALL, STALL]
    with subprocess.Popen([SCRIPTS / "ingot-ref", "mend", "--live"]) as process:
        while len(demo.server.received) < 3 and process.poll() is None:
            time.sleep(0.02)
        process.terminate()
        assert process.wait(30) == 130
    assert (demo.live(*"xxx")[0], len(demo.prompts)) == (0, 3)


def test_a_stored_journal_gives_its_answer_and_its_open_write(demo):
    demo.record('emit out = "none"')
    demo.write('a = ask<text>("A"); p = call board.post(a); emit out = a')
    shutil.copy(ROOT / "tests/stored/0.3.0/a.json.mending.0123abcd.journal", demo.cassette.parent)
    assert "may have been made" in demo.live(flags=["--yes"])[1]
    assert demo.live(flags=["--yes", "--earlier-writes", "repeat"])[0] == 0
    assert (demo.prompts, demo.tool_calls) == ([], ["board.post paid"])


def test_an_old_failure_is_no_excuse_for_recording_an_outage(demo):
    flow = 'a = ask<text>("A") else "none"; emit out = ask<text>("B") else "none"'
    demo.record(flow, DOWN, "paid")
    demo.write(flow.replace('"A"', '"C"').replace('"B"', '"D"'))
    assert (demo.live(DOWN, DOWN)[0], demo.answers) == (1, [None, "paid"])


def test_answers_that_a_failed_recording_fetched_ahead_are_not_bought_again(demo):
    demo.record(TWO, *"12")
    demo.cassette.rename(demo.cassette.with_name("a.json.ahead"))
    demo.record(TWO, DOWN, code=1)
    assert (demo.live()[0], demo.prompts, demo.answers) == (0, [], ["1", "2"])
