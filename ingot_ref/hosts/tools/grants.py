"""Checks that an agent's `network` rule allows it to use a remote MCP server (Binding 0.2 §4)."""

from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import ToolServerUnusable, listing
from ingot_ref.events import ApprovalRequested
from ingot_ref.hosts.tools.config import McpServer
from ingot_ref.interpreter.protocols import Approver


class Grants:
    """Decides and remembers which agent may use which server.

    Under `require approval`, it asks `approvals` once for each agent and server.
    """

    def __init__(self, approvals: Approver) -> None:
        self._approvals = approvals
        self._decided: dict[tuple[str, str], bool] = {}

    def allows(self, ir: AgentIr, server: McpServer) -> bool:
        if (ir.agent, server.name) not in self._decided:
            self._decided[ir.agent, server.name] = self._decide(ir, server)
        return self._decided[ir.agent, server.name]

    def demand(self, ir: AgentIr, server: McpServer) -> None:
        """Raise `ToolServerUnusable` unless the agent may use the server."""
        if not self.allows(ir, server):
            raise ToolServerUnusable(
                f"`{ir.agent}` may not use the MCP server `{server.name}` at {server.shown_url}: "
                f'{_granted(ir)}. Widen the grant with `network allow ["{server.host}"]`, or give '
                "the server a `command` in place of its `url`"
            )

    def _decide(self, ir: AgentIr, server: McpServer) -> bool:
        if server.url is None:
            return True
        rule = ir.rule_for("network")  # [mcp.grant]
        if rule is None or rule.decision == "deny":
            return False
        if rule.values and not any(_covers(value, server.host) for value in rule.values):
            return False
        if rule.decision == "allow":
            return True
        reason = f"`{ir.agent}` would use the MCP server `{server.name}` at {server.shown_url}"
        gate = ApprovalRequested(f"mcp:{server.name}", ("network",), reason)
        return self._approvals.approve(gate) is True


def _covers(granted: str, host: str) -> bool:
    granted, host = granted.lower().strip("[]").removesuffix("."), host.removesuffix(".")
    # An IP address has no subdomains.
    is_address = ":" in host or host.rpartition(".")[2].isdigit()
    return host == granted or (not is_address and host.endswith(f".{granted}"))


def _granted(ir: AgentIr) -> str:
    rule = ir.rule_for("network")
    if rule is None:
        return "its policy has no `network` rule"
    if rule.decision == "deny":
        return "its policy says `network deny`"
    if rule.decision == "requireApproval":
        return "its policy says `network require approval`, and no approval was given"
    return f"its policy grants `network` only to {listing(rule.values)}"
