"""Each command that a message suggests is run as it is printed, and does what the message says."""

import re
import shlex

import pytest
from preloaded import conform, run
from support import SAMPLES, make_project

from ingot_conform.cli import cli

WRONG_STEPS = """swap(b'"steps":', b'"steps":9')"""
REJECTS_ITS_ARGUMENT = "sys.exit(f'error: unknown subcommand {path}')"


def suggested(pattern, text):
    """The arguments of the `ingot-conform` command that the first group of `pattern` finds."""
    program, *arguments = shlex.split(re.search(pattern, text)[1])
    assert program == "ingot-conform"
    return arguments


def test_the_rerun_and_explain_commands_work_on_a_suite_of_your_own(bench):
    text = bench.run(WRONG_STEPS, "--case", "note", "--case", "data").stdout
    again = conform(*suggested(r"rerun: (.*)", text))
    assert again.returncode == 1 and "1 case: 1 failed" in again.stdout
    words = suggested(r"`(ingot-conform explain .*)`", text)
    explained = conform(*({"CASE": "note", "DIR": bench.suite}.get(w, w) for w in words))
    assert explained.returncode == 0 and "The note case." in explained.stdout


def test_the_examples_in_the_help_have_only_flags_that_exist():
    examples = re.findall(r"^ +ingot-conform (--.*)", conform("--help").stdout, re.MULTILINE)
    assert len(examples) == 2
    for example in examples:
        cli.make_context("ingot-conform", shlex.split(example))


@pytest.mark.parametrize(
    ("flags", "hint"),
    [([], "backend.py REQUEST.json`"), (["--worker"], "leave out --worker")],
)
def test_a_backend_that_runs_nothing_is_told_how_it_was_run(bench, flags, hint):
    assert hint in bench.run(REJECTS_ITS_ARGUMENT, "--case", "note", *flags).stderr
    assert not bench.run(WRONG_STEPS, "--case", "note", *flags).stderr


def test_an_error_that_quotes_each_request_is_one_blocker(bench):
    backend = bench.backend(REJECTS_ITS_ARGUMENT)
    text = conform("--backend", backend, "--case", "flow/[ef]*").stdout
    (line,) = re.findall("^Blocked by.*", text, re.MULTILINE)
    assert line.startswith('Blocked by "the backend exited with 1') and line.count("flow.") > 1


def test_the_bless_command_that_add_suggests_works(tmp_path):
    mine, exported = tmp_path / "mine", tmp_path / "exported"
    sample = [SAMPLES / "logbook" / file for file in ("Logbook.ir.json", "cassette.json")]
    assert conform("add", *sample, "--suite", mine).returncode == 0
    assert conform("--suite", mine, "--export", exported).returncode == 0
    (manifest,) = exported.rglob("case.toml")
    suite = manifest.parents[2]
    refused = conform("add", *sample, "--suite", suite, "--update")
    blessed = conform(*suggested(r"run `(.*)`", refused.stderr))
    assert (blessed.returncode, blessed.stdout) == (0, "0 goldens out of date\n")


def test_the_command_that_updates_a_stale_baseline_works(bench):
    baseline = bench.folder / "known failures.toml"
    baseline.write_text('[failures]\nnote = "not written yet"\n')
    flags = ["--baseline", baseline, "--case", "note", "--fail-fast"]
    stale = bench.run("", *flags)
    assert stale.returncode == 1
    assert conform(*suggested(r"up to date: (.*)", stale.stdout)).returncode == 0
    assert bench.run("", *flags).returncode == 0


def test_the_replay_that_diff_suggests_gives_a_record_that_diff_reads(tmp_path):
    make_project(tmp_path, "logbook")
    cassette = SAMPLES / "logbook" / "cassette.json"
    refused = conform("diff", cassette, SAMPLES / "harbour" / "run-finished.jsonl")
    program, *arguments = shlex.split(re.search(r"with `(.*)`", refused.stderr)[1])
    replayed = run("ingot_ref", *arguments, cwd=tmp_path)
    assert (program, replayed.returncode) == ("ingot-ref", 0), replayed.stderr
    record = re.search(r"\S+\.jsonl", replayed.stderr)[0]
    assert conform("diff", record, record, cwd=tmp_path).returncode == 0


def test_a_name_without_its_area_suggests_the_case_of_that_name():
    assert "did you mean `models/prose`?" in conform("explain", "prose").stderr
