"""A script in words, for `explain`."""

from collections.abc import Iterator

import msgspec

from ingot_conform.compare.lines import with_placeholder
from ingot_conform.live.checks import CHECKS
from ingot_conform.live.script import ModelAsk, ModelReply, Script, ToolAsk, ToolReply
from ingot_conform.live.words import what_it_does

_DIALECTS = {"each": "each that the backend has", "any": "one of those that the backend has"}
_SHOWN_SEPARATELY = ("dialect", "servers", "models", "tools", "people", "checks", "alternatives")


def script_lines(script: Script) -> Iterator[str]:
    if script.dialect:
        yield f"dialect: {_DIALECTS.get(script.dialect, script.dialect)}"
    for field in msgspec.structs.fields(script):
        value = getattr(script, field.name)
        if field.name not in (*_SHOWN_SEPARATELY, "script_version") and value != field.default:
            yield f"{field.encode_name}: {_json(value)}"
    for server in script.servers:
        yield f"tool server `{server.name}`, on {server.transport}: {_json(server)}"
    for ask in script.models:
        yield f"the model is asked {_json(ask.prompt)}, {_how_often(ask)}"
        demands = {"system": ask.system, "context": ask.context, "schema": ask.schema}
        demands |= {"ceiling": ask.ceiling, "model": ask.model}
        yield from (f"  {name}: {_json(value)}" for name, value in demands.items() if value)
        yield from (_reply(reply, script) for reply in ask.replies)
    for call in script.tools:
        yield f"`{call.name}` on `{call.server}` gets {_json(call.arguments)}, {_how_often(call)}"
        yield from (_reply(reply, script) for reply in call.replies)
    for question in script.people or ():
        yield f"the person is asked at {question.node}, and replies {_json(question.reply)}"
    for check in script.checks:
        meaning = " ".join(str(CHECKS[check.name].__doc__).split())
        arguments = f" {_json(check.arguments)}" if check.arguments else ""
        yield f"check `{check.name}`{arguments}: {meaning} [{check.clause}]"
    for alternative in script.alternatives:
        yield f"also right: a run that has {alternative.outcome}, with these events"
        yield from (f"  {with_placeholder(event)}" for event in alternative.events)


def _reply(reply: ModelReply | ToolReply, script: Script) -> str:
    did = what_it_does(reply, script)
    return f"  reply{f' (it {did})' if did else ''}: {_json(reply)}"


def _how_often(call: ModelAsk | ToolAsk) -> str:
    words = {(1, 1): "once", (0, 0): "never", (0, 1): "once at most", (1, None): "once or more"}
    return words.get(
        (call.least, call.most), f"{call.least} to {call.most or 'any number of'} times"
    )


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
