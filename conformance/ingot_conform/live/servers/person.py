"""The person. A runtime posts a gate or a question, and the reply is the decision or the answer."""

from collections.abc import Callable, Sequence

from ingot_conform.live.script import PersonAsk
from ingot_conform.live.servers.connection import Connection
from ingot_conform.live.servers.traffic import Traffic
from ingot_ref.io import jsonio

_LOOK_SECONDS, _LOOKS = 0.002, 1500
"""How long to poll for the asking event. It was written first, but may not have been read yet."""

_ASKING = (b'"approvalRequested"', b'"consultationAsked"')


def serve(
    connection: Connection,
    asks: Sequence[PersonAsk],
    traffic: Traffic,
    events: Callable[[], Sequence[bytes]],
) -> None:
    def next_ask() -> int | None:
        asked = len(traffic.calls("person"))
        return asked if asked < len(asks) else None

    def is_announced() -> bool:
        written = sum(1 for line in events() if any(name in line for name in _ASKING))
        return written > (exchange.call or 0)

    exchange = connection.exchange("person")
    traffic.open(exchange, next_ask)
    ask = PersonAsk(node="", is_announced=False) if exchange.call is None else asks[exchange.call]
    has_waited_in_vain = any(earlier.was_unannounced for earlier in traffic.exchanges)
    if ask.is_announced and not has_waited_in_vain:
        looks = (traffic.wait(is_announced, _LOOK_SECONDS) for _ in range(_LOOKS))
        exchange.was_unannounced = not any(looks)
    said: dict[str, str | bool] = {"node": ask.node}
    if ask.reply is not None:
        said["allowed" if type(ask.reply) is bool else "answer"] = ask.reply
    body = jsonio.compact(said)
    exchange.reply = f"200 {body.decode()}"
    traffic.close(exchange)
    connection.respond(200, body)
