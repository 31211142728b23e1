"""The types that programs use, and awkward values of each."""

from decimal import Decimal

from ingot_conform.fuzz.programs.randomness import Dice
from ingot_ref.document import ir, types
from ingot_ref.formats.prices import Price
from ingot_ref.io.jsonio import Json

RECORDS = {
    "point": {"y": "float", "x": "int"},
    "hit": {"title": "string", "tags": "string[]", "at": "point", "meta": "json"},
    "clash": {"constructor": "string", "__proto__": "int", "length": "bool"},
}
TYPES = types.Types(
    {name: ir.Record([ir.Field(*f) for f in fields.items()]) for name, fields in RECORDS.items()}
)
FIELDS = {"count": "int", "note": "string", "best": "point", "seen": "string[]", "ratio": "float"}
"""Of working and persistent memory, which share their names so that a mix-up shows."""
MODELS = ("stub-1", "vendor/stub-2", "stüb 3")
STRINGS = ("string", "text", "markdown")
BUILT_IN_NAMES = ("constructor", "__proto__", "toString", "valueOf", "length", "self", "class")
"""Names that mean something to the language that a runtime is written in."""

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
    "astral": ("😀", "\uff5e"),  # UTF-16 puts these two the other way round.
    "built-in names": BUILT_IN_NAMES[:3],
}
_INTEGERS = (1, 0, 2, 3, -1, 2, 10, 9, -7, 1000, 2**31 - 1, 2**31, -(2**32))
_WIDE_INTEGERS = (2**53, 2**53 + 1, -(2**53) - 1, 10**18 + 1, 2**62 + 1)
_WIDEST_INTEGERS = (2**63 - 1, -(2**63), 2**63, 2**64 - 1)
_FLOATS = {
    "fractions": (0.5, 0.1, 0.2, -2.5, 0.3, 123456.789, 0.12345678901234),
    "whole floats": (1.0, 0.0, 2.0, -0.0, 3.0, -1.0, 100.0, 1e15),
    "extreme floats": (1e-7, 1e-5, 1e-6, 0.0001, -1.5e-7, 1e16, 1e20, 1e21, 1.25e22),
}
_MISFITS: dict[str, tuple[Json, ...]] = {
    **dict.fromkeys(STRINGS, (1, True, ["a"], {"value": "a"})),
    "int": ("1", 1.5, 1.0, True, [1]),
    "float": ("0.5", True, [0.5]),
    "bool": (1, 0, "true", ""),
    "bytes": (1, True),
    "file": ("a", {}, {"path": 1}),
}


def item_of(type_: str) -> str | None:
    return type_[:-2] if type_.endswith("[]") else None


def fits(type_: str, wanted: str) -> bool:
    """Whether an expression of `type_` may stand where `wanted` is."""
    if wanted == "json":
        return type_ not in types.BINARY
    return type_ == wanted or (type_, wanted) == ("int", "float") or {type_, wanted} <= {*STRINGS}


def holds(value: Json, type_: str) -> bool:
    return TYPES.mismatch(value, type_) is None


def type_of(value: Json) -> str:
    return {str: "string", int: "int", float: "float", bool: "bool"}.get(type(value), "json")


def plain(type_: str) -> Json:
    """The value that is least likely to trouble a runtime, which is not the empty one."""
    if item := item_of(type_):
        return [plain(item)]
    if type_ in RECORDS:
        return {name: plain(field) for name, field in sorted(RECORDS[type_].items())}
    return _PLAIN[type_]


def is_read_exactly(number: float) -> bool:
    """Whether even a parser that only scales the digits by a power of ten gets `number` back."""
    _, digits, exponent = Decimal(repr(number)).as_tuple()
    whole = int("".join(map(str, digits)))
    return float(whole) == whole and abs(int(exponent)) <= 22


def any_type(dice: Dice, *, listed: bool = True) -> str:
    """Any but `file` and `bytes`, which only tools may handle."""
    family = dice.feature(("strings", "int", "float", "bool", "json", "records"), "strings")
    if family == "records":
        family = "clash" if dice.sometimes("built-in names", 3) else dice.pick(("point", "hit"))
    type_ = dice.pick(("string", *STRINGS)) if family == "strings" else family
    if listed and dice.sometimes("lists", 4):
        return type_ + "[]" * (1 + dice.chance(1, 6))
    return type_


def value(dice: Dice, type_: str, depth: int = 2) -> Json:
    if item := item_of(type_):
        is_long = item in ("int", *STRINGS) and dice.sometimes("long values", 8)
        count = 12 if is_long else dice.pick((1, 2, 0, 2, 3))
        return [value(dice, item, depth - 1) for _ in range(count)]
    if type_ in RECORDS:
        return _object(dice, RECORDS[type_], depth)
    match type_:
        case "int":
            return _integer(dice)
        case "float":
            return _integer(dice) if dice.sometimes("int", 5) else _float(dice)
        case "bool":
            return not dice.chance(1, 2)
        case "json":
            return _json(dice, depth)
        case "bytes":
            return dice.pick(("YQ==", "", "+/8=", "AAEC"))
        case "file":
            return {"path": "out/a.md"}
    return string(dice)


def string(dice: Dice) -> str:
    count = dice.pick((1, 1, 1, 2, 3))
    text = "".join(dice.pick(_WORDS[dice.feature(_WORDS, "words")]) for _ in range(count))
    return text * dice.pick((70, 1100)) if dice.sometimes("long values", 40) else text


def _integer(dice: Dice) -> int:
    if dice.sometimes("wide integers", 3):
        # Arithmetic on the widest would overflow, or leave the integers.
        return dice.pick(_WIDE_INTEGERS + (() if dice.has("arithmetic") else _WIDEST_INTEGERS))
    return dice.pick(_INTEGERS)


def _float(dice: Dice) -> float:
    family = dice.feature(_FLOATS, "fractions")
    if family == "extreme floats" and dice.chance(1, 3):
        return float(f"{dice.below(10**6)}e{dice.below(36) - 20}")
    return dice.pick(_FLOATS[family])


def _json(dice: Dice, depth: int) -> Json:
    shape = dice.pick(("scalar", "null", *("object", "object", "object", "list") * (depth > 0)))
    if shape == "object":
        keys = dice.some(_KEYS[dice.feature(_KEYS, "words")], 3) + dice.some(("k",), 1)
        return _object(dice, dict.fromkeys(keys, "json"), depth)
    if shape == "list":
        return value(dice, "json[]", depth=depth)
    if shape == "null" and dice.has("null"):
        return None
    return value(dice, dice.feature(("int", "string", "float", "bool"), "int"))


def _object(dice: Dice, fields: dict[str, str], depth: int) -> Json:
    keys = fields if dice.has("unsorted keys") else sorted(fields)
    return {key: value(dice, fields[key], depth=depth - 1) for key in keys}


def misfit(dice: Dice, type_: str) -> Json:
    """A value that is nearly of `type_`, which must not be `json`."""
    if item := item_of(type_):
        if item != "json" and dice.chance(2, 3):
            return [*[plain(item)] * dice.below(3), _misfit_or_null(dice, item)]
        return dice.pick(("a", {}))
    if type_ in RECORDS:
        record = plain(type_)
        name = dice.pick(list(record))
        if RECORDS[type_][name] == "json" or dice.chance(1, 2):
            return dice.pick(({key: record[key] for key in record if key != name},) * 3 + ([],))
        return record | {name: _misfit_or_null(dice, RECORDS[type_][name])}
    return dice.pick(_MISFITS[type_])


def _misfit_or_null(dice: Dice, type_: str) -> Json:
    return None if dice.chance(1, 5) else misfit(dice, type_)


def twin(dice: Dice, original: Json, type_: str) -> Json:
    """A value of `type_` that a careless comparison takes for `original`, or the reverse."""
    if type(original) is list:
        return [twin(dice, item, item_of(type_) or "json") for item in original]
    if type(original) is dict:
        fields = RECORDS.get(type_, {})
        return {k: twin(dice, original[k], fields.get(k, "json")) for k in reversed(original)}
    twins = [original]
    if type(original) is str:
        twins += [original.swapcase(), original.replace("e\u0301", "é")]
    elif original is None:
        twins += [0, "", False]
    elif abs(original) < 10**6 and original == int(original):
        twins += [float(original), int(original), str(int(original)), bool(original)]
    elif type(original) is int and abs(original) < 2**63:
        twins += [original - 1]
    return dice.pick([candidate for candidate in twins if holds(candidate, type_)])


def prices(dice: Dice) -> tuple[Price, ...]:
    """For most models. Whole rates give whole millionths, which Ingot does not round."""
    rates, currencies = ("3", "15", "1", "0", "100000", "7.00"), ("usd",) * 6 + ("USD", "eur")
    return tuple(
        Price(
            model,
            dice.pick(rates),
            dice.pick(rates),
            dice.pick(currencies),
            dice.pick((None, "1", "0")),
        )
        for model in (*MODELS, "replay")[dice.chance(1, 5) :]
    )
