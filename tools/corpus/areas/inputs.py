"""Binding what the caller supplied. What each type accepts is in `types.py`."""

from corpus.drafts import Runs, Script, case, run
from corpus.parts import DONE, FALSY, out, taking
from ingot_conform.suite.builder import agent, ask, given, items
from ingot_conform.suite.builder.flows import Object
from ingot_ref.errors import InvalidInput, MissingInput, UnknownInput

_TWO = agent(ask("Begin."), DONE, inputs={"audience": "string", "quantity": "int"})


def _supplying(inputs: Object) -> Script:
    """The flow reads no input, so only the check at start-up can refuse one."""
    return run(_TWO, inputs=inputs, answers=["Begun."])


@case("inputs.bound")
def bound_by_name() -> Runs:
    """Inputs are bound by name, whatever their order in the request."""
    document = agent(out(items(given("a"), given("b"))), inputs={"a": "int", "b": "int"})
    return run(document, inputs={"b": 2, "a": 1}).finishes([1, 2])


@case("inputs.bound")
def whitespace_is_kept() -> Runs:
    """A string keeps its leading and trailing whitespace."""
    return taking("string", "  two\tlines\r\nof text \n").finishes("  two\tlines\r\nof text \n")


@case("inputs.bound", "types.no-coercion")
def strings_are_not_parsed() -> Runs:
    """A string that looks like a number, a boolean, JSON or a file's name stays a string."""
    inputs = {"a": "42", "b": "true", "c": "null", "d": '{"k":1}', "e": "@notes.txt", "f": "x=y"}
    document = agent(out(items(*map(given, inputs))), inputs=dict.fromkeys(inputs, "string"))
    return run(document, inputs=inputs).finishes(list(inputs.values()))


@case("inputs.bound", "types.json")
def falsy_values_are_supplied() -> Runs:
    """Zero, the empty string, false, null and empty containers are not missing inputs."""
    declared = {"a": "int", "b": "string", "c": "bool", "d": "json", "e": "int[]", "f": "json"}
    document = agent(out(items(*map(given, declared))), inputs=declared)
    return run(document, inputs=dict(zip(declared, FALSY, strict=True))).finishes(FALSY)


@case("json.any-key", "inputs.bound")
def named_like_built_ins() -> Runs:
    """An input may be named `__proto__`, `constructor`, `class` or `self`."""
    inputs = {"__proto__": 1, "class": 2, "constructor": 3, "self": 4}
    document = agent(out(items(*map(given, inputs))), inputs=dict.fromkeys(inputs, "int"))
    return run(document, inputs=inputs).finishes([1, 2, 3, 4])


@case("inputs.missing")
def missing() -> Runs:
    """A missing input is refused before a model is asked, even if nothing reads it."""
    return _supplying({"audience": "pilots"}).is_refused(MissingInput)


@case("inputs.missing", "types.json")
def missing_json() -> Runs:
    """A missing `json` input is not taken for null."""
    return run(agent(DONE, inputs={"parcel": "json"})).is_refused(MissingInput)


@case("inputs.optional", "inputs.missing")
def missing_optional() -> Runs:
    """A missing `string?` input is not taken for null."""
    return run(agent(DONE, inputs={"parcel": "string?"})).is_refused(MissingInput)


@case("json.any-key", "inputs.missing")
def missing_constructor() -> Runs:
    """An input named `constructor` is missing unless it is supplied."""
    return run(agent(DONE, inputs={"constructor": "json"})).is_refused(MissingInput)


@case("inputs.wrong-type")
def wrong_type_first() -> Runs:
    """An input of the wrong type is refused before a model is asked, even if nothing reads it."""
    return _supplying({"audience": 7, "quantity": 1}).is_refused(InvalidInput)


@case("inputs.wrong-type")
def wrong_type_after_a_good_one() -> Runs:
    """Every input is checked, and not just the first."""
    return _supplying({"audience": "pilots", "quantity": []}).is_refused(InvalidInput)


@case("inputs.undeclared")
def undeclared() -> Runs:
    """An input that the document does not declare is refused."""
    inputs = {"audience": "pilots", "quantity": 1, "stowaway": "x"}
    return _supplying(inputs).is_refused(UnknownInput)


@case("inputs.undeclared")
def undeclared_when_none_is_declared() -> Runs:
    """A document with no inputs takes none, not even a null."""
    return run(agent(DONE), inputs={"stowaway": None}).is_refused(UnknownInput)


@case("json.any-key", "inputs.undeclared")
def undeclared_to_string() -> Runs:
    """`toString` is not declared just because every object has one."""
    return run(agent(DONE), inputs={"toString": "x"}).is_refused(UnknownInput)


@case("inputs.named")
def missing_one_is_named() -> Runs:
    """The refusal names the input that is missing."""
    return _supplying({"quantity": 1}).is_refused(MissingInput, "audience")


@case("inputs.named")
def wrong_one_is_named() -> Runs:
    """The refusal names the input that is of the wrong type."""
    return _supplying({"audience": "pilots", "quantity": "1"}).is_refused(InvalidInput, "quantity")


@case("inputs.named")
def undeclared_one_is_named() -> Runs:
    """The refusal names the input that is not declared."""
    return run(agent(DONE), inputs={"stowaway": 1}).is_refused(UnknownInput, "stowaway")
