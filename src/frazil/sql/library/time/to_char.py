"""`to_char` of timestamps and intervals."""

from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple

from frazil.errors import Error, State
from frazil.sql.bound import Expr, apply, constant, constant_text, once, sql
from frazil.sql.library.definitions import Call, builds, kernel
from frazil.sql.library.time import zones
from frazil.sql.library.time.forms import on_the_wall, or_python
from frazil.sql.library.time.gregorian import (
    DAY,
    HOUR,
    JULIAN_1970,
    MINUTE,
    MONTHS,
    SECOND,
    WEEKDAYS,
    civil,
    days_of,
    is_infinite,
    iso_week_date,
    quotient,
    remainder,
)
from frazil.sql.library.time.patterns import ROMAN_MONTHS, Piece, pieces_of
from frazil.sql.types import STRING, TIMESTAMPTZ
from frazil.sql.values import Interval


class _Shown(NamedTuple):
    year: int
    month: int
    day: int
    micros: int
    day_of_year: int
    is_interval: bool = False
    offset: int = 0
    zone: str = ""

    @property
    def days(self) -> int:
        return days_of(self.year, self.month, self.day)

    @property
    def iso(self) -> tuple[int, int, int]:
        return iso_week_date(self.days)

    @property
    def hour(self) -> int:
        return quotient(self.micros, HOUR)

    @property
    def century(self) -> int:
        if self.is_interval:
            return quotient(self.year, 100)
        return (self.year + 99) // 100 if self.year > 0 else quotient(self.year, 100) - 1

    def of_era(self, year: int) -> int:
        return year if year > 0 or self.is_interval else 1 - year


# The digits that each is padded to, and its value.
_NUMBERS: dict[str, tuple[int, Callable[[_Shown], int]]] = {
    **dict.fromkeys(("HH", "HH12"), (2, lambda v: remainder(v.hour, 12) or 12)),
    **dict.fromkeys(("SSSS", "SSSSS"), (0, lambda v: quotient(v.micros, SECOND))),
    "HH24": (2, lambda v: v.hour),
    "MI": (2, lambda v: quotient(remainder(v.micros, HOUR), MINUTE)),
    "SS": (2, lambda v: quotient(remainder(v.micros, MINUTE), SECOND)),
    "MM": (2, lambda v: v.month),
    "DD": (2, lambda v: v.day),
    "DDD": (3, lambda v: v.day_of_year),
    "IDDD": (3, lambda v: (v.iso[1] - 1) * 7 + v.iso[2]),
    "D": (0, lambda v: v.iso[2] % 7 + 1),
    "ID": (0, lambda v: v.iso[2]),
    "W": (0, lambda v: quotient(v.day - 1, 7) + 1),
    "WW": (2, lambda v: quotient(v.day_of_year - 1, 7) + 1),
    "IW": (2, lambda v: v.iso[1]),
    "Q": (0, lambda v: quotient(v.month - 1, 3) + 1),
    "CC": (2, lambda v: v.century),
    "J": (0, lambda v: v.days + JULIAN_1970),
}
_YEARS = ("Y", "YY", "YYY", "YYYY", "I", "IY", "IYY", "IYYY")
_FRACTIONS = {"MS": 3, "US": 6} | {f"FF{digits}": digits for digits in range(1, 7)}
_SIGN_TAKES_A_DIGIT = ("DD", "DDD", "WW")
_FOR_INTERVALS = {*_NUMBERS, *_YEARS, *_FRACTIONS, "Y,YYY", "RM", "FX", "AM", "PM", "A.M.", "P.M."} - {"D", "ID"}


def _digits(piece: Piece, value: _Shown) -> str | None:
    name = piece.name
    if name in _FRACTIONS:
        return f"{quotient(remainder(value.micros, SECOND), 10 ** (6 - _FRACTIONS[name])):0{_FRACTIONS[name]}}"
    if name == "Y,YYY":
        return f"{quotient(value.of_era(value.year), 1000)},{remainder(value.of_era(value.year), 1000):03}"
    if name in _YEARS:
        width, number = len(name), value.of_era(value.year if name[0] == "Y" else value.iso[0])
        number = number if width == 4 else remainder(number, 10**width)
    elif name in _NUMBERS and (name != "Q" or value.month):
        width, number = _NUMBERS[name][0], _NUMBERS[name][1](value)
    else:
        return None
    is_negative = {"HH": value.hour, "HH12": value.hour}.get(
        name, value.year if name in _YEARS and value.is_interval else number
    ) < 0
    width += is_negative and width > 1 and name not in _SIGN_TAKES_A_DIGIT
    return str(number) if piece.prefix == "FM" else f"{number:0{width}}"


def _word(piece: Piece, value: _Shown) -> str:
    name, is_padded = piece.name, not piece.prefix
    match name.replace(".", ""):
        case "AM" | "PM" | "AD" | "BC" as plain:
            word = ("AM", "PM")[remainder(value.hour, 24) >= 12] if "M" in plain else ("AD", "BC")[value.year <= 0]
            return f"{word[0]}.{word[1]}." if "." in name else word
        case "MONTH" | "MON" | "DAY" | "DY":
            word = MONTHS[value.month - 1] if name[0] == "M" else WEEKDAYS[value.iso[2] % 7]
            return word[:3] if name in ("MON", "DY") else word.ljust(9 * is_padded)
        case "RM" if value.month or value.year:
            index = value.month - 1 if value.month > 0 else value.month or -(value.year >= 0)
            return ROMAN_MONTHS[index].ljust(4 * (piece.prefix != "FM"))
        case "TZ":
            return value.zone
        case "TZH" | "TZM" | "OF":
            hours, minutes = divmod(abs(value.offset) // MINUTE, 60)
            start = f"{'-' if value.offset < 0 else '+'}{hours:0{1 if (name, piece.prefix) == ('OF', 'FM') else 2}}"
            has_minutes = name == "OF" and value.offset % HOUR
            return f"{minutes:02}" if name == "TZM" else f"{start}:{minutes:02}" if has_minutes else start
    return ""


def _ordinal(digits: str) -> str:
    return "th" if digits[-2:-1] == "1" else {"1": "st", "2": "nd", "3": "rd"}.get(digits[-1], "th")


def _formatted(value: _Shown, format_: str) -> str | None:
    def shown(piece: Piece) -> str:
        if not piece.name:
            return piece.text
        if value.is_interval and piece.name not in _FOR_INTERVALS:
            raise Error(State.INVALID_DATETIME_FORMAT, "invalid format specification for an interval value")
        if (digits := _digits(piece, value)) is None:
            return piece.in_own_case(_word(piece, value))
        return digits + (piece.ordinal and Piece(piece.ordinal).in_own_case(_ordinal(digits)))

    return "".join(map(shown, pieces_of(format_))) if format_ else None


def timestamp_text(micros: int, format_: str, zone_name: str) -> str | None:
    """A timestamp without a zone has no zone name."""
    if is_infinite(micros):
        return None
    zone = zones.named(zone_name) if zone_name else zones.Zone()
    offset = zone.offset_at(micros)
    days, time = divmod(micros + offset, DAY)
    year, month, day = civil(days)
    shown = _Shown(year, month, day, time, days - days_of(year, 1, 0), False, offset, zone.label_at(micros))
    return _formatted(shown, format_)


@kernel("to_char(interval, text) -> text")
def interval_text(span: Interval, format_: str) -> str | None:
    years, months = quotient(span.months, 12), remainder(span.months, 12)
    return _formatted(_Shown(years, months, span.days, span.micros, span.months * 30 + span.days, True), format_)


_CODES = {"YYYY": "%Y", "YY": "%y", "MM": "%m", "DD": "%d", "DDD": "%j", "HH24": "%H", "HH12": "%I", "HH": "%I"}
_CODES |= {
    "MI": "%M",
    "SS": "%S",
    "MS": "%g",
    "US": "%f",
    "FF3": "%g",
    "FF6": "%f",
    "IYYY": "%G",
    "IW": "%V",
    "ID": "%u",
}
_UNPADDED_CODES = {
    name: _CODES[name].replace("%", "%-") for name in ("MM", "DD", "DDD", "HH24", "HH12", "HH", "MI", "SS")
}
_WORD_CODES = {"MON": "%b", "MONTH": "%B", "DY": "%a", "DAY": "%A", "AM": "%p", "PM": "%p"}
_TEMPLATES = {"Q": "quarter($1)", "D": "dayofweek($1) + 1", "W": "(day($1) + 6) // 7"}


def _code(piece: Piece) -> str | None:
    if not piece.name:
        return piece.text.replace("%", "%%")
    return (_UNPADDED_CODES | {"YYYY": "%Y"} if piece.prefix == "FM" else _CODES).get(piece.name)


def _template(piece: Piece) -> str | None:
    if piece.name not in _WORD_CODES:
        return _TEMPLATES.get(piece.name)
    word = f"strftime($1, '{_WORD_CODES[piece.name]}')"
    word = f"upper({word})" if piece.text.isupper() else f"lower({word})" if piece.text.islower() else word
    return f"rpad({word}, 9, ' ')" if piece.name in ("MONTH", "DAY") and not piece.prefix else word


def _natively(wall: Expr, pieces: tuple[Piece, ...]) -> Expr:
    parts = []
    for has_code, run in groupby(pieces, lambda piece: _code(piece) is not None):
        if has_code:
            parts.append(apply("strftime", STRING, wall, constant("".join(_code(piece) or "" for piece in run))))
        else:
            parts += [sql(_template(piece) or "", STRING, wall) for piece in run]
    text = apply("concat", STRING, *parts) if len(parts) > 1 else parts[0]
    return sql("CASE WHEN $1 BETWEEN '1001-01-01' AND '9998-12-31' THEN $2 END", STRING, wall, text)


@builds("to_char(timestamp, text) -> text\nto_char(timestamptz, text) -> text")
def _to_char(call: Call, source: Expr, format_: Expr) -> Expr:
    arguments = (source, format_, call.zone if source.type == TIMESTAMPTZ else constant(""))
    pieces = pieces_of(constant_text(format_) or "")
    if not pieces or any(piece.ordinal or not (_code(piece) or _template(piece)) for piece in pieces):
        return call.python(timestamp_text, *arguments)

    def usual(value: Expr, *_: Expr) -> Expr:
        return once([on_the_wall(call, value)], lambda wall: _natively(wall, pieces))

    return or_python(call, usual, timestamp_text, *arguments)
