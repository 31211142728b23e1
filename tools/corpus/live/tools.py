"""Calling tools for real: what binds any tool host, and the MCP binding."""

from corpus.drafts import Runs, case
from corpus.live.lines import fault, says
from corpus.live.writing import check, live
from corpus.parts import ANSWER
from ingot_conform.backend import keys
from ingot_conform.live.calls import text_result
from ingot_conform.live.script import ToolServer
from ingot_conform.suite.builder import agent, call, policy, tool

TIDE = tool("tide.read", params={"port": "string"})
CALLING = agent(call(TIDE, {"port": "Falmouth"}, into="answer"), ANSWER)
ONLINE = CALLING | {"policy": policy(network="allow")}


@case("mcp.handshake", "mcp.routing", "mcp.calling")
def aliased_tool_is_called_after_the_handshake() -> Runs:
    """After the handshake, a call has the server's name for the tool, and arguments by name."""
    server = ToolServer(tools=("tides",), settings={"tools": {"tide.read": "tides"}})
    results = [says("High at noon.").demanding(name="tides")]
    checks = [check("handshake", "mcp.handshake")]
    return live(CALLING, results=results, servers=[server], checks=checks).finishes("High at noon.")


@case("mcp.errors")
def tool_that_fails_is_quoted() -> Runs:
    """A result with `isError` ends the run, which names the server and quotes it."""
    results = [fault(result=text_result("the gauge is fouled", isError=True))]
    checks = [check("names", "mcp.errors", words=["toolbox", "the gauge is fouled"])]
    return live(CALLING, results=results, checks=checks).fails_at("n0")


@case("mcp.http")
def remote_session_is_kept_and_ended() -> Runs:
    """Over HTTP the session id and the token are sent, and a 405 to the DELETE is harmless."""
    settings = {"auth-env": keys.TOOL_TOKEN_VARIABLE}
    server = ToolServer(
        transport="http", tools=("tide.read",), delete_status=405, settings=settings
    )
    names = ("accepts-both", "session-echoed", "session-ended", "bearer")
    checks = [check(name, "mcp.http") for name in names]
    return live(ONLINE, results=["Low."], servers=[server], checks=checks).finishes("Low.")
