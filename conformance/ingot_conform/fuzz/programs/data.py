"""The types that generated programs use, and values of each that are likely to expose bugs."""

from decimal import Decimal

from ingot_conform.fuzz.programs.randomness import RandomSource
from ingot_ref.document import ir, types
from ingot_ref.formats.prices import Price
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

DE_FACTO = "de facto"
"""The feature that lets a program rely on behaviour that no spec states."""

RECORDS = {
    "point": {"y": "float", "x": "int"},
    "hit": {"title": "string", "tags": "string[]", "at": "point", "meta": "json"},
    "clash": {"constructor": "string", "__proto__": "int", "length": "bool"},
    "page": {"title": "string?", "size": "int | string", "at": "point?"},
}
MEMBERS: dict[str, tuple[str | None, ...]] = {
    "string?": ("string", None),
    "int?": ("int", None),
    "point?": ("point", None),
    "string[]?": ("string[]", None),
    "int | string": ("int", "string"),
    "point | bool | string": ("point", "bool", "string"),
    "int? | string": ("int", "string", None),
    "(int | bool)?": ("int", "bool", None),
}
"""The member types of each optional and union. `None` stands for null."""
TYPES = types.Types(
    {name: ir.Record([ir.Field(*f) for f in fields.items()]) for name, fields in RECORDS.items()}
)
FIELDS = {"count": "int", "note": "string", "best": "point", "seen": "string[]", "ratio": "float"}
"""The fields of both working and persistent memory. Sharing names exposes any mix-up."""
MODELS = ("stub-1", "vendor/stub-2", "stüb 3")
STRINGS = ("string", "text", "markdown")
BUILT_IN_NAMES = ("constructor", "__proto__", "toString", "valueOf", "length", "self", "class")
"""Names that are special in the languages that runtimes are written in."""

_PLAIN: dict[str, Json] = {
    **dict.fromkeys(STRINGS, "a"),
    "int": 1,
    "float": 0.5,
    "bool": True,
    "json": 1,
    "bytes": "YQ==",
    "file": {"path": "a"},
}
_WORDS = {
    "words": ("tide", "High water", "b"),
    "non-ASCII": ("é", "Çeşme", "e\u0301", "潮", "\u2028", "\x85", "\ufeff", "\uffff", "\xa0"),
    "astral": ("😀", "a𝄞b", "👩\u200d🔬"),
    "escapes": ('"', "\\", "\\n", "\t", "\x00", "\x01", "\b\f", "\x1f", "\x7f", "/", "<&>'"),
    "blanks": ("", " ", " pad ", "\n", "line\n", "a\r\nb"),
    "lookalikes": ("42", "1.0", "true", "null", "[1]", '{"a": 1}', "${a}", "$&", "{0}", "%s"),
}
_KEYS = {
    "words": ("b", "B", "a", "aa", "_", "value"),
    "lookalikes": ("10", "9", "1", "", "a b"),
    "non-ASCII": ("é", "z"),
    "astral": ("😀", "\uff5e"),  # UTF-16 sorts these two in the opposite order.
    "built-in names": BUILT_IN_NAMES[:3],
}
_INTEGERS = (1, 0, 2, 3, -1, 2, 10, 9, -7, 1000)
_PAST_31_BITS = (2**31 - 1, 2**31, -(2**32))
_WIDE_INTEGERS = (2**53, 2**53 + 1, -(2**53) - 1, 10**18 + 1, 2**62 + 1)
_WIDEST_INTEGERS = (2**63 - 1, -(2**63), 2**63, 2**64 - 1)
_FLOATS = {
    "fractions": (0.5, 0.1, 0.2, -2.5, 0.3, 123456.789, 0.12345678901234),
    "whole floats": (1.0, 0.0, 2.0, -0.0, 3.0, -1.0, 100.0, 1e15),
    "extreme floats": (1e-7, 1e-5, 1e-6, 0.0001, -1.5e-7, 1e16, 1e20, 1e21, 1.25e22),
}
_OF_EACH_KIND: tuple[Json, ...] = (1.5, {}, [1], True, "1", None)
_ILL_TYPED: dict[str, tuple[Json, ...]] = {
    **dict.fromkeys(STRINGS, (1, True, ["a"], {"value": "a"})),
    "int": ("1", 1.5, 1.0, True, [1]),
    "float": ("0.5", True, [0.5]),
    "bool": (1, 0, "true", ""),
    "bytes": (1, True),
    "file": ("a", {}, {"path": 1}),
}


def item_of(type_: str) -> str | None:
    item = type_[:-2] if type_.endswith("[]") else None
    return item[1:-1] if item and item[1:-1] in MEMBERS else item


def list_of(type_: str) -> str:
    is_bare_union = type_ in MEMBERS and not type_.endswith("?")
    return f"({type_})[]" if is_bare_union else f"{type_}[]"


def has_alternatives(type_: str) -> bool:
    """Return whether a type contains an optional or a union. No spec says how to request those."""
    return "|" in type_ or types.NULL in TYPES.reachable_names(type_)


def fits(type_: str, wanted: str) -> bool:
    """Return whether an expression of `type_` can be used where `wanted` is expected."""
    if wanted == "json":
        return type_ not in types.BINARY
    if type_ in MEMBERS.get(wanted, ()):
        return True
    return type_ == wanted or (type_, wanted) == ("int", "float") or {type_, wanted} <= {*STRINGS}


def holds(value: Json, type_: str) -> bool:
    """Return whether `value` is of the type `type_`."""
    return TYPES.mismatch(value, type_) is None


def type_of(value: Json) -> str:
    return types.LITERAL_TYPES.get(type(value), "json")


def plain(type_: str) -> Json:
    """Return the simplest non-empty value of a type, which is the least likely to expose a bug."""
    if item := item_of(type_):
        return [plain(item)]
    if type_ in RECORDS:
        return {name: plain(field) for name, field in sorted(RECORDS[type_].items())}
    return plain(str(MEMBERS[type_][0])) if type_ in MEMBERS else _PLAIN[type_]


def is_read_exactly(number: float) -> bool:
    """Return whether a naive parser, which scales digits by a power of ten, reads it exactly."""
    _, digits, exponent = Decimal(repr(number)).as_tuple()
    whole = int("".join(map(str, digits)))
    return float(whole) == whole and abs(int(exponent)) <= 22


def any_type(rng: RandomSource, *, listed: bool = True) -> str:
    """Return a random type other than `file` and `bytes`, which only tools may handle."""
    family = rng.feature(("strings", "int", "float", "bool", "json", "records"), "strings")
    if family == "records":
        family = "clash" if rng.sometimes("built-in names", 3) else rng.pick(("point", "hit"))
    type_ = rng.pick(("string", *STRINGS)) if family == "strings" else family
    if listed and rng.sometimes("lists", 4):
        return type_ + ("[][]" if rng.chance(1, 6) else "[]")
    return type_


def declared_type(rng: RandomSource) -> str:
    """Return a random type for an input or a tool's result."""
    if rng.sometimes("binary", 5):
        return rng.pick(("file", "bytes"))
    if rng.sometimes("alternatives", 3):
        type_ = rng.pick((*MEMBERS, "page", "page", "page"))
        return list_of(type_) if rng.sometimes("lists", 4) else type_
    return any_type(rng)


def value(rng: RandomSource, type_: str, depth: int = 2) -> Json:
    """Return a random value of `type_`."""
    if item := item_of(type_):
        is_long = item in ("int", *STRINGS) and rng.sometimes("long values", 8)
        count = 12 if is_long else rng.pick((1, 2, 0, 2, 3))
        return [value(rng, item, depth - 1) for _ in range(count)]
    if type_ in RECORDS:
        return _object(rng, RECORDS[type_], depth)
    if type_ in MEMBERS:
        member = rng.pick(MEMBERS[type_])
        return None if member is None else value(rng, member, depth)
    match type_:
        case "int":
            return _integer(rng)
        case "float":
            return _integer(rng) if rng.sometimes("int", 5) else _float(rng)
        case "bool":
            return not rng.chance(1, 2)
        case "json":
            return _json(rng, depth)
        case "bytes":
            return rng.pick(("YQ==", "", "+/8=", "AAEC"))
        case "file":
            return {"path": "out/a.md"}
    return string(rng)


def string(rng: RandomSource) -> str:
    count = rng.pick((1, 1, 1, 2, 3))
    text = "".join(rng.pick(_WORDS[rng.feature(_WORDS, "words")]) for _ in range(count))
    return text * rng.pick((70, 1100)) if rng.sometimes("long values", 40) else text


def _integer(rng: RandomSource) -> int:
    if rng.sometimes("wide integers", 3):
        # Arithmetic on the widest integers would overflow, or give a float.
        return rng.pick(_WIDE_INTEGERS + (() if rng.has("arithmetic") else _WIDEST_INTEGERS))
    return rng.pick(_INTEGERS + (_PAST_31_BITS if rng.allows(DE_FACTO) else ()))


def _float(rng: RandomSource) -> float:
    family = rng.feature(_FLOATS, "fractions")
    if family == "extreme floats" and rng.chance(1, 3):
        return float(f"{rng.below(10**6)}e{rng.below(36) - 20}")
    return rng.pick(_FLOATS[family])


def _json(rng: RandomSource, depth: int) -> Json:
    shapes = ["scalar", "null"]
    if depth > 0:
        shapes += ["object", "object", "object", "list"]
    shape = rng.pick(shapes)
    if shape == "object":
        keys = rng.some(_KEYS[rng.feature(_KEYS, "words")], 3) + rng.some(("k",), 1)
        return _object(rng, dict.fromkeys(keys, "json"), depth)
    if shape == "list":
        return value(rng, "json[]", depth=depth)
    if shape == "null" and rng.has("null"):
        return None
    return value(rng, rng.feature(("int", "string", "float", "bool"), "int"))


def _object(rng: RandomSource, fields: dict[str, str], depth: int) -> Json:
    keys = fields if rng.has("unsorted keys") else sorted(fields)
    made = {key: value(rng, fields[key], depth=depth - 1) for key in keys}
    absent = [key for key in made if made[key] is None and fields[key] != "json"]
    return {key: made[key] for key in made if key not in absent or rng.chance(1, 2)}


def ill_typed_value(rng: RandomSource, type_: str) -> Json:
    """Return a value that is almost, but not quite, of `type_`. The type must not be `json`."""
    if item := item_of(type_):
        if item != "json" and rng.chance(2, 3):
            return [*[plain(item)] * rng.below(3), _ill_typed_or_null(rng, item)]
        return rng.pick(("a", {}))
    if type_ in RECORDS:
        record = plain(type_)
        name = rng.pick(list(record))
        if RECORDS[type_][name] == "json" or ("?" not in RECORDS[type_][name] and rng.chance(1, 2)):
            return rng.pick(({key: record[key] for key in record if key != name},) * 3 + ([],))
        return record | {name: _ill_typed_or_null(rng, RECORDS[type_][name])}
    if type_ in MEMBERS:
        return rng.pick([v for v in _OF_EACH_KIND if not holds(v, type_)])
    if type_ == "bytes" and rng.sometimes("not base64"):
        return rng.pick(("a!b?", "YQ==\n", "aGVsb"))
    wrong = [v for v in _ILL_TYPED[type_] if rng.allows(DE_FACTO) or not jsonio.equal(v, 1.0)]
    return rng.pick(wrong)


def _ill_typed_or_null(rng: RandomSource, type_: str) -> Json:
    return None if rng.chance(1, 5) and not holds(None, type_) else ill_typed_value(rng, type_)


def lookalike(rng: RandomSource, original: Json, type_: str) -> Json:
    """Return a value of `type_` that a careless comparison with `original` could get wrong.

    It may be equal but look different, or differ but look equal.
    """
    if type(original) is list:
        return [lookalike(rng, item, item_of(type_) or "json") for item in original]
    if type(original) is dict:
        fields = RECORDS.get(type_, {})
        return {k: lookalike(rng, original[k], fields.get(k, "json")) for k in reversed(original)}
    candidates = [original]
    if type(original) is str:
        candidates += [original.swapcase(), original.replace("e\u0301", "é")]
    elif original is None:
        candidates += [0, "", False]
    elif abs(original) < 10**6 and original == int(original):
        candidates += [float(original), int(original), str(int(original)), bool(original)]
    elif type(original) is int and abs(original) < 2**63:
        candidates += [original - 1]
    return rng.pick([candidate for candidate in candidates if holds(candidate, type_)])


def prices(rng: RandomSource) -> tuple[Price, ...]:
    """Return random prices for the models, sometimes leaving one model out.

    The rates are whole numbers, so that every cost is whole millionths and Ingot rounds nothing.
    """
    rates, currencies = ("3", "15", "1", "0", "100000", "7.00"), ["usd"] * 6 + ["eur"]
    if rng.allows(DE_FACTO):
        currencies.append("USD")
    cached = (None, "1", "0")
    models = [*MODELS, "replay"]
    if rng.chance(1, 5):
        del models[0]
    return tuple(
        Price(model, rng.pick(rates), rng.pick(rates), rng.pick(currencies), rng.pick(cached))
        for model in models
    )
