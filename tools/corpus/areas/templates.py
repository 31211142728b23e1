"""How values stand in a template. Each is tried as a prompt, which is hashed, and as an output."""

from corpus.drafts import Runs, case, run
from corpus.parts import AWKWARD, AWKWARD_TEXT, DONE, computing, out
from ingot_conform.suite.builder import Form, agent, ask, given, items, literal, record, slot, text
from ingot_conform.suite.builder.flows import Object
from ingot_ref.errors import TypeMismatch
from ingot_ref.io.jsonio import Json


def _renders(template: Form, expected: str, **options: Json) -> Runs:
    declared = dict.fromkeys(options.get("inputs", ()), "string")
    document = agent(ask(template), out(template, "text"), inputs=declared)
    script = run(document, answers=["Seen."], **options)
    return script.finishes(expected, hashed=[["n0", "", expected, "text"]])


def _slots(type_: str, *values: Json) -> Form:
    return text(*(part for value in values for part in (slot(literal(value, type_), type_), "|")))


def _not_in_a_prompt(type_: str, value: Json, **fields: Json) -> Runs:
    def document(slot_type: str) -> Object:
        flow = ask(text("Read ", slot(given("x"), slot_type))), DONE
        return agent(*flow, inputs={"x": type_}, **fields)

    as_text = {"document": document("string")}
    script = run(document(type_), inputs={"x": value}, answers=["Read."], recorded=as_text)
    return script.fails(TypeMismatch, "n0")


@case("templates.parts")
def parts_are_joined() -> Runs:
    """Parts are joined with nothing between them, and a name may stand twice."""
    template = text(given("a"), given("b"), " and ", given("a"))
    return _renders(template, "seaweed and sea", inputs={"a": "sea", "b": "weed"})


@case("templates.parts")
def whitespace_is_kept() -> Runs:
    """Neither a part nor the whole is trimmed, indented or given other line endings."""
    template = text("\n  a\t", given("x"), "\r\n")
    return _renders(template, "\n  a\t b \n\n\r\n", inputs={"x": " b \n\n"})


@case("templates.parts")
def substituted_text_is_not_read_again() -> Runs:
    """A value that looks like a placeholder or a replacement pattern goes in as it is."""
    value = r"${b} {b} {0} %s $& $1 \1"
    return _renders(text(given("a"), given("b")), f"{value}!", inputs={"a": value, "b": "!"})


@case("templates.parts")
def fixed_text_is_not_a_format() -> Runs:
    """Braces, percent signs, quotes and backslashes in fixed text are only text."""
    fixed = r'''{} {{x}} ${x} 100%d \n """ ` '''
    return _renders(text(fixed, given("x")), f"{fixed}y", inputs={"x": "y"})


@case("templates.parts")
def strings_are_not_escaped() -> Runs:
    """A string goes in with no quotes, and no JSON or HTML escapes."""
    value = 'say "<b>" & \\ \xe9 \U0001f30a'
    return _renders(text(given("x")), value, inputs={"x": value})


@case("templates.parts")
def prose_goes_in_like_a_string() -> Runs:
    """A `text` or a `markdown` has no quotes either."""
    return _renders(text(slot("a\n", "text"), slot('# "b"', "markdown")), 'a\n# "b"')


@case("templates.parts")
def no_parts() -> Runs:
    """A template with no parts is the empty string."""
    return _renders(text(), "")


@case("templates.parts")
def nested() -> Runs:
    """A template may stand inside another."""
    return _renders(text("(", text("[", given("x"), "]"), ")"), "([y])", inputs={"x": "y"})


@case("templates.rendering")
def lone_value_becomes_a_string() -> Runs:
    """A template of one substitution is a string, and not the value itself."""
    return computing(text(slot(7, "int"))).finishes(["7"])


@case("templates.rendering")
def integers() -> Runs:
    """An integer has all its digits, and no separator or exponent."""
    return _renders(_slots("int", 0, -7, 12000000, 2**53 + 1), "0|-7|12000000|9007199254740993|")


@case("templates.rendering", "json.floats")
def floats() -> Runs:
    """A float is spelt as in JSON, and an integer in its place stays one."""
    return _renders(_slots("float", 2.0, 0.1, 1e-7, 1e21, 3), "2.0|0.1|1e-7|1e+21|3|")


@case("templates.rendering")
def booleans() -> Runs:
    """A boolean is `true` or `false`."""
    return _renders(_slots("bool", True, False), "true|false|")


@case("templates.rendering", "json.compact")
def lists() -> Runs:
    """A list is compact JSON, with its strings quoted and its accents raw."""
    return _renders(_slots("string[]", ["a", 'b"\xe9<'], []), '["a","b\\"\xe9<"]|[]|')


@case("templates.rendering", "json.key-order")
def records() -> Runs:
    """A record is compact JSON with sorted keys."""
    template = text(slot(given("p"), "point"))
    types = {"point": record(y="float", x="int")}
    document = agent(out(template, "text"), inputs={"p": "point"}, types=types)
    return run(document, inputs={"p": {"y": 1.0, "x": 2}}).finishes('{"x":2,"y":1.0}')


@case("templates.rendering", "json.key-order", "json.escapes", "json.floats")
def spelt_as_all_other_json() -> Runs:
    """A value in a template has the key order, escapes and numbers of a digest."""
    return _renders(_slots("json[]", [AWKWARD]), f"[{AWKWARD_TEXT}]|")


@case("templates.json", "json.pretty")
def json_is_pretty() -> Runs:
    """A `json` object or list is pretty, with sorted keys and no final newline."""
    expected = '{\n  "a": [],\n  "b": "\xe9"\n}|[\n  1.0\n]|'
    return _renders(_slots("json", {"b": "\xe9", "a": []}, [1.0]), expected)


@case("templates.json")
def json_scalars() -> Runs:
    """A `json` string has no quotes, and zero and false are written out."""
    return _renders(_slots("json", "s", 0, False), "s|0|false|")


@case("templates.rendering")
def null_is_nothing() -> Runs:
    """Null leaves no text, except inside a list."""
    return _renders(text("a", slot(None, "json"), slot([None], "json[]")), "a[null]")


@case("templates.json", "templates.rendering")
def list_of_json_is_compact() -> Runs:
    """Only the type `json` itself is pretty; a `json[]` is not."""
    return _renders(_slots("json[]", [{"a": 1}]), '[{"a":1}]|')


@case("templates.parts", "model.call")
def prompt_is_a_reference() -> Runs:
    """A prompt may be any string value, and not only a literal or a template."""
    return _renders(given("x"), "Say hi.", inputs={"x": "Say hi."})


@case("templates.rendering")
def prompt_is_a_list() -> Runs:
    """A prompt that is not a string is compact JSON, or is refused."""
    script = run(agent(ask(items("a", 1)), DONE), answers=["Seen."], accepts=("ill-formed",))
    return script.finishes("done", hashed=[["n0", "", '["a",1]', "text"]])


@case("templates.no-binary")
def file_is_not_interpolated() -> Runs:
    """A `file` is not put into a prompt."""
    return _not_in_a_prompt("file", {"path": "a.png"})


@case("templates.no-binary")
def bytes_are_not_interpolated() -> Runs:
    """A `bytes` is not put into a prompt."""
    return _not_in_a_prompt("bytes", "aGk=")


@case("templates.no-binary-within")
def file_in_a_record_is_not_interpolated() -> Runs:
    """A `file` does not get into a prompt inside a record."""
    types = {"album": record(cover="file")}
    return _not_in_a_prompt("album", {"cover": {"path": "a.png"}}, types=types)
