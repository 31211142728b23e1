"""`ingot_replay`, on the reference and on backend commands."""

import json
import shlex
import sys

import pytest
from support import needs

KEY = "sk-test-0123456789abcdef"
PYTHON = shlex.quote(sys.executable)

BACKEND = """
    import os, sys
    from ingot_ref import adapter
    from ingot_ref.io import jsonio

    how, request = sys.argv[1:]
    print("saw", os.environ.get("OPENAI_API_KEY"), file=sys.stderr, flush=True)
    if how == "plain" and b"ingot-ref/1" in open(request, "rb").read():
        sys.exit(2)
    lines = jsonio.lines
    if how == "wrong":
        jsonio.lines = lambda events: lines(events).replace(b'"steps":3', b'"steps":4')
    if how == "corrupt":
        jsonio.lines = lambda events: lines(events).replace(b'"drafted"}', b'"dra')
    code = adapter.main(request)
    if how == "crash":
        os.kill(os.getpid(), 9)
    sys.exit(3 if how == "failing" and b"tides" in open(request, "rb").read() else code)
"""


@pytest.fixture(scope="module")
def ran(shared_project):
    project = shared_project
    cassette = json.loads((project.root / "logbook/cassette.json").read_text())
    cassette["interactions"] += cassette["interactions"][:1]
    project.write("tests/longer.json", json.dumps(cassette))
    project.write("twice.json", "{}")
    project.write("tests/twice.json", "{}")
    project.write("backend.py", BACKEND)
    project.write(
        "tests/test_it.py",
        f"""
        import os
        FAILING = LOGBOOK[0], "logbook/cassette-failed.json"
        def backend(how): return {PYTHON!r} + " backend.py " + how

        def test_result(ingot_replay, monkeypatch, tmp_path):
            entry = Path("logbook/entry.md").read_bytes()
            monkeypatch.chdir(tmp_path)
            for command in (None, backend("right")):
                run = ingot_replay(*LOGBOOK, backend=command)
                assert run.outputs == {{"entry.md": entry}}
                assert run.failure is run.left_over is None
                assert run.events[-1]["steps"] == 3
                assert run.memory == {{"last": "tides", "visits": 1}}

        def test_stop(ingot_replay):
            for command in (None, backend("right")):
                run = ingot_replay(*LOGBOOK, stop_at="drafted", backend=command)
                assert run.events[-1]["event"] == "runStopped"
                assert (run.left_over, run.memory["visits"]) == (None, 1)

        def test_failed_calls(ingot_replay):
            def fallbacks(run): return [e for e in run.events if e["event"] == "fallbackTaken"]
            # The second reading was recorded as a failure, so nothing else changes.
            same = ingot_replay(*HARBOUR, approve=True, fail="tide.read#2")
            assert same.outputs == ingot_replay(*HARBOUR, approve=True).outputs
            assert len(fallbacks(ingot_replay(*HARBOUR, fail="tide.read", fails="stale"))) == 2
            for command in (None, backend("right")):
                for name in ("board.post", "harbour/main.ing:57"):
                    ingot_replay(*HARBOUR, approve=True, fail=name, fails="post", backend=command)
                for name in ("samples.harbour.Headline", "Headline:n0", "n12"):
                    ingot_replay(*HARBOUR, fail=[name], fails="Headline", backend=command)
            assert ingot_replay(*LOGBOOK, fail="n6", fails="n6").memory == {{}}

        def test_callee_and_gate(ingot_replay, ingot_snapshot):
            for approve, command in ((True, None), ([True], backend("right"))):
                run = ingot_replay(*HARBOUR, approve=approve, backend=command)
                assert run == ingot_snapshot(name="both")

        def test_meant_to_fail(ingot_replay, ingot_snapshot):
            assert ingot_replay(*FAILING, fails="Positive") == ingot_snapshot
            run = ingot_replay(*FAILING, fails=True, backend=backend("right"))
            assert "Positive" in run.failure
            ingot_replay(*HARBOUR, approve=[False], fails="external_write")
            ingot_replay(*LOGBOOK, inputs={{"topic": "wind"}}, fails="stale")
            ingot_replay(*LOGBOOK, max_steps=2, fails="steps")
            ingot_replay(*LOGBOOK, memory={{"visits": "x"}}, fails="visits")
            price = {{"model": "stub-1", "input": "9000", "output": "0", "currency": "usd"}}
            ingot_replay(*LOGBOOK, prices=[price], fails="cost")

        def test_left_over(ingot_replay):
            assert ingot_replay(LOGBOOK[0], "longer.json").left_over

        def test_gate(ingot_replay): ingot_replay(*HARBOUR)
        def test_past_the_recording(ingot_replay): ingot_replay(*HARBOUR, fail="tide.read#1")
        def test_no_such_call(ingot_replay): ingot_replay(*LOGBOOK, fail="n99", fails=True)
        def test_no_such_label(ingot_replay): ingot_replay(*LOGBOOK, stop_at="nowhere")
        def test_other_agent(ingot_replay): ingot_replay(LOGBOOK[0], HARBOUR[1], fails=True)
        def test_loose_yes(ingot_replay): ingot_replay(*HARBOUR, approve="no")
        def test_failure(ingot_replay): ingot_replay(*FAILING)
        def test_other_failure(ingot_replay): ingot_replay(*FAILING, fails="budget")
        def test_no_failure(ingot_replay): ingot_replay(*LOGBOOK, fails=True)
        def test_stale_failure(ingot_replay, ingot_snapshot):
            inputs = {{"topic": os.environ["OPENAI_API_KEY"]}}
            assert ingot_replay(*LOGBOOK, inputs=inputs, fails=True) == ingot_snapshot
        def test_missing(ingot_replay): ingot_replay("gone.ir.json", LOGBOOK[1])
        def test_ambiguous(ingot_replay): ingot_replay(LOGBOOK[0], "twice.json")
        def test_swapped(ingot_replay): ingot_replay(*reversed(LOGBOOK))
        def test_no_backend(ingot_replay): ingot_replay(*LOGBOOK, backend="./gone")
        def test_lacking(ingot_replay):
            ingot_replay(*HARBOUR, approve=True, backend=backend("plain"))

        @pytest.mark.parametrize("how", ["crash", "corrupt", "failing"])
        def test_backend(ingot_replay, ingot_snapshot, how):
            assert ingot_replay(*LOGBOOK, backend=backend(how)) == ingot_snapshot
        """,
    )
    return project.run("--snapshot-update", OPENAI_API_KEY=KEY)


def test_a_run_gives_its_events_outputs_and_expected_failure(ran, shared_project):
    passing = {"test_result", "test_callee_and_gate", "test_meant_to_fail", "test_left_over"}
    assert ran.named("passed") == passing | {"test_stop", "test_failed_calls"}
    snapshots = shared_project.snapshots()
    assert snapshots.keys() == {
        "test_callee_and_gate+both.jsonl",
        "test_callee_and_gate+both=bulletin.txt",
        "test_meant_to_fail.jsonl",
    }
    assert b"samples.harbour.Headline" in snapshots["test_callee_and_gate+both.jsonl"]


@pytest.mark.parametrize(
    ("test", "why"),
    [
        ("test_gate", "to approve its gates, pass `approve=True`"),
        ("test_loose_yes", "Expected `array | null`, got `str` - at `$.approvals`"),
        ("test_failure", "the check `Positive` did not hold"),
        ("test_failure", "at logbook/main.ing:21: verify Positive(stars)"),
        ("test_past_the_recording", "goes on past what its cassette recorded"),
        ("test_no_such_call", "`fail` names `n99`, and the run makes no such call"),
        ("test_no_such_label", "this run can stop at: `drafted`"),
        ("test_other_agent", "was recorded from `samples.harbour.Bulletin`"),
        ("test_other_failure", "failed, but not with `budget`"),
        ("test_no_failure", "finished, and the test expects it to fail"),
        ("test_stale_failure", "prompt: Rate [redacted OPENAI_API_KEY] from 0 to 5."),
        ("test_missing", "`gone.ir.json` was not found; looked for"),
        ("test_ambiguous", "`twice.json` may be"),
        ("test_swapped", "cassette.json: Object missing required field"),
        ("test_no_backend", "the backend `./gone` was not found"),
        ("test_backend[corrupt]", "the backend's events: line 18: not valid JSON"),
        ("test_backend[failing]", "on the backend failed\nE       saw None"),
        pytest.param(
            "test_backend[crash]",
            "the backend was killed by SIGKILL",
            marks=pytest.mark.skipif(sys.platform == "win32", reason="Windows has no signals"),
        ),
    ],
)
def test_a_surprise_fails_the_test_and_says_why(ran, test, why):
    assert ran.outcomes[test] == "failure"
    assert why in ran.texts[test]
    assert "pytest_plugin" not in ran.texts[test]


def test_a_key_in_the_environment_is_in_no_message(ran):
    assert KEY not in ran.output


def test_a_row_left_over_is_said(ran):
    assert "longer.json: left over in the cassette: 1 of 4 model calls" in ran.output
    assert ran.output.count("LeftOverWarning") == 1


def test_a_backend_without_the_feature_is_a_skip(ran):
    assert ran.named("skipped") == {"test_lacking"}


AGENT_TEST = """
    def test_agent(ingot_replay, ingot_snapshot):
        assert ingot_replay(*LOGBOOK) == ingot_snapshot
"""


def test_a_changed_prompt_shows_a_diff_and_survives_an_update(project):
    project.write("test_it.py", AGENT_TEST)
    project.run("--snapshot-update")
    before = project.snapshots()
    project.edit("logbook/Logbook.ir.json", "Draft a note", "Draft a poem")
    text = project.run("--snapshot-update").texts["test_agent"]
    assert "no longer fits its cassette" in text
    assert '- {"event":"modelCall","node":"n6"' in text
    assert "prompt: Draft a poem on tides." in text
    assert project.snapshots() == before != {}


def test_the_ini_file_and_then_the_option_choose_the_backend(project):
    project.write("backend.py", BACKEND)
    project.write("tests/test_it.py", AGENT_TEST)
    project.write("pytest.ini", f"[pytest]\ningot_backend = {PYTHON} backend.py wrong\n")
    option = f"--ingot-backend={PYTHON} ../backend.py right"
    assert project.run("--snapshot-update", option, cwd="tests").code == 0
    assert "`steps` should be 3, not 4" in project.run(cwd="tests").texts["test_agent"]


@needs("ingot")
def test_ingots_own_runtime_fits_a_snapshot_of_the_reference(project):
    project.write(
        "test_it.py",
        """
        def test_agent(ingot_replay, ingot_snapshot):
            for backend in (None, "ingot conform --adapter"):
                run = ingot_replay(*LOGBOOK, backend=backend)
                assert run == ingot_snapshot(name="both")
                assert run.outputs == ingot_snapshot(name="both")
        """,
    )
    ran = project.run("--snapshot-update")
    assert "3 snapshots passed. 4 snapshots generated" in ran.output
    assert ran.output.count("persistent memory was not compared") == 1
    assert "persistent memory was not compared" in project.run("--ingot-strict").texts["test_agent"]


def test_a_backend_that_cannot_start_is_not_taken_to_decline_a_gate(project):
    project.write(
        "test_it.py",
        f"""
        from ingot_conform.suite.builder import agent, gate
        LOGBOOK_AGENT = "samples.logbook.Logbook"
        def test_gate(ingot_replay):
            Path("gate.ir.json").write_text(json.dumps({{**agent(gate()), "agent": LOGBOOK_AGENT}}))
            arguments = {{"inputs": {{}}, "fails": True, "backend": {PYTHON + " gone.py"!r}}}
            ingot_replay("gate.ir.json", LOGBOOK[1], **arguments)
        """,
    )
    ran = project.run()
    assert ran.outcomes["test_gate"] == "failure"
    assert "before any event" in ran.texts["test_gate"]
