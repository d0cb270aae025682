"""ISO input, casts, arithmetic and fields."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from frazil.errors import Error, State, unsupported
from frazil.sql.bound import Expr, constant, constant_text, sql
from frazil.sql.library.definitions import Call, builds, define, kernel
from frazil.sql.types import DOUBLE, Kind, Primitive
from frazil.sql.values import Interval

_DAY = 86_400 * 10**6
_UNITS = {"year": (12, 0, 0), "month": (1, 0, 0), "mon": (1, 0, 0), "week": (0, 7, 0), "day": (0, 1, 0)}
_UNITS |= {"hour": (0, 0, 3600 * 10**6), "minute": (0, 0, 60 * 10**6), "second": (0, 0, 10**6)}


def _parsed(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.strip())
    except ValueError:
        raise Error(State.INVALID_DATETIME_FORMAT, f'invalid input syntax for a date or time: "{text}"') from None


@kernel("cast(text) -> timestamp")
def timestamp_input(text: str) -> int:
    return (_parsed(text).replace(tzinfo=None) - datetime(1970, 1, 1)) // timedelta(microseconds=1)


@kernel("cast(text) -> timestamptz", zoned=True)
def timestamptz_input(text: str, zone: str) -> int:
    moment = _parsed(text)
    moment = moment.replace(tzinfo=moment.tzinfo or ZoneInfo(zone))
    return (moment - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)


@kernel("cast(text) -> date")
def date_input(text: str) -> int:
    return timestamp_input(text) // _DAY


@kernel("cast(text) -> time")
def time_input(text: str) -> int:
    return timestamp_input(f"1970-01-01 {text}")


@kernel("cast(text) -> interval")
@kernel("interval_input(text, text, int4) -> interval", strict=False)
def interval_input(text: str, fields: str = "", precision: int | None = None) -> Interval:
    words = f"{text} {fields}".lower()
    parts = re.findall(r"(-?\d+) *([a-z]+?)s?\b", words)
    if not re.fullmatch(r"( *-?\d+ *[a-z]+)+ *", words) or any(u not in _UNITS for _, u in parts) or precision:
        raise unsupported(f'the interval "{text}"')
    return Interval(*(sum(int(amount) * _UNITS[unit][index] for amount, unit in parts) for index in range(3)))


_MOMENTS = ("date", "timestamp", "timestamptz", "timestamp_ns", "timestamptz_ns")
define("\n".join(f"cast({a}) -> {b}" for a in _MOMENTS for b in _MOMENTS if a != b), "$1")
define("cast(timestamp) -> time\ncast(timestamptz) -> time", "CAST($1 AS TIMESTAMP)")
for _left, _right, _result in (
    ("date", "int4", "date"),
    ("date", "interval", "timestamp"),
    ("time", "interval", "time"),
    ("timestamp", "interval", "timestamp"),
    ("timestamptz", "interval", "timestamptz"),
):
    define(f"+({_left}, {_right}) -> {_result}\n+({_right}, {_left}) -> {_result}", "$1 + $2")
    define(f"-({_left}, {_right}) -> {_result}", "$1 - $2")
define("+(interval, interval) -> interval", "$1 + $2")
define("-(interval) -> interval", "-$1")
define("-(date, date) -> int4\n-(interval, interval) -> interval\n-(timestamp, timestamp) -> interval", "$1 - $2")
define("-(timestamptz, timestamptz) -> interval", "timezone('UTC', $1) - timezone('UTC', $2)")
define("*(interval, float8) -> interval\n*(float8, interval) -> interval", "$1 * $2")
define("/(interval, float8) -> interval", "$1 * (1 / $2)")
define("date_trunc(text, timestamp) -> timestamp", "date_trunc($1, $2)")
define("date_trunc(text, timestamptz) -> timestamptz", "date_trunc($1, $2)")


@builds(
    "\n".join(f"extract(text, {t}) -> numeric\ndate_part(text, {t}) -> float8" for t in (*_MOMENTS[:3], "interval"))
)
def extract(call: Call, field: Expr, source: Expr) -> Expr:
    name = (constant_text(field) or "").lower()
    if name not in ("year", "quarter", "month", "week", "day", "dow", "doy", "hour", "minute"):
        raise unsupported(f'the field "{name}"')
    result = DOUBLE if call.name == "date_part" else Primitive(Kind.DECIMAL, 9)
    return sql("date_part($1, $2)", result, constant(name), source)
