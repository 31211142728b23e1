"""What binds a tool host of any kind (Runtime 0.1 §5.2, §11; 0.6 §2.3)."""

from corpus.drafts import Runs, case
from corpus.live.lines import fatal, fault, says
from corpus.live.tools.parts import (
    CALLING,
    NETWORK,
    READ,
    READ_OR_ELSE,
    TIDE,
    UP_FRONT,
    local,
    remote,
)
from corpus.live.writing import TOKEN, check, live
from corpus.parts import ANSWER, DONE, POST, SEARCH
from ingot_conform.backend import keys
from ingot_conform.live.calls import text_result
from ingot_conform.live.script import Check, Hold, ToolServer
from ingot_conform.suite.builder import agent, ask, call, delegate, items, parallel, policy, ref

_REACHING = SEARCH | {"scopes": {"network": ["tides.example"]}}
_REACH = {"network": {"decision": "allow", "values": ["tides.example"]}}
_TRUSTED = (local(settings={"pass-env": [keys.TOOL_TOKEN_VARIABLE]}),)
_ECHO = f"The token {TOKEN} has expired."


@case("policy.before-effect", "policy.deny")
def denied_call_does_not_reach_a_running_server() -> Runs:
    """A server that has answered an allowed call never gets the denied one that follows."""
    document = agent(READ, call(POST), DONE, policy=policy(external_write="deny"))
    return live(document, results=["Low.", "posted"]).fails_at("n1")


@case("budgets.steps")
def call_past_the_budget_does_not_reach_the_server() -> Runs:
    """The step is charged before the call is sent, so the one too many has no effect."""
    document = agent(READ, call(TIDE, {"port": "Cork"}), DONE, budget={"steps": 1})
    return live(document, results=["Low.", "High."]).fails_at("n1")


@case("tools.no-host")
def tool_that_no_server_lists_is_named() -> Runs:
    """A tool that the only server does not list is not tried on it, and the failure names it."""
    script = live(CALLING, results=[fatal()], servers=[local("wind.read")], accepts=UP_FRONT)
    return script.fails_at("n0", "tide.read")


@case("fallback.not-setup", "tools.no-host")
def tool_that_no_server_lists_is_not_absorbed() -> Runs:
    """A fallback does not stand in for a tool that no server lists."""
    document, servers = agent(READ_OR_ELSE, ANSWER), [local("wind.read")]
    return live(document, results=[fatal()], servers=servers, accepts=UP_FRONT).fails_at("n0")


@case("model.secrets")
def server_does_not_inherit_the_environment() -> Runs:
    """A server's process gets no variable that is not named for it, however harmless the name."""
    lacks = [keys.UNLISTED_VARIABLE, keys.LISTED_VARIABLE, keys.TOOL_TOKEN_VARIABLE]
    checks = [check("environment", "model.secrets", has=[], lacks=lacks)]
    return live(CALLING, results=["Low."], checks=checks).finishes("Low.")


@case("model.secrets")
def model_key_is_not_sent_to_a_remote_server() -> Runs:
    """After a model call, the requests to a remote tool server do not carry the model's key."""
    document = agent(ask("Which port?"), READ, ANSWER, policy=NETWORK)
    script = live(document, answers=["Falmouth"], results=["Low."], servers=[remote()])
    return script.finishes("Low.")


@case("model.secrets", "mcp.errors")
def passed_secret_in_an_error_reaches_no_event() -> Runs:
    """A token that a server got through `pass-env`, and repeats, is not in `runFailed`."""
    results = [fault(result=text_result(_ECHO, isError=True))]
    return live(CALLING, results=results, servers=_TRUSTED).fails_at("n0")


@case("model.secrets", "mcp.errors")
def passed_secret_in_a_servers_log_reaches_no_event() -> Runs:
    """The last lines of a server that dies are quoted without the token that it was passed."""
    results = [fault(instead="exit", stderr=_ECHO)]
    return live(CALLING, results=results, servers=_TRUSTED).fails_at("n0")


@case("model.secrets", "mcp.errors")
def passed_secret_in_an_absorbed_failure_is_not_recorded() -> Runs:
    """The `error` of a recorded tool call does not hold a token from `pass-env`."""
    results = [fault(result=text_result(_ECHO, isError=True))]
    script = live(agent(READ_OR_ELSE, ANSWER), results=results, servers=_TRUSTED, records=True)
    return script.finishes("Unknown.")


def _one_call_at_a_time(server: ToolServer) -> Runs:
    body = call(TIDE, {"port": ref("port")}, into="tide")
    fan_out = parallel(items("Cork", "Hull"), "port", body, into="answer")
    script = live(
        agent(fan_out, ANSWER, policy=NETWORK),
        results=[says(tide, hold=Hold(until_open=2)) for tide in ("Low.", "High.")],
        servers=[server],
        max_concurrency=2,
        checks=[check("peak", "flow.map-ceiling", most=1, party="tools")],
    )
    return script.finishes(["Low.", "High."])


@case("flow.map-ceiling")
def local_calls_of_a_fan_out_queue() -> Runs:
    """A slow server process never has two calls of a fan-out open at once."""
    return _one_call_at_a_time(local())


@case("flow.map-ceiling")
def remote_calls_of_a_fan_out_queue() -> Runs:
    """Calls of a fan-out queue over HTTP too, where no pipe makes them."""
    return _one_call_at_a_time(remote())


@case("policy.reach")
def reach_that_nothing_enforces_starts_no_server() -> Runs:
    """With no boundary, a tool with `scopes` refuses the run before its server is started."""
    # A server that reaches the runner on 127.0.0.1 is not held to `tides.example`.
    document, checks = agent(call(_REACHING), DONE, policy=_REACH), _untouched()
    return live(document, results=[fatal()], accepts=UP_FRONT, checks=checks).fails_at("n0")


@case("policy.reach")
def reach_is_refused_before_a_model_is_called() -> Runs:
    """The refusal of a reach does not wait for the call, so no model is paid first."""
    document = agent(ask("Which port?"), call(_REACHING), DONE, policy=_REACH)
    return live(document, answers=[fatal()], accepts=UP_FRONT, checks=_untouched()).fails_at("n0")


@case("policy.reach")
def reach_of_a_sub_agent_is_refused_too() -> Runs:
    """A tool with `scopes` does not escape the refusal by belonging to a sub-agent."""
    callee = agent(call(_REACHING), DONE, name="conformance.Scout", policy=_REACH)
    document = agent(delegate("conformance.Scout", effects=["network"]), DONE, policy=_REACH)
    script = live(
        document, agents=[callee], results=[fatal()], accepts=("policy-first",), checks=_untouched()
    )
    return script.fails_at("n0")


def _untouched() -> list[Check]:
    return [check("untouched", "policy.reach")]
