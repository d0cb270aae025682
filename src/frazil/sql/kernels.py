"""Functions that Python computes, because DuckDB has none that means the same. They cost microseconds a row."""

import pkgutil
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import msgspec
import pyarrow as pa

from frazil.errors import Error
from frazil.sql.bound import MARK, Constant, Expr, constant, each, listed, number, sql, traits_of
from frazil.sql.types import INTERVAL, NUMERIC, ListType, Primitive, Type, shape_of, walk
from frazil.sql.values import ARROW_HOURS, fitted, from_arrow, to_arrow


class Kernel(msgspec.Struct, frozen=True, tag=True, omit_defaults=True):
    """A module-level function of `frazil.sql`, for one list of types."""

    function: str
    parameters: tuple[Type, ...]
    result: Type
    strict: bool = True  # NULL for any NULL argument, without a call
    lenient: bool = False  # NULL instead of an error
    vectorized: bool = False  # takes the parameters' types and then Arrow arrays, and gives an array

    def run(self, arrays: Sequence[pa.Array]) -> pa.Array:
        function = pkgutil.resolve_name(f"frazil.sql.{self.function}")
        if self.vectorized:
            return function(self.parameters, *arrays)
        rows = zip(*map(from_arrow, arrays, self.parameters), strict=True)
        return to_arrow([self.of_row(function, row) for row in rows], self.result)

    def of_row(self, function: Callable[..., Any], row: Sequence[Any]) -> Any:
        if self.strict and None in row:
            return None
        try:
            value = function(*row)
            if (
                self.lenient
                and isinstance(value, Decimal)
                and isinstance(type_ := self.result, Primitive)
                and type_ is not NUMERIC
            ):
                return fitted(value, type_)
            return value
        except Error:
            if self.lenient:
                return None
            raise


def in_python(function: Callable[..., Any], result: Type, *arguments: Expr, eager: bool = False, **how: bool) -> Expr:
    """A call of a kernel, or its value if the arguments are constants. `how` are Kernel's options.

    Unless `eager`, an error waits until a row needs the value: the call may stand in a branch that is never taken.
    """
    name = f"{function.__module__.removeprefix('frazil.sql.')}:{function.__qualname__}"
    kernel = Kernel(name, tuple(shape_of(argument.type) for argument in arguments), result, **how)
    values = [argument.value for argument in arguments if isinstance(argument, Constant)]
    if len(values) == len(arguments):
        try:
            return _folded(kernel, function, values)
        except Error:
            if eager:
                raise
    return Expr(
        f"{MARK}{msgspec.json.encode(kernel).decode()}{MARK}({listed(map(within_arrow, arguments))})",
        result,
        traits_of(arguments),
    )


def within_arrow(value: Expr) -> Expr:
    """An equal value whose intervals don't wrap around when DuckDB exports them."""
    if isinstance(value.type, ListType) and any(field.type == INTERVAL for field in walk(value.type)):
        return each(value, within_arrow)
    if value.type != INTERVAL:
        return value
    carried = "$1 + to_days(CAST(hour($1) // 24 AS INTEGER)) - to_hours(hour($1) // 24 * 24)"
    return sql(f"CASE WHEN abs(hour($1)) >= {ARROW_HOURS} THEN {carried} ELSE $1 END", INTERVAL, value)


def _folded(kernel: Kernel, function: Callable[..., Any], values: Sequence[Any]) -> Constant:
    if kernel.vectorized:
        arrays = [to_arrow([value], type_) for value, type_ in zip(values, kernel.parameters, strict=True)]
        [value] = from_arrow(kernel.run(arrays), kernel.result)
    else:
        value = kernel.of_row(function, values)
    # A numeric of no stated scale keeps the digits that it has, as in PostgreSQL.
    return number(Decimal(value)) if kernel.result is NUMERIC and value is not None else constant(value, kernel.result)
