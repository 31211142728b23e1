"""The corpus is current, well formed, and reaches every rule and every branch."""

import json
import os
import re
import sys
from collections import Counter
from itertools import chain

import pytest
from support import ROOT, command, conform, needs

from corpus import generate, semantics
from corpus.parts import PROGRAMS
from ingot_conform.oracle.choices import features_used
from ingot_conform.report.baseline import load_baseline
from ingot_conform.suite.clauses import register
from ingot_conform.suite.selection import find_cases

CASES = [entry.load() for entry in find_cases()]
PLAIN = [case for case in CASES if not case.needs]
PINNED = {clause for entry in find_cases(live=True) for clause in entry.manifest.clauses}


def tool(module, *argv):
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tools")}
    return command(sys.executable, "-m", module, *argv, env=environment, cwd=ROOT)


def test_the_generated_files_are_current():
    result = tool("corpus", "--check")
    assert result.returncode == 0, result.stderr


def test_a_changed_a_missing_and_a_stray_file_are_each_stale_and_are_mended(tmp_path):
    contents = {f"cassettes/{name}.json": b"new" for name in ("changed", "missing", "same")}
    (tmp_path / "cassettes/gone").mkdir(parents=True)
    for name, data in {"changed": b"old", "same": b"new", "gone/stray": b""}.items():
        (tmp_path / f"cassettes/{name}.json").write_bytes(data)
    stale = generate.stale_paths(contents, tmp_path)
    assert stale == [f"cassettes/{name}.json" for name in ("changed", "gone/stray", "missing")]
    generate.mend(stale, contents, tmp_path)
    assert generate.stale_paths(contents, tmp_path) == []
    assert not (tmp_path / "cassettes/gone").exists()


@needs("ingot")
def test_the_compiled_programs_are_current(tmp_path):
    for source in PROGRAMS.glob("*.ing"):
        assert command("ingot", "build", source, "--out-dir", tmp_path).returncode == 0
    built, kept = ({p.name: p.read_bytes() for p in f.glob("*.json")} for f in (tmp_path, PROGRAMS))
    assert built == kept


@pytest.mark.slow
def test_the_reference_passes_every_case():
    result = conform("--worker", "--strict", "--live")
    assert result.returncode == 0, result.stdout


def test_the_cases_reach_every_branch_of_the_semantics():
    result = tool("corpus.branches")
    assert result.returncode == 0, result.stdout + result.stderr


def test_everything_that_is_set_aside_is_still_in_the_source():
    source = "".join(path.read_text(encoding="utf-8") for path in semantics.FILES)
    patterns = chain(*semantics.NO_CASE.values())
    assert [pattern for pattern in patterns if not re.search(pattern, source)] == []


def test_every_clause_has_a_case_or_says_why_none_can_exist():
    assert {id_ for id_, clause in register().items() if not clause.untestable} == PINNED


def test_a_clause_is_marked_live_if_only_live_cases_pin_it():
    replayed = {clause for case in CASES for clause in case.manifest.clauses}
    assert {id_ for id_, clause in register().items() if clause.live} == PINNED - replayed


def test_every_clause_that_a_replay_can_show_is_what_some_case_is_about():
    pinned = {clause for case in CASES for clause in case.manifest.clauses}
    assert {case.manifest.clauses[0] for case in CASES} == pinned


def test_each_rule_that_a_self_call_pins_is_also_pinned_without_one():
    def calls_itself(case):
        return any("self-calls" in features_used(run) for run in case.runs)

    spec = [case for case in CASES if case.manifest.basis == "spec"]
    needed = {case.manifest.clauses[0] for case in spec if calls_itself(case)}
    assert needed <= {case.manifest.clauses[0] for case in spec if case.runs[0].agents}


def test_the_register_draws_on_every_version_of_both_specs():
    cited = {clause.section.partition(" §")[0] for clause in register().values()}
    assert {f"Runtime 0.{minor}" for minor in range(1, 8)} <= cited
    assert {f"Agent IR 0.{minor}" for minor in range(1, 5)} <= cited


def test_each_case_says_in_one_short_sentence_of_its_own_what_it_holds():
    whats = Counter(case.manifest.what for case in CASES)
    assert [
        what for what, count in whats.items() if count > 1 or not re.fullmatch(r".{9,99}\.", what)
    ] == []


def test_no_two_cases_make_the_same_request():
    def request(case):
        return [(run.artifact, run.cassette, run.inputs, run.memory, run.agents, run.needs,
                 run.terms.approvals, run.terms.prices, run.terms.max_steps, run.terms.stop_at,
                 run.terms.contract) for run in case.runs]  # fmt: skip

    seen = {}
    duplicates = [
        (seen[key], case.name)
        for case in CASES
        if seen.setdefault(key := repr(request(case)), case.name) != case.name
    ]
    assert duplicates == []


def test_a_failure_must_name_one_word_and_never_a_phrase():
    for case in CASES:
        for run in case.runs:
            for name in run.terms.names:
                assert re.fullmatch(r"[\w.]{4,}", name), case.name


def test_a_case_on_the_specs_does_not_hang_on_how_events_escape_text():
    for case in CASES:
        if case.manifest.basis == "spec":
            events = [line for run in case.runs for line in run.golden.events]
            assert all(line.isascii() or b"runFailed" in line for line in events), case.name


@pytest.mark.parametrize(("key", "count"), [("kind", 13), ("event", 19)])
def test_contract_0_1_alone_reaches_every_node_kind_and_every_event_but_a_stop(key, count):
    events = [json.loads(line) for case in PLAIN for line in case.runs[0].golden.events]
    assert len({event[key] for event in events if key in event}) == count


def test_every_shared_cassette_is_valid():
    result = conform("validate", ROOT / "cassettes")
    assert result.returncode == 0, result.stdout


def test_the_docs_count_what_is_there():
    page = (ROOT / "docs/corpus.md").read_text(encoding="utf-8")
    clauses = register().values()
    testable = Counter(clause.basis for clause in clauses if not clause.untestable)
    rows = [
        f"| Cases | {len(CASES)} |",
        f"| Of those, under contract 0.1 | {len([c for c in PLAIN if not c.manifest.contract])} |",
        f"| Spec clauses pinned, of {testable['spec']} | {testable['spec']} |",
        f"| De-facto clauses pinned, of {testable['de-facto']} | {testable['de-facto']} |",
        f"Another {len(clauses) - testable.total()} clauses",
        *(f"`{area}`" for area in {case.name.partition("/")[0] for case in CASES}),
    ]
    assert [row for row in rows if row not in page] == []
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    known = load_baseline(ROOT / "conformance/baselines/ingot-rust.toml").failures
    assert f"**{len(CASES)} cases**" in readme
    assert f"**{sum(case.name in known for case in CASES)} of them fail" in readme
