"""`to_date` and `to_timestamp` of text in a given format."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

from frazil.errors import State
from frazil.sql.bound import Expr, constant, constant_text, sql
from frazil.sql.library.definitions import Call, builds
from frazil.sql.library.time import zones
from frazil.sql.library.time.casts import rounded_timestamp
from frazil.sql.library.time.format_scanning import FormatScanner, malformed
from frazil.sql.library.time.forms import or_python
from frazil.sql.library.time.gregorian import (
    DAY,
    HOUR,
    JULIAN_1970,
    MINUTE,
    SECOND,
    checked_date,
    civil,
    days_of,
    is_date,
    iso_year_start,
)
from frazil.sql.library.time.patterns import Piece, pieces_of
from frazil.sql.library.time.words import BadInput, overflow
from frazil.sql.types import DATE, TIMESTAMP


def _year(fields: Mapping[str, int], digits: int) -> int:
    """With 0 for 1 BC, which is also the year when none is given."""
    sign = -1 if fields["BC"] else 1
    year, century = fields["YEAR"], fields["CC"] * sign
    if not century or (year and digits > 2):
        return year * sign + (year * sign < 0)
    if not year:
        return (century - (century > 0)) * 100 + 1
    within = year % 100 or 100
    return (century - 1) * 100 + within if century > 0 else (century + 1) * 100 - within + 1


def _days(found: FormatScanner, fields: Mapping[str, int]) -> int:
    year, month, day, day_of_year = _year(fields, found.year_digits), 1, 1, fields["DDD"]
    if fields["J"]:
        year, month, day = civil(fields["J"] - JULIAN_1970)
    if fields["WW"] and found.is_iso:
        weekday = fields["D"] - 2 if fields["D"] > 1 else 6 if fields["D"] else 0
        year, month, day = civil(iso_year_start(year) + (fields["WW"] - 1) * 7 + weekday)
    elif fields["WW"]:
        day_of_year = (fields["WW"] - 1) * 7 + 1
    month, day = fields["MM"] or month, (fields["W"] - 1) * 7 + 1 if fields["W"] else fields["DD"] or day
    if day_of_year and (month <= 1 or day <= 1):
        if not year and not fields["BC"]:
            raise malformed("cannot calculate day of year without year information")
        if found.is_iso:
            return iso_year_start(year) + day_of_year - 1
        own_year, own_month, own_day = civil(days_of(year, 1, day_of_year))
        if own_year != year:
            raise overflow()
        month, day = month if month > 1 else own_month, day if day > 1 else own_day
    has_year = fields["YEAR"] or fields["CC"] or fields["J"]
    if not (is_date(year, month, day) if has_year else 1 <= month <= 12 and 1 <= day <= 31):
        raise overflow()
    return days_of(year, month, day)


def _time_of_day(found: FormatScanner, fields: Mapping[str, int]) -> int:
    seconds = fields["SSSS"]
    hour, minute = fields["HH"] or seconds // 3600, fields["MI"] or seconds // 60 % 60
    second, micros = fields["SS"] or seconds % 60, fields["MS"] * 1000 + fields["US"]
    if found.names & {"HH", "HH12", "AM", "PM", "A.M.", "P.M."}:
        if not 1 <= hour <= 12:
            raise malformed(f'hour "{hour}" is invalid for the 12-hour clock')
        hour = hour % 12 + 12 * fields["PM"]
    if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 60 and 0 <= micros < SECOND):
        raise overflow()
    return hour * HOUR + minute * MINUTE + second * SECOND + micros


@lru_cache(4096)
def _read(text: str, format_: str) -> tuple[int, int, zones.Zone | None, int]:
    """The day, the time, the zone if the text has one, and the digits to round the seconds to."""
    found, zone = FormatScanner(text), None
    found.read(pieces_of(format_))
    fields = defaultdict(int, found.fields)
    try:
        micros, days = _time_of_day(found, fields), _days(found, fields)
        if found.names & {"TZH", "TZM"}:
            if not (0 <= fields["TZH"] <= 15 and 0 <= fields["TZM"] < 60):
                raise BadInput(State.INVALID_TIME_ZONE_DISPLACEMENT_VALUE)
            zone = zones.Zone(offset=(fields["TZH"] * HOUR + fields["TZM"] * MINUTE) * (-1 if fields["WEST"] else 1))
    except BadInput as problem:
        raise problem.about(text, "timestamp") from None
    return checked_date(days), micros, zone, next((int(name[2]) for name in found.names if name[:2] == "FF"), 6)


def to_date(text: str, format_: str, _: str) -> int:
    return _read(text, format_)[0]


def to_timestamp(text: str, format_: str, session: str) -> int:
    days, micros, zone, digits = _read(text, format_)
    return rounded_timestamp((zone or zones.named(session)).instant(days * DAY + micros), digits)


# DuckDB's code for each, and the text on which the two agree: when another field follows at once, and otherwise.
_CODES = {
    "YYYY": ("%Y", r"[1-9]\d{3}", r"[1-9]\d{3}"),
    "MM": ("%m", "(0[1-9]|1[0-2])", "(0?[1-9]|1[0-2])"),
    "MON": ("%b", "[A-Za-z]{3}", "[A-Za-z]{3}"),
    "DD": ("%d", r"(0[1-9]|[1-3]\d)", r"(0?[1-9]|[1-3]\d)"),
    "HH24": ("%H", r"([01]\d|2[0-3])", r"([01]?\d|2[0-3])"),
    "MI": ("%M", r"[0-5]\d", r"[0-5]?\d"),
    "SS": ("%S", r"[0-5]\d", r"[0-5]?\d"),
    "MS": ("%g", r"\d{3}", r"\d{1,3}"),
    "US": ("%f", r"\d{6}", r"\d{1,6}"),
} | {mark: (mark, f"[{mark}]", f"[{mark}]") for mark in "-/.:,_T "}


def _native_format(pieces: Sequence[Piece]) -> tuple[str, str] | None:
    """A format for strptime, and a regular expression for the texts that it may read."""
    keys, names = [piece.name or piece.text for piece in pieces], [piece.name for piece in pieces if piece.name]
    fields = {{"MON": "MM", "MS": "US"}.get(name, name) for name in names}
    if any(key not in _CODES for key in keys) or any(
        piece.ordinal or (piece.prefix and piece.name) for piece in pieces
    ):
        return None
    # PostgreSQL skips spaces early, which changes what the rest of the format then meets.
    is_shifted = any(a.text == " " and (a.is_quoted or not b.name) for a, b in pairwise(pieces)) or " " in keys[:1]
    if "YYYY" not in names or len(fields) < len(names) or is_shifted:
        return None
    shapes = (_CODES[key][1 if after.name else 2] for key, after in zip(keys, [*pieces[1:], Piece("")], strict=True))
    return "".join(_CODES[key][0] for key in keys), "".join(shapes)


@builds("to_date(text, text) -> date\nto_timestamp(text, text) -> timestamptz")
def _from_format(call: Call, text: Expr, format_: Expr) -> Expr:
    function = to_date if call.result == DATE else to_timestamp
    if not (native := _native_format(pieces_of(constant_text(format_) or ""))):
        return call.python(function, text, format_, call.zone)

    def usual(value: Expr, *_: Expr) -> Expr:
        template = "CASE WHEN regexp_full_match($1, $3) THEN try_strptime($1, $2) END"
        return call.cast(sql(template, TIMESTAMP, value, *map(constant, native)), call.result)

    return or_python(call, usual, function, text, format_, call.zone)
