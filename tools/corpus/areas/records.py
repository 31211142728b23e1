"""Record, optional and union types."""

from corpus.drafts import Runs, case, run
from corpus.parts import ANSWER, DONE, FALSY, calling, kept, out, taking
from ingot_conform.suite.builder import (
    agent,
    ask,
    call,
    given,
    items,
    parallel,
    read,
    record,
    ref,
    tool,
    write,
)
from ingot_conform.suite.builder.flows import Object
from ingot_ref.errors import InvalidInput, ToolError, TypeMismatch
from ingot_ref.io.jsonio import Json

_TYPES = {
    "author": record(name="string", born="int"),
    "book": record(title="string", by="author", tags="string[]"),
}
_ADA = {"born": 1815, "name": "Ada"}
_BOOK = {"by": _ADA, "tags": [], "title": "Notes"}
_PAGE = {"page": record(title="string?", words="int")}
_UNTITLED = {"words": 3}
_TREE = {"tree": record(label="string", children="tree[]")}


def _refuses(type_: str, value: Json, types: Object = _TYPES) -> Runs:
    return taking(type_, value, types=types).is_refused(InvalidInput)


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


@case("json.any-key", "types.record")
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


@case("model.typed", "types.record")
def recursive_answer() -> Runs:
    """A model may be asked for a recursive record, or that is refused; the runtime survives."""
    value = {"children": [], "label": "root"}
    document = agent(ask("Draw a tree.", "tree", into="answer"), ANSWER, types=_TREE)
    return run(document, answers=[value], accepts=("ill-formed",)).finishes(value)


@case("startup.node-fields")
def undeclared_type() -> Runs:
    """A type that the document does not declare accepts nothing."""
    document = agent(DONE, inputs={"parcel": "ghost"})
    return run(document, inputs={"parcel": {}}).is_refused(InvalidInput)


@case("startup.node-fields")
def type_with_an_open_bracket() -> Runs:
    """A type that cannot be parsed is not taken for one that accepts anything."""
    document = agent(DONE, inputs={"parcel": "(int | string"})
    return run(document, inputs={"parcel": True}).is_refused(InvalidInput)


@case("startup.node-fields")
def type_with_text_after_it() -> Runs:
    """`int string` is no type, and is not read as far as it makes sense."""
    return _refuses("int string", 1, {})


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
    return run(document, inputs={"parcel": _UNTITLED}).finishes(None)


@case("types.optional", "values.ref")
def absent_field_of_a_result() -> Runs:
    """An optional field that a tool's result leaves out reads as null, each time."""
    title = ref("found", "title")
    flow = call(tool("page.read", "page"), into="found"), out(items(title, title))
    return run(agent(*flow, types=_PAGE), results=[_UNTITLED]).finishes([None, None])


@case("types.optional", "values.ref")
def absent_field_in_a_store() -> Runs:
    """An optional field that a stored record leaves out reads as null, from either store."""
    flow = write("draft", given("parcel")), read("draft"), read("final", scope="memory")
    titles = out(items(ref("$state.draft", "title"), ref("$memory.final", "title")))
    stores: Object = {"state": {"draft": "page"}, "persistent": {"final": kept("page", _UNTITLED)}}
    document = agent(*flow, titles, inputs={"parcel": "page"}, types=_PAGE, **stores)
    return run(document, inputs={"parcel": _UNTITLED}).finishes([None, None])


@case("types.optional", "values.ref")
def absent_field_of_an_element() -> Runs:
    """An optional field that an element leaves out reads as null, also after another fan-out."""
    fetch = call(tool("page.read", "page"), {"title": ref("wanted", "title")}, into="found")
    count = call(tool("page.count", "int"), {"title": ref("each", "title")}, into="count")
    first = parallel(items(given("parcel")), "wanted", fetch, into="pages")
    flow = first, parallel(ref("pages"), "each", count, into="counts"), DONE
    null_title = _UNTITLED | {"title": None}  # A recording has no types to read an absence by.

    def leave_out(cassette: Object) -> None:
        cassette["inputs"]["parcel"] = cassette["toolCalls"][0]["value"] = _UNTITLED

    return run(
        agent(*flow, inputs={"parcel": "page"}, types=_PAGE),
        inputs={"parcel": _UNTITLED},
        results=[null_title, 3],
        recorded={"inputs": {"parcel": null_title}},
        edit_cassette=leave_out,
    ).finishes("done")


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


@case("json.any-key", "types.record")
def record_named_like_a_built_in_is_checked() -> Runs:
    """The fields of a record type named `toString` are checked."""
    return _refuses("toString", {"n": "one"}, {"toString": record(n="int")})


@case("json.any-key", "types.record")
def records_named_like_built_ins() -> Runs:
    """A record type may be named `__proto__`, `constructor` or `dict`."""
    types = {
        "__proto__": record(a="constructor"),
        "constructor": record(b="dict"),
        "dict": record(c="int"),
    }
    return taking("__proto__", {"a": {"b": {"c": 1}}}, types=types).finishes({"a": {"b": {"c": 1}}})


@case("startup.node-fields")
def undeclared_type_named_like_a_built_in() -> Runs:
    """`toString` is not a type just because every object has one."""
    return taking("toString", {}).is_refused(InvalidInput)


@case("types.optional", "types.union")
def optional_member_of_a_union() -> Runs:
    """A union takes null through an optional member, whether that stands first or last."""
    types = {"cell": record(first="string? | int", last="int | string?")}
    cells = [{"first": None, "last": None}, {"first": "a", "last": "b"}, {"first": 1, "last": 2}]
    return taking("cell[]", cells, types=types).finishes(cells)


@case("types.optional", "types.union")
def optional_union() -> Runs:
    """An `(int | string)?` is either, or null."""
    return taking("(int | string)?[]", [1, "a", None]).finishes([1, "a", None])


@case("types.union")
def union_is_not_optional() -> Runs:
    """An `int | string` is not null."""
    return _refuses("int | string", None)


@case("types.union", "types.list")
def union_of_lists_does_not_mix() -> Runs:
    """An `int[] | string[]` is one of the two as a whole."""
    return _refuses("int[] | string[]", [1, "a"])


@case("types.optional", "types.record")
def optional_record_is_still_checked() -> Runs:
    """An `author?` that is not null has every field."""
    return _refuses("author?", {"name": "Ada"})


@case("types.optional", "types.record")
def optional_field_is_still_checked() -> Runs:
    """An optional field that is there must be of its type."""
    return _refuses("page", {"title": 7, "words": 3}, _PAGE)


@case("types.optional", "tools.validated")
def optional_in_a_result() -> Runs:
    """A tool's result may leave out an optional field, or have null there."""
    pages = [{"words": 1}, {"title": None, "words": 2}]
    return calling("page[]", pages, types=_PAGE).finishes(pages)


@case("types.union", "tools.validated")
def union_as_a_result() -> Runs:
    """A tool that is declared to return a union may return its second member."""
    return calling("int | string", "a").finishes("a")


@case("types.union", "tools.validated")
def union_as_a_result_is_checked() -> Runs:
    """A tool that is declared to return a union may return nothing else."""
    return calling("int | string", True).fails(ToolError, "n0")


@case("types.optional", "types.union", "state.validated")
def optional_and_union_in_both_stores() -> Runs:
    """A working field and a persistent one may be optional, or of a union."""
    flow = write("a", None), write("b", "one", scope="memory"), read("b", scope="memory", into="b")
    fields: Object = {"state": {"a": "int?"}, "persistent": {"b": kept("int | string", 1)}}
    return run(agent(*flow, out(ref("b")), **fields)).finishes("one")


@case("types.optional", "state.validated")
def optional_in_a_store_is_checked() -> Runs:
    """A write to an `int?` is still checked."""
    return run(agent(write("a", "1"), DONE, state={"a": "int?"})).fails(TypeMismatch, "n0")


@case("types.optional-member")
def optional_member_makes_a_field_optional() -> Runs:
    """A field of type `int | string?` may be absent."""
    return taking("cell", {}, types={"cell": record(content="int | string?")}).finishes({})
