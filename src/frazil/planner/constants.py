"""The values of constant expressions, as pruning needs them."""

import datetime
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction

import pyarrow as pa
from sqlglot import exp

from frazil.errors import Error, State
from frazil.sql import nodes
from frazil.sql.types import FLOATS, INTEGERS, TICKS_PER_DAY, Column, Kind, kind_of

# Runs `SELECT <expressions>`, and returns the columns and the one row.
Evaluate = Callable[[Sequence[exp.Expr]], tuple[Sequence[Column], pa.RecordBatch]]

MICROS_PER_DAY = TICKS_PER_DAY[Kind.TIMESTAMP]
_MOST_EVALUATED = 1000
_EPOCH = datetime.date(1970, 1, 1)
_FOLDABLE = frozenset(
    getattr(exp, name)
    for name in """Add AtTimeZone Boolean Cast Coalesce DPipe DataType DateFromParts Div Interval Literal Lower Mul Neg
    Null Paren StrToDate StrToTime Sub TimestampFromParts TimestampTrunc UnixToTime Upper Var""".split()  # noqa: SIM905
)


class Family(Enum):
    """Values of one family compare with each other without loss."""

    NULL = auto()
    EXACT = auto()
    FLOAT = auto()
    BOOLEAN = auto()
    TEXT = auto()
    BYTES = auto()
    UUID = auto()
    TIME = auto()
    LOCAL = auto()  # a date or a timestamp with no zone, in microseconds
    INSTANT = auto()


FAMILIES = (
    dict.fromkeys((*INTEGERS, Kind.DECIMAL), Family.EXACT)
    | dict.fromkeys(FLOATS, Family.FLOAT)
    | dict.fromkeys((Kind.BINARY, Kind.FIXED), Family.BYTES)
    | dict.fromkeys((Kind.DATE, Kind.TIMESTAMP), Family.LOCAL)
    | {Kind.BOOLEAN: Family.BOOLEAN, Kind.STRING: Family.TEXT, Kind.UUID: Family.UUID, Kind.TIME: Family.TIME}
    | {Kind.TIMESTAMPTZ: Family.INSTANT}
)


@dataclass(frozen=True, slots=True)
class Constant:
    family: Family
    value: int | Fraction | float | bytes = 0


def fold(expressions: Sequence[exp.Expr], evaluate: Evaluate) -> list[Constant] | None:
    """None unless every one is a constant of a known family. DuckDB computes all but the plainest."""
    plain = [_plain(expression) for expression in expressions]
    rest = [expression for expression, constant in zip(expressions, plain, strict=True) if constant is None]
    computed: list[Constant | None] = []
    if rest:
        if len(rest) > _MOST_EVALUATED or not all(map(_is_foldable, rest)):
            return None
        try:
            columns, row = evaluate([expression.copy() for expression in rest])
        except Error as error:
            if error.sqlstate == State.QUERY_CANCELED:
                raise
            return None  # The query itself reports it, if it gets that far.
        computed = [_from_arrow(column, values) for column, values in zip(columns, row.columns, strict=True)][::-1]
    constants = [constant for found in plain if (constant := found or computed.pop())]
    return constants if len(constants) == len(expressions) else None


def _is_foldable(expression: exp.Expr) -> bool:
    def is_pure(node: exp.Expr) -> bool:
        return type(node) in _FOLDABLE or (isinstance(node, exp.Anonymous) and node.name == "from_hex")

    return all(map(is_pure, expression.walk()))


def _plain(node: exp.Expr) -> Constant | None:
    node = nodes.unwrap(node)
    if isinstance(node, exp.Null):
        return Constant(Family.NULL)
    if isinstance(node, exp.Boolean):
        return Constant(Family.BOOLEAN, int(node.this))
    if node.is_string:
        return Constant(Family.TEXT, node.name.encode())
    number = node.this if isinstance(node, exp.Neg) else node
    if isinstance(number, exp.Literal) and not number.is_string and re.fullmatch(r"\d{1,19}(\.\d{1,18})?", number.name):
        value = Fraction(number.name) if "." in number.name else int(number.name)
        return Constant(Family.EXACT, value if number is node else -value)
    is_date = isinstance(node, exp.Cast) and kind_of(node.meta.get("type")) is Kind.DATE and node.this.is_string
    if is_date and re.fullmatch(r"\d{4}-\d\d-\d\d", node.this.name):
        with suppress(ValueError):
            return Constant(Family.LOCAL, (datetime.date.fromisoformat(node.this.name) - _EPOCH).days * MICROS_PER_DAY)
    return None


def _from_arrow(column: Column, values: pa.Array) -> Constant | None:
    kind = kind_of(column.type)
    if values.null_count:
        return Constant(Family.NULL)
    if kind is None or kind not in FAMILIES:
        return None
    family, scalar = FAMILIES[kind], values[0]
    if family in (Family.TIME, Family.LOCAL, Family.INSTANT):
        micros = scalar.value * (MICROS_PER_DAY if kind is Kind.DATE else 1)
        return Constant(family, micros) if abs(micros) < 2**62 else None  # beyond that lies 'infinity'
    value = scalar.as_py()
    if family is Family.UUID:
        return Constant(family, bytes.fromhex(value.replace("-", "")))
    if family is Family.FLOAT:
        return Constant(family, value) if abs(value) < 1e300 else None
    if family in (Family.TEXT, Family.BYTES):
        return Constant(family, value.encode() if family is Family.TEXT else value)
    return Constant(family, Fraction(value))
