"""The values of constant expressions, as pruning needs them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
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
_EPOCH = datetime.fromtimestamp(0, UTC)
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d(?P<time>[ T]\d\d:\d\d:\d\d(\.\d{1,6})?(?P<zone>Z|[-+]\d\d(:\d\d)?)?)?")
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


def fold(expressions: Sequence[exp.Expr], evaluate: Evaluate, is_utc: bool) -> list[Constant] | None:
    """None unless every one is a constant of a known family. DuckDB computes all but the plainest."""
    plain = [_plain(expression, is_utc) for expression in expressions]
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


def _plain(node: exp.Expr, is_utc: bool) -> Constant | None:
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
    if isinstance(node, exp.Cast):
        kind, operand = kind_of(node.meta.get("type")), nodes.unwrap(node.this)
        if operand.is_string:
            return _plain_time(operand.name, kind, is_utc)
        return _plain(operand, is_utc) if operand.meta.get("type") == node.meta.get("type") is not None else None
    return None


def _plain_time(text: str, kind: Kind | None, is_utc: bool) -> Constant | None:
    if not (written := _ISO_TIME.fullmatch(text)):
        return None
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        return None
    micros = (parsed.replace(tzinfo=parsed.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
    if kind is Kind.TIMESTAMPTZ and (is_utc or written["zone"]):
        return Constant(Family.INSTANT, micros)
    is_whole = (kind is Kind.TIMESTAMP and not written["zone"]) or (kind is Kind.DATE and not written["time"])
    return Constant(Family.LOCAL, micros) if is_whole else None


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
