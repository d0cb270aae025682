"""Arithmetic on intervals alone."""

from frazil.errors import Error, State
from frazil.sql.bound import Expr, each, once, sql
from frazil.sql.library.definitions import Call, Role, builds, kernel
from frazil.sql.library.time.forms import DAYS_SQL, MICROS_SQL, MONTHS_SQL, interval_of, interval_parts, native
from frazil.sql.library.time.gregorian import DAY, HOUR, MINUTE, SECOND, out_of_range, quotient, remainder
from frazil.sql.library.time.units import truncation_unit
from frazil.sql.types import DOUBLE, INTERVAL, LONG, list_of
from frazil.sql.values import Interval

MICROS_IN = {"microsecond": 1, "millisecond": 1000, "second": SECOND, "minute": MINUTE, "hour": HOUR, "day": DAY}
MONTHS_IN = {"month": 1, "quarter": 3, "year": 12, "decade": 120, "century": 1200, "millennium": 12_000}


def checked_interval(months: int, days: int, micros: int) -> Interval:
    if not (-(2**31) <= months < 2**31 and -(2**31) <= days < 2**31 and abs(micros) < 2**63):
        raise out_of_range("interval")
    return Interval(months, days, micros)


@native("+(interval, interval) -> interval", "$1 + $2")
def added(a: Interval, b: Interval) -> Interval:
    return checked_interval(a.months + b.months, a.days + b.days, a.micros + b.micros)


@native("-(interval, interval) -> interval", "$1 - $2")
def subtracted(a: Interval, b: Interval) -> Interval:
    return checked_interval(a.months - b.months, a.days - b.days, a.micros - b.micros)


@native("-(interval) -> interval", "-($1)")
def negated(span: Interval) -> Interval:
    return subtracted(Interval(), span)


def _spilled(months: float, days: float, micros: float) -> Interval:
    """Fractions of a month become days, and of a day time. Nothing is carried upward."""
    if not all(abs(part) < 2**63 for part in (months, days, micros)):
        raise out_of_range("interval")
    extra_days = round((months - int(months)) * 30 * 1e6) / 1e6
    seconds = round((days - int(days) + extra_days - int(extra_days)) * 86_400 * 1e6) / 1e6
    carried = int(seconds / 86_400)
    micros += (seconds - carried * 86_400) * 1e6
    return checked_interval(int(months), int(days) + carried + int(extra_days), round(micros))


@native("*(interval, float8) -> interval", "$1 * $2")
def multiplied(span: Interval, factor: float) -> Interval:
    return _spilled(*(part * factor for part in span))


@builds("*(float8, interval) -> interval")
def _multiplied_from_the_left(call: Call, factor: Expr, span: Expr) -> Expr:
    return call.function("*", span, factor)


_SHARE = f"({DAYS_SQL} / $2)"
_SPILL = f"CAST(({_SHARE} - trunc({_SHARE})) * 86400 * 1e6 AS BIGINT)"


@kernel(
    "/(interval, float8) -> interval",
    fast=f"""CASE WHEN {MONTHS_SQL} = 0 AND abs($2) BETWEEN 1 AND 1e300 THEN CASE WHEN abs({_SPILL}) < {DAY}
    THEN to_days(CAST(trunc({_SHARE}) AS INTEGER))
    + to_microseconds(CAST({MICROS_SQL} / $2 + {_SPILL} / 1e6 * 1e6 AS BIGINT)) END END""",
)
def divided(span: Interval, divisor: float) -> Interval:
    if divisor == 0:
        raise Error(State.DIVISION_BY_ZERO, "division by zero")
    return _spilled(*(part / divisor for part in span))


def _carried(large: int, small: int, size: int) -> tuple[int, int]:
    """Whole units move up, and both parts take one sign."""
    total = large * size + small
    return quotient(total, size), remainder(total, size)


@kernel("justify_hours(interval) -> interval")
def justify_hours(span: Interval) -> Interval:
    return checked_interval(span.months, *_carried(span.days, span.micros, DAY))


@kernel("justify_days(interval) -> interval")
def justify_days(span: Interval) -> Interval:
    return checked_interval(*_carried(span.months, span.days, 30), span.micros)


@kernel("justify_interval(interval) -> interval")
def justify_interval(span: Interval) -> Interval:
    days, micros = _carried(span.months * 30 + span.days, span.micros, DAY)
    return checked_interval(*_carried(0, days, 30), micros)


@kernel("date_trunc(text, interval) -> interval")
def truncated_interval(word: str, span: Interval) -> Interval:
    unit = truncation_unit(word, INTERVAL)
    if unit in MONTHS_IN:
        return Interval(span.months - remainder(span.months, MONTHS_IN[unit]))
    return span._replace(micros=0 if unit == "day" else span.micros - remainder(span.micros, MICROS_IN[unit]))


@builds("sum(interval) -> interval", Role.AGGREGATE)
def _sum(call: Call, span: Expr) -> Expr:
    if not call.modifiers.distinct:
        return interval_of(*(call.aggregate("sum", LONG, part) for part in interval_parts(span)))

    def total(spans: Expr, index: int) -> Expr:
        return sql("list_sum($1)", LONG, each(spans, lambda one: interval_parts(one)[index]))

    distinct = call.aggregate("list", list_of(INTERVAL), span)
    return once([distinct], lambda spans: interval_of(*(total(spans, index) for index in range(3))))


@builds("avg(interval) -> interval", Role.AGGREGATE)
def _average(call: Call, span: Expr) -> Expr:
    return call.function("/", _sum(call, span), call.aggregate("count", DOUBLE, span))
