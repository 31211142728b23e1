"""Live models, over HTTP.

routing.py    which provider answers a request
live.py       one provider: its model, its key, and how a reply becomes a value
transport.py  the one rule for timeouts, retries and error statuses
schema.py     the JSON Schema of a response type
exchange.py   what `anthropic.py`, `openai.py` and `google.py` each translate to and from
"""

from ingot_ref.providers.live import HttpProvider
from ingot_ref.providers.routing import RoutingProvider

__all__ = ["HttpProvider", "RoutingProvider"]
