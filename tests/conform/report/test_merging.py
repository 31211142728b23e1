"""`ingot-conform report`: shards of one backend, and several backends."""

import codecs
import json
import re

import pytest
from preloaded import conform
from support import SCRIPTS, command


def test_the_shards_of_a_run_merge_into_the_report_of_the_whole(desk, suite):
    for name, shard in (("whole", "1/1"), ("part-1", "1/2"), ("part-2", "2/2")):
        flags = "--suite", suite, "--shard", shard, "--label", "ours", "--report", f"{name}.json"
        # A real start gives each run its own order of sets.
        assert command(SCRIPTS / "ingot-conform", *flags, cwd=desk.folder).returncode == 0
    merged = desk.report("part-2.json", "part-*.json", "--report", "merged.json")
    assert (merged.returncode, merged.stdout) == (
        0,
        "Checking ours\n\nRuntime 0.5: kept. 0.6: kept. 0.7: kept.\n"
        "Specs kept: yes (in 2 cases)\nBytes are Ingot's: yes (in 2 cases)\n"
        "2 cases: 2 passed\n",
    )
    assert desk.read("merged.json") == desk.read("whole.json")


def test_what_fails_one_shard_fails_the_whole(desk):
    desk.save("1.json", desk.result("a"), notRun=2)
    desk.save("2.json", desk.result("b"), stale={"b": "passes now"}, mend="mend 2", notRun=1)
    merged = desk.report("1.json", "2.json", "--json")
    report = json.loads(merged.stdout)
    assert merged.returncode == 1
    assert (report["stale"], report["mend"], report["notRun"]) == ({"b": "passes now"}, "mend 2", 3)


@pytest.mark.parametrize(
    ("case", "fields", "message"),
    [
        ({"verdict": "crash"}, {}, "`a` is `fail` in 1.json and `crash` in 2.json"),
        ({"verdict": "fail", "known": "yes"}, {}, "and `fail, known` in 2.json"),
        ({"verdict": "fail"}, {"compare": "fields"}, "1.json and 2.json differ in --compare"),
    ],
)
def test_reports_that_disagree_are_not_merged(desk, case, fields, message):
    desk.save("1.json", desk.result("a", "fail"))
    desk.save("2.json", desk.result("a", **case), **fields)
    merged = desk.report("1.json", "2.json", "--html", "page.html")
    assert merged.returncode == 2 and message in merged.stderr and "LABEL=FILE" in merged.stderr
    assert not (desk.folder / "page.html").exists()


def test_labels_lay_two_runs_of_one_command_side_by_side(desk):
    desk.save("old-1.json", desk.result("x/a", "fail"))
    desk.save("old-2.json", desk.result("x/b"))
    desk.save("new=.json", desk.result("x/a"), desk.result("x/b"), desk.result("y/c"))
    compared = desk.report("before=old-*.json", "new=.json")
    assert compared.returncode == 1
    assert [line.split("  ")[0] for line in compared.stdout.splitlines()[1:3]] == ["x/a", ""]
    every_case = desk.report("before=old-*.json", "new=.json", "--verbose").stdout
    rows = [line.split() for line in every_case.splitlines()]
    for row in ("area before mine", "x/a fail pass", "y/c not run pass", "x 1/2 2/2", "y - 1/1"):
        assert row.split() in rows
    assert rows[-1] == ["result", "FAILED", "ok"]


def test_a_json_report_is_not_made_of_two_backends(desk):
    refused = desk.report(*desk.mixed(), "--report", "both.json")
    assert refused.returncode == 2 and "`mine`, `good`" in refused.stderr


def test_a_terminal_obeys_nothing_in_a_report(desk):
    for others in ((), desk.mixed()):
        shown = desk.report(desk.poisoned(), *others, "--verbose").stdout
        assert r"\x1b[31m" in shown and shown.replace("\n", "").isprintable()


def test_a_report_may_have_a_byte_order_mark_and_crlf(desk):
    source = desk.mixed()[0]
    saved = json.dumps(json.loads(desk.read(source)), indent=2).replace("\n", "\r\n")
    (desk.folder / "saved.json").write_bytes(codecs.BOM_UTF8 + saved.encode())
    assert desk.view("junit", "saved.json") == desk.view("junit", source)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("}]", "", "not valid JSON"),
        ('"reportVersion": 1', '"reportVersion": 3', "reportVersion"),
        ('"verdict": "pass"', '"verdict": "great"', "$.cases[0].verdict"),
        ('"passed": true', '"passed": false', "`a` says both that it passed and not"),
    ],
)
def test_a_malformed_report_is_named_with_its_fault(desk, old, new, cause):
    text = desk.read(desk.save("bad.json", desk.result("a")))
    (desk.folder / "bad.json").write_text(text.replace(old, new))
    refused = desk.report("bad.json")
    assert refused.returncode == 2
    assert refused.stderr.startswith("error: bad.json: ") and cause in refused.stderr


def test_two_shards_of_three_do_not_pass_for_the_whole(desk, suite):
    for index in (1, 3):
        flags = "--suite", suite, "--shard", f"{index}/3", "--report", f"part-{index}.json"
        conform(*flags, cwd=desk.folder)
    result = desk.report("part-*.json")
    assert result.returncode == 2
    assert "shard 2/3 of `ingot-ref adapter` is missing" in result.stderr
    for sources in (["part-1.json"], ["a=part-1.json", "b=part-3.json"]):
        alone = desk.report(*sources)
        assert (alone.returncode, "shard 2/3 of" in alone.stderr) == (2, True)


def test_a_shard_says_that_it_is_one_in_every_view(desk, suite):
    views = {"--junit": "j.xml", "--markdown": "m.md", "--html": "h.html"}
    flags = [word for pair in views.items() for word in pair]
    printed = conform("--suite", suite, "--shard", "2/3", *flags, cwd=desk.folder).stdout
    for text in (printed, *map(desk.read, views.values())):
        assert re.search("shard.{1,10}2/3", text, re.IGNORECASE)
