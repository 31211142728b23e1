"""Enforces the policy: an effect is denied unless a rule grants it (Runtime 0.1 §7)."""

from collections.abc import Iterable

from ingot_ref.document.ir import MODEL_ACCESS, AgentIr
from ingot_ref.errors import ApprovalDenied, CapabilityDenied, UnenforcedScope, listing
from ingot_ref.interpreter.frame import Frame, World


def check_effects(frame: Frame, effects: Iterable[str]) -> None:
    """Raise an error unless the policy allows every effect. This uses up the approvals needed."""
    granted = [MODEL_ACCESS]  # [policy.model-access]
    for effect in effects:  # [policy.every-effect]
        if effect in granted:
            continue
        rule = frame.program.ir.rule_for(effect)
        if rule is None or rule.decision == "deny":  # [policy.deny] [policy.absent]
            raise CapabilityDenied(effect, explicit=rule is not None)
        if rule.decision == "requireApproval":
            # The compiler puts an `approval` before each such call, but other documents may lack
            # it.
            if effect not in frame.approved:  # [approvals.granted]
                raise ApprovalDenied(f"the `{effect}` effect needs approval, and no gate gave it")
            frame.approved.remove(effect)
        granted.append(effect)  # [policy.allow] [policy.values]


def consults(world: World, agent: str) -> bool:
    """Return whether a call to `agent` has the `human` effect (Language 0.3 §2.2)."""
    if agent not in world.consulting:
        nodes = (node for ir in reachable_agents(world, agent) for node in ir.nodes)
        world.consulting[agent] = any(node.kind == "consult" for node in nodes)
    return world.consulting[agent]


def check_scopes(world: World, agent: str) -> None:
    """Refuse the run if any tool that it may use declares a reach (Language 0.2 §9.5).

    The spec requires a declared reach to be enforced, and none of our tool hosts can do that.
    """
    tools = (tool for ir in reachable_agents(world, agent) for tool in ir.tools)
    if scoped := {tool.name for tool in tools if tool.scopes}:  # [policy.reach]
        raise UnenforcedScope(f"the declared reach of {listing(scoped)} cannot be enforced")


def reachable_agents(world: World, agent: str) -> list[AgentIr]:
    """Return `agent` and every available agent that it may call, directly or indirectly."""
    names = [agent]
    for name in names:
        called = {node.agent for node in world.agents[name].nodes if node.agent is not None}
        names += (called & world.agents.keys()).difference(names)
    return [world.agents[name] for name in names]
