"""`+` and `-`. Overflow has no case: the specs are silent, and Ingot 0.9.0 wraps."""

from corpus.drafts import Runs, case
from corpus.parts import computing
from ingot_conform.suite.builder import binary, items, literal, unary
from ingot_ref.errors import TypeMismatch

_MOST = 2**63 - 1


@case("values.arithmetic")
def addition() -> Runs:
    """`+` adds integers of either sign."""
    return computing(binary(2, "+", 3), binary(2, "+", -5), binary(0, "+", 0)).finishes([5, -3, 0])


@case("values.arithmetic")
def subtraction() -> Runs:
    """`-` takes the right from the left, and may go below zero."""
    return computing(binary(5, "-", 3), binary(3, "-", 5), binary(3, "-", 3)).finishes([2, -2, 0])


@case("values.arithmetic")
def negative() -> Runs:
    """Unary `-` changes the sign of an integer or a float."""
    values = (unary("-", number) for number in (3, -3, 1.5, -1.5))
    return computing(*values).finishes([-3, 3, -1.5, 1.5])


@case("values.arithmetic")
def fractions() -> Runs:
    """Fractions are not cut off, on either side."""
    values = binary(1.5, "+", 0.25), binary(1, "+", 0.5), binary(0.5, "-", 2)
    return computing(*values).finishes([1.75, 1.5, -1.5])


@case("values.number-kinds")
def past_32_bits() -> Runs:
    """Integers do not wrap at 2^31 or 2^32."""
    values = binary(2**31 - 1, "+", 1), binary(-(2**32), "-", 1)
    return computing(*values).finishes([2**31, -(2**32) - 1])


@case("values.number-kinds")
def past_53_bits() -> Runs:
    """Integers stay exact where a double would round."""
    values = binary(2**53, "+", 1), binary(2**53 + 3, "-", 2), unary("-", 2**53 + 1)
    return computing(*values).finishes([2**53 + 1, 2**53 + 1, -(2**53) - 1])


@case("values.number-kinds")
def at_64_bits() -> Runs:
    """The ends of the signed 64-bit range can be reached, and used."""
    values = binary(_MOST - 1, "+", 1), binary(-1, "-", _MOST), binary(_MOST, "-", 1)
    return computing(*values).finishes([_MOST, -_MOST - 1, _MOST - 1])


@case("values.number-kinds", "json.floats")
def unsigned_operand_makes_a_float() -> Runs:
    """An integer past the signed range counts as a float, on either side."""
    values = binary(_MOST + 1, "-", 1), binary(0, "+", _MOST + 1)
    return computing(*values).finishes([2.0**63, 2.0**63])


@case("values.number-kinds")
def a_float_makes_a_float() -> Runs:
    """A whole result is still a float if either side was."""
    values = binary(1.5, "+", 1.5), binary(1, "+", 1.0), binary(3.0, "-", 1), unary("-", 2.0)
    return computing(*values).finishes([3.0, 2.0, 2.0, -2.0])


@case("values.number-kinds")
def floats_are_doubles() -> Runs:
    """0.1 + 0.2 is what binary doubles make of it."""
    return computing(binary(0.1, "+", 0.2)).finishes([0.30000000000000004])


@case("values.number-kinds")
def only_a_float_has_negative_zero() -> Runs:
    """The integer 0 negates to `0`, and the float to `-0.0`."""
    return computing(unary("-", 0), unary("-", 0.0)).finishes([0, -0.0])


@case("values.number-kinds")
def infinity_is_never_written() -> Runs:
    """A sum too large for a double becomes null, or fails the run."""
    return computing(binary(1e308, "+", 1e308), accepts=("ill-formed",)).finishes([None])


@case("values.number-kinds")
def infinite_sum_is_null_at_once() -> Runs:
    """Such a sum equals null before it is ever printed, or fails the run."""
    is_null = binary(binary(1e308, "+", 1e308), "==", literal(None))
    return computing(is_null, accepts=("ill-formed",)).finishes([True])


@case("values.ill-typed")
def negating_a_string() -> Runs:
    """Unary `-` takes a string for zero, or is refused; it does not parse it."""
    return computing(unary("-", "3"), accepts=("ill-formed",)).finishes([-0.0])


@case("values.operand-kinds")
def strings_do_not_add() -> Runs:
    """`+` does not join strings."""
    return computing(binary("a", "+", "b")).fails(TypeMismatch, "n0")


@case("values.operand-kinds")
def lists_do_not_add() -> Runs:
    """`+` does not join lists."""
    return computing(binary(items(1), "+", items(2))).fails(TypeMismatch, "n0")


@case("values.operand-kinds")
def booleans_do_not_add() -> Runs:
    """`true` is not 1."""
    return computing(binary(1, "+", True)).fails(TypeMismatch, "n0")


@case("values.operand-kinds")
def numerals_do_not_subtract() -> Runs:
    """A string of digits is not a number."""
    return computing(binary("5", "-", 2)).fails(TypeMismatch, "n0")
