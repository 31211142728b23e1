import json
import subprocess
import sys
import tomllib

import pytest
from preloaded import conform
from support import ROOT, SCRIPTS, command

BROKEN = 'if case in ("data", "note"): files.clear()'


@pytest.fixture
def baseline(bench):
    path = bench.folder / "known.toml"
    path.write_text(
        '# Ours.\n[failures]\ndata = "floats are next"  # soon\nnote = "no files yet"\n'
    )
    return path


def test_known_failures_keep_the_run_green(bench, baseline):
    result = bench.run(BROKEN, "--baseline", baseline)
    assert result.returncode == 0
    assert result.stdout.splitlines()[-1] == "6 cases: 4 passed, 2 known to fail"


@pytest.mark.parametrize(
    ("fault", "entry", "line"),
    [
        (BROKEN + "\nif case == 'loop': code = 1", "", "FAIL loop"),
        (BROKEN, 'loop = "was slow"', "  loop: passes now"),
        (BROKEN, 'gone = "old"', "  gone: no such case"),
    ],
    ids=["a-new-failure", "now-passes", "no-such-case"],
)
def test_a_baseline_that_no_longer_holds_exits_1_with_the_command_that_mends_it(
    bench, baseline, fault, entry, line
):
    baseline.write_text(baseline.read_text() + entry)
    result = bench.run(fault, "--baseline", baseline)
    assert (result.returncode, line in result.stdout.splitlines()) == (1, True)
    assert f"--baseline {baseline} --update-baseline" in result.stdout
    assert bench.run(fault, "--baseline", baseline, "--update-baseline").returncode == 0
    assert bench.run(fault, "--baseline", baseline).returncode == 0


def test_updating_keeps_reasons_comments_and_the_entries_that_a_filter_left_out(bench, baseline):
    flags = ["--baseline", baseline, "--update-baseline", "--case", "note", "--case", "loop"]
    bench.run("if case == 'loop': del lines[-1]", *flags)
    assert baseline.read_text() == (
        '# Ours.\n[failures]\ndata = "floats are next"  # soon\nloop = "`runFinished` is missing"\n'
        '\n[causes]\nloop = [{kind = "missing-event",event = "runFinished"}]\n\n[unsupported]\n'
    )


def test_updating_creates_the_file_but_a_missing_one_is_otherwise_an_error(bench):
    path = bench.folder / "new" / "known.toml"
    assert bench.run(BROKEN, "--baseline", path).returncode == 2
    assert bench.run(BROKEN, "--baseline", path, "--update-baseline").returncode == 0
    assert list(tomllib.loads(path.read_text())["failures"]) == ["data", "note"]


@pytest.mark.parametrize("text", ["[failures\n", "[failures]\nnote = ''", "[project]\nname = 'x'"])
def test_a_malformed_baseline_is_named_and_left_alone(bench, baseline, text):
    baseline.write_text(text)
    result = bench.run(BROKEN, "--baseline", baseline, "--update-baseline")
    assert (result.returncode, str(baseline) in result.stderr) == (2, True)
    assert baseline.read_text() == text


DECLINES = """if case == "gate": lines[:] = [b'{"unsupported":"approvals"}\\n']"""


def test_a_case_that_stops_or_starts_running_fails_until_the_baseline_says_so(bench):
    flags = "--case", "gate", "--baseline", bench.folder / "known.toml"
    lost = "no longer runs, or is new: the backend does not have `approvals`"
    assert bench.run("", *flags, "--update-baseline").returncode == 0
    for fault, why in ((DECLINES, lost), ("", "passes now")):
        result = bench.run(fault, *flags)
        assert (result.returncode, f"  gate: {why}" in result.stdout.splitlines()) == (1, True)
        assert bench.run(fault, *flags, "--update-baseline").returncode == 0


def test_a_known_failure_may_not_turn_into_a_case_that_is_not_run(bench, baseline):
    flags = "--case", "gate", "--baseline", baseline
    baseline.write_text('[failures]\ngate = "soon"\n')
    assert bench.run(DECLINES, *flags).returncode == 0  # It has no record of what is unsupported.
    baseline.write_text('[failures]\ngate = "soon"\n[unsupported]\n')
    assert bench.run(DECLINES, *flags).returncode == 1


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("files.clear()", "files.clear(); swap(b'markdown', b'text')"),
        ("lines[:] = [b'error: no tapes']; code = 1", "lines[:] = [b'error: no IR']; code = 1"),
    ],
    ids=["a-second-cause", "other-words"],
)
def test_a_new_cause_is_pointed_out_in_every_view(bench, baseline, before, after):
    before, after = (f"if case == 'note': {fault}" for fault in (before, after))
    flags = "--case", "note", "--baseline", baseline
    assert "new cause" not in bench.run(before, *flags, "--update-baseline").stdout
    views = {flag: bench.folder / flag[2:] for flag in ("--junit", "--markdown", "--html")}
    result = bench.run(after, *flags, *(word for pair in views.items() for word in pair))
    assert (result.returncode, "--update-baseline" in result.stdout) == (0, True)
    for text in (result.stdout, *(path.read_text() for path in views.values())):
        assert "new cause" in text
    assert "new cause" not in bench.run(after, *flags, "--update-baseline").stdout
    assert 'note = "no files yet"' in baseline.read_text()


def test_shards_that_update_one_file_by_a_link_or_by_its_name_lose_nothing(bench, baseline):
    baseline.write_text('[failures]\ngone = "old"\n')
    (bench.folder / "links").mkdir()
    (link := bench.folder / "links/known.toml").symlink_to(baseline)
    argv = SCRIPTS / "ingot-conform", "--suite", bench.suite, "--backend", "false"
    shards = [
        subprocess.Popen([*argv, "--shard", f"{n}/3", "--baseline", path, "--update-baseline"])
        for n, path in enumerate((link, baseline, link), 1)
    ]
    assert [shard.wait() for shard in shards] == [0, 0, 0]
    assert link.is_symlink()
    tables, cases = tomllib.loads(baseline.read_text()), bench.suite.glob("cases/*")
    assert tables["failures"].keys() == tables["causes"].keys() == {case.name for case in cases}


# Each update runs in a fork, which kills itself at a seeded call into the system.
KILLED_UPDATES = """
import json, os, random, signal, sys, tomlkit
from ingot_conform.report.baseline import update_baseline
from ingot_conform.report.merge import load_report
path, report = sys.argv[1], load_report(sys.argv[2])
names, old = [case.case for case in report.cases], open(path).read()

def update(calls_left):
    open(path, "w").write(old)
    if pid := os.fork():
        return os.waitpid(pid, 0)[1] != 0, open(path).read()
    def count(frame, event, function):
        nonlocal calls_left
        if event.startswith("c_") and frame.f_code.co_filename.endswith(("files.py", "locks.py")):
            if (calls_left := calls_left - 1) == 0:
                os.kill(os.getpid(), signal.SIGKILL)
    sys.setprofile(count if calls_left else None)
    update_baseline(path, report, names)
    os._exit(0)

print(json.dumps([update(n) for n in (*random.Random(13).sample(range(1, 110), 70), 0)]))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it forks")
def test_an_update_that_is_killed_at_any_point_leaves_the_old_file_or_the_new(bench, baseline):
    old, report = baseline.read_text(), bench.folder / "report.json"
    conform("--suite", bench.suite, "--backend", "false", "--report", report)
    result = command(sys.executable, "-c", KILLED_UPDATES, baseline, report)
    *tries, (_, new) = json.loads(result.stdout)
    assert len(tomllib.loads(new)["failures"]) == 6
    assert {text for was_killed, text in tries if was_killed} == {old, new}
    assert {text for was_killed, text in tries if not was_killed} == {new}


def test_a_stored_baseline_with_causes_and_unsupported_cases_opens_whole(tmp_path):
    stored = ROOT / "tests/stored"
    script = """grep -q conformance.Hello "${1%/*}/agent.ir.json" || exit 1
    echo '{"event":"runFinished"}' >&2"""
    (tmp_path / "backend.sh").write_text(script)
    flags = "--suite", stored / "0.1.0/suite", "--baseline", stored / "0.2.0/baseline.toml"
    result = conform(*flags, "--json", "--backend", f"sh {tmp_path}/backend.sh")
    report = json.loads(result.stdout)
    assert (result.returncode, report.get("newCauses")) == (0, None)
    assert [case["verdict"] for case in report["cases"]] == ["unsupported", "fail"]
    assert len(json.loads(conform(*flags, "--json").stdout)["stale"]) == 2


def test_a_dead_backend_is_not_excused_by_the_old_baseline_of_one_that_ran(tmp_path):
    (tmp_path / "old.toml").write_text('[failures]\nlogbook = "`runFinished` is missing"\n')
    flags = "--suite", ROOT / "tests/stored/0.1.0/suite", "--baseline", tmp_path / "old.toml"
    assert conform(*flags, "--backend", "false").returncode == 1
