"""Arithmetic on a path's numbers, with the digits that PostgreSQL's numeric gives."""

import math
import re
from decimal import MAX_PREC, ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal
from typing import Any

from frazil.errors import Error, State
from frazil.sql.library.json.documents import in_range

_EXACT = Context(prec=MAX_PREC, rounding=ROUND_HALF_UP)
_OPERATIONS = {"+": _EXACT.add, "-": _EXACT.subtract, "*": _EXACT.multiply, "%": _EXACT.remainder}
_FLOAT = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,9})?\s*", re.ASCII)


def calculate(operator: str, left: Decimal, right: Decimal) -> Decimal:
    if operator in "/%" and not right:
        raise Error(State.DIVISION_BY_ZERO, "division by zero")
    return in_range(_divide(left, right) if operator == "/" else _OPERATIONS[operator](left, right))


def _divide(left: Decimal, right: Decimal) -> Decimal:
    """To at least 16 significant digits, as estimated from the first digits in base 10,000."""
    (left_weight, left_first), (right_weight, right_first) = _leading(left), _leading(right)
    weight = left_weight - right_weight - (left_first <= right_first)
    scale = min(max(16 - 4 * weight, *(-int(n.as_tuple().exponent) for n in (left, right))), 1000)
    longer = _EXACT.divide_int(_EXACT.scaleb(left, scale + 1), right)
    return _EXACT.quantize(_EXACT.scaleb(longer, -scale - 1), Decimal(1).scaleb(-scale))


def _leading(number: Decimal) -> tuple[int, int]:
    weight = number.adjusted() // 4 if number else 0
    return weight, abs(int(_EXACT.scaleb(number, -4 * weight)))


def numeric_method(name: str, item: Any) -> Decimal:
    if name == "double" and (type(item) is Decimal or (type(item) is str and _FLOAT.fullmatch(item))):
        near = float(item)
        if math.isinf(near) or (not near and Decimal(item)):
            raise Error(State.NON_NUMERIC_SQL_JSON_ITEM, "argument of .double() is out of range for double precision")
        return item if type(item) is Decimal else in_range(Decimal(f"{near:.15g}"))
    if type(item) is not Decimal:
        raise Error(State.NON_NUMERIC_SQL_JSON_ITEM, f"jsonpath item method .{name}() can only be applied to a number")
    if name == "abs":
        return item.copy_abs()
    return in_range(item.to_integral_value(ROUND_FLOOR if name == "floor" else ROUND_CEILING))
