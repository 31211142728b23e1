"""Asking a model, and checking what it says."""

from corpus.drafts import Runs, case, run
from corpus.parts import ANSWER, DONE, FALSY, adding_answer, asking, out
from ingot_conform.suite.builder import agent, ask, binary, given, items, record, ref, text
from ingot_conform.suite.builder.flows import Object
from ingot_ref.errors import InvalidResponse, UnsupportedResponseType
from ingot_ref.io.jsonio import Json

_RATING = {"rating": record(stars="int", reasons="string[]")}


def _rejects(type_: str, answer: Json, **fields: Json) -> Runs:
    return asking(type_, answer, **fields).fails(InvalidResponse, "n0", never="modelCall")


def _cannot_ask(type_: str, answer: Json, **fields: Json) -> Runs:
    document = agent(ask("Draw it.", type_), DONE, **fields)
    script = run(document, edit_cassette=adding_answer("Draw it.", type_, answer))
    return script.fails(UnsupportedResponseType, "n0")


@case("model.call", "model.prose", "artifacts.emit", "events.stream")
def prose() -> Runs:
    """One model call, and its answer as the output."""
    flow = ask(text("Write on ", given("topic"), "."), "markdown", into="note")
    document = agent(flow, out(ref("note"), "markdown"), inputs={"topic": "string"})
    script = run(document, inputs={"topic": "tides"}, answers=["# Tides\n\nThey turn.\n"])
    return script.finishes("# Tides\n\nThey turn.\n", steps=1, usage=(10, 5))


@case("model.call")
def answer_feeds_the_next_prompt() -> Runs:
    """An answer is bound for the nodes that follow."""
    flow = ask("Name a port.", into="port"), ask(text("Describe ", ref("port")), into="answer")
    hashed = [["n0", "", "Name a port.", "text"], ["n1", "", "Describe Cork", "text"]]
    return run(agent(*flow, ANSWER), answers=["Cork", "Wet."]).finishes("Wet.", hashed=hashed)


@case("model.call", "budgets.step-charge")
def call_without_a_binding() -> Runs:
    """A call whose answer nobody reads is still made and charged."""
    return run(agent(ask("Hello?"), DONE), answers=["Hi."]).finishes("done", steps=1)


@case("model.prose")
def prose_is_not_trimmed() -> Runs:
    """A prose answer keeps the whitespace around it."""
    return asking("text", "\n  padded \t\n\n").finishes("\n  padded \t\n\n")


@case("model.prose")
def prose_is_not_parsed() -> Runs:
    """A prose answer that looks like JSON is still text."""
    return asking("text", '{"value": 1}').finishes('{"value": 1}')


@case("model.prose")
def prose_keeps_its_code_fence() -> Runs:
    """A code fence around a markdown answer is part of it."""
    return asking("markdown", "```json\n[1]\n```").finishes("```json\n[1]\n```")


@case("model.typed")
def scalars_and_lists() -> Runs:
    """A model can be asked for each scalar type, and for a list."""
    answers = {"string": "seven", "int": -7, "float": 7.5, "bool": True, "int[]": [7, 8]}
    flow = [ask("Well?", type_, into=f"a{n}") for n, type_ in enumerate(answers)]
    document = agent(*flow, out(items(*(ref(node["binding"]) for node in flow))))
    events = ", ".join(f"modelCall {type_}" for type_ in answers)
    return run(document, answers=answers.values()).finishes([*answers.values()], events=events)


@case("cassettes.recorded-value", "model.typed")
def falsy_answers() -> Runs:
    """Zero, the empty string, false, null and empty containers are answers."""
    types = ["int", "string", "bool", "json", "string[]", "json"]
    flow = [ask("Well?", type_, into=f"a{n}") for n, type_ in enumerate(types)]
    document = agent(*flow, out(items(*(ref(node["binding"]) for node in flow))))
    return run(document, answers=FALSY).finishes(FALSY)


@case("model.typed", "values.ref")
def record_answer() -> Runs:
    """A record is bound whole, and its fields can be read."""
    flow = ask("Rate it.", "rating", into="answer"), out(ref("answer", "stars"))
    answer = {"reasons": ["short"], "stars": 4}
    return run(agent(*flow, types=_RATING), answers=[answer]).finishes(4)


@case("model.typed", "types.json")
def record_with_a_json_field() -> Runs:
    """A record with a field of type `json` can be asked for."""
    answer = {"extra": {"any": [1]}}
    return asking("note", answer, types={"note": record(extra="json")}).finishes(answer)


@case("model.typed", "types.json")
def list_of_json() -> Runs:
    """A `json[]` can be asked for, and its items may be anything."""
    return asking("json[]", [1, "a", None]).finishes([1, "a", None])


@case("model.typed", "cassettes.recorded-value")
def record_with_a_field_named_value() -> Runs:
    """A recorded answer is already unwrapped, so a record's field `value` is left alone."""
    return asking("box", {"value": 3}, types={"box": record(value="int")}).finishes({"value": 3})


@case("model.typed", "cassettes.recorded-value")
def json_with_a_key_named_value() -> Runs:
    """A `json` answer is never unwrapped."""
    return asking("json", {"value": 3}).finishes({"value": 3})


@case("cassettes.parsed-value")
def json_string_is_not_parsed_again() -> Runs:
    """A recorded `json` answer that is a string stays one."""
    return asking("json", "[1, 2]").finishes("[1, 2]")


@case("types.widening", "model.typed")
def float_answered_with_an_integer() -> Runs:
    """An integer will do for a `float` answer."""
    flow = ask("How far?", "float", into="answer"), out(binary(ref("answer"), ">", 2.5))
    return run(agent(*flow), answers=[3]).finishes(True)


@case("model.validated")
def prose_answered_with_a_number() -> Runs:
    """A recorded `markdown` answer must be a string."""
    return _rejects("markdown", 7)


@case("model.validated", "types.no-coercion")
def int_answered_with_a_string() -> Runs:
    """An answer of `"7"` is not repaired into an `int`."""
    return _rejects("int", "7")


@case("model.validated", "types.no-coercion")
def int_answered_with_a_fraction() -> Runs:
    """An answer of 4.5 is not rounded into an `int`."""
    return _rejects("int", 4.5)


@case("types.int-token", "model.validated")
def int_answered_with_a_whole_float() -> Runs:
    """An answer of `4.0` is not an `int`."""
    return _rejects("int", 4.0)


@case("model.validated", "types.no-coercion")
def float_answered_with_a_boolean() -> Runs:
    """An answer of `true` is not the number one."""
    return _rejects("float", True)


@case("model.validated", "types.no-coercion")
def bool_answered_with_null() -> Runs:
    """An answer of null is not false."""
    return _rejects("bool", None)


@case("model.validated", "types.list")
def list_answered_with_a_wrong_item() -> Runs:
    """Each item of a list answer is checked."""
    return _rejects("string[]", ["a", 2])


@case("model.validated", "types.record")
def record_answered_without_a_field() -> Runs:
    """A record answer needs every field, even one that nothing reads."""
    return _rejects("rating", {"stars": 4}, types=_RATING)


@case("model.validated", "types.record")
def record_answered_with_a_wrong_field() -> Runs:
    """A record answer is checked all the way down."""
    return _rejects("rating", {"reasons": [True], "stars": 4}, types=_RATING)


@case("model.validated", "cassettes.in-order")
def wrong_answer_is_not_retried() -> Runs:
    """A wrong answer ends the run, although the next row would answer the same request."""

    def add_a_good_row(cassette: Object) -> None:
        cassette["interactions"].append(cassette["interactions"][0] | {"index": 1, "value": 7})

    document = agent(ask("How many?", "int"), DONE)
    script = run(document, answers=["seven"], edit_cassette=add_a_good_row)
    return script.fails(InvalidResponse, "n0")


@case("model.not-requestable")
def bytes_cannot_be_asked_for() -> Runs:
    """A model is not asked for `bytes`, although the cassette would answer."""
    return _cannot_ask("bytes", "aGk=")


@case("model.not-requestable")
def file_cannot_be_asked_for() -> Runs:
    """A model is not asked for a `file`, although the cassette would answer."""
    return _cannot_ask("file", {"path": "a.png"})


@case("model.not-requestable-within")
def files_in_a_record_cannot_be_asked_for() -> Runs:
    """A model is not asked for a record that holds a list of files."""
    types = {"album": record(photos="file[]", title="string")}
    return _cannot_ask("album", {"photos": [], "title": "Sea"}, types=types)


@case("model.not-requestable-within")
def bytes_in_a_union_cannot_be_asked_for() -> Runs:
    """A model is not asked for a union of which every member is binary."""
    return _cannot_ask("bytes | file", "aGk=")


@case("startup.node-fields")
def undeclared_type_cannot_be_asked_for() -> Runs:
    """A model is not asked for a list of a type that the document does not declare."""
    return _cannot_ask("ghost[]", [])
