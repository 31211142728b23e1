"""The checks that every live run gets, because they follow from its script."""

from collections.abc import Sequence

from ingot_conform.backend import keys
from ingot_conform.compare.excerpts import json_whole, json_with, lines_with
from ingot_conform.compare.lines import fields_in
from ingot_conform.live.checks import exhibits, files
from ingot_conform.live.checks.base import ObservedRun, Offence, Offences
from ingot_conform.live.checks.schemas import schema_fault
from ingot_conform.live.log import Exchange
from ingot_conform.live.script import ModelAsk, ToolAsk
from ingot_conform.live.servers.connection import json_or_text
from ingot_conform.live.servers.dialects import asked_in
from ingot_conform.live.servers.dialects.common import at
from ingot_conform.live.servers.model import lacking, not_shown
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

WHOLE_CEILING, STREAMED_CEILING = 16_000, 64_000
"""The most output tokens that a request may ask for (Runtime 0.3 §4)."""

_PARTIES = {"model": "a model", "tools": "a tool server", "person": "a person"}


def offences(observed: ObservedRun) -> Offences:
    script = observed.script
    yield from _secrets(observed)
    requests = observed.received("model")
    # If the model is asked too, other requests are allowed: they may list models or count tokens.
    if (misdirected := observed.received("nobody")) and _model_was_never_asked(observed):
        cause = "a request goes to no endpoint of the manifest"
        yield Offence(cause, "", misdirected[-1], "model.request")
    for index, ask in enumerate(script.models):
        yield from _unless_one_is_right(
            observed, [_model_request(ask, e) for e in _matched_to(requests, index)]
        )
    calls = observed.received("tools", "tools/call")
    for index, call in enumerate(script.tools):
        yield from _unless_one_is_right(
            observed, [_tool_call(call, e) for e in _matched_to(calls, index)]
        )
    yield from _counts(observed, "model request", script.models, requests, "model.request")
    yield from _counts(observed, "tool call", script.tools, calls, "tools.call")
    yield from _people(observed)
    if script.records:
        yield from files.replayed_by_the_reference(observed)


def _model_was_never_asked(observed: ObservedRun) -> bool:
    return any(ask.least for ask in observed.script.models) and not observed.received("model")


def _matched_to(exchanges: list[Exchange], call: int | None) -> list[Exchange]:
    return [exchange for exchange in exchanges if exchange.call == call]


def _unless_one_is_right(observed: ObservedRun, by_request: list[Offences]) -> Offences:
    """Yield the offences of the requests that were matched to one call.

    If the script allows extra calls, one correct request is enough. The others may be extra calls
    that were only matched to this one because the script lacks them.
    """
    found = [list(offences) for offences in by_request]
    if all(found) or not observed.script.allows_surplus:
        yield from (offence for offences in found for offence in offences)


def _model_request(ask: ModelAsk, exchange: Exchange) -> Offences:
    asked = asked_in(exchange)
    for part, missing in lacking(ask, asked.text).items():
        if missing:
            cause = f"a model request lacks the {part}"
            # If part of a long text is there, show the first line that is missing.
            lines = (line for line in missing[0].splitlines() if line not in asked.text)
            absent = next(lines, missing[0])
            shows = [exhibits.messages_without(exchange, absent)]
            yield Offence(cause, f"`{absent}`", exchange, "model.request", shows)
    for stop in asked.stops if type(asked.stops) is list else [asked.stops]:
        if stop and type(stop) is str and any(stop in reply.text for reply in ask.replies):
            cause = "a request has a stop sequence that would cut its answer short"
            shows = [exhibits.body_value(exchange, asked.stops, "stop")]
            yield Offence(cause, jsonio.compact(stop).decode(), exchange, "model.request", shows)
    if fault := schema_fault(ask.schema, asked.schema, exchange.server):
        shows = [exhibits.body_value(exchange, asked.schema, "schema")]
        if type(ask.schema) is dict:
            shows.append(json_whole("The least that the schema must say", ask.schema))
        yield Offence(*fault, exchange, "model.schema", shows)
    elif type(ask.schema) is dict and not asked.is_constrained:
        detail = "force the tool" if asked.tool else "set the type of the response's format too"
        cause = "a request's schema constrains nothing"
        shows = [exhibits.body_value(exchange, asked.schema, "schema")]
        yield Offence(cause, detail, exchange, "model.schema", shows)
    if ask.model not in (None, asked.model):
        detail = f"`{asked.model}`, and the artifact pins `{ask.model}`"
        shows = [exhibits.model_name(exchange)]
        cause = "a request names the wrong model"
        yield Offence(cause, detail, exchange, "startup.model-choice", shows)
    if ask.ceiling is not None:
        most = min(ask.ceiling, STREAMED_CEILING if asked.streams else WHOLE_CEILING)
        if type(asked.cap) is not int or not 1 <= asked.cap <= most:
            cause = "a request's cap on output tokens is out of bounds"
            cap = "none" if asked.cap is None else asked.cap
            detail = f"{cap}, and must be 1 to {most}"
            shows = [exhibits.body_value(exchange, asked.cap, "cap on output tokens")]
            yield Offence(cause, detail, exchange, "model.ceiling", shows)


def _tool_call(call: ToolAsk, exchange: Exchange) -> Offences:
    name = at(exchange.body, "params", "name")
    arguments = at(exchange.body, "params", "arguments") or {}
    if (exchange.server, name) != (call.server, call.name):
        detail = f"it must be `{call.name}` on `{call.server}`"
        shows = [exhibits.arrivals([exchange], exchange)]
        yield Offence("a call goes to the wrong tool", detail, exchange, "mcp.routing", shows)
    elif arguments != call.arguments or _booleans(arguments) != _booleans(call.arguments):
        detail = f"they must be {jsonio.compact(call.arguments).decode()}"
        shows = [exhibits.body_at(exchange, "params", "arguments")]
        yield Offence("a tool gets the wrong arguments", detail, exchange, "mcp.calling", shows)


def _booleans(value: Json) -> Json:
    """Return `value` with each leaf replaced by whether it is a boolean.

    Python's `==` takes 1.0 for 1, as JSON does. It also takes `True` for 1, which this exposes.
    """
    if type(value) is dict:
        return {key: _booleans(item) for key, item in value.items()}
    return list(map(_booleans, value)) if type(value) is list else type(value) is bool


def _counts(
    observed: ObservedRun,
    noun: str,
    calls: Sequence[ModelAsk | ToolAsk],
    exchanges: list[Exchange],
    general: str,
) -> Offences:
    """Yield an offence for each call that arrived too often, too seldom, or without a script."""
    unscripted = _clause_for_extra_call(observed, general)
    went_all_the_way = len(observed.events) >= len(observed.run.golden.events)
    for index, call in enumerate(calls):
        made = _matched_to(exchanges, index)
        about = call.prompt if isinstance(call, ModelAsk) else call.name
        if call.most is not None and len(made) > call.most:
            cause = f"a {noun} is repeated" if call.most else f"a {noun} is made that must not be"
            clause = call.clause or (general if call.most else unscripted)
            # How often it is repeated is up to the runtime, and would make the report vary.
            shows = [exhibits.arrivals(made[: call.most + 1], made[call.most])]
            why = "" if call.most else _why_it_ends(observed)
            detail = f"`{about}`; {why}" if why else f"`{about}`"
            yield Offence(cause, detail, made[max(call.most - 1, 0)], clause, shows)
        elif len(made) < call.least and went_all_the_way:
            absent = f'{"further " if made else ""}{noun} for "{about}"'
            shows = [exhibits.calls("What arrived", exchanges, absent=absent)]
            yield Offence(f"a {noun} never arrives", f"`{about}`", None, general, shows)
    if (surplus := _matched_to(exchanges, None)) and not observed.script.allows_surplus:
        cause = f"a {noun} is made that must not be"
        yield Offence(cause, _why_it_ends(observed), surplus[0], unscripted)


def _why_it_ends(observed: ObservedRun) -> str:
    """Return why the run makes no further call, if that is because it fails."""
    if observed.run.terms.outcome != "failed":
        return ""
    if not observed.run.golden.events:
        return "the run should be refused before it starts"
    return f"the run should fail first: {fields_in(observed.run.golden.events[-1]).get('reason')}"


def _clause_for_extra_call(observed: ObservedRun, general: str) -> str:
    """Return the clause to blame for a call too many.

    If the run should have ended before the call, that is the case's own clause. Otherwise it is
    `general`.
    """
    own = observed.case.manifest.clauses
    is_cut_short = observed.run.terms.outcome != "finished" or observed.script.replays
    return own[0] if own and is_cut_short else general


def _people(observed: ObservedRun) -> Offences:
    asked: dict[str, str] = {}
    for exchange in observed.received("person"):
        node = str(at(exchange.body, "node"))
        if exchange.call is None:
            clause = asked.get(node) or _clause_for_extra_call(observed, "consult.asked")
            cause = f"a person is asked {'once too often' if asked else 'who must not be'}"
            shows = [exhibits.arrivals(observed.received("person"), exchange)]
            yield Offence(cause, "" if asked else _why_it_ends(observed), exchange, clause, shows)
            continue
        ask = (observed.script.people or ())[exchange.call]
        clause = asked[node] = "approvals.denied" if type(ask.reply) is bool else "consult.asked"
        if exchange.was_unannounced:
            cause = "a person is asked before the asking event is written"
            yield Offence(cause, "flush it to stderr first", exchange, clause)
        if node != ask.node:
            cause = "a person is asked out of turn"
            shows = [exhibits.body_at(exchange, "node")]
            yield Offence(cause, f"`{ask.node}` comes next", exchange, clause, shows)
        elif missing := not_shown(ask.context, jsonio.compact(exchange.body).decode()):
            cause = "a person is not shown the question's context"
            shows = [exhibits.body_at(exchange, "context")]
            yield Offence(cause, f"`{missing[0]}`", exchange, clause, shows)


def _secrets(observed: ObservedRun) -> Offences:
    """Yield an offence for each place that a made-up key or token has leaked to."""
    written = {"the cassette": observed.recording, "the snapshot": observed.snapshot}
    secrets = [
        ("model's key", keys.MODEL_KEY, "model"),
        ("tool server's token", keys.TOOL_TOKEN, "tools"),
    ]
    for noun, secret, owner in secrets:
        echoed = exhibits.source_of(secret, observed.script, observed.log)
        leaks = {}
        if secret in (events := b"\n".join(observed.events).decode(errors="replace")):
            leaks["an event"] = lines_with("The event", events, secret)
        for place, content in written.items():
            if content and secret.encode() in content:
                leaks[place] = json_with(place.capitalize(), json_or_text(content), secret)
        for place, leak in leaks.items():
            cause = f"the {noun} is written into {place}"
            yield Offence(cause, "", echoed, "model.secrets", [leak])
        for exchange in (e for e in observed.log if e.party not in (owner, "nobody")):
            if secret.encode() in jsonio.compact([exchange.path, exchange.headers, exchange.body]):
                cause = f"the {noun} reaches {_PARTIES[exchange.party]}"
                way = "in its environment" if exchange.method == "start" else "in a request"
                detail = f"`{exchange.server or exchange.party}` has it {way}"
                shows = [exhibits.request_with(exchange, secret)]
                yield Offence(cause, detail, exchange, "model.secrets", shows)
