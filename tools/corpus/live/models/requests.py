"""What a request holds, and which model it names."""

from corpus.drafts import Runs, case
from corpus.live.lines import fatal, says
from corpus.live.models import ASKING, CALLEE, FALLING_BACK, PILOT, QUESTION, TYPES
from corpus.live.writing import check, live
from corpus.parts import ANSWER, DONE
from ingot_conform.live.script import PROVIDER
from ingot_conform.suite.builder import (
    agent,
    ask,
    branch,
    delegate,
    given,
    items,
    loop,
    ref,
    slot,
    text,
)
from ingot_conform.suite.builder.flows import Object
from ingot_ref.io.jsonio import Json
from ingot_ref.usage import Usage

_BRIEFED = {"system": "Answer as a pilot.", "context": {"harbour": "Falmouth", "depth": 34}}


def _given(context: Json) -> Object:
    return agent(ask(QUESTION, args={"context": context}, into="answer"), ANSWER)


def _pinning(model: str, document: Object) -> Object:
    requirement = {"mode": "exact", "reference": f"{PROVIDER}/{model}"}
    return document | {"requirements": {"model": requirement}}


def _requiring(document: Object, *capabilities: str, **more: Json) -> Object:
    requirement = {"mode": "capabilities", "capabilities": capabilities, **more}
    return document | {"requirements": {"model": requirement}}


def _offered(model: str, *capabilities: str, **more: Json) -> dict[str, Json]:
    return {"model": f"{PROVIDER}/{model}", "capabilities": capabilities, **more}


@case("model.request", "cassettes.same-as-live")
def prompt_system_and_context_are_sent() -> Runs:
    """A request holds the call's prompt, its system text and its context."""
    document = agent(ask("When is high water?", args=_BRIEFED, into="answer"), ANSWER)
    return live(document, answers=["At noon."]).finishes("At noon.")


@case("model.request")
def request_has_the_headers_of_its_dialect() -> Runs:
    """A request says that it is JSON and, to Anthropic's service, which version it is in."""
    checks = [check("headers", "model.request")]
    return live(ASKING, answers=["Rocks."], checks=checks).finishes("Rocks.")


@case("model.request")
def typed_request_keeps_its_system_text_and_context() -> Runs:
    """Asking for JSON, with a schema or without, displaces neither system text nor context."""
    first = ask("How many berths?", "int", _BRIEFED)
    document = agent(first, ask("Which are free?", "json", _BRIEFED, into="answer"), ANSWER)
    return live(document, answers=[3, [1]]).finishes([1])


@case("model.request")
def prompt_is_sent_as_it_is_rendered() -> Runs:
    """Quotes, markup, braces, line breaks and any script reach the model unchanged."""
    note = 'A "quay" <b>&amp;</b> {0} ${x} %s \\n\n\n\tÇeşme  港 \U0001f30a e\u0301.'
    note += " \r\n  \ufb01\u00a0\u200b\u2028\x1b[0m \u201cq\u201d <|end|> $& /* end */"
    question = ask(text("Translate: ", given("note")), args={"system": f"Rule: {note[::-1]}"})
    document = agent(question, DONE, inputs={"note": "string"})
    return live(document, inputs={"note": note}, answers=["Done."]).finishes("done")


@case("model.request")
def system_text_is_evaluated() -> Runs:
    """System text that is a template is rendered before it is sent."""
    question = ask(QUESTION, args={"system": text("Answer in ", given("tongue"), " only.")})
    document = agent(question, DONE, inputs={"tongue": "string"})
    return live(document, inputs={"tongue": "Cornish"}, answers=["Holan."]).finishes("done")


@case("model.request")
def earlier_answer_is_sent_as_context() -> Runs:
    """A context that is a binding is sent by its value."""
    second = ask("Sum that up.", args={"context": ref("log")}, into="answer")
    document = agent(ask("What happened?", into="log"), second, ANSWER)
    return live(document, answers=["Fog until the forenoon watch", "Fog."]).finishes("Fog.")


@case("model.request")
def every_item_of_a_context_list_is_sent() -> Runs:
    """All of a list reaches the model, in its order and not only its first or last items."""
    buoys = [f"Buoy {100 + number * 7 % 30} is lit" for number in range(1, 31)]
    checks = [check("sent-in-order", "model.request", words=buoys)]
    return live(_given(items(*buoys)), answers=["Rocks."], checks=checks).finishes("Rocks.")


@case("model.request")
def nested_context_is_sent_to_its_leaves() -> Runs:
    """The fields of records within lists within a record all reach the model."""
    berth = {"name": "Duchy Wharf", "depth": -7.625, "length": 193, "tidal": False}
    question = ask(QUESTION, args={"context": given("harbour")})
    document = agent(question, DONE, inputs={"harbour": "Harbour"}, types=TYPES)
    inputs = {"harbour": {"town": "Falmouth", "berths": [berth]}}
    checks = [check("sent", "model.request", spellings=[word]) for word in ("-7.625", "false")]
    return live(document, inputs=inputs, answers=["Rocks."], checks=checks).finishes("done")


@case("model.request")
def context_of_zero_is_sent() -> Runs:
    """A context is sent even if the runtime's own language takes it for false."""
    return live(_given(0), answers=["Rocks."]).finishes("Rocks.")


@case("model.request")
def context_outside_ascii_is_sent() -> Runs:
    """Context in another script reaches the model, as it is or in JSON's escapes."""
    checks = [check("sent", "model.request", spellings=["横浜港", r"\u6a2a\u6d5c\u6e2f"])]
    return live(_given(items("横浜港")), answers=["Rocks."], checks=checks).finishes("Rocks.")


@case("model.request")
def long_texts_are_sent_whole() -> Runs:
    """Some 20,000 characters are not shortened, as a prompt, as system text or as context."""
    log = "\n".join(f"Entry {number} has nothing at all to report today" for number in range(440))
    flow = (
        ask(text("Read this: ", given("log"))),
        ask("Obey the rules.", args={"system": given("log")}),
        ask("Sum up the context.", args={"context": given("log")}),
    )
    document = agent(*flow, DONE, inputs={"log": "string"})
    return live(document, inputs={"log": log}, answers=["A.", "B.", "C."]).finishes("done")


@case("model.request")
def very_long_texts_are_sent_whole() -> Runs:
    """Nothing is cut from 150,000 characters: neither their end, their start nor their middle."""
    marks = tuple(f"Page {number} begins" for number in range(100, 201))
    book = text(*(part for mark in marks for part in (mark, given("page"))))
    flow = (
        ask(text("Read this: ", book)),
        ask("Obey the rules.", args={"system": book}),
        ask("Sum up the context.", args={"context": book}),
    )
    # The script names the marks alone, so that it need not hold the text three times.
    answers = [
        says("Done.", usage=Usage(40_000, 5)).demanding(prompt=prompt, system="", context=marks)
        for prompt in ("Read this:", "Obey the rules.", "Sum up the context.")
    ]
    inputs = {"page": " and has nothing to report." * 55 + " "}
    document = agent(*flow, DONE, inputs={"page": "string"})
    return live(document, inputs=inputs, answers=answers).finishes("done")


@case("model.request")
def context_keeps_its_punctuation() -> Runs:
    """Signs that no common notation escapes reach the model with the words round them."""
    note = "Depth: -3.5 m (at 10:45), or +4; sail? No, wait! 50% = $7 @ dusk."
    checks = [check("sent", "model.request", spellings=[note])]
    return live(_given(note), answers=["Rocks."], checks=checks).finishes("Rocks.")


@case("model.request")
def request_holds_nothing_of_the_call_before() -> Runs:
    """A call is no conversation: an earlier call's texts and answer are not sent again."""
    first = ask("Tide?", args={"system": "Be curt.", "context": "Oban"})
    document = agent(first, ask("Why does the wind back before a gale?", into="answer"), ANSWER)
    words = ["Tide?", "Be curt.", "Oban", "Ebbing."]
    checks = [check("not-sent", "model.request", call=1, words=words)]
    return live(document, answers=["Ebbing.", "A low."], checks=checks).finishes("A low.")


@case("model.request")
def request_holds_no_input_that_the_call_leaves_out() -> Runs:
    """An input reaches the model only through the call's prompt, system text or context."""
    document = ASKING | {"inputs": {"cargo": "string"}}
    checks = [check("not-sent", "model.request", words=["bullion"])]
    script = live(document, inputs={"cargo": "bullion"}, answers=["Rocks."], checks=checks)
    return script.finishes("Rocks.")


@case("model.request")
def same_question_is_asked_each_time() -> Runs:
    """A loop that asks the same thing twice makes two requests, and is charged for each."""
    answers = ["Rocks.", says("Rivers.", model="stub-2")]
    return live(agent(loop(2, ask(QUESTION)), DONE), answers=answers).finishes("done", steps=2)


@case("model.request")
def sub_agent_sends_its_system_text_and_context() -> Runs:
    """A sub-agent's request is as whole as its caller's."""
    callee = agent(ask("Which channel?", args=_BRIEFED, into="answer"), ANSWER, name=PILOT)
    document = agent(delegate(PILOT, into="answer"), ANSWER)
    return live(document, agents=[callee], answers=["East."]).finishes("East.")


@case("model.request")
def arm_that_is_not_taken_asks_nothing() -> Runs:
    """No request is made ahead for the arm of a branch that the run does not take."""
    arms = [ask("Plan the passage.")], [ask("Plan a day ashore.")]
    document = agent(ask("Is it fair?", "bool", into="fair"), branch(ref("fair"), *arms), DONE)
    return live(document, answers=[False, "Walk."]).finishes("done")


@case("startup.model-choice")
def pinned_model_is_named() -> Runs:
    """A request names the model that the artifact pins, whole and without its vendor."""
    line = says("Rocks.").demanding(model="Sextant-2.5-mini")
    return live(_pinning("Sextant-2.5-mini", ASKING), answers=[line]).finishes("Rocks.")


@case("startup.model-choice")
def reported_model_is_not_asked_for_next() -> Runs:
    """The second request names the pinned model, whatever name the first reply gave."""
    answers = [says(answer).demanding(model="model-1") for answer in ("One.", "Two.")]
    return live(agent(ask("First?"), ask("Second?"), DONE), answers=answers).finishes("done")


@case("startup.model-choice")
def sub_agent_has_its_own_model() -> Runs:
    """A sub-agent's request names its own model, and its caller's next one the caller's."""
    answers = [says("East.").demanding(model="model-2"), says("Rocks.").demanding(model="model-1")]
    document = agent(delegate(PILOT), ask(QUESTION, into="answer"), ANSWER)
    return live(document, agents=[_pinning("model-2", CALLEE)], answers=answers).finishes("Rocks.")


@case("startup.catalogue")
def model_has_every_required_capability() -> Runs:
    """The first model of the catalogue that has all the capabilities is asked, and no other."""
    catalogue = (
        _offered("plain", "structured_output"),
        _offered("sighted", "vision"),
        _offered("able", "streaming", "structured_output", "vision"),
        _offered("spare", "structured_output", "vision"),
    )
    document = _requiring(ASKING, "structured_output", "vision")
    line = says("Rocks.").demanding(model="able")
    return live(document, answers=[line], catalogue=catalogue).finishes("Rocks.")


@case("startup.catalogue")
def model_has_the_required_context() -> Runs:
    """A context window that is too small, or is not known, does not meet `contextTokens`."""
    catalogue = (
        _offered("unmeasured", "vision"),
        _offered("small", "vision", context=131_071),
        _offered("large", "vision", context=131_072),
    )
    document = _requiring(ASKING, "vision", contextTokens={"min": 131_072})
    line = says("Rocks.").demanding(model="large")
    return live(document, answers=[line], catalogue=catalogue).finishes("Rocks.")


@case("startup.catalogue")
def unfit_model_is_not_asked() -> Runs:
    """If no model of the catalogue meets the requirement, the run fails and does not fall back."""
    script = live(
        _requiring(FALLING_BACK, "vision"),
        answers=[fatal()],
        catalogue=(_offered("plain", "structured_output"),),
        accepts=("refusal",),
    )
    return script.fails_at("n0")


@case("cassettes.same-as-live", "model.call")
def compilable_run_has_the_events_of_its_replay() -> Runs:
    """A document that a compiler would write gives the same events live as in a replay."""
    flow = ask("Name a port.", into="port"), ask(text("Describe ", slot(ref("port"), "text")))
    return live(agent(*flow, DONE), answers=["Vigo", "Calm."]).finishes("done", steps=2)
