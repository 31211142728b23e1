"""What the operators and `len` do. The specs only name them, so this follows Ingot 0.9.0.

Its quirks are kept and named below, except that an integer never wraps.
"""

import math
import operator
from collections.abc import Callable

from ingot_ref.document.types import describe
from ingot_ref.errors import IntegerOverflow, TypeMismatch
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

_I64_MIN, _I64_MAX = -(2**63), 2**63 - 1


def _double(value: Json) -> float:
    if type(value) is int or type(value) is float:
        return float(value)
    # [values.operand-kinds]
    raise TypeMismatch(f"an operator expected a number, and found {describe(value)}")


def _arithmetic(apply: Callable[[Json, Json], Json]) -> Callable[[Json, Json], Json]:
    def calculate(left: Json, right: Json) -> Json:
        # [values.number-kinds]
        if type(left) is int and type(right) is int and left <= _I64_MAX and right <= _I64_MAX:
            result = apply(left, right)
            if _I64_MIN <= result <= _I64_MAX:
                return result
            raise IntegerOverflow(f"integer overflow: {result} does not fit in 64 bits")
        result = apply(_double(left), _double(right))
        return result if math.isfinite(result) else None  # Quirk: JSON has no infinity.

    return calculate


def _ordering(holds: Callable[[float, float], bool]) -> Callable[[Json, Json], Json]:
    # Quirk: integers are compared as doubles too, so 2^53 + 1 is not above 2^53.
    return lambda left, right: holds(_double(left), _double(right))


_subtract = _arithmetic(operator.sub)


def _negate(value: Json) -> Json:
    if type(value) is float:
        return -value
    return _subtract(0, value) if type(value) is int else -0.0  # Quirk: a non-number counts as 0.


def _length(value: Json) -> int:
    """Return the number of items in a list, code points in a string or keys in an object."""
    if type(value) not in (list, str, dict):
        raise TypeMismatch(f"`len` expected a list, a string or an object: found {describe(value)}")
    return len(value)  # [values.len] [values.len-units]


# Quirk: to the logical operators, anything but `true` is false.
UNARY: dict[str, Callable[[Json], Json]] = {
    "!": lambda value: value is not True,  # [values.ill-typed]
    "-": _negate,
}
BINARY: dict[str, Callable[[Json, Json], Json]] = {
    "&&": lambda left, right: left is True and right is True,  # [values.logic]
    "||": lambda left, right: left is True or right is True,
    "==": jsonio.equal,  # [values.equality]
    "!=": lambda left, right: not jsonio.equal(left, right),
    "<": _ordering(operator.lt),  # [values.ordering]
    "<=": _ordering(operator.le),
    ">": _ordering(operator.gt),
    ">=": _ordering(operator.ge),
    "+": _arithmetic(operator.add),  # [values.arithmetic]
    "-": _subtract,
}
BUILTINS: dict[str, Callable[[Json], Json]] = {"len": _length}
