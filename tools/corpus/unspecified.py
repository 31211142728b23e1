"""Cases for likely bugs of Ingot 0.9.0 that no spec forbids in so many words.

They are neither `spec` nor de facto, so they are a suite of their own and no part of the corpus.
"""

from corpus.drafts import Runs, case, run
from corpus.parts import CLOCK, DONE, asking, changing, dollars, price, questions, taking
from ingot_conform.suite.builder import (
    Answer,
    agent,
    ask,
    call,
    checkpoint,
    consult,
    delegate,
    items,
    loop,
    parallel,
    policy,
    read,
    record,
    ref,
    write,
)
from ingot_ref.errors import BudgetExceeded, CapabilityDenied, MalformedIr, ReplayMismatch

_HELPER = "conformance.Helper"
_HUMAN = policy(human="allow")


@case()
def steps_past_32_bits() -> Runs:
    """A budget of 2^32 steps is not a budget of none."""
    return run(agent(ask("Well?"), DONE, budget={"steps": 2**32}), answers="a").finishes("done")


@case()
def bound_past_32_bits() -> Runs:
    """A bound of 2^32 is not zero, and nothing is set aside for each pass that it allows."""
    once = loop(2**32, write("go", False), read("go"), checkpoint("pass"), guard=ref("$state.go"))
    document = agent(write("go", True), read("go"), once, DONE, state={"go": "bool"})
    return run(document).finishes("done", events="loopIteration 1")


@case()
def fractions_of_a_millionth_add_up() -> Runs:
    """Two calls of 0.0000006 pass a budget of 0.000001, and one does not."""
    document = agent(*questions(2), DONE, budget=dollars("0.000001"))
    script = run(document, answers=[Answer("a", (1, 0))] * 2, prices=(price("0.6"),))
    return script.fails(BudgetExceeded, "n1")


@case()
def callee_spends_its_callers_money() -> Runs:
    """What a sub-agent with no budget spends counts against its caller's."""
    document = agent(delegate(_HELPER), DONE, budget=dollars("0.000001"))
    helper = agent(ask("Well?"), DONE, name=_HELPER)
    script = run(document, agents=[helper], answers="a", prices=(price("3"),))
    return script.fails(BudgetExceeded, "n1")


@case()
def asking_through_a_callee_needs_a_grant() -> Runs:
    """A caller with no rule for `human` reaches nobody, although its call lists no such effect."""
    asker = agent(consult("Drink?"), DONE, name="conformance.Asker", policy=_HUMAN)
    helper = agent(delegate("conformance.Asker"), DONE, name=_HELPER, policy=_HUMAN)
    script = run(agent(delegate(_HELPER), DONE), agents=[helper, asker], replies=["tea"])
    return script.fails(CapabilityDenied, "n0", "human")


@case()
def model_call_with_a_denied_effect() -> Runs:
    """An `llm.call` that carries a denied effect is stopped like any other node."""
    node = ask("Look it up.") | {"effects": ["model_access", "network"]}
    script = run(agent(node, DONE, policy=policy(network="deny")), answers=["Found."])
    return script.fails(CapabilityDenied, "n0", "network")


@case()
def float_is_served_exactly() -> Runs:
    """A float with sixteen digits comes out as it was recorded."""
    return asking("float", 0.9856906946328695).finishes(0.9856906946328695)


@case()
def row_with_value_and_error() -> Runs:
    """A row that has both `value` and `error` is not served."""
    edit = changing("toolCalls", error="it broke")
    document = agent(call(CLOCK), DONE)
    script = run(document, results=["noon"], edit_cassette=edit, accepts=("ill-formed",))
    return script.fails(ReplayMismatch, "n0")


@case()
def unknown_mode() -> Runs:
    """A fan-out of mode `race` is not run as a `map`."""
    mapping = parallel(items("Oslo"), "port", ask("Well?", into="line"))
    recorded = {"document": agent(mapping, DONE)}
    script = run(agent(mapping | {"mode": "race"}, DONE), recorded=recorded, answers=["icy"])
    return script.fails(MalformedIr, "n0")


@case()
def optional_member_makes_a_field_optional() -> Runs:
    """A field of type `int | string?` may be absent."""
    return taking("cell", {}, types={"cell": record(content="int | string?")}).finishes({})
