"""Record, optional and union types."""

from corpus.drafts import Runs, case, run
from corpus.parts import ANSWER, DONE, FALSY, out, taking
from ingot_conform.suite.builder import agent, ask, given, record
from ingot_conform.suite.builder.flows import Object
from ingot_ref.errors import InvalidInput
from ingot_ref.io.jsonio import Json

_TYPES = {
    "author": record(name="string", born="int"),
    "book": record(title="string", by="author", tags="string[]"),
}
_ADA = {"born": 1815, "name": "Ada"}
_BOOK = {"by": _ADA, "tags": [], "title": "Notes"}
_PAGE = {"page": record(title="string?", words="int")}
_TREE = {"tree": record(label="string", children="tree[]")}


def _refuses(type_: str, value: Json, types: Object = _TYPES) -> Runs:
    return taking(type_, value, types=types).is_refused(InvalidInput, "parcel")


@case("types.record")
def nested() -> Runs:
    """A record may hold records and lists."""
    return taking("book[]", [_BOOK], types=_TYPES).finishes([_BOOK])


@case("types.record", "types.json")
def falsy_fields_are_present() -> Runs:
    """A field that holds zero, false, null or nothing is not missing."""
    types = {"blank": record(a="int", b="string", c="bool", d="json", e="int[]", f="json")}
    value = dict(zip("abcdef", FALSY, strict=True))
    return taking("blank", value, types=types).finishes(value)


@case("types.record")
def missing_field() -> Runs:
    """A record that lacks its last field is refused."""
    return _refuses("author", {"name": "Ada"})


@case("types.record", "types.json")
def missing_json_field() -> Runs:
    """A field of type `json` may be null, but not absent."""
    return _refuses("note", {}, {"note": record(extra="json")})


@case("types.record", "json.any-key")
def missing_field_named_constructor() -> Runs:
    """A field named `constructor` is missing unless the object has one."""
    return _refuses("note", {}, {"note": record(constructor="json")})


@case("types.record")
def field_of_the_wrong_type() -> Runs:
    """A field's value is checked, and not just its presence."""
    return _refuses("author", {"born": "1815", "name": "Ada"})


@case("types.record")
def null_field() -> Runs:
    """Null does not stand in for a field."""
    return _refuses("author", {"born": 1815, "name": None})


@case("types.record")
def inner_record_is_checked() -> Runs:
    """A record inside a record is checked."""
    return _refuses("book", _BOOK | {"by": {"name": "Ada"}})


@case("types.record", "types.list")
def each_record_of_a_list_is_checked() -> Runs:
    """A wrong item in a list in the second record of a list is found."""
    return _refuses("book[]", [_BOOK, _BOOK | {"tags": [1]}])


@case("types.record")
def list_is_not_a_record() -> Runs:
    """A list is not a record, even one whose only field is `length`."""
    return _refuses("span", [], {"span": record(length="int")})


@case("types.record")
def null_is_not_a_record() -> Runs:
    """Null is not a record, although JavaScript calls it an object."""
    return _refuses("author", None)


@case("types.record")
def recursive() -> Runs:
    """A record may hold a list of its own kind."""
    value = {"children": [{"children": [], "label": "leaf"}], "label": "root"}
    return taking("tree", value, types=_TREE).finishes(value)


@case("types.record")
def recursive_is_checked_to_the_leaves() -> Runs:
    """A record of a kind that was already seen is still checked."""
    leaf = {"children": [], "label": 7}
    value = {"children": [{"children": [leaf], "label": "branch"}], "label": "root"}
    return _refuses("tree", value, _TREE)


@case("types.record", "model.typed")
def recursive_answer() -> Runs:
    """A model may be asked for a recursive record, or that is refused; the runtime survives."""
    value = {"children": [], "label": "root"}
    document = agent(ask("Draw a tree.", "tree", into="answer"), ANSWER, types=_TREE)
    return run(document, answers=[value], accepts=("ill-formed",)).finishes(value)


@case("types.record", "startup.node-fields")
def undeclared_type() -> Runs:
    """A type that the document does not declare accepts nothing."""
    document = agent(DONE, inputs={"parcel": "ghost"})
    return run(document, inputs={"parcel": {}}).is_refused(InvalidInput)


@case("types.union", "startup.node-fields")
def type_with_an_open_bracket() -> Runs:
    """A type that cannot be parsed is not taken for one that accepts anything."""
    document = agent(DONE, inputs={"parcel": "(int | string"})
    return run(document, inputs={"parcel": True}).is_refused(InvalidInput)


@case("types.optional")
def optional_takes_a_value_or_null() -> Runs:
    """Each item of a `string?[]` is a string or null."""
    return taking("string?[]", ["a", None]).finishes(["a", None])


@case("types.optional", "types.union")
def optional_list_may_be_null() -> Runs:
    """A `string[]?` is a list or null."""
    return taking("string[]?", None).finishes(None)


@case("types.optional", "types.union")
def optional_list_has_no_null_items() -> Runs:
    """A `string[]?` is not a `string?[]`."""
    return _refuses("string[]?", ["a", None])


@case("types.optional")
def optional_is_still_checked() -> Runs:
    """A `string?` is not a number."""
    return _refuses("string?", 0)


@case("types.optional", "values.ref")
def optional_field_may_be_absent() -> Runs:
    """A record may leave out an optional field, which then reads as null."""
    document = agent(out(given("parcel", "title")), inputs={"parcel": "page"}, types=_PAGE)
    return run(document, inputs={"parcel": {"words": 3}}).finishes(None)


@case("types.optional", "types.union")
def optional_member_makes_a_field_optional() -> Runs:
    """A field of type `int | string?` may be absent."""
    return taking("cell", {}, types={"cell": record(content="int | string?")}).finishes({})


@case("types.union", "types.record")
def union_field_may_not_be_absent() -> Runs:
    """A field whose type is a union is not therefore optional."""
    return _refuses("cell", {}, {"cell": record(content="int | string")})


@case("types.union")
def union_takes_each_member() -> Runs:
    """Each item of a `(int | string | author)[]` is any of the three."""
    values = [3, "three", _ADA]
    return taking("(int | string | author)[]", values, types=_TYPES).finishes(values)


@case("types.union")
def union_takes_nothing_else() -> Runs:
    """An `int | string` is not a boolean."""
    return _refuses("int | string", True)


@case("types.union", "types.record")
def union_of_records_checks_each() -> Runs:
    """A field that fits neither of two records is wrong for both."""
    cell = record(content="int | string")
    return _refuses("plain | bold", {"content": True}, {"plain": cell, "bold": cell})


@case("types.union")
def union_binds_looser_than_a_list() -> Runs:
    """`int | string[]` is not `(int | string)[]`."""
    return _refuses("int | string[]", [1])
