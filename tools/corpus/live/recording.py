"""Cassettes and snapshots that a runtime writes, read by the reference and by itself.

Every recording is held to the rows of the case's own cassette, and replayed by the reference.
"""

from corpus.drafts import Runs, case
from corpus.live.lines import fault, says
from corpus.live.writing import LiveScript, check, either, live
from corpus.parts import ANSWER, CLOCK, DONE, dollars, out, price
from ingot_conform.live.calls import text_result
from ingot_conform.live.script import Hold, ToolServer
from ingot_conform.suite.builder import (
    agent,
    ask,
    call,
    checkpoint,
    consult,
    delegate,
    emit,
    given,
    items,
    loop,
    parallel,
    policy,
    read,
    record,
    ref,
    text,
    tool,
    write,
)
from ingot_conform.suite.builder.flows import Object
from ingot_ref.io.jsonio import Json
from ingot_ref.usage import Usage

_DEPTH = tool("depth.read", "int", params={"port": "string"})
_DEPTH_OR_ZERO = call(_DEPTH, {"port": "Cork"}, into="answer", fallback=0)
_HUMAN = policy(human="allow")
_STOP = checkpoint("halfway")
_RESUMED_BY_THE_REFERENCE = [check("reference-resumes", "resumption.shared")]


def _recorded(document: Object, value: Json, **options: Json) -> Runs:
    return live(document, records=True, **options).finishes(value)


def _also_replayed(document: Object, value: Json, **options: Json) -> Runs:
    script = live(document, records=True, **options)
    return script.finishes(value) + script.replayed().finishes(value)


@case("cassettes.recording")
def recording_replays_here_and_on_the_reference() -> Runs:
    """A recorded answer is the unwrapped value, and both runtimes replay it to the same events."""
    return _also_replayed(agent(ask("How deep?", "int", into="answer"), ANSWER), 34, answers=[34])


@case("cassettes.recording")
def inputs_are_recorded() -> Runs:
    """The cassette holds every input, also one that no request uses."""
    inputs = {"port": "string", "crew": "int"}
    document = agent(ask(text("Tides at ", given("port"))), DONE, inputs=inputs)
    return _recorded(document, "done", inputs={"port": "Cork", "crew": 0}, answers=["Low."])


@case("cassettes.recording")
def each_row_has_its_own_usage_and_model() -> Runs:
    """A row has what its own reply reported, and neither a running total nor the pinned model."""
    answers = [
        says("Cork", usage=Usage(11, 3), model="stub-1"),
        says("Low.", usage=Usage(40, 7), model="stub-2"),
    ]
    document = agent(ask("Which port?"), ask("Which tide?"), DONE)
    return _recorded(document, "done", answers=answers)


@case("cassettes.recording")
def digest_covers_system_and_context() -> Runs:
    """The recorded digest is that of the whole request, so the reference accepts the row."""
    arguments = {"system": "Be brief.", "context": {"port": "Cork", "berth": 4}}
    document = agent(ask("Which tide?", args=arguments, into="answer"), ANSWER)
    return _recorded(document, "Low.", answers=["Low."])


@case("cassettes.recording")
def answers_are_recorded_as_values() -> Runs:
    """A row holds the value that was bound: prose verbatim, and a record with its `value` field."""
    flow = ask("Say it.", into="prose"), ask("Sound it.", "Sounding", into="sounding")
    values = [' {"value": "\u00e9"}\n', {"value": 0}]
    types = {"Sounding": record(value="int")}
    document = agent(*flow, out(items(ref("prose"), ref("sounding"))), types=types)
    return _recorded(document, values, answers=values)


@case("json.integers", "cassettes.recording")
def numbers_are_recorded_exactly() -> Runs:
    """An integer past 2^53 and a long fraction keep every digit, as inputs and as answers."""
    value = {"depth": 0.1 + 0.2, "ticket": 2**53 + 1}
    document = agent(ask("Read it.", "json", into="answer"), ANSWER, inputs={"log": "json"})
    return _recorded(document, value, inputs={"log": value}, answers=[value])


@case("cassettes.recording")
def long_answer_is_recorded_whole() -> Runs:
    """A row is no excerpt, and nothing in it is masked for looking like a key."""
    answer = "Bearer abcdefgh12345678, token=sk-abcdefghij0123456789. " + "Salt. " * 6700
    return _recorded(agent(ask("Read it.", into="answer"), ANSWER), answer, answers=[answer])


@case("cassettes.recording")
def same_request_is_recorded_each_time() -> Runs:
    """Two calls with one digest have a row each."""
    return _recorded(agent(loop(2, ask("Which tide?")), DONE), "done", answers=["Low.", "High."])


@case("cassettes.recording")
def retried_request_is_recorded_once() -> Runs:
    """A request that is rate-limited and then answered has one row, if it is retried at all."""
    document = agent(ask("Which tide?", into="answer"), ANSWER)
    answer = says("Low.", status=429).then().demanding(most=None)
    retried = _recorded(document, "Low.", answers=[answer], dialect="any")
    return either(retried, live(document, answers=[fault(status=429)]).fails_at("n0"))


@case("cassettes.recording")
def run_with_no_call_is_recorded() -> Runs:
    """A run that asks nothing still leaves a cassette that replays."""
    return _recorded(agent(DONE), "done")


@case("cassettes.recording")
def sub_agent_is_recorded_in_the_same_lists() -> Runs:
    """A sub-agent's rows stand between its caller's, and its tool call has its own digest."""
    flow = ask("How deep?"), call(_DEPTH, {"port": "Cork"}), DONE
    callee = agent(*flow, name="conformance.Scout")
    document = agent(ask("Which port?"), delegate("conformance.Scout"), ask("Sail?"), DONE)
    answers = ["Cork", "Deep.", "Yes."]
    return _recorded(document, "done", agents=[callee], answers=answers, results=[34])


@case("cassettes.recording")
def tool_result_is_recorded() -> Runs:
    """The reference replays a tool's result from the backend's recording."""
    return _recorded(agent(call(CLOCK, into="answer"), ANSWER), "noon", results=["noon"])


@case("cassettes.recording")
def falsy_tool_results_are_recorded() -> Runs:
    """A result of zero or the empty string has its `value`, and not the server's envelope."""
    flow = call(_DEPTH, {"port": "Cork"}, into="depth"), call(CLOCK, into="time")
    document = agent(*flow, out(items(ref("depth"), ref("time"))))
    return _recorded(document, [0, ""], results=[0, ""])


@case("cassettes.recording")
def null_tool_result_is_recorded() -> Runs:
    """A result of null is the row's `value`, since a row has either that or an `error`."""
    document = agent(call(tool("log.read", "json"), into="answer"), ANSWER)
    return _recorded(document, None, results=[None])


@case("cassettes.recording")
def aliased_tool_is_recorded_by_its_ingot_name() -> Runs:
    """A row has the name that the artifact declares, and not the server's name for the tool."""
    server = ToolServer(tools=("now",), settings={"tools": {"clock.read": "now"}})
    results = [says("noon").demanding(name="now")]
    return _recorded(agent(call(CLOCK), DONE), "done", results=results, servers=[server])


@case("cassettes.recording")
def each_list_is_numbered_by_itself() -> Runs:
    """Model and tool calls that alternate go into two lists, each counted from zero."""
    sounding = call(_DEPTH, {"port": ref("port")})
    document = agent(ask("Which port?", into="port"), sounding, ask("Sail?"), call(CLOCK), DONE)
    return _also_replayed(document, "done", answers=["Cork", "Yes."], results=[34, "noon"])


@case("cassettes.recorded-failures", "mcp.errors")
def failing_tool_is_recorded_as_an_error() -> Runs:
    """A tool that fails has a row with `error` and no `value`, so the replay falls back again."""
    results = [fault(result=text_result("fouled", isError=True)), "noon"]
    return _also_replayed(agent(_DEPTH_OR_ZERO, call(CLOCK), ANSWER), 0, results=results)


@case("cassettes.recorded-failures")
def ill_typed_tool_result_is_recorded() -> Runs:
    """A result of the wrong type is recorded as it was or as an error, and not as the fallback."""
    return _recorded(agent(_DEPTH_OR_ZERO, ANSWER), 0, results=["deep"])


@case("cassettes.recorded-failures")
def ill_typed_answer_is_recorded_as_it_was() -> Runs:
    """An answer is recorded before it is validated, so the replay falls back again."""
    document = agent(ask("Which port?", "string", into="answer", fallback="None."), ANSWER)
    checks = [
        check("recorded", "cassettes.recorded-failures", path=["interactions", 0, "value"], value=7)
    ]
    return _also_replayed(document, "None.", answers=[7], checks=checks)


@case("cassettes.unparsed-answer")
def answer_that_is_not_json_is_recorded() -> Runs:
    """An answer that does not parse is one of the wrong type, and has a row as such."""
    # Runtime 0.7 §2.1 lets a fallback absorb it on no other ground. Its text is no `int` either.
    document = agent(ask("How deep?", "int", into="answer", fallback=0), ask("Sail?"), ANSWER)
    return _recorded(document, 0, answers=[says("Deep.", text="Deep."), "No."])


@case("cassettes.element-order")
def fan_out_is_recorded_in_element_order() -> Runs:
    """Replies in reverse give the same cassette, to the byte, as replies in order."""
    body = ask(text("Tide at ", ref("port")), into="tide")
    document = agent(parallel(items("Cork", "Hull"), "port", body, into="answer"), ANSWER)
    tides, late = ["Low.", "High."], says("Low.", hold=Hold(after=(1,)))
    same = [check("same-recording", "cassettes.element-order")]
    options = {"max_concurrency": 2, "dialect": "any"}
    in_reverse = _recorded(document, tides, answers=[late, "High."], **options)
    return in_reverse + _recorded(document, tides, answers=tides, checks=same, **options)


@case("cassettes.element-order")
def rows_of_an_element_stay_together() -> Runs:
    """Each element's model and tool rows come before the next one's, whichever was quicker."""
    first = ask(text("Tide at ", ref("port")))
    second = ask(text("Wind at ", ref("port")), into="wind")
    fan_out = parallel(
        items("Cork", "Hull"), "port", first, call(_DEPTH, {"port": ref("port")}), second
    )
    answers = [says("Low.", hold=Hold(after=(3,))), "Calm.", "High.", "Gale."]
    return _recorded(
        agent(fan_out, DONE), "done", answers=answers, results=[34, 12], max_concurrency=2
    )


@case("cassettes.question-rows")
def questions_are_recorded_in_a_third_list() -> Runs:
    """A person's answers have rows of their own, which replay with nobody there."""
    first = consult("Sail today?", ["yes", "no"], {"context": "Gale warning"})
    flow = first, ask("Which port?"), consult("Why not?", into="answer"), ANSWER
    document = agent(*flow, policy=_HUMAN)
    return _also_replayed(document, "Wind.", replies=["no", "Wind."], answers=["Cork"])


def _shared(document: Object, at: str, **options: Json) -> tuple[Runs, LiveScript]:
    """The first half, which the reference resumes, and the second, from the reference's first."""
    first = live(document, stop_at="halfway", checks=_RESUMED_BY_THE_REFERENCE, **options)
    return first.stops(at), first.resumed(from_reference=True)


@case("resumption.shared")
def each_runtime_resumes_the_other() -> Runs:
    """The reference resumes the backend's snapshot, and the backend resumes the reference's."""
    deep = ask("How deep is it?", "int", {"context": ref("port")}, into="answer")
    document = agent(ask("Which port?", into="port"), _STOP, deep, ANSWER)
    first, second = _shared(document, "n1", answers=["Falmouth", 34])
    return first + second.finishes(34, steps=2)


@case("resumption.shared")
def shared_snapshot_carries_inputs_and_state() -> Runs:
    """The inputs and the working memory pass from one runtime to the other."""
    flow = write("depth", 34), _STOP, read("depth", into="depth")
    both = out(items(given("port"), ref("depth")))
    document = agent(*flow, both, inputs={"port": "string"}, state={"depth": "int"})
    first, second = _shared(document, "n1", inputs={"port": "Cork"})
    return first + second.finishes(["Cork", 34])


@case("resumption.shared")
def shared_snapshot_carries_outputs() -> Runs:
    """What one runtime emitted before the stop, the other writes when it finishes."""
    flow = emit("note", "Low.\n", "markdown"), emit("depths", items(34, 12)), _STOP, DONE
    first, second = _shared(agent(*flow), "n2")
    return first + second.writes({"note": "Low.\n", "depths": [34, 12], "out": "done"})


@case("resumption.shared")
def shared_snapshot_counts_tool_calls() -> Runs:
    """The other runtime knows how many tool calls were made, and makes only the rest."""
    flow = call(CLOCK), _STOP, call(_DEPTH, {"port": "Cork"}, into="answer"), ANSWER
    first, second = _shared(agent(*flow), "n1", results=["noon", 34])
    return first + second.finishes(34, steps=2)


@case("resumption.shared")
def shared_snapshot_counts_questions() -> Runs:
    """The other runtime goes on numbering the questions where the first left off."""
    flow = consult("Sail today?"), _STOP, consult("Which port?", into="answer"), ANSWER
    first, second = _shared(agent(*flow, policy=_HUMAN), "n1", replies=["Yes.", "Cork"])
    return first + second.finishes("Cork")


@case("resumption.shared")
def shared_snapshot_carries_what_was_spent() -> Runs:
    """What one runtime spent counts against the cost budget in the other."""
    document = agent(ask("Which port?"), _STOP, ask("Sail?"), DONE, budget=dollars("0.015"))
    first, second = _shared(document, "n1", answers=["Cork", "Yes."], prices=(price("1000"),))
    return first + second.fails_at("n2")
