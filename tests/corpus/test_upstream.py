"""Ingot 0.9.0 fails exactly the cases in its baselines, and the findings page has each."""

import json
import re
import shlex
import shutil
import sys

import pytest
from support import ROOT, command, conform, needs

from ingot_conform.report.baseline import load_baseline
from ingot_conform.suite.clauses import register
from ingot_conform.suite.selection import case_names, find_cases

BASELINES = ROOT / "conformance/baselines"
RUST_ADAPTER = shutil.which("ingot-rust-adapter", path=ROOT / "tools/adapters/rust/target/release")
needs_rust_adapter = pytest.mark.skipif(not RUST_ADAPTER, reason="tools/adapters/rust is not built")
PAGE = (ROOT / "docs/upstream.md").read_text(encoding="utf-8")
ADVICE = {entry.name for entry in find_cases(live=True) if entry.manifest.basis == "advice"}
each_baseline = pytest.mark.parametrize("name", ["ingot-rust", "ingot-adapter", "ingot-python"])


def failures(name):
    return load_baseline(BASELINES / f"{name}.toml").failures


def replays(names):
    return {name for name in names if not name.startswith("live-")}


def check(backend, name, *flags):
    result = conform("--backend", backend, "--baseline", BASELINES / f"{name}.toml", *flags)
    assert result.returncode == 0, result.stdout + result.stderr


@each_baseline
def test_each_known_failure_is_a_case_and_names_a_clause_that_the_page_reports(name):
    assert failures(name).keys() <= case_names(None)
    clauses = {reason.partition(":")[0] for reason in failures(name).values()}
    assert clauses <= register().keys()
    assert [clause for clause in clauses if f"`{clause}`" not in PAGE] == []


@each_baseline
def test_the_page_counts_the_known_failures(name):
    known = load_baseline(BASELINES / f"{name}.toml")
    spec = [e for e in find_cases() if e.name in known.failures and e.manifest.basis == "spec"]
    counts = f"{len(replays(known.failures))} | {len(spec)} | {len(replays(known.unsupported))}"
    assert f"{name}.toml) | {counts} |" in PAGE


@pytest.mark.parametrize(("name", "row"), [("ingot-rust", "rust"), ("ingot-python", "target")])
def test_the_page_counts_the_known_live_failures(name, row):
    known = load_baseline(BASELINES / f"{name}.toml")
    live = known.failures.keys() - replays(known.failures)
    wire = {case for case in live if case.startswith("live-wire/")}
    unsupported = known.unsupported.keys() - replays(known.unsupported)
    counts = f"| {len(live - wire)} | {len(wire)} | {len(unsupported)} |"
    assert re.search(rf"^\| `{row}` .* {re.escape(counts)}$", PAGE, re.MULTILINE), counts


def test_a_finding_is_called_a_breach_only_under_a_clause_of_a_spec():
    tables = re.findall(r"\| Clause \| The spec says .*?\n\n", PAGE, re.DOTALL)
    breaches = set(re.findall(r"^\| `([\w.-]+)`", "".join(tables), re.MULTILINE))
    assert {register()[clause].basis for clause in breaches} == {"spec"}


def test_every_case_that_the_page_names_is_a_known_failure():
    known = {**failures("ingot-rust"), **failures("ingot-adapter"), **failures("ingot-python")}
    named = set(re.findall(r"`(?:\w+ )?([a-z-]+/[a-z0-9-]+)(?: --live)?`", PAGE))
    named -= ADVICE
    assert named
    assert named <= known.keys()


@needs_rust_adapter
@pytest.mark.slow
def test_the_rust_runtime_matches_its_baseline_on_every_replay():
    check(shlex.quote(RUST_ADAPTER), "ingot-rust", "--worker", "--strict")


@needs_rust_adapter
@pytest.mark.slow
def test_the_clauses_that_the_rust_runtime_breaks_are_those_on_the_page():
    run = "--backend", shlex.quote(RUST_ADAPTER), "--worker", "--json"
    report, on_specs = (
        json.loads(conform(*run, "--compare", mode).stdout) for mode in ("bytes", "spec")
    )
    assert report["specsKept"] == on_specs["specsKept"]
    section = PAGE.partition("## The Rust runtime\n")[2].partition("### Likely bugs")[0]
    rows = [row for row in section.split("\n") if "--adapter` only" not in row]
    listed = {match[1] for row in rows if (match := re.match(r"\| `([\w.-]+)` \|", row))}
    listed -= {clause for clause in listed if register()[clause].basis != "spec"}
    for own in (report, on_specs):
        assert {id_ for id_, standing in own["clauses"].items() if standing == "broken"} == listed


@needs_rust_adapter
@pytest.mark.slow
def test_the_rust_runtime_matches_its_baseline_in_each_live_feature():
    """All of the live cases take too long, so .ci/run has them."""
    chosen = [
        "live-models/key-in-an-error-*",
        "live-tools/token-in-*",
        "live-tools/reach-*",
        "live-tools/string-is-the-text-*",
        "live-people/question-is-announced-*",
        "live-people/gate-is-announced-*",
        "live-recording/each-*",
    ]
    flags = (f"--case={glob}" for glob in chosen)
    check(shlex.quote(RUST_ADAPTER), "ingot-rust", "--worker", "--strict", "--live", *flags)


@needs_rust_adapter
def test_the_page_lists_just_the_replay_cases_that_give_the_rust_runtime_advice():
    chosen = (f"--case={name}" for name in replays(ADVICE))
    result = conform("--backend", shlex.quote(RUST_ADAPTER), "--worker", "--json", *chosen)
    for case in json.loads(result.stdout)["cases"]:
        assert (case["verdict"] == "advice") == (f"`{case['case']}`" in PAGE), case["case"]


@needs("ingot")
@pytest.mark.slow
def test_ingots_own_adapter_matches_its_baseline_and_breaks_only_clauses_that_it_names(tmp_path):
    check("ingot conform --adapter", "ingot-adapter", "--report", tmp_path / "report.json")
    clauses = json.loads((tmp_path / "report.json").read_bytes())["clauses"]
    blamed = {id_ for id_, standing in clauses.items() if standing in ("broken", "suspected")}
    assert clauses["consult.cannot-ask"] == "broken"
    assert blamed <= {reason.partition(":")[0] for reason in failures("ingot-adapter").values()}


@needs("ingot")
@pytest.mark.slow
def test_ingots_runner_reads_the_export_and_comes_to_the_same_verdicts(tmp_path):
    assert conform("--export", tmp_path).returncode == 0
    cases = json.loads(command("ingot", "conform", "--suite", tmp_path, "--json").stdout)["cases"]
    verdicts = {case["case"].replace("--", "/"): case["passed"] for case in cases}
    assert len(verdicts) == len(list((tmp_path / "cases").iterdir()))
    beyond_its_runner = {entry.name for entry in find_cases() if entry.manifest.says}
    known = failures("ingot-adapter").keys() - beyond_its_runner
    assert {name for name in verdicts if not verdicts[name]} == known


@needs("ingot")
@pytest.mark.slow
def test_the_python_adapter_passes_declines_keeps_memory_and_goes_live():
    backend = shlex.join([sys.executable, str(ROOT / "tools/adapters/ingot_python.py")])
    expected = {
        "inputs/strings-are-not-parsed": "pass",
        "memory/supplied-value-wins": "pass",
        "state/write-of-the-wrong-type": "fail",
        "tools/result-is-bound": "unsupported",
        "approvals/request-has-effects-and-label": "pass",
        "live-wire/approvals/gate-needs-no-step": "pass",
        "live-models/prompt-system-and-context-are-sent": "fail",
        "live-models/refused-key-is-absorbed-or-ends-the-run": "pass",  # By its second reading.
    }
    chosen = (f"--case={name}" for name in expected)
    result = conform("--backend", backend, "--live", "--json", *chosen)
    assert {c["case"]: c["verdict"] for c in json.loads(result.stdout)["cases"]} == expected
