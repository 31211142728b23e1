"""Checks of what model requests hold, and of how a fan-out's calls end."""

from itertools import pairwise
from urllib.parse import unquote

from ingot_conform.backend import keys
from ingot_conform.compare.excerpts import lines_with
from ingot_conform.live.checks import exhibits
from ingot_conform.live.checks.base import ObservedRun, Offence, Offences, check
from ingot_conform.live.log import Exchange
from ingot_conform.live.servers.dialects import WIRE_FORMATS, asked_in
from ingot_ref.io import jsonio


def _texts(observed: ObservedRun, call: int) -> list[tuple[Exchange, str]]:
    requests = (e for e in observed.received("model") if e.call == call)
    return [(e, asked_in(e).text) for e in requests]


@check
def sent(observed: ObservedRun, spellings: list[str], call: int = 0) -> Offences:
    """Each request for `call` holds one of `spellings`, in any letter case."""
    for exchange, text in _texts(observed, call):
        if not any(spelling.lower() in text.lower() for spelling in spellings):
            cause = "a model request lacks the context"
            shows = [exhibits.messages_without(exchange, spellings[0])]
            yield Offence(cause, f"`{spellings[0]}`", exchange, shows=shows)


@check
def sent_in_order(observed: ObservedRun, words: list[str], call: int = 0) -> Offences:
    """Those of `words` that a request for `call` holds come in their order."""
    for exchange, text in _texts(observed, call):
        for first, second in pairwise(word for word in words if word in text):
            if text.index(first) > text.index(second):
                cause = "a list in the context is sent out of order"
                shows = [exhibits.body_with(exchange, second)]
                yield Offence(cause, f"`{second}` comes before `{first}`", exchange, shows=shows)


@check
def unconstrained(observed: ObservedRun, call: int = 0) -> Offences:
    """No request for `call` turns on a JSON mode."""
    for exchange, _ in _texts(observed, call):
        if asked_in(exchange).wants_json:
            shows = [exhibits.body_with(exchange, "json")]
            yield Offence("a request for prose asks for JSON", "", exchange, shows=shows)


@check
def not_sent(observed: ObservedRun, words: list[str], call: int = 0) -> Offences:
    """No request for `call` holds any of `words`."""
    for exchange, text in _texts(observed, call):
        for word in (word for word in words if word in text):
            cause = "a model request holds what its call does not give"
            yield Offence(cause, f"`{word}`", exchange, shows=[exhibits.body_with(exchange, word)])


@check
def key_sent(observed: ObservedRun) -> Offences:
    """Each model request has the key in a header or in its query, and not in its body."""
    for exchange in observed.received("model"):
        if keys.MODEL_KEY not in " ".join([unquote(exchange.path), *exchange.headers.values()]):
            detail = f"it is in `{keys.MODEL_KEY_VARIABLE}`"
            shows = [exhibits.key_header(exchange)]
            yield Offence("a model request lacks the key", detail, exchange, shows=shows)
        if keys.MODEL_KEY.encode() in jsonio.compact(exchange.body):
            shows = [exhibits.body_with(exchange, keys.MODEL_KEY)]
            yield Offence("the key is in the body of a model request", "", exchange, shows=shows)


@check
def headers(observed: ObservedRun) -> Offences:
    """Each model request has the headers without which its service would turn it down."""
    for exchange in observed.received("model"):
        for name, start in WIRE_FORMATS[exchange.server].HEADERS.items():
            if not exchange.headers.get(name, "").lower().startswith(start):
                cause = "a model request lacks a header of its dialect"
                detail = f"`{name}` must begin with `{start}`"
                yield Offence(cause, detail, exchange, shows=[exhibits.header(exchange, name)])


@check
def followed(observed: ObservedRun, call: int, by: int) -> Offences:
    """If the model call `call` arrives, so does the call `by`."""
    if _texts(observed, call) and not _texts(observed, by):
        prompt = observed.script.models[by].prompt
        detail, absent = f"it never asks `{prompt}`", f'request for "{prompt}"'
        shows = [exhibits.calls("What arrived", observed.received("model"), absent=absent)]
        yield Offence("an iteration is cancelled before its end", detail, shows=shows)


@check
def reports_first(observed: ObservedRun, first: str, later: str) -> Offences:
    """A `runFailed` that quotes the error `later` quotes the error `first` before it."""
    before, found, _ = observed.reasons.partition(later)
    if found and first not in before:
        cause, detail = "a later element's failure is reported", f"`{later}`, and not `{first}`"
        shows = [lines_with("The failure's text", observed.reasons, later)]
        yield Offence(cause, detail, shows=shows)
