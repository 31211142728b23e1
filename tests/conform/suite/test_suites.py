"""Choosing, listing, exporting, adding and blessing cases, and suites that cannot be judged."""

import json
import shlex
import shutil
import sys

import pytest
from preloaded import conform
from support import SAMPLES, command, make_project, needs

from ingot_conform.suite.selection import find_cases

DAMAGE = {
    "corrupt-golden": (
        "expected/events.jsonl",
        b'{"event":"runStarted"}\n{"eve',
        "events.jsonl: line 2",
    ),
    "golden-with-a-log-line": ("expected/events.jsonl", b'{"level":1}\n', "line 1: not an event"),
    "golden-without-an-end": ("expected/events.jsonl", b"", "must be `runFinished`"),
    "utf-16-golden": ("expected/events.jsonl", '{"event":"x"}'.encode("utf-16"), "not UTF-8"),
    "no-golden": ("expected/events.jsonl", None, "events.jsonl: No such file"),
    "no-manifest": ("case.toml", None, "case.toml: No such file"),
    "no-cassette": ("cassette.json", None, "cassette.json: No such file"),
    "no-artifact": ("agent.ir.json", None, "agent.ir.json: No such file"),
    "inputs-not-an-object": ("inputs.json", b"[]", "inputs.json: Expected `object`"),
    "bad-toml": ("case.toml", b"what = \n", "case.toml: Invalid value (at line 1"),
    "misspelt-key": ("case.toml", b'what="x"\noutcome="finished"\npin=[]', "unknown field `pin`"),
}


@pytest.mark.parametrize(("name", "content", "message"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_case_exits_2_and_names_the_file(bench, name, content, message):
    path = bench.case("note") / name
    path.unlink() if content is None else path.write_bytes(content)
    result = bench.run("")
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--suite", "nowhere"], "nowhere: No such file"),
        (["--baseline", "absent.toml"], "absent.toml: no such file; --update-baseline creates it"),
        (["--suite", "empty"], "no cases here"),
        (["--case", "note", "--case", "ntoe"], "no case matches `ntoe`; did you mean `note`?"),
        (["--clause", "policy.*"], "no clause matches"),
        (["--backend", "no-such-runtime --flag"], "`no-such-runtime` was not found"),
        (["--backend", "./suite/cases/note/case.toml"], "is not executable"),
        (["--backend", "'unclosed"], "No closing quotation"),
        (["--backend", "ingot-ref adapter 2>&1"], "no shell runs the backend command"),
        (["--backend", "DEBUG=1 ingot-ref adapter"], "`env NAME=VALUE CMD`"),
        (["--baseline", "b", "--update-baseline", "-x"], "leave out --fail-fast"),
        (["--backend", ""], "is empty"),
        (["--shard", "3/2"], "I/N"),
        (["coverage"], "put --suite after `coverage`"),
    ],
)
def test_what_cannot_be_run_exits_2_and_says_why(bench, flags, message):
    (bench.folder / "empty").mkdir()
    result = conform("--suite", "suite", *flags, cwd=bench.folder)
    assert result.returncode == 2
    assert message in result.stderr


def test_a_suite_saved_on_windows_gives_the_same_verdicts(bench):
    for path in bench.suite.rglob("*.*"):
        if path.parent.name != "outputs":
            data = path.read_bytes().replace(b"\n", b"\r\n\r\n").rstrip()
            path.write_bytes(b"\xef\xbb\xbf" + data)
    assert "6 cases: 6 passed" in conform("--suite", bench.suite).stdout


def test_shards_divide_the_suite(bench):
    shards = [list(bench.verdicts("", "--shard", f"{index}/4")) for index in (1, 2, 3, 4)]
    assert shards == [["check", "note"], ["data", "refused"], ["gate"], ["loop"]]


def test_failing_fast_reports_up_to_the_first_failure_in_the_suites_order(bench):
    report = bench.report('if case in ("gate", "note"): code = 9 - code * 9', "--fail-fast", "-j4")
    assert [case["passed"] for case in report["cases"]] == [True, True, False]
    assert report["notRun"] == 3


def test_the_rerun_command_runs_that_case_again(bench):
    rerun = bench.judge("note", "files.clear()", "--compare", "fields")["rerun"]
    result = command(*shlex.split(rerun))
    assert (result.returncode, result.stdout.splitlines()[-1]) == (1, "1 case: 1 failed")


def test_the_rerun_command_keeps_every_flag_that_bears_on_the_verdict(bench):
    flags = "--worker --unsupported tools --unsupported approvals --strict --compare fields"
    flags += " --timeout 12.3456789 --repeat 2"
    rerun = bench.judge("gate", "", *flags.split())["rerun"]
    assert flags in rerun
    assert command(*shlex.split(rerun)).returncode == 1


def test_keeping_leaves_the_request_the_output_and_a_script_that_reruns_it(bench):
    kept = bench.folder / "kept" / "note"
    bench.judge("note", "files['stale'] = b''", "--keep", kept.parent)
    (kept / "notes.txt").write_text("mine")
    bench.judge("note", "print('hello'); del lines[1]", "--keep", kept.parent)
    assert [(kept / name).exists() for name in ("notes.txt", "out/stale")] == [True, False]
    assert (kept / "stdout.txt").read_text() == "hello\n"
    assert json.loads((kept / "request.json").read_text())["outDir"] == str(kept / "out")
    (kept / "out" / "note.md").unlink()
    assert command(kept / "rerun.sh").stderr == (kept / "stderr.txt").read_text()
    assert (kept / "out" / "note.md").exists()


def test_keeping_never_replaces_a_folder_that_it_did_not_make(bench):
    result = bench.run("", "--keep", bench.suite / "cases")
    assert (result.returncode, "is in the way" in result.stderr) == (2, True)
    assert (bench.case("check") / "case.toml").exists()


def test_the_built_in_corpus_passes_whole_and_is_scored_by_area_and_clause():
    result = conform("--strict")
    count = len(find_cases())
    assert result.returncode == 0, result.stdout
    assert result.stdout.splitlines()[-1] == f"{count} cases: {count} passed"
    assert "\npolicy " in result.stdout and "Clauses, de-facto: " in result.stdout


def test_filters_choose_by_area_clause_and_basis():
    def listed(*flags):
        return json.loads(conform("--list", "--json", *flags).stdout)["cases"]

    assert {case["case"].split("/")[0] for case in listed("--case", "policy")} == {"policy"}
    assert {case["basis"] for case in listed("--basis", "de-facto")} == {"de-facto"}
    pinned = json.loads(conform("coverage", "--json").stdout)["startup.major-version"]["cases"]
    assert [case["case"] for case in listed("--clause", "startup.major-*")] == pinned != []


def test_an_export_is_self_contained_and_never_overwrites_an_edit(tmp_path):
    flags = ["--case", "resumption", "--case", "inputs"]
    before = json.loads(conform("--json", *flags).stdout)["cases"]
    assert conform("--export", tmp_path, *flags).returncode == 0
    after = json.loads(conform("--json", "--suite", tmp_path).stdout)["cases"]
    assert after == [{**case, "case": case["case"].replace("/", "--")} for case in before]
    edited = next(tmp_path.glob("cases/*/inputs.json"))
    edited.write_text("{ }")
    assert conform("--export", tmp_path, *flags).returncode == 2
    assert edited.read_text() == "{ }"


@needs("ingot")
def test_ingots_own_cases_pass_in_both_directions_with_the_same_json_keys(tmp_path):
    command("ingot", "conform", "--export", tmp_path, check=True)
    theirs = command("ingot", "conform", "--backend", "ingot-ref adapter", "--json", check=True)
    ours = conform("--suite", tmp_path, "--backend", "ingot conform --adapter", "--json")
    assert ours.returncode == 0
    pairs = zip(*(json.loads(result.stdout)["cases"] for result in (theirs, ours)), strict=True)
    assert [their.items() <= our.items() for their, our in pairs] == [True] * 13
    their_list = json.loads(command("ingot", "conform", "--list", "--json").stdout)
    our_list = json.loads(conform("--suite", tmp_path, "--list", "--json").stdout)
    assert our_list["variableFields"] == their_list["variableFields"]


def test_explaining_shows_the_flow_and_each_hashed_part(bench):
    lines = conform("explain", "note", "--suite", bench.suite).stdout.splitlines()
    cassette = json.loads((bench.case("note") / "cassette.json").read_text(encoding="utf-8"))
    assert f"  n0: requestDigest {cassette['interactions'][0]['requestDigest']}" in lines
    assert "     3. prompt,          11 bytes: About tides" in lines
    assert '  topic = "tides"' in lines
    assert any(line.startswith('    n0: a = llm.call "About ${topic: string}"') for line in lines)


def test_every_case_of_the_corpus_can_be_explained():
    from ingot_conform.report.views.explanation import explain

    for entry in find_cases():
        assert entry.manifest.what in list(explain(entry.load(), entry.folder))


HARBOUR = [SAMPLES / "harbour/Bulletin.ir.json", SAMPLES / "harbour/cassette.json"]
LOGBOOK = SAMPLES / "logbook/Logbook.ir.json"


def test_adding_takes_sub_agents_and_approves_gates_only_when_told_to(tmp_path):
    refused = conform("add", *HARBOUR, "--suite", tmp_path)
    assert (refused.returncode, "--yes" in refused.stderr) == (2, True)
    assert conform("add", *HARBOUR, "--suite", tmp_path, "--yes").returncode == 0
    written = tmp_path / "cases/bulletin/expected/outputs/bulletin.txt"
    assert written.read_bytes() == (SAMPLES / "harbour/bulletin.txt").read_bytes()
    assert "1 case: 1 passed" in conform("--suite", tmp_path).stdout
    for name in ("bulletin", "bulletin/inside"):
        assert (
            conform("add", *HARBOUR, "--suite", tmp_path, "--yes", "--name", name).returncode == 2
        )


def test_adding_pins_a_failed_check_but_not_a_stale_cassette(tmp_path):
    failed = SAMPLES / "logbook/cassette-failed.json"
    assert conform("add", LOGBOOK, failed, "--suite", tmp_path, "--name", "a/fog").returncode == 0
    assert 'failure-names = "Positive"' in (tmp_path / "cases/a/fog/case.toml").read_text()
    (tmp_path / "inputs.json").write_text('{"topic": "rain"}')
    stale = conform(
        "add", LOGBOOK, failed, "--suite", tmp_path, "--inputs", tmp_path / "inputs.json"
    )
    assert (stale.returncode, "recorded for a different request" in stale.stderr) == (2, True)


def test_adding_pins_a_spent_budget_only_when_told_to(tmp_path):
    price = '[[model.price]]\nmodel = "stub-1"\ninput = "9000"\noutput = "0"\ncurrency = "usd"\n'
    make_project(tmp_path, "logbook", price)
    add = "add", "target/ingot/Logbook.ir.json", "tests/cassettes/example.json", "--suite", "suite"
    refused = conform(*add, cwd=tmp_path)
    assert refused.returncode == 2
    assert "`cost` limit" in refused.stderr and "pass --failing" in refused.stderr
    assert "logbook: failed" in conform(*add, "--failing", cwd=tmp_path).stdout


def test_blessing_shows_the_diff_and_rewrites_only_what_changed(bench):
    artifact = bench.case("note") / "agent.ir.json"
    artifact.write_text(artifact.read_text().replace('"note"', '"memo"'))
    shutil.rmtree(bench.case("data") / "expected")
    check = conform("bless", "--suite", bench.suite, "--check")
    assert (check.returncode, '`output` should be "note", not "memo"' in check.stdout) == (1, True)
    assert "2 goldens rewritten" in conform("bless", "--suite", bench.suite).stdout
    assert [path.name for path in bench.case("note").glob("expected/outputs/*")] == ["memo.md"]
    assert conform("--suite", bench.suite).returncode == 0


def test_blessing_refuses_a_run_that_now_fails(bench):
    golden = bench.case("note") / "expected/events.jsonl"
    before = golden.read_bytes()
    (bench.case("note") / "inputs.json").write_text('{"topic": "fog"}')
    result = conform("bless", "--suite", bench.suite)
    assert (result.returncode, "change `outcome`" in result.stderr) == (2, True)
    assert golden.read_bytes() == before


def test_an_add_that_runs_out_of_room_leaves_no_case(tmp_path):
    files = SAMPLES / "logbook/Logbook.ir.json", SAMPLES / "logbook/cassette.json"
    # Without -B, Python would leave its own cache half written.
    cramped = "sh", "-c", 'ulimit -f 2; exec "$@"', "sh", sys.executable, "-B", "-m"
    result = command(*cramped, "ingot_conform", "add", *files, "--suite", tmp_path)
    assert (result.returncode, list((tmp_path / "cases").iterdir())) == (2, [])


def test_blessing_refuses_a_failure_that_is_now_only_a_stale_cassette(tmp_path):
    files = SAMPLES / "logbook/Logbook.ir.json", SAMPLES / "logbook/cassette-failed.json"
    conform("add", *files, "--suite", tmp_path)
    case = tmp_path / "cases/logbook"
    for path, old, new, when_forced in (
        (case / "agent.ir.json", "Rate ", "Score ", "change `failure-names`"),
        (case / "case.toml", "Positive", "cassette", "1 golden rewritten"),
    ):
        path.write_text(path.read_text().replace(old, new))
        refused = conform("bless", "--suite", tmp_path)
        assert (refused.returncode, "pass --failing" in refused.stderr) == (2, True)
        forced = conform("bless", "--suite", tmp_path, "--failing")
        assert when_forced in forced.stdout + forced.stderr
    assert conform("--suite", tmp_path).returncode == 0
