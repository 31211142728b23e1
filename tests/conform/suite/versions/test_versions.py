"""`--spec`: which cases a version has, how they are presented, and what is reported."""

import json
import shlex
import shutil
import sys
from pathlib import Path
from typing import get_args

import pytest
from msgspec.structs import replace
from preloaded import conform
from support import ROOT

from contrary.backend import command
from ingot_conform.fuzz.programs.generate import numbered
from ingot_conform.fuzz.programs.sketch import Avoided
from ingot_conform.oracle.reference import make_case
from ingot_conform.suite import layout, versions
from ingot_conform.suite.builder import agent, emit, make_run
from ingot_conform.suite.clauses import register
from ingot_conform.suite.selection import find_cases
from ingot_conform.suite.versions import RUNTIMES, in_force, order, range_of_clauses
from ingot_conform.suite.versions.cases import presented, presented_run, range_of
from ingot_ref.formats.contract import Extension

EXTENSIONS = get_args(Extension)
ENTRIES = {entry.name: entry for entry in find_cases(live=True)}
FEW = "--case", "fallbacks/on-an-emit", "--case", "memory/supplied-value-wins"


def reading(ir):
    runtime = Path(__file__).with_name("older_runtime.py")
    return "--worker", "--backend", shlex.join([sys.executable, str(runtime), ir])


def report_of(*flags):
    return json.loads(conform(*flags, "--json").stdout)


@pytest.mark.parametrize(
    ("clause", "since"),
    [
        ("policy.deny", "0.1"),
        ("types.optional", "0.2"),  # By the Language spec that goes with it.
        ("mcp.http", "0.5"),
        ("consult.asked", "0.6"),
        ("consult.index", "0.6"),  # De facto, and so by its family.
        ("fallback.unused", "0.7"),
        ("memory.scope", "0.5"),  # Stated, since IR 0.2 gained the key later.
    ],
)
def test_a_clause_has_the_version_of_its_section(clause, since):
    assert range_of_clauses([clause]).since == since


def test_a_clause_is_changed_and_withdrawn_only_in_known_later_versions():
    for id_, clause in register().items():
        since = range_of_clauses([id_]).since
        later = [*clause.changed, *filter(None, [clause.withdrawn])]
        assert {since, *later} <= RUNTIMES.keys(), id_
        assert all(order(since) < order(version) for version in later), id_


def test_a_withdrawn_clause_takes_its_cases_with_it(monkeypatch):
    entry = ENTRIES["models/prose"]
    id_ = entry.manifest.clauses[0]
    clauses = register() | {id_: replace(register()[id_], withdrawn="0.6")}
    monkeypatch.setattr(versions, "register", lambda: clauses)
    assert [entry.applies_to(spec) for spec in ("0.5", "0.6", "0.7")] == [True, False, False]
    assert [in_force(id_, spec) for spec in ("0.5", "0.6")] == [True, False]


@pytest.mark.parametrize(
    ("name", "since"),
    [
        ("models/prose", "0.1"),
        ("tools/result-is-bound", "0.2"),
        ("records/optional-union", "0.2"),
        ("memory/supplied-value-wins", "0.5"),
        ("consultations/answer-is-bound", "0.6"),
        ("fallbacks/on-an-emit", "0.7"),
        ("live-tools/remote-call-has-a-deadline", "0.5"),
    ],
)
def test_the_features_of_a_case_give_its_version_even_without_its_clauses(name, since):
    case = ENTRIES[name].load()
    assert range_of(replace(case, manifest=replace(case.manifest, clauses=()))).since == since


def test_a_case_about_an_older_stamp_keeps_it():
    assert range_of(ENTRIES["startup/version-0-3"].load()).since == "0.6"


def test_only_the_stamps_of_a_file_are_lowered():
    text = '{"doc": "{\\"", "v": {"irVersion": "0.4"},\r\n"irVersion" :"%s", "language": "%s"}'
    run = ENTRIES["models/prose"].load().runs[0]

    def lowered(*stamps):
        return presented_run(replace(run, artifact=(text % stamps).encode()), "0.5").artifact

    assert lowered("0.4", "0.3").decode() == text % ("0.2", "0.2")
    assert lowered("0.99", "0.1").decode() == text % ("0.99", "0.1")
    assert json.loads(presented_run(run, "0.5").cassette)["cassetteVersion"] == "0.2"


@pytest.mark.slow
@pytest.mark.parametrize("spec", RUNTIMES)
def test_a_runtime_that_reads_only_its_own_ir_passes_every_case_of_its_version(spec):
    report = report_of(*reading(RUNTIMES[spec].ir), "--spec", spec, "--strict")
    assert [case["case"] for case in report["cases"] if not case["passed"]] == []
    assert set(report["ladder"].values()) == {"kept"}


@pytest.mark.slow
def test_live_cases_are_presented_in_the_older_formats_too():
    chosen = "--case", "live-recording", "--case", "live-people", "--case", "live-wire/tools/*"
    result = conform(*reading("0.2"), "--spec", "0.5", "--live", "--strict", *chosen)
    assert result.returncode == 0, result.stdout


@pytest.mark.slow
def test_a_live_run_is_not_held_to_the_traffic_checks_of_a_later_version(tmp_path):
    no_ceiling = (
        "import sys; from ingot_ref import adapter; from ingot_ref.interpreter import budgets; "
        "budgets.STREAMED_CEILING = budgets.WHOLE_BODY_CEILING = 100_000; "
        "sys.exit(adapter.main(sys.argv[1]))"
    )
    backend = shlex.join([sys.executable, "-c", no_ceiling])
    case = ENTRIES["live-models/cap-without-a-budget-is-the-transports"].load()
    about_any_request = replace(case.manifest, clauses=("model.request",))
    layout.write_files(tmp_path, layout.case_files(replace(case, manifest=about_any_request)))
    flags = "--backend", backend, "--live", "--suite", tmp_path
    assert report_of(*flags, "--spec", "0.3")["clauses"]["model.ceiling"] == "broken"
    assert conform(*flags, "--spec", "0.2").returncode == 0


@pytest.mark.parametrize(
    ("ir", "flags", "meant"), [("0.2", (), "0.5"), ("0.4", ("--spec", "0.5"), "0.7")]
)
def test_a_backend_of_another_version_gets_one_message(ir, flags, meant):
    result = conform(*reading(ir), *flags, "--case", "flow")
    assert (result.returncode, result.stdout) == (2, "")
    (message,) = result.stderr.splitlines()
    assert message.endswith(f"pass --spec {meant}")


def test_the_ladder_puts_a_failure_on_the_versions_that_have_its_case():
    misnames = """ingot-ref adapter "$1" 2>&1 | sed 's/"because":"/&no /' >&2"""
    backend = shlex.join(["sh", "-c", misnames, "sh"])
    result = conform("--backend", backend, "--clause", "fallback.event", "--clause", "model.prose")
    assert "\nRuntime 0.5: kept. 0.6: kept. 0.7: broken in " in result.stdout


@pytest.mark.parametrize(
    ("spec", "case", "code"),
    [
        ("0.6", "models/int-answered-with-a-string", 0),
        ("0.7", "models/int-answered-with-a-string", 1),
        ("0.6", "models/bytes-cannot-be-asked-for", 1),  # No call may be made there.
    ],
)
def test_the_event_of_a_failed_call_is_allowed_until_a_spec_forbids_it(spec, case, code):
    reports_it = """sed '/"runFailed"/i {"event":"modelCall"}'"""
    script = f'said=$(ingot-ref adapter "$1" 2>&1); code=$?; echo "$said" | {reports_it} >&2'
    backend = shlex.join(["sh", "-c", f"{script}; exit $code", "sh"])
    flags = "--spec", spec, "--compare", "spec", "--case", case
    assert conform("--backend", backend, *flags).returncode == code


@pytest.mark.parametrize(("spec", "verdict"), [("0.6", "unsupported"), ("0.7", "pass")])
def test_a_type_check_on_load_follows_the_language_of_its_version(spec, verdict, tmp_path):
    string_as_text = make_run(agent(emit("out", "done", "text")))
    layout.write_files(tmp_path, layout.case_files(make_case("a", "Emits.", string_as_text)))
    flags = "--backend", command("type-checks"), "--worker", "--suite", tmp_path, "--spec", spec
    assert report_of(*flags)["cases"][0]["verdict"] == verdict


def test_a_report_has_only_the_cases_and_clauses_of_its_version(tmp_path):
    path = tmp_path / "report.json"
    report = report_of(*FEW, "--spec", "0.5", "--report", path)
    assert (report["spec"], [case["case"] for case in report["cases"]]) == ("0.5", [FEW[-1]])
    coverage = report_of("coverage", "--from", path)
    assert coverage.keys() == report["clauses"].keys()
    assert "fallback.taken" not in coverage
    assert coverage["memory.supplied"]["since"] == "0.5"
    conform(*FEW, "--report", tmp_path / "newest.json")
    assert "differ in --spec" in conform("report", path, tmp_path / "newest.json").stderr


def test_a_choice_of_only_later_cases_is_an_error():
    result = conform("--spec", "0.6", "--case", "fallbacks/on-an-emit")
    assert result.returncode == 2
    assert "`fallbacks/on-an-emit` is for Runtime 0.7 and later" in result.stderr


def test_a_baseline_is_for_one_version(tmp_path):
    path = tmp_path / "known.toml"
    flags = "--backend", "false", "--case", "models/prose", "--baseline", path
    assert conform(*flags, "--spec", "0.5", "--update-baseline").returncode == 0
    written = path.read_bytes()
    result = conform(*flags, "--update-baseline")
    assert (result.returncode, path.read_bytes()) == (2, written)
    assert "Pass --spec 0.5" in result.stderr
    path.write_text('[failures]\n"models/prose" = "It states no version."\n')
    assert [conform(*flags, "--spec", spec).returncode for spec in ("0.7", "0.5")] == [0, 2]
    path.write_text("spec = 0.5\n")
    assert "in quotes" in conform(*flags).stderr


def test_a_stored_report_and_baseline_of_an_older_version_open(tmp_path):
    stored = ROOT / "tests/stored/0.3.0"
    assert report_of("report", stored / "report-on-0.5.json")["spec"] == "0.5"
    baseline = shutil.copy(stored / "baseline-on-0.5.toml", tmp_path)
    flags = "--backend", "false", "--case", "models/prose", "--baseline", baseline
    assert conform(*flags, "--spec", "0.5").returncode == 0


def test_an_export_holds_the_older_files(tmp_path):
    assert conform(*FEW, "--spec", "0.5", "--export", tmp_path).returncode == 0
    (document,) = tmp_path.rglob("agent.ir.json")
    assert json.loads(document.read_bytes())["irVersion"] == "0.2"
    assert conform("validate", tmp_path / "extended").returncode == 0


@pytest.mark.parametrize("spec", ["0.1", "0.5"])
def test_generated_programs_use_only_what_their_version_has(spec):
    later = {"0.5": (b'"consult"', b'"fallback"')}
    later["0.1"] = (*later["0.5"], b'"verified"', b'"persistent"', b'"toolCalls"')
    for number in range(100, 140):
        run = presented(numbered(1, number, EXTENSIONS, Avoided(after=spec)).case, spec).runs[0]
        files = b"".join([run.artifact, run.cassette, *run.agents.values(), *run.golden.events])
        assert [word for word in later[spec] if word in files] == []
