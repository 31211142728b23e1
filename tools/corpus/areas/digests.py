"""What goes into each digest, and that a recording of anything else is refused."""

from corpus.claims import digest
from corpus.drafts import Runs, case, run
from corpus.parts import AWKWARD, AWKWARD_TEXT, CLOCK, DONE, MAIN, changing, questions
from ingot_conform.suite.builder import (
    agent,
    ask,
    call,
    consult,
    given,
    items,
    literal,
    policy,
    text,
    tool,
)
from ingot_conform.suite.builder.flows import Object
from ingot_ref.errors import ConsultationFailed, ReplayMismatch
from ingot_ref.io.jsonio import Json

_CLOCK = [MAIN, "mcp:clock.read", "string"]
_HUMAN = policy(human="allow")


def _asks(args: Object, *hashed: str, system: str = "") -> Runs:
    script = run(agent(ask("Why?", args=args), DONE), answers=["So."])
    return script.finishes("done", hashed=[["n0", system, "Why?", "text", *hashed]])


def _calls(args: Object, *hashed: str) -> Runs:
    grant = tool("clock.read", params=dict.fromkeys(args, "json"))
    script = run(agent(call(grant, args), DONE), results=["noon"])
    return script.finishes("done", hashed=[[*_CLOCK, *hashed]])


def _stale_request(now: Object, then: Object, answer: Json = "So.") -> Runs:
    script = run(agent(now, DONE), recorded={"document": agent(then, DONE)}, answers=[answer])
    return script.fails(ReplayMismatch, "n0", never="modelCall")


def _stale_invocation(now: Object, then: Object, name: str = MAIN) -> Runs:
    recorded = {"document": agent(then, DONE, name=name)}
    script = run(agent(now, DONE), recorded=recorded, results=["noon"])
    return script.fails(ReplayMismatch, "n0", never="toolCall")


def _stale_question(now: Object, then: Object) -> Runs:
    recorded = {"document": agent(then, DONE)}
    script = run(agent(now, DONE, policy=_HUMAN), recorded=recorded, replies=["tea"])
    return script.fails(ConsultationFailed, "n0", never="consultationAnswered")


@case("digests.request-bytes")
def request_with_no_arguments() -> Runs:
    """With no system prompt that part is empty, and nothing follows the response type."""
    return _asks({})


@case("digests.request-bytes", "digests.not-context")
def request_with_a_system_prompt() -> Runs:
    """The system prompt is hashed raw, before the prompt, and is not context."""
    return _asks({"system": ' Be "brief".\n'}, system=' Be "brief".\n')


@case("digests.request-bytes")
def request_with_a_system_template() -> Runs:
    """The system prompt is evaluated like any argument."""
    return _asks({"system": text("Write for ", literal("pilots"))}, system="Write for pilots")


@case("digests.request-bytes")
def request_with_context() -> Runs:
    """Context is hashed as its name, then its JSON, so a string has quotes."""
    return _asks(
        {"context": "notes", "system": "Be brief."}, "context", '"notes"', system="Be brief."
    )


@case("digests.not-context", "digests.request-bytes")
def request_context_keeps_its_order() -> Runs:
    """Several context arguments are hashed in the order of `args`, and are not sorted."""
    return _asks({"zeta": 1, "context": 2, "alpha": 3}, "zeta", "1", "context", "2", "alpha", "3")


@case("digests.request-bytes")
def request_with_falsy_context() -> Runs:
    """Context that is empty, zero, false or null is still hashed."""
    args = {"a": "", "b": 0, "c": False, "d": None, "e": items()}
    return _asks(args, "a", '""', "b", "0", "c", "false", "d", "null", "e", "[]")


@case("digests.not-context")
def request_leaves_out_sampling_settings() -> Runs:
    """`temperature` and `max_tokens` are not hashed."""
    return _asks({"temperature": 0.5, "context": 1, "max_tokens": 200}, "context", "1")


@case("digests.not-context")
def request_ignores_a_system_that_is_not_text() -> Runs:
    """A `system` that is not a string counts as none, or is refused."""
    script = run(
        agent(ask("Why?", args={"system": 7}), DONE), answers=["So."], accepts=("ill-formed",)
    )
    return script.finishes("done", hashed=[["n0", "", "Why?", "text"]])


@case("digests.request-bytes")
def request_is_utf_8() -> Runs:
    """Each part is hashed as UTF-8, with no normalising."""
    prompt, system = "\xc7e\u015fme e\u0301 \U0001f30a", "\u6f6e"
    script = run(agent(ask(prompt, args={"system": system}), DONE), answers=["So."])
    return script.finishes("done", hashed=[["n0", system, prompt, "text"]])


@case("digests.request")
def stale_prompt() -> Runs:
    """A recording for a prompt that differs by one trailing space is refused."""
    return _stale_request(ask("Why? "), ask("Why?"))


@case("digests.request", "inputs.bound")
def stale_input() -> Runs:
    """A recording made with other inputs is refused."""
    document = agent(ask(text("On ", given("topic"))), DONE, inputs={"topic": "string"})
    recorded = {"inputs": {"topic": "tides"}}
    script = run(
        document,
        inputs={"topic": "winds"},
        recorded=recorded,
        answers=["So."],
        edit_cassette=lambda cassette: cassette.pop("inputs"),
    )
    return script.fails(ReplayMismatch, "n0")


@case("digests.request")
def stale_system_prompt() -> Runs:
    """A recording made before a system prompt was added is refused."""
    return _stale_request(ask("Why?", args={"system": "Be brief."}), ask("Why?"))


@case("digests.request")
def stale_context() -> Runs:
    """A recording made with other context is refused."""
    return _stale_request(ask("Why?", args={"context": "b"}), ask("Why?", args={"context": "a"}))


@case("digests.request")
def stale_response_type() -> Runs:
    """A recording of a `text` is not served for a `markdown`."""
    return _stale_request(ask("Why?", "markdown"), ask("Why?", "text"))


@case("digests.request")
def stale_node() -> Runs:
    """A recording of the same request from another node is refused."""
    return _stale_request(ask("Why?"), ask("Why?") | {"id": "n7"})


@case("digests.request")
def stale_second_row() -> Runs:
    """Every row's digest is checked, and not just the first."""
    recorded = {"document": agent(ask("Question 1?"), ask("Another?"))}
    script = run(agent(*questions(2), DONE), recorded=recorded, answers=["a", "b"])
    return script.fails(ReplayMismatch, "n1", events="modelCall n0")


@case("digests.request")
def wrong_last_digit() -> Runs:
    """The whole digest is compared."""
    right = digest("n0", "", "Why?", "text")
    edit = changing("interactions", requestDigest=right[:-1] + ("1" if right[-1] == "0" else "0"))
    script = run(agent(ask("Why?"), DONE), answers=["So."], edit_cassette=edit)
    return script.fails(ReplayMismatch, "n0")


@case("digests.invocation")
def invocation_with_no_arguments() -> Runs:
    """The agent's full name, the tool's ref and the result type, with no NUL after them."""
    return _calls({})


@case("digests.invocation", "tools.arguments")
def invocation_sorts_its_arguments() -> Runs:
    """Arguments are hashed in the order of their names, and not of `args`."""
    return _calls({"zone": "UTC", "days": 2}, "days", "2", "zone", '"UTC"')


@case("json.key-order", "digests.invocation")
def invocation_sorts_by_code_point() -> Runs:
    """Argument names sort with capitals first, then `_`, then small letters."""
    args = {"a": 1, "__proto__": 2, "a10": 3, "a2": 4, "B": 5}
    return _calls(args, "B", "5", "__proto__", "2", "a", "1", "a10", "3", "a2", "4")


@case("json.compact", "json.key-order", "json.escapes", "json.floats", "digests.invocation")
def invocation_values_are_compact() -> Runs:
    """An argument is spelt as all other JSON is: its key order, escapes and numbers."""
    return _calls({"at": AWKWARD}, "at", AWKWARD_TEXT)


@case("digests.invocation")
def invocation_keeps_every_argument() -> Runs:
    """A tool's arguments are all hashed, even a falsy one or one named `system`."""
    args = {"max_tokens": 0, "system": "", "temperature": None}
    return _calls(args, "max_tokens", "0", "system", '""', "temperature", "null")


@case("digests.invocation")
def stale_argument() -> Runs:
    """A recording of a call with another argument is refused."""
    grant = tool("clock.read", params={"zone": "string"})
    return _stale_invocation(call(grant, {"zone": "CET"}), call(grant, {"zone": "UTC"}))


@case("digests.invocation")
def stale_tool() -> Runs:
    """A recording of another tool is refused."""
    return _stale_invocation(call(CLOCK), call(tool("sundial.read")))


@case("digests.invocation")
def stale_result_type() -> Runs:
    """A recording made when the tool returned another type is refused."""
    return _stale_invocation(call(CLOCK), call(tool("clock.read", "text")))


@case("digests.invocation")
def stale_agent() -> Runs:
    """A recording of the same call by another agent is refused."""
    return _stale_invocation(call(CLOCK), call(CLOCK), name="conformance.Other")


@case("digests.invocation")
def stale_second_tool_row() -> Runs:
    """Every tool row's digest is checked, and not just the first."""
    edit = changing("toolCalls", 1, invocationDigest=digest("another call"))
    script = run(agent(call(CLOCK), call(CLOCK), DONE), results="ab", edit_cassette=edit)
    return script.fails(ReplayMismatch, "n1", events="toolCall n0")


@case("digests.question-bytes")
def question_alone() -> Runs:
    """A bare question is hashed alone, with no node id."""
    script = run(agent(consult("Drink?"), DONE, policy=_HUMAN), replies=["tea"])
    return script.finishes("done", hashed=[["Drink?"]])


@case("digests.question-bytes")
def question_with_choices_and_context() -> Runs:
    """Choices are hashed raw and in order, and context after them as its name and JSON."""
    node = consult("Drink?", ["tea", "coffee"], {"system": "late", "context": items(1)})
    hashed = [["Drink?", "tea", "coffee", "system", '"late"', "context", "[1]"]]
    return run(agent(node, DONE, policy=_HUMAN), replies=["tea"]).finishes("done", hashed=hashed)


@case("digests.question-bytes", "json.compact", "json.key-order", "json.escapes", "json.floats")
def question_context_is_compact() -> Runs:
    """A question is hashed as UTF-8, and its context is spelt as all other JSON is."""
    document = agent(consult("Caf\xe9?", args={"context": AWKWARD}), DONE, policy=_HUMAN)
    hashed = [["Caf\xe9?", "context", AWKWARD_TEXT]]
    return run(document, replies=["tea"]).finishes("done", hashed=hashed)


@case("digests.question")
def stale_question() -> Runs:
    """An answer to another question is refused."""
    return _stale_question(consult("Dinner?"), consult("Drink?"))


@case("digests.question")
def stale_choices() -> Runs:
    """An answer that was picked from other choices is refused, although it is among these."""
    return _stale_question(consult("Drink?", ["tea", "milk"]), consult("Drink?", ["tea", "coffee"]))


@case("digests.question")
def stale_question_context() -> Runs:
    """An answer that was given in view of other context is refused."""
    now, then = (consult("Drink?", args={"context": hour}) for hour in ("noon", "night"))
    return _stale_question(now, then)


@case("digests.question")
def stale_second_answer() -> Runs:
    """Every answer's digest is checked, and not just the first."""
    edit = changing("consultations", 1, questionDigest=digest("another question"))
    document = agent(consult("Drink?"), consult("Dinner?"), DONE, policy=_HUMAN)
    return run(document, replies="ab", edit_cassette=edit).fails(ConsultationFailed, "n1")


@case("digests.call-named")
def stale_call_is_named() -> Runs:
    """The refusal of a stale tool row names the tool or the node."""
    edit = changing("toolCalls", invocationDigest=digest("another call"))
    script = run(agent(call(CLOCK) | {"id": "n4711"}, DONE), results=["noon"], edit_cassette=edit)
    return script.fails(ReplayMismatch, "n4711", ("clock.read", "n4711"))
