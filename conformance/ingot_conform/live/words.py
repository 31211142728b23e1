"""What a script has its servers do, in words."""

from ingot_conform.live.script import ModelAsk, ModelReply, Script, ToolAsk, ToolReply
from ingot_conform.live.servers.tools import REVISIONS

_FINISHES = {
    "length": "cuts its answer off at the cap on tokens",
    "refusal": "refuses to answer",
    "filter": "has its answer stopped by a content filter",
    "other": "says that its answer is incomplete",
}
_BREAKS = {
    "before-reply": "closes the connection without a reply",
    "before-finish": "closes the connection before the answer is finished",
    "inside-chunk": "closes the connection in the middle of a chunk",
}
_INSTEAD = {
    "exit": "exits, or drops the connection, without a reply",
    "silence": "stays silent until well after the deadline{}",
    "notifications": "sends only notifications until well after the deadline{}",
}


def what_it_does(reply: ModelReply | ToolReply, script: Script) -> str | None:
    """Return what a server does with a request, such as `answers with the status 404`.

    Return `None` if it simply answers.
    """
    if reply.status != 200:
        return f"answers with the status {reply.status}"
    if isinstance(reply, ModelReply):
        if reply.error:
            return "reports an error in place of the rest of its answer"
        return _BREAKS.get(reply.breaks or "") or _FINISHES.get(reply.finish)
    if reply.instead:
        deadline = f" of {script.tool_timeout} s" if script.tool_timeout else ""
        return _INSTEAD[reply.instead].format(deadline)
    if reply.error:
        return "answers with a JSON-RPC error"
    return "answers that the tool failed" if reply.is_fault else None


def why_the_call_fails(script: Script, node_kind: str) -> str:
    """Return what makes the last call of a failing run fail. `node_kind` is that of its node."""
    if node_kind == "llm.call":
        return _why_the_model_fails(script)
    if node_kind == "tool.call":
        return _why_the_tool_fails(script)
    reply = script.people[-1].reply if script.people else None
    if type(reply) is str:
        return f"the person answers `{reply}`, which the question does not allow"
    return "nobody answers"


def _why_the_model_fails(script: Script) -> str:
    if not script.has_key:
        return "the variable for the model's key is not set"
    reply = _last_reply(script.models)
    if not isinstance(reply, ModelReply):
        return "the model must not be asked"
    if did := what_it_does(reply, script):
        return f"the model server {did}"
    return f"the model answers `{reply.text}`, which is not of the type"


def _why_the_tool_fails(script: Script) -> str:
    for server in script.servers:
        if did := what_it_does(server.initialize, script):
            return f"at `initialize`, the tool server {did}"
        if did := what_it_does(server.listing, script):
            return f"at `tools/list`, the tool server {did}"
        if not server.has_tools:
            return "the tool server does not declare the `tools` capability"
        if server.revision not in (None, *REVISIONS):
            return f"the tool server answers with the revision `{server.revision}`"
    reply = _last_reply(script.tools)
    if reply is None:
        return "no server of the manifest may serve this tool"
    did = what_it_does(reply, script)
    return f"the tool server {did}" if did else "the tool's result is not of the declared type"


def _last_reply(calls: tuple[ModelAsk | ToolAsk, ...]) -> ModelReply | ToolReply | None:
    """Return the reply that ends the run. In a fan-out, successful calls may come after it."""
    if faults := [reply for call in calls for reply in call.replies if reply.is_fault]:
        return faults[-1]
    return calls[-1].replies[-1] if calls and calls[-1].most != 0 else None
