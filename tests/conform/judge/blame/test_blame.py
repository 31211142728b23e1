"""A failure is traced to the rule that it offends, and to no other."""

import json
from collections import Counter

import pytest
from msgspec.structs import replace
from support import conform

from ingot_conform.compare.findings import Finding
from ingot_conform.compare.json_differences import respelling
from ingot_conform.judge.blame.failures import labels_of
from ingot_conform.judge.results import CaseResult
from ingot_conform.report.groups import by_blame
from ingot_conform.suite.clauses import register
from seeded_faults import FAULTS, blame, edits
from seeded_faults.backend import command


def results(*names):
    return blame.whole_run(blame.trial(*names))


def report_of(*names):
    return blame.report_on(results(*names))


def broken(cases):
    return blame.broken(blame.report_on(cases))


def likeliest(case):
    return blame.report_on([case]).cases[0].guilty


@pytest.mark.slow
def test_the_guilty_clause_comes_first_and_few_others_follow():
    trials = blame.tested_trials()
    scores = {one.name: blame.score(one, blame.whole_run(one)) for one in trials}
    assert len(trials) >= 60
    missed = [name for name, score in scores.items() if not score["a guilty clause first"]]
    assert len(missed) <= 0.05 * len(trials), missed
    wrong = [name for name, score in scores.items() if score["other spec clauses broken"]]
    assert len(wrong) <= 0.05 * len(trials), wrong


@pytest.mark.parametrize("size", [2, 3, 4, 5])
@pytest.mark.slow
def test_in_a_mix_no_clause_with_a_failing_case_of_its_own_is_held(size):
    total = Counter()
    for one in blame.mixes(blame.tested_trials(), size, 8):
        report = blame.report_on(cases := blame.whole_run(one))
        total.update(blame.score(one, cases))
        for case in report.failures:
            if case.against_specs or case.basis == "de-facto":
                standing = report.clauses[case.clauses[0]]
                assert standing in ("broken", "suspected", "blocked"), one.name
        blocked = {id_ for id_, standing in report.clauses.items() if standing == "blocked"}
        assert blocked == {id_ for id_, blockers in report.blocked_by.items() if blockers}
    found = total["guilty clauses broken"] + total["guilty clauses suspected"]
    assert found >= 0.75 * total["mistakes"]
    assert total["other spec clauses broken"] <= 0.1 * total["mistakes"]


def test_what_a_clause_needs_is_something_that_a_case_has():
    needed = {part for one in register().values() for way in one.needs for part in way.split(", ")}
    assert needed - set().union(*map(labels_of, results())) == set()


def test_the_reference_breaks_and_blocks_nothing():
    report = report_of()
    assert set(report.clauses.values()) == {"held", "untested", "untestable"}
    assert [answer.answer for answer in report.answers.values()] == ["yes", "yes"]


@pytest.mark.parametrize("name", ["keys-left-unsorted", "only-ascii-written", "last-step-refused"])
def test_one_mistake_is_one_group_under_its_smallest_case(name):
    (group,) = by_blame(report_of(name).failures)
    assert group.clause == FAULTS[name].clause
    usual, _ = Counter(case.details[0].kind for case in group.cases).most_common(1)[0]
    sizes = [case.size for case in group.cases if case.details[0].kind == usual]
    assert group.cases[0].size == min(sizes) > 0


def test_a_stray_field_is_one_cause_that_blocks_only_de_facto_clauses():
    report = report_of("zero-cache-reads-written")
    assert blame.broken(report) == ["events.usage"]
    assert report.clauses["model.prose"] == "held"
    assert {register()[clause].basis for clause in report.blocked_by} == {"de-facto"}
    assert {tuple(blockers) for blockers in report.blocked_by.values()} == {("events.usage",)}
    assert [answer.answer for answer in report.answers.values()] == ["yes", "no"]


def test_a_field_that_the_specs_leave_free_hides_no_breach():
    both = report_of("tool-named-without-transport", "one-token-too-many")
    assert both.clauses["tools.call"] == "held"
    assert both.clauses["budgets.tokens"] == "broken"
    assert both.specs_kept == report_of("one-token-too-many").specs_kept


def test_a_wrong_digest_leaves_the_specs_open():
    report = report_of("context-sorted")
    assert {register()[clause].basis for clause in blame.broken(report)} == {"de-facto"}
    assert report.specs_kept.answer != "no"


def test_an_untested_clause_says_why():
    def declined(case):
        return replace(case, passed=False, verdict="unsupported", lacks=("tools",))

    cases = [declined(case) for case in results() if "tools.call" in case.clauses]
    reasons = blame.report_on(cases).why_untested
    assert reasons["tools.call"] == "its cases need `tools`"
    assert reasons["model.secrets"] == "only a live run can test it"
    assert reasons["flow.loop-guard"] == "none of its cases was run"


def test_mistakes_are_told_apart_also_behind_one_that_fails_most_cases():
    names = "zero-cache-reads-written", "artifacts-compact", "one-token-too-many", "unknown-is-null"
    assert set(broken(results(*names))) == {FAULTS[name].clause for name in names}


def test_a_clause_with_a_close_rival_is_only_suspected_until_other_cases_tell_them_apart():
    cases = results("last-step-refused")
    assert broken(cases) == ["budgets.steps"]
    few = blame.report_on([case for case in cases if case.area == "budgets"])
    assert (few.clauses["budgets.steps"], blame.broken(few)) == ("suspected", [])
    assert few.specs_kept.answer == "no"
    assert "broken in" in few.ladder["0.7"]
    assert blame.report_on(cases).ladder["0.7"] == "1 rule broken"


def edited(new):
    """Return the trial of the line of edits.txt that has this replacement."""
    (name,) = (name for name, edit in edits.read().items() if new in edit.new)
    return blame.edit_trial(name)


@pytest.mark.slow
def test_failures_that_a_larger_mistake_may_have_caused_break_no_further_clause():
    report = blame.report_on(blame.whole_run(edited("node.next and ([*by_id, None]")))
    assert [id_ for id_ in blame.broken(report) if register()[id_].basis == "spec"] == []
    assert report.clauses["flow.branch"] == "suspected"
    (case,) = (case for case in report.failures if case.case == "flow/untaken-arm-spends-nothing")
    assert case.suspects[:2] == ("flow.branch", "flow.region")


@pytest.mark.slow
def test_a_seeded_refusal_of_a_valid_input_is_not_excused_as_a_refusal_on_load():
    assert "records/falsy-fields-are-present" in edited('!= (None, "json")').failures


def test_a_lone_case_is_blamed_on_a_clause_that_it_does_not_pin():
    failing = [case for case in results("loop-counted-from-zero") if case.falls_short()]
    others = [case for case in failing if "flow.loop-count" not in case.clauses]
    assert set(map(likeliest, others)) == {("flow.loop-count",)}


def test_a_lone_case_breaks_no_clause_that_it_only_pins():
    by_name = {case.case: case for case in results("one-token-too-many") if not case.passed}
    innocent = [case for case in by_name.values() if "budgets.tokens" not in case.clauses]
    assert innocent
    assert [case.case for case in innocent if broken([case]) not in ([], [case.clauses[0]])] == []


def test_a_lone_case_that_goes_on_where_it_must_fail_breaks_its_rule():
    case = blame.trial("missing-output-goes-unnoticed").failures["artifacts/output-never-emitted"]
    assert broken([case]) == ["artifacts.all-emitted"]


def test_each_part_that_is_not_written_yet_breaks_its_own_clause():
    def lacking(case, kind):
        found, said = Finding(kind, kind, kind="no-answer"), (f"{kind} is not implemented",)
        wrong = {"details": (found,), "against_specs": (found,), "backend_said": said}
        return replace(case, passed=False, verdict="fail", **wrong)

    cases = results()
    for kind in ("loop", "parallel", "verify"):
        cases = [lacking(c, kind) if kind in labels_of(c) else c for c in cases]
    assert set(broken(cases)) == {"flow.loop-bound", "flow.map", "verify.outcome"}


def test_crashing_in_place_of_every_failure_is_one_cause():
    def crashing(applies):
        found = (Finding("a panic", "a panic", kind="no-answer"),)
        wrong = {"passed": False, "verdict": "crash", "details": found, "against_specs": found}
        return [replace(case, **wrong) if applies(case) else case for case in results()]

    assert broken(crashing(lambda case: case.clauses[0] == "state.unset")) == ["state.unset"]
    report = blame.report_on(crashing(lambda case: "fails" in labels_of(case)))
    assert [group.clause for group in by_blame(report.failures)] == ["events.stream"]
    assert report.blocked_by["state.unset"] == ["events.stream"]


def test_a_case_over_the_wire_is_blamed_as_its_replay_is():
    wire = [replace(case, case=f"live-wire/{case.case}") for case in results("last-step-refused")]
    assert broken(wire) == ["budgets.steps"]


def test_a_finding_that_names_its_clause_is_trusted():
    found = Finding("cause", "message", clause="cost.rates")
    fields = {"what": "", "pins": [], "passed": False, "findings": [], "verdict": "fail"}
    case = CaseResult(case="a", clauses=("model.call",), details=(found,), **fields)
    assert broken([case]) == ["cost.rates"]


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
    assert (shown.count("FAIL "), "Suspected: budgets.steps\n" in shown) == (1, True)
    for text in [shown, *((tmp_path / name).read_text("utf-8") for name in views[1:6:2])]:
        assert "[budgets.steps]" in text
        assert "pecs kept" in text
        assert "ytes are Ingot" in text


def test_a_backend_that_never_answers_breaks_no_clause():
    report = json.loads(conform("--backend", "false", "--case", "loops", "--json").stdout)
    assert "broken" not in report["clauses"].values()
    assert report["clauses"]["flow.loop-bound"] == "blocked"
