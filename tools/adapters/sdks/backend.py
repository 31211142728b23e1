"""The reference's adapter, with an SDK in the place of each of its own clients."""

import logging
from functools import partial

from contrary.side import Side, taken, wrapping
from ingot_ref import adapter
from ingot_ref.formats import contract
from ingot_ref.hosts.models.live import HttpProvider
from ingot_ref.hosts.tools import servers
from sdks import calls


def main(family: str, transport: str, argument: str) -> int:
    logging.disable()  # The SDKs would log to stderr, where a failure's text is looked for.
    streams = {"streamed": True, "whole": False}[transport]
    if family == "vercel":
        from sdks.vercel import Sidecar

        ask: calls.Ask = Sidecar().ask
        wraps = []
    else:
        from sdks import python_models
        from sdks.python_mcp import SdkSession

        ask = python_models.ask
        wraps = wrapping(servers.McpTools, "_transport", lambda _, *given: SdkSession(*given))
        wraps += wrapping(servers, "McpSession", lambda _, session, *others: session)
    wraps += wrapping(HttpProvider, "complete", partial(calls.complete, ask, streams))
    vars(adapter)["LIVE_FEATURES"] = (*contract.LIVE_FEATURES, "openai-responses")
    with taken([Side(wraps)]):
        return adapter.main(argument)
