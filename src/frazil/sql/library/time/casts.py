"""Casts among dates, times and timestamps, rounding to a precision, and AT TIME ZONE."""

from frazil.errors import Error, State
from frazil.sql.bound import Constant, Expr, apply, constant, once, sql
from frazil.sql.library.definitions import Call, builds
from frazil.sql.library.time import zones
from frazil.sql.library.time.forms import (
    MICROS_SQL,
    TIMESTAMP_NS,
    TIMESTAMPTZ_NS,
    floored,
    instant,
    local,
    native,
    native_zone,
    or_python,
    session_zone,
)
from frazil.sql.library.time.gregorian import (
    DAY,
    SECOND,
    checked_nanos,
    checked_timestamp,
    days_of,
    is_infinite,
    is_infinite_date,
    quotient,
    rounded_micros,
)
from frazil.sql.type_names import duckdb_type
from frazil.sql.types import DATE, LONG, TIME, TIMESTAMP, TIMESTAMPTZ, Kind, Type
from frazil.sql.values import INFINITE_DAYS, INFINITE_TICKS, Interval

_MOMENTS = (DATE, TIMESTAMP, TIMESTAMPTZ, TIMESTAMP_NS, TIMESTAMPTZ_NS)
_ZONED = (Kind.TIMESTAMPTZ, Kind.TIMESTAMPTZ_NS)
_NANOS = (Kind.TIMESTAMP_NS, Kind.TIMESTAMPTZ_NS)
_IN_MICROS: dict[Type, Type] = {TIMESTAMP_NS: TIMESTAMP, TIMESTAMPTZ_NS: TIMESTAMPTZ}
# PostgreSQL rounds a half away from its own epoch.
_YEAR_2000 = days_of(2000, 1, 1) * DAY


def converted(value: int, source: str, target: str, zone: str) -> int | None:
    if is_infinite_date(value) if source == Kind.DATE else is_infinite(value):
        infinite = INFINITE_DAYS if target == Kind.DATE else INFINITE_TICKS
        return None if target == Kind.TIME else infinite if value > 0 else -infinite
    micros, nanos = divmod(value, 1000) if source in _NANOS else (value * DAY if source == Kind.DATE else value, 0)
    if (source in _ZONED) != (target in _ZONED):
        micros = zones.named(zone).local(micros) if source in _ZONED else zones.named(zone).instant(micros)
    if target in (Kind.DATE, Kind.TIME):
        return micros // DAY if target == Kind.DATE else micros % DAY
    return checked_nanos(micros * 1000 + nanos) if target in _NANOS else checked_timestamp(micros)


def _converted_natively(value: Expr, target: Type, zone: zones.Zone) -> Expr:
    source = value.type
    if source in _IN_MICROS and target not in _IN_MICROS:
        # DuckDB's cast rounds, which could give the next day.
        source = _IN_MICROS[source]
        whole = f"make_{source}({floored('epoch_ns($1)', 1000)})"
        value = sql(f"coalesce({whole}, CAST($1 AS {duckdb_type(source)}))", source, value)
    if source == TIMESTAMPTZ and target not in (TIMESTAMPTZ, TIMESTAMPTZ_NS):
        value = local(value, zone)
    elif source in (DATE, TIMESTAMP) and target in (TIMESTAMPTZ, TIMESTAMPTZ_NS):
        value = instant(sql("$1", TIMESTAMP, value) if source == DATE else value, zone)
    if target == TIME:
        return sql("CASE WHEN isfinite($1) THEN CAST($1 AS TIME) END", TIME, value)
    return value if value.type == target else sql("$1", target, value)


@builds(
    "\n".join(f"cast({a}) -> {b}" for a in _MOMENTS for b in (*_MOMENTS, TIME) if a != b and (a, b) != (DATE, TIME))
)
def _cast(call: Call, value: Expr) -> Expr:
    if isinstance(value, Constant):
        return call.python(converted, value, constant(str(value.type)), constant(str(call.result)), call.zone)
    zone = session_zone(call)
    if call.lenient:
        return once([value], lambda own: apply("TRY", call.result, _converted_natively(own, call.result, zone)))
    return _converted_natively(value, call.result, zone)


@native("cast(time) -> interval", "to_microseconds(epoch_us($1))")
def time_as_interval(micros: int) -> Interval:
    return Interval(0, 0, micros)


@native("cast(interval) -> time", f"TIME '00:00' + to_microseconds({MICROS_SQL})")
def interval_as_time(span: Interval) -> int:
    return span.micros % DAY


def rounded_timestamp(micros: int, digits: int) -> int:
    return (
        micros if is_infinite(micros) else checked_timestamp(rounded_micros(micros - _YEAR_2000, digits) + _YEAR_2000)
    )


@builds("\n".join(f"round_seconds({type_}, int4) -> same" for type_ in (TIME, TIMESTAMP, TIMESTAMPTZ)))
def _round_seconds(call: Call, value: Expr, digits: Expr) -> Expr:
    if not isinstance(digits, Constant) or digits.value is None or digits.value < 0:
        raise Error(State.INVALID_PARAMETER_VALUE, "a precision must be a constant, and not negative")
    if digits.value >= 6:
        return value
    if isinstance(value, Constant):
        return call.python(rounded_micros if value.type == TIME else rounded_timestamp, value, digits)
    step = 10 ** (6 - digits.value)
    if value.type == TIME:
        micros = sql(f"(epoch_us($1) + {step // 2}) // {step} * {step}", LONG, value)
        return call.sql(f"CASE WHEN $1 = {DAY} THEN TIME '24:00' ELSE TIME '00:00' + to_microseconds($1) END", micros)
    since = f"(epoch_us($1) - {_YEAR_2000})"
    nearest = f"({since} + sign({since}) * CAST({step // 2} AS BIGINT)) // {step} * {step} + {_YEAR_2000}"
    return call.sql(f"coalesce(make_{value.type}({nearest}), $1)", value)


def local_in(zone: str, micros: int) -> int:
    return micros if is_infinite(micros) else checked_timestamp(zones.written(zone).local(micros))


def instant_in(zone: str, micros: int) -> int:
    return micros if is_infinite(micros) else zones.written(zone).instant(micros)


@builds("timezone(text, timestamptz) -> timestamp\ntimezone(text, timestamp) -> timestamptz")
def _at_time_zone(call: Call, name: Expr, value: Expr) -> Expr:
    form, function = (local, local_in) if value.type == TIMESTAMPTZ else (instant, instant_in)
    if not isinstance(value, Constant) and (zone := native_zone(name)):
        return form(value, zone)
    # The names of places mean the same to DuckDB; abbreviations and offsets don't.
    usual = "CASE WHEN $1 = 'UTC' OR regexp_full_match($1, '[A-Z][a-z]+/[A-Za-z_/]+') THEN timezone($1, $2) END"
    return or_python(call, lambda *values: sql(usual, call.result, *values), function, name, value)


def _offset_of(span: Interval) -> int:
    if span.months or span.days:
        raise Error(State.INVALID_PARAMETER_VALUE, "an interval time zone must not include months or days")
    return quotient(span.micros, SECOND) * SECOND


def local_at_offset(span: Interval, micros: int) -> int:
    return micros if is_infinite(micros) else checked_timestamp(micros + _offset_of(span))


def instant_at_offset(span: Interval, micros: int) -> int:
    return micros if is_infinite(micros) else checked_timestamp(micros - _offset_of(span))


@builds("timezone(interval, timestamptz) -> timestamp\ntimezone(interval, timestamp) -> timestamptz")
def _at_offset(call: Call, span: Expr, value: Expr) -> Expr:
    sign, function = ("+", local_at_offset) if value.type == TIMESTAMPTZ else ("-", instant_at_offset)
    moved = f"make_{call.result}(epoch_us($2) {sign} epoch_us($1) // {SECOND} * {SECOND})"
    usual = f"CASE WHEN year($1) = 0 AND month($1) = 0 AND day($1) = 0 THEN {moved} END"
    return or_python(call, lambda *values: sql(usual, call.result, *values), function, span, value)
