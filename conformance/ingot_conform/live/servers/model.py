"""The model server. It matches a request to a call of the script, and sends that call's reply."""

import re
from collections.abc import Callable, Iterable

from ingot_conform.live.log import Exchange
from ingot_conform.live.script import Framing, Hold, ModelAsk, ModelReply, Script, reply_for
from ingot_conform.live.servers.connection import JSON, Connection, framed
from ingot_conform.live.servers.dialects import WIRE_FORMATS, WireFormat, asked_in
from ingot_conform.live.servers.dialects.common import Asked, Event
from ingot_conform.live.servers.traffic import Traffic, best_call
from ingot_ref.io import jsonio

_UNSCRIPTED = ModelReply(status=400, error="The script has no reply to this request.")
_NO_RETRY = {"x-should-retry": "false", "retry-after": "0"}
"""Headers that stop an SDK from sleeping before a retry. A runtime may still retry."""


def serve(
    connection: Connection,
    dialect: str,
    script: Script,
    traffic: Traffic,
    interrupt: Callable[[], None],
) -> None:
    exchange, wire_format = connection.exchange("model", dialect), WIRE_FORMATS[dialect]
    asked = asked_in(exchange)
    is_whole = [not any(lacking(call, asked.text).values()) for call in script.models]
    ranks = [(is_whole[n], *_rank(call, asked.text)) for n, call in enumerate(script.models)]
    attempt = traffic.open(
        exchange, lambda: best_call(ranks, traffic.calls("model"), any(is_whole))
    )
    replies = (_UNSCRIPTED,) if exchange.call is None else script.models[exchange.call].replies
    reply = reply_for(replies, attempt)
    if reply.interrupts:
        interrupt()
        reply = ModelReply(status=400, hold=Hold(seconds=1))
    if reply.invites_retry:
        traffic.begin_waiting()
    if reply.hold != Hold():
        traffic.hold(exchange, reply.hold)
        exchange.was_abandoned |= connection.has_hung_up()
    traffic.close(exchange)
    if reply.breaks == "before-reply":
        return
    if reply.status == 200 and asked.streams:
        _send_stream(connection, exchange, wire_format, asked, reply)
    else:
        _send_whole(connection, exchange, wire_format, asked, reply)


def lacking(call: ModelAsk, text: str) -> dict[str, list[str]]:
    """Return what `text` lacks of the prompt, the system text and the context of `call`."""
    return {
        "prompt": [] if call.prompt.strip() in text else [call.prompt],
        "system text": [] if call.system.strip() in text else [call.system],
        "context": not_shown(call.context, text),
    }


def not_shown(context: Iterable[str], text: str) -> list[str]:
    """Return the values of `context` that `text` lacks.

    A runtime may write a value in any notation, so only its letters and digits are looked for,
    which no notation escapes.
    """
    return [value for value in context if not all(run in text for run in _plain_runs(value))]


def _plain_runs(value: str) -> list[str]:
    return re.findall(r"[A-Za-z0-9]+(?: [A-Za-z0-9]+)*", value)


def _rank(call: ModelAsk, text: str) -> tuple[int, ...]:
    """Return a sort key for how well `text` matches `call`.

    After the prompt, what counts is how much of the call's text appears as whole words, then as
    whole lines, and then anywhere.
    """
    held = {part for part in (call.prompt, call.system, *call.context) if part and part in text}
    lines = f"\n{text}\n"
    return (
        call.prompt in text,
        sum(len(part) for part in held if _stands_alone(part, text)),
        sum(len(part) for part in held if f"\n{part}\n" in lines),
        sum(map(len, held)),
    )


def _stands_alone(part: str, text: str) -> bool:
    """Return whether `part` occurs with no letter or digit beside it. A pattern is far slower."""
    start = text.find(part)
    while start >= 0:
        end = start + len(part)
        if not (text[max(start - 1, 0) : start].isalnum() or text[end : end + 1].isalnum()):
            return True
        start = text.find(part, start + 1)
    return False


def _send_whole(
    connection: Connection,
    exchange: Exchange,
    wire_format: WireFormat,
    asked: Asked,
    reply: ModelReply,
) -> None:
    """Send a reply that is not streamed. An error becomes a status, and a break cuts the body."""
    status = 500 if reply.status == 200 and reply.error else reply.status
    message = reply.error or "The script has this request fail."
    is_answer = status == 200
    body = jsonio.compact(
        wire_format.whole(asked, reply) if is_answer else wire_format.error(status, message)
    )
    kind = JSON
    if status == 502:  # This comes from a gateway, so it is not in the dialect's format.
        body, kind = f"<html><h1>Bad Gateway</h1>{message}</html>".encode(), "text/html"
    sent = body[: len(body) // 2] if reply.breaks else body
    exchange.reply = f"{status} {sent.decode(errors='replace')}"
    connection.respond(status, sent, kind, {} if is_answer else _NO_RETRY, promised=len(body))


def _send_stream(
    connection: Connection,
    exchange: Exchange,
    wire_format: WireFormat,
    asked: Asked,
    reply: ModelReply,
) -> None:
    stream = wire_format.stream(asked, reply)
    events = list(stream.text)
    if reply.error:
        events.append(stream.error_fields | wire_format.error(500, reply.error))
    elif not reply.breaks:
        events += stream.ending
    data = b"".join(_framed(event, stream.has_names, reply.framing) for event in events)
    last = _framed(stream.ending[0], stream.has_names, reply.framing)
    half = last[: len(last) // 2] if reply.breaks == "inside-chunk" else b""
    exchange.reply = f"200 {(data + half).decode(errors='replace')}"
    connection.start_stream()
    size = reply.packet or len(data) or 1
    for start in range(0, len(data), size):
        connection.chunk(data[start : start + size])
    connection.chunk(half, promised=len(last) if half else None)


def _framed(event: Event, has_name: bool, framing: Framing) -> bytes:
    if isinstance(event, str):
        return framed([(b"data", event.encode())], framing)
    fields = [(b"data", jsonio.compact(event))]
    if has_name:
        fields.insert(0, (b"event", event["type"].encode()))
    return framed(fields, framing)
