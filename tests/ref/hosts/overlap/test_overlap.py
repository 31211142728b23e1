import random
import threading
import time
from collections import Counter

import pytest
from ref.agents import emit, literal, ref
from ref.hosts.overlap.fan_outs import (
    ECHO,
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
    CollectingSink,
    Completion,
    Overlap,
    Price,
    Recorder,
    ScriptedAnswers,
    ScriptedApprovals,
    Usage,
    errors,
)


def generated_region(rng, names, depth, may_delegate=True):
    region, names = [], list(names)
    for _ in range(rng.randint(1, 3)):
        name, about = f"v{rng.randrange(10**6)}", rng.choice(names[-2:])
        if rng.random() < 0.04:
            name = "outer"  # The next element reads what this one leaves.
        fallback = {"fallback": literal("none")} if rng.random() < 0.7 else {}
        inner = generated_region(rng, names, depth - 1, may_delegate) if depth else None
        kind = rng.choice("aaatd" + "blp" * bool(depth))
        if kind == "b":
            region += [ask(about, f"{name}?", "bool", fallback=literal(False))]
            region += [{"kind": "branch", "condition": ref(f"{name}?"), "then": inner}]
        elif kind == "l":
            region += [{"kind": "loop", "maxIterations": 2, "body": inner}]
        elif kind == "p":
            region += [fan_out(3, *inner, binder=f"{name}s", binding=f"{name}!")]
        node = {"t": call, "d": delegate if may_delegate else ask}.get(kind, ask)
        region.append(node(about, name, **fallback))
        names.append(name)
    return region


def seeded_reply(seed, delay):
    """A server whose answers depend on the request alone, and that keeps to the output ceiling."""

    def reply(request):
        rng = random.Random(f"{seed} {request.digest()}")
        time.sleep(delay * rng.random() ** 3)
        luck, length = rng.random(), rng.choice([5, 5, 20, 90])
        if not hasattr(request, "prompt"):
            if luck < 0.05:
                raise errors.ToolError(f"failed at {luck}")
            return f"result {luck}"
        if luck < 0.04:
            raise errors.Unreachable(f"down at {luck}")
        if length > request.max_tokens:
            raise errors.Truncated("cut off")
        value = luck < 0.5 if request.response_type == "bool" or luck > 0.98 else f"answer {luck}"
        return Completion(value, Usage(10, length), "m")

    return reply


def test_generated_programs_give_the_same_bytes_under_any_ceiling():
    endings, overlapped = Counter(), 0
    for seed in range(120):
        rng = random.Random(seed)
        budget = rng.choice(
            [
                {},
                {"steps": rng.randint(2, 30)},
                {"tokens": rng.randint(50, 900)},
                {"cost": {"amount": f"0.00{rng.randint(1, 9)}", "currency": "usd"}},
            ]
        )
        body = generated_region(rng, ["outer", "item"], depth=1)
        first = ask(binding="outer", prompt=literal("First?"), fallback=literal("none"))
        each = fan_out(rng.randint(2, 7), *body)
        tools = WRITING if seed % 2 else {}
        ir = agent(first, each, emit("rows"), budget=budget, **tools)
        inner = generated_region(rng, ["item"], depth=rng.randint(0, 1), may_delegate=False)
        own_budget = rng.choice([{}, {"steps": 9}, {"tokens": 150}])
        agents = callee(*inner, ask(), budget=own_budget, **tools)
        setting = {"agents": agents, "prices": [Price("m", "3", "15", "usd")]}

        alone = Hosts(seeded_reply(seed, 0))
        expected = play(ir, alone, 1, **setting)
        ceiling, hosts = rng.randint(2, 6), Hosts(seeded_reply(seed, 0.002))
        assert play(ir, hosts, ceiling, **setting) == expected, seed
        assert hosts.peak <= ceiling, seed
        assert not hosts.threads["tool", False], seed
        assert len(hosts.asked) <= budget.get("steps", 1000), seed
        if seed % 2:  # Tools that write are called exactly as in sequence.
            assert hosts.tool_calls == alone.tool_calls, seed
        if b"runFailed" not in expected[0] and "tokens" not in budget:  # No element was dropped.
            tool_calls = [each.threads["tool", True] for each in (hosts, alone)]
            assert tool_calls[0] == tool_calls[1], seed
        endings[expected[1][0] if type(expected[1]) is tuple else None] += 1
        overlapped += bool(hosts.threads["model", False])
    assert overlapped > 60
    assert min(endings[end] for end in (None, errors.BudgetExceeded, errors.ProviderFailed)) > 5


@pytest.mark.parametrize(
    "body",
    [
        [ask()],
        [call(binding="page"), ask("page")],
        [delegate()],
        [fan_out(3, ask(), binder="part")],
    ],
    ids=["ask", "tool-then-ask", "callee", "nested"],
)
def test_the_ceiling_is_reached_and_no_text_is_shown(body):
    together = threading.Barrier(3, timeout=30)

    def reply(request):
        if hasattr(request, "prompt"):
            together.wait()
        return "fine"

    class Watcher(CollectingSink):
        def delta(self, node, text):
            raise AssertionError(text)

    hosts = Hosts(reply)
    Overlap(hosts, hosts, 3).run(agent(fan_out(6, *body)), agents=callee(ask()), sink=Watcher())
    assert hosts.peak == 3


def test_the_first_failure_by_index_is_reported_and_elements_in_flight_finish():
    has_failed = threading.Event()

    def reply(request):
        if request.prompt == "item 2":
            has_failed.set()
            raise errors.Unreachable("early")
        assert has_failed.wait(30)
        if request.prompt == "item 1":
            raise errors.Unreachable("late")
        return f"after {request.prompt}"

    hosts = Hosts(reply)
    _, ending, _ = play(agent(fan_out(4, ask(binding="first"), ask("first"))), hosts)
    assert ending[1].endswith("late")
    assert "after item 3" in [request.prompt for request in hosts.asked]


@pytest.mark.parametrize("in_a_callee", [False, True])
def test_a_body_that_writes_calls_its_tools_in_element_order_and_still_overlaps(in_a_callee):
    together = threading.Barrier(4, timeout=30)

    def reply(request):
        if hasattr(request, "prompt"):
            together.wait()
        return slow_first(request)

    reads = ECHO | {"name": "read", "ref": "mcp:read"}
    tools = WRITING | {"tools": [*WRITING["tools"], reads]}
    body = [ask(binding="draft"), call(tool="mcp:read"), call("draft")]
    hosts = Hosts(reply)
    ir = agent(fan_out(4, *[delegate()] if in_a_callee else body), **tools)
    play(ir, hosts, agents=callee(*body, **tools))
    assert hosts.tool_calls == [f"{on}item {n}" for n in range(4) for on in ("", "on ")]


def test_no_tool_writes_for_an_element_after_one_that_failed():
    def reply(request):
        answer = slow_first(request)
        if getattr(request, "prompt", "") == "item 0":
            raise errors.Unreachable("down")
        return answer

    hosts = Hosts(reply)
    play(agent(fan_out(4, ask(binding="draft"), call("draft")), **WRITING), hosts)
    assert (len(hosts.asked), hosts.tool_calls) == (4, [])


@pytest.mark.parametrize("threads", [0, 1, 3])
def test_a_fan_out_makes_do_with_the_threads_that_there_are(monkeypatch, threads):
    start, left = threading.Thread.start, iter(range(threads))

    def start_if_any_is_left(thread):
        if next(left, None) is None:
            raise RuntimeError("can't start new thread")
        start(thread)

    ir = agent(fan_out(8, ask()), emit("rows"))
    expected = play(ir, Hosts(lambda request: request.prompt), 1)
    monkeypatch.setattr(threading.Thread, "start", start_if_any_is_left)
    hosts = Hosts(lambda request: request.prompt)
    assert (play(ir, hosts), len(hosts.asked)) == (expected, 8)


def test_an_interrupted_recorder_keeps_the_answers_that_were_fetched_ahead():
    is_over = threading.Event()

    def reply(request):
        if not hasattr(request, "prompt"):
            raise KeyboardInterrupt
        if request.prompt == "item 0":
            is_over.wait(30)
        return f"on {request.prompt}"

    hosts = Hosts(reply)
    ir = agent(fan_out(2, ask(binding="draft"), call("draft")))
    recorder = Recorder(ir, provider=hosts, tools=hosts, max_concurrency=2)
    with pytest.raises(KeyboardInterrupt):
        recorder.run()
    is_over.set()
    assert [row.value for row in recorder.cassette().interactions] == ["on item 1"]


GATE = {"kind": "approval", "effects": []}


QUESTION = {"kind": "consult", "prompt": ref("item"), "binding": "said"}


WRITE = {"kind": "state.write", "field": "last", "value": ref("item")}


@pytest.mark.parametrize(
    ("body", "inner", "concurrent"),
    [
        ([GATE, ask()], [ask()], True),
        ([QUESTION, ask()], [ask()], True),
        ([WRITE, ask()], [ask()], True),
        ([delegate()], [QUESTION, ask()], True),
        ([delegate()], [GATE, ask()], True),
        ([ask()], [ask()], False),
    ],
    ids=["gate", "question", "write", "callee-asks", "callee-gate", "provider"],
)
def test_what_there_is_only_one_of_keeps_every_call_on_the_runs_thread(body, inner, concurrent):
    hosts = Hosts()
    hosts.concurrent = concurrent
    people = {"approvals": ScriptedApprovals(otherwise=True), "consultant": ScriptedAnswers("abcd")}
    play(agent(fan_out(4, *body)), hosts, agents=callee(*inner), **people)
    assert hosts.threads == {("model", True): 4}


def test_a_providers_own_bug_is_raised_in_the_run():
    with pytest.raises(ZeroDivisionError):
        Overlap(Hosts(lambda request: 1 / 0)).run(agent(fan_out(3, ask())))
