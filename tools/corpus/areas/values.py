"""Literals, references and lists."""

from corpus.drafts import Runs, Script, case, run
from corpus.parts import DONE, FALSY, computing, kept, out
from ingot_conform.suite.builder import (
    agent,
    ask,
    binary,
    given,
    items,
    length,
    parallel,
    record,
    ref,
    unary,
    verify,
    write,
)
from ingot_ref.errors import MalformedIr, TypeMismatch
from ingot_ref.io.jsonio import Json

_TYPES = {"city": record(name="string"), "trip": record(to="city", length="int")}
_TRIP = {"length": 3, "to": {"name": "Oslo"}}


def _reading(value: Json, *path: str) -> Script:
    document = agent(out(given("parcel", *path)), inputs={"parcel": "json"})
    return run(document, inputs={"parcel": value})


@case("values.literal", "values.list")
def literals() -> Runs:
    """A literal of each scalar type is its value."""
    return computing("a", -3, 2.5, True).finishes(["a", -3, 2.5, True])


@case("values.literal")
def falsy_literals() -> Runs:
    """A literal that is zero, empty, false or null is not an absent value."""
    return computing(*FALSY).finishes(FALSY)


@case("values.literal")
def literal_is_not_evaluated() -> Runs:
    """A literal object that looks like an IR value is only data."""
    data = {"kind": "ref", "path": ["ghost"], "scope": "binding"}
    return computing(data).finishes([data])


@case("values.literal", "templates.parts")
def literal_is_not_a_template() -> Runs:
    """`${...}` in a literal is only text."""
    document = agent(out("${topic} {topic}", "text"), inputs={"topic": "string"})
    return run(document, inputs={"topic": "tides"}).finishes("${topic} {topic}")


@case("values.list")
def lists_are_not_flattened() -> Runs:
    """A list keeps its order, its repeats and its inner lists."""
    return computing(items(2, 1, 2), items(), items(items(3))).finishes([[2, 1, 2], [], [[3]]])


@case("values.ref")
def fields_of_an_input() -> Runs:
    """A path goes through the fields of nested records, one of them named `length`."""
    value = items(given("trip", "to", "name"), given("trip", "length"))
    document = agent(out(value), inputs={"trip": "trip"}, types=_TYPES)
    return run(document, inputs={"trip": _TRIP}).finishes(["Oslo", 3])


@case("values.ref")
def falsy_fields() -> Runs:
    """A field that holds zero, false, null or nothing can be read."""
    fields = out(items(*(given("x", key) for key in "abcdef")))
    types = {"blank": record(**dict.fromkeys("abcdef", "json"))}
    document = agent(fields, inputs={"x": "blank"}, types=types)
    return run(document, inputs={"x": dict(zip("abcdef", FALSY, strict=True))}).finishes(FALSY)


@case("json.any-key", "values.ref")
def fields_named_like_built_ins() -> Runs:
    """A field may be named `__proto__`, `constructor`, `items` or `keys`."""
    value = {"__proto__": 1, "constructor": 2, "items": 3, "keys": 4}
    fields = out(items(*(given("x", key) for key in value)))
    types = {"odd": record(**dict.fromkeys(value, "int"))}
    document = agent(fields, inputs={"x": "odd"}, types=types)
    return run(document, inputs={"x": value}).finishes([1, 2, 3, 4])


@case("json.any-key", "values.ref")
def bindings_named_like_built_ins() -> Runs:
    """A binding may be named `__proto__`, `None` or `len`."""
    names = ["__proto__", "None", "len"]
    flow = [ask("Well?", "int", into=name) for name in names]
    document = agent(*flow, out(items(*map(ref, names), length("ab"))))
    return run(document, answers=[1, 2, 3]).finishes([1, 2, 3, 2])


@case("values.ref")
def names_are_case_sensitive() -> Runs:
    """`note` and `Note` are two bindings."""
    flow = ask("First?", into="note"), ask("Second?", into="Note")
    document = agent(*flow, out(items(ref("note"), ref("Note"))))
    return run(document, answers=["a", "b"]).finishes(["a", "b"])


@case("values.unresolved")
def unbound_name() -> Runs:
    """A name that nothing has bound is not null."""
    return computing(ref("ghost")).fails(MalformedIr, "n0")


@case("values.unresolved")
def undeclared_input() -> Runs:
    """An input that the document does not have is not null."""
    return computing(given("ghost")).fails(MalformedIr, "n0")


@case("values.unresolved", "json.any-key")
def unbound_constructor() -> Runs:
    """`constructor` is not bound just because every object has one."""
    return run(agent(verify("Any", args={"x": ref("constructor")}), DONE)).fails(MalformedIr, "n0")


@case("values.unresolved")
def empty_path() -> Runs:
    """A reference with an empty path does not read the whole scope."""
    return computing(ref()).fails(MalformedIr, "n0")


@case("values.unresolved")
def missing_field() -> Runs:
    """A field that the object lacks is not null."""
    return _reading({"a": 1}, "b").fails(TypeMismatch, "n0")


@case("values.unresolved", "json.any-key")
def missing_field_named_proto() -> Runs:
    """An object has no field `__proto__` unless it was given one."""
    return _reading({"a": 1}, "__proto__").fails(TypeMismatch, "n0")


@case("values.unresolved")
def field_of_null() -> Runs:
    """A path does not go on through null."""
    return _reading({"a": None}, "a", "b").fails(TypeMismatch, "n0")


@case("values.unresolved")
def list_has_no_length_field() -> Runs:
    """A list has no field `length`."""
    return _reading([1, 2], "length").fails(TypeMismatch, "n0")


@case("values.unresolved")
def path_is_not_an_index() -> Runs:
    """A step of a path is never an index into a list."""
    return _reading(["0"], "0").fails(TypeMismatch, "n0")


@case("values.pure", "budgets.step-charge")
def evaluation_is_free() -> Runs:
    """Evaluating values costs no step, and leaves what they read as it was."""
    value = items(binary(given("n"), "+", 1), unary("-", given("n")), given("n"))
    document = agent(out(value), inputs={"n": "int"})
    return run(document, inputs={"n": 4}).finishes([5, -4, 4], steps=0, usage=(0, 0))


@case("values.store-ref")
def reference_into_a_store() -> Runs:
    """A reference with scope `state` or `memory` reads that store, or is refused."""
    value = items(ref("n", scope="state"), ref("n", scope="memory"), given("n"))
    typed, persistent = {"n": "int"}, {"n": kept("int", 2)}
    document = agent(write("n", 1), out(value), inputs=typed, state=typed, persistent=persistent)
    return run(document, inputs={"n": 3}, accepts=("ill-formed",)).finishes([1, 2, 3])


@case("values.unresolved")
def field_that_another_record_makes_optional() -> Runs:
    """A missing field is not null just because some other record may leave one of its name out."""
    types = {"page": record(title="string?"), "note": record(words="int")}
    document = agent(out(given("x", "title")), inputs={"x": "note"}, types=types)
    return run(document, inputs={"x": {"words": 3}}).fails(TypeMismatch, "n0")


@case("values.unresolved")
def missing_field_of_an_element() -> Runs:
    """A field that a fan-out's element lacks is not null, if no record makes it optional."""

    def asking(element: Json) -> Json:
        return agent(parallel(items(element), "each", ask(ref("each", "title"), into="said")), DONE)

    script = run(
        asking({"words": 3}), answers=["?"], recorded={"document": asking({"title": None})}
    )
    return script.fails(TypeMismatch, "n1")
