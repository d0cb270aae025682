"""Turns `column <op> constants` into a predicate on stored values that loses no row which DuckDB would keep."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from frazil.formats.predicate import NEVER, OPAQUE, And, In, NotIn, Or, Predicate, Range, Value
from frazil.planner.constants import FAMILIES, MICROS_PER_DAY, Constant, Evaluate, Family, fold
from frazil.planner.subjects import Subject
from frazil.sql.bound import Expr
from frazil.sql.types import NANOSECONDS, TICKS_PER_DAY, Kind, Primitive

_NUMBERS = {Family.EXACT, Family.FLOAT}
_MOST_APPROXIMATE_VALUES = 100
_WIDEST_ZONE_OFFSET = MICROS_PER_DAY
_NANOS_PER_MICRO = 1000


@dataclass(frozen=True, slots=True)
class _Point:
    """Where a constant falls among a column's stored values: exactly, or somewhere from `low` to `high`."""

    low: int | Fraction | float | bytes
    high: int | Fraction | float | bytes
    exact: bool


class Comparisons:
    def __init__(self, evaluate: Evaluate, timezones: set[str]) -> None:
        self.evaluate, self._is_utc = evaluate, timezones == {"UTC"}

    def between(
        self, subject: Subject, low: Expr | None, high: Expr | None, low_open: bool, high_open: bool
    ) -> Predicate:
        points = self._points(subject, [end for end in (low, high) if end])
        if points is None:
            return OPAQUE
        if None in points:
            return NEVER
        return _range(subject, points[0] if low else None, points[-1] if high else None, low_open, high_open)

    def among(self, subject: Subject, values: Sequence[Expr], negated: bool) -> Predicate:
        found = self._points(subject, values)
        if found is None:
            return OPAQUE
        points = [point for point in found if point]
        if not points or (negated and len(points) < len(found)):
            return NEVER
        if not subject.as_date and not subject.is_rounded and all(point.exact for point in points):
            stored = sorted({value for point in points if (value := _attainable(point, subject.type)) is not None})
            if not stored:
                return OPAQUE if negated else NEVER
            return (NotIn if negated else In)(subject.field, tuple(stored))
        if negated or len(points) > _MOST_APPROXIMATE_VALUES:
            return OPAQUE
        return Or(tuple(_range(subject, point, point, False, False) for point in points))

    def _points(self, subject: Subject, values: Sequence[Expr]) -> list[_Point | None] | None:
        """None stands for NULL. The values are of the type that the column was widened to."""
        type_ = Primitive(Kind.DATE) if subject.as_date else subject.type
        constants = fold(values, self.evaluate)
        if constants is None:
            return None
        families = {constant.family for constant in constants} - {Family.NULL} | {FAMILIES[type_.kind]}
        if len(families) > 1 and families not in (_NUMBERS, {Family.LOCAL, Family.INSTANT}):
            return None
        return [None if c.family is Family.NULL else self._point(c, families, subject) for c in constants]

    def _point(self, constant: Constant, families: set[Family], subject: Subject) -> _Point:
        value, type_ = constant.value, subject.type
        if isinstance(value, bytes):
            return _Point(value, value, True)
        if Family.FLOAT in families:
            # Converting to a float rounds, and not always to the nearest.
            margin = abs(float(value)) * 1e-6 + 1e-37
            if FAMILIES[type_.kind] is Family.FLOAT:
                return _Point(value - margin, value + margin, False)
            return _Point(Fraction(value - margin) * 10**type_.scale, Fraction(value + margin) * 10**type_.scale, False)
        crosses_zone = len(families) > 1 or (subject.as_date and FAMILIES[type_.kind] is Family.INSTANT)
        margin = _WIDEST_ZONE_OFFSET if crosses_zone and not self._is_utc else 0
        low, high = value - margin, value + margin
        if type_.kind is Kind.DATE or subject.as_date:
            return _Point(Fraction(low) / MICROS_PER_DAY, Fraction(high) / MICROS_PER_DAY, not margin)
        units = _NANOS_PER_MICRO if type_.kind in NANOSECONDS else 10**type_.scale
        return _Point(low * units, high * units, not margin)


def _attainable(point: _Point, type_: Primitive) -> Value | None:
    if isinstance(point.low, bytes):
        return point.low
    limit = _limit(type_)
    return int(point.low) if point.low == int(point.low) and -limit <= point.low < limit else None


def _limit(type_: Primitive) -> int:
    """Stored values are below this, and no lower than its negative."""
    return int(10**type_.precision) if type_.kind is Kind.DECIMAL else 2**63


def _range(subject: Subject, low: _Point | None, high: _Point | None, low_open: bool, high_open: bool) -> Predicate:
    exact = all(point.exact for point in (low, high) if point)
    start, end = low.low if low else None, high.high if high else None
    low_open, high_open = low_open and exact, high_open and exact
    if isinstance(start, bytes | float) or isinstance(end, bytes | float):
        found = Range(subject.field, start, end, low_open, high_open)
    else:
        first = None if start is None else math.floor(start) + 1 if low_open else math.ceil(start)
        last = None if end is None else math.ceil(end) - 1 if high_open else math.floor(end)
        if subject.as_date:
            first = None if first is None else first * TICKS_PER_DAY[subject.type.kind]
            last = None if last is None else (last + 1) * TICKS_PER_DAY[subject.type.kind] - 1
        if subject.is_rounded:
            first = None if first is None else first - _NANOS_PER_MICRO
            last = None if last is None else last + _NANOS_PER_MICRO
        if any(bound is not None and abs(bound) >= _limit(subject.type) for bound in (first, last)):
            return OPAQUE
        found = Range(subject.field, first, last)
    return found if exact and not subject.is_rounded else And((found, OPAQUE))
