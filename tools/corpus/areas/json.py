r"""The bytes of JSON. Each rule is tried in a file, which is pretty, and a digest, which is not."""

from corpus.drafts import Runs, case, run
from corpus.parts import asking, kept, out
from ingot_conform.suite.builder import (
    Verbatim,
    agent,
    ask,
    call,
    given,
    items,
    read,
    record,
    ref,
    tool,
)
from ingot_ref.io.jsonio import Json


def _prints(value: Json, compact: str, pretty: str) -> Runs:
    """`value` arrives as an input, is hashed as context, and is emitted."""
    flow = ask("Look.", args={"context": given("x")}), out(given("x"))
    script = run(agent(*flow, inputs={"x": "json"}), inputs={"x": value}, answers=["Seen."])
    hashed = [["n0", "", "Look.", "text", "context", compact]]
    return script.writes({"out.json": f"{pretty}\n".encode()}, hashed=hashed)


def _string(value: Json, spelt: str) -> Runs:
    return _prints(value, f'"{spelt}"', f'"{spelt}"')


def _numbers(written: str, printed: str | None = None) -> Runs:
    tokens = (printed or written).split()
    value = [Verbatim(token) for token in written.split()]
    return _prints(value, f"[{','.join(tokens)}]", "[\n  " + ",\n  ".join(tokens) + "\n]")


def _keys(*in_order: str) -> Runs:
    members = [(f'"{key}"', str(number)) for number, key in enumerate(in_order)]
    compact = ",".join(map(":".join, members))
    pretty = ",\n  ".join(map(": ".join, members))
    value = {key: in_order.index(key) for key in reversed(in_order)}
    return _prints(value, f"{{{compact}}}", f"{{\n  {pretty}\n}}")


@case("json.compact", "json.pretty")
def layout() -> Runs:
    """Nested containers, with no spaces in a digest and two for each level in a file."""
    pretty = '{\n  "a": [\n    1,\n    {\n      "b": null\n    }\n  ],\n  "c": "x, y: z"\n}'
    return _prints(
        {"a": [1, {"b": None}], "c": "x, y: z"}, '{"a":[1,{"b":null}],"c":"x, y: z"}', pretty
    )


@case("json.pretty", "json.compact")
def empty_containers() -> Runs:
    """An empty list or object stays on one line, and is not null."""
    return _prints([[], {}], "[[],{}]", "[\n  [],\n  {}\n]")


@case("json.key-order")
def keys_are_sorted_at_every_depth() -> Runs:
    """Keys are sorted inside objects and inside lists."""
    pretty = '{\n  "a": [\n    {\n      "x": 2,\n      "y": 1\n    }\n  ],\n'
    pretty += '  "b": {\n    "c": 4,\n    "d": 3\n  }\n}'
    value = {"b": {"d": 3, "c": 4}, "a": [{"y": 1, "x": 2}]}
    return _prints(value, '{"a":[{"x":2,"y":1}],"b":{"c":4,"d":3}}', pretty)


@case("json.key-order")
def record_fields_are_sorted() -> Runs:
    """A record is written with sorted keys, and not in the order that its type declares."""
    types = {"point": record(y="int", x="int")}
    script = asking("point", {"y": 1, "x": 2}, types=types)
    return script.writes({"out.json": b'{\n  "x": 2,\n  "y": 1\n}\n'})


@case("json.key-order")
def keys_are_not_sorted_by_locale() -> Runs:
    """Capitals come before `_`, small letters after it, and accents last."""
    return _keys("B", "Z", "_", "a", "z", "\xe4")


@case("json.key-order")
def integer_like_keys_are_text() -> Runs:
    """`"10"` comes before `"2"`, and after `"-1"`."""
    return _keys("-1", "1", "10", "2", "a")


@case("json.key-order")
def keys_are_not_sorted_by_utf_16() -> Runs:
    """U+FF5E comes before U+1F30A, although its UTF-16 unit is higher."""
    return _keys("\uff5e", "\U0001f30a")


@case("json.key-order")
def keys_are_sorted_before_quoting() -> Runs:
    """A key comes before any that it begins, even one that goes on with a space."""
    return _keys("", "a", "a b", "a!", "aa")


@case("json.key-order", "json.any-key")
def keys_named_like_built_ins() -> Runs:
    """`__proto__`, `constructor` and `toJSON` are ordinary keys."""
    return _keys("__proto__", "constructor", "hasOwnProperty", "toJSON")


@case("json.key-order")
def repeated_key() -> Runs:
    """Of a key that a data object has twice, the last counts."""
    return _prints(Verbatim('{"a": 1, "a": 2}'), '{"a":2}', '{\n  "a": 2\n}')


@case("json.escapes")
def short_escapes() -> Runs:
    """A quote, a backslash and five control characters have two-character escapes."""
    return _string('"\\\b\f\n\r\t', r"\"\\\b\f\n\r\t")


@case("json.escapes")
def control_characters() -> Runs:
    """Other control characters are escaped in lower-case hex."""
    return _string("\0\x0b\x1b\x1f", r"\u0000\u000b\u001b\u001f")


@case("json.escapes")
def non_ascii_is_raw() -> Runs:
    """Accents, CJK and emoji are raw UTF-8, and are not normalised."""
    return _string("\xe9 e\u0301 \u6f6e \U0001f30a", "\xe9 e\u0301 \u6f6e \U0001f30a")


@case("json.escapes")
def html_characters_are_raw() -> Runs:
    """`<`, `>`, `&`, `'`, `=` and `/` are not escaped."""
    return _string("</a b='c'> &", "</a b='c'> &")


@case("json.escapes")
def invisible_characters_are_raw() -> Runs:
    """U+007F, U+0085, U+2028, U+2029 and U+FEFF are not escaped."""
    return _string("\x7f\x85\u2028\u2029\ufeff", "\x7f\x85\u2028\u2029\ufeff")


@case("json.escapes")
def escapes_are_read_and_respelt() -> Runs:
    """Needless escapes in what is read, a surrogate pair among them, are not kept."""
    return _string(Verbatim(r'"\u0041\/\u00E9\ud83c\udf0a\u000A"'), "A/\xe9\U0001f30a\\n")


@case("json.escapes")
def keys_are_escaped_like_strings() -> Runs:
    """A key has the escapes of any string, and no others."""
    return _prints({'"\n\xe9<': 1}, '{"\\"\\n\xe9<":1}', '{\n  "\\"\\n\xe9<": 1\n}')


@case("json.integers")
def integers_keep_every_digit() -> Runs:
    """Integers past 2^53 are not rounded, nor given an exponent."""
    return _numbers(f"1000000 {10**18} {2**53 + 1} {-(2**63)} {2**64 - 1}")


@case("json.integers", "json.floats")
def integers_past_64_bits_are_floats() -> Runs:
    """An integer too large for 64 bits is read as a float."""
    return _numbers(f"{2**64} {10**20}", "1.8446744073709552e+19 1e+20")


@case("json.integers", "json.floats")
def integers_beside_one_that_is_too_long() -> Runs:
    """One below -2^63 is a float, and the ends of the range beside it stay integers."""
    ends = f"{-(2**63)} {2**64 - 1}"
    return _numbers(f"{-(2**63) - 1} {ends}", f"-9.223372036854776e+18 {ends}")


@case("json.floats")
def whole_floats_keep_their_point() -> Runs:
    """`1.0` is not printed as `1`."""
    return _numbers("1.0 0.0 -3.0 1000000.0")


@case("json.floats")
def floats_are_respelt() -> Runs:
    """A float is printed from its value, and not as it was written."""
    return _numbers("1.50 1e2 25E-1 1e-400", "1.5 100.0 2.5 0.0")


@case("json.floats")
def floats_have_their_shortest_digits() -> Runs:
    """A float has as many digits as tell it from its neighbours."""
    return _numbers("0.1 4.35 3.141592653589793 123456789.125")


@case("json.floats")
def small_floats() -> Runs:
    """The exponent starts below 0.00001, and is not padded."""
    return _numbers("0.0001 0.00001 1e-6 1.5e-7 5e-324")


@case("json.floats")
def large_floats() -> Runs:
    """The exponent starts at 1e16, and has a sign."""
    return _numbers("1e15 1e16 1.5e20 1e21", "1000000000000000.0 1e+16 1.5e+20 1e+21")


@case("json.floats")
def negative_zero() -> Runs:
    """`-0` and `-0.0` are both the float `-0.0`."""
    return _numbers("-0 -0.0 0", "-0.0 -0.0 0")


@case("json.floats")
def exponent_of_negative_zero() -> Runs:
    """A `-0` in an exponent is not a number of its own."""
    return _numbers("2e-0 3E-0", "2.0 3.0")


@case("json.floats", "json.integers", "cassettes.recorded-value")
def numbers_in_a_cassette() -> Runs:
    """A model's and a tool's numbers keep their kind and their digits."""
    numbers = [1, 1.0, 2**53 + 1]
    flow = ask("Count.", "json", into="a"), call(tool("meter.read", "json"), into="b")
    script = run(agent(*flow, out(items(ref("a"), ref("b")))), answers=[numbers], results=[numbers])
    return script.finishes([numbers, numbers])


@case("json.floats", "json.integers", "values.literal")
def numbers_in_a_document() -> Runs:
    """A literal and a memory's initial value keep their kind and their digits."""
    numbers = [1, 1.0, 2**53 + 1]
    flow = read("seed", scope="memory", into="seed"), out(items(*numbers, ref("seed")))
    document = agent(*flow, persistent={"seed": kept("float[]", numbers)})
    return run(document).finishes([*numbers, numbers])
