"""`parallel`. Where one fails, it is at its last element: the specs leave draining open."""

from collections.abc import Sequence

from corpus.drafts import Runs, Script, case, run
from corpus.parts import ANSWER, DONE, FALSY, LAST, increment, keeping, kept, out
from ingot_conform.suite.builder import (
    agent,
    ask,
    binary,
    branch,
    checkpoint,
    given,
    items,
    literal,
    loop,
    parallel,
    read,
    record,
    ref,
    text,
    write,
)
from ingot_conform.suite.builder.flows import Object
from ingot_ref.errors import InvalidResponse, MalformedIr, TypeMismatch
from ingot_ref.io.jsonio import Json

_DESCRIBE = ask(text("Describe ", ref("port")), into="line")


def _over(source: Json) -> Script:
    """A cassette for the list of the things that iterating `source` would give."""

    def document(value: Json) -> Object:
        return agent(parallel(literal(value), "port", _DESCRIBE), DONE)

    elements = list(source or ())
    return run(document(source), recorded={"document": document(elements)}, answers=elements)


@case("flow.map-sequential", "flow.map", "flow.map-result", "flow.map-count")
def results_in_order() -> Runs:
    """The body runs for each element in turn, and its results keep that order."""
    flow = parallel(items("Oslo", "Cork", "Vigo"), "port", _DESCRIBE, into="answer"), ANSWER
    events = "mapIteration 0 3, mapIteration 1 3, mapIteration 2 3"
    script = run(agent(*flow), answers=["icy", "wet", "calm"])
    return script.finishes(["icy", "wet", "calm"], events=events, steps=3, usage=(30, 15))


@case("flow.map-result")
def empty_source() -> Runs:
    """A fan-out over nothing binds the empty list, and has no `mapIteration`."""
    flow = parallel(items(), "port", _DESCRIBE, into="answer"), ANSWER
    return run(agent(*flow)).finishes([], never="mapIteration", steps=0)


@case("flow.map-result")
def one_element() -> Runs:
    """A fan-out over one element binds a list of one."""
    flow = parallel(items("Oslo"), "port", _DESCRIBE, into="answer"), ANSWER
    return run(agent(*flow), answers=["icy"]).finishes(["icy"], events="mapIteration 0 1")


@case("flow.map-count", "flow.map")
def repeated_elements() -> Runs:
    """Equal elements each get their own iteration, index and answer."""
    flow = parallel(items("Oslo", "Oslo"), "port", _DESCRIBE, into="answer"), ANSWER
    script = run(agent(*flow), answers=["icy", "dark"])
    return script.finishes(["icy", "dark"], events="mapIteration 0, mapIteration 1")


@case("flow.map", "flow.map-result")
def falsy_elements_and_results() -> Runs:
    """No element and no result is dropped for being zero, empty, false or null."""
    body = ask("Echo.", "json", {"context": ref("x")}, into="echo")
    document = agent(parallel(items(*FALSY), "x", body, into="answer"), ANSWER)
    return run(document, answers=FALSY).finishes(FALSY)


@case("flow.map-result")
def list_results_are_not_flattened() -> Runs:
    """A body that gives a list contributes one entry."""
    flow = parallel(items(1, 2), "n", ask("More?", "int[]", into="more"), into="answer"), ANSWER
    return run(agent(*flow), answers=[[1, 2], [3]]).finishes([[1, 2], [3]])


@case("flow.map-result", "flow.map-event-order")
def last_node_gives_the_result() -> Runs:
    """Of a body of two nodes, the second gives the result, and each iteration is whole in turn."""
    body = _DESCRIBE, ask(text("Shorten ", ref("line")), into="brief")
    document = agent(parallel(items("Oslo", "Cork"), "port", *body, into="answer"), ANSWER)
    events = (
        "mapIteration 0, modelCall n1, modelCall n2, mapIteration 1, modelCall n1, modelCall n2"
    )
    return run(document, answers=["icy", "i", "wet", "w"]).finishes(["i", "w"], events=events)


@case("flow.map-result", "flow.region")
def last_node_is_found_by_next() -> Runs:
    """The last node of a body is where `next` ends, and not the one with the highest id."""
    body = ask("First?", into="a") | {"id": "n9"}, ask("Second?", into="b")
    document = agent(parallel(items(1), "n", *body, into="answer"), ANSWER)
    return run(document, answers=["first", "second"]).finishes(["second"])


@case("flow.map-event-order", "flow.map-result")
def eleven_elements() -> Runs:
    """Index 10 comes after index 9, and no ceiling on overlap cuts the list short."""
    flow = parallel(items(*range(11)), "n", ask("Next?", "int", into="a"), into="answer"), ANSWER
    return run(agent(*flow), answers=range(11)).finishes(list(range(11)))


@case("flow.map", "values.ref")
def fields_of_the_binder() -> Runs:
    """An element's fields can be read through the binder."""
    body = ask(text("Describe ", ref("port", "name")), into="line")
    flow = parallel(given("ports"), "port", body, into="answer"), ANSWER
    document = agent(*flow, inputs={"ports": "port[]"}, types={"port": record(name="string")})
    script = run(document, inputs={"ports": [{"name": "Oslo"}]}, answers=["icy"])
    return script.finishes(["icy"], hashed=[["n1", "", "Describe Oslo", "text"]])


@case("flow.map", "flow.map-result", "flow.map-count", "flow.nesting")
def nested() -> Runs:
    """An inner fan-out sees both binders, counts for itself, and gives a list of lists."""
    cell = ask(text(ref("row"), ref("column")), into="cell")
    inner = parallel(items("x", "y", "z"), "column", cell, into="cells")
    document = agent(parallel(items("a", "b"), "row", inner, into="answer"), ANSWER)
    cells = ["ax", "ay", "az", "bx", "by", "bz"]
    hashed = [["n2", "", cell, "text"] for cell in cells]
    return run(document, answers=cells).finishes([cells[:3], cells[3:]], hashed=hashed)


@case("flow.map-result", "flow.nesting")
def inside_a_loop() -> Runs:
    """Each pass of a loop starts the fan-out's list afresh."""
    flow = loop(2, parallel(items("Oslo"), "port", _DESCRIBE, into="answer"), LAST)
    return run(keeping(flow), answers=["icy", "dark"]).finishes(["dark"])


@case("flow.map", "flow.branch")
def with_a_branch_inside() -> Runs:
    """A branch in the body is decided for each element."""
    body = (
        branch(binary(ref("n"), ">", 1), [ask("Large?")], [ask("Small?")]),
        ask("Noted?", into="a"),
    )
    document = agent(parallel(items(2, 1), "n", *body, into="answer"), ANSWER)
    script = run(document, answers=["yes", "two", "yes", "one"])
    return script.finishes(["two", "one"], events="branchTaken then, branchTaken else")


@case("flow.map", "values.pure")
def source_is_left_as_it_was() -> Runs:
    """The list that was mapped over still holds its elements afterwards."""
    flow = parallel(given("ports"), "port", _DESCRIBE), out(given("ports"))
    document = agent(*flow, inputs={"ports": "string[]"})
    script = run(document, inputs={"ports": ["Oslo", "Cork"]}, answers=["icy", "wet"])
    return script.finishes(["Oslo", "Cork"])


@case("flow.map-scope")
def binder_is_restored() -> Runs:
    """A binding that the binder hid is back after the fan-out."""
    flow = ask("Home?", into="port"), parallel(items("Oslo"), "port", _DESCRIBE), out(ref("port"))
    return run(agent(*flow), answers=["Vigo", "icy"]).finishes("Vigo")


@case("flow.map-scope")
def falsy_binder_is_restored() -> Runs:
    """An outer binder of null is back after an inner fan-out with the same name."""
    inner = parallel(items(7), "x", ask("Inner.", args={"context": ref("x")}, into="a"))
    after = ask("Outer.", args={"context": ref("x")}, into="b")
    script = run(agent(parallel(items(None), "x", inner, after), DONE), answers=["in", "out"])
    hashed = [
        ["n2", "", "Inner.", "text", "context", "7"],
        ["n3", "", "Outer.", "text", "context", "null"],
    ]
    return script.finishes("done", hashed=hashed)


@case("flow.map-scope", "values.unresolved")
def binder_does_not_outlive_the_body() -> Runs:
    """After the fan-out, its binder is unbound."""
    flow = parallel(items("Oslo"), "port", _DESCRIBE), out(ref("port"))
    return run(agent(*flow), answers=["icy"]).fails(MalformedIr, "n2")


@case("flow.map-scope")
def result_may_take_the_binders_name() -> Runs:
    """The list of results is bound after the binder is put away."""
    flow = parallel(items("Oslo"), "port", _DESCRIBE, into="port"), out(ref("port"))
    return run(agent(*flow), answers=["icy"]).finishes(["icy"])


@case("flow.map-unbound")
def no_body() -> Runs:
    """A fan-out with no body collects null for each element, or is refused."""
    document = agent(parallel(items(1, 2), "n", into="answer"), ANSWER)
    return run(document, accepts=("ill-formed",)).finishes([None, None])


@case("flow.map-unbound")
def last_node_binds_nothing() -> Runs:
    """A body whose last node has no `binding` fails, and does not collect null."""
    document = agent(parallel(items(1), "n", ask("Well?"), into="answer"), ANSWER)
    return run(document, answers=["Yes."]).fails(MalformedIr, "n1")


@case("flow.map-source")
def source_is_a_string() -> Runs:
    """A string is not mapped letter by letter."""
    return _over("ab").fails(TypeMismatch, "n0", never="mapIteration")


@case("flow.map-source")
def source_is_an_object() -> Runs:
    """An object is not mapped key by key."""
    return _over({"a": 1}).fails(TypeMismatch, "n0", never="mapIteration")


@case("flow.map-source")
def source_is_null() -> Runs:
    """Null is not an empty source."""
    return _over(None).fails(TypeMismatch, "n0")


@case("flow.map-failure")
def failing_element_fails_the_run() -> Runs:
    """One wrong answer fails the fan-out, and the earlier iterations stay in the record."""
    document = agent(parallel(items("Oslo", "Cork"), "port", _DESCRIBE), DONE)
    events = "mapIteration 0, modelCall, mapIteration 1"
    return run(document, answers=["icy", 7]).fails(InvalidResponse, "n1", events=events)


@case("flow.unknown-mode")
def unknown_mode() -> Runs:
    """A fan-out of mode `race` is not run as a `map`."""
    mapping = parallel(items("Oslo"), "port", ask("Well?", into="line"))
    recorded = {"document": agent(mapping, DONE)}
    script = run(agent(mapping | {"mode": "race"}, DONE), recorded=recorded, answers=["icy"])
    return script.fails(MalformedIr, "n0")


@case("flow.map-result")
def unbound_result_is_not_null() -> Runs:
    """A last node with no `binding` gives its result or is refused, and never gives null."""

    # Only null replays the second row. So a run that collects the result fails there, as one
    # that refuses the body has failed already, and a run that collects null finishes.
    def document(body: Object, context: Json) -> Object:
        mapping = parallel(items(1), "n", body, into="answers")
        return agent(mapping, ask("Was it null?", args={"context": context}), DONE)

    with_null = {"document": document(ask("Well?", into="answer"), items(None))}
    script = run(document(ask("Well?"), ref("answers")), recorded=with_null, answers=["Yes."] * 2)
    return script.fails(MalformedIr, "n1")


def _with_an_effect(*effect: Object, then: Sequence[Object] = (DONE,), **fields: Json) -> Script:
    """A body that no compiler writes. A runtime may refuse it, or run it one element at a time."""
    mapping = parallel(items("Oslo", "Cork"), "port", *effect, _DESCRIBE)
    return run(agent(mapping, *then, **fields), answers="ab", accepts=("ill-formed",))


@case("flow.map-keeps-effects")
def write_in_a_body_is_not_discarded() -> Runs:
    """A write to working memory in a body is still there after the fan-out, or is refused."""
    mapping = parallel(items("Oslo", "Cork"), "port", write("last", ref("port")), _DESCRIBE)
    flow = write("last", "none"), mapping, read("last"), out(ref("$state.last"), "text")
    script = run(agent(*flow, state={"last": "string"}), answers="ab", accepts=("ill-formed",))
    return script.finishes("Cork")


@case("flow.map-keeps-effects")
def persistent_write_in_a_body_is_not_discarded() -> Runs:
    """Each element's write to persistent memory is seen by the next, or the body is refused."""
    after = read("seen", scope="memory"), out(ref("$memory.seen"))
    fields = {"seen": kept("int", 0)}
    return _with_an_effect(*increment("seen", "memory"), then=after, persistent=fields).finishes(2)


@case("flow.map-keeps-effects")
def emit_in_a_body_is_not_discarded() -> Runs:
    """An output that only a body emits is written, or the body is refused."""
    once = branch(binary(ref("port"), "==", "Oslo"), [out(ref("port"), "text")])
    return _with_an_effect(once, then=()).finishes("Oslo")


@case("flow.map-keeps-effects")
def checkpoint_in_a_body_is_not_discarded() -> Runs:
    """A checkpoint in a body has its event for each element, or the body is refused."""
    return _with_an_effect(checkpoint("port")).finishes("done", events="checkpoint, checkpoint")
