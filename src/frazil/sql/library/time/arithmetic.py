"""Adding to and subtracting dates, times and timestamps; `age` and OVERLAPS."""

from frazil.errors import State
from frazil.sql.bound import Constant, Expr, constant, failure, once, sql
from frazil.sql.library.definitions import Call, builds, define
from frazil.sql.library.time import zones
from frazil.sql.library.time.forms import (
    GREENWICH,
    TIMESTAMP_NS,
    TIMESTAMPTZ_NS,
    instant,
    interval_parts,
    local,
    native,
    now_of,
    on_the_wall,
    session_zone,
)
from frazil.sql.library.time.gregorian import (
    DAY,
    checked_date,
    checked_nanos,
    checked_timestamp,
    civil,
    days_of,
    is_infinite,
    is_infinite_date,
    month_length,
    out_of_range,
    quotient,
    remainder,
)
from frazil.sql.types import DATE, INTERVAL, LONG, TIMESTAMP, TIMESTAMPTZ
from frazil.sql.values import Interval

_INFINITE = failure(State.DATETIME_FIELD_OVERFLOW, "cannot subtract infinite dates or timestamps")
_MOVABLE = ("date", "time", "timestamp", "timestamptz", "timestamp_ns", "timestamptz_ns")


@native("+(date, int4) -> date", "$1 + $2")
def days_later(days: int, count: int) -> int:
    return days if is_infinite_date(days) else checked_date(days + count)


@native("-(date, int4) -> date", "$1 - $2")
def days_earlier(days: int, count: int) -> int:
    return days_later(days, -count)


@native("+(time, interval) -> time", "$1 + $2")
def time_later(micros: int, span: Interval) -> int:
    return (micros + span.micros) % DAY


@native("+(timestamp, interval) -> timestamp", "$1 + $2")
def later(micros: int, span: Interval) -> int:
    if is_infinite(micros):
        return micros
    days, time = divmod(micros, DAY)
    if span.months:
        year, month, day = civil(days)
        year, month = divmod(year * 12 + month - 1 + span.months, 12)
        days = days_of(year, month + 1, min(day, month_length(year, month + 1)))
    return checked_timestamp((days + span.days) * DAY + time + span.micros)


def _later_natively(call: Call, value: Expr, span: Expr) -> Expr:
    zone = session_zone(call)

    def moved(start: Expr, by: Expr, where: zones.Zone) -> Expr:
        return instant(sql("$1 + $2", TIMESTAMP, local(start, where), by), where)

    def moved_by_calendar(start: Expr, by: Expr) -> Expr:
        """With nothing to add, a time in a repeated hour must stay in its own."""
        return call.sql("CASE WHEN $2 = to_days(0) THEN $1 ELSE $3 END", start, by, moved(start, by, zone))

    if not zone.rules:
        return instant(sql("$1 + $2", TIMESTAMP, on_the_wall(call, value), span), zone)
    if isinstance(span, Constant) and span.value:
        months, days, micros = span.value
        for step, where in ((Interval(months), zone), (Interval(0, days), zone), (Interval(0, 0, micros), GREENWICH)):
            value = moved(value, constant(step, INTERVAL), where) if any(step) else value
        return value

    def in_steps(start: Expr, whole: Expr) -> Expr:
        months, days, micros = interval_parts(whole)
        for function, count in (("to_months", months), ("to_days", days)):
            start = once([start, sql(f"{function}(CAST($1 AS INTEGER))", INTERVAL, count)], moved_by_calendar)
        return moved(start, sql("to_microseconds($1)", INTERVAL, micros), GREENWICH)

    return once([value, span], in_steps)


@native("+(timestamptz, interval) -> timestamptz", _later_natively, zoned=True)
def later_in_zone(micros: int, span: Interval, zone_name: str) -> int:
    """Months and then days move the local time; the rest is time that passes."""
    zone = zones.named(zone_name)
    for step in (Interval(span.months), Interval(0, span.days)):
        micros = zone.instant(later(zone.local(micros), step)) if any(step) else micros
    return later(micros, Interval(0, 0, span.micros))


def _later_keeping_nanos(call: Call, value: Expr, span: Expr) -> Expr:
    zone = session_zone(call)

    def moved(start: Expr, by: Expr) -> Expr:
        whole = call.function("+", call.cast(start, TIMESTAMPTZ), by)
        nanos = sql("make_timestamp_ns(epoch_ns($1) + (epoch_ns($2) % 1000 + 1000) % 1000)", TIMESTAMP_NS, whole, start)
        # Only as text does DuckDB take nanoseconds for UTC whatever the session's zone.
        template = "CAST($1 AS VARCHAR) || '+00'" if zone.rules or zone.offset else "$1"
        return call.sql(
            "CASE WHEN epoch_ns($1) IS NULL THEN CAST($2 AS TIMESTAMPTZ_NS) ELSE $3 END",
            start,
            whole,
            call.sql(template, nanos),
        )

    return once([value, span], moved)


@native("+(timestamptz_ns, interval) -> timestamptz_ns", _later_keeping_nanos, zoned=True)
@native("+(timestamp_ns, interval) -> timestamp_ns", "$1 + $2")
def nanos_later(nanos: int, span: Interval, zone: str = "UTC") -> int:
    return (
        nanos if is_infinite(nanos) else checked_nanos(later_in_zone(nanos // 1000, span, zone) * 1000 + nanos % 1000)
    )


@builds("+(date, interval) -> timestamp\n+(date, time) -> timestamp")
def _date_later(call: Call, day: Expr, span: Expr) -> Expr:
    return call.function("+", call.cast(day, TIMESTAMP), call.cast(span, INTERVAL))


@builds("+(int4, date) -> date\n+(time, date) -> timestamp")
@builds("\n".join(f"+(interval, {type_}) -> any" for type_ in _MOVABLE))
def _commuted(call: Call, amount: Expr, value: Expr) -> Expr:
    return call.function("+", value, amount)


@builds("\n".join(f"-({type_}, interval) -> any" for type_ in _MOVABLE))
def _earlier(call: Call, value: Expr, span: Expr) -> Expr:
    return call.function("+", value, call.function("-", span))


@native("-(date, date) -> int4", f"CASE WHEN isinf($1) OR isinf($2) THEN {_INFINITE} ELSE $1 - $2 END")
def days_between(end: int, start: int) -> int:
    if is_infinite_date(end) or is_infinite_date(start):
        raise out_of_range("difference of infinite dates")
    return end - start


@native("-(time, time) -> interval", "to_microseconds(epoch_us($1) - epoch_us($2))")
def time_between(end: int, start: int) -> Interval:
    return Interval(0, 0, end - start)


def _difference(call: Call, end: Expr, start: Expr) -> Expr:
    return call.sql("$1 - $2", local(end, GREENWICH), local(start, GREENWICH))


@native("-(timestamp, timestamp) -> interval", "$1 - $2")
@native("-(timestamptz, timestamptz) -> interval", _difference)
def elapsed(end: int, start: int, ticks_per_micro: int = 1) -> Interval:
    if is_infinite(end) or is_infinite(start):
        raise out_of_range("difference of infinite timestamps")
    micros = quotient(end - start, ticks_per_micro)
    return Interval(0, quotient(micros, DAY), remainder(micros, DAY))


@builds("\n".join(f"-({type_}, {type_}) -> interval" for type_ in (TIMESTAMP_NS, TIMESTAMPTZ_NS)))
def _elapsed_nanos(call: Call, end: Expr, start: Expr) -> Expr:
    exact = "(CAST(epoch_ns($1) AS HUGEINT) - epoch_ns($2)) // 1000"
    micros = sql(
        f"CASE WHEN $1 IS NOT NULL AND $2 IS NOT NULL THEN coalesce({exact}, {_INFINITE}) END", LONG, end, start
    )
    return call.sql("make_timestamp($1) - make_timestamp(0)", micros)


@builds("age(timestamp, timestamp) -> interval\nage(timestamptz, timestamptz) -> interval")
def _age(call: Call, end: Expr, start: Expr) -> Expr:
    template = f"CASE WHEN isinf($1) OR isinf($2) THEN {_INFINITE} ELSE age($1, $2) END"
    return call.sql(template, on_the_wall(call, end), on_the_wall(call, start))


@builds("age(timestamp) -> interval\nage(timestamptz) -> interval")
def _age_today(call: Call, start: Expr) -> Expr:
    today = constant(session_zone(call).local(now_of(call)) // DAY, DATE)
    return _age(call, call.cast(today, start.type), start)


# A period holds its start but not its end, and either bound may come first. A NULL bound is an unknown end.
define(
    "\n".join(f"overlaps({t}, {t}, {t}, {t}) -> bool" for t in ("time", "timestamp", "timestamptz")),
    """CASE WHEN least($1, $2) > least($3, $4) AND least($1, $2) < greatest($3, $4)
    OR least($3, $4) > least($1, $2) AND least($3, $4) < greatest($1, $2) THEN true
    WHEN ($1 = $2) IS NOT NULL AND ($3 = $4) IS NOT NULL THEN least($1, $2) = least($3, $4) END""",
)


@builds(
    "\n".join(
        f"overlaps({t}, {a}, {t}, {b}) -> bool"
        for t in ("time", "timestamp", "timestamptz")
        for a, b in ((t, "interval"), ("interval", t), ("interval", "interval"))
    )
)
def _overlaps_by_length(call: Call, *arguments: Expr) -> Expr:
    def period(start: Expr, end: Expr) -> tuple[Expr, Expr]:
        return start, call.function("+", start, end) if end.type == INTERVAL else end

    return once(arguments, lambda a, b, c, d: call.function("overlaps", *period(a, b), *period(c, d)))


define("isfinite(date) -> bool\nisfinite(timestamp) -> bool\nisfinite(timestamptz) -> bool", "isfinite($1)")
define("isfinite(interval) -> bool", "CASE WHEN $1 IS NOT NULL THEN true END")
