"""Sub-agents with a document of their own, which takes the extension."""

from corpus.drafts import Runs, Script, case, run
from corpus.parts import ANSWER, DONE, SEARCH, out, questions
from ingot_conform.suite.builder import (
    agent,
    ask,
    call,
    checkpoint,
    consult,
    delegate,
    emit,
    policy,
    record,
    ref,
    tool,
)
from ingot_conform.suite.builder.flows import Object
from ingot_ref.errors import BudgetExceeded, CapabilityDenied
from ingot_ref.io.jsonio import Json

_HELPER = "conformance.Helper"


def _helped(main: Object, *helper: Object, fields: Json = None, **options: Json) -> Script:
    return run(main, agents=[agent(*helper, name=_HELPER, **fields or {})], **options)


@case("agents.call", "digests.invocation")
def another_document() -> Runs:
    """A callee has its own name, types and tools, and its tool rows are hashed under that name."""
    main = agent(delegate(_HELPER, into="answer"), ANSWER, types={"hit": record(url="string")})
    helper = call(tool("web.first", "hit"), into="hit"), out(ref("hit", "rank"))
    script = _helped(
        main, *helper, fields={"types": {"hit": record(rank="int")}}, results=[{"rank": 1}]
    )
    return script.finishes(1, hashed=[[_HELPER, "mcp:web.first", "hit"]])


@case("agents.call", "artifacts.files")
def outputs_of_a_callee_are_not_files() -> Runs:
    """Only the outputs of the agent that was asked for are written."""
    return _helped(agent(delegate(_HELPER), DONE), emit("scratch", 1)).finishes("done")


@case("agents.own-policy")
def callee_does_not_inherit_a_grant() -> Runs:
    """A caller's `allow` does not reach a callee that has no rule."""
    main = agent(delegate(_HELPER, effects=["network"]), DONE, policy=policy(network="allow"))
    script = _helped(main, call(SEARCH), DONE, results=["a hit"])
    return script.fails(CapabilityDenied, "n0", "network", events="agentCall")


@case("agents.own-budget")
def callee_has_its_own_steps() -> Runs:
    """A callee stops at its own step budget, however much its caller has."""
    main = agent(delegate(_HELPER), DONE, budget={"steps": 9})
    script = _helped(main, *questions(2), DONE, fields={"budget": {"steps": 1}}, answers="ab")
    return script.fails(BudgetExceeded, "n1", "step")


@case("agents.own-budget")
def callee_has_its_own_tokens() -> Runs:
    """A callee's token budget counts only its own calls, and is enforced."""
    main = agent(ask("First?"), delegate(_HELPER), DONE)
    script = _helped(main, *questions(2), DONE, fields={"budget": {"tokens": 15}}, answers="abc")
    return script.fails(BudgetExceeded, "n1", "token", events="modelCall, modelCall, modelCall")


@case("agents.human")
def asking_through_a_callee_needs_a_grant() -> Runs:
    """A caller with no rule for `human` cannot reach a person through two other agents."""
    human = policy(human="allow")
    asker = agent(consult("Drink?"), DONE, name="conformance.Asker", policy=human)
    helper = agent(delegate("conformance.Asker"), DONE, name=_HELPER, policy=human)
    script = run(agent(delegate(_HELPER), DONE), agents=[helper, asker], replies=["tea"])
    return script.fails(CapabilityDenied, "n0", "human")


@case("agents.human", "consult.asked")
def callee_may_ask_when_both_grant_it() -> Runs:
    """A callee's question is answered from the one cassette."""
    human = policy(human="allow")
    main = agent(delegate(_HELPER, into="answer"), ANSWER, policy=human)
    helper = consult("Drink?", into="drink"), out(ref("drink"))
    return _helped(main, *helper, fields={"policy": human}, replies=["tea"]).finishes("tea")


@case("agents.human")
def callee_that_asks_needs_a_grant() -> Runs:
    """A caller that denies `human` cannot call an agent that allows it and asks."""
    main = agent(delegate(_HELPER), DONE, policy=policy(human="deny"))
    fields = {"policy": policy(human="allow")}
    script = _helped(main, consult("Drink?"), DONE, fields=fields, replies=["tea"])
    return script.fails(CapabilityDenied, "n0", "human")


@case("agents.human")
def bystander_that_asks_needs_no_grant() -> Runs:
    """An agent that is on hand but never called has no bearing on the caller's policy."""
    asker = agent(consult("Drink?"), DONE, name="conformance.Asker", policy=policy(human="allow"))
    agents = [agent(DONE, name=_HELPER), asker]
    return run(agent(delegate(_HELPER), DONE), agents=agents).finishes("done")


@case("agents.no-output")
def callee_with_no_output() -> Runs:
    """A callee that declares no output gives null, or is refused."""
    main = agent(delegate(_HELPER, into="answer"), ANSWER)
    return _helped(main, checkpoint("idle"), accepts=("refusal",)).finishes(None)
