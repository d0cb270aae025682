"""The values of constant expressions, as pruning needs them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction
from typing import Any

from frazil.errors import Error, State
from frazil.sql.bound import Expr, traits_of
from frazil.sql.types import FLOATS, INTEGERS, NANOSECONDS, TICKS_PER_DAY, Kind, kind_of
from frazil.sql.values import INFINITE_TICKS

Evaluate = Callable[[Sequence[Expr]], list[Any]]

MICROS_PER_DAY = TICKS_PER_DAY[Kind.TIMESTAMP]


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
    | dict.fromkeys((Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMP_NS), Family.LOCAL)
    | {Kind.BOOLEAN: Family.BOOLEAN, Kind.STRING: Family.TEXT, Kind.UUID: Family.UUID, Kind.TIME: Family.TIME}
    | dict.fromkeys((Kind.TIMESTAMPTZ, Kind.TIMESTAMPTZ_NS), Family.INSTANT)
)


@dataclass(frozen=True, slots=True)
class Constant:
    family: Family
    value: int | Fraction | float | bytes = 0


def values_of(expressions: Sequence[Expr], evaluate: Evaluate) -> list[Any] | None:
    """None unless every one is a constant."""
    if traits_of(expressions):
        return None
    try:
        return evaluate(expressions)
    except Error as error:
        if error.sqlstate == State.QUERY_CANCELED:
            raise
        return None  # The query itself reports it, if it gets that far.


def fold(expressions: Sequence[Expr], evaluate: Evaluate) -> list[Constant] | None:
    """None unless every one is a constant of a known family."""
    if (values := values_of(expressions, evaluate)) is None:
        return None
    found = (_constant(value, kind_of(own.type)) for value, own in zip(values, expressions, strict=True))
    constants = [constant for constant in found if constant]
    return constants if len(constants) == len(expressions) else None


def _constant(value: Any, kind: Kind | None) -> Constant | None:
    if value is None:
        return Constant(Family.NULL)
    if kind is None or kind not in FAMILIES:
        return None
    family = FAMILIES[kind]
    if kind in NANOSECONDS:
        return Constant(family, Fraction(value, 1000)) if abs(value) < INFINITE_TICKS else None
    if family in (Family.TIME, Family.LOCAL, Family.INSTANT):
        micros = value * (MICROS_PER_DAY if kind is Kind.DATE else 1)
        return Constant(family, micros) if abs(micros) < 2**62 else None  # beyond that lies 'infinity'
    if family is Family.UUID:
        return Constant(family, bytes.fromhex(value.replace("-", "")))
    if family is Family.FLOAT:
        return Constant(family, value) if abs(value) < 1e300 else None
    if family in (Family.TEXT, Family.BYTES):
        return Constant(family, value.encode() if family is Family.TEXT else value)
    return Constant(family, int(value) if isinstance(value, int) else Fraction(value))
