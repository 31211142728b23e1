"""Versions of the cassette, and how its rows are matched."""

from collections.abc import Callable

from msgspec.structs import replace

from corpus.drafts import Runs, Script, case, run
from corpus.parts import ANSWER, CLOCK, DONE, LAST, asking, changing, keeping, out, questions
from ingot_conform.suite.builder import (
    Verbatim,
    agent,
    ask,
    call,
    consult,
    given,
    items,
    loop,
    policy,
    ref,
    tool,
)
from ingot_conform.suite.builder.flows import Object
from ingot_ref.errors import ConsultationFailed, FormatError, MissingInput, ReplayMismatch
from ingot_ref.io.jsonio import Json

_HUMAN = policy(human="allow")
_ASKED = agent(ask("Well?", into="answer"), ANSWER)
_CALLED = agent(call(CLOCK, into="answer"), ANSWER)
_CONSULTED = agent(consult("Drink?", into="answer"), ANSWER, policy=_HUMAN)


def _stating(**fields: Json) -> Callable[[Object], None]:
    return lambda cassette: cassette.update(fields)


def _swapping(rows: str) -> Callable[[Object], None]:
    def edit(cassette: Object) -> None:
        first, second = cassette[rows]
        cassette[rows] = [second | {"index": 0}, first | {"index": 1}]

    return edit


def _unreadable(token: str) -> Runs:
    document = agent(ask("Well?", "json"), DONE)
    edit = changing("interactions", value=Verbatim(token))
    return run(document, answers=[0], edit_cassette=edit).is_refused(FormatError)


@case("cassettes.older-versions")
def version_0_1() -> Runs:
    """A cassette of version 0.1 replays."""
    script = run(_ASKED, answers=["Yes."], edit_cassette=_stating(cassetteVersion="0.1"))
    return script.finishes("Yes.")


@case("cassettes.older-versions")
def version_0_2() -> Runs:
    """A cassette of version 0.2 replays its tool calls."""
    script = run(_CALLED, results=["noon"], edit_cassette=_stating(cassetteVersion="0.2"))
    return script.finishes("noon")


@case("cassettes.version-lists")
def version_0_1_with_tool_calls() -> Runs:
    """A cassette that states 0.1 and has `toolCalls` is refused."""
    script = run(_CALLED, results=["noon"], edit_cassette=_stating(cassetteVersion="0.1"))
    return script.is_refused(FormatError)


@case("cassettes.consultation-version")
def version_0_2_with_consultations() -> Runs:
    """A cassette that states 0.2 and has `consultations` is refused."""
    script = run(_CONSULTED, replies=["tea"], edit_cassette=_stating(cassetteVersion="0.2"))
    return script.is_refused(FormatError)


@case("cassettes.older-versions")
def empty_lists_written_out() -> Runs:
    """Lists with no rows may be present."""
    edit = _stating(toolCalls=[], consultations=[])
    return run(_ASKED, answers=["Yes."], edit_cassette=edit).finishes("Yes.")


@case("cassettes.unknown-version")
def version_1_0() -> Runs:
    """A cassette of version 1.0 is refused, although it could be read."""
    script = run(_ASKED, answers=["Yes."], edit_cassette=_stating(cassetteVersion="1.0"))
    return script.is_refused(FormatError)


@case("cassettes.unknown-version")
def version_0_99() -> Runs:
    """A cassette of an unknown minor version is refused too."""
    script = run(_ASKED, answers=["Yes."], edit_cassette=_stating(cassetteVersion="0.99"))
    return script.is_refused(FormatError)


@case("cassettes.request-inputs")
def own_inputs_are_not_used() -> Runs:
    """The request's value of an input wins over the one in the cassette."""
    document = agent(ask("Well?"), out(given("topic")), inputs={"topic": "string"})
    recorded = {"inputs": {"topic": "recorded"}}
    script = run(document, inputs={"topic": "asked"}, recorded=recorded, answers=["Yes."])
    return script.finishes("asked")


@case("cassettes.request-inputs", "inputs.missing")
def own_inputs_fill_no_gap() -> Runs:
    """An input that the request lacks is missing, although the cassette has it."""
    document = agent(ask("Well?"), DONE, inputs={"audience": "string"})
    script = run(document, recorded={"inputs": {"audience": "pilots"}}, answers=["Yes."])
    return script.is_refused(MissingInput)


@case("cassettes.in-order")
def same_request_twice() -> Runs:
    """Two model rows with one digest are served in turn."""
    document = keeping(loop(2, ask("Well?", into="answer"), LAST))
    return run(document, answers=["first", "second"]).finishes("second", steps=2)


@case("cassettes.in-order")
def same_invocation_twice() -> Runs:
    """Two tool rows with one digest are served in turn."""
    document = keeping(loop(2, call(CLOCK, into="answer"), LAST))
    return run(document, results=["noon", "one"]).finishes("one", steps=2)


@case("cassettes.in-order", "digests.request")
def model_rows_out_of_order() -> Runs:
    """A model row is not looked up by its digest or its node."""
    script = run(agent(*questions(2), DONE), answers="ab", edit_cassette=_swapping("interactions"))
    return script.fails(ReplayMismatch, "n0")


@case("cassettes.in-order", "digests.invocation")
def tool_rows_out_of_order() -> Runs:
    """A tool row is not looked up by its digest or its tool."""
    document = agent(call(CLOCK), call(tool("sundial.read")), DONE)
    script = run(document, results="ab", edit_cassette=_swapping("toolCalls"))
    return script.fails(ReplayMismatch, "n0")


@case("cassettes.in-order", "digests.question")
def answers_out_of_order() -> Runs:
    """A person's answer is not looked up by its question."""
    document = agent(consult("Drink?"), consult("Dinner?"), DONE, policy=_HUMAN)
    script = run(document, replies="ab", edit_cassette=_swapping("consultations"))
    return script.fails(ConsultationFailed, "n0")


@case("cassettes.exhausted")
def no_model_rows() -> Runs:
    """With no row, a model's answer is not taken for null."""
    return run(agent(ask("Well?", "json"), DONE)).fails(ReplayMismatch, "n0")


@case("cassettes.exhausted", "cassettes.in-order")
def model_rows_run_out() -> Runs:
    """The last model row is not served again, although it would match."""
    script = run(agent(loop(2, ask("Well?")), DONE), answers=["Yes."])
    return script.fails(ReplayMismatch, "n1", events="loopIteration, modelCall, loopIteration")


@case("cassettes.exhausted", "cassettes.in-order")
def tool_rows_run_out() -> Runs:
    """The last tool row is not served again, although it would match."""
    script = run(agent(loop(2, call(CLOCK)), DONE), results=["noon"])
    return script.fails(ReplayMismatch, "n1", events="loopIteration, toolCall, loopIteration")


@case("cassettes.exhausted", "consult.no-default")
def answers_run_out() -> Runs:
    """The last answer is not given again, and an open question gets no empty one."""
    script = run(agent(loop(2, consult("More?")), DONE, policy=_HUMAN), replies=["yes"])
    return script.fails(ConsultationFailed, "n1", events="consultationAnswered")


@case("cassettes.independent")
def three_lists_interleaved() -> Runs:
    """Model, tool and person each take the next row of their own list."""
    kinds = [ask("Well?"), call(CLOCK), call(CLOCK), consult("Go?"), ask("And?"), consult("Stop?")]
    flow = [node | {"binding": f"a{n}"} for n, node in enumerate(kinds)]
    document = agent(*flow, out(items(*(ref(node["binding"]) for node in flow))), policy=_HUMAN)
    script = run(document, answers="ae", results="bc", replies="df")
    return script.finishes(list("abcdef"), steps=6)


@case("cassettes.independent")
def two_lists_interleaved() -> Runs:
    """Tool calls between two model calls do not move the model's position."""
    flow = call(CLOCK), ask("Well?"), call(CLOCK), call(CLOCK), ask("And?", into="answer"), ANSWER
    return run(agent(*flow), answers="ab", results="xyz").finishes("b", steps=5)


@case("cassettes.row-labels")
def row_with_another_response_type() -> Runs:
    """A model row whose `responseType` is wrong is refused, although its digest is right."""
    edit = changing("interactions", responseType="markdown")
    return run(_ASKED, answers=["Yes."], edit_cassette=edit).fails(ReplayMismatch, "n0")


@case("cassettes.row-labels")
def row_with_another_tool() -> Runs:
    """A tool row whose `tool` is wrong is refused, although its digest is right."""
    edit = changing("toolCalls", tool="sundial.read")
    return run(_CALLED, results=["noon"], edit_cassette=edit).fails(ReplayMismatch, "n0")


@case("digests.request")
def row_with_an_empty_digest() -> Runs:
    """An empty digest is not a wildcard."""
    edit = changing("interactions", requestDigest="")
    script = run(_ASKED, answers=["Yes."], edit_cassette=edit, accepts=("ill-formed",))
    return script.fails(ReplayMismatch, "n0")


@case("cassettes.counts")
def negative_token_count() -> Runs:
    """A row cannot give tokens back."""
    edit = changing("interactions", usage={"inputTokens": -1, "outputTokens": 5})
    return run(_ASKED, answers=["Yes."], edit_cassette=edit).is_refused(FormatError)


@case("json.strict")
def not_a_number() -> Runs:
    """`NaN` is not JSON."""
    return _unreadable("NaN")


@case("json.strict")
def lone_surrogate() -> Runs:
    """Half of a surrogate pair is not text."""
    return _unreadable(r'"\ud83c"')


@case("json.strict")
def trailing_comma() -> Runs:
    """A comma before the end of a list is not JSON."""
    return _unreadable("[1,]")


@case("json.strict")
def leading_zero() -> Runs:
    """`01` is not JSON."""
    return _unreadable("01")


@case("json.strict")
def raw_tab_in_a_string() -> Runs:
    """A control character in a string must be escaped."""
    return _unreadable('"a\tb"')


@case("json.strict")
def text_after_the_end() -> Runs:
    """A cassette with more after its closing brace is not read up to there."""
    script = run(_ASKED, answers=["Yes."])
    return Script(replace(script.run, cassette=script.run.cassette + b"{}\n")).is_refused(
        FormatError
    )


@case("cassettes.exact-floats")
def float_is_served_exactly() -> Runs:
    """A float with sixteen digits comes out as it was recorded."""
    return asking("float", 0.9856906946328695).finishes(0.9856906946328695)
