"""`date_trunc` of timestamps, and `date_bin`."""

from frazil.errors import Error, State, unsupported
from frazil.sql.bound import Constant, Expr, constant_text, once, sql
from frazil.sql.library.definitions import Call, builds
from frazil.sql.library.time import zones
from frazil.sql.library.time.forms import floored, instant, local, native_zone, on_the_wall, or_python, session_zone
from frazil.sql.library.time.gregorian import (
    DAY,
    checked_timestamp,
    civil,
    days_of,
    is_infinite,
    monday_of,
    out_of_range,
)
from frazil.sql.library.time.intervals import MICROS_IN, MONTHS_IN
from frazil.sql.library.time.units import truncation_unit
from frazil.sql.library.time.words import unit_named
from frazil.sql.types import TIMESTAMP, TIMESTAMPTZ
from frazil.sql.values import Interval

# These keep the offset that the value has, so that a repeated hour stays apart from its twin.
_WITHIN_DAY = ("microsecond", "millisecond", "second", "minute", "hour")
_NATIVE = (*_WITHIN_DAY, "day", "week", "month", "quarter", "year")


def truncated(word: str, micros: int) -> int:
    if is_infinite(micros):
        return micros
    unit = truncation_unit(word, TIMESTAMP)
    if unit in MICROS_IN:
        return micros - micros % MICROS_IN[unit]
    if unit == "week":
        return checked_timestamp(monday_of(micros // DAY) * DAY)
    year, month, _ = civil(micros // DAY)
    first_year = 1 if unit in ("century", "millennium") else 0
    months = (year - first_year) * 12 + month - 1
    return checked_timestamp(days_of(first_year, months - months % MONTHS_IN[unit] + 1, 1) * DAY)


def _truncated_in(word: str, micros: int, zone: zones.Zone) -> int:
    if is_infinite(micros):
        return micros
    start = truncated(word, zone.local(micros))
    return start - zone.offset_at(micros) if unit_named(word.lower()) in _WITHIN_DAY else zone.instant(start)


def truncated_in_session(word: str, micros: int, zone: str) -> int:
    return _truncated_in(word, micros, zones.named(zone))


def truncated_in_zone(word: str, micros: int, zone: str) -> int:
    return _truncated_in(word, micros, zones.written(zone))


def _native_unit(word: Expr, source: Expr) -> str | None:
    unit = unit_named((constant_text(word) or "").lower())
    return unit if unit in _NATIVE and not isinstance(source, Constant) else None


def _natively_in(unit: str, source: Expr, zone: zones.Zone, wall: Expr | None = None) -> Expr:
    if zone.rules and unit in _WITHIN_DAY:
        step = MICROS_IN[unit]
        template = f"coalesce(make_timestamptz(epoch_us($1) - (epoch_us($2) % {step} + {step}) % {step}), $1)"
        return once([source], lambda value: sql(template, TIMESTAMPTZ, value, local(value, zone)))
    return instant(sql(f"date_trunc('{unit}', $1)", TIMESTAMP, wall or local(source, zone)), zone)


@builds("date_trunc(text, timestamp) -> timestamp")
def _truncate(call: Call, word: Expr, source: Expr) -> Expr:
    unit = _native_unit(word, source)
    return call.sql(f"date_trunc('{unit}', $1)", source) if unit else call.python(truncated, word, source)


@builds("date_trunc(text, timestamptz) -> timestamptz")
def _truncate_in_session(call: Call, word: Expr, source: Expr) -> Expr:
    if unit := _native_unit(word, source):
        return _natively_in(unit, source, session_zone(call), on_the_wall(call, source))
    return call.python(truncated_in_session, word, source, call.zone)


@builds("date_trunc(text, timestamptz, text) -> timestamptz")
def _truncate_in_zone(call: Call, word: Expr, source: Expr, name: Expr) -> Expr:
    if (unit := _native_unit(word, source)) and (zone := native_zone(name)):
        return _natively_in(unit, source, zone)
    return call.python(truncated_in_zone, word, source, name)


def binned(stride: Interval, micros: int, origin: int) -> int:
    if is_infinite(micros):
        return micros
    if is_infinite(origin):
        raise out_of_range("origin")
    if stride.months:
        raise unsupported("binning timestamps into intervals with months or years")
    if (step := stride.days * DAY + stride.micros) <= 0:
        raise Error(State.DATETIME_FIELD_OVERFLOW, "stride must be greater than zero")
    return checked_timestamp(micros - (micros - origin) % step)


@builds("\n".join(f"date_bin(interval, {type_}, {type_}) -> {type_}" for type_ in (TIMESTAMP, TIMESTAMPTZ)))
def _bin(call: Call, *arguments: Expr) -> Expr:
    start = f"epoch_us($3) + {floored('(epoch_us($2) - epoch_us($3))', 'epoch_us($1)')} * epoch_us($1)"
    usual = f"CASE WHEN year($1) = 0 AND month($1) = 0 AND epoch_us($1) > 0 THEN make_{call.result}({start}) END"
    return or_python(call, lambda *values: sql(usual, call.result, *values), binned, *arguments)
