"""A fan-out or a sub-agent makes no call that a step limit or a budget rules out."""

import threading
import time
from collections import Counter
from functools import partial

import pytest
from ref.agents import literal
from ref.hosts.overlap.fan_outs import (
    WRITING,
    Hosts,
    agent,
    ask,
    call,
    callee,
    delegate,
    fan_out,
    play,
    slow_first,
)

from ingot_ref import (
    Overlap,
    Price,
    Recorder,
    Replay,
    RunError,
    RunOptions,
    run,
)
from ingot_ref.hosts.spending import SpendingGuard


@pytest.mark.parametrize("limit", range(9))
@pytest.mark.parametrize("body", [[ask()], [call(), ask()], [ask(), call(), call()], [delegate()]])
def test_no_call_starts_that_the_step_limit_rules_out(body, limit):
    made = []
    for ceiling in (1, 4):
        hosts = Hosts()
        play(agent(fan_out(9, *body)), hosts, ceiling, callee(call(), ask()), max_steps=limit)
        made.append(Counter(request.digest() for request in hosts.asked))
    assert made[0] == made[1]


def test_a_slow_first_element_lets_no_others_spend_far_past_the_budget():
    def reply(request):
        time.sleep(0.2 if request.prompt == "item 0" else 0)
        return "fine"

    hosts = Hosts(reply)
    play(agent(fan_out(200, ask()), budget={"tokens": 150}), hosts)
    assert len(hosts.asked) == 11


@pytest.mark.parametrize(
    "budget", [{"tokens": 700}, {"cost": {"amount": "0.01", "currency": "usd"}}]
)
def test_no_tool_writes_an_answer_that_the_budget_rules_out(budget):
    hosts = Hosts(slow_first)
    ir = agent(fan_out(4, ask(binding="draft"), call("draft")), budget=budget, **WRITING)
    play(ir, hosts, prices=[Price("m", "3", "15", "usd")])
    assert hosts.tool_calls == ["on item 0", "on item 1"]


@pytest.mark.parametrize("calls", [1, 2, 3, 6, 11])
@pytest.mark.parametrize("kind", ["tokens", "cost"])
def test_elements_of_one_price_are_billed_no_more_than_in_sequence(kind, calls):
    limit = 15 * calls - 1
    budget = {kind: limit if kind == "tokens" else {"amount": str(limit), "currency": "usd"}}
    hosts = Hosts(lambda request: time.sleep(0.005) or "fine")
    prices = [Price("m", "1000000", "1000000", "usd")]
    play(agent(fan_out(20, ask()), budget=budget), hosts, prices=prices)
    assert len(hosts.asked) == calls


@pytest.mark.parametrize("ceiling", [1, 4])
@pytest.mark.parametrize("body", [[ask()] * 9, [fan_out(9, ask()), ask()]])
def test_a_sub_agent_makes_no_call_once_its_callers_budget_is_passed(body, ceiling):
    hosts = Hosts()
    ir = agent(delegate(args=[{"name": "item", "value": literal("a")}]), budget={"tokens": 20})
    agents, overlap = {**callee(*body), ir.agent: ir}, Overlap(hosts, hosts, ceiling)
    options = RunOptions(hooks=overlap.hooks)
    guard = SpendingGuard(overlap, agents, options, lambda model: None, print)
    overlap.ledger = guard.ledger
    with pytest.raises(RunError, match="a caller's budget also limits"):
        run(ir, agents=agents, provider=guard, sink=guard, options=options)
    assert len(hosts.asked) == 2


def test_a_budget_with_room_lets_the_elements_after_the_first_overlap():
    together = threading.Barrier(4, timeout=30)
    hosts = Hosts(lambda request: str(request.prompt == "item 0" or together.wait()))
    play(agent(fan_out(5, ask()), budget={"tokens": 1000}), hosts)
    assert hosts.peak == 4


@pytest.mark.parametrize("ceiling", [1, 4])
def test_the_steps_of_callees_that_failed_count_against_the_cap(ceiling):
    hosts = Hosts()
    fails = callee(ask(), ask(), ask(type="int"))
    ir = agent(fan_out(9, delegate(fallback=literal("none"))))
    with pytest.raises(RunError, match="limit of 10: the limit also counts"):
        Overlap(hosts, hosts, ceiling).run(ir, agents=fails, options=RunOptions(max_steps=10))
    assert len(hosts.asked) == 7  # The other three steps are the calls of the callee.


@pytest.mark.parametrize("ceiling", [None, 1, 4])
def test_run_and_recorder_count_the_steps_of_callees_that_failed_against_the_cap(ceiling):
    hosts, options = Hosts(), RunOptions(max_steps=10)
    fails = callee(ask(), ask(), ask(type="int"))
    ir = agent(fan_out(9, delegate(fallback=literal("none"))))
    recorder = Recorder(ir, provider=hosts, options=options, max_concurrency=ceiling or 1)
    start = recorder.run if ceiling else partial(run, ir, provider=hosts, options=options)
    with pytest.raises(RunError, match="limit of 10: the limit also counts"):
        start(agents=fails)
    assert len(hosts.asked) == 7


def test_the_steps_of_callees_that_failed_are_in_no_total_and_stop_no_replay():
    fails = callee(ask(), ask(), ask(type="int"))
    ir = agent(fan_out(3, delegate(fallback=literal("none"))), budget={"steps": 8})
    recorder = Recorder(ir, provider=Hosts())
    assert recorder.run(agents=fails).steps == 3
    replay = Replay(recorder.cassette())
    assert run(ir, agents=fails, provider=replay, options=RunOptions(max_steps=8)).steps == 3


def test_elements_start_no_call_once_their_answers_together_are_past_the_budget():
    hosts = Hosts(slow_first)
    play(agent(fan_out(4, *[ask()] * 9), budget={"tokens": 3000}), hosts)
    ahead = [request for request in hosts.asked if request.prompt != "item 0"]
    assert len(ahead) <= 10 + 3  # Ten pass the budget, three may be open, and the run asks for one.
