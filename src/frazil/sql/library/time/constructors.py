"""Values from their fields, from seconds since 1970, and from the clock."""

import math
import time

from frazil.errors import Error, State
from frazil.sql.bound import Expr, Trait, constant
from frazil.sql.library.definitions import Call, builds, kernel
from frazil.sql.library.time import zones
from frazil.sql.library.time.gregorian import (
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    checked_date,
    checked_timestamp,
    days_of,
    is_date,
    out_of_range,
)
from frazil.sql.library.time.intervals import checked_interval
from frazil.sql.library.time.reading import offset_zone
from frazil.sql.library.time.words import BadInput
from frazil.sql.types import DOUBLE, TIMESTAMPTZ
from frazil.sql.values import INFINITE_TICKS, Interval

_DATE = "year int4, month int4, mday int4, hour int4, min int4, sec float8"
_SECONDS_TO_2000 = days_of(2000, 1, 1) * 86_400


def _plain_clock(hour: str, minute: str, second: str) -> tuple[str, str]:
    """For a template: the test that the fields are ordinary, and their interval."""
    test = f"{hour} BETWEEN 0 AND 23 AND {minute} BETWEEN 0 AND 59 AND {second} BETWEEN 0 AND 59.999999"
    return (
        test,
        f"to_microseconds(({hour} * 60 + {minute}) * CAST({MINUTE} AS BIGINT) + CAST({second} * 1e6 AS BIGINT))",
    )


@kernel(
    "make_date(year int4, month int4, day int4) -> date",
    fast="CASE WHEN $1 BETWEEN 1 AND 9999 THEN TRY(make_date($1, $2, $3)) END",
)
def make_date(year: int, month: int, day: int) -> int:
    if year == 0 or not is_date(year + (year < 0), month, day):
        raise Error(State.DATETIME_FIELD_OVERFLOW, f"date field value out of range: {year}-{month:02}-{day:02}")
    return checked_date(days_of(year + (year < 0), month, day))


@kernel(
    "make_time(hour int4, min int4, sec float8) -> time",
    fast="CASE WHEN {} THEN TIME '00:00' + {} END".format(*_plain_clock("$1", "$2", "$3")),
)
def make_time(hour: int, minute: int, second: float) -> int:
    micros = round(second * SECOND) if abs(second) < 100 else -1
    total = hour * HOUR + minute * MINUTE + micros
    if hour < 0 or not 0 <= minute < 60 or not 0 <= micros <= MINUTE or total > DAY:
        raise Error(State.DATETIME_FIELD_OVERFLOW, f"time field value out of range: {hour}:{minute:02}:{second:02g}")
    return total


@kernel(
    f"make_timestamp({_DATE}) -> timestamp",
    fast="CASE WHEN $1 BETWEEN 1 AND 9999 AND {} THEN TRY(make_date($1, $2, $3)) + {} END".format(
        *_plain_clock("$4", "$5", "$6")
    ),
)
def make_timestamp(year: int, month: int, day: int, hour: int, minute: int, second: float) -> int:
    return checked_timestamp(make_date(year, month, day) * DAY + make_time(hour, minute, second))


@builds(f"make_timestamptz({_DATE}) -> timestamptz")
def _make_in_session(call: Call, *fields: Expr) -> Expr:
    return call.cast(call.function("make_timestamp", *fields), TIMESTAMPTZ)


def instant_at(micros: int, zone: str) -> int:
    """Unlike in AT TIME ZONE, a bare offset is east when positive."""
    if zone[:1].isdigit():
        raise Error(State.INVALID_PARAMETER_VALUE, f'numeric time zone "{zone}" must begin with "-" or "+"')
    try:
        return offset_zone(zone[:256]).instant(micros)
    except BadInput as problem:
        if problem.state is not State.INVALID_DATETIME_FORMAT:
            raise Error(State.INVALID_PARAMETER_VALUE, f'numeric time zone "{zone}" out of range') from None
    return zones.written(zone).instant(micros)


@builds(f"make_timestamptz({_DATE}, timezone text) -> timestamptz")
def _make_in_zone(call: Call, *arguments: Expr) -> Expr:
    return call.python(instant_at, call.function("make_timestamp", *arguments[:-1]), arguments[-1])


@kernel(
    "make_interval(years int4 = 0, months int4 = 0, weeks int4 = 0, days int4 = 0, hours int4 = 0, mins int4 = 0, "
    "secs float8 = 0) -> interval",
    fast="""TRY(to_years($1) + to_months($2) + to_weeks($3) + to_days($4) + to_hours($5) + to_minutes($6)
    + to_microseconds(CAST($7 * 1e6 AS BIGINT)))""",
)
def make_interval(years: int, months: int, weeks: int, days: int, hours: int, minutes: int, seconds: float) -> Interval:
    if not abs(seconds) < 2**63:
        raise out_of_range("interval")
    micros = hours * HOUR + minutes * MINUTE + round(seconds * SECOND)
    return checked_interval(years * 12 + months, weeks * 7 + days, micros)


# Counted from 2000, to round as PostgreSQL does.
@kernel(
    "to_timestamp(float8) -> timestamptz",
    fast=f"""CASE WHEN $1 BETWEEN -2e11 AND 9e12
    THEN make_timestamptz(CAST(($1 - {_SECONDS_TO_2000}) * 1e6 AS BIGINT) + {_SECONDS_TO_2000 * SECOND}) END""",
)
def from_epoch(seconds: float) -> int:
    if math.isinf(seconds):
        return INFINITE_TICKS if seconds > 0 else -INFINITE_TICKS
    if not abs(seconds) < 2**63:
        raise out_of_range("timestamp")
    return checked_timestamp(round((seconds - _SECONDS_TO_2000) * SECOND) + _SECONDS_TO_2000 * SECOND)


def clock_reading(_: float) -> int:
    return time.time_ns() // 1000


@builds("clock_timestamp() -> timestamptz")
def _clock_timestamp(call: Call) -> Expr:
    """The argument only keeps the call from being computed once."""
    return call.python(clock_reading, Expr("random()", DOUBLE, Trait.VOLATILE))


@builds("timeofday() -> text")
def _timeofday(call: Call) -> Expr:
    return call.function("to_char", call.function("clock_timestamp"), constant("Dy Mon DD HH24:MI:SS.US YYYY TZ"))
