import tomllib

import pytest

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
