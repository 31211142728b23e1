"""The corpus blames no runtime that keeps the specs, and passes none by luck."""

from typing import get_args

import pytest
from support import conform

from contrary import choices, unchecked
from contrary.backend import DE_FACTO, SIDES, command
from contrary.in_process import answers, judged
from contrary.side import Side, wrapping
from ingot_conform.oracle import reference
from ingot_conform.suite.case import Choice
from ingot_conform.suite.clauses import register
from ingot_conform.suite.selection import find_cases
from ingot_ref import errors
from ingot_ref.interpreter import flow

CASES = [entry.load() for entry in find_cases()]
SPEC = [case for case in CASES if case.manifest.basis == "spec"]
NO_OTHER_SIDE = {
    # No cassette replays without the digests, and no output is found without its file's name.
    *("digests.request-bytes", "digests.not-context", "digests.question-bytes"),
    "artifacts.files",
}
FAIL_EITHER_WAY = {
    # Each is about which of two failures comes first, so the check is told by the other's words.
    "budgets/step-is-charged-before-the-call",
    "policy/checked-before-the-host-is-asked",
    "policy/checked-before-the-step-is-charged",
    "agents/endless-recursion",
}


@pytest.fixture(scope="module")
def usual():
    return answers(CASES, [])


def verdicts(cases, sides, mode, usual):
    """Of the cases whose answer the sides change. The others pass, as the first test shows."""
    done = answers(cases, sides)
    changed = [case for case in cases if done[case.name] != usual[case.name]]
    return {case.name: judged(case, done[case.name], mode) for case in changed}


def failures(attempts):
    return {
        name: attempt.findings[0].message
        for name, attempt in attempts.items()
        if attempt.verdict not in ("pass", "unsupported")
    }


def test_with_no_side_taken_it_passes_on_bytes(usual):
    assert {judged(case, usual[case.name], "bytes").verdict for case in CASES} == {"pass"}


def test_every_de_facto_clause_and_every_choice_has_another_side():
    pinned = {clause for case in CASES for clause in case.manifest.clauses}
    de_facto = {clause for clause in pinned if register()[clause].basis == "de-facto"}
    assert de_facto - NO_OTHER_SIDE == DE_FACTO.keys()
    assert set(get_args(Choice)) <= choices.ACCEPTED.keys()


@pytest.mark.parametrize("clause", DE_FACTO)
def test_the_other_side_of_a_de_facto_clause_fails_it_and_keeps_the_specs(clause, usual):
    own = [case for case in CASES if case.manifest.clauses[0] == clause]
    told_apart = verdicts(own, [DE_FACTO[clause]], "bytes", usual)
    if clause == "policy.when-reached":  # No compiler writes a denied call, reached or not.
        assert {attempt.verdict for attempt in told_apart.values()} == {"unsupported"}
    else:
        assert failures(told_apart)
    attempts = verdicts(SPEC, [DE_FACTO[clause]], "spec", usual)
    assert failures(attempts) == {}


@pytest.mark.parametrize("choice", choices.SIDES)
def test_the_other_side_of_a_choice_keeps_the_specs_even_on_bytes(choice, usual):
    cases = CASES if choice == "late-body" else SPEC
    attempts = verdicts(cases, [choices.SIDES[choice]], "bytes", usual)
    assert failures(attempts) == {}
    assert all(attempt.against_specs in ((), None) for attempt in attempts.values())
    assert bool(attempts) == (choice in choices.ACCEPTED)


def test_all_sides_at_once_keep_the_specs_also_if_it_runs_self_calls(usual):
    sides = [side for name, side in SIDES.items() if name != "self-calls"]
    assert failures(verdicts(SPEC, sides, "spec", usual)) == {}


def test_all_sides_at_once_keep_the_specs_as_a_backend():
    result = conform("--backend", command(), "--worker", "--compare", "spec", "--strict")
    assert result.returncode == 0, result.stdout


@pytest.mark.slow
def test_all_sides_at_once_keep_the_specs_with_clients_of_its_own():
    scripted = ("models", "fan-out", "tools", "recording", "people")
    areas = ("--live", *(f"--case=live-{area}/*" for area in scripted))
    result = conform("--backend", command(), "--worker", "--compare", "spec", "--strict", *areas)
    assert result.returncode == 0, result.stdout


def test_a_runtime_without_the_check_finishes_each_case_that_must_fail():
    lucky = set()
    for case in (case for case in CASES if case.runs[-1].terms.outcome == "failed"):
        cause = list(reference.play(case))[-1].error.root_cause
        runtimes = unchecked.lacking_the_check(case, cause)
        last = len(case.runs) - 1
        done = [answers([case], [side])[case.name] for side in runtimes]
        if case.name in FAIL_EITHER_WAY:
            assert judged(case, done[0], "bytes").verdict == "fail", case.name
        elif all(own[last].failed for own in done):
            lucky.add(case.name)
    assert lucky == set()


def test_a_self_call_may_be_refused_at_the_call_and_another_call_may_not(usual):
    def refuse(callee_frame, caller, agent):
        raise errors.MalformedIr("no recursion")

    named = ("agents/output-is-bound", "callees/tokens-count-once")
    cases = [case for case in CASES if case.name in named]
    attempts = verdicts(cases, [Side(wrapping(flow, "_callee_frame", refuse))], "bytes", usual)
    assert [attempts[name].verdict for name in named] == ["unsupported", "fail"]


@pytest.mark.parametrize(
    "name",
    [
        "policy/denial-and-absence-are-told-apart",
        "verifiers/failure-names-the-node",
        "memory/declared-fields-are-listed",
        "digests/stale-call-is-named",
        "startup/unknown-node-is-named",
    ],
)
def test_a_failure_that_says_too_little_breaks_the_specs(name, usual):
    terse = Side(wording={errors.IngotError: "network, Thorough, heirloom"})
    attempt = verdicts([case for case in CASES if case.name == name], [terse], "spec", usual)[name]
    assert [finding.kind for finding in attempt.findings] == ["failure-text"]
