"""The interpreter as a library. The corpus tests its semantics; this tests what no case can."""

import pytest
from ref.agents import agent
from support import SAMPLES

from ingot_conform.suite import builder as b
from ingot_ref import (
    CollectingSink,
    Completion,
    Price,
    Replay,
    RunOptions,
    ScriptedAnswers,
    ScriptedApprovals,
    ScriptedProvider,
    StaticToolHost,
    TeeSink,
    Usage,
    errors,
    load_cassette,
    load_ir,
    load_resumption,
    parse_ir,
    run,
)
from ingot_ref.interpreter.hooks import Hooks
from ingot_ref.io import jsonio

FETCH = b.tool("web.fetch", effects=["network"])
GATED = b.policy(network="requireApproval")
PERSON = b.policy(human="allow")
MEMORY = {"n": {"type": "int", "initial": 0}}
TOPIC = {"topic": "string"}


def ir(*flow, **fields):
    return parse_ir(jsonio.as_given(b.agent(*flow, **fields)))


def go(document, *, answers=(), tools=None, agents=(), sink=None, **options):
    return run(
        document,
        agents={callee.agent: callee for callee in agents},
        provider=ScriptedProvider(answers),
        tools=StaticToolHost(tools or {}),
        sink=sink,
        options=RunOptions(**options),
    )


FAILURES = [
    (errors.MissingInput, None, True, ir(inputs=TOPIC), {}),
    (errors.InvalidInput, None, True, ir(inputs=TOPIC), {"inputs": {"topic": 1}}),
    (errors.InvalidInput, None, True, ir(inputs=TOPIC), {"inputs": {"topic": "\ud800"}}),
    (errors.UnknownInput, None, True, ir(), {"inputs": TOPIC}),
    (errors.InvalidMemoryField, None, False, ir(persistent=MEMORY), {"memory": {"n": "1"}}),
    (errors.UnknownMemoryField, None, False, ir(), {"memory": {"n": 1}}),
    (errors.NotResumable, None, False, ir(b.checkpoint("a")), {"stop_at": "b"}),
    (errors.UnsupportedIrVersion, None, False, ir(irVersion="1.0"), {}),
    (errors.UnenforcedScope, None, True, ir(b.call({**FETCH, "scopes": {"network": ["a"]}})), {}),
    (errors.CapabilityDenied, "n0", False, ir(b.call(FETCH)), {}),
    (errors.ApprovalDenied, "n0", True, ir(b.gate("network")), {}),
    (errors.ConsultationFailed, "n0", True, ir(b.consult("?"), policy=PERSON), {}),
    (errors.VerificationFailed, "n1", False, ir(b.loop(1, b.verify("V", False))), {}),
    (errors.BudgetExceeded, "n0", False, ir(b.ask("?")), {"max_steps": 0}),
    (errors.ProviderFailed, "n0", False, ir(b.ask("?")), {"answers": [errors.Declined("no")]}),
    (errors.ToolFailed, "n0", False, ir(b.call(b.tool("t"))), {"tools": {"t": lambda: 1 / 0}}),
    (errors.ToolNotAvailable, "n0", True, ir(b.call(b.tool("t"), fallback="x")), {}),
    (errors.AgentNotAvailable, "n0", True, ir(b.delegate("other")), {}),
    (errors.SubAgentFailed, "n0", True, ir(b.delegate("k")), {"agents": [ir(b.gate(), name="k")]}),
    (errors.UnsupportedResponseType, "n0", False, ir(b.ask("?", "file")), {}),
    (errors.StateNotSet, "n0", False, ir(b.read("n")), {}),
    (errors.TypeMismatch, "n0", False, ir(b.emit("o", 1, "text")), {}),
    (errors.OutputNotProduced, None, False, ir(outputs={"o": "artifact<text>"}), {}),
    (errors.MalformedIr, "n0", False, ir({"kind": "branch"}), {}),
    # The specs are silent on these, and Ingot 0.9.0 goes on.
    (errors.IntegerOverflow, "n0", False, ir(b.emit("o", b.binary(2**63 - 1, "+", 1))), {}),
    (errors.IntegerOverflow, "n0", False, ir(b.emit("o", b.unary("-", -(2**63)))), {}),
    (errors.MalformedIr, "n0", False, ir(b.checkpoint("a"), {**b.checkpoint("b"), "id": "n0"}), {}),
    (errors.CapabilityDenied, "n0", False, ir({**b.call(FETCH), "effects": []}), {}),
    (errors.ApprovalDenied, "n0", True, ir(b.call(FETCH), policy=GATED), {}),
]


@pytest.mark.parametrize(
    ("kind", "node", "operator", "document", "settings"),
    FAILURES,
    ids=[row[0].__name__ for row in FAILURES],
)
def test_each_failure_has_its_class_its_node_and_its_owner(
    kind, node, operator, document, settings
):
    with pytest.raises(errors.RunError) as caught:
        go(document, **settings)
    error = caught.value
    assert (type(error), error.node, error.is_operator_error) == (kind, node, operator)
    assert node is None or f"`{node}`" in str(error)


def test_one_approval_lets_one_call_through():
    calls = []
    document = ir(b.gate("network"), b.call(FETCH), b.call(FETCH), policy=GATED)
    tools = {"web.fetch": lambda: calls.append(1) or "page"}
    with pytest.raises(errors.ApprovalDenied, match="n2"):
        go(document, tools=tools, approvals=ScriptedApprovals(otherwise=True))
    assert calls == [1]


def test_a_caller_that_denies_human_cannot_reach_a_person_through_two_agents():
    inner = ir(b.consult("?"), name="inner", policy=PERSON)
    middle = ir(b.delegate("inner"), name="middle", policy=PERSON)
    document = ir(b.delegate("middle"), policy=b.policy(human="deny"))
    with pytest.raises(errors.CapabilityDenied) as caught:
        go(document, agents=[inner, middle], consultant=ScriptedAnswers(["yes"]))
    assert (caught.value.effect, caught.value.explicit) == ("human", True)


def test_a_label_that_cannot_be_stopped_at_is_refused_with_those_that_can():
    document = ir(b.checkpoint("a"), b.loop(1, b.checkpoint("inside")), b.checkpoint("z"))
    with pytest.raises(errors.NotResumable) as caught:
        go(document, stop_at="inside")
    assert (caught.value.nested, caught.value.available) == (True, ["a", "z"])
    with pytest.raises(errors.NotResumable) as caught:
        go(document, stop_at="a", resume=go(document, stop_at="a").resumption)
    assert (caught.value.nested, caught.value.available) == (False, ["z"])


def test_ingots_snapshot_is_what_we_write_and_resumes_only_as_it_was():
    logbook = load_ir(SAMPLES / "logbook/Logbook.ir.json")
    cassette = load_cassette(SAMPLES / "logbook/cassette.json")
    prices = [Price("stub-1", "3", "15", "usd")]
    options = RunOptions(inputs=cassette.inputs, stop_at="drafted", prices=prices)
    stopped = Replay(cassette).run(logbook, options=options)
    assert jsonio.document(stopped.resumption) == (SAMPLES / "logbook/snapshot.json").read_bytes()

    snapshot = load_resumption(SAMPLES / "logbook/snapshot.json")
    report = Replay(cassette, snapshot).run(logbook, options=RunOptions(prices=prices))
    assert (report.steps, report.usage, report.spend.cost) == (3, Usage(360, 90), "0.00243 USD")
    with pytest.raises(errors.InputsAfterResume):
        go(logbook, resume=snapshot, inputs={"topic": "fog"})
    with pytest.raises(errors.UnusableSnapshot):
        go(ir(inputs=TOPIC), resume=snapshot)


def test_cost_is_exact_below_a_millionth_and_survives_a_stop():
    budget = {"cost": {"amount": "1", "currency": "usd"}}
    document = ir(b.ask("?"), b.checkpoint("half"), b.ask("?"), budget=budget)
    settings = {
        "answers": [Completion("x", Usage(5, 0), "m")],
        "prices": [Price("m", "0.15", "0", "USD")],
    }
    first = go(document, stop_at="half", **settings)
    assert first.spend.cost == "0.00000075 USD"
    assert go(document, resume=first.resumption, **settings).spend.cost == "0.0000015 USD"


class Streaming(ScriptedProvider):
    streams = True

    def complete(self, request, on_delta):
        on_delta("piece")
        return super().complete(request, on_delta)


class Watcher(CollectingSink):
    def delta(self, node, text):
        self.events.append(text)

    def settled(self, node, kept):
        self.events.append(kept)


def test_live_text_is_settled_once_and_kept_only_if_it_became_a_value():
    watcher, record = Watcher(), CollectingSink()
    document = ir(b.ask("?", "int", fallback=0), b.ask("?", "int"))
    run(document, provider=Streaming(["wrong", 1]), sink=TeeSink(watcher, record))
    live = [item for item in watcher.events if item not in record.events]
    assert live == ["piece", False, "piece", True]
    assert b"piece" not in record.jsonl()


@pytest.mark.parametrize(
    ("provider", "tokens", "ceilings"),
    [
        (ScriptedProvider, None, [16_000, 16_000]),
        (Streaming, None, [64_000, 64_000]),
        (Streaming, 100, [100, 1]),
    ],
)
def test_the_output_ceiling_comes_from_the_transport_and_the_budget(provider, tokens, ceilings):
    model = provider([Completion("x", Usage(60, 40)), "y"])
    run(ir(b.ask("?"), b.ask("?"), budget={"tokens": tokens}), provider=model)
    assert [request.max_tokens for request in model.requests] == ceilings


def test_a_tool_cannot_alter_a_value_that_the_run_still_holds():
    flow = b.call(b.tool("t", "json"), {"xs": b.given("xs")}), b.emit("o", b.given("xs"))
    report = go(
        ir(*flow, inputs={"xs": "int[]"}), inputs={"xs": [1]}, tools={"t": lambda xs: xs.pop()}
    )
    assert report.outputs["o"].value == [1]


def test_runs_that_share_their_hooks_tell_two_documents_of_one_name_apart():
    options = RunOptions(hooks=Hooks())
    for label in ("first", "second"):
        sink = CollectingSink()
        run(agent({"kind": "checkpoint", "label": label}), sink=sink, options=options)
        assert sink.events[2].label == label
