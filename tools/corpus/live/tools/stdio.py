"""A server as a child process, and the handshake (MCP binding 0.1 §2-§4)."""

from corpus.drafts import Runs, case
from corpus.live.lines import fatal, fault, says
from corpus.live.tools.parts import (
    BOTH,
    CALLING,
    UP_FRONT,
    is_refused,
    local,
    naming,
)
from corpus.live.writing import check, live
from ingot_conform.backend import keys
from ingot_conform.backend.request_files import OUT
from ingot_conform.live.calls import text_result
from ingot_conform.live.script import ToolReply
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

_LOG = {"method": "notifications/message", "params": {"level": "info", "data": "reading"}}
_WRONG = text_result("Wrong.")
_MORE_THAN_A_PIPE_HOLDS = 2**18


def _after(*messages: Json, **options: Json) -> Runs:
    return live(CALLING, results=[says("Low.", before=messages)], **options).finishes("Low.")


@case("mcp.framing")
def every_message_is_json_rpc() -> Runs:
    """Each line that a server gets is one JSON-RPC 2.0 message, and a notification has no id."""
    return _after(checks=[check("json-rpc", "mcp.framing")])


@case("mcp.framing")
def long_line_is_read_whole() -> Runs:
    """A reply of 256 KiB is one message, although it comes in many reads."""
    return live(CALLING, results=[says("Low.", padding=_MORE_THAN_A_PIPE_HOLDS)]).finishes("Low.")


@case("mcp.framing")
def standard_error_holds_no_reply() -> Runs:
    """A line on a server's standard error is not its reply, even if it looks like one."""
    line = f'{{"jsonrpc":"2.0","id":${{ID}},"result":{jsonio.compact(_WRONG).decode()}}}'
    return live(CALLING, results=[says("Low.", stderr=line)]).finishes("Low.")


@case("mcp.framing")
def standard_error_is_read_meanwhile() -> Runs:
    """A server that logs more than a pipe holds is not left blocked before its reply."""
    results = [says("Low.", stderr_padding=_MORE_THAN_A_PIPE_HOLDS)]
    return live(CALLING, results=results).finishes("Low.")


@case("mcp.stray-output")
def line_that_is_no_message_is_passed_over() -> Runs:
    """Many servers print a banner or a line of their log to standard output."""
    greeting = ToolReply(noise="Gauge server 1.0 is ready")
    results = [says("Low.", noise="reading the gauge")]
    return live(CALLING, results=results, servers=[local(initialize=greeting)]).finishes("Low.")


@case("mcp.notifications")
def notifications_before_a_result_are_passed_over() -> Runs:
    """Notifications, known or not, may come while a call is outstanding."""
    return _after(_LOG, {"method": "notifications/gauge/cleaned"})


@case("mcp.notifications")
def notification_before_the_greeting_is_passed_over() -> Runs:
    """A server's first line need not be its reply to `initialize`."""
    return _after(servers=[local(initialize=ToolReply(before=(_LOG,)))])


@case("mcp.reply-ids")
def result_for_another_id_is_ignored() -> Runs:
    """A result whose id was never sent is not the answer."""
    return _after({"id": 987654, "result": _WRONG})


@case("mcp.reply-ids")
def second_reply_to_an_earlier_request_is_ignored() -> Runs:
    """A result for a request that is already answered is not the answer to this one."""
    return _after({"id": "${EARLIER_ID}", "result": _WRONG})


@case("mcp.reply-ids")
def error_for_another_id_is_ignored() -> Runs:
    """An error whose id was never sent, here a string, does not fail the call."""
    return _after({"id": "stray", "error": {"code": -32603, "message": "Not yours."}})


@case("mcp.server-requests")
def request_from_the_server_is_refused() -> Runs:
    """A server that asks for a completion gets an error with its own id, and the call goes on."""
    params = {"messages": [], "maxTokens": 1}
    request = {"id": "server-1", "method": "sampling/createMessage", "params": params}
    return _after(request, checks=[check("refuses-requests", "mcp.server-requests")])


@case("mcp.own-ids")
def request_with_the_calls_own_id_is_no_reply() -> Runs:
    """Each side numbers its own requests, so one with the awaited id is still a request."""
    request = {"id": "${ID}", "method": "gauge/calibrate"}
    return _after(request, checks=[check("refuses-requests", "mcp.own-ids")])


@case("mcp.deadline")
def notifications_do_not_extend_the_deadline() -> Runs:
    """A call that gets only notifications ends at `timeout-seconds`, naming the method."""
    checks = naming("mcp.deadline", "tools/call")
    results = [fault(instead="notifications", result=text_result("Late."))]
    # The handshake has the same deadline, and must fit into it on a busy machine.
    return live(CALLING, results=results, tool_timeout=2, checks=checks).fails_at("n0")


@case("mcp.deadline")
def handshake_has_a_deadline() -> Runs:
    """A server that does not answer `initialize` fails the run, which names the method."""
    script = live(
        CALLING,
        results=[fatal()],
        servers=[local(initialize=ToolReply(instead="silence"))],
        tool_timeout=1,
        accepts=UP_FRONT,
        checks=naming("mcp.deadline", "initialize"),
    )
    return script.fails_at("n0")


@case("mcp.deadline")
def listing_has_a_deadline() -> Runs:
    """A server that does not answer `tools/list` fails the run, which names the method."""
    script = live(
        CALLING,
        results=[fatal()],
        servers=[local(listing=ToolReply(instead="silence"))],
        tool_timeout=2,
        accepts=UP_FRONT,
        checks=naming("mcp.deadline", "tools/list"),
    )
    return script.fails_at("n0")


@case("mcp.kill")
def server_that_stays_is_killed() -> Runs:
    """A server that ignores the end of its input neither hangs the run nor outlives it."""
    return _after(servers=[local(lingers=True)], checks=[check("not-left-running", "mcp.kill")])


@case("mcp.shutdown")
def servers_are_stopped_by_closing_their_input() -> Runs:
    """When a run finishes, each server sees the end of its input before any signal."""
    script = live(
        BOTH,
        results=["Low.", says("Calm.").demanding(server="mast")],
        servers=[local(), local("wind.read", name="mast")],
        checks=[check("input-closed", "mcp.shutdown")],
    )
    return script.finishes(["Low.", "Calm."])


@case("mcp.shutdown", "mcp.errors")
def failed_run_closes_the_input_too() -> Runs:
    """A run that fails stops its server in the same way, and does not just kill it."""
    results = [fault(result=text_result("fouled", isError=True))]
    checks = [check("input-closed", "mcp.shutdown")]
    return live(CALLING, results=results, checks=checks).fails_at("n0")


@case("mcp.handshake")
def handshake_comes_first() -> Runs:
    """A server gets `initialize`, then `notifications/initialized`, and only then the rest."""
    return _after(checks=[check("handshake", "mcp.handshake")])


@case("mcp.no-capabilities")
def client_advertises_no_capability() -> Runs:
    """A client that will refuse every request does not offer roots, sampling or elicitation."""
    return _after(checks=[check("no-capabilities", "mcp.no-capabilities")])


@case("mcp.revision")
def unknown_revision_is_refused() -> Runs:
    """A server with a revision that nobody has is not used, and the failure names both sides'."""
    checks = [*naming("mcp.revision", "1999-01-01"), check("names-offer", "mcp.revision")]
    return is_refused(CALLING, local(revision="1999-01-01"), checks=checks)


@case("mcp.revision")
def later_revision_is_refused() -> Runs:
    """A revision is one that the client implements, and not merely one that is new enough."""
    return is_refused(CALLING, local(revision="2999-01-01"), checks=[])


@case("mcp.capability")
def server_without_the_tools_capability_is_refused() -> Runs:
    """A server that does not declare `tools` is not called, although it would answer."""
    return is_refused(CALLING, local(has_tools=False), checks=[])


@case("mcp.cwd")
def server_starts_in_the_project() -> Runs:
    """With no `cwd` a server starts in the manifest's folder, wherever the runtime was started."""
    return _after(checks=[check("working-folder", "mcp.cwd", folder=".")])


@case("mcp.cwd")
def cwd_is_relative_to_the_project() -> Runs:
    """A server starts in its `cwd`, which is counted from the manifest's folder."""
    checks = [check("working-folder", "mcp.cwd", folder=OUT)]  # The one folder that is there.
    return _after(servers=[local(settings={"cwd": OUT})], checks=checks)


@case("mcp.pass-env")
def listed_variable_reaches_its_own_server() -> Runs:
    """A variable in `pass-env` reaches that server with its value, and reaches no other."""
    listed, unlisted = [keys.LISTED_VARIABLE], [keys.UNLISTED_VARIABLE]
    script = live(
        BOTH,
        results=["Low.", says("Calm.").demanding(server="mast")],
        servers=[local(settings={"pass-env": listed}), local("wind.read", name="mast")],
        checks=[
            check("environment", "mcp.pass-env", server="toolbox", has=listed, lacks=[]),
            check("environment", "model.secrets", server="toolbox", has=[], lacks=unlisted),
            check("environment", "model.secrets", server="mast", has=[], lacks=listed),
        ],
    )
    return script.finishes(["Low.", "Calm."])


@case("mcp.pass-env")
def listed_variable_may_be_unset() -> Runs:
    """A name in `pass-env` that the operator does not have is no error, and stays unset."""
    unset = [keys.UNSET_VARIABLE]
    checks = [check("environment", "mcp.pass-env", has=[], lacks=unset)]
    return _after(servers=[local(settings={"pass-env": unset})], checks=checks)
