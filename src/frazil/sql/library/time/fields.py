"""`extract` and `date_part`."""

from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

from frazil.errors import State
from frazil.sql.bound import Constant, Expr, constant, constant_text, failure, once, sql
from frazil.sql.kernels import in_python
from frazil.sql.library.definitions import Call, builds
from frazil.sql.library.time.forms import (
    DAYS_SQL,
    MICROS_SQL,
    TIMESTAMP_NS,
    TIMESTAMPTZ_NS,
    floored,
    on_the_wall,
)
from frazil.sql.library.time.gregorian import DAY, JULIAN_1970, SECOND
from frazil.sql.library.time.units import extraction_unit
from frazil.sql.types import (
    DATE,
    DOUBLE,
    STRING,
    TIMESTAMP,
    TIMESTAMPTZ,
    Kind,
    Primitive,
    Type,
)


class _Field(NamedTuple):
    """A whole number of 10^-scale, from the local time $1 and the value itself $2. It is NULL for infinity."""

    template: str
    digits: int
    scale: int = 0
    grows: bool = False  # is infinite for infinity


def _without_year_zero(year: str) -> str:
    return f"({year} - CAST({year} <= 0 AS BIGINT))"


def _era(years: int) -> _Field:
    return _Field(_without_year_zero(f"({floored('(year($1) - 1)', years)} + 1)"), 7, grows=True)


def _zone_fields(micros: str) -> dict[str, _Field]:
    offset = f"((epoch_us($1) - {micros}) // {SECOND})"
    parts = {"timezone": offset, "timezone_hour": f"{offset} // 3600", "timezone_minute": f"{offset} // 60 % 60"}
    return {name: _Field(template, 5) for name, template in parts.items()}


_CALENDAR = {name: _Field(f"{name}($1)", 4) for name in ("day", "month", "quarter", "week", "isodow")} | {
    "dow": _Field("dayofweek($1)", 4),
    "doy": _Field("dayofyear($1)", 4),
    "year": _Field(_without_year_zero("year($1)"), 7, grows=True),
    "isoyear": _Field(_without_year_zero("isoyear($1)"), 7, grows=True),
    "decade": _Field(floored("year($1)", 10), 7, grows=True),
    "century": _era(100),
    "millennium": _era(1000),
}
_CLOCK = {
    "hour": _Field("hour($1)", 4),
    "minute": _Field("minute($1)", 4),
    "second": _Field("microsecond($1)", 8, 6),
    "millisecond": _Field("microsecond($1)", 8, 3),
    "microsecond": _Field("microsecond($1)", 8),
}
_JULIAN = f"((CAST(epoch_us($1) AS HUGEINT) + {JULIAN_1970 * DAY}) * {10**18} + {DAY // 2}) // {DAY}"
_STAMP = _CALENDAR | _CLOCK | {"epoch": _Field("epoch_us($2)", 18, 6, True), "julian": _Field(_JULIAN, 27, 18, True)}
_NANOS_IN_MINUTE = "(microsecond($1) * 1000 + (epoch_ns($2) % 1000 + 1000) % 1000)"
_NANOS = {
    "second": _Field(_NANOS_IN_MINUTE, 11, 9),
    "millisecond": _Field(_NANOS_IN_MINUTE, 11, 6),
    "microsecond": _Field(_NANOS_IN_MINUTE, 11, 3),
    "nanosecond": _Field(_NANOS_IN_MINUTE, 11),
    "epoch": _Field("epoch_ns($2)", 19, 9, True),
}
_DAY_NUMBER = "CASE WHEN isfinite($1) THEN $1 - DATE '1970-01-01' END"
# A year has 365.25 days, and a month that is left over 30.
_SECONDS_IN_DAYS = f"(year($1) * 31557600 + month($1) * 2592000 + {DAYS_SQL} * 86400)"
_FIELDS: dict[str, Mapping[str, _Field]] = {
    Kind.DATE: _CALENDAR
    | {
        "epoch": _Field(f"{_DAY_NUMBER} * 86400", 15, grows=True),
        "julian": _Field(f"{_DAY_NUMBER} + {JULIAN_1970}", 10, grows=True),
    },
    Kind.TIME: _CLOCK | {"epoch": _Field("epoch_us($1)", 11, 6)},
    Kind.TIMESTAMP: _STAMP,
    Kind.TIMESTAMPTZ: _STAMP | _zone_fields("epoch_us($2)"),
    Kind.TIMESTAMP_NS: _STAMP | _NANOS,
    Kind.TIMESTAMPTZ_NS: _STAMP | _NANOS | _zone_fields(floored("epoch_ns($2)", 1000)),
    Kind.INTERVAL: _CLOCK
    | {name: _Field(f"{name}($1)", 10) for name in ("hour", "day", "month", "year")}
    | {
        name: _Field(f"year($1) // {size}", 9)
        for name, size in (("decade", 10), ("century", 100), ("millennium", 1000))
    }
    | {
        "quarter": _Field("month($1) // 3 + 1", 4),
        "epoch": _Field(f"CAST({_SECONDS_IN_DAYS} AS HUGEINT) * {SECOND} + {MICROS_SQL}", 18, 6),
    },
}
_NO_INFINITE_NUMERIC = failure(State.FEATURE_NOT_SUPPORTED, "an infinite numeric is not supported: use date_part")


def field_named(word: str, type_name: str) -> str:
    return extraction_unit(word, _FIELDS[type_name], type_name)


def _value(call: Call, field: _Field, result: Type | None, source: Expr) -> Expr:
    """With no `result`, the narrowest numeric: up to 18 digits, DuckDB computes in 64 bits."""
    template, digits, scale, grows = field
    if isinstance(source, Constant) and digits == 18:
        digits = 24
    if result == DOUBLE:
        template = f"CAST({template} AS DOUBLE) / 1e{scale}" if scale else template
    elif scale:
        template = f"CAST({template} AS DECIMAL({digits})) * {Decimal(1).scaleb(-scale):f}"
    if grows:
        infinite = "CAST(CAST($1 AS VARCHAR) AS DOUBLE)" if result == DOUBLE else _NO_INFINITE_NUMERIC
        template = f"CASE WHEN isinf($1) THEN {infinite} ELSE {template} END"
    type_ = result or Primitive(Kind.DECIMAL, digits, scale)

    def wall(value: Expr) -> Expr:
        return call.cast(value, TIMESTAMP) if value.type in (TIMESTAMP_NS, TIMESTAMPTZ_NS) else on_the_wall(call, value)

    if "$2" not in template:
        return sql(template, type_, wall(source))
    if "$1" not in field.template and source.type in (TIMESTAMP, TIMESTAMPTZ):
        return sql(template.replace("$2", "$1"), type_, source)
    return once([source], lambda value: sql(template, type_, wall(value), value))


@builds("\n".join(f"extract(text, {kind}) -> numeric\ndate_part(text, {kind}) -> float8" for kind in _FIELDS))
def _extract(call: Call, word: Expr, source: Expr) -> Expr:
    is_float = call.result == DOUBLE
    if is_float and source.type == DATE:
        source = call.cast(source, TIMESTAMP)
    fields = _FIELDS[str(source.type)]
    if (text := constant_text(word)) is not None:
        return _value(call, fields[field_named(text, str(source.type))], DOUBLE if is_float else None, source)

    def any_field(name: Expr, value: Expr) -> Expr:
        branches = " ".join(f"WHEN '{own}' THEN ${place}" for place, own in enumerate(fields, 2))
        return call.sql(
            f"CASE $1 {branches} END", name, *(_value(call, f, call.result, value) for f in fields.values())
        )

    return once([in_python(field_named, STRING, word, constant(str(source.type))), source], any_field)


def _shorthands(names: tuple[str, ...], types: tuple[str, ...]) -> str:
    return "\n".join(f"{name}({type_}) -> int8" for name in names for type_ in ("timestamp", "timestamptz", *types))


@builds(_shorthands(("year", "month", "day"), ("date", "interval")))
@builds(_shorthands(("hour", "minute", "second"), ("time", "interval")))
def _shorthand(call: Call, source: Expr) -> Expr:
    """Not in PostgreSQL. They give whole numbers, and NULL for infinity."""
    template = "second($1)" if call.name == "second" else _FIELDS[str(source.type)][call.name].template
    return call.sql(template, on_the_wall(call, source))


@builds("\n".join(f"date({type_}) -> date" for type_ in ("text", "date", "timestamp", "timestamptz")))
def _date(call: Call, source: Expr) -> Expr:
    return call.cast(source, DATE)
