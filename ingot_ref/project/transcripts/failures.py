"""Describing a failure for a transcript.

The message is for the reader, and a later release may reword it. So a transcript also names the
failure's `cause` and its `step`, and only those two are compared.
"""

import re

from ingot_ref.document.ir import AgentIr, Node
from ingot_ref.errors import BudgetExceeded, HostError, IngotError, RunError, SubAgentFailed
from ingot_ref.formats.cassette import Cassette

REASON = "reason"
"""The label of the field that holds the message."""
_STORED_PLACE = re.compile(r"(^it failed )?at node `[^`]*`: ")


def deepest_cause(error: BaseException) -> BaseException:
    """Return what a host raised, if that ended the run, and otherwise the run's own error.

    Unlike `root_cause`, this also looks behind a question that was not answered.
    """
    while error.__cause__ and not isinstance(error, HostError):
        error = error.__cause__
    return error


def message_without_nodes(error: BaseException) -> str:
    """Return the message of `error` without the node ids that `str(error)` puts in front."""
    if not isinstance(error, RunError):
        return str(error)
    message: str = error.args[0]
    if isinstance(error, SubAgentFailed):
        return message.removesuffix(str(error.cause)) + message_without_nodes(error.cause)
    return message


def why_unfinished(cassette: Cassette) -> str:
    """Return the cassette's `unfinished` text for display, without the node ids stored in it."""
    return _STORED_PLACE.sub("", cassette.unfinished or "")


def cause_name(cause: BaseException) -> str:
    """Return the error's class and what it is about, such as `BudgetExceeded tokens 500`."""
    words = [type(cause).__name__]
    if isinstance(cause, IngotError):
        words += cause.names
    if isinstance(cause, BudgetExceeded):
        words.append(str(cause.limit))
    return " ".join(words)


def step_name(ir: AgentIr, node_id: str) -> str:
    """Return a name for a node that survives edits elsewhere, such as `llm.call draft in Main`.

    If several nodes of the agent have one name, the second is `#2`, and so on.
    """
    names = {node.id: _kind_and_subject(node) for node in ir.nodes}
    name = names[node_id]
    number = [other for other in names if names[other] == name].index(node_id) + 1
    return f"{name} in {ir.agent}" if number == 1 else f"{name} #{number} in {ir.agent}"


def _kind_and_subject(node: Node) -> str:
    subject = node.tool or node.agent or node.verifier or node.field or node.output
    if not subject and node.binding and not node.binding.startswith("$"):
        subject = node.binding  # The compiler numbers its own bindings, which start with `$`.
    return f"{node.kind} {subject}" if subject else node.kind
