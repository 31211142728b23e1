"""The operators and `len`, each at its boundary."""

from collections.abc import Sequence

from corpus.drafts import Runs, Script, case
from corpus.parts import computing
from ingot_conform.suite.builder import Form, binary, items, length, ref, unary
from ingot_ref.errors import MalformedIr, TypeMismatch
from ingot_ref.io.jsonio import Json

_AROUND = [(1, 2), (2, 2), (3, 2)]
_TRUTHS = [(False, False), (False, True), (True, False), (True, True)]
_BIG = 2**53


def _table(op: str, pairs: Sequence[tuple[Json, Json]], **options: Json) -> Script:
    return computing(*(binary(left, op, right) for left, right in pairs), **options)


@case("values.ordering")
def less() -> Runs:
    """`<` holds below, and not at or above."""
    return _table("<", _AROUND).finishes([True, False, False])


@case("values.ordering")
def less_or_equal() -> Runs:
    """`<=` holds below and at, and not above."""
    return _table("<=", _AROUND).finishes([True, True, False])


@case("values.ordering")
def greater() -> Runs:
    """`>` holds above, and not at or below."""
    return _table(">", _AROUND).finishes([False, False, True])


@case("values.ordering")
def greater_or_equal() -> Runs:
    """`>=` holds at and above, and not below."""
    return _table(">=", _AROUND).finishes([False, True, True])


@case("values.ordering")
def order_is_numeric() -> Runs:
    """Numbers are ordered by size: not as text, unsigned or cut to integers."""
    return _table("<", [(9, 10), (-2, -1), (-1, 1), (1.25, 1.5)]).finishes([True] * 4)


@case("values.number-kinds")
def order_is_not_in_32_bits() -> Runs:
    """Numbers are not ordered as 32-bit floats or integers."""
    return _table("<", [(2**24, 2**24 + 1), (1, 2**32)]).finishes([True] * 2)


@case("values.ordering", "types.widening")
def order_mixes_integers_and_floats() -> Runs:
    """An integer and a float are ordered as numbers."""
    return _table("<=", [(1, 1.0), (1.0, 1), (1, 1.5), (1.5, 1)]).finishes([True] * 3 + [False])


@case("values.operand-kinds")
def strings_have_no_order() -> Runs:
    """`<` on two strings is an error."""
    return _table("<", [("a", "b")]).fails(TypeMismatch, "n0")


@case("values.operand-kinds")
def null_has_no_order() -> Runs:
    """Null is not ordered as zero."""
    return _table(">=", [(1, None)]).fails(TypeMismatch, "n0")


@case("values.equality")
def equal_scalars() -> Runs:
    """`==` holds for the same number, string or boolean, and for no other."""
    pairs = [(2, 2), (2, 3), ("a", "a"), ("a", "A"), ("a", "a "), (False, False), (True, False)]
    return _table("==", pairs).finishes([True, False, True, False, False, True, False])


@case("values.equality")
def not_equal() -> Runs:
    """`!=` is the opposite of `==`."""
    pairs = [(2, 2), (2, 3), (3, 2), ("a", "a"), ("a", "A"), ("a", "a "), (True, False)]
    return _table("!=", pairs).finishes([False, True, True, False, True, True, True])


@case("values.deep-equality")
def lists_are_unequal_by_content() -> Runs:
    """`!=` looks into lists too."""
    return _table("!=", [(items(1), items(1)), (items(1), items(2))]).finishes([False, True])


@case("values.deep-equality")
def lists_are_equal_by_content() -> Runs:
    """Lists are equal when their items are, in order and to any depth."""
    pairs = [([1, [2]], [1, [2]]), ([], []), ([1, 2], [2, 1]), ([1], [1, 2]), ([[1]], [[2]])]
    return _table("==", pairs).finishes([True, True, False, False, False])


@case("values.deep-equality")
def records_are_equal_by_content() -> Runs:
    """Objects are equal when they have the same fields, in any order."""
    one = {"a": 1, "b": 2}
    pairs = [(one, {"b": 2, "a": 1}), (one, {"a": 1, "b": 3}), ({"a": 1}, one), (one, {"a": 1})]
    return _table("==", pairs).finishes([True, False, False, False])


@case("values.deep-equality")
def strings_are_equal_by_code_point() -> Runs:
    """Two spellings of one accented letter, or of one number, are different strings."""
    return _table("==", [("\xe9", "e\u0301"), ("1", "01")]).finishes([False, False])


@case("values.deep-equality")
def float_equality_is_exact() -> Runs:
    """Floats are equal with no tolerance."""
    pairs = [(0.5, 0.5), (0.5, 0.5000000000001), (0.0, -0.0)]
    return _table("==", pairs).finishes([True, False, True])


@case("json.integers", "values.equality")
def large_integers_are_told_apart() -> Runs:
    """2^53 and 2^53 + 1 are not equal."""
    return _table("==", [(_BIG, _BIG + 1), (_BIG + 1, _BIG + 1)]).finishes([False, True])


@case("values.strict-equality")
def integer_never_equals_float() -> Runs:
    """`1 == 1.0` is false, and `1 != 1.0` true, also inside a list or an object."""
    pairs = [(1, 1.0), ([1], [1.0]), ({"a": 1}, {"a": 1.0})]
    equal = (binary(left, "==", right) for left, right in pairs)
    return computing(*equal, binary(1, "!=", 1.0)).finishes([False, False, False, True])


@case("values.strict-equality")
def equality_converts_nothing() -> Runs:
    """`true == 1`, `"1" == 1`, `0 == false` and their like are false, or are refused."""
    pairs = [(True, 1), ("1", 1), (0, False), ("", 0), (None, False), ([], {}), ([True], [1])]
    script = _table("==", [*pairs, (None, None)], accepts=("ill-formed",))
    return script.finishes([False] * 7 + [True])


@case("values.strict-equality")
def inequality_converts_nothing() -> Runs:
    """`true != 1`, `"1" != 1` and `null != 0` are true, or are refused."""
    script = _table("!=", [(True, 1), ("1", 1), (None, 0)], accepts=("ill-formed",))
    return script.finishes([True] * 3)


@case("values.logic")
def conjunction() -> Runs:
    """`&&` holds only if both sides do."""
    return _table("&&", _TRUTHS).finishes([False, False, False, True])


@case("values.logic")
def disjunction() -> Runs:
    """`||` holds if either side does."""
    return _table("||", _TRUTHS).finishes([False, True, True, True])


@case("values.logic")
def negation() -> Runs:
    """`!` turns a boolean round."""
    return computing(unary("!", True), unary("!", False)).finishes([False, True])


@case("values.logic", "values.arithmetic")
def nesting_decides_precedence() -> Runs:
    """The shape of the tree groups the operands, whatever a host language would do."""
    values = (
        binary(10, "-", binary(4, "-", 1)),
        unary("-", binary(1, "+", 2)),
        binary(binary(True, "||", True), "&&", False),
        unary("!", binary(True, "&&", False)),
        binary(binary(1, "<", 2), "==", True),
    )
    return computing(*values).finishes([7, -3, False, True, True])


@case("values.ill-typed")
def only_true_is_true() -> Runs:
    """To `!`, `&&` and `||` a truthy value is false and the result a boolean, or it is refused."""
    values = unary("!", 1), binary(True, "&&", "x"), binary(1, "&&", True), binary("x", "||", 1)
    return computing(*values, accepts=("ill-formed",)).finishes([True, False, False, False])


@case("values.ill-typed")
def conjunction_evaluates_both_sides() -> Runs:
    """An unbound name fails the run even behind `false &&`."""
    return _table("&&", [(False, ref("ghost"))]).fails(MalformedIr, "n0")


@case("values.ill-typed")
def disjunction_evaluates_both_sides() -> Runs:
    """An unbound name fails the run even behind `true ||`."""
    return _table("||", [(True, ref("ghost"))]).fails(MalformedIr, "n0")


@case("values.len")
def length_of_lists_and_text() -> Runs:
    """`len` counts a list's own items, and a text's characters."""
    values = items(), items(items(1, 2), items()), "", " a b "
    return computing(*map(length, values)).finishes([0, 2, 0, 5])


@case("values.len-units")
def length_counts_code_points() -> Runs:
    """`len` counts code points: not bytes, UTF-16 units or what a reader sees as letters."""
    return computing(*map(length, ["\xe9", "\U0001f30a", "e\u0301"])).finishes([1, 1, 2])


@case("values.len-units")
def length_counts_keys() -> Runs:
    """`len` of an object is its number of keys, whatever they are; or it is refused."""
    values = length({}), length({"a": None, "length": 9})
    return computing(*values, accepts=("ill-formed",)).finishes([0, 2])


@case("values.operand-kinds")
def number_has_no_length() -> Runs:
    """`len` of a number is an error."""
    return computing(length(123)).fails(TypeMismatch, "n0")


@case("values.operand-kinds")
def null_has_no_length() -> Runs:
    """`len` of null is an error, and not zero."""
    return computing(length(None)).fails(TypeMismatch, "n0")


@case("values.closed-set")
def length_needs_an_argument() -> Runs:
    """`len` of nothing is an error."""
    return computing(Form(length("a"), args=[])).fails(MalformedIr, "n0")


@case("values.closed-set")
def unknown_binary_operator() -> Runs:
    """There is no `*`."""
    return _table("*", [(2, 3)]).fails(MalformedIr, "n0")


@case("values.closed-set")
def unknown_unary_operator() -> Runs:
    """There is no unary `+`."""
    return computing(unary("+", 2)).fails(MalformedIr, "n0")


@case("values.closed-set")
def unknown_builtin() -> Runs:
    """There is no builtin but `len`."""
    return computing(Form(length(items(1)), name="sum")).fails(MalformedIr, "n0")
