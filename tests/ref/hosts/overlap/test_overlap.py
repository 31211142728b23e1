import json
import random
import threading
import time
from collections import Counter
from functools import partial

import pytest
from ref.agents import TOOL, document, emit, literal, ref

from ingot_ref import (
    CollectingSink,
    Completion,
    Overlap,
    Price,
    Recorder,
    Replay,
    RunError,
    RunOptions,
    ScriptedAnswers,
    ScriptedApprovals,
    TeeSink,
    Usage,
    errors,
    parse_ir,
    run,
)
from ingot_ref.hosts.ledger import Ledger
from ingot_ref.hosts.spending import SpendingGuard
from ingot_ref.io import jsonio

ECHO = TOOL | {"signature": {"params": [{"name": "of", "type": "json"}], "result": "string"}}

WRITING = {
    "tools": [ECHO | {"effects": ["external_write"]}],
    "policy": {"external_write": {"decision": "allow"}},
}


class Flow:
    """Builds the nodes of one agent. A region is a list of nodes, which may hold regions."""

    def __init__(self):
        self.nodes = []

    def link(self, region):
        first = None
        for node in reversed(region):
            inner = {key: self.link(node[key]) for key in ("body", "then", "else") if key in node}
            self.nodes.append({**node, **inner, "id": f"n{len(self.nodes)}", "next": first})
            first = self.nodes[-1]["id"]
        return first


def agent(*region, **fields):
    flow = Flow()
    entry = flow.link(region)
    fields = {"tools": [ECHO], "policy": {"human": {"decision": "allow"}}, **fields}
    return parse_ir(
        json.dumps(document(*region, **fields) | {"entry": entry, "nodes": flow.nodes}).encode()
    )


def ask(about="item", binding="answer", type="string", **fields):
    node = {"kind": "llm.call", "prompt": ref(about), "responseType": type}
    return {**node, "binding": binding, **fields}


def call(about="item", binding="answer", **fields):
    args = [{"name": "of", "value": ref(about)}]
    return {"kind": "tool.call", "tool": "mcp:leak", "args": args, "binding": binding, **fields}


def delegate(about="item", binding="answer", **fields):
    args = [{"name": "item", "value": ref(about)}]
    return {"kind": "agent.call", "agent": "Callee", "args": args, "binding": binding, **fields}


def fan_out(size, *body, binder="item", binding="rows"):
    source = literal([f"{binder} {index}" for index in range(size)])
    node = {"kind": "parallel", "mode": "map", "source": source, "binder": binder}
    return {**node, "body": body, "binding": binding}


def callee(*region, **fields):
    return {"Callee": agent(*region, emit(), agent="Callee", inputs={"item": "json"}, **fields)}


class Hosts:
    """A model and a tool that answer by `reply`, and count what is open at once."""

    name, streams, concurrent = "hosts", True, True

    def __init__(self, reply=lambda request: "fine"):
        self._reply, self._lock = reply, threading.Lock()
        self._open = 0
        self.peak, self.asked, self.threads = 0, [], Counter()

    def complete(self, request, on_delta):
        on_delta("live")
        value = self._attempt(request, "model")
        return value if isinstance(value, Completion) else Completion(value, Usage(10, 5), "m")

    @property
    def tool_calls(self):
        return [each.arguments["of"] for each in self.asked if hasattr(each, "arguments")]

    def provides(self, tool):
        return True

    def call(self, invocation):
        return self._attempt(invocation, "tool")

    def _attempt(self, request, kind):
        with self._lock:
            self._open += 1
            self.peak = max(self.peak, self._open)
            self.asked.append(request)
            self.threads[kind, threading.current_thread() is threading.main_thread()] += 1
        try:
            return self._reply(request)
        finally:
            with self._lock:
                self._open -= 1


def play(ir, hosts, ceiling=4, agents=None, **options):
    """All that a run leaves: its events, its report or failure, and its cassette."""
    sink = CollectingSink()
    overlap = Overlap(hosts, hosts, ceiling)
    options = RunOptions(**options, hooks=overlap.hooks)
    overlap.ledger = Ledger({**(agents or {}), ir.agent: ir}, options)
    recorder = Recorder(ir, provider=overlap, tools=overlap, options=options)
    try:
        ending = recorder.run(agents=agents, sink=TeeSink(sink, overlap.ledger))
    except RunError as error:
        ending = type(error), str(error)
    return sink.jsonl(), ending, jsonio.document(recorder.cassette())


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


def slow_first(request):
    """Every answer is as long as it may be, up to 300 tokens, and the first comes last."""
    if not hasattr(request, "prompt"):
        return "done"
    time.sleep(0.05 if request.prompt == "item 0" else 0)
    if request.max_tokens < 300:
        raise errors.Truncated("cut off")
    return Completion(f"on {request.prompt}", Usage(10, 300), "m")


@pytest.mark.parametrize(
    "budget", [{"tokens": 700}, {"cost": {"amount": "0.01", "currency": "usd"}}]
)
def test_no_tool_writes_an_answer_that_the_budget_rules_out(budget):
    hosts = Hosts(slow_first)
    ir = agent(fan_out(4, ask(binding="draft"), call("draft")), budget=budget, **WRITING)
    play(ir, hosts, prices=[Price("m", "3", "15", "usd")])
    assert hosts.tool_calls == ["on item 0", "on item 1"]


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


def test_elements_start_no_call_once_their_answers_together_are_past_the_budget():
    hosts = Hosts(slow_first)
    play(agent(fan_out(4, *[ask()] * 9), budget={"tokens": 3000}), hosts)
    ahead = [request for request in hosts.asked if request.prompt != "item 0"]
    assert len(ahead) <= 10 + 3  # Ten pass the budget, three may be open, and the run asks for one.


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
