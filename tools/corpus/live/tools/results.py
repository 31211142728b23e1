"""Which part of a result is the value, and how a call fails (MCP binding 0.1 §7, §8)."""

from corpus.drafts import Runs, case
from corpus.live.lines import fault, says
from corpus.live.tools.parts import (
    CALLING,
    READ_OR_ELSE,
    TIDE,
    is_refused,
    local,
    naming,
    returning,
)
from corpus.live.writing import check, live
from corpus.parts import ANSWER, out
from ingot_conform.live.calls import text_result
from ingot_conform.live.script import ToolReply
from ingot_conform.suite.builder import agent, call, items, ref, tool
from ingot_ref.io.jsonio import Json

_IMAGE = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
_AUDIO = {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}
_RESOURCE = {"type": "resource", "resource": {"uri": "chart:falmouth", "text": "Wrong."}}
_LINK = {"type": "resource_link", "uri": "chart:cork", "name": "Cork"}
_SOUNDING = {"unit": "m", "value": 34}
_FOULED = text_result("the gauge is fouled", isError=True)
_MALFORMED = {"code": -32602, "message": "No such port."}


def _gives(type_: str, value: Json, result: Json) -> Runs:
    return live(returning(type_), results=[says(value, result=result)]).finishes(value)


def _each_gives(*calls: tuple[str, Json, Json]) -> Runs:
    """One call for each type, value and result."""
    names = [f"v{number}" for number in range(len(calls))]
    flow = [call(tool(f"{n}.read", c[0]), into=n) for n, c in zip(names, calls, strict=True)]
    results = [says(value, result=result) for _, value, result in calls]
    document = agent(*flow, out(items(*map(ref, names))))
    return live(document, results=results).finishes([value for _, value, _ in calls])


def _fails(type_: str, result: Json, **options: Json) -> Runs:
    return live(returning(type_), results=[fault(result=result)], **options).fails_at("n0")


def _both(text: str, structured: Json) -> Json:
    return text_result(text, structuredContent=structured)


def _blocks(*blocks: Json, **more: Json) -> Json:
    content = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
    return {"content": content, **more}


@case("mcp.prose-results")
def text_is_bound_verbatim() -> Runs:
    """Text is not trimmed, and its line ends and characters are kept."""
    text = "\n  High\r\nat n\u00f6on \U0001f30a\u2028 e\u0301 &amp; \x1b[0m\0 \n"
    return _gives("text", text, text_result(text))


@case("mcp.prose-results")
def long_text_is_bound_whole() -> Runs:
    """A result of some 40,000 characters is not shortened."""
    text = "Ebb. Flood. " * 3400
    return _gives("text", text, text_result(text))


@case("mcp.prose-results")
def text_that_looks_like_json_is_not_parsed() -> Runs:
    """For each of the four textual types, a text that happens to be JSON stays that text."""
    texts = {"string": '"Low."', "text": '{"value": "Low."}', "markdown": "[1]", "bytes": "1234"}
    return _each_gives(*((type_, text, text_result(text)) for type_, text in texts.items()))


@case("mcp.prose-results")
def string_is_the_text_beside_a_structured_result() -> Runs:
    """A `string` is the text, beside the `result` wrapper that many servers add."""
    return _gives("string", "hello", _both("hello", {"result": "hello"}))


@case("mcp.prose-results")
def string_is_the_text_beside_a_structured_value() -> Runs:
    """A `string` is the text even where `structuredContent.value` is another string."""
    return _gives("string", "hello", _both("hello", {"value": "Wrong."}))


@case("mcp.prose-results")
def string_is_the_text_beside_a_structured_null() -> Runs:
    """A `structuredContent` of null does not displace the text."""
    return _gives("string", "hello", _both("hello", None))


@case("mcp.prose-results")
def prose_is_the_text_beside_a_structured_value() -> Runs:
    """`text`, `markdown` and `bytes` never come from `structuredContent` either."""
    result = _both("Ebbs", {"value": "Rise"})
    return _each_gives(*((type_, "Ebbs", result) for type_ in ("text", "markdown", "bytes")))


@case("mcp.typed-results")
def record_is_the_structured_content() -> Runs:
    """A record is `structuredContent` whole, with its `value` field, whatever the text says."""
    return _gives("Sounding", _SOUNDING, _both('{"unit":"ft","value":1}', _SOUNDING))


@case("mcp.typed-results")
def record_may_come_as_text() -> Runs:
    """With no `structuredContent`, a record is the text parsed as JSON."""
    return _gives("Sounding", _SOUNDING, text_result(' {"value": 34, "unit": "m"}\n'))


@case("mcp.typed-results")
def json_is_not_unwrapped() -> Runs:
    """A `json` result is `structuredContent` whole, even if its only key is `value`."""
    return _gives("json", {"value": 34}, _both("34", {"value": 34}))


@case("mcp.typed-results")
def empty_structured_content_is_a_value() -> Runs:
    """An empty `structuredContent` is there, so the text is not read in its place."""
    return _gives("json", {}, _both("[1]", {}))


@case("mcp.typed-results")
def file_is_the_structured_content() -> Runs:
    """A `file` is the handle in `structuredContent`, and not the sentence beside it."""
    return _gives("file", {"path": "log.md"}, _both("Wrote 9 bytes.", {"path": "log.md"}))


@case("mcp.typed-results")
def scalars_and_lists_are_under_value() -> Runs:
    """A scalar or a list is `structuredContent.value`, whatever the text says."""
    return _each_gives(
        ("int", 34, _both("1", {"value": 34})),
        ("string[]", ["Cork"], _both("One port.", {"value": ["Cork"]})),
    )


@case("mcp.typed-results")
def falsy_value_is_a_value() -> Runs:
    """A `value` of zero, false or the empty list is there, so the text is not read."""
    return _each_gives(
        ("int", 0, _both("1", {"value": 0})),
        ("bool", False, _both("true", {"value": False})),
        ("int[]", [], _both("[1]", {"value": []})),
    )


@case("mcp.typed-results")
def scalars_and_lists_may_come_as_text() -> Runs:
    """With no `structuredContent`, a scalar, a list or `json` is the text parsed as JSON."""
    return _each_gives(
        ("int", 34, text_result("34")),
        ("float", 1.5, text_result("1.5\n")),
        ("bool", False, text_result("false")),
        ("string[]", ["Cork"], text_result('["Cork"]')),
        ("json", "Low.", text_result('"Low."')),
    )


@case("json.integers", "mcp.typed-results")
def large_integer_result_is_exact() -> Runs:
    """An integer beyond 2^53 keeps every digit, from `structuredContent` and from the text."""
    large = 2**53 + 1
    return _each_gives(
        ("int", large, _both("", {"value": large})), ("int", large, text_result(str(large)))
    )


@case("mcp.typed-results")
def file_may_come_as_text() -> Runs:
    """With no `structuredContent`, a `file` is the text parsed as JSON, and not a path."""
    return _gives("file", {"path": "log.md"}, text_result('{"path": "log.md"}'))


@case("mcp.python-results")
def list_from_the_python_sdk_is_read_whole() -> Runs:
    """The official Python SDK sends a list under `result`, beside one text block for each item."""
    return _gives(
        "int[]", [1, 2, 3], _blocks("1", "2", "3", structuredContent={"result": [1, 2, 3]})
    )


@case("mcp.typed-results")
def text_blocks_are_joined_in_order() -> Runs:
    """Every text block is read, in order. Any whitespace may join them."""
    return _gives("int[]", [1, 2, 3], _blocks("[1,", "2,", "3]"))


@case("mcp.typed-results")
def text_is_not_unwrapped() -> Runs:
    """Only `structuredContent` has a wrapper, so a text that holds one is no `int`."""
    return _fails("int", text_result('{"value":34}'))


@case("mcp.typed-results")
def text_that_is_not_json_is_no_json() -> Runs:
    """A text that does not parse fails a `json` call, and is not bound as a string."""
    return _fails("json", text_result("High at noon."))


@case("mcp.typed-results", "tools.validated")
def wrong_value_does_not_yield_to_the_text() -> Runs:
    """The source is chosen before the type is checked, so a fitting text does not mend it."""
    return _fails("int", _both("34", {"value": "34"}))


@case("mcp.other-content")
def other_content_beside_text_is_ignored() -> Runs:
    """An image, a resource and a link to one add nothing to the text, and do not fail the call."""
    return _gives("text", "Low.", _blocks(_IMAGE, "Low.", _RESOURCE, _LINK))


@case("mcp.other-content")
def other_content_beside_structured_content_is_ignored() -> Runs:
    """With `structuredContent`, a result needs no text block."""
    return _gives("Sounding", _SOUNDING, _blocks(_IMAGE, structuredContent=_SOUNDING))


@case("mcp.unknown-content")
def unknown_kind_of_content_is_ignored() -> Runs:
    """A kind of block from a later revision of MCP does not fail a result that has text."""
    return _gives("text", "Low.", _blocks({"type": "chart", "points": [3, 5]}, "Low."))


@case("mcp.other-content")
def only_other_content_is_an_error() -> Runs:
    """An image and a sound alone are not an empty text, and the failure names both kinds."""
    checks = naming("mcp.other-content", "image", "audio")
    return _fails("text", _blocks(_IMAGE, _AUDIO), checks=checks)


@case("mcp.empty-results")
def empty_result_is_empty_prose() -> Runs:
    """A result with no content is the empty string for `text` and `markdown`."""
    return _each_gives(("text", "", _blocks()), ("markdown", "", _blocks()))


@case("mcp.empty-results")
def empty_result_is_no_json() -> Runs:
    """A result with no content fails a `json` call, and is neither null nor an empty string."""
    return _fails("json", _blocks())


@case("mcp.empty-results")
def empty_result_is_no_list() -> Runs:
    """A result with no content is not the empty list."""
    return _fails("string[]", _blocks())


@case("mcp.errors")
def tool_that_fails_is_quoted() -> Runs:
    """A result with `isError` ends the run, which quotes the server."""
    checks = naming("mcp.errors", "the gauge is fouled")
    return live(CALLING, results=[fault(result=_FOULED)], checks=checks).fails_at("n0")


@case("mcp.errors")
def error_flag_wins_over_a_fitting_value() -> Runs:
    """A result with `isError` fails, although its `structuredContent` is of the type."""
    return _fails("int", _FOULED | {"structuredContent": {"value": 0}})


@case("mcp.errors")
def error_flag_may_be_false() -> Runs:
    """A result with `isError: false` is a success, whatever its text begins with."""
    return _gives("string", "Error: none.", text_result("Error: none.", isError=False))


@case("mcp.errors", "fallback.taken")
def server_is_used_again_after_its_tool_fails() -> Runs:
    """A fallback absorbs `isError`, and the same process then answers the next call."""
    document = agent(READ_OR_ELSE, call(TIDE, {"port": "Cork"}), ANSWER)
    checks = [check("connected-once", "mcp.routing")]
    script = live(document, results=[fault(result=_FOULED), "Low."], checks=checks)
    return script.finishes("Unknown.")


@case("mcp.errors")
def protocol_error_names_the_tool_and_the_code() -> Runs:
    """A JSON-RPC error ends the run, which names the tool and the code."""
    checks = naming("mcp.errors", "tide.read", "32602")
    return live(CALLING, results=[fault(error=_MALFORMED)], checks=checks).fails_at("n0")


@case("mcp.errors", "tools.validated")
def result_of_another_type_names_the_type() -> Runs:
    """A result that does not match ends the run, which names the declared type."""
    return _fails("Sounding", text_result("[34]"), checks=naming("mcp.errors", "Sounding"))


@case("mcp.errors")
def command_that_cannot_start_is_named() -> Runs:
    """A command that does not exist fails the run, which names it."""
    server = local(settings={"command": "no-such-tide-server"})
    return is_refused(CALLING, server, checks=naming("mcp.errors", "no-such-tide-server"))


@case("mcp.errors")
def server_that_dies_in_the_handshake_is_quoted() -> Runs:
    """When a server exits before it answers `initialize`, the failure has its standard error."""
    server = local(initialize=ToolReply(instead="exit", stderr="no gauge is fitted"))
    return is_refused(CALLING, server, checks=naming("mcp.errors", "no gauge is fitted"))


@case("mcp.errors")
def server_that_dies_in_a_call_is_quoted() -> Runs:
    """When a server exits in a call, the failure has the end of its long standard error."""
    results = [fault(instead="exit", stderr="the gauge is lost", stderr_padding=2**14)]
    checks = naming("mcp.errors", "the gauge is lost")
    return live(CALLING, results=results, checks=checks).fails_at("n0")


_NAMED = naming("mcp.server-named", "toolbox")


@case("mcp.server-named", "mcp.errors")
def tool_that_fails_names_its_server() -> Runs:
    """The failure for `isError` says which server it came from."""
    return live(CALLING, results=[fault(result=_FOULED)], checks=_NAMED).fails_at("n0")


@case("mcp.server-named", "mcp.errors")
def protocol_error_names_its_server() -> Runs:
    """The failure for a JSON-RPC error says which server it came from."""
    return live(CALLING, results=[fault(error=_MALFORMED)], checks=_NAMED).fails_at("n0")


@case("mcp.server-named", "mcp.typed-results")
def unreadable_result_names_its_server() -> Runs:
    """The failure for a text that does not parse says which server it came from."""
    return _fails("int", text_result("Deep."), checks=_NAMED)


@case("mcp.server-named", "tools.validated")
def result_of_another_type_names_its_server() -> Runs:
    """The failure for a value of the wrong type says which server it came from."""
    return _fails("int", text_result("true"), checks=_NAMED)


@case("mcp.server-named", "mcp.errors")
def server_that_dies_is_named() -> Runs:
    """The failure for a process that exits without a word says which server that was."""
    return live(CALLING, results=[fault(instead="exit")], checks=_NAMED).fails_at("n0")


@case("mcp.server-named")
def server_that_refuses_the_handshake_is_named() -> Runs:
    """An error in reply to `initialize` fails the run, which says which server sent it."""
    server = local(initialize=ToolReply(error={"code": -32603, "message": "Not ready."}))
    return is_refused(CALLING, server, checks=_NAMED)
