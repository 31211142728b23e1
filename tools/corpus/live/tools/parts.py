"""Pieces that the cases of tool servers are made of."""

from corpus.drafts import Runs
from corpus.live.lines import Line, fatal
from corpus.live.writing import check, live
from corpus.parts import ANSWER, out
from ingot_conform.backend import keys
from ingot_conform.live.script import Check, ToolServer
from ingot_conform.suite.builder import agent, call, items, policy, record, ref, tool
from ingot_conform.suite.builder.flows import Object
from ingot_ref.io.jsonio import Json

TIDE = tool("tide.read", params={"port": "string"})
WIND = tool("wind.read")
READ = call(TIDE, {"port": "Falmouth"}, into="answer")
READ_OR_ELSE = call(TIDE, {"port": "Falmouth"}, into="answer", fallback="Unknown.")
NETWORK = policy(network="allow")

CALLING = agent(READ, ANSWER)
ONLINE = agent(READ, ANSWER, policy=NETWORK)
BOTH = agent(READ, call(WIND, into="wind"), out(items(ref("answer"), ref("wind"))), policy=NETWORK)

WITH_TOKEN = {"auth-env": keys.TOOL_TOKEN_VARIABLE}
UP_FRONT = ("refusal",)


def local(*tools: str, **fields: Json) -> ToolServer:
    return ToolServer(tools=tools or ("tide.read",), **fields)


def remote(*tools: str, **fields: Json) -> ToolServer:
    return local(*tools, transport="http", **fields)


def returning(type_: str) -> Object:
    """Emits what a tool gives that is declared to return a `type_`."""
    types = {"Sounding": record(value="int", unit="string")} if "Sounding" in type_ else {}
    return agent(call(tool("depth.read", type_), into="answer"), ANSWER, types=types)


def naming(clause: str, *words: str) -> list[Check]:
    return [check("names", clause, words=list(words))]


def is_refused(document: Object, *servers: ToolServer, checks: list[Check]) -> Runs:
    """The call is never made. Servers may be connected at start-up or when they are needed."""
    results: list[Line] = [fatal()]
    script = live(document, results=results, servers=servers, accepts=UP_FRONT, checks=checks)
    return script.fails_at("n0")
