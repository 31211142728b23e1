"""Which server gets a call, and what it gets (MCP binding 0.1 §4-§6)."""

from corpus.drafts import Runs, case
from corpus.live.lines import says
from corpus.live.tools.parts import (
    BOTH,
    CALLING,
    ONLINE,
    READ,
    TIDE,
    WITH_TOKEN,
    is_refused,
    local,
    naming,
    remote,
)
from corpus.live.writing import check, live
from corpus.parts import ANSWER, DONE
from ingot_conform.backend import keys
from ingot_conform.live.script import ToolServer
from ingot_conform.suite.builder import agent, call, literal, loop, tool
from ingot_ref.io.jsonio import Json


def _aliasing(aliases: dict[str, str], *tools: str, **fields: Json) -> ToolServer:
    return local(*tools, settings={"tools": aliases}, **fields)


def _passing(**arguments: tuple[str, Json]) -> Runs:
    """Each argument is given as its type and its value."""
    grant = tool("log.write", params={name: type_ for name, (type_, _) in arguments.items()})
    values = {name: literal(value, type_) for name, (type_, value) in arguments.items()}
    return live(agent(call(grant, values), DONE), results=["ok"]).finishes("done")


@case("mcp.routing", "mcp.calling")
def aliased_tool_is_called_after_the_handshake() -> Runs:
    """A call has the server's name for the tool, and the events keep the Ingot name."""
    results = [says("High at noon.").demanding(name="tides")]
    servers = [_aliasing({"tide.read": "tides"}, "tides")]
    return live(CALLING, results=results, servers=servers).finishes("High at noon.")


@case("mcp.routing")
def alias_wins_over_a_published_name() -> Runs:
    """An alias is applied first, although the server also has a tool of the Ingot name."""
    servers = [_aliasing({"tide.read": "tides"}, "tide.read", "tides")]
    results = [says("Low.").demanding(name="tides")]
    return live(CALLING, results=results, servers=servers).finishes("Low.")


@case("mcp.routing")
def names_are_matched_as_they_are_spelt() -> Runs:
    """Neither letter case nor punctuation is ignored, in an Ingot name or in a server's."""
    published = "get_tides", "Get-Tides/v2", "get-tides/v2", "Wind.Read", "wind.read", "wind_read"
    results = [says("Low.").demanding(name="Get-Tides/v2"), "Calm."]
    servers = [_aliasing({"tide.read": "Get-Tides/v2"}, *published)]
    return live(BOTH, results=results, servers=servers).finishes(["Low.", "Calm."])


@case("mcp.routing")
def server_with_aliases_serves_its_other_names() -> Runs:
    """The published names that no alias covers still route to themselves."""
    servers = [_aliasing({"tide.read": "tides"}, "tides", "wind.read")]
    results = [says("Low.").demanding(name="tides"), "Calm."]
    return live(BOTH, results=results, servers=servers).finishes(["Low.", "Calm."])


@case("mcp.routing")
def two_names_may_share_one_tool() -> Runs:
    """Two Ingot names may be aliases of the same tool of a server."""
    servers = [_aliasing({"tide.read": "gauge", "wind.read": "gauge"}, "gauge")]
    results = [says(value).demanding(name="gauge") for value in ("Low.", "Calm.")]
    return live(BOTH, results=results, servers=servers).finishes(["Low.", "Calm."])


@case("mcp.routing")
def each_call_goes_to_the_server_that_lists_it() -> Runs:
    """With a remote and a local server, each call goes to the one that has its tool."""
    servers = [remote("wind.read", name="mast"), local()]
    results = [says("Low.").demanding(server="toolbox"), "Calm."]
    return live(BOTH, results=results, servers=servers).finishes(["Low.", "Calm."])


@case("mcp.routing")
def tool_that_two_servers_list_is_an_error() -> Runs:
    """Neither the first nor the last of two servers wins a tool, and the failure names both."""
    checks = naming("mcp.routing", "toolbox", "almanac")
    return is_refused(CALLING, local(), local(name="almanac"), checks=checks)


@case("mcp.routing")
def tool_that_two_servers_alias_is_an_error() -> Runs:
    """Two aliases of one Ingot name, on two servers, clash as published names do."""
    first = _aliasing({"tide.read": "tides"}, "tides")
    second = _aliasing({"tide.read": "levels"}, "levels", name="almanac")
    return is_refused(CALLING, first, second, checks=naming("mcp.routing", "toolbox", "almanac"))


@case("mcp.routing")
def dead_alias_lists_what_is_published() -> Runs:
    """An alias of a tool that the server lacks is an error, which lists the tools that it has."""
    server = _aliasing({"tide.read": "tides"}, "ebb_times", "flood_times")
    return is_refused(CALLING, server, checks=naming("mcp.routing", "ebb_times", "flood_times"))


@case("mcp.routing")
def routes_are_built_once() -> Runs:
    """All the calls of an agent go to one process, which is asked for its tools once."""
    checks = [check("connected-once", "mcp.routing")]
    document = agent(READ, call(TIDE, {"port": "Cork"}), ANSWER)
    return live(document, results=["Low.", "High."], checks=checks).finishes("Low.")


@case("mcp.paging")
def tool_on_a_later_page_is_found() -> Runs:
    """A server may list its tools a page at a time, and each page's cursor leads to the next."""
    servers = [local("wind.read", "swell.read", "tide.read", cursors=("b2Zm=", "b2Zn="))]
    return live(CALLING, results=["Low."], servers=servers).finishes("Low.")


@case("mcp.unused-server")
def server_with_only_unused_aliases_is_not_started() -> Runs:
    """A server whose aliases cover no declared tool is never started."""
    servers = [local(), _aliasing({"mail.send": "send"}, "send", name="postman")]
    checks = [check("untouched", "mcp.unused-server", server="postman")]
    return live(CALLING, results=["Low."], servers=servers, checks=checks).finishes("Low.")


@case("mcp.calling")
def arguments_go_by_parameter_name() -> Runs:
    """Arguments are keyed by the declared names, as they are spelt and in whatever order."""
    grant = tool("log.write", params={"to_port": "string", "fromPort": "string", "name": "string"})
    arguments = {"name": "Tern", "fromPort": "Cork", "to_port": "Hull"}
    return live(agent(call(grant, arguments), DONE), results=["ok"]).finishes("done")


@case("mcp.calling")
def arguments_keep_their_types() -> Runs:
    """Numbers, booleans, lists and objects arrive as such, and not as text."""
    return _passing(
        crew=("int", 4),
        draught=("float", -1.234567890125),
        laden=("bool", True),
        cargo=("json", {"hold": [1, {"tin": None}]}),
    )


@case("mcp.calling")
def empty_arguments_are_sent() -> Runs:
    """An argument that is zero, false, empty or null is not left out."""
    return _passing(
        crew=("int", 0),
        laden=("bool", False),
        note=("string", ""),
        cargo=("json", None),
        ports=("string[]", []),
        papers=("json", {}),
    )


@case("mcp.calling", "mcp.framing")
def argument_with_line_breaks_stays_on_one_line() -> Runs:
    """Line breaks, quotes and characters beyond ASCII reach the server unchanged."""
    return _passing(note=("string", ' "Eb\u00e9e\u0301 <&>"\r\n\U0001f30a\\n\u2028 '))


@case("mcp.calling")
def long_argument_is_sent_whole() -> Runs:
    """An argument of some 40,000 characters is not shortened."""
    return _passing(note=("string", "Ebb. Flood. " * 3400))


@case("json.integers", "mcp.calling")
def large_integer_is_sent_exactly() -> Runs:
    """An integer beyond 2^53 reaches the server with every digit."""
    return _passing(ticket=("int", 2**53 + 1))


@case("tools.call")
def same_call_is_made_each_time() -> Runs:
    """A call that repeats the one before it is sent again, and not answered from a cache."""
    return live(agent(loop(2, READ), DONE), results=["Low.", "Rising."]).finishes("done")


@case("mcp.calling")
def input_schema_is_not_enforced() -> Runs:
    """The declaration decides: arguments are not checked, dropped or added by `inputSchema`."""
    schema = {
        "type": "object",
        "properties": {"harbour": {"type": "integer", "default": 1}},
        "required": ["harbour"],
        "additionalProperties": False,
    }
    return live(CALLING, results=["Low."], servers=[local(input_schema=schema)]).finishes("Low.")


@case("mcp.configuration")
def literal_environment_is_refused() -> Runs:
    """A key that the manifest does not have, such as `env`, is an error."""
    return is_refused(CALLING, local(settings={"env": ["DEPTH=34"]}), checks=[])


@case("mcp.unique-name")
def two_servers_of_one_name_are_refused() -> Runs:
    """A server's name is unique within the manifest."""
    return is_refused(CALLING, local(), local("wind.read"), checks=[])


@case("mcp.configuration")
def command_beside_a_url_is_refused() -> Runs:
    """A server has a `command` or a `url`, and neither wins over the other."""
    return is_refused(ONLINE, remote(settings={"command": "no-such-server"}), checks=[])


@case("mcp.configuration")
def pass_env_beside_a_url_is_refused() -> Runs:
    """`pass-env` is not ignored on a remote server, which would never see the variable."""
    return is_refused(ONLINE, remote(settings={"pass-env": [keys.LISTED_VARIABLE]}), checks=[])


@case("mcp.configuration")
def args_beside_a_url_are_refused() -> Runs:
    """`args` is not ignored on a remote server, which has no command line."""
    return is_refused(ONLINE, remote(settings={"args": ["--read-only"]}), checks=[])


@case("mcp.configuration")
def cwd_beside_a_url_is_refused() -> Runs:
    """`cwd` is not ignored on a remote server, which is not started here."""
    return is_refused(ONLINE, remote(settings={"cwd": "out"}), checks=[])


@case("mcp.configuration")
def image_beside_a_url_is_refused() -> Runs:
    """`image` is not ignored on a remote server, which no container would confine."""
    return is_refused(ONLINE, remote(settings={"image": "gauge:1"}), checks=[])


@case("mcp.configuration")
def server_with_no_command_or_url_is_refused() -> Runs:
    """A server that has neither is an error, although another one has the tool."""
    nowhere = remote("wind.read", name="mast", settings={"url": None})
    return is_refused(ONLINE, remote(), nowhere, checks=[])


@case("mcp.configuration")
def auth_env_beside_a_command_is_refused() -> Runs:
    """`auth-env` is not ignored on a server process, which has no header to get it in."""
    return is_refused(CALLING, local(settings=WITH_TOKEN), checks=[])
