import pytest
from ref.agents import agent, ask, emit, literal
from ref.servers import openai
from support import ROOT

from ingot_ref import NullSink, RunError, RunOptions, load_resumption
from ingot_ref.project.live_run import LiveRun

HALF = {"kind": "checkpoint", "label": "half", "resumable": True}
LEAF = {"Leaf": agent(ask(), ask("int"), emit(), agent="Leaf")}


@pytest.fixture(autouse=True)
def never_a_number(live):
    live.reply = lambda prompt: openai('{"value":"many"}')


def attempt(name):
    return {"kind": "agent.call", "agent": name, "binding": "answer", "fallback": literal("none")}


def run_live(ir, agents, **options):
    return LiveRun(ir, agents, manifest=None).run(RunOptions(**options), NullSink())


@pytest.mark.parametrize(("budget", "cap"), [({}, 20), ({"steps": 20}, 1000)])
def test_three_levels_of_failing_callees_make_no_more_calls_than_the_limit(live, budget, cap):
    middle = agent(*[attempt("Leaf")] * 3, ask("int"), agent="Middle")
    ir = agent(*[attempt("Middle")] * 9, budget=budget)
    with pytest.raises(RunError, match="`steps` limit of 20"):
        run_live(ir, {"Middle": middle, **LEAF}, max_steps=cap)
    assert len(live.received) == 12  # The other eight steps are calls of agents.


def test_the_totals_of_a_run_within_its_limit_leave_failed_callees_out(live):
    report = run_live(agent(*[attempt("Leaf")] * 2, emit()), LEAF, max_steps=6)
    assert (report.steps, report.usage.total, len(live.received)) == (2, 0, 4)


def test_a_snapshot_carries_the_steps_of_failed_callees(live):
    ir = agent(attempt("Leaf"), HALF, attempt("Leaf"), emit())
    stored = load_resumption(ROOT / "tests/stored/0.3.0/snapshot-with-failed-steps.json")
    assert run_live(ir, LEAF, stop_at="half").resumption == stored
    assert (stored.steps, stored.billed.failed_steps) == (1, 2)
    with pytest.raises(RunError, match="`steps` limit of 5"):
        run_live(ir, LEAF, resume=stored, max_steps=5)
