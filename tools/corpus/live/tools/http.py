"""A server at a URL: Streamable HTTP, its token, and the `network` grant (MCP binding 0.2)."""

from corpus.drafts import Runs, case
from corpus.live.lines import Line, fatal, fault, says
from corpus.live.tools.parts import (
    BOTH,
    NETWORK,
    ONLINE,
    READ,
    READ_OR_ELSE,
    TIDE,
    WITH_TOKEN,
    is_refused,
    naming,
    remote,
)
from corpus.live.writing import TOKEN, check, either, live
from corpus.parts import ANSWER, DONE, MAIN
from ingot_conform.backend import keys
from ingot_conform.live.calls import text_result
from ingot_conform.live.script import Check, ToolReply, ToolServer
from ingot_conform.suite.builder import agent, call, delegate, policy
from ingot_conform.suite.builder.flows import Object
from ingot_ref.io.jsonio import Json

_ECHOED, _ENDED = check("session-echoed", "mcp.session"), check("session-ended", "mcp.session")
_BEARER, _UNSAID = check("bearer", "mcp.token"), check("token-unsaid", "mcp.token")
_UNTOUCHED = check("untouched", "mcp.grant")
_REJECTED = f"The token {TOKEN} has expired."


def _answers(server: ToolServer, *checks: Check, **reply: Json) -> Runs:
    script = live(ONLINE, results=[says("Low.", **reply)], servers=[server], checks=checks)
    return script.finishes("Low.")


def _fails(line: Line, server: ToolServer, *checks: Check, **options: Json) -> Runs:
    return live(ONLINE, results=[line], servers=[server], checks=checks, **options).fails_at("n0")


def _two_servers(first: ToolServer, *checks: Check) -> Runs:
    results = ["Low.", says("Calm.").demanding(server="mast")]
    servers = [first, remote("wind.read", name="mast")]
    return live(BOTH, results=results, servers=servers, checks=checks).finishes(["Low.", "Calm."])


def _not_retried(**reply: Json) -> Runs:
    return _fails(fault(**reply).then(result=text_result("Sent twice.")), remote())


def _granting(*hosts: str) -> Object:
    return agent(READ, ANSWER, policy={"network": {"decision": "allow", "values": hosts}})


@case("mcp.http")
def each_message_is_one_post() -> Runs:
    """Each POST holds one JSON-RPC message, is marked as JSON, and accepts both kinds of reply."""
    return _answers(remote(), check("accepts-both", "mcp.http"), check("json-rpc", "mcp.http"))


@case("mcp.handshake")
def remote_handshake_comes_first() -> Runs:
    """Over HTTP, `notifications/initialized` is delivered before the next request is."""
    return _answers(remote(), check("handshake", "mcp.handshake"))


@case("mcp.http")
def replies_may_be_event_streams() -> Runs:
    """Every reply may be an event, with a keep-alive before it and its data on two lines."""
    return _answers(remote(streams=True))


@case("mcp.http")
def event_stream_may_have_crlf() -> Runs:
    """The lines of a tool server's event stream may end in CRLF."""
    return _answers(remote(streams=True, framing="crlf"))


@case("mcp.http")
def data_needs_no_space() -> Runs:
    """A tool server may write `data:` with no space after it."""
    return _answers(remote(streams=True, framing="no-space"))


@case("mcp.http")
def id_and_retry_are_framing() -> Runs:
    """The `id` and `retry` lines of an event are no part of its message."""
    return _answers(remote(streams=True, framing="fields"))


@case("mcp.http")
def content_type_may_have_a_charset() -> Runs:
    """A `charset` after either content type does not change what the reply is."""
    return _answers(remote(charset=True), before=({"method": "notifications/gauge/cleaned"},))


@case("mcp.http")
def event_stream_is_utf_8() -> Runs:
    """A long event with no `charset` is read whole, and as UTF-8."""
    results = [says("Ebb \u00e9\u2028\U0001f30a", padding=2**18)]
    script = live(ONLINE, results=results, servers=[remote(streams=True)])
    return script.finishes("Ebb \u00e9\u2028\U0001f30a")


@case("mcp.foreign-reply", "mcp.http")
def reply_in_a_stream_is_found_by_its_id() -> Runs:
    """The first result in the stream of a POST is not the answer if it has another id."""
    return _answers(remote(), before=({"id": 987654, "result": text_result("Wrong.")},))


@case("mcp.server-requests", "mcp.http")
def request_in_a_stream_is_refused() -> Runs:
    """A request in an event stream is refused with a POST of its own."""
    checks = check("refuses-requests", "mcp.server-requests"), _ECHOED
    return _answers(remote(), *checks, before=({"id": "server-1", "method": "gauge/calibrate"},))


@case("mcp.deadline")
def remote_call_has_a_deadline() -> Runs:
    """A stream that stays open with no answer ends at the deadline, naming the method."""
    checks = naming("mcp.deadline", "tools/call")
    late = fault(instead="notifications", result=text_result("Late."))
    return _fails(late, remote(), *checks, tool_timeout=2)


@case("mcp.deadline")
def silent_remote_call_has_a_deadline() -> Runs:
    """A POST that gets nothing at all ends at the deadline, and its late reply is not used."""
    checks = naming("mcp.deadline", "tools/call")
    late = fault(instead="silence", result=text_result("Late."))
    return _fails(late, remote(), *checks, tool_timeout=2)


@case("mcp.revision-header")
def requests_name_the_agreed_revision() -> Runs:
    """A server may refuse a request that lacks `mcp-protocol-version`, or misread it."""
    return _answers(remote(), check("revision-sent", "mcp.revision-header"))


@case("mcp.server-named")
def endpoint_that_takes_no_post_is_named() -> Runs:
    """A server that answers `initialize` with 405 is refused, and the failure names it."""
    server = remote(initialize=ToolReply(status=405))
    return is_refused(ONLINE, server, checks=naming("mcp.server-named", "toolbox"))


@case("mcp.session")
def remote_session_is_kept_and_ended() -> Runs:
    """The session id is sent with every later request, and with the DELETE that ends it."""
    return _answers(remote(), _ECHOED, _ENDED)


@case("mcp.session")
def session_id_may_come_with_a_stream() -> Runs:
    """The session id is kept when the reply to `initialize` is an event stream."""
    return _answers(remote(streams=True), _ECHOED)


@case("mcp.session")
def refused_delete_is_harmless() -> Runs:
    """A 405 in reply to the DELETE does not fail the run."""
    return _answers(remote(delete_status=405))


@case("mcp.session")
def server_may_have_no_session() -> Runs:
    """A server that gives out no session id is used without one, and none is made up."""
    return _answers(remote(session=False), _ECHOED)


@case("mcp.session", "mcp.errors")
def failed_run_ends_its_session() -> Runs:
    """The DELETE is sent when the run fails too."""
    return _fails(fault(result=text_result("fouled", isError=True)), remote(), _ENDED)


@case("mcp.session")
def each_server_has_its_own_session() -> Runs:
    """Two remote servers each get their own session id, and their own DELETE."""
    return _two_servers(remote(), _ECHOED, _ENDED)


@case("mcp.expired-session")
def expired_session_is_replaced() -> Runs:
    """If a run goes on after a 404, its next call is made in a new session, and succeeds."""
    flow = READ_OR_ELSE, call(TIDE, {"port": "Cork"}, into="answer", fallback="Unknown."), ANSWER
    document, servers = agent(*flow, policy=NETWORK), [remote()]
    results = [fault(status=404), says("High.").demanding(least=0)]
    return either(
        live(document, results=results, servers=servers).finishes("High."),
        live(document, results=[fatal(status=404)], servers=servers).fails_at("n0"),
    )


@case("mcp.no-retry")
def rejected_call_is_not_sent_again() -> Runs:
    """No status makes a call safe to repeat: not 400, 401, 403, 408, 409 or 425."""
    return [run for status in (400, 401, 403, 408, 409, 425) for run in _not_retried(status=status)]


@case("mcp.no-retry")
def unavailable_server_is_not_asked_again() -> Runs:
    """A call that gets 503 fails, although a second try would succeed."""
    return _not_retried(status=503)


@case("mcp.no-retry")
def call_that_gets_500_is_not_sent_again() -> Runs:
    """A server may fail after its tool has run."""
    return _not_retried(status=500)


@case("mcp.no-retry")
def call_that_gets_502_is_not_sent_again() -> Runs:
    """A gateway may fail after the server behind it has run the tool."""
    return _not_retried(status=502)


@case("mcp.no-retry")
def call_that_gets_504_is_not_sent_again() -> Runs:
    """A gateway may give up while the tool is still running."""
    return _not_retried(status=504)


@case("mcp.no-retry")
def rate_limited_call_is_not_sent_again() -> Runs:
    """A call that gets 429 fails too, unlike a model request."""
    return _not_retried(status=429)


@case("mcp.no-retry")
def call_is_not_sent_again_in_a_new_session() -> Runs:
    """A 404 says that the session has gone, and the call is not repeated in another."""
    return _not_retried(status=404)


@case("mcp.no-retry")
def dropped_call_is_not_sent_again() -> Runs:
    """When the connection drops with no reply, the tool may have run, and is not asked twice."""
    return _not_retried(instead="exit")


@case("mcp.no-retry")
def call_whose_stream_is_cut_is_not_sent_again() -> Runs:
    """A stream that is cut after a notification fails the call, which is not repeated."""
    return _not_retried(instead="exit", before=({"method": "notifications/gauge/cleaned"},))


@case("mcp.token")
def token_is_sent_with_every_request() -> Runs:
    """The value of `auth-env` is the bearer token of each POST, and of the DELETE."""
    return _answers(remote(settings=WITH_TOKEN), _BEARER, _UNSAID)


@case("mcp.token")
def token_goes_only_to_its_own_server() -> Runs:
    """A server with no `auth-env` does not get the token of another."""
    return _two_servers(remote(settings=WITH_TOKEN), _BEARER)


@case("mcp.unset-token")
def server_is_not_used_without_its_token() -> Runs:
    """If the variable of `auth-env` is unset the run fails, and does not go on with no token."""
    server = remote(settings={"auth-env": keys.UNSET_VARIABLE})
    return is_refused(ONLINE, server, checks=naming("mcp.unset-token", keys.UNSET_VARIABLE))


@case("model.secrets", "mcp.token", "mcp.errors")
def token_in_a_protocol_error_is_not_repeated() -> Runs:
    """A token that a JSON-RPC error repeats reaches no event, message or cassette."""
    line = fault(error={"code": -32000, "message": _REJECTED})
    return _fails(line, remote(settings=WITH_TOKEN), _UNSAID)


@case("model.secrets", "mcp.token", "mcp.no-retry")
def token_in_an_error_page_is_not_repeated() -> Runs:
    """A token that the body of a 401 repeats reaches no event or message."""
    return _fails(fault(status=401, error=_REJECTED), remote(settings=WITH_TOKEN), _UNSAID)


@case("mcp.token")
def token_in_a_refused_handshake_is_not_repeated() -> Runs:
    """A token that the refusal of `initialize` repeats is in no message, before any event."""
    refusal = ToolReply(error={"code": -32000, "message": _REJECTED})
    return is_refused(ONLINE, remote(settings=WITH_TOKEN, initialize=refusal), checks=[_UNSAID])


@case("model.secrets", "mcp.token", "mcp.errors")
def token_in_an_absorbed_failure_is_not_recorded() -> Runs:
    """A token that a failing tool repeats is in neither `fallbackTaken` nor the cassette's row."""
    script = live(
        agent(READ_OR_ELSE, ANSWER, policy=NETWORK),
        results=[fault(result=text_result(_REJECTED, isError=True))],
        servers=[remote(settings=WITH_TOKEN)],
        records=True,
        checks=[_UNSAID],
    )
    return script.finishes("Unknown.")


@case("mcp.grant")
def no_network_rule_admits_no_remote_server() -> Runs:
    """With no `network` rule a remote server is not reached, whatever else is allowed."""
    document = agent(READ, ANSWER, policy=policy(external_write="allow"))
    return is_refused(document, remote(), checks=[_UNTOUCHED])


@case("mcp.grant")
def network_deny_admits_no_remote_server() -> Runs:
    """Under `network deny` a remote server is not reached, not even for its list of tools."""
    document = agent(READ, ANSWER, policy=policy(network="deny"))
    return is_refused(document, remote(), checks=[_UNTOUCHED])


@case("mcp.grant")
def listed_host_is_admitted() -> Runs:
    """A host is admitted from any place in the list, and its port is no part of it."""
    document = _granting("tides.example", "127.0.0.1")
    return live(document, results=["Low."], servers=[remote()]).finishes("Low.")


@case("mcp.grant")
def part_of_a_host_admits_nothing() -> Runs:
    """A granted host that is only the start or the end of the server's does not admit it."""
    document = _granting("27.0.0.1", "127.0.0", "127.0.0.10")
    return is_refused(document, remote(), checks=[_UNTOUCHED])


@case("mcp.grant")
def refusal_says_what_is_granted() -> Runs:
    """The refusal names the agent, the server, the URL and the hosts that the policy grants."""
    words = MAIN.rpartition(".")[2], "toolbox", "http://127.0.0.1:0/mcp/0", "tides.example"
    checks = [_UNTOUCHED, *naming("mcp.grant", *words)]
    return is_refused(_granting("tides.example"), remote(), checks=checks)


@case("mcp.grant")
def refusal_names_both_ways_out() -> Runs:
    """The refusal speaks of the `network` grant, and of giving the server a `command`."""
    checks = naming("mcp.grant", "network", "command")
    return is_refused(_granting("tides.example"), remote(), checks=checks)


@case("mcp.grant")
def sub_agent_is_admitted_by_its_own_grant() -> Runs:
    """A sub-agent that allows `network` uses a remote server, though its caller may not."""
    callee = agent(READ, ANSWER, name="conformance.Scout", policy=NETWORK)
    document = agent(delegate("conformance.Scout", into="answer"), ANSWER)
    return live(document, agents=[callee], results=["Low."], servers=[remote()]).finishes("Low.")


@case("mcp.grant")
def fallback_does_not_absorb_the_refusal() -> Runs:
    """A fallback does not stand in for a server that the policy keeps the agent from."""
    document = agent(READ_OR_ELSE, ANSWER, policy=policy(network="deny"))
    return is_refused(document, remote(), checks=[_UNTOUCHED])


@case("mcp.grant")
def callers_grant_does_not_admit_its_sub_agent() -> Runs:
    """A sub-agent that denies `network` makes no call to a server that its caller may use."""
    callee = agent(READ, ANSWER, name="conformance.Scout", policy=policy(network="deny"))
    script = live(
        agent(delegate("conformance.Scout"), DONE, policy=NETWORK),
        agents=[callee],
        results=[fatal()],
        servers=[remote()],
        accepts=("policy-first",),
    )
    return script.fails_at("n0")
