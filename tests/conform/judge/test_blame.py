"""A failure is traced to the rule that it offends, and to no other."""

import json
import math

import pytest
from msgspec.structs import replace
from support import conform

from ingot_conform.compare.findings import Finding
from ingot_conform.compare.json_differences import respelling
from ingot_conform.judge.blame import traits
from ingot_conform.judge.blame.knowledge import knowledge
from ingot_conform.judge.results import CaseResult
from ingot_conform.report.groups import by_blame
from ingot_conform.report.model import Report, with_blame
from ingot_conform.suite.clauses import register
from seeded_faults import FAULTS, blame, fit
from seeded_faults.backend import command


def results(*names):
    return blame.together(*[blame.trial(*names)] if names else [])


def report_of(*names):
    return with_blame(Report(backend="", cases=results(*names), report_version=2))


def test_the_guilty_clause_comes_first_and_few_others_follow():
    trials = blame.tested_trials()
    found = {one.name: blame.broken(blame.together(one)) for one in trials}
    assert len(trials) >= 60
    missed = {one.name: found[one.name] for one in trials if found[one.name][:1] != [one.clause]}
    assert len(missed) <= 0.05 * len(trials), missed
    assert {name: clauses for name, clauses in found.items() if len(clauses) > 3} == {}
    for one in trials:
        if register()[one.clause].basis == "de-facto":
            assert {register()[clause].basis for clause in found[one.name]} == {"de-facto"}, (
                one.name
            )
    failing = {case.area for one in trials for case in one.failures.values()}
    assert failing == {case.area for case in results()}


def test_what_blame_knows_of_a_clause_names_things_that_exist():
    known = knowledge()
    assert {*known.needs, *known.shows} <= register().keys()
    needed = {part for ways in known.needs.values() for way in ways for part in way.split(", ")}
    assert needed - set().union(*map(traits.of_result, results())) == set()


def test_the_fit_finds_the_sign_that_tells_the_right_option():
    right, wrong = {"tells": 1.0, "noise": 1.0}, {"tells": 0.0, "noise": 1.0}
    weights = fit.regression([(right, [wrong, right])] * 9 + [(wrong, [wrong, right])])
    assert 1 < weights["tells"] < math.log(9)
    assert weights["noise"] == 0


def test_the_sound_reference_breaks_and_blocks_nothing():
    report = report_of()
    assert set(report.clauses.values()) == {"held", "untested", "untestable"}
    assert [answer.answer for answer in report.answers.values()] == ["yes", "yes"]


@pytest.mark.parametrize("name", ["keys-left-unsorted", "only-ascii-written", "last-step-refused"])
def test_one_mistake_is_one_group_under_its_smallest_case(name):
    (group,) = by_blame(report_of(name).failures)
    assert group.clause == FAULTS[name].clause
    assert group.cases[0].size == min(case.size for case in group.cases) > 0


def test_a_stray_field_blocks_other_clauses_and_keeps_the_specs():
    report = report_of("zero-cache-reads-written")
    assert (report.clauses["events.usage"], report.clauses["model.prose"]) == ("broken", "blocked")
    assert [answer.answer for answer in report.answers.values()] == ["yes", "no"]


def test_mistakes_are_told_apart_also_behind_one_that_fails_most_cases():
    names = "zero-cache-reads-written", "artifacts-compact", "one-token-too-many", "unknown-is-null"
    assert set(blame.broken(results(*names))) == {FAULTS[name].clause for name in names}


def test_a_lone_case_is_blamed_on_a_clause_that_it_does_not_pin():
    failing = [case for case in results("loop-counted-from-zero") if not case.passed]
    others = [case for case in failing if "flow.loop-count" not in case.clauses]
    assert {tuple(blame.broken([case])) for case in others} == {("flow.loop-count",)}


def test_a_lone_case_breaks_no_clause_that_it_only_pins():
    by_name = {case.case: case for case in results("one-token-too-many") if not case.passed}
    innocent = [case for case in by_name.values() if "budgets.tokens" not in case.clauses]
    assert innocent
    assert {clause for case in innocent for clause in blame.broken([case])} <= {"budgets.tokens"}


def test_a_lone_case_that_goes_on_where_it_must_fail_breaks_its_rule():
    case = blame.trial("missing-output-goes-unnoticed").failures["artifacts/output-never-emitted"]
    assert blame.broken([case]) == ["artifacts.all-emitted"]


def test_each_part_that_is_not_written_yet_breaks_its_own_clause():
    def lacking(case, kind):
        found, said = Finding(kind, kind, kind="no-answer"), (f"{kind} is not implemented",)
        wrong = {"details": (found,), "against_specs": (found,), "backend_said": said}
        return replace(case, passed=False, verdict="fail", **wrong)

    cases = results()
    for kind in ("loop", "parallel", "verify"):
        cases = [lacking(c, kind) if kind in traits.of_result(c) else c for c in cases]
    assert set(blame.broken(cases)) == {"flow.loop-bound", "flow.map", "verify.outcome"}


def test_a_habit_of_crashing_in_place_of_failing_breaks_no_clause():
    def crashing(*clauses):
        crashed = []
        for case in results():
            found = (Finding(case.clauses[0], "a panic", kind="no-answer"),)
            wrong = {"passed": False, "verdict": "crash", "details": found, "against_specs": found}
            crashed.append(replace(case, **wrong) if case.clauses[0] in clauses else case)
        return crashed

    assert blame.broken(crashing("state.unset")) == ["state.unset"]
    assert blame.broken(crashing("state.unset", "flow.map-source", "verify.boolean")) == []


def test_a_case_over_the_wire_is_blamed_as_its_replay_is():
    wire = [replace(case, case=f"live-wire/{case.case}") for case in results("last-step-refused")]
    assert blame.broken(wire) == ["budgets.steps"]


def test_a_finding_that_names_its_clause_is_trusted():
    found = Finding("cause", "message", clause="cost.rates")
    fields = {"what": "", "pins": [], "passed": False, "findings": [], "verdict": "fail"}
    case = CaseResult(case="a", clauses=("model.call",), details=(found,), **fields)
    assert blame.broken([case]) == ["cost.rates"]


@pytest.mark.parametrize(
    ("actual", "ways"),
    [
        ('See {"b":1.0,"a":"é"}.', ("key order",)),
        ('See {"a":"\\u00e9","b":1.0}.', ("string escapes",)),
        ('See {"a":"é","b":1}.', ("the text of a number",)),
        ('See {"a":"é","b":2}.', ()),
    ],
)
def test_a_digest_says_how_its_json_is_respelt(actual, ways):
    assert respelling('See {"a":"é","b":1.0}.'.encode(), actual.encode()) == ways


def test_merged_shards_are_blamed_as_the_whole_run_is_in_every_view(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = "--backend", command("last-step-refused"), "--worker", "-j1", "--case", "budgets"
    whole = json.loads(conform(*run, "--json").stdout)
    for shard in "12":
        conform(*run, "--shard", f"{shard}/2", "--report", f"{shard}.json")
    views = "--markdown", "m.md", "--html", "h.html", "--junit", "j.xml", "--report", "r.out"
    shown = conform("report", "1.json", "2.json", *views).stdout
    assert json.loads((tmp_path / "r.out").read_bytes()) == whole
    assert (whole["specsKept"]["answer"], whole["sameBytes"]["answer"]) == ("no", "no")
    assert (shown.count("FAIL "), "Broken: budgets.steps\n" in shown) == (1, True)
    for text in [shown, *((tmp_path / name).read_text("utf-8") for name in views[1:6:2])]:
        assert "[budgets.steps]" in text
        assert "pecs kept" in text
        assert "ytes are Ingot" in text


def test_a_backend_that_never_answers_breaks_no_clause():
    report = json.loads(conform("--backend", "false", "--case", "loops", "--json").stdout)
    assert "broken" not in report["clauses"].values()
    assert report["clauses"]["flow.loop-bound"] == "blocked"
