"""Intervals from text: PostgreSQL's own form, the SQL standard's and ISO 8601's; and the qualifiers, such as DAY."""

import math
import re
from dataclasses import dataclass

from frazil.errors import State
from frazil.sql.bound import Expr
from frazil.sql.kernels import in_python
from frazil.sql.library.definitions import Call, builds, kernel
from frazil.sql.library.time.gregorian import DAY, HOUR, MINUTE, SECOND, rounded_micros
from frazil.sql.library.time.intervals import checked_interval, truncated_interval
from frazil.sql.library.time.words import BadInput, Shape, clock_fields, fraction_of, tokens_of, unit_named
from frazil.sql.values import Interval

_MICROS = {"microsecond": 1, "millisecond": 1000, "second": SECOND, "minute": MINUTE, "hour": HOUR}
_YEARS = {"year": 1, "decade": 10, "century": 100, "millennium": 1000}
_SECONDS = {"second", "millisecond", "microsecond"}
_AMOUNT = re.compile(r"([-+]?)(\d*)(?:-(-?\d+|)|(\.\d*))?")

_ISO_NUMBER = r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_ISO_DESIGNATED = re.compile(rf"({_ISO_NUMBER})([A-Z])", re.ASCII)
# For the date and for the time: the designators, the mark between plain numbers, and the numbers run together.
_ISO_HALVES = (
    ({"Y": "year", "M": "month", "D": "day", "W": "week"}, "-", re.compile(r"(-?)(\d{4})(\d\d)(\d\d(?:\.\d*)?)")),
    ({"H": "hour", "M": "minute", "S": "second"}, ":", re.compile(r"(-?)(\d\d)(\d\d)(\d\d(?:\.\d*)?)")),
)


@dataclass(slots=True)
class _Total:
    years: int = 0
    months: int = 0
    days: int = 0
    micros: int = 0

    def add(self, unit: str, whole: int, fraction: float = 0.0) -> None:
        """A fraction spills into the smaller units, but that of a year only into months."""
        if unit in _MICROS:
            self.micros += whole * _MICROS[unit] + _nearest(fraction * _MICROS[unit])
        elif unit in _YEARS:
            self.years += whole * _YEARS[unit]
            self.months += round(fraction * _YEARS[unit] * 12)
        elif unit in ("day", "week", "month"):
            rest, days = math.modf(fraction * {"day": 1, "week": 7, "month": 30}[unit])
            self.months += whole * (unit == "month")
            self.days += whole * {"day": 1, "week": 7, "month": 0}[unit] + int(days)
            self.micros += _nearest(rest * DAY)
        else:
            raise BadInput
        if not all(-(2**31) <= n < 2**31 for n in (self.years, self.months, self.days)) or abs(self.micros) >= 2**63:
            raise BadInput(State.INTERVAL_FIELD_OVERFLOW)


def _nearest(value: float) -> int:
    """A half goes toward zero."""
    rest, whole = math.modf(value)
    return int(whole) + (rest > 0.5) - (rest < -0.5)


def _from_words(text: str, fields: str) -> _Total:
    """From the right, since a unit follows its number. The qualifier's last field is the unit of a last bare number."""
    total, unit, is_ago = _Total(), fields.rpartition(" ")[2] or "second", False
    seen: set[str] = set()
    for shape, word in reversed(tokens_of(text)):
        if shape is Shape.WORD:
            if not (named := "ago" if word == "ago" else unit_named(word)):
                raise BadInput
            unit, is_ago = named, is_ago or named == "ago"
            continue
        if ":" in word:
            hours, minutes, seconds, fraction = clock_fields(word.lstrip("+-"), fields == "minute to second")
            micros = hours * HOUR + minutes * MINUTE + seconds * SECOND + round(fraction * SECOND)
            total.add("microsecond", -micros if word[0] == "-" else micros)
            given, unit = set(_MICROS), "day"
        else:
            unit, whole, fraction = _amount(word, unit)
            total.add(unit, whole, fraction)
            given, unit = _SECONDS if unit == "second" and fraction else {unit}, "day" if unit == "hour" else unit
        if seen & given:
            raise BadInput
        seen |= given
    if not seen:
        raise BadInput
    return _Total(-total.years, -total.months, -total.days, -total.micros) if is_ago else total


def _amount(word: str, unit: str) -> tuple[str, int, float]:
    if not (found := _AMOUNT.fullmatch(word)):
        raise BadInput
    sign, whole = -1 if found[1] == "-" else 1, int(found[2] or 0)
    if found[3] is None:
        return unit, sign * whole, sign * fraction_of(found[4] or "")
    if not 0 <= (months := int(found[3] or 0)) < 12:
        raise BadInput(State.INTERVAL_FIELD_OVERFLOW)
    return "month", sign * (whole * 12 + months), 0.0


def _from_iso(text: str) -> _Total:
    if not text.startswith("P") or text == "P":
        raise BadInput
    total = _Total()
    for half, (units, mark, run) in zip(text[1:].split("T", 1), _ISO_HALVES, strict=False):
        marked = rf"({_ISO_NUMBER})(?:{mark}({_ISO_NUMBER})(?:{mark}({_ISO_NUMBER}))?)?"
        if found := run.fullmatch(half):
            amounts = list(zip((found[1] + part for part in found.groups()[1:]), units, strict=False))
        elif found := re.fullmatch(marked, half, re.ASCII):
            amounts = list(zip(filter(None, found.groups()), units, strict=False))
        elif "".join(map("".join, amounts := _ISO_DESIGNATED.findall(half))) != half:
            raise BadInput
        for number, letter in amounts:
            if abs(float(number)) > 1e15:
                raise BadInput(State.INTERVAL_FIELD_OVERFLOW)
            fraction, whole = math.modf(float(number))
            total.add(units.get(letter, ""), int(whole), fraction)
    return total


# What `(n || ' days')::interval` makes.
_ONE_UNIT = "CASE WHEN regexp_full_match($1, '-?[0-9]{1,8} (second|minute|hour|day|week|month|year)s?') THEN $1 END"


@kernel("cast(text) -> interval", fast=_ONE_UNIT)
def parse_interval(text: str, fields: str = "") -> Interval:
    try:
        total = _from_iso(text) if text.startswith("P") and len(text) <= 256 else _from_words(text, fields)
    except BadInput as problem:
        is_overflow = problem.state is State.DATETIME_FIELD_OVERFLOW
        raise (BadInput(State.INTERVAL_FIELD_OVERFLOW) if is_overflow else problem).about(text, "interval") from None
    return checked_interval(total.years * 12 + total.months, total.days, total.micros)


@kernel("interval_fields(interval, text, int4) -> interval", strict=False)
def interval_fields(span: Interval | None, fields: str, digits: int | None) -> Interval | None:
    if span is None:
        return None
    last = fields.rpartition(" ")[2]
    months, days, micros = span if last in ("", "second") else truncated_interval(last, span)
    return checked_interval(months, days, micros if digits is None else rounded_micros(micros, digits))


def qualified_interval(text: str | None, fields: str, digits: int | None) -> Interval | None:
    return None if text is None else interval_fields(parse_interval(text, fields), fields, digits)


@builds("interval_input(text, text, int4) -> interval")
def _interval_literal(call: Call, *arguments: Expr) -> Expr:
    return in_python(qualified_interval, call.result, *arguments, eager=True, strict=False)
