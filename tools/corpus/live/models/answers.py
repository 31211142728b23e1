"""The schema that asks for a type, and the value that a finished reply becomes."""

from corpus.drafts import Runs, case
from corpus.live.lines import fault, says
from corpus.live.models import ASKING, BERTH, typed
from corpus.live.writing import check, either, live
from corpus.parts import ANSWER, DONE, dollars, out, price
from ingot_conform.suite.builder import agent, ask, items, ref
from ingot_ref.io.jsonio import Json
from ingot_ref.usage import Usage


def _gives(type_: str, value: Json, **reply: Json) -> Runs:
    return live(typed(type_), answers=[says(value, **reply)]).finishes(value)


def _rejects(type_: str, text: str) -> Runs:
    return live(typed(type_), answers=[fault(text=text)]).fails_at("n0", never="modelCall")


@case("model.schema")
def list_is_asked_for_under_value() -> Runs:
    """The schema of a list sits under a required `value`, and the answer is unwrapped."""
    document = agent(ask("Which depths?", "int[]", into="answer"), ANSWER)
    return live(document, answers=[[3, 5]]).finishes([3, 5])


@case("model.schema")
def each_scalar_has_its_own_schema() -> Runs:
    """`string`, `int`, `float` and `bool` are each constrained to their own JSON type."""
    answers = {"string": "Cork", "int": 7, "float": 2.5, "bool": True}
    flow = [ask(f"Give one {type_}.", type_, into=type_) for type_ in answers]
    document = agent(*flow, out(items(*map(ref, answers))))
    return live(document, answers=[*answers.values()]).finishes([*answers.values()])


@case("model.schema")
def record_is_asked_for_unwrapped() -> Runs:
    """A record's schema is the root, and requires each field with its type."""
    return _gives("Berth", BERTH)


@case("model.schema")
def list_of_records_is_wrapped() -> Runs:
    """A list of records is no object, so it sits under `value` with the record as its items."""
    return _gives("Berth[]", [BERTH])


@case("model.schema")
def record_within_a_record_is_spelt_out() -> Runs:
    """The schema goes down to the fields of an inner record, in place or by reference."""
    return _gives("Harbour", {"berths": [BERTH], "town": "Cork"})


@case("model.schema")
def list_of_lists_keeps_its_depth() -> Runs:
    """The schema of `string[][]` has both arrays, and is wrapped once."""
    return _gives("string[][]", [["a"], []])


@case("model.schema")
def prose_after_a_typed_call_has_no_schema() -> Runs:
    """Neither `markdown` nor `text` is constrained, whatever the call before asked for."""
    flow = ask("How many?", "int"), ask("Report.", "markdown"), ask("Sum up.", into="answer")
    checks = [check("unconstrained", "model.schema", call=call) for call in (1, 2)]
    return live(agent(*flow, ANSWER), answers=[2, "# Two", "Two."], checks=checks).finishes("Two.")


@case("model.schema")
def json_is_a_plain_completion() -> Runs:
    """A request for `json` has no schema, and its answer need not be an object."""
    return _gives("json", [1, "two", None])


@case("model.schema", "model.typed")
def record_with_a_field_called_value_is_not_unwrapped() -> Runs:
    """What is unwrapped follows from the type, and not from the look of the answer."""
    return _gives("Reading", {"value": 7})


@case("model.typed")
def json_with_a_key_called_value_is_not_unwrapped() -> Runs:
    """An answer to `json` is parsed and no more."""
    return _gives("json", {"value": 7})


@case("model.typed")
def empty_and_false_values_are_unwrapped() -> Runs:
    """Zero, false, an empty string and an empty list under `value` are answers."""
    answers = {"int": 0, "bool": False, "string": "", "int[]": []}
    flow = [ask(f"Give one {type_}.", type_, into=f"a{n}") for n, type_ in enumerate(answers)]
    document = agent(*flow, out(items(*(ref(f"a{n}") for n in range(len(answers))))))
    return live(document, answers=[*answers.values()]).finishes([*answers.values()])


@case("json.integers", "model.typed")
def large_int_is_unwrapped_exactly() -> Runs:
    """An `int` past 2^53 does not pass through a double on its way out of the reply."""
    return _gives("int", 2**53 + 1)


@case("model.typed")
def string_that_holds_json_is_parsed_once() -> Runs:
    """A `string` whose text is itself a wrapped answer stays that text."""
    return _gives("string", '{"value":"Cork"}')


@case("model.typed")
def white_space_and_escapes_are_json() -> Runs:
    """An answer is read as JSON, with any layout inside it and any escapes."""
    return _gives("string", "é\U0001f30a/", text='{\n  "value" : "\\u00e9\\ud83c\\udf0a\\/"\n}')


@case("model.validated")
def answer_without_its_wrapper_is_an_error() -> Runs:
    """A bare `7` does not fit the schema that asked for an `int`."""
    return _rejects("int", "7")


@case("model.validated")
def answer_under_another_key_is_an_error() -> Runs:
    """Only `value` is unwrapped, and not whichever key the answer has."""
    return _rejects("int", '{"depth":7}')


@case("model.validated")
def answer_is_unwrapped_only_once() -> Runs:
    """A `value` within a `value` is an object, and no `int`."""
    return _rejects("int", '{"value":{"value":7}}')


@case("model.validated")
def wrapped_record_is_an_error() -> Runs:
    """A record that comes under `value` lacks its fields."""
    return _rejects("Harbour", '{"value":{"town":"Cork","berths":[]}}')


@case("model.validated")
def prose_is_no_answer_to_string() -> Runs:
    """Text that is not JSON is not taken for the `string` that was asked for."""
    return _rejects("string", "It found nothing.")


@case("model.validated")
def prose_is_no_answer_to_json() -> Runs:
    """Text that does not parse is an error, and not a JSON string."""
    return _rejects("json", "It found nothing.")


@case("model.validated")
def numeral_in_quotes_is_no_int() -> Runs:
    """A live answer is validated, and not coerced, though the service was given a schema."""
    return _rejects("int", '{"value":"7"}')


@case("model.validated")
def fraction_is_not_rounded_to_an_int() -> Runs:
    """A number that is not whole is no `int`."""
    return _rejects("int", '{"value":7.5}')


@case("model.validated")
def null_is_no_string() -> Runs:
    """A null under `value` is not taken for the empty value of the type."""
    return _rejects("string", '{"value":null}')


@case("model.validated")
def live_answer_is_validated_to_its_leaves() -> Runs:
    """A record within a list within a record is checked for its fields."""
    return _rejects("Harbour", '{"town":"Cork","berths":[{"name":"North"}]}')


@case("model.validated", "model.partial")
def unclosed_json_is_not_repaired() -> Runs:
    """An answer that lacks its closing brackets is an error, even if the model says it is done."""
    return _rejects("int[]", '{"value":[3,5')


@case("model.prose")
def prose_keeps_its_white_space() -> Runs:
    """The text is the value, with the blanks and line ends at its start, within and at its end."""
    return _gives("text", "\n  Rocks,\r\n\r\n\tand rivers.  \n")


@case("model.prose")
def prose_may_look_like_a_conversation() -> Runs:
    """Nothing in the text ends it, and no part of it is dropped as a preamble or as thinking."""
    turns = "Assistant: Sure!\n\nHuman: Why?\nUser: Q: ### --- END\n\n\nObservation: </s>"
    return _gives("text", f"{turns}\n<think>Salt.</think> <answer>Rocks.</answer>")


@case("model.prose")
def prose_keeps_its_characters() -> Runs:
    """Text is not normalised, unescaped or cleaned, and a mark at its start is part of it."""
    return _gives("text", "\ufeffe\u0301 \ufb01 \u201cq\u201d\u00a0\u200b &amp; \\n \x1b[0m\0.")


@case("model.prose")
def prose_that_looks_like_a_wrapped_answer_is_text() -> Runs:
    """Prose is never parsed or unwrapped."""
    return _gives("text", '{"value":"Rocks."}')


@case("model.prose")
def markdown_keeps_its_code_fence() -> Runs:
    """A fence round the whole of a `markdown` answer is part of it."""
    return _gives("markdown", "```json\n[1]\n```")


@case("model.prose")
def empty_prose_is_bound_or_is_an_error() -> Runs:
    """A finished answer with no text is the empty text or, as for Ingot, an error: no crash."""
    return either(
        live(ASKING, answers=[""]).finishes(""),
        live(ASKING, answers=[fault(text="")]).fails_at("n0"),
    )


@case("model.reported")
def usage_and_model_are_those_of_each_reply() -> Runs:
    """Each `modelCall` has the counts and the name that its own reply gave, and they add up."""
    answers = [
        says("One.", usage=Usage(70_001, 313), model="stub-2026-01-15"),
        says(2, usage=Usage(3, 41), model="Other/Stub:2@20260115"),
        says("Three.", usage=Usage(2, 1), model="stub-20260115"),
    ]
    document = agent(ask("First?"), ask("Second?", "int"), ask("Third?"), DONE)
    return live(document, answers=answers).finishes("done", usage=(70_006, 355))


@case("model.reported")
def usage_of_zero_is_not_replaced_by_a_guess() -> Runs:
    """A reply that reports no tokens adds none, however long its text is."""
    line = says("Rocks and rivers, over a very long time.", usage=Usage(0, 0))
    return live(ASKING, answers=[line]).finishes(line.value, usage=(0, 0))


@case("budgets.tokens")
def reported_input_tokens_pass_the_budget() -> Runs:
    """A short prompt that is reported as many tokens ends the run, and nothing more is sent."""
    document = agent(ask("First?"), ask("Second?"), DONE, budget={"tokens": 1000})
    return live(document, answers=[says("One.", usage=Usage(996, 5))]).fails_at("n0")


@case("cost.exact-model")
def price_of_the_model_that_was_asked_for_does_not_apply() -> Runs:
    """A call is priced by the name in the reply, though the pinned name costs more."""
    prices = price("1"), price("900000", model="model-1")
    script = live(ASKING | {"budget": dollars("1")}, answers=["Rocks."], prices=prices)
    return script.finishes("Rocks.")
