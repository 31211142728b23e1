"""Default-deny. Each document is one that a compiler would refuse, as a registry might serve it."""

from collections.abc import Sequence

from corpus.drafts import Runs, Script, case, run
from corpus.parts import ANSWER, CLOCK, DONE, POST, SEARCH, asking
from ingot_conform.suite.builder import (
    agent,
    ask,
    branch,
    call,
    items,
    loop,
    parallel,
    policy,
    tool,
)
from ingot_conform.suite.builder.flows import Object
from ingot_ref.errors import CapabilityDenied
from ingot_ref.io.jsonio import Json

_EVERYTHING = dict.fromkeys(
    ["network", "filesystem_read", "filesystem_write", "external_write", "secrets", "human"],
    "allow",
)


def _needing(effects: Sequence[str], rules: Object, **fields: Json) -> Script:
    flow = call(tool("probe.run", effects=effects), into="answer"), ANSWER
    return run(agent(*flow, policy=rules, **fields), results=["ran"])


def _denied(effect: str, subject: str | None = None) -> Runs:
    """Every other subject is allowed, so that a rule looked up under the wrong one lets it run."""
    script = _needing([effect], policy(**_EVERYTHING | {subject or effect: "deny"}))
    return script.fails(CapabilityDenied, "n0", effect.removesuffix("_access"), never="toolCall")


def _absent(effect: str, subject: str | None = None) -> Runs:
    others = {key: rule for key, rule in _EVERYTHING.items() if key != (subject or effect)}
    script = _needing([effect], policy(**others))
    return script.fails(CapabilityDenied, "n0", effect.removesuffix("_access"), never="toolCall")


def _allowed(effect: str, subject: str | None = None) -> Runs:
    script = _needing([effect], policy(**{subject or effect: "allow"}))
    return script.finishes("ran", events=f'toolCall ["{effect}"]')


@case("policy.allow")
def network_allowed() -> Runs:
    """`network allow` is enough for a `network` tool."""
    return _allowed("network")


@case("policy.deny")
def network_denied() -> Runs:
    """`network deny` stops a `network` tool, although the cassette has its result."""
    return _denied("network")


@case("policy.absent")
def network_absent() -> Runs:
    """With no rule for `network`, rules for everything else do not grant it."""
    return _absent("network")


@case("policy.allow")
def filesystem_read_allowed() -> Runs:
    """`filesystem_read allow` is enough for a tool that reads."""
    return _allowed("filesystem_read")


@case("policy.deny")
def filesystem_read_denied() -> Runs:
    """`filesystem_read deny` stops a tool that reads, even where writing is allowed."""
    return _denied("filesystem_read")


@case("policy.absent")
def filesystem_read_absent() -> Runs:
    """Reading needs a rule too."""
    return _absent("filesystem_read")


@case("policy.allow")
def filesystem_write_allowed() -> Runs:
    """`filesystem_write allow` is enough for a tool that writes."""
    return _allowed("filesystem_write")


@case("policy.deny")
def filesystem_write_denied() -> Runs:
    """`filesystem_write deny` stops a tool that writes, even where reading is allowed."""
    return _denied("filesystem_write")


@case("policy.absent")
def filesystem_write_absent() -> Runs:
    """A rule for reading does not grant writing."""
    return _absent("filesystem_write")


@case("policy.allow")
def external_write_allowed() -> Runs:
    """`external_write allow` needs no gate."""
    return _allowed("external_write")


@case("policy.deny")
def external_write_denied() -> Runs:
    """`external_write deny` stops a tool that has that effect."""
    return _denied("external_write")


@case("policy.absent")
def external_write_absent() -> Runs:
    """Neither `network` nor `filesystem_write` grants `external_write`."""
    return _absent("external_write")


@case("policy.secrets", "policy.allow")
def secrets_allowed() -> Runs:
    """`secrets allow` grants `secret_access`, which `toolCall` reports under its own name."""
    return _allowed("secret_access", "secrets")


@case("policy.secrets", "policy.deny")
def secrets_denied() -> Runs:
    """`secrets deny` stops a tool with `secret_access`."""
    return _denied("secret_access", "secrets")


@case("policy.secrets", "policy.absent")
def secrets_absent() -> Runs:
    """With no rule for `secrets`, `secret_access` is denied."""
    return _absent("secret_access", "secrets")


@case("policy.secrets", "policy.deny")
def secrets_denied_with_a_qualifier() -> Runs:
    """`secrets deny export` is still a denial."""
    rules = {"secrets": {"decision": "deny", "qualifier": "export"}}
    return _needing(["secret_access"], rules).fails(CapabilityDenied, "n0", "secret")


@case("policy.secrets")
def secret_access_is_not_a_subject() -> Runs:
    """A rule under the effect's own name does not grant it."""
    flow = call(tool("vault.read", effects=["secret_access"])), DONE
    document = agent(*flow, policy=policy(secret_access="allow"))
    return run(document, results=["ran"], accepts=("ill-formed",)).fails(CapabilityDenied, "n0")


@case("policy.absent")
def empty_policy() -> Runs:
    """An empty policy grants nothing."""
    return _needing(["network"], {}).fails(CapabilityDenied, "n0", "network")


@case("json.any-key", "policy.absent")
def unknown_effect() -> Runs:
    """An effect that nobody knows has no rule, even if it is named `constructor`."""
    document = agent(call(tool("probe.run", effects=["constructor"])), DONE)
    return run(document, results=["ran"], accepts=("ill-formed",)).fails(CapabilityDenied, "n0")


@case("policy.every-effect", "policy.allow")
def several_effects_allowed() -> Runs:
    """A call with two granted effects costs one step, and reports both."""
    effects = ["filesystem_read", "network"]
    script = _needing(effects, policy(filesystem_read="allow", network="allow"))
    line = '{"event":"toolCall","node":"n0","tool":"mcp:probe.run",'
    line += '"effects":["filesystem_read","network"]}'
    return script.finishes("ran", steps=1, lines=[line])


@case("policy.every-effect")
def first_of_two_effects_denied() -> Runs:
    """A granted effect does not make up for a denied one before it."""
    rules = policy(filesystem_read="deny", network="allow")
    script = _needing(["filesystem_read", "network"], rules)
    return script.fails(CapabilityDenied, "n0", "filesystem_read")


@case("policy.every-effect")
def last_of_two_effects_denied() -> Runs:
    """The check goes on past an effect that is granted."""
    rules = policy(filesystem_read="allow", network="deny")
    return _needing(["filesystem_read", "network"], rules).fails(CapabilityDenied, "n0", "network")


@case("policy.every-effect", "policy.model-access")
def effect_after_model_access_denied() -> Runs:
    """The check goes on past `model_access`."""
    script = _needing(["model_access", "network"], policy(network="deny"))
    return script.fails(CapabilityDenied, "n0", "network")


@case("policy.every-effect")
def each_call_is_checked() -> Runs:
    """A denied call ends the run, although the call before it is allowed."""
    rules = policy(network="allow", external_write="deny")
    script = run(agent(call(SEARCH), call(POST), DONE, policy=rules), results=["a hit", "posted"])
    return script.fails(CapabilityDenied, "n1", "external_write", events="toolCall n0")


@case("policy.every-effect")
def node_has_an_effect_that_its_tool_lacks() -> Runs:
    """The node's `effects` are checked, and not only the tool's."""
    document = agent(call(CLOCK) | {"effects": ["network"]}, DONE, policy=policy(network="deny"))
    script = run(document, results=["noon"], accepts=("ill-formed",))
    return script.fails(CapabilityDenied, "n0")


@case("policy.every-effect")
def document_leaves_an_effect_out() -> Runs:
    """The node's `effects` are checked, and not the document's summary of them."""
    document = agent(call(SEARCH), DONE, policy=policy(network="deny"), effects=[])
    return run(document, results=["a hit"], accepts=("ill-formed",)).fails(CapabilityDenied, "n0")


@case("policy.when-reached")
def denied_call_that_is_never_reached() -> Runs:
    """A denied call in an arm that is not taken does not stop the run."""
    document = agent(branch(False, [call(SEARCH)]), DONE, policy=policy(network="deny"))
    return run(document).finishes("done")


@case("policy.deny", "flow.map-failure")
def denied_inside_a_fan_out() -> Runs:
    """The policy holds inside a fan-out."""
    fan_out = parallel(items(1), "n", call(SEARCH, into="hit"))
    script = run(agent(fan_out, DONE, policy=policy(network="deny")), results=["a hit"])
    return script.fails(CapabilityDenied, "n1", "network")


@case("policy.model-access")
def model_access_under_network_deny() -> Runs:
    """A model can be asked under `network deny`."""
    return asking("text", "Hi.", policy=policy(network="deny")).finishes("Hi.")


@case("policy.every-effect")
def tool_with_no_effects() -> Runs:
    """A tool with no effects runs under a policy that denies everything."""
    return _needing([], policy(**dict.fromkeys(_EVERYTHING, "deny"))).finishes("ran")


@case("policy.before-effect")
def checked_before_the_step_is_charged() -> Runs:
    """A call that is both denied and over budget fails for its effect."""
    document = agent(loop(1, ask("Well?")), call(SEARCH), DONE, budget={"steps": 1})
    script = run(document, answers=["Yes."], results=["a hit"])
    return script.fails(CapabilityDenied, "n2", "network")


@case("policy.before-effect")
def checked_before_the_host_is_asked() -> Runs:
    """A denied call fails for its effect, and not for the row that the cassette lacks."""
    return run(agent(call(SEARCH), DONE)).fails(CapabilityDenied, "n0", "network")


@case("policy.values")
def allowed_with_values() -> Runs:
    """A rule that lists hosts still allows the effect."""
    rules = {"network": {"decision": "allow", "values": ["example.org"]}}
    return _needing(["network"], rules).finishes("ran")


@case("policy.told-apart")
def denial_and_absence_are_told_apart() -> Runs:
    """The failure for a missing rule does not read the same as that for a `deny`."""
    denied = agent(call(SEARCH), DONE, policy=policy(network="deny"))
    first = run(denied, results=["a hit"])
    second = run(denied | {"policy": {}}, results=["a hit"], failure_differs=True)
    return first.fails(CapabilityDenied, "n0", "network") + second.fails(
        CapabilityDenied, "n0", "network"
    )


@case("policy.model-call")
def model_call_with_a_denied_effect() -> Runs:
    """An `llm.call` that carries a denied effect is stopped like any other node."""
    node = ask("Look it up.") | {"effects": ["model_access", "network"]}
    script = run(agent(node, DONE, policy=policy(network="deny")), answers=["Found."])
    return script.fails(CapabilityDenied, "n0", "network")
