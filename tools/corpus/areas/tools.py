"""Calling a tool, and checking what it returns."""

from collections.abc import Callable

from corpus.drafts import Runs, Script, case, run
from corpus.parts import ANSWER, CLOCK, DONE, FALSY, MAIN, calling, changing, out
from ingot_conform.suite.builder import (
    ToolFailure,
    agent,
    call,
    given,
    items,
    parallel,
    policy,
    record,
    ref,
    tool,
)
from ingot_conform.suite.builder.flows import Object
from ingot_ref.errors import MalformedIr, ReplayMismatch, ToolError
from ingot_ref.io.jsonio import Json

_HIT = {"hit": record(title="string", rank="int")}
_WRITE = tool("files.write", "file", ["filesystem_write"], {"path": "string"})


def _rejects(type_: str, result: Json) -> Runs:
    return calling(type_, result, types=_HIT).fails(ToolError, "n0", never="toolCall")


def _with_row(edit: Callable[[Object], object]) -> Script:
    document = agent(call(tool("probe.read", "json")), DONE)
    return run(document, results=["noon"], edit_cassette=edit, accepts=("ill-formed",))


@case("tools.call")
def result_is_bound() -> Runs:
    """A tool's result is bound, and the call costs a step and no tokens."""
    hits = [{"rank": 1, "title": "Tides"}]
    return calling("hit[]", hits, types=_HIT).finishes(hits, steps=1, usage=(0, 0))


@case("tools.arguments", "tools.call")
def arguments_are_evaluated() -> Runs:
    """A tool gets the values of its arguments, here an input and an earlier result."""
    grant = tool("tide.read", params={"port": "string", "at": "string"})
    flow = call(CLOCK, into="now"), call(grant, {"port": given("port"), "at": ref("now")}), DONE
    document = agent(*flow, inputs={"port": "string"})
    hashed = [
        [MAIN, "mcp:clock.read", "string"],
        [MAIN, "mcp:tide.read", "string", "at", '"noon"', "port", '"Cork"'],
    ]
    script = run(document, inputs={"port": "Cork"}, results=["noon", "high"])
    return script.finishes("done", hashed=hashed)


@case("tools.call", "tools.validated")
def each_tool_has_its_own_type() -> Runs:
    """Of two tools, each call is checked and hashed by the signature of its own."""
    flow = call(tool("a.count", "int"), into="a"), call(tool("a.count_all", "bool"), into="b")
    return run(agent(*flow, out(items(ref("a"), ref("b")))), results=[1, True]).finishes([1, True])


@case("tools.value-or-error")
def falsy_results() -> Runs:
    """Zero, the empty string, false and empty containers are results."""
    results = [value for value in FALSY if value is not None]
    body = call(tool("probe.read", "json"), into="got")
    document = agent(parallel(items(*range(len(results))), "n", body, into="answer"), ANSWER)
    return run(document, results=results).finishes(results)


@case("tools.value-or-error", "types.json")
def null_result() -> Runs:
    """A recorded `value` of null is the result of a `json` tool."""
    return calling("json", None).finishes(None)


@case("tools.call")
def result_is_not_unwrapped() -> Runs:
    """A result with keys such as `value`, `error` or `content` is only data."""
    result = {"content": [], "error": "none", "isError": True, "value": 1}
    return calling("json", result).finishes(result)


@case("tools.validated", "types.no-coercion")
def result_of_the_wrong_type() -> Runs:
    """A result of `"7"` is not an `int`, and gets no `toolCall`."""
    return _rejects("int", "7")


@case("tools.validated", "types.no-coercion")
def result_is_not_made_text() -> Runs:
    """An object is not printed to pass for a `text`."""
    return _rejects("text", {"body": "hi"})


@case("tools.validated")
def result_is_null() -> Runs:
    """A tool that is declared to return a `string` may not return null."""
    return _rejects("string", None)


@case("tools.validated", "types.record", "types.list")
def result_is_checked_all_the_way_down() -> Runs:
    """A missing field in the second record of a result is an error."""
    return _rejects("hit[]", [{"rank": 1, "title": "Tides"}, {"title": "Winds"}])


@case("tools.validated", "types.file")
def result_is_not_a_file() -> Runs:
    """A bare path is not the `file` that the tool declares."""
    return _rejects("file", "out/a.txt")


@case("tools.validated")
def unused_result_is_checked() -> Runs:
    """A result is checked even when the node has no `binding`."""
    return run(agent(call(CLOCK), DONE), results=[12]).fails(ToolError, "n0")


@case("tools.recorded-error")
def recorded_error() -> Runs:
    """A recorded failure ends the run, with no `toolCall`."""
    return calling("json", ToolFailure()).fails(ToolError, "n0", never="toolCall")


@case("tools.recorded-error")
def recorded_error_with_no_text() -> Runs:
    """An `error` that is the empty string is still a failure."""
    document = agent(call(tool("probe.read", "json")), DONE)
    script = run(document, results=[ToolFailure()], edit_cassette=changing("toolCalls", error=""))
    return script.fails(ToolError, "n0")


@case("tools.empty-row")
def row_with_neither() -> Runs:
    """A row that has neither `value` nor `error` is not taken for null."""
    script = _with_row(lambda cassette: cassette["toolCalls"][0].pop("value"))
    return script.fails(ReplayMismatch, "n0")


@case("tools.no-host", "cassettes.exhausted")
def nothing_serves_the_call() -> Runs:
    """With no recorded result, a call is neither skipped nor answered with null."""
    script = run(agent(call(tool("barometer.read", "json")), DONE))
    return script.fails(ReplayMismatch, "n0", "barometer.read")


@case("startup.node-fields")
def undeclared_tool() -> Runs:
    """A tool that is not among the document's `tools` is not called, although it was recorded."""
    declared = agent(call(CLOCK), DONE)
    undeclared = {key: value for key, value in declared.items() if key != "tools"}
    return run(undeclared, recorded={"document": declared}, results=["noon"]).fails(
        MalformedIr, "n0"
    )


@case("tools.no-effect", "tools.binary")
def replayed_write_writes_nothing() -> Runs:
    """A replayed write hands back its recorded handle, and no such file appears."""
    flow = call(_WRITE, {"path": "copy.txt"}, into="saved"), out(ref("saved", "path"), "text")
    document = agent(*flow, policy=policy(filesystem_write="allow"))
    return run(document, results=[{"path": "copy.txt"}]).finishes("copy.txt")


@case("tools.binary", "types.bytes")
def bytes_pass_between_tools() -> Runs:
    """A `bytes` goes from one tool to the next as its base64 text."""
    store = tool("blob.store", params={"data": "bytes"})
    flow = call(tool("camera.shoot", "bytes"), into="photo"), call(store, {"data": ref("photo")})
    hashed = [
        [MAIN, "mcp:camera.shoot", "bytes"],
        [MAIN, "mcp:blob.store", "string", "data", '"+/8="'],
    ]
    return run(agent(*flow, DONE), results=["+/8=", "kept"]).finishes("done", hashed=hashed)


@case("types.file-fields", "tools.binary")
def file_passes_between_tools() -> Runs:
    """A `file` goes from one tool to the next with all its fields."""
    send = tool("mail.attach", params={"what": "file"})
    flow = call(tool("chart.draw", "file"), into="chart"), call(send, {"what": ref("chart")})
    hashed = [
        [MAIN, "mcp:chart.draw", "file"],
        [MAIN, "mcp:mail.attach", "string", "what", '{"path":"a.png","size":3}'],
    ]
    script = run(agent(*flow, DONE), results=[{"size": 3, "path": "a.png"}, "sent"])
    return script.finishes("done", hashed=hashed)


@case("tools.ambiguous-row")
def row_with_value_and_error() -> Runs:
    """A row that has both `value` and `error` is not served."""
    edit = changing("toolCalls", error="it broke")
    document = agent(call(CLOCK), DONE)
    script = run(document, results=["noon"], edit_cassette=edit, accepts=("ill-formed",))
    return script.fails(ReplayMismatch, "n0")
