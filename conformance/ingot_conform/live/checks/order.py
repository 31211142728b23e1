"""Checks of what reached the servers when, and of how a run ended."""

from ingot_conform.backend import keys
from ingot_conform.compare.excerpts import lines_with, text_without
from ingot_conform.live.checks import exhibits
from ingot_conform.live.checks.base import ObservedRun, Offence, Offences, check
from ingot_conform.live.log import Exchange
from ingot_conform.live.servers.dialects import asked_in


def _calls(observed: ObservedRun, party: str) -> list[Exchange]:
    return observed.received(party, "tools/call") if party == "tools" else observed.received(party)


@check
def peak(observed: ObservedRun, most: int, party: str = "model") -> Offences:
    """No more than `most` calls to the `model`, the `tools` or the `person` are open at once."""
    calls = _calls(observed, party)
    for call in calls:
        held = [e for e in calls if e.opened <= call.opened < (e.closed or call.opened + 1)]
        if len(held) > most:
            cause = f"too many calls to the {party} are open at once"
            shows = [exhibits.calls("The calls that were open at once", held, *held)]
            yield Offence(cause, f"more than {most}", shows=shows)


@check
def in_order(observed: ObservedRun, party: str = "model") -> Offences:
    """Calls arrive in the order of the script."""
    latest = 0
    for exchange in _calls(observed, party):
        if (exchange.call or 0) < latest:
            shows = [exhibits.arrivals(_calls(observed, party), exchange)]
            yield Offence(f"calls to the {party} arrive out of order", "", exchange, shows=shows)
        latest = max(latest, exchange.call or 0)


@check
def drained(observed: ObservedRun) -> Offences:
    """The runtime waits for the reply to every model request that it has sent."""
    for exchange in observed.received("model"):
        if exchange.was_abandoned:
            yield Offence("a request is abandoned before its reply", "", exchange)


@check
def untouched(observed: ObservedRun, server: str | None = None) -> Offences:
    """Nothing reaches the tool server `server` or, without one, any server. None is started."""
    for exchange in observed.log:
        if server in (None, exchange.server):
            how = "started" if exchange.process else "reached"
            name = exchange.server or exchange.party
            yield Offence(f"a server is {how} that must not be", f"`{name}`", exchange)
            return


@check
def names(observed: ObservedRun, words: list[str | list[str]]) -> Offences:
    """A failure's text holds each of `words`, in any letter case. Of a list, one is enough."""
    if not observed.has_failed:
        return
    faults = [e for e in observed.log if e.reply]
    for options in _missing(words, observed.reasons):
        wanted = " or ".join(_with_its_role(observed, option) for option in options)
        cause = "the failure does not name all that it must"
        last = faults[-1] if faults else None
        shows = [observed.failure_without(" or ".join(f'"{option}"' for option in options))]
        yield Offence(cause, f"it lacks {wanted}", last, shows=shows)


@check
def says(observed: ObservedRun, words: list[str | list[str]]) -> Offences:
    """The plain lines of stderr hold each of `words`. Of a list, one is enough."""
    for options in _missing(words, observed.plain_text):
        wanted = " or ".join(f'"{option}"' for option in options)
        shows = [text_without("The plain lines of stderr", observed.plain_text, wanted)]
        yield Offence("the run does not say all that it should", f"it lacks {wanted}", shows=shows)


def _missing(words: list[str | list[str]], text: str) -> list[list[str]]:
    """Return each of `words` that `text` lacks, as the list of its spellings."""
    spellings = [[word] if isinstance(word, str) else word for word in words]
    return [each for each in spellings if not any(one.lower() in text.lower() for one in each)]


def _with_its_role(observed: ObservedRun, word: str) -> str:
    roles = {call.name: ", the name of the tool" for call in observed.script.tools}
    roles |= {server.name: ", the name of the server" for server in observed.script.servers}
    return f"`{word}`{roles.get(word, '')}"


@check
def token_unsaid(observed: ObservedRun) -> Offences:
    """The tool server's token is in no plain line of stderr either."""
    if keys.TOOL_TOKEN in observed.plain_text:
        echoed = exhibits.source_of(keys.TOOL_TOKEN, observed.script, observed.log)
        shows = [lines_with("The line of stderr", observed.plain_text, keys.TOOL_TOKEN)]
        yield Offence("the tool server's token is written into a message", "", echoed, shows=shows)


@check
def never_ends_well(observed: ObservedRun) -> Offences:
    """A run that is interrupted writes neither `runFinished` nor `runStopped`."""
    for name in ("runFinished", "runStopped"):
        if f'"{name}"' in (events := b"\n".join(observed.events).decode(errors="replace")):
            cause = "an interrupted run claims to have ended well"
            shows = [lines_with("The event", events, f'"{name}"')]
            yield Offence(cause, f"it wrote `{name}`", shows=shows)


@check
def stream_not_retried(observed: ObservedRun) -> Offences:
    """Once a stream has delivered some text, its call is not asked again."""
    delivered: dict[int, Exchange] = {}
    for exchange in observed.received("model"):
        if exchange.call is None:
            continue
        if earlier := delivered.get(exchange.call):
            cause = "a stream is retried after it has delivered text"
            shows = [exhibits.arrivals([earlier, exchange], exchange)]
            yield Offence(cause, "", earlier, shows=shows)
        reply = observed.script.models[exchange.call].replies[0]
        streams = asked_in(exchange).streams
        if streams and reply.text and exchange.reply.startswith("200"):
            delivered[exchange.call] = exchange
