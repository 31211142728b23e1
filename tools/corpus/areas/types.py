"""What each built-in type accepts. Records, optionals and unions are in `records.py`."""

from corpus.drafts import Runs, case, run
from corpus.parts import ANSWER, DONE, out, taking
from ingot_conform.suite.builder import (
    Verbatim,
    agent,
    binary,
    call,
    given,
    items,
    literal,
    parallel,
    record,
    tool,
)
from ingot_ref.errors import InvalidInput
from ingot_ref.io.jsonio import Json

_SCALARS = ["7", 7, 1.5, True, None]


def _refuses(type_: str, value: Json) -> Runs:
    return taking(type_, value).is_refused(InvalidInput)


def _absorbs(type_: str, wrong: list[Json], default: Json) -> Runs:
    """One case for many wrong values, each of which must send a tool call to its fallback."""
    attempt = call(tool("probe.read", type_), into="got", fallback=literal(default, type_))
    document = agent(parallel(items(*range(len(wrong))), "n", attempt, into="answer"), ANSWER)
    return run(document, results=wrong).finishes([default] * len(wrong), never="toolCall")


@case("types.no-coercion")
def string_is_not_a_number() -> Runs:
    """A number is not turned into a `string`."""
    return _refuses("string", 7)


@case("types.no-coercion")
def string_is_not_null() -> Runs:
    """Null is not a `string`."""
    return _refuses("string", None)


@case("types.no-coercion")
def text_is_not_a_list() -> Runs:
    """A `text` must be a string."""
    return _refuses("text", ["a", "b"])


@case("types.no-coercion")
def markdown_is_not_an_object() -> Runs:
    """A `markdown` must be a string."""
    return _refuses("markdown", {"body": "# Hi"})


@case("types.no-coercion")
def int_is_not_a_string() -> Runs:
    """A string of digits is not an `int`."""
    return _refuses("int", "7")


@case("types.no-coercion")
def int_is_not_a_fraction() -> Runs:
    """A fraction is not cut down to an `int`."""
    return _refuses("int", 1.5)


@case("types.no-coercion")
def int_is_not_a_boolean() -> Runs:
    """`true` is not an `int`, although Python says so."""
    return _refuses("int", True)


@case("types.int-token")
def int_is_not_a_whole_float() -> Runs:
    """`1.0` is not an `int`, although JavaScript cannot tell."""
    return _refuses("int", 1.0)


@case("types.int-token")
def int_has_no_exponent() -> Runs:
    """`1e2` is not an `int`."""
    return _refuses("int", Verbatim("1e2"))


@case("types.int-token")
def int_is_not_negative_zero() -> Runs:
    """`-0` is a float, and so not an `int`."""
    return _refuses("int", Verbatim("-0"))


@case("types.int-token")
def int_ends_below_2_to_the_64() -> Runs:
    """2^64 is not an `int`."""
    return _refuses("int", Verbatim(str(2**64)))


@case("types.int-token", "json.integers")
def int_spans_both_64_bit_ranges() -> Runs:
    """-2^63, 2^53 + 1 and 2^64 - 1 are each an `int`."""
    values = [-(2**63), -1, 0, 2**53 + 1, 2**64 - 1]
    return taking("int[]", values).finishes(values)


@case("types.widening")
def float_takes_an_integer() -> Runs:
    """An integer is a valid `float`."""
    document = agent(out(binary(given("x"), "<", 3.5)), inputs={"x": "float"})
    return run(document, inputs={"x": 3}).finishes(True)


@case("json.integers", "types.widening")
def float_leaves_an_integer_as_it_is() -> Runs:
    """An integer that passes for a `float` is still printed as an integer."""
    return taking("float[]", [3, 3.0, -0.25]).finishes([3, 3.0, -0.25])


@case("types.no-coercion")
def float_is_not_a_string() -> Runs:
    """A numeral in a string is not a `float`."""
    return _refuses("float", "1.5")


@case("types.no-coercion")
def float_is_not_a_boolean() -> Runs:
    """`false` is not a `float`."""
    return _refuses("float", False)


@case("types.no-coercion")
def bool_is_not_a_number() -> Runs:
    """`1` is not a `bool`."""
    return _refuses("bool", 1)


@case("types.no-coercion")
def bool_is_not_a_string() -> Runs:
    """`"true"` is not a `bool`."""
    return _refuses("bool", "true")


@case("types.json", "types.list")
def json_takes_anything() -> Runs:
    """Every kind of value is a `json`."""
    values = [*_SCALARS, [1, "a"], {"k": None}]
    return taking("json[]", values).finishes(values)


@case("types.list")
def list_is_not_a_string() -> Runs:
    """A string is not a `string[]`, although it can be iterated."""
    return _refuses("string[]", "abc")


@case("types.list")
def list_is_not_an_object() -> Runs:
    """An empty object is not an empty list."""
    return _refuses("json[]", {})


@case("types.list")
def list_is_not_null() -> Runs:
    """Null is not an empty list."""
    return _refuses("string[]", None)


@case("types.list")
def list_checks_its_first_item() -> Runs:
    """A list whose first item is wrong is refused."""
    return _refuses("int[]", ["one", 2])


@case("types.list")
def list_checks_its_last_item() -> Runs:
    """A list whose last item alone is wrong is refused."""
    return _refuses("string[]", ["a", "b", None])


@case("types.list")
def nested_lists() -> Runs:
    """An `int[][]` holds lists of any length."""
    return taking("int[][]", [[1, 2], [], [3]]).finishes([[1, 2], [], [3]])


@case("types.list")
def nested_lists_are_checked_inside() -> Runs:
    """The items of an inner list are checked."""
    return _refuses("int[][]", [[1], [2, "3"]])


@case("types.list")
def nested_lists_have_their_depth() -> Runs:
    """An `int[]` is not an `int[][]`."""
    return _refuses("int[][]", [1, 2])


@case("types.file")
def file_may_have_other_fields() -> Runs:
    """A `file` with fields besides `path` is accepted."""
    handle = {"mediaType": "text/plain", "path": "out/a.txt", "size": 3}
    return run(agent(DONE, inputs={"parcel": "file"}), inputs={"parcel": handle}).finishes("done")


@case("types.file")
def file_is_not_a_string() -> Runs:
    """A bare path is not a `file`."""
    return _refuses("file", "out/a.txt")


@case("types.file")
def file_needs_a_path() -> Runs:
    """An object with no `path` is not a `file`."""
    return _refuses("file", {"name": "a.txt"})


@case("types.file")
def file_path_is_a_string() -> Runs:
    """An object whose `path` is a number is not a `file`."""
    return _refuses("file", {"path": 7})


@case("types.bytes")
def bytes_are_base64() -> Runs:
    """Base64 with any padding is a `bytes`, and is not decoded."""
    values = ["", "YQ==", "aGk=", "+/90"]
    return taking("bytes[]", values).finishes(values)


@case("types.bytes")
def bytes_are_not_a_list() -> Runs:
    """A list of octets is not a `bytes`."""
    return _refuses("bytes", [104, 105, 33, 10])


@case("types.bytes")
def bytes_are_not_any_string() -> Runs:
    """A string with characters outside base64 is not a `bytes`."""
    return _refuses("bytes", "not base64!?")


@case("types.bytes")
def bytes_have_whole_octets() -> Runs:
    """Five base64 characters spell no whole number of octets."""
    return _refuses("bytes", "aGVsb")


@case("types.no-coercion", "tools.validated", "fallback.taken")
def string_takes_no_other_kind() -> Runs:
    """No number, boolean, list or object is a `string`, however empty or falsy."""
    return _absorbs("string", [0, 1.5, False, True, [], ["a"], {}], "default")


@case("types.no-coercion", "tools.validated", "fallback.taken")
def float_takes_no_other_kind() -> Runs:
    """No string, boolean, list or object is a `float`, however it would convert."""
    return _absorbs("float", ["", "NaN", True, [], [1], {}], 0.5)


@case("types.no-coercion", "tools.validated", "fallback.taken")
def bool_takes_no_other_kind() -> Runs:
    """No number, string, list or object is a `bool`, however falsy."""
    return _absorbs("bool", [0, "", "false", [], {}], True)


@case("types.bytes-unbroken")
def bytes_have_no_line_break() -> Runs:
    """Base64 with a line break is not a `bytes`, although many decoders skip one."""
    return _refuses("bytes", "aGVs\r\nbG8h\r\n")


@case("types.bytes")
def bytes_end_at_their_padding() -> Runs:
    """Padding stands only at the end of a `bytes`."""
    return _refuses("bytes", "YQ==YQ==")


@case("types.file", "types.record")
def binary_in_a_record_is_checked() -> Runs:
    """A `file` is checked in a list in a record, as it is alone."""
    types = {"album": record(cover="bytes", photos="file[]")}
    value = {"cover": "aGk=", "photos": [{"name": "a.png"}]}
    return taking("album", value, types=types).is_refused(InvalidInput)
