"""`corpus()`: conformance cases as pytest items."""

import shlex
import sys

import pytest
from support import ROOT, command

from ingot_conform.oracle.reference import make_case
from ingot_conform.suite import layout
from ingot_conform.suite.builder import agent, checkpoint, emit, gate, make_run, verify

BACKEND = f"{shlex.quote(sys.executable)} backend.py"
CASES = {
    "flow/right": make_run(agent(checkpoint("right"))),
    "flow/wrong": make_run(agent(checkpoint("wrong"))),
    "known/fails": make_run(agent(checkpoint("wrong"))),
    "known/passes": make_run(agent(checkpoint("right"))),
    "people/gate": make_run(agent(gate("network"))),
}


@pytest.fixture
def runtime(project):
    """A suite, a baseline, and a backend that misspells one label and notes each start."""
    for name, run in CASES.items():
        case = make_case(name, "A small case.", run)
        layout.write_files(project.root / "suite/cases" / name, layout.case_files(case))
    known = ("known/fails", "known/passes", "known/gone")
    project.write("known.toml", "[failures]\n" + "".join(f'"{name}" = "why"\n' for name in known))
    project.write(
        "backend.py",
        """
        import sys
        from ingot_ref import adapter
        from ingot_ref.io import jsonio

        print(sys.argv[1], file=open("starts.txt", "a"), flush=True)
        lines = jsonio.lines
        jsonio.lines = lambda events: lines(events).replace(b"wrong", b"wrung")
        sys.exit(adapter.main(sys.argv[1]))
        """,
    )
    return project


def test_verdicts_and_a_baseline_become_outcomes_under_xdist(runtime):
    arguments = f"{BACKEND!r}, suite='suite', baseline='known.toml', unsupported='approvals'"
    runtime.write("test_it.py", f"test = corpus({arguments})")
    ran = runtime.run("-n2")
    assert ran.outcomes == {
        "test[flow/right]": "passed",
        "test[flow/wrong]": "failure",
        "test[known/fails]": "xfailed",
        "test[known/passes]": "failure",
        "test[known/gone]": "failure",
        "test[people/gate]": "skipped",
    }
    assert "known/passes: passes now" in ran.texts["test[known/passes]"]
    assert "known/gone: no such case" in ran.texts["test[known/gone]"]

    summary = ran.output.partition("Ingot conformance: test_it.py::test")[2].splitlines()
    assert summary[1].startswith("Fix first: ") and summary[2].endswith("--case flow/wrong")
    assert summary[3:7] == [
        "Not tested: 1 case for which the backend lacks approvals (1)",
        "Runtime 0.5: kept. 0.6: kept. 0.7: kept.",
        "Specs kept: yes (in 4 cases; 1 unsupported)",
        "Bytes are Ingot's: no (different in 2 of 4 cases)",
    ]

    text = ran.texts["test[flow/wrong]"]
    rerun = command(*shlex.split(text.partition("rerun: ")[2]), cwd=runtime.root)
    assert text.startswith("FAIL flow/wrong\n")
    assert text.partition("rerun: ")[0] in rerun.stdout

    mend = ran.texts["test[known/gone]"].partition("up to date: ")[2]
    assert "1 added, 2 removed" in command(*shlex.split(mend), cwd=runtime.root).stderr


def test_options_choose_the_backend_and_one_worker_serves_every_case(runtime):
    runtime.write("tests/test_it.py", "test = corpus()\ntest_few = corpus(cases='flow/r*')")
    settings = f"ingot_backend = {BACKEND}\ningot_worker = true\ningot_suite = suite"
    runtime.write("pytest.ini", f"[pytest]\n{settings}\n")
    ran = runtime.run("-k", "flow or fails", "--ingot-baseline=../known.toml", cwd="tests")
    assert ran.outcomes == {
        "test[flow/right]": "passed",
        "test[flow/wrong]": "failure",
        "test[known/fails]": "xfailed",
        "test_few[flow/right]": "passed",
    }
    assert (runtime.root / "starts.txt").read_text() == "--worker\n"


def test_a_fault_in_the_setup_is_never_a_pass_or_an_xfail(runtime):
    faults = {
        "suite='suite'": "`corpus()` needs a backend",
        "'x', suite='logbook'": "no cases here",
        "'x', suite='suite', cases='flaw'": "did you mean `flow`?",
        "'x', suite='suite', baseline='backend.py'": "backend.py: Expected '='",
        "'x', suite='suite', unsupported='gates'": "`gates` is not a feature",
        "'x', suite='suite', compare='loose'": "Invalid enum value 'loose'",
        "'x', suite='suite', timeout=0": "Expected `float` > 0.0 - at `$.timeout`",
    }
    for number, arguments in enumerate(faults):
        runtime.write(f"test_{number}.py", f"test = corpus({arguments})")
    runtime.write(
        "test_it.py",
        """
        test_gone = corpus("./gone", suite="suite", baseline="known.toml", cases="known/fails")
        test_strict = corpus(
            "ingot-ref adapter", suite="suite", cases="people", unsupported="approvals", strict=True
        )
        """,
    )
    ran = runtime.run("--continue-on-collection-errors")
    for number, message in enumerate(faults.values()):
        assert message in ran.texts[f"test_{number}"]
        assert "\n" not in ran.texts[f"test_{number}"]
    assert ran.texts["test_gone[known/fails]"].startswith("the backend `./gone` was not found;")
    assert ran.texts["test_strict[people/gate]"].startswith("UNSUPPORTED people/gate")


def test_a_case_that_stops_running_fails_and_a_new_cause_is_a_warning(runtime):
    runtime.write(
        "known.toml",
        '[failures]\n"known/fails" = "why"\n[causes]\n"known/fails" = [{kind = "crash"}]\n'
        "[unsupported]\n",
    )
    arguments = f"{BACKEND!r}, suite='suite', baseline='known.toml', unsupported='approvals'"
    runtime.write("test_it.py", f"test = corpus({arguments}, cases=['people', 'known/fails'])")
    ran = runtime.run()
    assert ran.outcomes == {"test[people/gate]": "failure", "test[known/fails]": "xfailed"}
    assert "people/gate: no longer runs" in ran.output
    assert "known/fails is known to fail, but now for a new cause" in ran.output


def test_live_cases_become_tests(project):
    suite = str(ROOT / "tests/stored/0.2.0/live-suite")
    project.write("test_it.py", f"test = corpus('ingot-ref adapter', suite={suite!r}, live=True)")
    assert list(project.run().outcomes.values()) == ["passed"]


def test_a_backend_of_an_older_version_fails_once_and_passes_on_that_version(project):
    runtime = ROOT / "tests/conform/suite/versions/older_runtime.py"
    older = shlex.join([sys.executable, str(runtime), "0.2"])
    cases = ["fallbacks/on-an-emit", "flow/condition-of-one", "models/prose"]
    project.write("test_it.py", f"test = corpus({older!r}, cases={cases}, worker=True)")
    ran = project.run()
    assert sorted(ran.outcomes.values()) == ["failure", "skipped", "skipped"]
    assert "pass --ingot-spec 0.5" in ran.output
    assert project.run("--ingot-spec", "0.5").outcomes == {
        f"test[{name}]": "passed" for name in cases[1:]
    }


def test_advice_that_is_not_followed_is_skipped_and_listed(runtime):
    runs = {
        "flow/wrong": make_run(agent(emit("out", "x"), verify("wrong", True))),
        "known/passes": CASES["known/passes"],
    }
    for name, run in runs.items():
        case = make_case(name, "A small case.", run, basis="advice")
        layout.write_files(runtime.root / "suite/cases" / name, layout.case_files(case))
    chosen = "cases=['flow/wrong', 'known/passes'], baseline='known.toml', strict=True"
    runtime.write("test_it.py", f"test = corpus({BACKEND!r}, suite='suite', {chosen})")
    ran = runtime.run("-k", "not gone")
    assert ran.outcomes == {"test[flow/wrong]": "skipped", "test[known/passes]": "passed"}
    assert "fails no run:\n  flow/wrong: A small case." in ran.output
