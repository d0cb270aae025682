"""The proleptic Gregorian calendar, beyond the years that Python has. The year 0 is 1 BC; days count from 1970."""

import calendar
from datetime import date

from frazil.errors import Error, State
from frazil.sql.values import INFINITE_DAYS, INFINITE_TICKS

SECOND = 10**6
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
JULIAN_1970 = 2_440_588
DAYS_IN_CYCLE = 146_097  # of 400 years, after which dates and weekdays repeat

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
WEEKDAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")

_ORDINAL_1970 = date(1970, 1, 1).toordinal()


def days_of(year: int, month: int, day: int) -> int:
    """A month or a day past its range carries over."""
    years, month = divmod(month - 1, 12)
    cycles, year = divmod(year + years - 1, 400)
    return date(year + 1, month + 1, 1).toordinal() - _ORDINAL_1970 + cycles * DAYS_IN_CYCLE + day - 1


def _within_cycle(days: int) -> tuple[int, date]:
    cycles, rest = divmod(days, DAYS_IN_CYCLE)
    return cycles * 400, date.fromordinal(rest + _ORDINAL_1970)


def civil(days: int) -> tuple[int, int, int]:
    years, day = _within_cycle(days)
    return years + day.year, day.month, day.day


def iso_week_date(days: int) -> tuple[int, int, int]:
    years, day = _within_cycle(days)
    year, week, weekday = day.isocalendar()
    return years + year, week, weekday


def monday_of(days: int) -> int:
    return days - (days + 3) % 7


def iso_year_start(year: int) -> int:
    return monday_of(days_of(year, 1, 4))


def month_length(year: int, month: int) -> int:
    return 28 + calendar.isleap(year) if month == 2 else 30 if month in (4, 6, 9, 11) else 31


def is_date(year: int, month: int, day: int) -> bool:
    return 1 <= month <= 12 and 1 <= day <= month_length(year, month)


def quotient(value: int, divisor: int) -> int:
    """Rounded toward zero."""
    return value // divisor if value >= 0 else -(-value // divisor)


def remainder(value: int, divisor: int) -> int:
    return value - quotient(value, divisor) * divisor


def rounded_micros(micros: int, digits: int) -> int:
    """To so many digits of a second, halves away from zero."""
    step: int = 10 ** (6 - min(digits, 6))
    return quotient(micros + (step // 2 if micros >= 0 else -(step // 2)), step) * step


def is_infinite(ticks: int) -> bool:
    return abs(ticks) == INFINITE_TICKS


def is_infinite_date(days: int) -> bool:
    return abs(days) == INFINITE_DAYS


def out_of_range(what: str) -> Error:
    return Error(State.DATETIME_FIELD_OVERFLOW, f"{what} out of range")


_DATES = range(-JULIAN_1970, days_of(5_874_898, 1, 1))
# DuckDB converts nanoseconds by way of whole days, so the first day, which is partial, is left out.
_NANOS = range(days_of(1677, 9, 22) * DAY * 1000, INFINITE_TICKS)


def checked_date(days: int) -> int:
    if days not in _DATES:
        raise out_of_range("date")
    return days


def checked_timestamp(micros: int) -> int:
    if not _DATES.start * DAY <= micros < INFINITE_TICKS:
        raise out_of_range("timestamp")
    return micros


def checked_nanos(nanos: int) -> int:
    if nanos not in _NANOS:
        raise out_of_range("nanosecond timestamp")
    return nanos
